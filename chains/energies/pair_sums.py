"""`Sums` at order 2, where each member's own sum is cheap to keep, so a proposal needs only one."""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline
from chains.couplings import Couplings
from chains.energies import commit, gain, reset, survey
from chains.lanes import WIDTH, Lanes, count_from, load, padded, repeat, store, total, where
from chains.moves import Swap, Swaps
from chains.sources import Source, code, entry, rounded


class PairSums(NamedTuple):
    source: Source
    size: int
    pair_weight: float
    own_weight: float
    codes: Array
    held: Array
    """For each slot, the sum of its member's terms."""
    offered: Array
    """The terms of the last proposal's entering site, and then their sum."""

    def scratch(self) -> "PairSums":
        """A copy for one thread."""
        length = padded(self.size)
        return self._replace(
            codes=aligned_zeros(length, np.uint64),
            held=aligned_zeros(length, np.int64),
            offered=aligned_zeros(length + 1, np.int64),
        )


def build_pair_sums(couplings: Couplings, size: int) -> PairSums:
    pair, own = couplings.source.weights(np.array([[1, 0], [0, 0]])) * couplings.weight
    return PairSums(couplings.source, size, pair, own, np.zeros(0), np.zeros(0), np.zeros(0))


@inline
def _values(energy: PairSums, at: int, slot: Any, site_code: Any) -> Lanes:
    """A site's terms with the members, and in its own slot's lane, its term with itself."""
    slots = count_from(np.int32(at))
    partners = where(slots == slot, site_code, load(energy.codes, at))
    weights = where(slots == slot, repeat(energy.own_weight), energy.pair_weight)
    return where(
        slots < energy.size, rounded(entry(energy.source, partners + energy.source.strides[1] * site_code), weights), 0
    )


@implements(reset, PairSums)
def _reset(energy: PairSums, move: Swaps) -> Any:
    for slot in range(energy.size):
        energy.codes[slot] = code(energy.source, move.state[slot])
    level = repeat(0)
    for slot in range(energy.size):
        sums = repeat(0)
        for at in range(0, energy.size, WIDTH):
            values = _values(energy, at, slot, energy.codes[slot])
            sums, level = sums + values, level + where(count_from(at) < slot + 1, values, 0)
        energy.held[slot] = total(sums)
    return total(level)


@implements(gain, PairSums)
def _gain(energy: PairSums, proposal: Swap) -> Any:
    entering, sums = code(energy.source, proposal.entering), repeat(0)
    for at in range(0, energy.size, WIDTH):
        values = _values(energy, at, proposal.slot, entering)
        store(energy.offered, at, values)
        sums += values
    energy.offered[-1] = total(sums)
    return energy.offered[-1] - energy.held[proposal.slot]


@implements(commit, PairSums)
def _commit(energy: PairSums, proposal: Swap) -> None:
    leaving, entering = energy.codes[proposal.slot], code(energy.source, proposal.entering)
    for at in range(0, energy.size, WIDTH):
        own = count_from(np.int32(at)) == proposal.slot
        held = load(energy.held, at) + load(energy.offered, at) - _values(energy, at, proposal.slot, leaving)
        store(energy.held, at, where(own, energy.offered[-1], held))
        store(energy.codes, at, where(own, entering, load(energy.codes, at)))


@implements(survey, PairSums)
def _survey(energy: PairSums, move: Swaps) -> Any:
    return False
