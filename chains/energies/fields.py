"""An energy of any order that keeps its derivatives, so that a rejected proposal costs one look-up.

On spins or supports, minus the energy is a polynomial of degree one in each site. The field of a
set T of sites is its derivative by all of them. When site i changes by d, the field of each T
without i changes by d times the field of T + {i}. Fields of `order` sites are the constant
couplings, stored as one contiguous slab for each site. At order 2 these are the usual local fields.
Supports use it only up to order 2.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from chains import tuples
from chains.compiled import Array, aligned_zeros, implements, inline, kernel
from chains.couplings import Couplings
from chains.energies import commit, gain, gains, reset
from chains.lanes import WIDE, Lanes, convert, load, load_wide, padded, prefetch, store
from chains.moves import Flip, Flips, Swap, Swaps
from chains.sources import Source, addresses, code, entry, look_up, rounded
from chains.space import Space

_ENTRIES_PER_CHUNK = 2**24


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


class _Layout(NamedTuple):
    """What depends on the shape of the problem alone."""

    top_sets: Array
    top: int
    length: int
    links: Array
    own: Array
    """(i, ...): the places in site i's slab whose sets hold i."""
    low_rows: Array
    """The multisets that reduce to a field's value at the zero state, or to the constant."""
    low_places: Array


def slab_width(n: int, order: int) -> int:
    return padded(math.comb(n, order - 1), WIDE) if order > 1 else 0


def link_count(n: int, order: int) -> int:
    return sum(math.comb(n, size) for size in range(1, order - 1))


def _rank_with(site: int, sets: Array, table: Array) -> tuple[Array, Array]:
    """The rank of each set once it holds the site, and which sets lacked it."""
    joined = tuples.sort_rows(np.column_stack([sets, np.full(len(sets), site, np.int32)]))
    return tuples.rank(joined, np.ones(joined.shape, bool), table), (sets != site).all(axis=1)


@functools.lru_cache(maxsize=2)
def _layout(n: int, order: int, spins: bool) -> _Layout:
    table = tuples.binomials(n, order)
    top = padded(link_count(n, order))
    spare = top + max(slab_width(n, order), padded(n))
    # The empty set's field is the constant term, parked after the spare zero.
    starts = [spare + 1, *(link_count(n, size + 1) for size in range(1, order - 1)), top]

    links = np.empty((n, link_count(n, order)), np.uint32)
    own = np.arange(n)[:, None] if order == 2 else np.empty((n, math.comb(n - 1, max(order - 2, 0))), np.int64)
    for size in range(1, order - 1):
        sets = tuples.subsets(n, size)
        for site in range(n):
            ranks, new = _rank_with(site, sets, table)
            links[site, starts[size] : starts[size] + len(sets)] = np.where(new, starts[size + 1] + ranks, spare)
            if size == order - 2:
                own[site] = ranks[new]

    rows = tuples.with_repeats(n, order) if order > 1 else tuples.subsets(n, 1)
    kept = tuples.surviving(rows, spins)
    places = np.array(starts)[kept.sum(axis=1)] + tuples.rank(rows, kept, table)
    return _Layout(tuples.subsets(n, order - 1), top, spare + 2, links, own, rows, places)


@kernel
def _fill_slabs(source: Source, partial: Array, weight: float, first: int, slabs: Array) -> None:
    for row in range(len(slabs)):
        last = source.strides[-1] * code(source, first + row)
        for at in range(0, slabs.shape[1], WIDE):
            values = rounded(entry(source, load_wide(partial, at) + last), weight)
            store(slabs, row * slabs.shape[1] + at, convert(values, slabs.dtype))


