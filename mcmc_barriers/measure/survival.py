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
    """`steps` and `censored` are (unit, run) arrays. Units are independent; a unit's runs are not.

    Where units differ in size, `present` says which entries are runs.
    """

    def __init__(self, steps: Array, censored: Array, horizon: int, present: Array | None = None) -> None:
        present = np.ones(steps.shape, bool) if present is None else present
        self._horizon = horizon
        self._units = len(steps)
        self._runs = int(present.sum())
        self._censored = censored & present
        sizes = present.sum(axis=1)
        self._unit_means = np.where(present, steps, 0).sum(axis=1, dtype=float) / sizes

        hit = present & ~censored
        ordered = np.sort(np.where(hit, steps, np.iinfo(np.int64).max), axis=1)
        order = np.argsort(ordered.ravel(), kind="stable")[: int(hit.sum())]
        units, earlier_hits = np.divmod(order, steps.shape[1])
        self._times = ordered.ravel()[order]
        # After each hit: the sum of the units' shares of runs that have hit, and of the squares of those shares.
        # Whole numbers keep the sums exact, so that they reach their ends exactly.
        scale = math.lcm(*np.unique(sizes).tolist())
        worth = scale // sizes[units]
        self._shares = np.append(0, np.cumsum(worth)) / scale
        self._squares = np.append(0, np.cumsum((2 * earlier_hits + 1) * worth.astype(float) ** 2)) / scale**2

    @staticmethod
    def of_chains(steps: Array, censored: Array, horizon: int, shared_runs: int = 0) -> "HittingLaw":
        """For chains on one instance. If they share runs of the sampler, chain i has run i modulo their number."""
        units = shared_runs or len(steps)
        chains = np.arange(units)[:, None] + units * np.arange(math.ceil(len(steps) / units))
        present = chains < len(steps)
        chains = np.where(present, chains, 0)
        return HittingLaw(steps[chains], censored[chains], horizon, present)

    def _limits(self, hits: Array, tail: float) -> tuple[Array, Array]:
        return share_limits(self._shares[hits], self._squares[hits], self._units, tail)

    def cdf(self, t: int) -> Estimate:
        runs, hits = self._runs, np.searchsorted(self._times, min(t, self._horizon), side="right")
        # With no hits, or no misses, one limit is certain and the whole 5% goes to the other.
        one_sided = hits in (0, runs)
        low, high = map(float, self._limits(np.array(hits), 2 * TAIL if one_sided else TAIL))
        if t > self._horizon and hits < runs:
            return Estimate(math.nan, low, 1.0, f"runs were censored at {self._horizon:,} steps")
        return Estimate(int(hits) / runs, low, high, "one-sided" if one_sided else "")

    def curve(self, risk: float = 2 * TAIL) -> Curve:
        """`risk` is the chance that the band misses the law anywhere."""
        steps = np.unique(
            np.concatenate([[0], self._times, [self._horizon] if self._censored.any() else self._times[:0]])
        )
        hits = np.searchsorted(self._times, steps, side="right")
        low, high = self._limits(hits, simultaneous_tail(self._runs) * (risk / (2 * TAIL)))
        rising_high = np.minimum.accumulate(high[::-1])[::-1]
        return Curve(steps, hits / self._runs, np.maximum.accumulate(low), rising_high)

    def quantile(self, share: float) -> Estimate:
        hits = np.arange(len(self._times) + 1)
        # No limit is further from the estimate than Hoeffding's, so only the counts near it matter.
        hits = hits[np.abs(hits / self._runs - share) < 3 / math.sqrt(self._units)]
        low, high = self._limits(hits, TAIL)
        times = np.concatenate([[0], self._times, [math.inf]]).astype(float)
        earliest = hits[high >= share].min(initial=len(times) - 1)
        latest = hits[low >= share].min(initial=len(times) - 1)
        lower, value = min(times[earliest], self._horizon), times[math.ceil(share * self._runs - 1e-9) :][:1]
        if not len(value) or math.isinf(value[0]):
            return Estimate(math.nan, float(lower), math.inf, self._censoring)
        return Estimate(float(value[0]), float(lower), float(times[latest]))

    def mean(self, over_instances: bool = False, frozen: bool = False) -> Estimate:
        """In `frozen` noise the mean can come from traps too rare for any run to have met."""
        estimate = (heavy_mean_estimate if over_instances else positive_mean_estimate)(self._unit_means)
        if not self._censored.any():
            return replace(estimate, high=math.inf, note=_TRAPS) if frozen and estimate.value else estimate
        # Runs that look alike only because they were cut off say nothing about unseen early hits.
        shares = self._unit_means / self._horizon
        low = self._horizon * float(share_limits(shares.sum(), (shares**2).sum(), self._units, TAIL)[0])
        return Estimate(math.nan, low, math.inf, self._censoring)

    @property
    def _censoring(self) -> str:
        return f"{self._censored.sum():,} of {self._runs:,} runs censored"
