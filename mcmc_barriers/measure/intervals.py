"""Confidence intervals for means over independent units, which are chains or instances."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import betaincinv, gammaincinv, stdtrit

from mcmc_barriers.results.estimate import CONFIDENCE, Estimate
from mcmc_barriers.results.records import Array

TAIL = (1 - CONFIDENCE) / 2
_FEWEST_FOR_A_MEAN = 5
_ALIKE, _SQUARABLE = 1e-12, 1e100
_TAIL_VALUES, _TAIL_RISK = 1.5, 0.05


def _upper_share(total: Array, squares: Array, units: int, tail: float) -> Array:
    mean = (total + 1) / (units + 1)
    variance = np.maximum((squares + 1) / (units + 1) - mean**2, 1e-300) / (units + 2)
    size = np.maximum(mean * (1 - mean) / variance - 1, units + 1)
    return np.where(total < units, betaincinv(mean * size, (1 - mean) * size, 1 - tail), 1.0)


def share_limits(total: Array, squares: Array, units: int, tail: float) -> tuple[Array, Array]:
    """Limits for the mean of values in [0, 1], from their sum and their sum of squares.

    Each limit adds one unit at its own extreme, gives the units Dirichlet weights, and takes a
    quantile of the beta law with the weighted mean's first two moments. For zeros and ones that is
    the Clopper–Pearson interval. The added unit allows for kinds of instance that were not drawn.
    """
    lower = 1 - _upper_share(units - total, units - 2 * total + squares, units, tail)
    return lower, _upper_share(total, squares, units, tail)


def simultaneous_tail(runs: int) -> float:
    """The pointwise tail that makes a band hold at every t at once; the tests check its coverage."""
    return TAIL / (1 + math.log(runs)) ** 2


def student_interval(value: float, stderr: float, units: int, note: str = "") -> Estimate:
    half = float(stdtrit(units - 1, 1 - TAIL)) * stderr
    return Estimate(value, value - half, value + half, note)


def bounded_mean_estimate(values: Array, least: float, most: float) -> Estimate:
    """For a quantity such as the overlap, which can sit near one limit on all but a few instances."""
    shares = np.clip((values - least) / (most - least), 0, 1)
    low, high = (
        least + (most - least) * float(one) for one in share_limits(shares.sum(), shares @ shares, len(shares), TAIL)
    )
    return Estimate(mean := float(values.mean()), min(low, mean), max(high, mean))


def mean_estimate(values: Array, least: float = -math.inf, most: float = math.inf) -> Estimate:
    """A Student interval, for values that are not very skewed and lie between these limits.

    Values that are all alike leave room for a share of others, anywhere up to the limits, that were not drawn.
    """
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, least, most, "one run gives no interval")
    width = most - least
    if math.isinf(width) and np.ptp(values) <= _ALIKE * np.abs(values).max():
        return Estimate(mean, least, most, "all runs gave one value, which says nothing of others")
    if np.ptp(values) <= _ALIKE * width < math.inf:
        unseen = 1 - TAIL ** (1 / len(values))
        return Estimate(mean, mean - unseen * (mean - least), mean + unseen * (most - mean))
    found = student_interval(mean, float(values.std(ddof=1) / math.sqrt(len(values))), len(values))
    return Estimate(mean, max(found.low, least), min(found.high, most))


def _gamma_quantile(mean: float, variance: float, level: float) -> float:
    return float(gammaincinv(mean**2 / variance, level) * variance / mean) if variance > 0 else mean


def positive_mean_estimate(values: Array) -> Estimate:
    """An interval for the mean of skewed values that are not negative, such as waiting times.

    The limits are quantiles of gamma laws. The upper one counts the largest value twice, because
    a sample usually lacks its law's rare large values.
    """
    count, mean, largest = len(values), float(values.mean()), float(values.max())
    if count < _FEWEST_FOR_A_MEAN:
        # Markov's inequality holds for any law.
        return Estimate(mean, TAIL * mean, math.inf, "too few independent runs for an upper limit")
    if largest > _SQUARABLE:
        scaled = positive_mean_estimate(values / largest)
        return Estimate(mean, scaled.low * largest, scaled.high * largest, scaled.note)
    variance, student = float(values.var(ddof=1)) / count, mean_estimate(values)
    low = max(_gamma_quantile(mean, variance, TAIL) if mean else 0.0, 0.0)
    if largest > values.sum() / 2:
        return Estimate(mean, low, math.inf, "one value carries most of the sum, so there is no upper limit")
    high = _gamma_quantile(mean + largest / count, variance + (largest / count) ** 2, 1 - TAIL)
    return Estimate(mean, min(low, mean), max(high, student.high))


def heavy_mean_estimate(values: Array) -> Estimate:
    """For mean times over instances, whose tail is close to a power law, since barriers enter exponentially.

    The upper limit also reaches the mean with the largest values replaced by a Pareto tail, whose exponent
    is at a confidence limit of Hill's estimate. That tail may have no mean.
    """
    estimate, ordered = positive_mean_estimate(values), np.sort(values)
    count = round(_TAIL_VALUES * math.sqrt(len(values)))
    if math.isinf(estimate.high) or not (edge := ordered[-count - 1]):
        return estimate
    if (power := np.log(ordered[-count:] / edge).sum() / gammaincinv(count, _TAIL_RISK)) >= 1:
        return replace(estimate, high=math.inf, note="no upper limit: slow instances that were not drawn can carry it")
    return replace(
        estimate, high=max(estimate.high, (ordered[:-count].sum() + count * edge / (1 - power)) / len(values))
    )
