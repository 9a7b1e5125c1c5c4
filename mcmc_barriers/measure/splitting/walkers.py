"""Weighted walkers: where they start, and how they are split and thinned without bias."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chains.pool import Pool
from chains.runs import RESETS
from chains.space import Space
from mcmc_barriers.measure.budget import Allowance
from mcmc_barriers.measure.scatter import uniform_states
from mcmc_barriers.measure.splitting.bins import Bins
from mcmc_barriers.measure.starts import Starter
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import Array

REPLICAS = 64
"""Enough to tell when a few of them carry the mean. They share the walkers, so more cost next to nothing."""

_LIGHTEST = 0.5
"""A walker under this share of the wanted weight is thinned. Thinning heavier ones would only add noise."""
_SHALLOWNESS, _MOST_DEVIATIONS = 0.4, 3
"""In frozen noise, the ancestors of hits lie about this many standard deviations above their bins' mean energy."""


class Walkers(NamedTuple):
    """Runs that each stand for a weight of probability. A replica is all that descends from its own starts."""

    states: Array
    log_weights: Array
    replicas: Array
    clocks: Array
    counts: Array
    """Each one's `Runs.counts`, from which the engine tells whether it is frozen."""
    matches: Array
    tracked: Array
    """As in `Runs`: the deeper a state is among those with its matches, the larger. Zero before the first step."""

    @staticmethod
    def start(space: Space, states: Array, log_weights: Array, replicas: Array) -> "Walkers":
        counts = np.zeros((len(states), RESETS + 1), np.int64)
        clocks, tracked = np.zeros((2, len(states)), np.int64)
        return Walkers(states, log_weights, replicas, clocks, counts, space.matches(states), tracked)

    @staticmethod
    def join(groups: Sequence["Walkers"]) -> "Walkers":
        return groups[0] if len(groups) == 1 else Walkers(*map(np.concatenate, zip(*groups, strict=True)))

    @property
    def size(self) -> int:
        return len(self.clocks)

    def take(self, indices: Array) -> "Walkers":
        return Walkers(*(field[indices] for field in self))

    def log_favours(self) -> Array:
        """How many times its weight's share of the copies each walker should get, in logs.

        Among states at one level, a shallow one is less trapped than a deep one, and likelier to climb on.
        """
        shares = np.exp(self.log_weights - log_sum(self.log_weights))
        groups, depths = self.matches - self.matches.min(), (self.tracked - self.tracked[0]).astype(float)
        depths -= (np.bincount(groups, depths) / np.maximum(np.bincount(groups), 1))[groups]
        depths -= shares @ depths
        if not (spread := math.sqrt(shares @ depths**2)):
            return np.zeros(self.size)
        log_favours = -_SHALLOWNESS * np.clip(depths / spread, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return np.asarray(log_favours - math.log(shares @ np.exp(log_favours)))

    def resample(self, log_wanted: Array | float, random: np.random.Generator) -> "Walkers":
        """Walkers of about the wanted weight, whose expected weight at every state is what it was.

        A heavy walker is split into equal copies. A light one survives with a chance in proportion to its
        weight, and then has the wanted weight. No walker's fate depends on another's.
        """
        ratios = np.exp(self.log_weights - log_wanted)
        light = ratios < _LIGHTEST
        copies = np.where(light, random.random(self.size) < ratios, np.maximum(1, np.rint(ratios))).astype(np.int64)
        log_weights = np.where(light, log_wanted, self.log_weights - np.log(np.maximum(copies, 1)))
        return self._replace(log_weights=log_weights).take(np.repeat(np.arange(self.size), copies))


class Starts(NamedTuple):
    """The first walkers, whose weights sum to 1 in each of the replicas."""

    walkers: Walkers
    work: float = 0.0
    problem: str = ""
    """Why they are not from the start that was asked for; empty if they are."""


def _by_band(instance: Instance, starter: Starter, bins: Bins, sizes: Array, seed: int) -> Starts:
    """A uniform start. Each band's weight is known, so even the rarest gets its own walkers."""
    levels, space, groups = instance.model.levels, instance.landscape.space, []
    log_law = np.where(levels.matches_in(starter.levels), levels.log_by_matches, -np.inf)
    log_law -= log_sum(log_law)
    for band in np.unique(bins.band_of_matches[log_law > -np.inf]).tolist():
        inside = np.where(bins.band_of_matches == band, log_law, -np.inf)
        each = math.ceil(sizes[band] / REPLICAS) if band < bins.bands else 1
        band_seed = derive_seed(seed, Purpose.START, band)
        states = uniform_states(space, inside, each * REPLICAS, band_seed)
        log_weights = np.full(len(states), log_sum(inside) - math.log(each))
        groups.append(Walkers.start(space, states, log_weights, np.arange(len(states)) % REPLICAS))
    return Starts(Walkers.join(groups))


def draw_starts(
    instance: Instance,
    starter: Starter,
    bins: Bins,
    sizes: Array,
    draws: int,
    seed: int,
    pool: Pool,
    allowance: Allowance,
) -> Starts:
    """`sizes` is the number wanted in each band of a uniform start, and `draws` the number from a Gibbs start.

    `allowance` is the most work to spend on finding out how a well mixes.
    """
    fixed = starter.fixed_states(instance)
    if fixed is None and not starter.gibbs:
        return _by_band(instance, starter, bins, sizes, seed)
    # Every replica gets every given state.
    count = REPLICAS * (math.ceil(draws / REPLICAS) if fixed is None else len(fixed))
    started = starter.draw(instance, count, seed, pool, allowance)
    # Starts from one run of the sampler are not independent, so they all go to one replica.
    replicas = started.units % REPLICAS
    log_weights = -np.log(np.bincount(replicas))[replicas]
    problem = started.problem
    if not problem and replicas.max() + 1 < REPLICAS:
        problem = f"the budget pays for fewer than {REPLICAS} independent runs in the well"
    return Starts(Walkers.start(instance.landscape.space, started.states, log_weights, replicas), started.work, problem)
