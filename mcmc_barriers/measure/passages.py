"""Running chains to a target on every instance, up to one horizon that the budget decides."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chains.engine import Engine
from chains.pool import Pool
from chains.randomness import Key, derive_key
from chains.runs import Log, Runs
from mcmc_barriers.arguments import MOST_STEPS
from mcmc_barriers.measure.budget import INSTANCE_WORK
from mcmc_barriers.measure.checkpoints import Checkpoint
from mcmc_barriers.measure.engines import engine_for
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


@dataclass
class Progress:
    """The runs on one instance. A run is one chain, or a ladder of replicas whose steps all count."""

    runs: Runs
    log: Log
    replicas: int
    start_work: float
    equilibration: Equilibration | None = None
    visits: int = 0

    def by_run(self, values: Array) -> Array:
        return values.reshape(-1, self.replicas)

    @property
    def hit(self) -> Array:
        return np.asarray(self.by_run(self.runs.stopped).any(axis=1))

    @property
    def steps(self) -> Array:
        return np.asarray(self.by_run(self.runs.clock).min(axis=1) * self.replicas)

    @property
    def acceptance(self) -> Array:
        accepted, tried = (self.by_run(counts).sum(axis=1) for counts in (self.runs.accepted, self.runs.clock))
        return np.asarray(accepted / np.where(tried, tried, math.nan))


class Passages:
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
        self._by_index: dict[int, Progress] = {}
        self._plan = plan or StartPlan(passage.starter, ensemble, chains, budget, pool)
        self.horizon, self._work_limit, self.replicas = 0, math.inf, self._engine.replicas
        count, size = len(ensemble) * chains * self.replicas, ensemble.model.squared_norm
        require_memory(count * (300 + 20 * size), f"{count:,} runs")

    @property
    def instances(self) -> list[Progress]:
        return [self._by_index[index] for index in sorted(self._by_index)]

    @property
    def work(self) -> float:
        visit = (INSTANCE_WORK + self._engine.setup_work) * self._ensemble.subject.averaged
        return sum(
            one.start_work + self._engine.work_of(one.runs.counts) + one.visits * visit for one in self.instances
        )

    def _key(self, index: int) -> Key:
        return derive_key(self._ensemble.seed(index), Purpose.STEPS)

    def _log(self, index: int) -> Log:
        watched = min(self._chains, len(range(index, WATCHED_RUNS, len(self._ensemble))))
        return Log.empty(self._engine.landscape.space, WATCH_STEPS, watched * self.replicas)

    def _begin(self, index: int, instance: Instance) -> Progress:
        started = self._plan.draw(index, instance)
        states, observed = np.repeat(started.states, self.replicas, axis=0), self._ensemble.subject.data_digest
        runs = Runs.start(self._key(index), states, keep_best=observed is not None)
        return Progress(runs, self._log(index), self.replicas, started.work, started.equilibration)

    def checkpoint(self) -> Checkpoint:
        each = self.instances
        return Checkpoint.of(
            [one.runs for one in each], [one.start_work for one in each], [one.log.matches for one in each]
        )

    def restore(self, checkpoint: Checkpoint) -> None:
        watched = checkpoint.watched
        for index, start_work in enumerate(checkpoint.start_work.tolist()):
            runs, log = checkpoint.runs(index, self._key(index)), self._log(index)
            log.matches[:], watched = np.split(watched, [len(log.matches)])
            one = self._by_index[index] = Progress(runs, log, self.replicas, start_work)
            # The work is counted as if it had all been one run.
            one.visits = int(one.hit.all())

    def _extend(self, index: int) -> None:
        instance = self._ensemble.instance(index)
        engine = self._passage.engine(instance)
        if index not in self._by_index:
            self._by_index[index] = self._begin(index, instance)
        one, goal = self._by_index[index], self._passage.goal(instance, engine)
        engine.advance(
            one.runs, self.horizon // self.replicas, self._pool, log=one.log, goal=goal, work_limit=self._work_limit
        )
        one.visits += 1

    def run_to(self, horizon: int) -> None:
        self.horizon, begun = horizon, self._by_index
        if not begun:
            self._plan.learn()
        unfinished = [at for at in range(len(self._ensemble)) if at not in begun or not begun[at].hit.all()]
        self._ensemble.map(self._extend, self._pool, self._engine.most_bytes, unfinished)

    def _unfinished_counts(self) -> Array:
        return np.concatenate([one.runs.counts[np.repeat(~one.hit, self.replicas)] for one in self.instances])

    def step_cost(self) -> float:
        """The work of one more step of every run that has not hit, at its pace so far."""
        return self._engine.work_of(self._unfinished_counts()) / self.horizon

    def spend_budget(self) -> None:
        """Extend the horizon in stages, as runs that hit leave their share of the budget to the rest."""
        runs = len(self._ensemble) * self._chains * self.replicas
        landscape = self._engine.landscape
        least = _NEIGHBOURHOODS * landscape.space.neighbours if landscape.guessed_price else 1
        self.run_to(self.replicas * max(least, int(self._budget / 4 / self._engine.work(runs, runs))))
        while len(counts := self._unfinished_counts()):
            left = self._budget - self.work
            horizon = min(MOST_STEPS, self.horizon + int(left / self.step_cost())) // self.replicas * self.replicas
            if horizon < _WORTHWHILE_EXTENSION * self.horizon:
                break
            # A frozen run is nearly free until it thaws, so its pace alone does not bound its cost.
            spent = self._engine.work(*counts.max(axis=0))
            self._work_limit = spent * horizon / self.horizon + _LARGEST_SHARES * left / len(counts)
            self.run_to(horizon)
            self.horizon = min(int(each.steps[~each.hit].min(initial=horizon)) for each in self.instances)
            if self.horizon < horizon:
                break
