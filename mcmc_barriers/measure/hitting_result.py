"""The result of `hitting_times`."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mcmc_barriers import arguments
from mcmc_barriers.measure.best import BestState
from mcmc_barriers.measure.checkpoints import Checkpoint
from mcmc_barriers.measure.replicas import Exchanges, chain_rows
from mcmc_barriers.measure.restarts import TimeToSolution, best_restarts_of_runs
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED, Start
from mcmc_barriers.measure.subjects import Subject
from mcmc_barriers.measure.survival import Curve, HittingLaw
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, Result, array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HittingTimes(Result):
    """`steps` is each run's hitting time, or `max_steps` where it is `censored`.

    Arrays are by chain, or by (instance, chain) where a model was given. Estimates pool all runs,
    and take their 95% intervals over instances if there are several.
    """

    subject: Subject
    chain: Sampler
    seed: int
    start: Start
    target: float | None
    target_energy: float | None
    max_steps: int
    budget: float
    work: float
    step_cost: float
    """The work of one more step of all the censored runs."""
    frozen: bool = False
    """Whether all runs hit, but at a beta so large that the mean has no upper limit."""
    trap: str = ""
    """Any other reason why runs that all hit leave the mean without an upper limit."""
    exchanges: Exchanges | None = None
    best: BestState | None = None
    """On observed data, the lowest state at any step."""
    checkpoint: Checkpoint | None = field(default=None, repr=False)
    steps: Array = array("instance", "chain")
    censored: Array = array("instance", "chain")
    acceptance: Array = array("instance", "chain")
    path_steps: Array = array("path_step")
    path_overlaps: Array = array("path", "path_step")
    """The overlaps of the first few runs, until they ended."""
    path_ends: Array = array("path")
    path_hit: Array = array("path")

    @cached_property
    def law(self) -> HittingLaw:
        if self.subject.averaged:
            return HittingLaw(self.steps, self.censored, self.max_steps)
        return HittingLaw.of_chains(self.steps, self.censored, self.max_steps, self.start.shared_runs)

    def _labelled(self, estimate: Estimate) -> Estimate:
        if self.start.equilibrated:
            return estimate
        return replace(estimate, note="; ".join(filter(None, (estimate.note, NOT_EQUILIBRATED))))

    def cdf(self, t: float) -> Estimate:
        """Pr(τ ≤ t). Past `max_steps` censored runs leave only limits."""
        steps = arguments.real("t", t, 0)
        return self._labelled(self.law.cdf(t if isinstance(t, int) else math.floor(min(steps, 2.0**63))))

    def quantile(self, q: float) -> Estimate:
        """The least t with Pr(τ ≤ t) ≥ q."""
        if not 0 < arguments.real("q", q) < 1:
            raise ValueError(f"q must lie strictly between 0 and 1, not {q}")
        return self._labelled(self.law.quantile(q))

    def median(self) -> Estimate:
        return self.quantile(0.5)

    def mean(self) -> Estimate:
        """E τ. With any run censored, in frozen noise, or beside a possible trap, there is only a lower limit."""
        mean = self.law.mean(self.subject.averaged, self.frozen or bool(self.trap))
        if self.subject.planned and math.isfinite(mean.high):
            mean = replace(mean, high=math.inf, note="no upper limit: the instance under way may be far slower")
        return self._labelled(mean)

    def cdf_curve(self) -> Curve:
        """Pr(τ ≤ t) at every step where it changes, with a band that holds at all t at once."""
        return self.law.curve()

    def survival(self) -> Curve:
        """Pr(τ > t), with the same band."""
        steps, value, low, high = self.cdf_curve()
        return Curve(steps, 1 - value, 1 - high, 1 - low)

    def time_to_solution(self) -> TimeToSolution:
        """The steps to hit with 99% confidence, when the chain restarts with the best period."""
        doubt = "" if self.start.equilibrated else NOT_EQUILIBRATED
        return best_restarts_of_runs(self.cdf_curve(), self.subject.averaged, doubt)

    def _derived(self) -> dict[str, Any]:
        return {"median": self.median(), "mean": self.mean()}

    def setting_rows(self) -> list[tuple[str, str]]:
        levels, count = self.subject.model.levels, self.steps.shape[-1]
        if self.target is None:
            target = f"energy ≤ {self.target_energy:.10g}"
        else:
            target = f"from {levels.describe(levels.first_reaching(self.target))}"
        runs = f"{count:,} on each instance" if self.subject.averaged else f"{count:,}"
        censored = (
            f"{self.censored.sum():,} censored at {self.max_steps:,} steps" if self.censored.any() else "none censored"
        )
        return [
            ("start", str(self.start)),
            ("target", target),
            ("runs", f"{runs}; {censored}"),
            *chain_rows(self.chain, self.subject.model, self.exchanges),
            ("seed", str(self.seed)),
        ]

    def remarks(self, runs: str = "This") -> list[str]:
        """How to read the intervals, and what a larger budget would buy. `runs` names what took the work."""
        units, count = ("instances", len(self.steps)) if self.subject.averaged else ("chains", self.steps.size)
        if self.start.shared_runs and not self.subject.averaged:
            units = "the runs that gave the starts"
        if self.censored.any() and self.max_steps == arguments.MOST_STEPS:
            more = "More would not help: the censored runs were followed as far as steps can be counted."
        elif self.censored.any():
            further = min(self.max_steps + 9 * max(self.work, 1) / self.step_cost, arguments.MOST_STEPS)
            more = f"Ten times that would follow the censored runs to about {further:.1e} steps or more."
        elif self.start.shared_runs and not self.subject.averaged:
            more = "A larger budget would give more chains a start of their own, and narrow the intervals."
        else:
            more = f"Four times that, as {units}={4 * count}, would halve the intervals."
        return [
            self.start.reason,
            f"The mean has no upper limit, because {self.trap}." if self.trap else "",
            f"Times are in proposals{' of all replicas' * bool(self.exchanges)}, and intervals are 95% over {units}.",
            f"{runs} took {self.work:.1e} units of work. {more}",
        ]

    def __str__(self) -> str:
        rows = [
            ("median", self.median()),
            ("mean", self.mean()),
            ("10% quantile", self.quantile(0.1)),
            ("90% quantile", self.quantile(0.9)),
        ]
        if self.censored.any():
            rows.append((f"Pr(τ ≤ {self.max_steps:,})", self.cdf(self.max_steps)))
        return text.sections(
            f"Hitting times of {self.chain} on {self.subject}",
            text.table(self.setting_rows()),
            text.table((name, str(estimate)) for name, estimate in rows),
            text.table(self.best.rows() if self.best else ()),
            text.notes(self.remarks()),
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        drawn = [lambda axes: panels.paths(axes, self)] if self.subject.has_signal else []
        return layouts.grid(
            f"{self.chain} on {self.subject}\nstart: {self.start}", *drawn, lambda axes: panels.survival(axes, self)
        )
