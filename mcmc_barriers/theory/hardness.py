"""FP and LD side by side, as curves in the degree and in the strength of the signal."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.models.regression import SparseRegression
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, Result, array
from mcmc_barriers.theory.all_or_nothing import AllOrNothing, all_or_nothing
from mcmc_barriers.theory.criteria import MOST_DEGREE, has_ld, log_fp, log_ld, overlap_threshold, signal_threshold
from mcmc_barriers.theory.equivalence import Inequality, fp_implies_ld, ld_implies_fp
from mcmc_barriers.theory.kernels import Problem, at_strength, kernel_of, strength_range

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_DEGREES = 2, 4, 8, 16, 32, 64, 128
_MOST_DEGREES, _STRENGTHS = 200, 25


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Criteria(Result):
    """Arrays are by degree; those `by_strength` are at the degree `D`. What is not defined is NaN.

    A threshold is the value of the argument `strength` from which a criterion exceeds `bound`.
    """

    problem: Problem
    D: float
    bound: float
    strength: str | None
    theorems: tuple[Inequality, ...]
    all_or_nothing: AllOrNothing | None
    degrees: Array = array("degree")
    deltas: Array = array("degree")
    log_fp: Array = array("degree")
    log_ld: Array = array("degree")
    fp_thresholds: Array = array("degree")
    ld_thresholds: Array = array("degree")
    strengths: Array = array("strength")
    log_fp_by_strength: Array = array("strength")
    log_ld_by_strength: Array = array("strength")

    def __str__(self) -> str:
        columns = {"D": self.degrees, "δ(D)": self.deltas, "log FP": self.log_fp, "log LD": self.log_ld}
        if self.strength:
            columns |= {
                f"{self.strength} for {name} > {self.bound:g}": values
                for name, values in (("FP", self.fp_thresholds), ("LD", self.ld_thresholds))
            }
        return text.sections(
            f"Hardness criteria for {self.problem}",
            re.sub(r"\binf\b {0,2}", "never", text.columns(columns, ".5g")),
            text.notes([getattr(self.problem, "caveat", ""), *map(str, self.theorems)]),
            str(self.all_or_nothing or ""),
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import hardness, layouts

        panels = (hardness.by_degree, hardness.thresholds, hardness.by_strength, hardness.deltas)
        drawn = [lambda axes, panel=panel: panel(axes, self) for panel in panels[:: 1 if self.strength else 3]]
        return layouts.grid(f"{self.problem}\n{getattr(self.problem, 'caveat', '')}".strip(), *drawn)


def _theorems(model: Problem, D: float) -> tuple[Inequality, ...]:
    odd, even = max(1, 2 * math.ceil(D / 2) - 1), max(2, 2 * math.ceil(D / 2))
    if getattr(model, "snr", None) is not None:
        return fp_implies_ld(model, odd), ld_implies_fp(model, even)
    return (fp_implies_ld(model, math.ceil(D)),) if strength_range(model) else ()


def criteria(
    model: Problem, degrees: Iterable[float] | None = None, *, D: float | None = None, bound: float = 2.0
) -> Criteria:
    """FP and LD side by side, and the strength of signal at which each exceeds a bound.

    `log_fp`, `log_ld` and `signal_threshold` define them.

    Parameters
    ----------
    model : Model or OverlapKernel
    degrees : list of float, optional
        By default 2, 4, ..., 128.
    D : float, optional
        The degree of the theorems and of the curves in the strength; by default the middle one of `degrees`.
    bound : float, default 2
        A threshold is where a criterion exceeds this.

    Returns
    -------
    Criteria
        With `deltas`, `log_fp`, `log_ld`, `fp_thresholds` and `ld_thresholds` by degree, and the `theorems`.

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> law = mb.OverlapKernel([0, 0.5, 1], np.log([0.9, 0.09, 0.01]), snr=2.0)
    >>> mb.criteria(law, degrees=[1, 3, 5]).deltas.tolist()
    [0.0, 0.5, 1.0]
    """
    listed = arguments.listed("degrees", DEFAULT_DEGREES if degrees is None else degrees, 1, _MOST_DEGREES)
    grid = np.unique([arguments.real("degrees", degree, 0, MOST_DEGREE) for degree in listed])
    D = float(grid[len(grid) // 2]) if D is None else arguments.real("D", D, 0, MOST_DEGREE)
    kernel, known, bound = kernel_of(model), strength_range(model), arguments.real("bound", bound, 1 + 1e-6, 1e300)
    varied = kernel if isinstance(model, GaussianModel) else model
    thresholds, strengths = np.full((2, len(grid)), np.nan), np.zeros(0)
    if known:
        thresholds = np.array(
            [[signal_threshold(varied, degree, name, bound) for degree in grid] for name in ("FP", "LD")]
        )
        crossings = [signal_threshold(varied, D, name, bound) for name in ("FP", "LD")]
        highest = 1.25 * max(value for value in (getattr(model, known[0]), 1e-3, *crossings) if math.isfinite(value))
        strengths = np.linspace(known[1], min(highest, known[2]), _STRENGTHS)
        strengths = np.unique(np.ceil(strengths)) if known[0] == "samples" else strengths
    return Criteria(
        problem=model, D=D, bound=bound, strength=known[0] if known else None, theorems=_theorems(varied, D),
        all_or_nothing=all_or_nothing(model) if isinstance(model, SparseRegression) else None, degrees=grid,
        deltas=np.array([overlap_threshold(kernel, degree) for degree in grid]),
        log_fp=np.array([log_fp(kernel, degree) for degree in grid]),
        log_ld=np.array([log_ld(kernel, degree) if has_ld(kernel) else np.nan for degree in grid]),
        fp_thresholds=thresholds[0], ld_thresholds=thresholds[1], strengths=strengths,
        log_fp_by_strength=np.array([log_fp(at_strength(varied, one), D) for one in strengths]),
        log_ld_by_strength=np.array([log_ld(at_strength(varied, one), D) for one in strengths]),
    )  # fmt: skip
