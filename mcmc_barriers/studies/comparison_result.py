"""The result of `compare`."""

import math
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.rare.result import RareHittingTime
from mcmc_barriers.measure.splitting.result import HittingProbability
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Result
from mcmc_barriers.studies.barriers_result import Barriers
from mcmc_barriers.studies.comparison_summary import chance_words, summary
from mcmc_barriers.studies.theorem import TheoremCheck
from mcmc_barriers.studies.verdicts import DOES_NOT_APPLY, Verdict
from mcmc_barriers.theory.birth_death import no_birth_death
from mcmc_barriers.theory.bound import Bound
from mcmc_barriers.theory.instance_bounds import FluxBound, MassBound
from mcmc_barriers.theory.predictions import Predictions
from mcmc_barriers.theory.proposal import ProposalBound

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Result):
    """`measured` holds the hitting times, `theory` the bounds on the model, and `rows` the verdicts.

    `barriers` holds the instances' profiles and the bounds from them, and `theorem` sets the FP
    theorem against those. Both are None without a start in the well, or where no profile could be
    measured. `rare` is the rare-event estimate of the mean, and `probability` that of Pr(τ ≤ t).
    They are made only where runs were censored.
    `proposal` is the proposal bound for the start, and `start_reason` says why that start was chosen,
    unless the user chose it.
    """

    measured: HittingTimes
    theory: Predictions
    barriers: Barriers | None
    theorem: TheoremCheck | None
    rare: RareHittingTime | None
    rows: tuple[Verdict, ...]
    proposal: ProposalBound | None = None
    start_reason: str = ""
    probability: HittingProbability | None = None
    work: float = math.nan
    """Of all its parts together."""

    @property
    def seed(self) -> int:
        return self.measured.seed

    @property
    def verdicts(self) -> dict[str, str]:
        return {row.bound: row.verdict for row in self.rows}

    @property
    def bounds(self) -> list[Bound]:
        """Those that cover the model, the chain and the start."""
        theory = self.theory
        profiled = (self.barriers.mass, self.barriers.flux) if self.barriers else ()
        every = theory.fp, theory.symmetry, *profiled, theory.uniform_start, self.proposal
        return [bound for bound in every if bound and bound.covered and bound.name in self.verdicts]

    @property
    def from_well(self) -> bool:
        return self.measured.start.well is not None

    @property
    def summary(self) -> str:
        """Three sentences: how long the chain takes, how high the barrier is, and which bound comes nearest."""
        return summary(self)

    def _label(self, rung: str) -> str:
        """A rung's name in the legend."""
        if self.barriers and self.measured.subject.averaged and rung in (MassBound.name, FluxBound.name):
            return rung + self.barriers.scope
        return rung

    @property
    def times(self) -> dict[str, Estimate]:
        """The rungs of the ladder that have an uncertainty, in steps."""
        found, averaged = {}, self.measured.subject.averaged
        if self.barriers:
            if not no_birth_death(self.theory.model, self.theory.chain):
                found["profile estimate"] = self.barriers.birth_death_mean(averaged)
            if not np.isnan(self.barriers.exact_means).any():
                found["exact mean"] = self.barriers.exact_mean(averaged)
        if self.rare and self.rare.reliable:
            found["rare-event mean"] = self.rare.mean()
        return found | {"measured mean": self.measured.mean(), "measured median": self.measured.median()}

    def _derived(self) -> dict[str, Any]:
        times = {name.replace(" ", "_").replace("-", "_"): time for name, time in self.times.items()}
        return {"summary": self.summary} | times

    def _profiles_note(self) -> str:
        if not (barriers := self.barriers):
            return ""
        count, kind = len(barriers.indices), "exact" if barriers.exact else "sampled"
        source = (
            f"the {kind} profiles of {count} of the instances"
            if self.measured.subject.averaged
            else f"the {kind} profile"
        )
        dropped = " Those are the easier ones, so they give no average over instances." * barriers.selected
        if barriers.rim_only:
            dropped += " Only the first levels above the well were within reach, so a barrier may lie beyond."
        exact = ", the exact mean" * ("exact mean" in self.times)
        return f"The mass and flux bounds{exact} and the profile estimate rest on {source}.{dropped}"

    def _rare_note(self) -> str:
        if not self.rare:
            return ""
        if not self.rare.reliable:
            return f"Runs were censored, and a rare-event estimate was not reliable: {self.rare.reason}."
        source = f", on {self.rare.subject.instances} of the instances" * self.rare.subject.averaged
        return f"Runs were censored, so the rare-event mean is from the flow at the barrier and short runs{source}."

    def _chance_rows(self) -> list[tuple[str, str]]:
        measured = self.measured
        rows = []
        if math.isnan(measured.median().value):
            rows.append((f"measured Pr(τ ≤ {measured.max_steps:,})", str(measured.cdf(measured.max_steps))))
        if not (found := self.probability):
            return rows
        name = f"Pr(τ ≤ {found.steps:,}) by splitting"
        if not found.subject.averaged:
            return [*rows, (name, chance_words(found.log_cdf()))]
        return [
            *rows,
            (f"mean {name}", chance_words(found.log_cdf())),
            (f"median of {found.subject.instances:,} instances", chance_words(found.log_typical())),
        ]

    def __str__(self) -> str:
        measured, times = self.measured, self.times
        rows = [(row.bound, row.claim, row.verdict, row.reason) for row in self.rows]
        if self.from_well:
            rows.append(self.theory.annealed_row)
        if estimate := times.pop("profile estimate", None):
            mean = "unknown" if math.isnan(estimate.value) else f"mean ≈ {text.number(estimate.value)}"
            if self.barriers and self.barriers.selected:
                source = estimate.note
            elif math.isnan(estimate.value) and estimate.low:
                mean, source = f"mean > {text.number(estimate.low)}", estimate.note
            elif math.isnan(estimate.value):
                source = "the flow across a cut is unknown"
            else:
                source = "from exact flows" if estimate.low == estimate.high else f"95% interval {estimate.interval}"
            rows.append(("profile estimate", mean, "not a bound", f"{source}; it does not see traps within a level"))
        start, *setting = measured.setting_rows()
        because = [("because", self.start_reason)] if self.start_reason else []
        return text.sections(
            f"{measured.chain} on {measured.subject}",
            textwrap.fill(self.summary, text.LINE_WIDTH, break_on_hyphens=False),
            text.table([start, *because, *setting]),
            text.table([("", "steps", "verdict", "why"), *rows]),
            text.table([*((name, str(time)) for name, time in times.items()), *self._chance_rows()]),
            text.notes(
                [
                    self.theory.potential_note,
                    self.theory.other_well_note if self.from_well else "",
                    self._profiles_note(),
                    self._rare_note(),
                    str(self.theorem or ""),
                    *measured.remarks("The runs"),
                    "" if math.isnan(self.work) else f"The whole comparison took {self.work:.1e}.",
                ]
            ),
        )

    def _draw_potential(self, axes: "Axes") -> None:
        from mcmc_barriers.figures import panels

        self.theory.draw_potential(axes, self.from_well)
        if (barriers := self.barriers) and not barriers.rim_only:
            count = len(barriers.indices)
            errors = barriers.log_masses.std(axis=0, ddof=1) / math.sqrt(count) if count > 1 else barriers.stderr[0]
            easiest = "the easiest " if barriers.selected else ""
            name = f"profile, mean of {easiest}{count} instances" if count > 1 else f"{easiest}profile"
            panels.beside_potential(axes, self.theory, barriers.log_masses.mean(axis=0), errors, name)

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import ladder, layouts, panels

        measured = self.measured
        judged = [(bound, f"{self._label(bound.name)}: {self.verdicts[bound.name]}") for bound in self.bounds]
        return layouts.grid(
            f"{measured.chain} on {measured.subject}\nstart: {measured.start}",
            lambda axes: panels.paths(axes, measured),
            self._draw_potential,
            lambda axes: panels.against_bounds(axes, measured, judged, self.probability),
            lambda axes: ladder.draw(axes, self, (DOES_NOT_APPLY, NOT_EQUILIBRATED)),
        )
