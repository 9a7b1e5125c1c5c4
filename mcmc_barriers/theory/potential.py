"""The law of the overlap under the prior, and the annealed potential."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, Result, array
from mcmc_barriers.theory.criteria import threshold_index

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_WELL_DEGREE = 5
_SHALLOWEST_DIP = 1e-9


def dip_depths(values: Array, overlaps: Array) -> Array:
    """How far each level lies under the lower of the peaks on its two sides; zero at negative overlaps."""
    left, right = np.maximum.accumulate(values), np.maximum.accumulate(values[::-1])[::-1]
    return np.where(overlaps >= 0, np.minimum(left, right) - values, 0)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OverlapLaw(Result):
    """The log probability of each overlap between two draws from the prior."""

    model: Model
    levels: Array = array("level")
    overlaps: Array = array("level")
    log_probs: Array = array("level")

    def __str__(self) -> str:
        return text.sections(f"Overlap law of {self.model}", text.by_level(self, {"log probability": self.log_probs}))

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        return layouts.grid(str(self.model), lambda axes: panels.curve(axes, self, self.log_probs, "log μ(ℓ)"))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AnnealedPotential(Result):
    """f = log μ + beta · snr · overlap, or log μ + log kernel at the Bayes beta. A barrier is a dip in f."""

    model: Model
    beta: float
    levels: Array = array("level")
    overlaps: Array = array("level")
    values: Array = array("level")

    @property
    def dip(self) -> int | None:
        """The index of the bottom of the deepest dip, or None where there is none."""
        depths = dip_depths(self.values, self.overlaps)
        return int(depths.argmax()) if depths.max() > _SHALLOWEST_DIP else None

    @property
    def barrier(self) -> float:
        """How far f falls from its highest value below the dip; zero without a dip."""
        return 0.0 if (dip := self.dip) is None else float(self.values[:dip].max() - self.values[dip])

    def describe(self) -> str:
        if (dip := self.dip) is None:
            return "The annealed potential has no dip."
        return f"The annealed potential dips by {self.barrier:.3g} nats, at {self.model.levels.describe(dip)}."

    def __str__(self) -> str:
        title = f"Annealed potential of {self.model} at beta = {self.beta:g}"
        return text.sections(title, text.by_level(self, {"f": self.values}), self.describe())

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        title = f"{self.model}, β = {self.beta:g}"
        return layouts.grid(title, lambda axes: panels.potential(axes, self.model, self.values))


def overlap_law(model: Model) -> OverlapLaw:
    """The hypergeometric or binomial law of the overlap between two draws from the prior.

    The level is ℓ = <u, v> and the overlap is (ℓ / (|u| |v|))^order. For even orders, ℓ and -ℓ are one level.

    Parameters
    ----------
    model : Model

    Returns
    -------
    OverlapLaw
        With the arrays `levels`, `overlaps` and `log_probs`.

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> law = mb.overlap_law(mb.RademacherTensor(n=4, snr=1.0, order=2))
    >>> law.overlaps.tolist(), np.exp(law.log_probs).round(3).tolist()
    ([0.0, 0.25, 1.0], [0.375, 0.5, 0.125])
    """
    levels = require_model(model).prior
    return OverlapLaw(
        model=model, levels=levels.levels.copy(), overlaps=levels.overlaps.copy(), log_probs=levels.log_probs.copy()
    )


def annealed_potential(model: Model, beta: float) -> AnnealedPotential:
    """The log Gibbs mass of each level if the noise were averaged out, up to a constant.

    For a Gaussian model it is f = log μ + beta · snr · s, where μ is the level's share of the states and s is its
    overlap. For regression and subgraphs it is log μ + log <L_u, L_v>. A barrier is a dip in f.

    Parameters
    ----------
    model : Model
    beta : float
        Finite for a Gaussian model. For the others it must be the Bayes beta, and k_chain must be k.

    Returns
    -------
    AnnealedPotential
        With the arrays `levels`, `overlaps` and `values`, the index `dip`, and the `barrier` in nats.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> potential = mb.annealed_potential(mb.SparsePCA(n=1000, k=16, snr=30.0), beta=3.0)
    >>> potential.dip, round(potential.barrier, 2)
    (6, 4.06)
    """
    levels, beta = require_model(model).levels, arguments.real("beta", beta, 0)
    if (tilt := model.log_tilt(beta)) is None:
        raise ValueError(model.no_potential)
    return AnnealedPotential(
        model=model,
        beta=beta,
        levels=levels.levels.copy(),
        overlaps=levels.overlaps.copy(),
        values=levels.log_probs + tilt,
    )


def default_well(model: Model, beta: float, target: float) -> float:
    """The overlap at the bottom of the annealed dip, or δ(5) without one, held below the target."""
    levels, dip = model.levels, None if model.log_tilt(beta) is None else annealed_potential(model, beta).dip
    first, smallest = levels.first_reaching(target), levels.by_size[2]
    if first <= smallest:
        raise ValueError(f"target {target:g} leaves no room for a well: it includes {levels.describe(smallest)}")
    top = smallest + int(threshold_index(levels, DEFAULT_WELL_DEGREE)) if dip is None else dip
    return float(levels.overlaps[min(top, first - 1)])
