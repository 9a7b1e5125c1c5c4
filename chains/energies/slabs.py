"""The layout of `Fields`, and the making of its couplings."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from chains import tuples
from chains.compiled import Array, aligned_zeros, inline, kernel
from chains.couplings import Couplings
from chains.energies.fields import Fields
from chains.lanes import WIDE, convert, load_wide, padded, store
from chains.sources import Source, addresses, code, entry, look_up, rounded
from chains.space import Space

_ENTRIES_PER_CHUNK = 2**24


class Recipe(NamedTuple):
    """What it takes to compute any site's slab."""

    source: Source
    partial: Array
    weight: float
    own: Array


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

    links = np.full((n, top), spare, np.uint32)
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


@inline
def fill_slab(recipe: Recipe, site: Any, slab: Array) -> None:
    last = recipe.source.strides[-1] * code(recipe.source, np.uint64(site))
    for at in range(0, len(slab), WIDE):
        values = rounded(entry(recipe.source, load_wide(recipe.partial, at) + last), recipe.weight)
        store(slab, at, convert(values, slab.dtype))
    for place in recipe.own[site]:
        slab[place] = 0


@kernel
def _fill_slabs(recipe: Recipe, first: int, twins: int, slabs: Array) -> None:
    for row in range(len(slabs)):
        fill_slab(recipe, (first + row) * twins, slabs[row])


def plan_fields(couplings: Couplings, space: Space, rows: int) -> tuple[Fields, Recipe]:
    """Fields with room for this many slabs, all empty."""
    source, order = couplings.source, len(couplings.source.strides)
    layout = _layout(space.n, order, space.spins)
    at_zero = np.zeros(layout.length, np.int64)
    _, values = look_up(source, layout.low_rows, couplings.weights(layout.low_rows).astype(float))
    np.add.at(at_zero, layout.low_places, values)
    narrow, twins = at_zero[:-1].astype(couplings.field_dtype), 1 + space.signed
    slabs = aligned_zeros((rows, slab_width(space.entries, order)), couplings.dtype)
    weight = couplings.weights(np.arange(order)[None])[0]
    return (
        Fields(
            (0,) * min(order, 3), (0,) * twins, slabs, layout.links, layout.top, int(at_zero[-1]), narrow, narrow[:0]
        ),
        Recipe(source, addresses(source, layout.top_sets[::twins]), weight, layout.own >> space.signed),
    )


def build_fields(couplings: Couplings, space: Space, check: Callable[[], None]) -> Fields:
    """Store every slab. `check` is called every few milliseconds, and may raise to stop."""
    fields, recipe = plan_fields(couplings, space, space.entries)
    if width := fields.slabs.shape[1]:
        for first in range(0, space.entries, rows := max(1, _ENTRIES_PER_CHUNK // width)):
            check()
            _fill_slabs(recipe, first, len(fields.twins), fields.slabs[first : first + rows])
        fields.slabs[:, math.comb(space.entries, len(recipe.source.strides) - 1) :] = 0
    return fields
