"""Measuring one instance's profile with chains that are biased to visit every level.

Independent ladders run in epochs of growing length. Each epoch's estimate sets the next one's
bias, and only the last epoch is reported, so no sample comes from a bias that was still changing.
Cold instances get a ladder of temperatures, which grows a rung at a time from a warm one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chains.pool import Pool
from mcmc_barriers.measure.engines import engine_for, sweep_length
from mcmc_barriers.measure.ladders import (
    MOST_RUNGS,
    Ladders,
    Samples,
    freezing_beta,
    hottest_beta,
    next_beta,
)
from mcmc_barriers.measure.profiles.estimates import estimate
from mcmc_barriers.measure.profiles.reweighting import Draws, Reweighter, jackknife_error
from mcmc_barriers.measure.wells import spread_states
from mcmc_barriers.models.dynamics import Chain, Glauber
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.proposals import log_climbs
from mcmc_barriers.results.records import Array

LADDERS = 32
MOST_LEVELS = 5001
_MOST_SAMPLES = 2**22
_TEMPER_FROM = 0.6
"""The share of the freezing beta from which a ladder of temperatures is used."""
_LEAST_TRIPS = 2
_GUESS_STATES, _FIRST_SWEEPS = 512, 16
_SAMPLE_WORK = 60.0


class Limits(NamedTuple):
    accuracy: float
    work: float
    steps: float


def least_profile_work(instance: Instance, chain: Chain) -> float:
    """The work of the first look at an instance, which no budget can cut short."""
    engine, steps = engine_for(instance, Glauber(chain.beta)), LADDERS * _FIRST_SWEEPS * sweep_length(instance)
    return (
        engine.setup_work + engine.work(steps, steps / 2, 0, LADDERS) + _GUESS_STATES * instance.landscape.reading_work
    )


def require_profile(instance: Instance, chain: Chain, budget: float, instances: int = 1) -> None:
    if (count := len(instance.model.levels)) > MOST_LEVELS:
        raise ValueError(f"{instance.model} has {count:,} levels; a profile's limit is {MOST_LEVELS:,}")
    if (least := least_profile_work(instance, chain) * instances) > budget:
        raise ValueError(
            f"budget must be at least {least:.1e} for even a first look at the profile of {instance.model}"
        )


def _log_shares(instance: Instance) -> Array:
    """How to share the time among levels. Errors are least with more where moves across are rarely proposed."""
    up, down = log_climbs(instance.model)
    slowest = np.minimum(up + instance.landscape.space.boost, down)
    return np.asarray(-np.minimum(np.append(slowest, slowest[-1]), np.append(slowest[0], slowest)) / 2)


class Profiler:
    def __init__(
        self, instance: Instance, chain: Chain, limits: Limits, seed: int, pool: Pool, count: int | None = None
    ) -> None:
        """`count` keeps to that many of the lowest levels."""
        self._instance, self._chain, self._limits = instance, chain, limits
        every, landscape = instance.model.levels, instance.landscape
        self._levels = every.lowest(count or len(every))
        # Where x and -x are one level, half of the space is enough. Level 0 is its own mirror image.
        self._allowed = (self._levels.log_by_matches > -np.inf) & ((every.products >= 0) | (not every.mirrored))
        self._log_copies = math.log(2) * (every.mirrored & (self._levels.levels > 0))
        allowed = np.flatnonzero(self._allowed)
        self._matches = allowed[np.unique(every.of_matches[allowed], return_index=True)[1]]
        self._shares = _log_shares(instance)[: len(self._levels)]
        self._means, self._spread = self._survey(seed, pool)
        cold = chain.beta > _TEMPER_FROM * freezing_beta(instance, self._spread)
        first = hottest_beta(instance, self._spread, chain.beta) if cold else chain.beta
        states = spread_states(landscape.space, self._allowed, LADDERS, seed)[:, None]
        self.ladders = Ladders(
            instance, np.array([first]), self._by_matches(self._guess(first) + self._shares)[None], states, seed, pool
        )
        self._length = _FIRST_SWEEPS * sweep_length(instance)

    def _survey(self, seed: int, pool: Pool) -> tuple[Array, float]:
        """From uniform states: each level's mean energy, less a typical one, and the spread about the mean."""
        model, landscape = self._instance.model, self._instance.landscape
        states = spread_states(landscape.space, self._allowed, _GUESS_STATES, seed + 1)
        matches = landscape.space.matches(states)
        energies = landscape.energies(states, pool.check)
        offset, at = float(np.median(energies)), self._levels.of_matches[matches]
        # The mean energy at a level is a polynomial in the level, of the model's order.
        basis = np.polynomial.chebyshev.chebvander(
            np.linspace(-1, 1, len(self._levels)), min(model.degree, len(self._levels) - 1)
        )
        means = basis @ np.linalg.lstsq(basis[at], energies - offset)[0]
        spread = np.sqrt(
            np.mean((energies - offset - means[at]) ** 2) / np.mean(1 - self._levels.overlaps[at] ** 2 + 1e-9)
        )
        return means, float(spread)

    def _guess(self, beta: float) -> Array:
        """Minus the log mass of each level, from the first two cumulants of its energy."""
        variances = self._spread**2 * (1 - self._levels.overlaps**2)
        return np.asarray(beta * self._means - beta**2 * variances / 2 - self._levels.log_probs)

    def _by_matches(self, by_level: Array) -> Array:
        return np.where(self._allowed, (by_level + self._log_copies)[self._levels.of_matches], -np.inf)

    def _epoch(self, samples: int, keep: tuple[str, ...]) -> tuple[Samples, Draws, Reweighter]:
        ladders = self.ladders
        count = int(np.clip(samples / ladders.states[..., 0].size, 32, self._length // 4)) // 2 * 2
        found = ladders.run(self._length, count, keep, skip=self._length // 16)
        draws = Draws(
            ladders.betas, ladders.log_bias[:, self._matches] - self._log_copies,
            self._levels.of_matches[found.matches].astype(np.int16),
            found.energies, found.changes.astype(np.float32),
        )  # fmt: skip
        ladders.work += _SAMPLE_WORK * found.matches.size * (3 + len(ladders.betas))
        return found, draws, Reweighter(draws)

    def _flattening(self, reweighter: Reweighter, beta: float, previous: Array) -> Array:
        """The bias that would give each level its share. Unseen levels get a push."""
        masses = reweighter.log_masses(beta)
        seen = np.flatnonzero(masses > -np.inf)
        change = np.interp(np.arange(len(masses)), seen, (self._shares - masses - previous)[seen]) + np.isinf(masses)
        return self._by_matches(previous + change)

    def _retune(self, draws: Draws, reweighter: Reweighter) -> None:
        self.ladders.log_bias = np.array(
            [self._flattening(reweighter, *rung) for rung in zip(draws.betas, draws.log_bias, strict=True)]
        )

    def _affordable(self, growth: float, work: float, steps: float) -> float:
        """How many times longer than the last epoch, with its work and steps, the next may be."""
        limits, ladders = self._limits, self.ladders
        return min(growth, (limits.work - ladders.work) / work, (limits.steps - ladders.steps) / steps)

    def _grow_ladder(self) -> None:
        ladders, beta = self.ladders, self._chain.beta
        while ladders.betas[-1] < beta:
            found, draws, reweighter = self._epoch(64 * len(self._levels) * len(ladders.betas), ())
            self._retune(draws, reweighter)
            hurry = self._affordable(math.inf, ladders.work, ladders.steps) < 2
            if not hurry and len(np.unique(draws.levels[:, -1])) < len(self._levels):
                self._length = int(1.3 * self._length)
                continue
            last = ladders.betas[-1]
            following = beta if hurry or len(ladders.betas) == MOST_RUNGS - 1 else next_beta(found, last, beta)
            guess = draws.log_bias[-1] + (following - last) * self._means
            ladders.add_rung(following, self._flattening(reweighter, following, guess))

    def states(self, most_bytes: int) -> Samples:
        """After `measure`, half as long a run again that keeps its states."""
        draws = int(np.clip(most_bytes // self.ladders.states.nbytes, 32, min(4096, self._length // 8)))
        return self.ladders.run(self._length // 2, draws, ["states"])

    def measure(self) -> dict[str, Any]:
        """The fields of a `FreeEnergy` that the measurement decides."""
        self._grow_ladder()
        model, ladders, accuracy, target = self._instance.model, self.ladders, self._limits.accuracy, 0.3
        while True:
            work, steps = ladders.work, ladders.steps
            samples = min(
                _MOST_SAMPLES,
                8
                * np.exp(self._shares - self._shares.min()).sum()
                * math.sqrt(len(ladders.betas))
                / min(target, 0.15) ** 2,
            )
            found, draws, reweighter = self._epoch(int(samples), ("probes",) * self._chain.tries_single_levels(model))
            fields = estimate(model, self._levels, self._chain, draws, reweighter)
            if not fields["reason"] and found.level_trips < _LEAST_TRIPS:
                fields["reason"] = "the runs too rarely crossed all the levels"
            if not fields["reason"] and found.rung_trips < _LEAST_TRIPS:
                fields["reason"] = "the runs too rarely crossed all the temperatures"
            worst = float(np.nan_to_num(jackknife_error(fields["replicates"]), nan=np.inf).max())
            if not fields["reason"] and worst <= accuracy:
                break
            # Only an error that can be trusted says how long the last epoch has to be.
            wanted = min(16, 1.4 * (worst / accuracy) ** 2) if not fields["reason"] else 2 if worst < 0.5 else 1.4
            growth = self._affordable(max(wanted, 1.4), ladders.work - work, ladders.steps - steps)
            if growth < 1.1:
                break
            self._retune(draws, reweighter)
            self._length, target = int(self._length * growth), max(accuracy, worst / math.sqrt(growth))
        return fields | {"draws": draws, "steps": ladders.steps, "work": ladders.work}
