"""One trial step from each of many compact states, with a weight that makes it count as a step of the real chain.

A swap brings in a planted site about k times in n, so plain proposals would hardly ever climb. These
pick each site from a mixture of the real law and one that gives every kind of site the same chance.
"""

from typing import NamedTuple

import numpy as np

from chains.space import Space
from mcmc_barriers.results.records import Array

_KINDS, _NEUTRAL = range(3), 1
"""A site is against the planted state, outside it, or with it."""


class Trials(NamedTuple):
    states: Array
    log_weights: Array
    """The log of the real proposal's chance over the trial's."""


def _pick_one(weights: Array, random: np.random.Generator) -> Array:
    """For each row, a column in proportion to its weight."""
    cumulative = np.cumsum(weights, axis=1)
    return np.asarray((cumulative <= random.random((len(weights), 1)) * cumulative[:, -1:]).sum(axis=1))


def _pick_kind(counts: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """For each row of counts by kind, a kind and its log weight. No weight exceeds 2."""
    real = counts / counts.sum(axis=1, keepdims=True)
    even = (counts > 0) / (counts > 0).sum(axis=1, keepdims=True)
    mixed = (real + even) / 2
    kinds = _pick_one(mixed, random)
    rows = np.arange(len(counts))
    return kinds, np.log(real[rows, kinds] / mixed[rows, kinds])


def _pick_slots(kinds: Array, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """`count` distinct columns in each row of kinds, and the log weight of that choice."""
    rows = np.arange(len(kinds))
    left = kinds.copy()
    slots, log_weights = np.empty((len(kinds), count), int), np.zeros(len(kinds))
    for turn in range(count):
        counts = np.column_stack([(left == kind).sum(axis=1) for kind in _KINDS])
        chosen, log_weight = _pick_kind(counts, random)
        slots[:, turn] = _pick_one(left == chosen[:, None], random)
        left[rows, slots[:, turn]] = -1
        log_weights += log_weight
    return slots, log_weights


def _pick_free(pool: Array, taken: Array, random: np.random.Generator) -> Array:
    """For each row, a uniform entry of the pool that it has not taken."""
    entries = np.empty(len(taken), int)
    waiting = np.arange(len(taken))
    while len(waiting):
        entries[waiting] = random.choice(pool, len(waiting))
        waiting = waiting[(taken[waiting] == entries[waiting, None]).any(axis=1)]
    return entries


def _pick_entering(space: Space, members: Array, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """`count` distinct entries outside each row of members, and the log weight of that choice."""
    pools = np.flatnonzero(space.planted == 0), np.flatnonzero(space.planted)
    taken, log_weights = members, np.zeros(len(members))
    for _ in range(count):
        planted = np.count_nonzero(space.planted[taken], axis=1)
        counts = np.column_stack([len(pools[0]) - (taken.shape[1] - planted), len(pools[1]) - planted])
        chosen, log_weight = _pick_kind(counts, random)
        entries = np.empty(len(members), int)
        for kind, pool in enumerate(pools):
            entries[chosen == kind] = _pick_free(pool, taken[chosen == kind], random)
        taken = np.column_stack([taken, entries])
        log_weights += log_weight
    return taken[:, members.shape[1] :], log_weights


def trial_moves(space: Space, states: Array, count: int, random: np.random.Generator) -> Trials:
    """`count` disjoint flips or swaps from each state."""
    rows, moved = np.arange(len(states))[:, None], states.copy()
    if space.spins:
        slots, log_weights = _pick_slots(_NEUTRAL + states * space.planted, count, random)
        moved[rows, slots] *= -1
        return Trials(moved, log_weights)
    members, signs = states >> space.signed, 1 - 2 * (states & space.signed)
    slots, log_leaving = _pick_slots(_NEUTRAL + signs * space.planted[members], count, random)
    entries, log_entering = _pick_entering(space, members, count, random)
    moved[rows, slots] = (entries << space.signed) + random.integers(1 + space.signed, size=entries.shape)
    return Trials(moved, log_leaving + log_entering)
