"""Independent ladders of replicas at several temperatures, as a tool for reaching equilibrium.

Their moves are boosted towards the planted sites, so their clock means nothing.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import PASSAGES, Log, Runs
from mcmc_barriers.measure.engines import checked_engine, exchanging
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import Array

_SPACING = 1.2
"""The gap in beta times the spread of the energy; about 40% of exchanges then succeed."""
_RUN_WORK = 5e5
_FREEZING_SHARE = 0.3
_SPREAD_STATES = 48
MOST_RUNGS = 64


class Samples(NamedTuple):
    """By (ladder, rung, draw)."""

    matches: Array
    energies: Array
    changes: Array
    """If probes were kept: the change in energy of a uniform move down a level, and of one up."""
    states: Array
    level_trips: float
    """End-to-end passages through the numbers of matches, for each ladder."""
    rung_trips: float


def _trips(paths: Array, low: int, high: int) -> int:
    """How many times the rows go from one extreme to the other."""
    rows, columns = np.nonzero((paths <= low) | (paths >= high))
    ends = paths[rows, columns] >= high
    return int(((ends[1:] != ends[:-1]) & (rows[1:] == rows[:-1])).sum())


def spread_within_levels(matches: Array, energies: Array) -> float:
    """The root-mean-square distance of energies from the mean at their own level."""
    flat, centred = matches.ravel(), (energies - energies.mean()).ravel()
    means = np.bincount(flat, centred) / np.maximum(np.bincount(flat), 1)
    return float(np.sqrt(np.mean((centred - means[flat]) ** 2)))


def freezing_beta(instance: Instance, spread: float) -> float:
    """Where independent energies with this spread would freeze."""
    return math.sqrt(2 * instance.model.log_states) / spread if spread > 0 else math.inf


def is_frozen(instance: Instance, beta: float) -> bool:
    """Whether this is past the freezing beta of the middle level."""
    space = instance.landscape.space
    states = space.draw(derive_key(0), np.full(_SPREAD_STATES, (space.least_shared + space.most_shared) // 2))
    return beta > freezing_beta(
        instance, spread_within_levels(space.matches(states), instance.landscape.energies(states))
    )


def hottest_beta(instance: Instance, spread: float, beta: float) -> float:
    return min(beta / 2, _FREEZING_SHARE * freezing_beta(instance, spread))


def next_beta(samples: Samples, last: float, beta: float) -> float:
    """The rung above the coldest one so far, on the way to `beta`."""
    spread = spread_within_levels(samples.matches[:, -1], samples.energies[:, -1])
    # Once every level sits in its ground state the spread vanishes, and rungs can be far apart.
    step = min(_SPACING / spread if spread > 0 else math.inf, last if spread * last > 0.1 else 100 * last)
    return beta if last + 1.3 * step >= beta else last + step


class Ladders:
    """`states` are by (ladder, rung), and `log_bias` by (rung, matches). Betas ascend."""

    def __init__(self, instance: Instance, betas: Array, log_bias: Array, states: Array, seed: int, pool: Pool) -> None:
        self.instance, self.betas, self.log_bias, self.states = instance, betas, log_bias, states
        self._seed, self._pool, self._runs_so_far = seed, pool, 0
        self.work, self.steps = 0.0, 0

    def add_rung(self, beta: float, log_bias: Array) -> None:
        self.betas, self.log_bias = np.append(self.betas, beta), np.vstack([self.log_bias, log_bias])
        self.states = np.concatenate([self.states, self.states[:, -1:]], axis=1)

    def run(self, length: int, draws: int, keep: Collection[str] = (), *, skip: int = 0) -> Samples:
        """Run each replica for `skip` steps, and then for `length` more with evenly spaced draws."""
        (ladders, rungs, slots), landscape = self.states.shape, self.instance.landscape
        # Glauber has the same stationary law as Metropolis, and is never periodic.
        engine = checked_engine(
            self.instance, self.betas, True, auxiliary=True, schedule=exchanging(self.instance, rungs)
        )
        self._runs_so_far += 1
        runs = Runs.start(derive_key(self._seed, self._runs_so_far, 0), self.states.reshape(-1, slots).copy())
        steps, shape = skip + length // draws * np.arange(1, draws + 1), (ladders, rungs, draws)
        log, last = Log.empty(landscape.space, steps, ladders * rungs, ("tracked", "walkers", *keep)), int(steps[-1])
        engine.advance(runs, last, self._pool, rules=engine.rules(self.log_bias), log=log)
        self.states = runs.states.reshape(self.states.shape)
        self.work += engine.work_of(runs.counts) + _RUN_WORK + log.matches.size * engine.work(4 * len(keep), 0)
        self.steps += last * ladders * rungs

        matches, changes, levels = log.matches.reshape(shape), np.zeros(0), self.instance.model.levels
        if len(log.probes):
            beside = np.clip(matches[..., None] + np.array([-1, 1]), 0, landscape.space.most_shared)
            gains = log.probes.reshape(beside.shape) / engine.scale
            changes = landscape.energy(beside, gains) - landscape.by_matches[matches, None]
        by_walker, allowed = np.empty_like(log.matches), np.unique(levels.of_matches[self.log_bias[0] > -np.inf])
        by_walker[log.walkers, np.arange(draws)] = levels.of_matches[log.matches]
        edge = len(allowed) // 10
        return Samples(
            matches,
            landscape.energy(matches, log.tracked.reshape(shape) / engine.scale),
            changes,
            log.states.reshape(*shape, slots) if len(log.states) else log.states,
            _trips(by_walker, allowed[edge], allowed[-1 - edge]) / ladders,
            int(runs.ladder[:, PASSAGES].sum()) / ladders * (1 - skip / last) if rungs > 1 else math.inf,
        )
