"""The state of a set of chains, and the records kept of them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from chains.compiled import Array
from chains.randomness import Key
from chains.space import Space

PROPOSALS, ACCEPTED, JUMPS, RESETS = range(4)
"""What work is counted in. A proposal that a jump skips is not counted."""


class Runs(NamedTuple):
    """Each chain's whole state. Its random numbers follow from the key, its index and its clock."""

    key: Key
    states: Array
    counts: Array
    """(chain, count), for the first three kinds of count."""
    stopped: Array
    clock: Array
    last_move: Array
    """The step of the latest accepted move."""
    rung: Array
    matches: Array
    tracked: Array
    """Minus the couplings' energy, in their integer units. It and `matches` are set by a run."""

    @staticmethod
    def start(key: Key, states: Array) -> "Runs":
        chains = len(states)
        return Runs(
            key, states, np.zeros((chains, RESETS), np.int64), np.zeros(chains, bool), *np.zeros((5, chains), np.int64)
        )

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
    states: Array
    probes: Array
    """The gains of a uniform move down a level and of one up, or NaN where there is none."""

    @staticmethod
    def empty(space: Space, steps: Array, chains: int, keep: Collection[str] = (), first: int = 0) -> "Log":
        """A log of the matches, and of the other fields that `keep` names."""
        tracked, states, probes = ((chains * (name in keep), len(steps)) for name in Log._fields[3:])
        return Log(
            first,
            np.array(steps, np.int64),
            np.full((chains, len(steps)), -1, np.int32),
            np.zeros(tracked),
            np.zeros((*states, space.slots), np.int8 if space.spins else np.int32),
            np.full((*probes, 2), np.nan),
        )
