"""Independent runs that tune themselves until they sample one instance at one temperature."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from chains.pool import Pool
from mcmc_barriers.measure.engines import engine_for, sweep_length
from mcmc_barriers.measure.equilibrium.ladders import Ladders, Samples
from mcmc_barriers.measure.equilibrium.landmarks import Landmarks
from mcmc_barriers.measure.equilibrium.temperatures import (
    COLD_SHARE,
    hottest_beta,
    is_settled,
    next_beta,
    with_gaps_halved,
)
from mcmc_barriers.measure.equilibrium.trust import ladder_objection
from mcmc_barriers.measure.equilibrium.weights import Weights
from mcmc_barriers.models.dynamics import Glauber
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import derive_seed
from mcmc_barriers.results.records import Array

FIRST_SWEEPS = 16
"""The length of the first run, which a hot chain needs to forget its start."""

FEWEST_DRAWS = 32
MOST_RUNGS = 64

_SETTLING_SHARE = 16
"""A run first lets this share of its length pass, to settle under the new weights."""

_DRAWS_AT_A_LEVEL = 64
"""For each rung, while a ladder grows. That fixes the next rung's weights to a fraction of a nat."""

_WIDER_RUN = 1.3
"""How much longer to try again where a rung has not seen all the levels."""

_FEWEST_EXCHANGES, _FEWEST_TURNS = 0.1, 32
"""A pair that exchanges less often than this, over at least that many turns, cuts the ladder in two."""

_FROZEN_ACCEPTANCE = 2e-3
"""A search gains nothing from rungs that move less often."""

_COLDEST = 1e100


class Limits(NamedTuple):
    """The most work, and the most steps of all replicas together."""

    work: float
    steps: float = math.inf


def first_run_work(instance: Instance, beta: float, count: int) -> float:
    """The work of the shortest run of this many chains, if half of their moves are accepted."""
    steps = count * FIRST_SWEEPS * sweep_length(instance)
    return engine_for(instance, Glauber(beta)).work(steps, steps / 2, 0, count)


def needs_a_ladder(beta: float, weights: Weights, landmarks: Landmarks) -> bool:
    return beta > COLD_SHARE * weights.freezing or (landmarks.guarded and beta > 0)


