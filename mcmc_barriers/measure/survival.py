"""The law of a hitting time, from runs that are all censored at one step."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mcmc_barriers.measure.intervals import (
    TAIL,
    heavy_mean_estimate,
    positive_mean_estimate,
    share_limits,
    simultaneous_tail,
)
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array

_TRAPS = "no upper limit: at this β, rare traps can carry the mean"


class Curve(NamedTuple):
    """A step function of t with a simultaneous 95% band. Each value holds until the next step."""

    steps: Array
    value: Array
    low: Array
    high: Array


class HittingLaw:
    """`steps` and `censored` are (unit, run) arrays. Units are independent; a unit's runs are not."""

    def __init__(self, steps: Array, censored: Array, horizon: int) -> None:
        self._steps, self._censored, self._horizon = steps, censored, horizon
        self._units, each = steps.shape
        ordered = np.sort(np.where(censored, np.iinfo(np.int64).max, steps), axis=1)
        # A unit's j-th hit raises the square of its count by 2j - 1.
        raises = np.broadcast_to(2 * np.arange(each) + 1, steps.shape).ravel()
        order = np.argsort(ordered.ravel(), kind="stable")[: int((~censored).sum())]
        self._times = ordered.ravel()[order]
        self._squares = np.append(0, np.cumsum(raises[order])) / each**2
        self._each = each

    def _limits(self, hits: Array, tail: float) -> tuple[Array, Array]:
        return share_limits(hits / self._each, self._squares[hits], self._units, tail)

    def cdf(self, t: int) -> Estimate:
        runs, hits = self._steps.size, np.searchsorted(self._times, min(t, self._horizon), side="right")
        # With no hits, or no misses, one limit is certain and the whole 5% goes to the other.
        one_sided = hits in (0, runs)
        low, high = map(float, self._limits(np.array(hits), 2 * TAIL if one_sided else TAIL))
        if t > self._horizon and hits < runs:
            return Estimate(math.nan, low, 1.0, f"runs were censored at {self._horizon:,} steps")
        return Estimate(int(hits) / runs, low, high, "one-sided" if one_sided else "")

    def curve(self) -> Curve:
        steps = np.unique(
            np.concatenate([[0], self._times, [self._horizon] if self._censored.any() else self._times[:0]])
        )
        hits = np.searchsorted(self._times, steps, side="right")
        low, high = self._limits(hits, simultaneous_tail(self._steps.size))
        rising_high = np.minimum.accumulate(high[::-1])[::-1]
        return Curve(steps, hits / self._steps.size, np.maximum.accumulate(low), rising_high)

    def quantile(self, share: float) -> Estimate:
        hits = np.arange(len(self._times) + 1)
        # No limit is further from the estimate than Hoeffding's, so only the counts near it matter.
        hits = hits[np.abs(hits / self._steps.size - share) < 3 / math.sqrt(self._units)]
        low, high = self._limits(hits, TAIL)
        times = np.concatenate([[0], self._times, [math.inf]]).astype(float)
        earliest = hits[high >= share].min(initial=len(times) - 1)
        latest = hits[low >= share].min(initial=len(times) - 1)
        lower, value = min(times[earliest], self._horizon), times[math.ceil(share * self._steps.size - 1e-9) :][:1]
        if not len(value) or math.isinf(value[0]):
            return Estimate(math.nan, float(lower), math.inf, self._censoring)
        return Estimate(float(value[0]), float(lower), float(times[latest]))

    def mean(self, over_instances: bool = False, frozen: bool = False) -> Estimate:
        """In `frozen` noise the mean can come from traps too rare for any run to have met."""
        estimate = (heavy_mean_estimate if over_instances else positive_mean_estimate)(
            self._steps.mean(axis=1, dtype=float)
        )
        if not self._censored.any():
            return replace(estimate, high=math.inf, note=_TRAPS) if frozen and estimate.value else estimate
        # Runs that look alike only because they were cut off say nothing about unseen early hits.
        shares = self._steps.mean(axis=1, dtype=float) / self._horizon
        low = self._horizon * float(share_limits(shares.sum(), (shares**2).sum(), self._units, TAIL)[0])
        return Estimate(math.nan, low, math.inf, self._censoring)

    @property
    def _censoring(self) -> str:
        return f"{self._censored.sum():,} of {self._steps.size:,} runs censored"
