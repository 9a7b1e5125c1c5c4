"""Measured hitting times beside the barrier bounds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mcmc_barriers.measure.hitting import hitting_times
from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.starts import Well
from mcmc_barriers.measure.subjects import model_of
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.gaussian import Model
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Result
from mcmc_barriers.studies.verdicts import Verdict, judge
from mcmc_barriers.theory.predictions import Predictions, bounds

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Result):
    """`measured` holds the hitting times, `theory` the bounds, and `rows` a verdict on each bound."""

    measured: HittingTimes
    theory: Predictions
    rows: tuple[Verdict, ...]

    @property
    def seed(self) -> int:
        return self.measured.seed

    @property
    def verdicts(self) -> dict[str, str]:
        return {row.bound: row.verdict for row in self.rows}

    def __str__(self) -> str:
        measured = self.measured
        rows = [(row.bound, row.claim, row.verdict, row.reason) for row in self.rows]
        return text.sections(
            f"{measured.chain} on {measured.subject}",
            text.table(measured.setting_rows()),
            text.table([("", "steps", "verdict", "why"), *rows, self.theory.annealed_row]),
            text.table([("measured median", str(measured.median())), ("measured mean", str(measured.mean()))]),
            text.notes([self.theory.potential.describe(), *measured.remarks()]),
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        measured, theory = self.measured, self.theory
        judged = [(bound, self.verdicts[bound.name]) for bound in (theory.fp, theory.symmetry)]
        return layouts.one_row(
            f"{measured.chain} on {measured.subject}\nstart: {measured.start}",
            lambda axes: panels.paths(axes, measured),
            theory.draw_potential,
            lambda axes: panels.against_bounds(axes, measured, judged),
        )


def compare(
    model_or_instance: Model | Instance,
    chain: Chain,
    *,
    target: float,
    well: float | Well | None = None,
    instances: int | None = None,
    chains: int | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Measure the time from a well to a target overlap, and judge each bound against it.

    Given a model, it draws many instances and takes its error bars over them. Given an instance,
    it studies that one. By default the well ends at the bottom of the annealed potential's dip, or
    at δ(5) where there is none, and always below the target. The other arguments are those of
    `hitting_times`.
    """
    top = well.max_overlap if isinstance(well, Well) else well
    theory = bounds(model_of(model_or_instance), chain, target=target, well=top)
    measured = hitting_times(
        model_or_instance, chain, target=target, start=Well(theory.well), instances=instances, chains=chains,
        max_steps=max_steps, budget=budget, seed=seed, workers=workers, progress=progress,
    )  # fmt: skip
    return Comparison(
        measured=measured, theory=theory, rows=(judge(theory.fp, measured), judge(theory.symmetry, measured))
    )
