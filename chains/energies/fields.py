"""An energy of any order that keeps its derivatives, so that a rejected proposal costs one look-up.

On spins or supports, minus the energy is a polynomial of degree one in each site. The field of a
set T of sites is its derivative by all of them. When site i changes by d, the field of each T
without i changes by d times the field of T + {i}. Fields of `order` sites are the constant
couplings, stored as one contiguous slab for each site. At order 2 these are the usual local fields.
Supports use it only up to order 2.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline
from chains.energies import commit, gain, gains, interaction, is_quadratic, reset, transfer
from chains.lanes import WIDE, Lanes, convert, load, load_wide, prefetch_wide, store
from chains.moves import Flip, Flips, Swap, Swaps
from chains.tempering import transfer_array

_FETCH_DISTANCE = 1024
_MOST_TO_GUESS = 2**25
"""Larger tables are limited by main memory, which has no bandwidth to spare for a wrong guess."""


class Fields(NamedTuple):
    kind: tuple[int, ...]
    """As long as the order, up to 3. A tuple's length is known to the compiler; an int's value is not."""
    slabs: Array
    """(i, T): the coupling of T + {i}, for each T of order - 1 sites; zero where T holds i."""
    links: Array
    """(i, T): where the field of T + {i} is, for each smaller T; a spare zero where T holds i."""
    top: int
    """Where the fields of order - 1 sites begin. Single sites come first."""
    constant: int
    at_zero: Array
    fields: Array

    def scratch(self) -> "Fields":
        """A copy for one thread, which shares all that is constant."""
        if len(self.kind) == 1:
            return self._replace(fields=self.at_zero)
        return self._replace(fields=aligned_zeros(len(self.at_zero), self.at_zero.dtype))


@inline
def _slab(energy: Fields, site: Any, at: int) -> Lanes:
    offset = site * energy.slabs.shape[1] + at
    return convert(load_wide(energy.slabs, offset), energy.fields.dtype)


@inline
def _fetch_ahead(energy: Fields, slab: Any, upcoming: Any, at: int) -> None:
    """While one slab is added, fetch the one that the next proposal may need, or else more of this one."""
    if len(energy.kind) == 2:
        upcoming = upcoming if energy.slabs.size <= _MOST_TO_GUESS else slab
        prefetch_wide(energy.slabs, upcoming * energy.slabs.shape[1] + at + _FETCH_DISTANCE * (upcoming == slab))


@inline
def follow_site(energy: Fields, site: Any, change: Any, slab: Any, upcoming: Any) -> None:
    """Change one site, whose couplings are in this slab."""
    fields, top = energy.fields, 0
    if len(energy.kind) > 2:
        top = energy.top
        for low in range(energy.links.shape[1]):
            fields[low] += change * fields[energy.links[site, low]]
    for at in range(0, energy.slabs.shape[1], WIDE):
        _fetch_ahead(energy, slab, upcoming, at)
        store(fields, top + at, load_wide(fields, top + at) + _slab(energy, slab, at) * change)


@inline
def clear(energy: Fields) -> Any:
    for at in range(len(energy.fields) if len(energy.kind) > 1 else 0):
        energy.fields[at] = energy.at_zero[at]
    return energy.constant


@implements(reset, Fields, Flips)
def _reset_spins(energy: Fields, move: Flips) -> Any:
    level = clear(energy)
    for site in range(len(move.state)):
        level += np.int64(move.state[site]) * energy.fields[site]
        follow_site(energy, site, move.state[site], site, site + 1)
    return level


@implements(gain, Fields, Flip)
def _flip_gain(energy: Fields, proposal: Flip) -> Any:
    return proposal.change * energy.fields[proposal.site]


@implements(commit, Fields, Flip)
def _commit_flip(energy: Fields, proposal: Flip) -> None:
    follow_site(energy, proposal.site, proposal.change, proposal.site, proposal.upcoming)


@implements(gains, Fields, Flips)
def _flip_gains(energy: Fields, move: Flips, row: int, at: int) -> Lanes:
    return convert(load(energy.fields, at), np.float64) * convert(load(move.state, at) * -2, np.float64)


@implements(reset, Fields, Swaps)
def _reset_support(energy: Fields, move: Swaps) -> Any:
    level = clear(energy)
    for site in move.state:
        level += energy.fields[site]
        follow_site(energy, site, 1, site, site)
    return level


@implements(gain, Fields, Swap)
def _swap_gain(energy: Fields, proposal: Swap) -> Any:
    change = np.int64(energy.fields[proposal.entering]) - energy.fields[proposal.leaving]
    return change - _coupling(energy, proposal.leaving, proposal.entering)


@implements(commit, Fields, Swap)
def _commit_swap(energy: Fields, proposal: Swap) -> None:
    for at in range(0, energy.slabs.shape[1], WIDE):
        _fetch_ahead(energy, proposal.entering, proposal.upcoming, at)
        change = _slab(energy, proposal.entering, at) - _slab(energy, proposal.leaving, at)
        store(energy.fields, at, load_wide(energy.fields, at) + change)


@implements(gains, Fields, Swaps)
def _swap_gains(energy: Fields, move: Swaps, row: int, at: int) -> Lanes:
    leaving, fields = move.state[row], load(energy.fields, at)
    if len(energy.kind) == 2:
        fields -= convert(load(energy.slabs, leaving * energy.slabs.shape[1] + at), energy.fields.dtype)
    return convert(convert(fields, np.int64) - energy.fields[leaving], np.float64)


@implements(transfer, Fields)
def _transfer(energy: Fields, parking: Array, walker: int, park: bool) -> Any:
    return len(energy.kind) > 1 and transfer_array(energy.fields, parking, walker, park)


@implements(is_quadratic, Fields)
def _is_quadratic(energy: Fields) -> Any:
    return len(energy.kind) <= 2


@inline
def _coupling(energy: Fields, first: Any, second: Any) -> Any:
    return np.int64(energy.slabs[first, second]) if len(energy.kind) == 2 else 0


@implements(interaction, Fields, Flip)
def _flips_interaction(energy: Fields, first: Flip, second: Flip) -> Any:
    return first.change * second.change * _coupling(energy, first.site, second.site)


@implements(interaction, Fields, Swap)
def _swaps_interaction(energy: Fields, first: Swap, second: Swap) -> Any:
    alike = _coupling(energy, first.entering, second.entering) + _coupling(energy, first.leaving, second.leaving)
    return alike - _coupling(energy, first.leaving, second.entering) - _coupling(energy, second.leaving, first.entering)
