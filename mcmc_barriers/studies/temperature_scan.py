"""The result of `scan`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.intervals import TAIL
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, Record, Result
from mcmc_barriers.theory.predictions import Predictions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RESAMPLES = 1000
_FEWEST_UNITS = 8


@dataclass(frozen=True, eq=False)
class ScanPoint(Record):
    """One temperature. The acceptance and the overlaps are from traces, the overlaps over their second half."""

    measured: HittingTimes
    theory: Predictions
    acceptance: Estimate
    overlap_from_uniform: Estimate
    overlap_from_planted: Estimate


def _resampled_medians(measured: HittingTimes, seed: int) -> Array:
    """Medians after resampling the units, alike at every temperature. Censored runs count as early as they could."""
    steps = measured.steps.reshape(len(measured.steps), -1)
    order, random = np.argsort(steps, axis=None), np.random.default_rng(seed)
    units, times, medians = order // steps.shape[1], steps.ravel()[order], np.empty(_RESAMPLES)
    for turn in range(_RESAMPLES):
        weights = np.bincount(random.integers(len(steps), size=len(steps)), minlength=len(steps))
        medians[turn] = times[np.searchsorted(np.cumsum(weights[units]), steps.size / 2)]
    return medians


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TemperatureScan(Result):
    seed: int
    trace_steps: int
    points: tuple[ScanPoint, ...]

    @property
    def betas(self) -> Array:
        return np.array([point.measured.chain.local.beta for point in self.points])

    @property
    def medians(self) -> list[Estimate]:
        return [point.measured.median() for point in self.points]

    @cached_property
    def fastest(self) -> Estimate:
        """The beta with the least median.

        Its interval runs to the scanned betas on either side of all those that resampling the
        instances makes fastest, and is open where those include an end of the scan.
        """
        medians, measured = self.medians, [point.measured for point in self.points]
        if not all(one.start.equilibrated for one in measured):
            return Estimate(math.nan, 0, math.inf, "a start was not equilibrated")
        values = np.nan_to_num([median.value for median in medians], nan=np.inf)
        if any(math.isnan(median.value) and median.low <= values.min() for median in medians):
            return Estimate(math.nan, 0, math.inf, "a censored median could be the least")
        best, edges = int(values.argmin()), np.concatenate([[0], self.betas, [math.inf]])
        if len(measured[0].steps) < _FEWEST_UNITS:
            return Estimate(float(self.betas[best]), 0, math.inf, "too few independent runs for an interval")
        resampled = np.array([_resampled_medians(one, self.seed) for one in measured])
        winners = resampled == resampled.min(axis=0)
        low = int(np.quantile(winners.argmax(axis=0), TAIL, method="lower"))
        high = len(values) - 1 - int(np.quantile(winners[::-1].argmax(axis=0), TAIL, method="lower"))
        note = "it may lie outside the scan" * (low == 0 or high == len(values) - 1)
        return Estimate(float(self.betas[best]), float(edges[min(low, best)]), float(edges[max(high, best) + 2]), note)

    def _derived(self) -> dict[str, Any]:
        return {"betas": self.betas, "medians": self.medians, "fastest": self.fastest}

    @property
    def _title(self) -> str:
        first = self.points[0].measured
        return f"{type(first.chain).__name__} on {first.subject}"

    def __str__(self) -> str:
        first, rows = self.points[0].measured, []
        for beta, median, point in zip(self.betas, self.medians, self.points, strict=True):
            traced = point.acceptance, point.overlap_from_uniform, point.overlap_from_planted
            time = (
                f"{text.number(median.value)} {median.interval}"
                if median.value >= 0
                else f"> {text.number(median.low)}"
            )
            time += " *" * (not point.measured.start.equilibrated)
            cells = (f"{one.value:.2g} [{one.low:.2g}, {one.high:.2g}]" for one in traced)
            rows.append((f"{beta:.4g}", time, f"{point.theory.barrier:.3g}".replace("nan", "none"), *cells))
        setting = [("start", first.start.description), first.setting_rows()[1], ("seed", str(self.seed))]
        notes = [
            "* start not equilibrated" * any(not point.measured.start.equilibrated for point in self.points),
            "Intervals are 95%. The barrier is the annealed one, in nats.",
            f"Overlaps s are over the second half of {self.trace_steps:,} steps. "
            "Where the two differ, at least one is out of equilibrium.",
        ]
        return text.sections(
            f"Temperature scan of {self._title}",
            text.table([*setting, ("fastest beta", str(self.fastest))]),
            text.table([("beta", "median steps", "barrier", "acceptance", "s from uniform", "s from planted"), *rows]),
            text.notes(notes),
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, scans

        panels = scans.times, scans.barriers, scans.acceptance, scans.overlaps
        drawn = [lambda axes, panel=panel: panel(axes, self) for panel in panels]
        return layouts.grid(f"{self._title}\nstart: {self.points[0].measured.start.description}", *drawn)
