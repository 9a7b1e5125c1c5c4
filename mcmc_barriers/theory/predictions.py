"""All that theory says about one passage from a well to a target."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.dynamics import Sampler, require_sampler
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Result
from mcmc_barriers.theory.birth_death import log_annealed_time, no_annealed_time
from mcmc_barriers.theory.criteria import log_fp, log_ld
from mcmc_barriers.theory.franz_parisi import FPBound, fp_bound
from mcmc_barriers.theory.kernels import kernel_of
from mcmc_barriers.theory.potential import AnnealedPotential, annealed_potential, default_well
from mcmc_barriers.theory.symmetry import SymmetryBound, symmetry_bound

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Predictions(Result):
    """The bounds and the annealed estimate for one well and target. The criteria are at `fp.D`.

    What is not defined for this model and chain is None or NaN.
    """

    model: Model
    chain: Sampler
    well: float
    target: float
    fp: FPBound
    symmetry: SymmetryBound
    potential: AnnealedPotential | None
    log_annealed_time: float
    log_fp: float
    log_ld: float

    @property
    def barrier(self) -> float:
        """The most that the annealed potential falls on the way from the smallest overlap to the target."""
        if self.potential is None:
            return math.nan
        levels = self.model.levels
        values = self.potential.values[levels.by_size[2] : levels.first_reaching(self.target) + 1]
        return float((np.maximum.accumulate(values) - values).max())

    @property
    def annealed_row(self) -> tuple[str, str, str, str]:
        if reason := no_annealed_time(self.model, self.chain):
            return "annealed estimate", "", "does not apply", reason
        mean = f"mean ≈ {text.from_log(self.log_annealed_time)}"
        return "annealed estimate", mean, "not a bound", "exact without noise; it does not see the noise's traps"

    @property
    def locality_row(self) -> tuple[str, str]:
        return "locality", f"Δ = {self.chain.local.locality(self.model):.3g}"

    @property
    def potential_note(self) -> str:
        return self.potential.describe() if self.potential else ""

    def __str__(self) -> str:
        fp = self.fp
        rows = [(bound.name, bound.claim, bound.status, bound.reason) for bound in (fp, self.symmetry)]
        return text.sections(
            f"Bounds for {self.chain} on {self.model}",
            text.table([*self.model.levels.passage_rows(self.well, self.target), self.locality_row]),
            text.table([("", "steps", "status", "why"), *rows, self.annealed_row]),
            text.notes([
                self.potential_note,
                f"The FP bound is at D = {fp.D:.6g} and eps = {fp.eps:.6g}. "
                f"At that D, log FP = {self.log_fp:.6g} and log LD = {self.log_ld:.6g}." if fp.covered else "",
            ]),
        )  # fmt: skip

    def draw_potential(self, axes: "Axes") -> None:
        from mcmc_barriers.figures import panels

        panels.potential(
            axes,
            self.model,
            self.potential.values if self.potential else None,
            self.model.levels.passage(self.well, self.target),
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        drawn = [lambda axes: panels.bounds_alone(axes, [self.fp, self.symmetry])] * self.symmetry.covered
        return layouts.grid(f"{self.chain} on {self.model}", self.draw_potential, *drawn)


def bounds(
    model: Model,
    chain: Sampler,
    *,
    target: float,
    well: float | None = None,
    D: float | None = None,
    eps: float | None = None,
) -> Predictions:
    """The theory half of `compare`, with no sampling. A given D sets the well, if that is left out."""
    beta = require_sampler(chain, require_model(model)).local.beta
    if well is None and D is not None and (given := fp_bound(model, chain, D, eps)).covered:
        well = given.delta
    well = default_well(model, beta, target) if well is None else well
    symmetry, fp = symmetry_bound(model, chain, well=well, target=target), fp_bound(model, chain, D, eps, well=well)
    time = math.nan if no_annealed_time(model, chain) else log_annealed_time(model, chain, well=well, target=target)
    kernel = kernel_of(model) if fp.covered else None
    return Predictions(
        model=model, chain=chain, well=symmetry.well, target=symmetry.target, fp=fp, symmetry=symmetry,
        potential=None if model.log_tilt(beta) is None else annealed_potential(model, beta), log_annealed_time=time,
        log_fp=log_fp(kernel, fp.D) if kernel else math.nan, log_ld=log_ld(kernel, fp.D) if kernel else math.nan,
    )  # fmt: skip
