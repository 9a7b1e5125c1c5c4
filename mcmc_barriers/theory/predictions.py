"""All that theory says about reaching one target, from a well and from a uniform start."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.dynamics import Sampler, require_sampler
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Result
from mcmc_barriers.theory.birth_death import log_annealed_time, no_annealed_time
from mcmc_barriers.theory.bound import Bound
from mcmc_barriers.theory.criteria import log_fp, log_ld
from mcmc_barriers.theory.franz_parisi import FPBound, fp_bound, promising_wells
from mcmc_barriers.theory.kernels import kernel_of
from mcmc_barriers.theory.potential import AnnealedPotential, annealed_potential, default_well
from mcmc_barriers.theory.proposal import ProposalBound, proposal_bound_from
from mcmc_barriers.theory.symmetry import SymmetryBound, symmetry_bound
from mcmc_barriers.theory.uniform_start import UniformStartBound, uniform_start_bound

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Predictions(Result):
    """The bounds and the annealed estimate for one well and target. The criteria are at `fp.D`.

    `fp`, `symmetry` and `proposal` are about a start in the well, and `uniform_start` and
    `uniform_proposal` about a uniform one. Where `fp` says nothing, `other_fp` is the FP bound for
    another well from which it does. What is not defined for this model and chain is None or NaN.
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
    proposal: ProposalBound | None = None
    uniform_start: UniformStartBound | None = None
    uniform_proposal: ProposalBound | None = None
    other_fp: FPBound | None = None

    @property
    def from_well(self) -> list[Bound]:
        return [bound for bound in (self.fp, self.symmetry, self.proposal) if bound]

    @property
    def from_uniform(self) -> list[Bound]:
        return [bound for bound in (self.uniform_start, self.uniform_proposal) if bound]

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

    @property
    def other_well_note(self) -> str:
        if not (other := self.other_fp):
            return ""
        # The shortest number that names this well when it is typed back.
        levels = self.model.levels
        rounded = (float(f"{other.delta:.{digits}g}") for digits in range(3, 18))
        well = next(one for one in rounded if one >= other.delta and levels.within(one) == levels.within(other.delta))
        named = f"well={well} (level {other.level})"
        return f"The FP bound would say something from another well: with {named}, it gives {other.claim}."

    def __str__(self) -> str:
        def rows(heading: str, listed: list[Bound]) -> list[tuple[str, str, str, str]]:
            found = [(bound.name, bound.claim, bound.status, bound.reason) for bound in listed]
            return [(heading, "steps", "status", "why"), *found] if found else []

        fp = self.fp
        return text.sections(
            f"Bounds for {self.chain} on {self.model}",
            text.table([*self.model.levels.passage_rows(self.well, self.target), self.locality_row]),
            text.table([*rows("From the well", self.from_well), self.annealed_row]),
            text.table(rows("From a uniform start", self.from_uniform)),
            text.notes([
                self.potential_note,
                f"The FP bound is at D = {fp.D:.6g} and eps = {fp.eps:.6g}. "
                f"At that D, log FP = {self.log_fp:.6g} and log LD = {self.log_ld:.6g}." if fp.covered else "",
                self.other_well_note,
            ]),
        )  # fmt: skip

    def draw_potential(self, axes: "Axes", with_well: bool = True) -> None:
        from mcmc_barriers.figures import panels

        well, first = self.model.levels.passage(self.well, self.target)
        values = self.potential.values if self.potential else None
        panels.potential(axes, self.model, values, well if with_well else None, first)

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        starts = {"from the well": self.from_well, "from a uniform start": self.from_uniform}
        drawn = [
            lambda axes, start=start, covered=covered: panels.bounds_alone(axes, covered, start)
            for start, listed in starts.items()
            if (covered := [bound for bound in listed if bound.covered])
        ]
        return layouts.grid(f"{self.chain} on {self.model}", self.draw_potential, *drawn)


def _fp_to_target(
    model: Model, chain: Sampler, well: float, target: float, D: float | None = None, eps: float | None = None
) -> FPBound:
    bound = fp_bound(model, chain, D, eps, well=well)
    return bound.beside(proposal_bound_from(model, chain, model.levels.within(well)[-1], target))


def _fp_from_another_well(fp: FPBound, well: float, target: float) -> FPBound | None:
    if not fp.covered or (fp.applies and not fp.vacuous):
        return None
    wells = [other for other in promising_wells(fp.model, fp.chain, target) if other != well]
    tried = [_fp_to_target(fp.model, fp.chain, other, target) for other in wells]
    informative = [bound for bound in tried if bound.applies and not bound.vacuous]
    return max(informative, key=lambda bound: bound.log_median, default=None)


def bounds(
    model: Model,
    chain: Sampler,
    *,
    target: float,
    well: float | None = None,
    D: float | None = None,
    eps: float | None = None,
) -> Predictions:
    """The theory half of `compare`, with no sampling.

    Parameters
    ----------
    model, chain
        Any model and any chain. Each bound says whether it applies to them.
    target
        The overlap to reach.
    well
        The largest overlap in the well. By default it is δ(D) if D is given, and otherwise the bottom
        of the annealed potential's dip, or δ(5) where there is none.
    D, eps
        The parameters of the FP bound. What is left out is optimised.

    Returns
    -------
    Predictions
        With the bounds `fp`, `symmetry`, `proposal` and `uniform_start`, the annealed `barrier` and
        `log_annealed_time`.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> theory = mb.bounds(mb.SparsePCA(1000, 16, 30.0), mb.Metropolis(3.0), target=0.5)
    >>> theory.fp.status, theory.symmetry.claim
    ('vacuous', 'median ≥ 23,050')
    """
    beta = require_sampler(chain, require_model(model)).local.beta
    if well is None and D is not None and (given := fp_bound(model, chain, D, eps)).covered:
        well = given.delta
    well = default_well(model, beta, target) if well is None else well
    symmetry = symmetry_bound(model, chain, well=well, target=target)
    fp = _fp_to_target(model, chain, well, target, D, eps)
    time = math.nan if no_annealed_time(model, chain) else log_annealed_time(model, chain, well=well, target=target)
    kernel = kernel_of(model) if fp.covered else None
    return Predictions(
        model=model,
        chain=chain,
        well=symmetry.well,
        target=symmetry.target,
        fp=fp,
        symmetry=symmetry,
        potential=None if model.log_tilt(beta) is None else annealed_potential(model, beta),
        log_annealed_time=time,
        log_fp=log_fp(kernel, fp.D) if kernel else math.nan,
        log_ld=log_ld(kernel, fp.D) if kernel else math.nan,
        proposal=proposal_bound_from(model, chain, model.levels.within(well)[-1], target),
        uniform_start=uniform_start_bound(model, chain, target=target),
        uniform_proposal=proposal_bound_from(model, chain, None, target),
        other_fp=_fp_from_another_well(fp, symmetry.well, target),
    )
