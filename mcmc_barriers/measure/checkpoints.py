"""What a censored result keeps, so that its runs can go on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chains.randomness import Key
from chains.runs import Runs
from mcmc_barriers.results.records import Array, Record, array

STAGE_WORK = 3e10
"""About the most work on one instance that a kill loses."""

_GROWTH = 64
"""A frozen run is nearly free until it thaws, so its pace is trusted only so far."""


def next_pause(made: int, step_cost: float, work: float, limit: int) -> int:
    """The step up to which runs that have `made` so many go on, for this much work."""
    return min(limit, made + 1 + int(min(work / step_cost, _GROWTH * made))) if step_cost else limit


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

    @staticmethod
    def like(runs: Runs, instances: int) -> "Checkpoint":
        """Room for this many instances, with no watched runs."""
        examples = {name: getattr(runs, name) for name in Runs._fields[1:]}
        stacked = {name: np.zeros((instances, *one.shape), one.dtype) for name, one in examples.items()}
        return Checkpoint(np.zeros(instances), np.zeros((0, 0), np.int32), **stacked)

    def first(self, instances: int) -> "Checkpoint":
        return replace(self, **{name: getattr(self, name)[:instances] for name in ("start_work", *Runs._fields[1:])})

    def put(self, index: int, runs: Runs, start_work: float) -> None:
        self.start_work[index] = start_work
        for name in Runs._fields[1:]:
            getattr(self, name)[index] = getattr(runs, name)

    def runs(self, index: int, key: Key) -> Runs:
        return Runs(key, *(getattr(self, name)[index].copy() for name in Runs._fields[1:]))
