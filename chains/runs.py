"""The state of a set of chains, and the records kept of them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from chains.compiled import Array
from chains.randomness import Key
from chains.space import Space

PROPOSALS, ACCEPTED, JUMPS, RESETS = range(4)
"""What work is counted in. A proposal that a jump skips is not counted."""


TURNS, EXCHANGES, PASSAGES, ROUND_TRIPS, HEADING, WALKER = range(6)
"""What a chain keeps where the temperature changes. A ladder's totals are with its first replica."""


class Runs(NamedTuple):
    """Each chain's whole state. Its random numbers follow from the key, its index and its clock."""

    key: Key
    states: Array
    counts: Array
    """(chain, count). Only the resets that follow exchanges are counted here."""
    stopped: Array
    clock: Array
    last_move: Array
    """The step of the latest accepted move."""
    matches: Array
    tracked: Array
    """The state's value, in integer units. It and `matches` are set by a run."""
    ladder: Array
    """(chain, field): the turns so far, the exchanges with the next rung, the passages from end to end,
    the round trips from the hot end, where the state is heading, and the chain at which the state began."""
    best: Array
    """Minus the lowest energy so far, in integer units; infinite if that is not followed."""
    best_states: Array

    @staticmethod
    def start(key: Key, states: Array, keep_best: bool = False) -> "Runs":
        chains = len(states)
        counts, ladder = np.zeros((chains, RESETS + 1), np.int64), np.zeros((chains, WALKER + 1), np.int64)
        ladder[:, WALKER] = np.arange(chains)
        clock, last_move, matches, tracked = np.zeros((4, chains), np.int64)
        best = np.full(chains, -np.inf if keep_best else np.inf), states[: chains * keep_best].copy()
        return Runs(key, states, counts, np.zeros(chains, bool), clock, last_move, matches, tracked, ladder, *best)

    @property
    def accepted(self) -> Array:
        return self.counts[:, ACCEPTED]


class Log(NamedTuple):
    """Records at ascending steps, as (chain, draw) arrays. Each has rows for some chains or for none."""

    first: int
    """The chain in the first row."""
    steps: Array
    matches: Array
    """-1 at the steps that a chain did not reach."""
    tracked: Array
    walkers: Array
    states: Array
    probes: Array
    """The gains of a uniform move down a level and of one up, or NaN where there is none."""

    @staticmethod
    def empty(space: Space, steps: Array, chains: int, keep: Collection[str] = (), first: int = 0) -> "Log":
        """A log of the matches, and of the other fields that `keep` names."""
        tracked, walkers, states, probes = ((chains * (name in keep), len(steps)) for name in Log._fields[3:])
        return Log(
            first,
            np.array(steps, np.int64),
            np.full((chains, len(steps)), -1, np.int32),
            np.zeros(tracked),
            np.zeros(walkers, np.int32),
            np.zeros((*states, space.slots), np.int8 if space.spins else np.int32),
            np.full((*probes, 2), np.nan),
        )
