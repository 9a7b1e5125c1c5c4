"""An energy on supports, of any order, for cold chains whose couplings are too many to store.

It keeps what every site would add to the current members, and how much of that involves each
slot. That takes k · n numbers, makes a proposal a few look-ups, and makes an accepted move costly.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline, subroutine
from chains.couplings import Couplings
from chains.energies import commit, gain, gains, reset
from chains.energies.sums import Sums, build_sums
from chains.lanes import WIDTH, Lanes, convert, load, store
from chains.moves import Swap, Swaps
from chains.sources import addresses, entry, rounded
from chains.space import Space


class Rows(NamedTuple):
    sums: Sums
    codes: Array
    fields: Array
    """(slot, site): the site's terms that involve the slot. The last row has all of its terms."""

    def scratch(self) -> "Rows":
        """A copy for one thread, which shares all that is constant."""
        shape = len(self.sums.terms.ends), len(self.codes)
        return Rows(self.sums.scratch(), self.codes, aligned_zeros(shape, self.fields.dtype))


def build_rows(couplings: Couplings, space: Space) -> Rows:
    codes = addresses(couplings.source, np.arange(space.n, dtype=np.int32)[:, None])
    return Rows(build_sums(couplings, space.slots), codes, np.zeros((0, 0), couplings.field_dtype))


@inline
def _add(fields: Array, at: int, values: Lanes) -> None:
    store(fields, at, load(fields, at) + values)


@subroutine
def _add_term(energy: Rows, term: int, sign: int) -> None:
    terms, fields, width = energy.sums.terms, energy.fields, len(energy.codes)
    partial, stride, weight = energy.sums.partial[term], terms.strides[term], terms.weights[term]
    for at in range(0, width, WIDTH):
        entries = entry(energy.sums.source, load(energy.codes, at) * stride + partial)
        values, previous = convert(rounded(entries, weight), fields.dtype) * sign, -1
        _add(fields, (len(fields) - 1) * width + at, values)
        for position in range(len(terms.slots)):
            slot = terms.slots[position, term]
            if slot >= 0 and slot != previous:
                _add(fields, slot * width + at, values)
            previous = slot


@inline
def _add_slot(energy: Rows, slot: Any, sign: int) -> None:
    terms = energy.sums.terms
    for term in range(terms.ends[slot], terms.ends[-1]):
        involved = False
        for position in range(len(terms.slots)):
            involved |= terms.slots[position, term] == slot
        if involved:
            _add_term(energy, term, np.int64(sign))  # type: ignore[arg-type]


@inline
def _worth(energy: Rows, slot: Any, site: Any) -> Any:
    return np.int64(energy.fields[len(energy.fields) - 1, site]) - energy.fields[slot, site]


@implements(reset, Rows)
def _reset(energy: Rows, move: Swaps) -> Any:
    level = reset(energy.sums, move)
    for row in range(len(energy.fields)):
        for site in range(len(energy.codes)):
            energy.fields[row, site] = 0
    for term in range(energy.sums.terms.ends[-1]):
        _add_term(energy, term, np.int64(1))  # type: ignore[arg-type]
    return level


@implements(gain, Rows)
def _gain(energy: Rows, proposal: Swap) -> Any:
    return _worth(energy, proposal.slot, proposal.entering) - _worth(energy, proposal.slot, proposal.leaving)


@implements(commit, Rows)
def _commit(energy: Rows, proposal: Swap) -> None:
    _add_slot(energy, proposal.slot, -1)
    commit(energy.sums, proposal)
    _add_slot(energy, proposal.slot, 1)


@implements(gains, Rows)
def _gains(energy: Rows, move: Swaps, row: int, at: int) -> Lanes:
    fields, width = energy.fields, len(energy.codes)
    worth = load(fields, (len(fields) - 1) * width + at) - load(fields, row * width + at)
    return convert(convert(worth, np.int64) - _worth(energy, row, move.state[row]), np.float64)
