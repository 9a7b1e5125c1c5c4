"""Pr(τ ≤ t) and its uncertainty, from the weighted hits of replicas on one instance or on many."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtrit

from mcmc_barriers.measure.intervals import TAIL, heavy_mean_estimate, positive_mean_estimate, share_limits
from mcmc_barriers.measure.splitting.walkers import REPLICAS
from mcmc_barriers.models.levels import log_sum, log_sums
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, Record, array

MOST_ERROR = 0.3
"""Past this standard error in the logarithm, fewer than ten replicas or instances carry the mean."""
FEWEST_FOR_A_MEAN = 20
"""Fewer show too little of the tail to tell whether rare instances carry the mean."""
_MOST_ERROR_OVER_INSTANCES = 0.5
"""The same limit for an error that allows for instances that were not drawn."""
_MOST_ERROR_TO_RANK = 0.5
"""If half of the instances have a larger error, their estimates can all lie far under the truth."""
_TIME_BINS_PER_DECADE = 20
_ROUNDING = 1e-9


class Chance(NamedTuple):
    """The log of an estimate, its standard error and its 95% limits. They are not to be trusted if there is a doubt."""

    log_value: float
    stderr: float
    log_low: float
    log_high: float
    doubt: str = ""

    def estimate(self) -> Estimate:
        """Of the logarithm, with no value where there is a doubt."""
        return Estimate(math.nan if self.doubt else self.log_value, self.log_low, self.log_high, self.doubt)


def unknown(doubt: str) -> Chance:
    return Chance(-math.inf, math.inf, -math.inf, 0.0, doubt)


@dataclass(frozen=True, eq=False)
class WeightedHits(Record):
    """The hits on one instance. A replica's weight up to step t is an unbiased estimate of Pr(τ ≤ t)."""

    starts: int
    """The number of walkers in the first pass, or 0 if all began at the target."""
    replicas: Array = array("hit")
    steps: Array = array("hit")
    log_weights: Array = array("hit")
    ends: Array = array("epoch")
    log_seen: Array = array("epoch")
    """The chance by each epoch's end, from the flows between bins."""
    log_hoped: Array = array("epoch")
    """The same, had every bin sent up one more walker."""

    def merged(self, random: np.random.Generator) -> "WeightedHits":
        """Fewer hits with the same expectation at every t: close ones go to one of their steps, drawn by weight."""
        time_bins = np.ceil(_TIME_BINS_PER_DECADE * np.log10(self.steps + 1.0)).astype(np.int64)
        keys, groups = np.unique(time_bins * REPLICAS + self.replicas, return_inverse=True)
        order = np.lexsort((-self.log_weights - random.gumbel(size=len(groups)), groups))
        drawn = order[np.searchsorted(groups[order], np.arange(len(keys)))]
        log_weights = log_sums(groups, self.log_weights, len(keys))
        return replace(self, replicas=self.replicas[drawn], steps=self.steps[drawn], log_weights=log_weights)

    def log_values(self, t: int) -> Array:
        """Each replica's estimate."""
        due = self.steps <= t
        return log_sums(self.replicas[due], self.log_weights[due], REPLICAS)


def _unseen(each: Sequence[WeightedHits], t: int) -> float:
    """How much climbs that were just missed could add to the logarithm, at the ends of the epoch that holds t."""
    ends = each[0].ends
    epoch = int(np.searchsorted(ends, t))
    seen = np.logaddexp.reduce([one.log_seen for one in each], axis=0)
    hoped = np.logaddexp.reduce([one.log_hoped for one in each], axis=0)
    epochs = [epoch] if t == ends[epoch] else [max(epoch - 1, 0), epoch]
    return max(abs(float(hoped[at] - seen[at])) if seen[at] > -np.inf else math.inf for at in epochs)


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf


def _relative_error(shares: Array) -> float:
    """Of the mean of values that were scaled to a mean of 1."""
    return float(shares.std(ddof=1) / math.sqrt(len(shares))) if len(shares) > 1 else math.inf


def _carriers(shares: Array) -> str:
    return f"about {shares.sum() ** 2 / (shares @ shares):.0f} of the {len(shares):,}"


