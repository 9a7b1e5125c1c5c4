"""Running chains to a target on every instance, up to one horizon that the budget decides."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chains.engine import Engine
from chains.pool import Pool
from chains.randomness import Key, derive_key
from chains.runs import ACCEPTED, Log, Runs
from mcmc_barriers.arguments import MOST_STEPS
from mcmc_barriers.measure.budget import INSTANCE_WORK
from mcmc_barriers.measure.checkpoints import STAGE_WORK, Checkpoint, next_pause
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.journal import current
from mcmc_barriers.measure.start_plan import StartPlan
from mcmc_barriers.measure.starts import Starter
from mcmc_barriers.measure.subjects import Ensemble
from mcmc_barriers.measure.wells import Equilibration
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.results.records import Array

WATCHED_RUNS = 6
WATCH_STEPS = np.unique(np.append(0, np.geomspace(1, MOST_STEPS, 3000)).astype(np.int64))
"""The steps at which a few runs have their level recorded: 160 to a decade."""

_WORTHWHILE_EXTENSION = 1.1
_LARGEST_SHARES = 4
_STAGE_OVER_SETUP = 20
"""Each stage draws an instance again, so it lasts at least this many times as long as that takes."""
_CHARGED_TO_WELLS = 2 / 3
"""No instance is dropped for a slow well, but the runs keep the rest of the budget whatever the wells cost."""

_NEIGHBOURHOODS = 4
"""Where the price of a step is a guess, a run is never censored before it could try each neighbour this often."""


class Passage(NamedTuple):
    """A chain, a start, and a target: the index of a first level, or an energy."""

    chain: Sampler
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


class _Visited(NamedTuple):
    """The runs on one instance after a visit to it."""

    runs: Runs
    watched: Array
    start_work: float
    equilibration: Equilibration | None


class Passages:
    """The runs on all instances, in arrays by (instance, run). A run is a chain, or a ladder whose steps all count."""

    def __init__(
        self,
        ensemble: Ensemble,
        passage: Passage,
        chains: int,
        budget: float,
        pool: Pool,
        plan: StartPlan | None = None,
    ) -> None:
        """`plan` is for starts of which the first are already drawn."""
        self._ensemble, self._passage, self._chains, self._budget, self._pool = ensemble, passage, chains, budget, pool
        self._engine = passage.engine(ensemble.instance(0))
        self._plan = plan or StartPlan(passage.starter, ensemble, chains, budget, pool)
        self.horizon, self._work_limit, self.replicas = 0, math.inf, self._engine.replicas
        count, size = len(ensemble) * chains * self.replicas, ensemble.model.squared_norm
        require_memory(count * (300 + 20 * size), f"{count:,} runs")
        self._saved = self._room()
        self._run_work, self._visits = np.zeros(len(ensemble)), np.zeros(len(ensemble), np.int64)
        self._begun = self._interrupted = False
        self.equilibrations: list[Equilibration | None] = [None] * len(ensemble)
        self.watched = [self._log(index).matches for index in range(min(WATCHED_RUNS, len(ensemble)))]
        """The matches at `WATCH_STEPS` of the first few chains on each of the first few instances."""

    def _room(self) -> Checkpoint:
        space = self._engine.landscape.space
        states = np.zeros((self._chains, space.slots), np.int8 if space.spins else np.int32)
        return Checkpoint.like(self._started(0, states), len(self._ensemble))

    def _by_run(self, values: Array) -> Array:
        return values.reshape(len(values), self._chains, self.replicas)

    @property
    def hit(self) -> Array:
        return np.asarray(self._by_run(self._saved.stopped).any(axis=2))

    @property
    def steps(self) -> Array:
        return np.asarray(self._by_run(self._saved.clock).min(axis=2) * self.replicas)

    @property
    def acceptance(self) -> Array:
        accepted = self._by_run(self._saved.counts[..., ACCEPTED]).sum(axis=2)
        tried = self._by_run(self._saved.clock).sum(axis=2)
        return np.asarray(accepted / np.where(tried, tried, math.nan))

    @property
    def work(self) -> float:
        visit = (INSTANCE_WORK + self._engine.setup_work) * self._ensemble.subject.averaged
        return float(sum((self._saved.start_work + self._run_work + self._visits * visit).tolist()))

    def checkpoint(self) -> Checkpoint:
        return replace(self._saved, watched=np.concatenate(self.watched))

    def restore(self, checkpoint: Checkpoint, horizon: int) -> None:
        ends = np.cumsum([len(matches) for matches in self.watched])
        watched = np.split(checkpoint.watched, ends[:-1])
        for index, start_work in enumerate(checkpoint.start_work.tolist()):
            matches = watched[min(index, len(watched) - 1)]
            self._keep(index, _Visited(checkpoint.runs(index, self._key(index)), matches, start_work, None))
        # The work is counted as if it had all been one run.
        self._visits += self.hit.all(axis=1)
        self.horizon, self._begun = horizon, True

    def _key(self, index: int) -> Key:
        return derive_key(self._ensemble.seed(index), Purpose.STEPS)

    def _log(self, index: int) -> Log:
        watched = min(self._chains, len(range(index, WATCHED_RUNS, len(self._ensemble))))
        return Log.empty(self._engine.landscape.space, WATCH_STEPS, watched * self.replicas)

    def _started(self, index: int, states: Array) -> Runs:
        observed = self._ensemble.subject.data_digest is not None
        return Runs.start(self._key(index), np.repeat(states, self.replicas, axis=0), keep_best=observed)

    def _visit(self, index: int, horizon: int) -> _Visited:
        instance, log = self._ensemble.instance(index), self._log(index)
        if self._begun:
            runs = self._saved.runs(index, self._key(index))
            start_work, equilibration = float(self._saved.start_work[index]), self.equilibrations[index]
        else:
            started = self._plan.draw(index, instance)
            runs, start_work, equilibration = self._started(index, started.states), started.work, started.equilibration
        if index < len(self.watched):
            log.matches[:] = self.watched[index]
        engine = self._passage.engine(instance)
        goal = self._passage.goal(instance, engine)
        engine.advance(runs, horizon // self.replicas, self._pool, log=log, goal=goal, work_limit=self._work_limit)
        return _Visited(runs, log.matches, start_work, equilibration)

    def _keep(self, index: int, visited: _Visited) -> None:
        self._saved.put(index, visited.runs, visited.start_work)
        self._run_work[index] = self._engine.work_of(visited.runs.counts)
        self.equilibrations[index] = visited.equilibration
        if index < len(self.watched):
            self.watched[index] = visited.watched

    def _unfinished(self) -> Sequence[int]:
        return np.flatnonzero(~self.hit.all(axis=1)).tolist()

    def _stage(self, horizon: int) -> None:
        """Take every run to this step. A partial result is of the last stage that was completed."""
        ensemble, indices = self._ensemble, self._unfinished()
        count = ensemble.each(
            lambda index: self._visit(index, horizon), self._keep, self._pool, self._engine.most_bytes, indices
        )
        self._interrupted = count < len(indices)
        if self._interrupted and self._begun:
            return
        if self._interrupted:
            ensemble.keep_first(count)
            self._saved, self._run_work = self._saved.first(count), self._run_work[:count]
            self._visits = self._visits[:count]
            del self.equilibrations[count:], self.watched[count:]
        self.horizon, self._begun = horizon, True

    def _pause(self, horizon: int) -> int:
        """Under a checkpoint, long runs pause on their way to the horizon. That changes none of their steps."""
        unfinished = self._unfinished()
        if current() is None or not unfinished or math.isfinite(self._work_limit):
            return horizon
        work = max(STAGE_WORK, _STAGE_OVER_SETUP * self._engine.setup_work)
        if self._begun:
            return next_pause(self.horizon, self._run_work[unfinished].max() / self.horizon, work, horizon)
        return min(horizon, self.replicas + int(work / self._engine.work(self._chains, self._chains)))

    def run_to(self, horizon: int) -> None:
        if not self._begun:
            self._plan.learn()
        self._visits[self._unfinished()] += 1
        self._stage(self._pause(horizon))
        while self.horizon < horizon and not self._interrupted:
            self._stage(self._pause(horizon))

    def _unfinished_counts(self) -> Array:
        return np.asarray(self._saved.counts[np.repeat(~self.hit, self.replicas, axis=1)])

    def step_cost(self) -> float:
        """The work of one more step of every run that has not hit, at its pace so far."""
        return self._engine.work_of(self._unfinished_counts()) / self.horizon

    def spend_budget(self) -> None:
        """Extend the horizon in stages, as runs that hit leave their share of the budget to the rest."""
        runs = len(self._ensemble) * self._chains * self.replicas
        landscape = self._engine.landscape
        least = _NEIGHBOURHOODS * landscape.space.neighbours if landscape.guessed_price else 1
        self.run_to(self.replicas * max(least, int(self._budget / 4 / self._engine.work(runs, runs))))
        while not self._interrupted and len(counts := self._unfinished_counts()):
            overrun = max(float(self._saved.start_work.sum()) - _CHARGED_TO_WELLS * self._budget, 0)
            left = self._budget - (self.work - overrun)
            horizon = min(MOST_STEPS, self.horizon + int(left / self.step_cost())) // self.replicas * self.replicas
            if horizon < _WORTHWHILE_EXTENSION * self.horizon:
                break
            # A frozen run is nearly free until it thaws, so its pace alone does not bound its cost.
            spent = self._engine.work(*counts.max(axis=0))
            self._work_limit = spent * horizon / self.horizon + _LARGEST_SHARES * left / len(counts)
            self.run_to(horizon)
            self.horizon = int(self.steps[~self.hit].min(initial=self.horizon))
            if self.horizon < horizon:
                break
