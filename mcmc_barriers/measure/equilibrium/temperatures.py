"""Where an instance freezes, and where the rungs of a ladder of temperatures go."""

import math
from statistics import NormalDist

import numpy as np

from chains.randomness import derive_key
from chains.runs import EXCHANGES, TURNS
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import Array

COLD_SHARE = 0.6
"""From this share of the freezing beta on, a single temperature mixes more slowly than a ladder."""

_HOT_SHARE = 0.5
"""The hottest rung, as a share of the freezing beta. Chains there forget their state in a few sweeps."""

_SPACING = 1.5
"""The gap in beta times the spread of the energy. About 30% of exchanges then succeed."""

_LAST_GAP = 1.3
"""The last gap may be this much wider, which saves a rung just short of the goal."""

_SETTLED_SPREAD, _SETTLED_GAP = 0.1, 100
"""Once the energy varies by under this many nats, a rung sits in its ground state, and the next can be far colder."""

_REJECTION = 0.45
"""The share of exchanges that each pair should reject. About a half gives the most round trips for the work."""

_LEAST_REJECTION = 0.001
"""A pair that always exchanges still counts a little, so that the sum over pairs keeps rising."""

_SPREAD_STATES = 48
"""Enough to know the spread of the energy to a tenth."""


def residuals(matches: Array, energies: Array) -> Array:
    """Each energy less the mean of those with the same number of matches."""
    centred = energies - energies.mean()
    counts = np.maximum(np.bincount(matches.ravel()), 1)
    means = np.bincount(matches.ravel(), centred.ravel()) / counts
    return np.asarray(centred - means[matches])


def spread_within_levels(matches: Array, energies: Array) -> float:
    return float(residuals(matches, energies).std())


def robust_spread(values: Array) -> float:
    """The standard deviation of Gaussian values, whatever outliers there are. SciPy's would be slow to import."""
    return float(np.median(np.abs(values - np.median(values)))) / NormalDist().inv_cdf(3 / 4)


def freezing_beta(instance: Instance, spread: float) -> float:
    """Where independent energies with this spread would freeze."""
    return math.sqrt(2 * instance.model.log_states) / spread if spread > 0 else math.inf


def is_frozen(instance: Instance, beta: float) -> bool:
    """Whether this is past the freezing beta of the middle level."""
    space = instance.landscape.space
    middle = (space.least_shared + space.most_shared) // 2
    states = space.draw(derive_key(0), np.full(_SPREAD_STATES, middle))
    spread = spread_within_levels(space.matches(states), instance.landscape.energies(states))
    return beta > freezing_beta(instance, spread)


def hottest_beta(beta: float, freezing: float, tallest_barrier: float) -> float:
    """A beta at which the noise is molten, and at which a chain walks over the tallest barrier that is known."""
    over_barrier = 1 / tallest_barrier if tallest_barrier else math.inf
    return min(beta / 2, _HOT_SHARE * freezing, over_barrier)


def is_settled(beta: float, spread: float, freezing: float) -> bool:
    """Whether a rung whose energy has this spread has nothing left to gain from cooling."""
    return spread == 0 or (beta > freezing and beta * spread < _SETTLED_SPREAD)


def next_beta(last: float, spread: float, freezing: float, goal: float) -> float:
    """The rung after `last`, whose energy has this spread, on the way to `goal`."""
    widest = _SETTLED_GAP * last if is_settled(last, spread, freezing) else last
    gap = min(_SPACING / spread, widest) if spread > 0 else widest
    return goal if last + _LAST_GAP * gap >= goal else last + gap


def with_gaps_halved(betas: Array, gaps: Array) -> tuple[Array, Array]:
    """The rungs with one more in the middle of each of these gaps, and the nearest old rung to each."""
    middles = (betas[gaps] + betas[gaps + 1]) / 2
    return np.insert(betas, gaps + 1, middles), np.insert(np.arange(len(betas)), gaps + 1, gaps)


def exchange_rates(ladders: Array) -> Array:
    """Each pair's share of accepted exchanges, from the engine's `ladder` counts by (run, rung).

    It is NaN for a pair that has not tried.
    """
    odd_pairs_try_first = np.arange(ladders.shape[1] - 1) % 2
    tries = ((ladders[:, :1, TURNS] + odd_pairs_try_first) // 2).sum(axis=0)
    accepted = ladders[:, :-1, EXCHANGES].sum(axis=0)
    return np.asarray(accepted / np.where(tries > 0, tries, np.nan))


def respaced(betas: Array, rates: Array, most: int) -> tuple[Array, Array]:
    """Rungs between the same ends whose pairs all reject equally often, and the nearest old rung to each.

    The rule is that of Syed, Bouchard-Côté, Deligiannidis and Doucet, "Non-Reversible Parallel Tempering".
    """
    rungs = np.arange(len(betas))
    barrier = np.append(0, np.cumsum(1 + _LEAST_REJECTION - rates))
    count = min(1 + math.ceil(barrier[-1] / _REJECTION), most)
    places = np.interp(np.linspace(0, barrier[-1], count), barrier, rungs)
    new_betas, distinct = np.unique(np.interp(places, rungs, betas), return_index=True)
    return new_betas, places.round().astype(int)[distinct]
