"""`Fields` for cold spins whose wide couplings are too many to store: each accepted flip computes its slab."""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import aligned_zeros, implements, subroutine
from chains.energies import commit, gain, gains, reset
from chains.energies.fields import Fields, clear, follow_site
from chains.energies.slabs import Recipe, fill_slab
from chains.lanes import Lanes
from chains.moves import Flip, Flips


class Unstored(NamedTuple):
    fields: Fields
    recipe: Recipe

    def scratch(self) -> "Unstored":
        """A copy for one thread, with one slab of its own."""
        slabs = self.fields.slabs
        return Unstored(
            self.fields.scratch()._replace(slabs=aligned_zeros((1, slabs.shape[1]), slabs.dtype)), self.recipe
        )


@subroutine
def _follow(energy: Unstored, site: Any, change: Any) -> None:
    fill_slab(energy.recipe, site, energy.fields.slabs[0])
    follow_site(energy.fields, site, change, 0, 0)


@implements(reset, Unstored)
def _reset(energy: Unstored, move: Flips) -> Any:
    level = clear(energy.fields)
    for site in range(len(move.state)):
        level += np.int64(move.state[site]) * energy.fields.fields[site]
        _follow(energy, site, np.int64(move.state[site]))
    return level


@implements(gain, Unstored)
def _gain(energy: Unstored, proposal: Flip) -> Any:
    return gain(energy.fields, proposal)


@implements(commit, Unstored)
def _commit(energy: Unstored, proposal: Flip) -> None:
    _follow(energy, np.int64(proposal.site), proposal.change)


@implements(gains, Unstored)
def _gains(energy: Unstored, move: Flips, row: int, at: int) -> Lanes:
    return gains(energy.fields, move, row, at)
