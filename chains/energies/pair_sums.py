"""An order-2 energy on supports that stores nothing of size n, and looks ahead to stay fast.

One coefficient takes long to compute, but many at once take little longer. So it works out a
window of upcoming sites together: their terms with every member, and with each other, in case one
of them becomes a member before the next is proposed.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline, subroutine
from chains.couplings import Couplings
from chains.energies import commit, foresee, gain, reset, survey
from chains.lanes import WIDE, WIDTH, convert, load, load_wide, padded, store
from chains.moves import Swap, Swaps
from chains.sources import Source, code, entry, rounded

MOST_MEMBERS = 2048


class PairSums(NamedTuple):
    source: Source
    pair_weight: float
    own_weight: float
    size: int
    pairs: Array
    """The members' terms with each other, by slots."""
    held: Array
    """The sum of each member's terms."""
    codes: Array
    """Of the members, and then of the window's sites."""
    addresses: Array
    cross: Array
    """(code, window): the window's terms with each of those; then their terms with themselves."""
    offered: Array
    """For each site in the window, the sum of its terms with the members and itself."""
    window: Array
    cursor: Array
    """The place in the block at which the window begins, and the place in the window now in use."""

    def scratch(self) -> "PairSums":
        """A copy for one thread."""
        size, rows = self.size, padded(self.size + WIDTH, WIDE // WIDTH)
        shapes: Any = (size, size), size, rows, (rows, WIDTH), (rows + 1, WIDTH), WIDTH, WIDTH, 2
        dtypes = np.int64, np.int64, np.uint64, np.uint64, np.int64, np.int64, np.uint32, np.int64
        return PairSums(*self[:4], *map(aligned_zeros, shapes, dtypes))


def build_pair_sums(couplings: Couplings, size: int) -> PairSums:
    pair, own = couplings.source.weights(np.array([[1, 0], [0, 0]])) * couplings.weight
    return PairSums(couplings.source, pair, own, size, *np.zeros((8, 0)))


@subroutine
def _fill_window(energy: PairSums) -> None:
    source, size, cross = energy.source, energy.size, energy.cross
    codes = code(source, convert(load(energy.window, 0), np.uint64))
    store(energy.codes, size, codes)
    last = codes * source.strides[1]
    for row in range(len(energy.codes)):
        store(energy.addresses, row * WIDTH, last + energy.codes[row])
    sums = rounded(entry(source, last + codes), energy.own_weight)
    store(cross, len(energy.codes) * WIDTH, sums)
    for at in range(0, len(energy.codes) * WIDTH, WIDE):
        store(cross, at, rounded(entry(source, load_wide(energy.addresses, at)), energy.pair_weight))
    for slot in range(size):
        sums += load(cross, slot * WIDTH)
    store(energy.offered, 0, sums)


@implements(reset, PairSums)
def _reset(energy: PairSums, move: Swaps) -> Any:
    size, level = energy.size, 0
    for slot in range(size):
        energy.codes[slot] = code(energy.source, np.uint64(move.state[slot]))
    for slot in range(size):
        place = slot % WIDTH
        if place == 0:
            store(energy.window, 0, convert(load(move.state, slot), np.uint32))
            _fill_window(energy)
        for other in range(size):
            energy.pairs[slot, other] = energy.cross[other, place]
        energy.pairs[slot, slot] = energy.cross[-1, place]
        energy.held[slot] = energy.offered[place] - energy.cross[slot, place]
        level += energy.held[slot] + energy.pairs[slot, slot]
    return level // 2


@implements(foresee, PairSums)
def _foresee(energy: PairSums, move: Swaps, proposal: Swap, at: Any) -> None:
    place = np.uint64(np.int64(at) - energy.cursor[0])
    if place >= WIDTH or energy.window[place] != proposal.entering:
        store(energy.window, 0, load(move.places, at))
        energy.window[0], energy.cursor[0], place = proposal.entering, at, np.uint64(0)
        _fill_window(energy)
    energy.cursor[1] = place


@implements(gain, PairSums)
def _gain(energy: PairSums, proposal: Swap) -> Any:
    place = np.uint64(energy.cursor[1])
    return energy.offered[place] - energy.cross[proposal.slot, place] - energy.held[proposal.slot]


@inline
def _row(energy: PairSums, row: Any) -> Any:
    return load(energy.cross, np.int64(row) * WIDTH)


@implements(commit, PairSums)
def _commit(energy: PairSums, proposal: Swap) -> None:
    place, slot, pairs, cross = np.uint64(energy.cursor[1]), proposal.slot, energy.pairs, energy.cross
    held = energy.offered[place] - cross[slot, place]
    for other in range(np.uint64(energy.size)):
        term = cross[other, place]
        energy.held[other] += term - pairs[slot, other]
        pairs[slot, other] = pairs[other, slot] = term
    energy.held[slot] = held
    joined = energy.size + np.int64(place)
    store(energy.offered, 0, load(energy.offered, 0) + _row(energy, joined) - _row(energy, slot))
    store(cross, slot * WIDTH, _row(energy, joined))
    energy.codes[slot] = energy.codes[joined]


@implements(survey, PairSums)
def _survey(energy: PairSums, move: Swaps) -> Any:
    return False
