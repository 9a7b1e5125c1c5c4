"""The result of `hitting_probability`."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from mcmc_barriers import arguments
from mcmc_barriers.measure.intervals import TAIL, simultaneous_tail
from mcmc_barriers.measure.restarts import TimeToSolution, best_restarts
from mcmc_barriers.measure.splitting import law
from mcmc_barriers.measure.splitting.law import Chance, WeightedHits
from mcmc_barriers.measure.splitting.walkers import REPLICAS
from mcmc_barriers.measure.subjects import Subject
from mcmc_barriers.measure.survival import Curve
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POINTS_PER_DECADE, _TYPICAL_POINTS_PER_DECADE = 16, 4


def _from_logs(logs: Estimate) -> Estimate:
    return Estimate(math.exp(logs.value), math.exp(logs.low), math.exp(logs.high), logs.note)


def _grid(last: int, per_decade: int) -> list[int]:
    earlier = np.geomspace(1, last, 2 + math.ceil(per_decade * math.log10(last)))[:-1]
    return sorted({*map(round, earlier.tolist()), last})


def _log_curve(estimates: dict[int, Estimate]) -> Curve:
    """Of the steps that have a value."""
    known = {step: (one.value, one.low, one.high) for step, one in estimates.items() if not math.isnan(one.value)}
    return Curve(np.array(list(known), np.int64), *np.reshape(list(known.values()), (-1, 3)).T)


def _curve(logs: Curve) -> Curve:
    return Curve(logs.steps, np.exp(logs.value), np.exp(logs.low), np.exp(logs.high))


def _shown(logs: Estimate) -> str:
    """A chance from its logarithms, also where it is past the range of a float."""
    interval = f"[{text.from_log(logs.low)}, {text.from_log(logs.high)}]"
    if not math.isnan(logs.value):
        return f"{text.from_log(logs.value)} {interval}"
    return "unknown" if (logs.low, logs.high) == (-math.inf, 0) else f"in {interval}"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HittingProbability(Result):
    """`log_probability` is log Pr(τ ≤ `steps`) and `stderr` its error. Both are NaN unless the result is `reliable`.

    Over a model they are of the mean chance, which rare easy instances can carry. `typical()` and
    `instance(index)` often have an answer where the mean has none.

    Examples
    --------
    >>> result = mb.hitting_probability(mb.SparsePCA(300, 10, 6.0), mb.Metropolis(6.0), target=0.5, steps=1000)
    >>> result.cdf(500), result.typical(), result.instance(0).time_to_solution()
    """

    subject: Subject
    chain: Sampler
    seed: int
    start: str
    target: float
    steps: int
    accuracy: float
    budget: float
    work: float
    problem: str = ""
    """Why the runs could not be made; empty if they were."""
    hits: tuple[WeightedHits, ...] = field(default=(), repr=False)

    def _chance(self, t: int) -> Chance:
        if self.problem:
            return law.unknown(self.problem)
        return law.over_instances(self.hits, t) if self.subject.averaged else law.on_instance(self.hits[0], t)

    @cached_property
    def _final(self) -> Chance:
        return self._chance(self.steps)

    @property
    def reason(self) -> str:
        """Why the result is not reliable; empty if it is."""
        return self._final.doubt

    @property
    def reliable(self) -> bool:
        return not self.reason

    @property
    def log_probability(self) -> float:
        return self._final.log_value if self.reliable else math.nan

    @property
    def stderr(self) -> float:
        return self._final.stderr if self.reliable else math.nan

    def _step(self, t: float | None) -> int:
        if t is None:
            return self.steps
        arguments.real("t", t, 0)
        return math.floor(min(t, self.steps + 1))

    def log_cdf(self, t: float | None = None) -> Estimate:
        """log Pr(τ ≤ t), by default at `steps`. Where it is not reliable, or past `steps`, there are only limits."""
        if (step := self._step(t)) > self.steps:
            return Estimate(math.nan, self._final.log_low, 0.0, f"the runs ended at {self.steps:,} steps")
        return self._chance(step).estimate()

    def cdf(self, t: float | None = None) -> Estimate:
        """Pr(τ ≤ t), with the same limits as `log_cdf`."""
        return _from_logs(self.log_cdf(t))

    def log_typical(self, t: float | None = None) -> Estimate:
        """The log of `typical`."""
        if not self.subject.averaged or self.problem:
            return self.log_cdf(t)
        if (step := self._step(t)) > self.steps:
            return Estimate(math.nan, self.log_typical().low, 0.0, self.log_cdf(t).note)
        return law.typical(self.hits, step)

    def typical(self, t: float | None = None) -> Estimate:
        """The median over instances of Pr(τ ≤ t), by default at `steps`. On one instance it is `cdf`."""
        return _from_logs(self.log_typical(t))

    def instance(self, index: int) -> "HittingProbability":
        """The result on one of the instances."""
        index = arguments.whole("index", index, 0, self.subject.instances - 1)
        subject = replace(self.subject, averaged=False, instance_seeds=self.subject.instance_seeds[index : index + 1])
        return replace(self, subject=subject, hits=self.hits[index : index + 1])

    @cached_property
    def _each(self) -> list[Estimate]:
        return [self.instance(index).log_cdf() for index in range(self.subject.instances)]

    @property
    def log_probabilities(self) -> Array:
        """Each instance's log Pr(τ ≤ `steps`), or NaN where that is not reliable."""
        return np.array([one.value for one in self._each])

    @cached_property
    def _log_band(self) -> Curve:
        estimates = {step: self.log_cdf(step) for step in _grid(self.steps, _POINTS_PER_DECADE)}
        steps, value, low, high = _log_curve(estimates)
        widening = ndtri(simultaneous_tail(REPLICAS)) / ndtri(TAIL)
        return Curve(steps, value, value + widening * (low - value), np.minimum(value + widening * (high - value), 0))

    def cdf_curve(self) -> Curve:
        """Pr(τ ≤ t) at those of 16 steps a decade where it is reliable, with a band that holds at all at once."""
        return _curve(self._log_band)

    @cached_property
    def _log_typical_curve(self) -> Curve:
        return _log_curve({step: self.log_typical(step) for step in _grid(self.steps, _TYPICAL_POINTS_PER_DECADE)})

    def typical_curve(self) -> Curve:
        """`typical` at those of 4 steps a decade where it has a value, with a 95% interval at each."""
        return _curve(self._log_typical_curve)

    def time_to_solution(self) -> TimeToSolution:
        """The steps to hit with 99% confidence, when the chain restarts with the best period."""
        if not self.reliable:
            return TimeToSolution(math.nan, 0, math.inf, self.reason)
        return best_restarts(*self._log_band, self.subject.averaged)

    def _derived(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("reliable", "reason", "log_probability", "stderr")}
        figures |= {"log_interval": self.log_cdf(), "time_to_solution": self.time_to_solution()}
        if self.subject.averaged:
            figures |= {"log_typical": self.log_typical(), "log_probabilities": self.log_probabilities}
        return figures

    def _answer_rows(self) -> list[tuple[str, str]]:
        averaged, name = self.subject.averaged, f"Pr(τ ≤ {self.steps:,})"
        rows = [(f"mean {name}" if averaged else name, _shown(self.log_cdf()))]
        if self.reliable:
            rows.append(("its logarithm", f"{self.log_probability:.3f} ± {self.stderr:.3f}"))
        else:
            rows.append(("status", f"NOT RELIABLE: {self.reason}"))
        if averaged and not self.problem:
            median = self.log_typical()
            rows.append(("median instance", _shown(median) + (f" ({median.note})" if median.note else "")))
        if self.reliable:
            rows.append(("time to solution", str(self.time_to_solution())))
        return rows

    def __str__(self) -> str:
        levels = self.subject.model.levels
        setting = [
            ("start", self.start),
            ("target", f"from {levels.describe(levels.first_reaching(self.target))}"),
            ("seed", str(self.seed)),
        ]
        units = "instances" if self.subject.averaged else f"{REPLICAS} replicas"
        advice = "" if self.reliable else " A larger budget may help."
        return text.sections(
            f"Hitting probability of {self.chain} on {self.subject}",
            text.table(setting),
            text.table(self._answer_rows()),
            text.notes([f"Intervals are 95% over {units}. This took {self.work:.1e} units of work.{advice}"]),
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, probability

        medians = self._log_typical_curve if self.subject.averaged else None
        panels = [lambda axes: probability.curves(axes, self._log_band, medians, self.steps)]
        if self.subject.averaged:
            panels.append(lambda axes: probability.by_instance(axes, self._each, self.log_typical(), self.steps))
        return layouts.grid(f"{self.chain} on {self.subject}\nstart: {self.start}", *panels)