class EquilibriumSampler:
    """`count` independent runs at `beta`. Each is a ladder of temperatures where one temperature would not do.

    At an infinite beta the ladders grow until their coldest rung freezes. `length` is the number of
    steps of each replica in the next run, and is the caller's to raise.
    """

    def __init__(
        self,
        instance: Instance,
        beta: float,
        weights: Weights,
        landmarks: Landmarks,
        *,
        count: int,
        limits: Limits,
        seed: int,
        pool: Pool,
    ) -> None:
        self.instance = instance
        self.beta = beta
        self.weights = weights
        self.landmarks = landmarks
        self.limits = limits
        self.length = FIRST_SWEEPS * sweep_length(instance)
        self._seed = seed
        self._pool = pool
        self._last_cost = Limits(0.0, 0.0)
        self._wide_gaps = np.zeros(0, int)
        states = weights.first_states(count, seed)[:, None]
        self.ladders = Ladders(instance, np.array([beta]), np.zeros(0), states, seed, pool, weights.boosted)
        if math.isinf(beta) or needs_a_ladder(beta, weights, landmarks):
            self.temper()
        else:
            self.ladders.moves = landmarks.moves if landmarks.off_the_levels else ()
            self._start_at_landmarks()

    @property
    def tempered(self) -> bool:
        return len(self.ladders.betas) > 1

    @property
    def work(self) -> float:
        return self.ladders.work

    @property
    def next_work(self) -> float:
        """About what the next run will cost; zero before the first."""
        steps = self.length * self.ladders.states[..., 0].size
        return self._last_cost.work * steps / max(self._last_cost.steps, 1)

    def affordable_growth(self) -> float:
        """How many times longer than the last run the next one may be."""
        by_work = (self.limits.work - self.ladders.work) / self._last_cost.work
        by_steps = (self.limits.steps - self.ladders.steps) / self._last_cost.steps
        return min(by_work, by_steps)

    def run(self, samples: float = 0, keep: Collection[str] = ()) -> Samples:
        """Run for `length` steps, and record about this many samples over all replicas."""
        ladders = self.ladders
        if len(self._wide_gaps):
            ladders.move_rungs(*with_gaps_halved(ladders.betas, self._wide_gaps))
        ladders.log_bias = np.array([self.weights.log_bias(beta) for beta in ladders.betas])
        replicas = ladders.states[..., 0].size
        draws = max(FEWEST_DRAWS, min(int(samples / replicas), self.length // 4)) // 2 * 2
        work, steps = ladders.work, ladders.steps
        found = ladders.run(self.length, draws, keep, skip=self.length // _SETTLING_SHARE)
        self.weights.learn(ladders, found)
        self._last_cost = Limits(ladders.work - work, ladders.steps - steps)
        is_wide = (found.exchange_rates < _FEWEST_EXCHANGES) & (found.turns >= _FEWEST_TURNS)
        self._wide_gaps = np.flatnonzero(is_wide)[: max(MOST_RUNGS - 1 - len(ladders.betas), 0)]
        return found

    def objection(self, samples: Samples) -> str:
        """Why the latest run cannot be believed; empty if it can."""
        return ladder_objection(self.instance, self.beta, samples, self.weights.flat)

    def temper(self) -> None:
        """Make each run a ladder, which grows a rung at a time from a hot one."""
        ladders = self.ladders
        hottest = hottest_beta(self.beta, self.weights.freezing, self.landmarks.tallest_barrier)
        ladders.move_rungs(np.array([min(hottest, _COLDEST)]), np.array([0]))
        ladders.moves = self.landmarks.moves
        self.length = FIRST_SWEEPS * sweep_length(self.instance)
        while ladders.betas[-1] < self.beta and (following := self._next_rung()):
            rungs = np.arange(len(ladders.betas))
            ladders.move_rungs(np.append(ladders.betas, following), np.append(rungs, rungs[-1]))
        if math.isfinite(self.beta):
            self._start_at_landmarks()

    def _next_rung(self) -> float | None:
        """Run the ladders as they are, to see where the next rung should go. None if a search needs no more."""
        ladders, of_matches = self.ladders, self.instance.model.levels.of_matches
        level_count = len(np.unique(of_matches[self.weights.log_bias(ladders.betas[0]) > -np.inf]))
        while True:
            found = self.run(_DRAWS_AT_A_LEVEL * level_count * len(ladders.betas) * self.weights.flat)
            half_spent = 2 * ladders.work > self.limits.work or 2 * ladders.steps > self.limits.steps
            hurried = half_spent or len(ladders.betas) >= MOST_RUNGS - 1
            if hurried or self.weights.sees_every_level(found):
                break
            self.length = int(_WIDER_RUN * self.length)
        last, spread, freezing = float(ladders.betas[-1]), self.weights.spread(found), self.weights.freezing
        is_frozen = found.acceptance < _FROZEN_ACCEPTANCE or is_settled(last, spread, freezing)
        if math.isinf(self.beta) and (hurried or is_frozen):
            return None
        return self.beta if hurried else next_beta(last, spread, freezing, self.beta)

    def _start_at_landmarks(self) -> None:
        """Put the known states that would weigh most at the coldest rung of every second run."""
        known, states = self.landmarks, self.ladders.states
        matches = self.instance.landscape.space.matches(known.states)
        log_weights = self.weights.log_bias(self.beta)[matches] - self.beta * known.energies
        allowed = np.flatnonzero(log_weights > -np.inf)
        heaviest = allowed[np.argsort(-log_weights[allowed], kind="stable")][: len(states) // 2]
        states[1::2, -1][: len(heaviest)] = known.states[heaviest]

    def fresh_ladders(self, states: Array, purpose: int) -> Ladders:
        """New runs with the temperatures, weights and moves of these, each from one of the given states."""
        old = self.ladders
        replicas = np.repeat(states[:, None], len(old.betas), axis=1)
        seed = derive_seed(self._seed, purpose)
        new = Ladders(self.instance, old.betas, old.log_bias, replicas, seed, self._pool, old.boosted)
        new.moves = old.moves
        return new
