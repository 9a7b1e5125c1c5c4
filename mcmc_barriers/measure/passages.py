"""Running chains to a target on every instance, up to one horizon that the budget decides."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chains.engine import Engine
from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Log, Runs
from mcmc_barriers.arguments import MOST_STEPS
from mcmc_barriers.measure.budget import INSTANCE_WORK, well_allowance
from mcmc_barriers.measure.starts import Started, Starter
from mcmc_barriers.measure.subjects import Ensemble, engine_for
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.results.records import Array

WATCHED_RUNS = 6
WATCH_STEPS = np.unique(np.append(0, np.geomspace(1, MOST_STEPS, 3000)).astype(np.int64))
"""The steps at which a few runs have their level recorded: 160 to a decade."""

_WORTHWHILE_EXTENSION = 1.1
_LARGEST_SHARES = 4


class Passage(NamedTuple):
    """A chain, a start, and a target: the index of a first level, or an energy."""

    chain: Chain
    starter: Starter
    first_level: int
    energy: float | None

    def engine(self, instance: Instance) -> Engine:
        # Whether a state has reached an energy must not depend on rounded couplings.
        return engine_for(instance, self.chain, precise=self.energy is not None)

    def goal(self, instance: Instance, engine: Engine) -> Array:
        if self.energy is not None:
            return engine.energy_goal(self.energy)
        return np.where(instance.model.levels.of_matches >= self.first_level, -np.inf, np.inf)


@dataclass
class Progress:
    """The runs on one instance."""

    started: Started
    runs: Runs
    log: Log
    work: float = 0.0
    overhead: float = 0.0


class Passages:
    def __init__(self, ensemble: Ensemble, passage: Passage, chains: int, budget: float, pool: Pool) -> None:
        self._ensemble, self._passage, self._chains, self._budget, self._pool = ensemble, passage, chains, budget, pool
        self._engine = passage.engine(ensemble.instance(0))
        self._by_index: dict[int, Progress] = {}
        self.horizon, self._work_limit = 0, math.inf

    @property
    def instances(self) -> list[Progress]:
        return [self._by_index[index] for index in sorted(self._by_index)]

    @property
    def work(self) -> float:
        return sum(each.started.work + each.work + each.overhead for each in self.instances)

    def _begin(self, index: int, instance: Instance, engine: Engine) -> Progress:
        seed, count = self._ensemble.seed(index), len(self._ensemble)
        started = self._passage.starter.draw(
            instance, self._chains, seed, self._pool, well_allowance(self._budget, count)
        )
        watched = min(self._chains, len(range(index, WATCHED_RUNS, count)))
        return Progress(
            started,
            Runs.start(derive_key(seed, Purpose.STEPS), started.states),
            Log.empty(instance.landscape.space, WATCH_STEPS, watched),
        )

    def _extend(self, index: int) -> None:
        instance = self._ensemble.instance(index)
        engine = self._passage.engine(instance)
        if index not in self._by_index:
            self._by_index[index] = self._begin(index, instance, engine)
        each = self._by_index[index]
        engine.advance(
            each.runs,
            self.horizon,
            self._pool,
            log=each.log,
            goal=self._passage.goal(instance, engine),
            work_limit=self._work_limit,
        )
        each.work = engine.work_of(each.runs.counts)
        if self._ensemble.subject.averaged:
            each.overhead += INSTANCE_WORK + engine.setup_work

    def run_to(self, horizon: int) -> None:
        self.horizon = horizon
        unfinished = [
            at
            for at in range(len(self._ensemble))
            if at not in self._by_index or not self._by_index[at].runs.stopped.all()
        ]
        self._ensemble.map(self._extend, self._pool, self._engine.most_bytes, unfinished)

    def _unfinished_counts(self) -> Array:
        return np.concatenate([each.runs.counts[~each.runs.stopped] for each in self.instances])

    def step_cost(self) -> float:
        """The work of one more step of every run that has not hit, at its pace so far."""
        return self._engine.work_of(self._unfinished_counts()) / self.horizon

    def spend_budget(self) -> None:
        """Extend the horizon in stages, as runs that hit leave their share of the budget to the rest."""
        runs = len(self._ensemble) * self._chains
        self.run_to(max(1, int(self._budget / 4 / self._engine.work(runs, runs))))
        while len(counts := self._unfinished_counts()):
            left = self._budget - self.work
            horizon = min(MOST_STEPS, self.horizon + int(left / self.step_cost()))
            if horizon < _WORTHWHILE_EXTENSION * self.horizon:
                break
            # A frozen run is nearly free until it thaws, so its pace alone does not bound its cost.
            spent = self._engine.work(*counts.max(axis=0))
            self._work_limit = spent * horizon / self.horizon + _LARGEST_SHARES * left / len(counts)
            self.run_to(horizon)
            self.horizon = min(int(each.runs.clock[~each.runs.stopped].min(initial=horizon)) for each in self.instances)
            if self.horizon < horizon:
                break
