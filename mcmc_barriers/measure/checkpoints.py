"""What a censored result keeps, so that its runs can go on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chains.randomness import Key
from chains.runs import Runs
from mcmc_barriers.results.records import Array, Record, array


@dataclass(frozen=True, eq=False)
class Checkpoint(Record):
    """The arrays of each instance's `Runs`, the work of its start, and the levels of the watched runs."""

    start_work: Array = array("instance")
    watched: Array = array("path", "watch_step")
    states: Array = array("instance", "replica", "slot")
    counts: Array = array("instance", "replica", "count")
    stopped: Array = array("instance", "replica")
    clock: Array = array("instance", "replica")
    last_move: Array = array("instance", "replica")
    matches: Array = array("instance", "replica")
    tracked: Array = array("instance", "replica")
    ladder: Array = array("instance", "replica", "field")
    best: Array = array("instance", "replica")
    best_states: Array = array("instance", "kept", "slot")

    @staticmethod
    def of(runs: Sequence[Runs], start_work: Sequence[float], watched: Sequence[Array]) -> "Checkpoint":
        stacked = {name: np.stack([getattr(one, name) for one in runs]) for name in Runs._fields[1:]}
        return Checkpoint(np.array(start_work), np.concatenate(watched), **stacked)

    def runs(self, index: int, key: Key) -> Runs:
        return Runs(key, *(getattr(self, name)[index].copy() for name in Runs._fields[1:]))
