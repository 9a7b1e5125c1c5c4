"""Sparse linear regression with a binary signal."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Content, SupportModel
from mcmc_barriers.models.contents.labelled import Names, unlabelled_design
from mcmc_barriers.models.regression_parameters import SparseRegressionParameters
from mcmc_barriers.results.records import Array

if TYPE_CHECKING:
    from chains.space import Space
    from mcmc_barriers.models.readers.files import Data

MOST_SAMPLES = 10**7
LEAST_SIGMA, MOST_SIGMA = 1e-6, 1e6


@dataclass(frozen=True)
class SparseRegression(SparseRegressionParameters, SupportModel):
    """Linear regression whose coefficients are k ones among zeros.

    The model is y = X x* + sigma · w, with independent N(0, 1) entries in X and w, and H(x) = |y - X x|² / (2 sigma²),
    so the Bayes beta is 1. The data are the pair (X, y), with a row of X for each sample. Under the null, y is
    N(0, k + sigma²) and independent of X. The overlap is <x, x*>/(|x| |x*|).

    Parameters
    ----------
    n, k : int
        The number of features, and how many of them have the coefficient 1.
    samples : int
        The number of rows of X.
    sigma : float
        The standard deviation of the noise.
    k_chain : int, optional
        The size of the supports that chains visit; k by default.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> model = mb.SparseRegression(n=3, k=1, samples=2, sigma=0.5)
    >>> instance = model.observe(([[1, 0, 2], [0, 1, 2]], [1, 0]))
    >>> instance.energy([0, 1, 0])
    4.0
    """

    order = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "samples", arguments.whole("samples", self.samples, 1, MOST_SAMPLES))
        object.__setattr__(self, "sigma", arguments.real("sigma", self.sigma, LEAST_SIGMA, MOST_SIGMA))

    @property
    def bayes_beta(self) -> float:
        return 1.0

    @property
    def degree(self) -> int:
        return 2

    @property
    def log_kernel(self) -> Array:
        shared = self.prior.levels
        return np.asarray(self.samples * np.log1p(shared / (self.k - shared + self.sigma**2)))

    @classmethod
    def _implied_by(cls, found: "Data") -> dict[str, Any]:
        _, response = found.data
        return super()._implied_by(found) | {"samples": len(response)}

    def _drawn(self, space: "Space", seed: int, null: bool) -> Content:
        from mcmc_barriers.models.regression_data import drawn

        return drawn(self, space, seed, null)

    def _unlabelled(self, data: Any) -> tuple[Any, Names]:
        return unlabelled_design(data)

    def _observed(self, space: "Space", data: Any) -> Content:
        from mcmc_barriers.models.regression_data import observed

        return observed(self, space, data)


def require_regression(model: object) -> SparseRegression:
    return arguments.of_type("model", model, SparseRegression, "a SparseRegression")
