"""The terms of a polynomial energy that involve one site, listed over the slots of a state.

A state fills slots: a support has one for each member, and spins have one for each site. A term
pairs a multiset of fewer than `order` slots with enough copies of one more site. Summing the
terms that avoid a slot gives what a site in that slot adds to the energy.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, inline
from chains.lanes import WIDE, WIDTH, Lanes, load, padded, store, where
from chains.sources import Source, code
from chains.tuples import multisets

_EMPTY = -1
_PADDING = np.iinfo(np.int32).max


class Terms(NamedTuple):
    slots: Array
    """(position, term), largest slot first. The extra site takes the empty positions."""
    ends: Array
    """How many terms use only slots below each slot."""
    strides: Array
    """The summed strides of the extra site's positions."""
    weights: Array
    copies: Array
    """How many positions the extra site takes."""


def term_count(slots: int, order: int) -> int:
    return math.comb(slots + order - 1, order - 1)


@functools.lru_cache(maxsize=2)
def _rows(slots: int, order: int) -> Array:
    rows = multisets(slots + 1, order - 1) + _EMPTY
    return np.column_stack([rows, np.full(len(rows), _EMPTY, np.int32)])


def list_terms(source: Source, slots: int, weights: Callable[[Array], Array]) -> Terms:
    order = len(source.strides)
    rows = _rows(slots, order)
    count, positions = len(rows), max(order - 1, 1)
    length = padded(count, WIDE)
    terms = Terms(
        aligned_zeros((positions, length), np.int32),
        np.searchsorted(rows[:, 0], np.arange(slots + 1)),
        *(aligned_zeros(length, dtype) for dtype in (np.uint64, np.float64, np.int32)),
    )
    terms.slots[:, :count], terms.slots[:, count:] = rows[:, :positions].T, _PADDING
    terms.strides[:count] = (rows == _EMPTY) @ source.strides
    terms.weights[:count] = weights(rows)
    terms.copies[:count] = (rows == _EMPTY).sum(axis=1)
    return terms


@inline
def slots_at(terms: Terms, position: int, at: int) -> Lanes:
    return load(terms.slots, position * terms.slots.shape[1] + at)


@inline
def usable(terms: Terms, at: int, slot: Any, limit: Any) -> Lanes:
    """Which terms avoid `slot` and use no slot from `limit` up."""
    first = slots_at(terms, 0, at)
    mask = (first < limit) & (first != slot)
    for position in range(1, len(terms.slots)):
        mask = mask & (slots_at(terms, position, at) != slot)
    return mask


@inline
def address_terms(terms: Terms, source: Source, sites: Array, partial: Array) -> None:
    """Set the part of each term's address that its slots contribute."""
    for term in range(terms.ends[-1]):
        address = np.uint64(0)
        for position in range(len(terms.slots)):
            slot = terms.slots[position, term]
            if slot != _EMPTY:
                address += source.strides[position] * code(source, np.uint64(sites[slot]))
        partial[term] = address


@inline
def readdress_terms(terms: Terms, source: Source, slot: Any, old: Any, new: Any, partial: Array) -> None:
    """Follow a slot from its old site to its new one."""
    change = code(source, np.uint64(new)) - code(source, np.uint64(old))
    for position in range(len(terms.slots)):
        shift = source.strides[position] * change
        for at in range(0, terms.ends[-1], WIDTH):
            address = load(partial, at)
            store(partial, at, where(slots_at(terms, position, at) == slot, address + shift, address))