def build_fields(couplings: Couplings, space: Space, check: Callable[[], None]) -> Fields:
    """Store the couplings. `check` is called every few milliseconds, and may raise to stop."""
    source, n, order = couplings.source, space.n, len(couplings.source.strides)
    layout = _layout(n, order, space.spins)
    at_zero = np.zeros(layout.length, np.int64)
    _, values = look_up(source, layout.low_rows, source.weights(layout.low_rows) * couplings.weight)
    np.add.at(at_zero, layout.low_places, values)

    slabs = aligned_zeros((n, slab_width(n, order)), couplings.dtype)
    if slabs.size:
        partial = addresses(source, layout.top_sets)
        weight = float(source.weights(np.arange(order)[None])[0] * couplings.weight)
        rows = max(1, _ENTRIES_PER_CHUNK // slabs.shape[1])
        for first in range(0, n, rows):
            check()
            _fill_slabs(source, partial, weight, first, slabs[first : first + rows])
        slabs[:, len(layout.top_sets) :] = 0
        np.put_along_axis(slabs, layout.own, 0, axis=1)
    narrow = at_zero[:-1].astype(couplings.field_dtype)
    return Fields((0,) * min(order, 3), slabs, layout.links, layout.top, int(at_zero[-1]), narrow, narrow[:0])


@inline
def _slab(energy: Fields, site: Any, at: int) -> Lanes:
    offset = site * energy.slabs.shape[1] + at
    return convert(load_wide(energy.slabs, offset), energy.fields.dtype)


@inline
def _fetch_ahead(energy: Fields, site: Any, at: int) -> None:
    """While one slab is added, fetch the one that the next proposal may need."""
    if len(energy.kind) == 2:
        prefetch(energy.slabs, site * energy.slabs.shape[1] + at)


@inline
def follow_site(energy: Fields, site: Any, change: Any, upcoming: Any) -> None:
    fields, top = energy.fields, 0
    if len(energy.kind) > 2:
        top = energy.top
        for low in range(energy.links.shape[1]):
            fields[low] += change * fields[energy.links[site, low]]
    for at in range(0, energy.slabs.shape[1], WIDE):
        _fetch_ahead(energy, upcoming, at)
        store(fields, top + at, load_wide(fields, top + at) + _slab(energy, site, at) * change)


@inline
def _clear(energy: Fields) -> Any:
    for at in range(len(energy.fields) if len(energy.kind) > 1 else 0):
        energy.fields[at] = energy.at_zero[at]
    return energy.constant


@implements(reset, Fields, Flips)
def _reset_spins(energy: Fields, move: Flips) -> Any:
    level = _clear(energy)
    for site in range(len(move.state)):
        level += np.int64(move.state[site]) * energy.fields[site]
        follow_site(energy, site, move.state[site], site + 1)
    return level


@implements(gain, Fields, Flip)
def _flip_gain(energy: Fields, proposal: Flip) -> Any:
    return proposal.change * energy.fields[proposal.site]


@implements(commit, Fields, Flip)
def _commit_flip(energy: Fields, proposal: Flip) -> None:
    follow_site(energy, proposal.site, proposal.change, proposal.upcoming)


@implements(gains, Fields, Flips)
def _flip_gains(energy: Fields, move: Flips, row: int, at: int) -> Lanes:
    return convert(load(energy.fields, at), np.float64) * convert(load(move.state, at) * -2, np.float64)


@implements(reset, Fields, Swaps)
def _reset_support(energy: Fields, move: Swaps) -> Any:
    level = _clear(energy)
    for site in move.state:
        level += energy.fields[site]
        follow_site(energy, site, 1, site)
    return level


@implements(gain, Fields, Swap)
def _swap_gain(energy: Fields, proposal: Swap) -> Any:
    change = np.int64(energy.fields[proposal.entering]) - energy.fields[proposal.leaving]
    return change - energy.slabs[proposal.leaving, proposal.entering] if len(energy.kind) == 2 else change


@implements(commit, Fields, Swap)
def _commit_swap(energy: Fields, proposal: Swap) -> None:
    for at in range(0, energy.slabs.shape[1], WIDE):
        _fetch_ahead(energy, proposal.upcoming, at)
        change = _slab(energy, proposal.entering, at) - _slab(energy, proposal.leaving, at)
        store(energy.fields, at, load_wide(energy.fields, at) + change)


@implements(gains, Fields, Swaps)
def _swap_gains(energy: Fields, move: Swaps, row: int, at: int) -> Lanes:
    leaving, fields = move.state[row], load(energy.fields, at)
    if len(energy.kind) == 2:
        fields -= convert(load(energy.slabs, leaving * energy.slabs.shape[1] + at), energy.fields.dtype)
    return convert(convert(fields, np.int64) - energy.fields[leaving], np.float64)