def on_instance(hits: WeightedHits, t: int, most_error: float = MOST_ERROR) -> Chance:
    """With errors over the replicas. The lower limit holds even where there is a doubt."""
    if not hits.starts:
        return Chance(0.0, 0.0, 0.0, 0.0)
    log_values = hits.log_values(t)
    if (log_mean := log_sum(log_values) - math.log(REPLICAS)) == -math.inf:
        return unknown("no walker reached the target")
    shares = np.exp(log_values - log_mean)
    sampling, unseen = _relative_error(shares), _unseen([hits], t)
    # Replicas that all agree still leave room for one start to have ended otherwise.
    seen = math.hypot(sampling, 2 / hits.starts)
    stderr = math.hypot(seen, unseen)
    student = float(stdtrit(REPLICAS - 1, 1 - TAIL))
    # Replicas agree exactly where their only hits are starts at the target, whose weight is known.
    skewed = positive_mean_estimate(shares) if sampling > _ROUNDING else Estimate(1, 1, 1)
    log_value = min(log_mean, 0)
    log_low = log_value + min(_log(skewed.low), -student * seen)
    if stderr <= most_error:
        # A skewed interval has no upper limit if one replica carries the mean, which here errs on the high side.
        log_skewed = _log(skewed.high) if math.isfinite(skewed.high) else 0
        return Chance(log_value, stderr, log_low, min(0, log_mean + max(log_skewed, student * stderr)))
    if sampling > unseen:
        return Chance(log_value, stderr, log_low, 0.0, f"{_carriers(shares)} replicas carry the mean")
    return Chance(log_value, stderr, log_low, 0.0, "paths that too few walkers took could carry the chance")


def over_instances(each: Sequence[WeightedHits], t: int) -> Chance:
    """The mean, with errors over the instances. Both limits hold even where there is a doubt."""
    count = len(each)
    log_values = np.array([log_sum(one.log_weights[one.steps <= t]) for one in each]) - math.log(REPLICAS)
    # However heavy the tail, no instance's chance is over 1.
    values = np.exp(np.minimum(log_values, 0))
    most = float(share_limits(values.sum(), values @ values, count, TAIL)[1])
    if (log_mean := log_sum(log_values) - math.log(count)) == -math.inf:
        return Chance(log_mean, math.inf, log_mean, math.log(most), "no walker reached the target")
    shares = np.exp(log_values - log_mean)
    heavy, log_value = heavy_mean_estimate(shares), min(log_mean, 0)
    # Instances that all nearly always hit leave room for a share of others that do not.
    log_low = log_value + min(_log(heavy.low), math.log(TAIL) / count)
    unseen = _unseen(each, t)
    log_high = max(log_value, min(log_mean + math.hypot(_log(heavy.high), 2 * unseen), math.log(most)))
    # The error is that which the longer side of the interval implies, so that it never looks surer than that.
    stderr = max(_relative_error(shares), max(log_high - log_value, log_value - log_low) / 2)
    if count < FEWEST_FOR_A_MEAN:
        doubt = f"{count} instances are too few to tell whether rare ones carry the mean"
    elif _relative_error(shares) > MOST_ERROR:
        doubt = f"{_carriers(shares)} instances carry the mean"
    elif unseen > MOST_ERROR and stderr > _MOST_ERROR_OVER_INSTANCES:
        doubt = "paths that too few walkers took could carry the chance"
    elif stderr > _MOST_ERROR_OVER_INSTANCES:
        doubt = "instances that were not drawn could carry the mean"
    else:
        return Chance(log_value, stderr, log_low, log_high)
    return Chance(log_value, stderr, log_low, math.log(most), doubt)


def typical(each: Sequence[WeightedHits], t: int) -> Estimate:
    """The log of the median over instances.

    Its limits are order statistics of the instances' own limits, so they hold for any law of the instances.
    """
    chances, count = [on_instance(one, t, most_error=math.inf) for one in each], len(each)
    rank = int((bdtr(np.arange(count), count, 0.5) <= TAIL).sum())
    if not rank:
        return Estimate(math.nan, -math.inf, 0.0, "too few instances")
    log_low = sorted(one.log_low for one in chances)[rank - 1]
    if (rough := sum(one.stderr > _MOST_ERROR_TO_RANK for one in chances)) >= count / 2:
        return Estimate(math.nan, log_low, 0.0, f"{rough} of the {count} instances are too rough to rank")
    log_high = sorted(one.log_high for one in chances)[count - rank]
    return Estimate(float(np.median([one.log_value for one in chances])), log_low, log_high)
