"""The result of `scan_sizes`: a line through log τ against the barrier, with censored runs counted as such."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import log_ndtr

from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.intervals import student_interval
from mcmc_barriers.measure.rare.result import RareHittingTime
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, Result, array
from mcmc_barriers.studies.censored import typical_log_mean
from mcmc_barriers.theory.bound import Bound

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FEWEST_INSTANCES = 8
_LEAST_HITS, _MOST_CENSORED = 0.25, 0.5


def fit_line(x: Array, y: Array, censored: Array, units: Array) -> tuple[Array, Array]:
    """Intercept and slope by censored normal regression, with errors that allow for dependence within units."""
    from scipy.optimize import approx_fprime, root

    def scores(parameters: Array) -> Array:
        spread = math.exp(np.clip(parameters[2], -20, 20))
        z = (y - parameters[0] - parameters[1] * x) / spread
        pull = np.where(censored, np.exp(-(z**2) / 2 - log_ndtr(-z)) / math.sqrt(2 * math.pi), z)
        return np.array([pull / spread, pull * x / spread, pull * z - ~censored])

    def mean_score(parameters: Array) -> Array:
        return np.asarray(scores(parameters).mean(axis=1))

    slope, intercept = np.polyfit(x, y, 1)
    solved = root(mean_score, [intercept, slope, math.log((y - intercept - slope * x).std() + 1e-3)], method="lm")
    if np.abs(solved.fun).max() > 1e-6:
        return np.full(2, np.nan), np.full(2, np.nan)
    by_unit = np.array([np.bincount(units, row) for row in scores(solved.x)]) / len(y)
    effects = np.linalg.solve(approx_fprime(solved.x, mean_score), by_unit)
    return solved.x[:2], np.sqrt((effects[:2] ** 2).sum(axis=1) * by_unit.shape[1] / (by_unit.shape[1] - 2))


def _censor_more(y: Array, censored: Array, horizons: Array) -> tuple[Array, Array]:
    """The runs with about twice as many censored. How far that moves a fit shows what the censoring has cost."""
    earlier = horizons - np.quantile((horizons - y)[~censored], min(censored.sum() / (~censored).sum(), 0.5))
    return np.minimum(y, earlier), censored | (y > earlier)


def _rows(estimates: list[Estimate]) -> Array:
    return np.array([[one.value, one.low, one.high] for one in estimates]).T


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SizeScan(Result):
    """E log τ ≈ intercept + slope · barrier. The intervals assume that a line fits; see the figure.

    For each model, `bounds` holds those that cover the start, and `rare` a rare-event estimate if runs were censored.
    """

    seed: int
    measured: tuple[HittingTimes, ...]
    barriers: Array = array("model")
    bounds: tuple[tuple[Bound, ...], ...] = ()
    rare: tuple[RareHittingTime | None, ...] = ()

    @property
    def _timed(self) -> Array:
        """The barriers at which enough runs hit to fix a time. The others only limit it from below."""
        return np.asarray(self.barriers[[(~one.censored).mean() >= _LEAST_HITS for one in self.measured]])

    @property
    def fitted_range(self) -> tuple[float, float]:
        """The least and the greatest barrier at which a quarter of the runs hit. The line is not known beyond."""
        timed = self._timed
        return (float(timed.min()), float(timed.max())) if len(timed) else (math.nan, math.nan)

    def _obstacle(self) -> str:
        if not all(one.start.equilibrated for one in self.measured):
            return "a start was not equilibrated"
        if min(len(one.steps) for one in self.measured) < _FEWEST_INSTANCES:
            return "too few instances"
        censored = np.mean([one.censored.mean() for one in self.measured])
        return "too many runs were censored" * bool(len(set(self._timed)) < 2 or censored > _MOST_CENSORED)

    @cached_property
    def _line(self) -> list[Estimate]:
        if obstacle := self._obstacle():
            return [Estimate(math.nan, -math.inf, math.inf, obstacle)] * 2
        rows = [row for one in self.measured for row in one.steps]
        x = np.repeat(self.barriers, [one.steps.size for one in self.measured])
        y, censored = (
            np.log(np.maximum(np.concatenate(rows), 1)),
            np.concatenate([one.censored.ravel() for one in self.measured]),
        )
        units = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        values, errors = fit_line(x, y, censored, units)
        horizons = np.repeat(
            [math.log(one.max_steps) for one in self.measured], [one.steps.size for one in self.measured]
        )
        shifted = fit_line(x, *_censor_more(y, censored, horizons), units)[0] if censored.any() else values
        biases = np.abs(values - shifted)
        if np.isnan(biases).any():
            return [Estimate(math.nan, -math.inf, math.inf, "the fit did not converge")] * 2
        halves = student_interval(0, 1, len(rows) - 1).high * errors + biases
        return [Estimate(value, value - half, value + half) for value, half in zip(values, halves, strict=True)]

    @property
    def intercept(self) -> Estimate:
        return self._line[0]

    @property
    def slope(self) -> Estimate:
        return self._line[1]

    def _derived(self) -> dict[str, Any]:
        return {"intercept": self.intercept, "slope": self.slope}

    def _rare_table(self) -> str:
        rows = []
        for rare in filter(None, self.rare):
            logs = typical_log_mean(rare)
            if rare.reliable:
                time = f"{text.from_log(logs.value)} [{text.from_log(logs.low)}, {text.from_log(logs.high)}]"
            else:
                time = f"not reliable {rare.reason}" if rare.subject.instances > 1 else f"not reliable: {rare.reason}"
            rows.append((str(rare.subject.model), time))
        heading = "where runs were censored", "rare-event mean steps, as a geometric mean over instances"
        return text.table([heading, *rows]) if rows else ""

    def _range_note(self) -> str:
        least, most = self.fitted_range
        if math.isnan(self.slope.value) or (least, most) == (self.barriers.min(), self.barriers.max()):
            return ""
        return f"It is known only for barriers from {least:.3g} to {most:.3g}: at the others, too few runs hit."

    def __str__(self) -> str:
        rows = [
            (
                str(one.subject.model),
                f"{one.chain.local.beta:.4g}",
                f"{barrier:.3g}",
                f"{one.censored.mean():.0%}",
                str(one.median()),
            )
            for barrier, one in zip(self.barriers, self.measured, strict=True)
        ]
        return text.sections(
            f"Size scan of {type(self.measured[0].chain).__name__}, with seed {self.seed}",
            text.table([("model", "beta", "barrier", "censored", "median steps"), *rows]),
            self._rare_table(),
            text.table([("slope", str(self.slope)), ("intercept", str(self.intercept))]),
            text.notes([
                "The line is E log τ against the annealed barrier, with log τ taken as normal where runs are censored. "
                "Its 95% intervals are over instances, and assume that a line fits.",
                self._range_note(),
            ]),
        )  # fmt: skip

    def _sizes(self) -> tuple[str, Array]:
        """The first parameter in which the models differ, which is usually n."""
        models = [one.subject.model for one in self.measured]
        for field in fields(models[0]):
            values = [getattr(model, field.name, None) for model in models]
            if all(type(value) in (int, float) for value in values) and len(set(values)) > 1:
                return field.name, np.array(values)
        return "model", np.arange(1, len(models) + 1)

    @property
    def _log_rare_means(self) -> Array:
        return _rows([typical_log_mean(rare) for rare in self.rare or [None] * len(self.measured)])

    def _draw_growth(self, axes: "Axes") -> None:
        from mcmc_barriers.figures import growth

        least_medians: dict[str, Array] = {}
        for index, covering in enumerate(self.bounds):
            for bound in covering:
                if bound.applies:
                    least_medians.setdefault(bound.name, np.full(len(self.bounds), np.nan))[index] = bound.log_median
        medians = _rows([one.median() for one in self.measured])
        medians[:, [not one.start.equilibrated for one in self.measured]] = np.nan
        name, sizes = self._sizes()
        growth.draw(axes, growth.Growth(sizes, growth.log_steps(medians), self._log_rare_means, least_medians), name)
        if not all(one.start.equilibrated for one in self.measured):
            axes.set_title("a start that was not equilibrated is left out", loc="right", fontsize=8)

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, scans

        first, last = self.measured[0], self.measured[-1]
        start = "the well" if first.start.well else first.start.description
        title = f"From {first.subject.model}\nto {last.subject.model}; start: {start}"
        return layouts.grid(title, self._draw_growth, lambda axes: scans.sizes(axes, self, self._log_rare_means))
