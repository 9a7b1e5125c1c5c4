"""An energy on supports that sums the terms of both sites at every proposal.

It stores nothing of size n, and costs the same whether or not the move is accepted.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline
from chains.couplings import Couplings
from chains.energies import commit, gain, reset, survey
from chains.lanes import WIDTH, Lanes, load, repeat, total, where
from chains.moves import Swap, Swaps
from chains.sources import Source, code, entry, rounded
from chains.terms import Terms, address_terms, list_terms, readdress_terms, usable


class Sums(NamedTuple):
    source: Source
    terms: Terms
    partial: Array

    def scratch(self) -> "Sums":
        """A copy for one thread, which shares all that is constant."""
        return self._replace(partial=aligned_zeros(len(self.terms.weights), np.uint64))


def build_sums(couplings: Couplings, size: int) -> Sums:
    terms = list_terms(couplings.source, size, couplings.weights)
    return Sums(couplings.source, terms, np.zeros(0, np.uint64))


@inline
def _values(energy: Sums, at: int, site_code: Any) -> Lanes:
    address = load(energy.partial, at) + load(energy.terms.strides, at) * site_code
    return rounded(entry(energy.source, address), load(energy.terms.weights, at))


@implements(reset, Sums)
def _reset(energy: Sums, move: Swaps) -> Any:
    address_terms(energy.terms, energy.source, move.state, energy.partial)
    sums = repeat(0)
    for slot in range(len(move.state)):
        site_code = code(energy.source, np.uint64(move.state[slot]))
        for at in range(0, energy.terms.ends[slot], WIDTH):
            sums += where(usable(energy.terms, at, slot, slot), _values(energy, at, site_code), 0)
    return total(sums)


@implements(gain, Sums)
def _gain(energy: Sums, proposal: Swap) -> Any:
    entering, leaving = (
        code(energy.source, np.uint64(proposal.entering)),
        code(energy.source, np.uint64(proposal.leaving)),
    )
    sums, size = repeat(0), len(energy.terms.ends) - 1
    for at in range(0, energy.terms.ends[size], WIDTH):
        change = _values(energy, at, entering) - _values(energy, at, leaving)
        sums += where(usable(energy.terms, at, proposal.slot, size), change, 0)
    return total(sums)


@implements(commit, Sums)
def _commit(energy: Sums, proposal: Swap) -> None:
    readdress_terms(energy.terms, energy.source, proposal.slot, proposal.leaving, proposal.entering, energy.partial)


@implements(survey, Sums)
def _survey(energy: Sums, move: Swaps) -> Any:
    return False
