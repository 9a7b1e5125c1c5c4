"""All that theory says about one passage from a well to a target."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mcmc_barriers.models.dynamics import Chain, require_chain
from mcmc_barriers.models.gaussian import Model, require_model
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Result
from mcmc_barriers.theory.birth_death import log_annealed_time
from mcmc_barriers.theory.criteria import log_fp, log_ld
from mcmc_barriers.theory.franz_parisi import FPBound, fp_bound
from mcmc_barriers.theory.potential import AnnealedPotential, annealed_potential, default_well
from mcmc_barriers.theory.symmetry import SymmetryBound, symmetry_bound

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Predictions(Result):
    """The bounds and the annealed estimate for one well and target. The criteria are at `fp.D`."""

    model: Model
    chain: Chain
    well: float
    target: float
    fp: FPBound
    symmetry: SymmetryBound
    potential: AnnealedPotential
    log_annealed_time: float
    log_fp: float
    log_ld: float

    @property
    def barrier(self) -> float:
        """The most that the annealed potential falls on the way from the smallest overlap to the target."""
        levels = self.model.levels
        values = self.potential.values[levels.by_size[2] : levels.first_reaching(self.target) + 1]
        return float((np.maximum.accumulate(values) - values).max())

    @property
    def annealed_row(self) -> tuple[str, str, str, str]:
        mean = f"mean ≈ {text.from_log(self.log_annealed_time)}"
        return "annealed estimate", mean, "not a bound", "exact without noise; it does not see the noise's traps"

    def __str__(self) -> str:
        fp = self.fp
        rows = [(bound.name, bound.claim, bound.status, bound.reason) for bound in (fp, self.symmetry)]
        return text.sections(
            f"Bounds for {self.chain} on {self.model}",
            text.table(self.model.levels.passage_rows(self.well, self.target)),
            text.table([("", "steps", "status", "why"), *rows, self.annealed_row]),
            text.notes([
                self.potential.describe(),
                f"The FP bound is at D = {fp.D:.6g} and eps = {fp.eps:.6g}. "
                f"At that D, log FP = {self.log_fp:.6g} and log LD = {self.log_ld:.6g}.",
            ]),
        )  # fmt: skip

    def draw_potential(self, axes: "Axes") -> None:
        from mcmc_barriers.figures import panels

        panels.potential(axes, self.model, self.potential.values, self.model.levels.passage(self.well, self.target))

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        return layouts.grid(
            f"{self.chain} on {self.model}",
            self.draw_potential,
            lambda axes: panels.bounds_alone(axes, [self.fp, self.symmetry]),
        )


def bounds(
    model: Model,
    chain: Chain,
    *,
    target: float,
    well: float | None = None,
    D: float | None = None,
    eps: float | None = None,
) -> Predictions:
    """The theory half of `compare`, with no sampling. A given D sets the well, if that is left out."""
    model, chain = require_model(model), require_chain(chain)
    if well is None:
        well = default_well(model, chain.beta, target) if D is None else fp_bound(model, chain, D, eps).delta
    symmetry, fp = symmetry_bound(model, chain, well=well, target=target), fp_bound(model, chain, D, eps, well=well)
    return Predictions(
        model=model, chain=chain, well=symmetry.well, target=symmetry.target, fp=fp, symmetry=symmetry,
        potential=annealed_potential(model, chain.beta),
        log_annealed_time=log_annealed_time(model, chain, well=well, target=target),
        log_fp=log_fp(model, fp.D), log_ld=log_ld(model, fp.D),
    )  # fmt: skip
