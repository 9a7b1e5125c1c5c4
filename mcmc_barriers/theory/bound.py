"""What every bound on a hitting time has in common."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEAST_CHANCE = np.finfo(float).tiny
"""A chance that underflows is rounded up to this, so that a bound stays one."""


def require_times(t: ArrayLike) -> Array:
    times = np.asarray(t, float)
    if not (times >= 0).all():
        raise ValueError(f"t must be at least 0, not {times[~(times >= 0)][0]}")
    return times


def outside_gaussian_bounds(model: Model, chain: Sampler) -> str:
    """Why the bounds that average over Gaussian noise do not cover this problem; empty if they do."""
    return (
        chain.outside_bounds if isinstance(model, GaussianModel) else "it is proved for Gaussian additive models only"
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Bound(Result):
    """An upper bound on Pr(τ ≤ t).

    `applies` says whether its hypotheses hold, `vacuous` whether it shows no barrier even so, and
    `reason` why.
    """

    name: ClassVar[str]
    model: Model
    chain: Sampler
    applies: bool
    vacuous: bool
    reason: str
    covered: bool = True
    """False for a model or a chain that it is not about. It then has no figures."""

    def _cdf(self, log_times: Array) -> Array:
        raise NotImplementedError

    def _rows(self) -> list[tuple[str, str]]:
        raise NotImplementedError

    @property
    def log_median(self) -> float:
        """The log of the steps up to which the bound is at most 1/2; -inf if it never is."""
        raise NotImplementedError

    def cdf(self, t: ArrayLike) -> Any:
        """The bound at t steps: a float for a number, an array for an array."""
        with np.errstate(divide="ignore"):
            log_times = np.log(np.clip(require_times(t), 0, np.finfo(float).max))
        values = np.minimum(self._cdf(log_times.ravel()) if self.applies else np.ones(log_times.size), 1)
        values = values.reshape(log_times.shape)
        return values if values.ndim else float(values)

    def beside(self, proposal: "Bound") -> Self:
        """This bound, marked vacuous if its least median is no greater than that of the proposal bound."""
        if self.vacuous or not self.applies or self.log_median > proposal.log_median:
            return self
        if self.log_median < 0:
            return replace(self, vacuous=True, reason="it passes 1/2 within one step, so it shows no barrier")
        steps = text.from_log(proposal.log_median)
        reason = f"it shows no barrier: the proposals alone put the median at {steps} or more"
        return replace(self, vacuous=True, reason=reason)

    @property
    def status(self) -> str:
        return "does not apply" if not self.applies else "vacuous" if self.vacuous else "informative"

    @property
    def claim(self) -> str:
        return f"median ≥ {text.from_log(self.log_median)}" if self.log_median >= 0 else "no limit on the median"

    def _derived(self) -> dict[str, Any]:
        return {"log_median": self.log_median}

    def __str__(self) -> str:
        title = f"{self.name} for {self.chain} on {self.model}"
        return text.sections(title, text.table([*(self._rows() if self.covered else ()), (self.status, self.reason)]))

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        return layouts.grid(f"{self.model}\n{self.chain}", lambda axes: panels.bounds_alone(axes, [self]))
