"""Greedy descent of many states at once, by their energies alone, with some members held in place."""

import numpy as np

from chains.landscapes.base import Landscape
from chains.pool import Pool
from chains.space import Space
from mcmc_barriers.results.records import Array

_PINNED_PASSES, _FREE_PASSES = 2, 2
"""Two passes settle the members around the pinned ones, and two more show whether the state holds without pins."""

_SLOT_WORK = 4.0
"""NumPy's work on each slot of a trial state."""

_SLOTS_AT_ONCE = 2**22

_TYPICAL_SITES = 64
"""This many sites, evenly spaced, give the typical cost of a swap."""


def _choices(space: Space) -> int:
    return 2 if space.spins else space.n


def _batches(space: Space, count: int) -> list[slice]:
    step = max(1, _SLOTS_AT_ONCE // (space.slots * _choices(space)))
    return [slice(first, first + step) for first in range(0, count, step)]


def descent_work(landscape: Landscape) -> float:
    """The work of one state's descent."""
    space = landscape.space
    trials = (_PINNED_PASSES + _FREE_PASSES) * space.slots * _choices(space)
    return trials * (landscape.reading_work + _SLOT_WORK * space.slots)


def slot_energies(landscape: Landscape, states: Array, slot: int, stride: int = 1) -> tuple[Array, Array]:
    """By (state, choice): what could be in this slot, and the energy with it.

    A site that the state holds elsewhere is no choice, and the slot's own site stands in for it.
    On supports, only every `stride`-th site is tried.
    """
    space = landscape.space
    if space.spins:
        choices = states[:, slot, None] * np.array([1, -1], np.int8)
    else:
        taken = np.zeros((len(states), space.entries), bool)
        np.put_along_axis(taken, np.delete(states, slot, axis=1) >> space.signed, True, axis=1)
        sites = np.arange(0, space.n, stride, dtype=np.int32)
        choices = np.where(taken[:, sites >> space.signed], states[:, slot, None], sites)
    trials = np.repeat(states[:, None], choices.shape[1], axis=1)
    trials[:, :, slot] = choices
    return choices, landscape.energies(trials.reshape(-1, space.slots)).reshape(choices.shape)


def _make_pass(landscape: Landscape, states: Array, pinned: Array, pool: Pool) -> None:
    """Give each slot in turn its best choice, in place. The first `pinned` slots of each state are left alone."""
    for slot in reversed(range(landscape.space.slots)):
        pool.check()
        free = np.flatnonzero(pinned <= slot)
        choices, energies = slot_energies(landscape, states[free], slot)
        states[free, slot] = choices[np.arange(len(free)), energies.argmin(axis=1)]


def descend(landscape: Landscape, states: Array, pinned: Array, pool: Pool) -> Array:
    """Where these states come to rest, if the first `pinned` slots of each are held until the others have settled."""
    states = states.copy()
    for some in _batches(landscape.space, len(states)):
        for _ in range(_PINNED_PASSES):
            _make_pass(landscape, states[some], pinned[some], pool)
        for _ in range(_FREE_PASSES):
            _make_pass(landscape, states[some], np.zeros_like(pinned[some]), pool)
    return states


def leaving_costs(landscape: Landscape, states: Array) -> Array:
    """By (state, slot): the typical rise in energy when that slot changes."""
    space = landscape.space
    # An odd stride meets both signs.
    stride = space.n // _TYPICAL_SITES | 1
    typical = np.empty(states.shape)
    for some in _batches(space, len(states)):
        for slot in range(space.slots):
            changed = slot_energies(landscape, states[some], slot, stride)[1]
            typical[some, slot] = changed[:, -1] if space.spins else np.median(changed, axis=1)
    return np.asarray(typical - landscape.energies(states)[:, None])
