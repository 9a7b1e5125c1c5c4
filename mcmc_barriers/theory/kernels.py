"""An overlap law with a kernel, which is all that the hardness criteria need to know of a problem."""

import copy
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.contents.arrays import numbers
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.models.levels import SAME_OVERLAP, log_sum, log_sums
from mcmc_barriers.models.regression import SparseRegression
from mcmc_barriers.models.subgraph import PlantedSubgraph
from mcmc_barriers.results.records import Array, Record, array
from mcmc_barriers.theory.series import Series

_SYMMETRIC = 1e-12
"""Log chances of s and -s that are this close, relative to their size, are equal."""
_STRONGEST = 1e60
"""Past any threshold that a model's overlaps can set, and far past what a model may be given."""


@dataclass(frozen=True, eq=False)
class OverlapKernel(Record):
    """A problem given by the law of the overlap s of two draws u and v from its prior, and its kernel <L_u, L_v>.

    The criteria take it in place of a model.

    Parameters
    ----------
    overlaps : list of float
        The values of s. One may be listed more than once, with different kernels.
    log_probs : list of float
        The logs of their chances, which must sum to 1.
    log_kernel : list of float, optional
        log <L_u, L_v> at each.
    snr : float, optional
        In place of `log_kernel`, for a Gaussian additive model. The kernel is then exp(snr² s), and LD is known too.
    name, caveat : str, optional
        What results call the problem, and a note that they print.
    series : Series, optional
        The kernel by degree, which gives LD without `snr`.

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> law = mb.OverlapKernel([0, 1], np.log([0.75, 0.25]), log_kernel=np.log([1, 5]))
    >>> round(mb.log_lo(law, delta=1), 4)  # log(3/4 + 5/4)
    0.6931
    """

    overlaps: Array = array("entry")
    log_probs: Array = array("entry")
    log_kernel: Array | None = array("entry", default=None)
    _: KW_ONLY
    snr: float | None = None
    name: str = "a given overlap law"
    series: Series | None = None
    """The kernel by degree, which gives LD."""
    caveat: str = ""

    def __post_init__(self) -> None:
        if (self.log_kernel is None) == (self.snr is None):
            raise TypeError("give exactly one of log_kernel and snr")
        for name in ("overlaps", "log_probs", "log_kernel")[: 2 + (self.snr is None)]:
            values = numbers(name, getattr(self, name)).astype(float)
            if values.ndim != 1 or values.shape != np.shape(self.overlaps) or not len(values):
                raise ValueError(f"{name} must be a list with one number for each overlap, not of shape {values.shape}")
            if not ((np.abs(values) if name == "overlaps" else values) < np.inf).all():
                raise ValueError(f"{name} has an entry that is NaN or infinite")
            object.__setattr__(self, name, values)
        if abs(total := log_sum(self.log_probs)) > 1e-6:
            raise ValueError(
                f"log_probs must be the logs of chances that sum to 1, but the log of their sum is {total:.3g}"
            )
        if self.snr is not None:
            object.__setattr__(self, "snr", arguments.real("snr", self.snr, 0))

    def __str__(self) -> str:
        return self.name + f" at snr = {self.snr:g}" if self.snr is not None and "snr" not in self.name else self.name

    @property
    def log_terms(self) -> Array:
        """log of each entry's chance times its kernel."""
        return self.log_probs + (self.log_kernel if self.snr is None else self.snr**2 * self.overlaps)

    @cached_property
    def _sizes(self) -> tuple[Array, Array]:
        """The distinct |overlap|, and each entry's place among them."""
        sizes, places = np.unique(np.abs(self.overlaps), return_inverse=True)
        distinct = np.append(True, sizes[1:] > sizes[:-1] * (1 + SAME_OVERLAP))
        return sizes[distinct], (np.cumsum(distinct) - 1)[places]

    def _log_probs_by_size(self, chosen: Array | slice = slice(None)) -> Array:
        sizes, places = self._sizes
        return log_sums(places[chosen], self.log_probs[chosen], len(sizes))

    @cached_property
    def odd_parts(self) -> list[tuple[Array, Array]]:
        """The sizes at which s is likelier than -s, with the log of the excess; then the same the other way round."""
        above, below = (self._log_probs_by_size(side * self.overlaps > 0) for side in (1, -1))
        parts = []
        for more, less in (above, below), (below, above):
            excess = np.flatnonzero(more > less)
            excess = excess[more[excess] - less[excess] > _SYMMETRIC * np.abs(more[excess])]
            parts.append((self._sizes[0][excess], more[excess] + np.log(-np.expm1(less[excess] - more[excess]))))
        return parts

    @cached_property
    def by_size(self) -> tuple[Array, Array]:
        return self._sizes[0], self._log_probs_by_size()


Problem = Model | OverlapKernel


def kernel_of(problem: Problem) -> OverlapKernel:
    if isinstance(problem, OverlapKernel):
        return problem
    model = arguments.of_type("model", problem, Model, "a model or an OverlapKernel")
    prior, series = model.prior, None
    if isinstance(model, GaussianModel):
        return OverlapKernel(prior.overlaps, prior.log_probs, snr=model.snr, name=str(model))
    if isinstance(model, SparseRegression):
        # In each sample, the Hermite polynomials of degree j in y and in X x pair up.
        shares = prior.levels / (model.k + model.sigma**2)
        series = Series(prior.log_probs, np.minimum(shares, 1 - 2.0**-53), np.full(len(prior), model.samples), -1, 2)
    if isinstance(model, PlantedSubgraph):
        edge = (model.p - model.q) ** 2 / (model.q * (1 - model.q))
        series = Series(prior.log_probs, np.full(len(prior), edge), prior.levels * (prior.levels - 1) / 2)
    return OverlapKernel(prior.overlaps, prior.log_probs, model.log_kernel, name=str(model), series=series)


def strength_range(problem: Problem) -> tuple[str, float, float] | None:
    """The argument that sets the strength of the signal, with its least and greatest values."""
    if isinstance(problem, SparseRegression):
        return "samples", 1, _STRONGEST
    if isinstance(problem, PlantedSubgraph):
        return "p", problem.q, 1
    return None if getattr(problem, "snr", None) is None else ("snr", 0, _STRONGEST)


def at_strength(problem: Problem, strength: float) -> Problem:
    """For the criteria alone: the strength need not be one that could be simulated."""
    if not (known := strength_range(problem)):
        raise ValueError(f"{problem} has a fixed kernel, with no strength to vary")
    if isinstance(problem, OverlapKernel):
        # The law of the overlap does not depend on the strength, and is slow to check and to sort.
        _ = problem.by_size, problem.odd_parts
    changed: Problem = copy.copy(problem)
    object.__setattr__(changed, known[0], float(strength))
    return changed
