"""An energy of any order that keeps its derivatives, so that a rejected proposal costs one look-up.

On spins or supports, minus the energy is a polynomial of degree one in each site. The field of a
set T of sites is its derivative by all of them. When site i changes by d, the field of each T
without i changes by d times the field of T + {i}. Fields of `order` sites are the constant
couplings, stored as one contiguous slab for each site. At order 2 these are the usual local fields.
Supports use it only up to order 2. With signs, twin sites share one slab and one field, which leaves
out their own terms and which the odd twin negates.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline
from chains.energies import commit, gain, gains, interaction, is_quadratic, reset, transfer
from chains.lanes import WIDE, WIDTH, Lanes, convert, count_from, doubled, gather, load, load_wide, prefetch_wide, store
from chains.moves import Flip, Flips, Swap, Swaps
from chains.tempering import transfer_array

_FETCH_DISTANCE = 1024
_MOST_TO_GUESS = 2**25
"""Larger tables are limited by main memory, which has no bandwidth to spare for a wrong guess."""


class Fields(NamedTuple):
    kind: tuple[int, ...]
    """As long as the order, up to 3. A tuple's length is known to the compiler; an int's value is not."""
    twins: tuple[int, ...]
    """As long as the number of sites that share a slab."""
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
        for at in range(0, top, WIDTH):
            store(fields, at, load(fields, at) + gather(fields, load(energy.links, site * top + at)) * change)
    for at in range(0, energy.slabs.shape[1], WIDE):
        _fetch_ahead(energy, slab, upcoming, at)
        store(fields, top + at, load_wide(fields, top + at) + _slab(energy, slab, at) * change)


@inline
def clear(energy: Fields) -> Any:
    for at in range(len(energy.fields) if len(energy.kind) > 1 else 0):
        energy.fields[at] = energy.at_zero[at] if len(energy.twins) == 1 else 0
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


@inline
def _shared(energy: Fields, site: Any) -> Any:
    return np.uint32(site >> (len(energy.twins) - 1))


@inline
def _sign(energy: Fields, site: Any) -> Any:
    return 1 - 2 * (np.int64(site) & (len(energy.twins) - 1))


@inline
def _field(energy: Fields, site: Any) -> Any:
    own = energy.at_zero[site] if len(energy.twins) == 2 else 0
    return own + _sign(energy, site) * energy.fields[_shared(energy, site)]


@inline
def coupling(energy: Fields, first: Any, second: Any) -> Any:
    if len(energy.kind) != 2:
        return 0
    return _sign(energy, first ^ second) * energy.slabs[_shared(energy, first), _shared(energy, second)]


@implements(reset, Fields, Swaps)
def _reset_support(energy: Fields, move: Swaps) -> Any:
    level = clear(energy)
    for site in move.state:
        level += _field(energy, site)
        follow_site(energy, site, _sign(energy, site), _shared(energy, site), _shared(energy, site))
    return level


@implements(gain, Fields, Swap)
def _swap_gain(energy: Fields, proposal: Swap) -> Any:
    entering, leaving = proposal.entering, proposal.leaving
    return _field(energy, entering) - _field(energy, leaving) - coupling(energy, leaving, entering)


@implements(commit, Fields, Swap)
def _commit_swap(energy: Fields, proposal: Swap) -> None:
    entering, leaving = _shared(energy, proposal.entering), _shared(energy, proposal.leaving)
    gained, lost = _sign(energy, proposal.entering), _sign(energy, proposal.leaving)
    for at in range(0, energy.slabs.shape[1], WIDE):
        _fetch_ahead(energy, entering, _shared(energy, proposal.upcoming), at)
        change = _slab(energy, entering, at) * gained - _slab(energy, leaving, at) * lost
        store(energy.fields, at, load_wide(energy.fields, at) + change)


@implements(gains, Fields, Swaps)
def _swap_gains(energy: Fields, move: Swaps, row: int, at: int) -> Lanes:
    leaving, first = move.state[row], np.int64(_shared(energy, at))
    fields = load(energy.fields, first)
    if len(energy.kind) == 2:
        slab = load(energy.slabs, _shared(energy, leaving) * energy.slabs.shape[1] + first)
        fields -= convert(slab, energy.fields.dtype) * _sign(energy, leaving)
    if len(energy.twins) == 2:
        signs = convert(1 - (count_from(0) & 1) * 2, energy.fields.dtype)
        fields = doubled(fields) * signs + load(energy.at_zero, at)
    return convert(convert(fields, np.int64) - _field(energy, leaving), np.float64)


@implements(transfer, Fields)
def _transfer(energy: Fields, parking: Array, walker: int, park: bool) -> Any:
    return len(energy.kind) > 1 and transfer_array(energy.fields, parking, walker, park)


@implements(is_quadratic, Fields)
def _is_quadratic(energy: Fields) -> Any:
    return len(energy.kind) <= 2


@implements(interaction, Fields, Flip)
def _flips_interaction(energy: Fields, first: Flip, second: Flip) -> Any:
    return first.change * second.change * coupling(energy, first.site, second.site)


@implements(interaction, Fields, Swap)
def _swaps_interaction(energy: Fields, first: Swap, second: Swap) -> Any:
    alike = coupling(energy, first.entering, second.entering) + coupling(energy, first.leaving, second.leaving)
    return alike - coupling(energy, first.leaving, second.entering) - coupling(energy, second.leaving, first.entering)
