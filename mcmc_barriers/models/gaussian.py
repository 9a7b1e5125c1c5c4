"""Gaussian additive models: Y = snr · u(x*) + Z, and H(x) = -<u(x), Y>.

Here u(x) is the order-fold tensor power of x / |x|, and Z has independent N(0, 1) entries.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Content, Model, SupportModel
from mcmc_barriers.models.gaussian_parameters import (
    RademacherTensorParameters,
    SparsePCAParameters,
    SparseSupportParameters,
)
from mcmc_barriers.results.records import Array

if TYPE_CHECKING:
    from chains.space import Space
    from mcmc_barriers.models.readers.files import Data

MOST_ORDER = 12
MOST_SNR = 1e9


class GaussianModel(Model):
    """Its data are Y, of shape (n,) * order."""

    snr: float

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "snr", arguments.real("snr", self.snr, 0, MOST_SNR))
        object.__setattr__(self, "order", arguments.whole("order", self.order, 1, MOST_ORDER))

    @property
    def bayes_beta(self) -> float:
        return self.snr

    @property
    def log_kernel(self) -> Array:
        return self.snr**2 * self.prior.overlaps

    def log_tilt(self, beta: float) -> Array | None:
        return beta * self.snr * self.levels.overlaps if beta <= arguments.MOST_FINITE_BETA else None

    @property
    def no_potential(self) -> str:
        return f"beta must be finite (at most {arguments.MOST_FINITE_BETA:g}) for the annealed potential"

    @classmethod
    def _implied_by(cls, found: "Data") -> dict[str, Any]:
        # No energy depends on the snr.
        return super()._implied_by(found) | {"snr": 0}

    def _drawn(self, space: "Space", seed: int, null: bool) -> Content:
        from mcmc_barriers.models.gaussian_data import drawn

        return drawn(self, space, seed, 0.0 if null else self.snr)

    def _observed(self, space: "Space", data: Any) -> Content:
        from mcmc_barriers.models.gaussian_data import observed

        return observed(self, space, data)


@dataclass(frozen=True)
class SparseSupport(SparseSupportParameters, GaussianModel, SupportModel):
    """A support of k of n sites, seen through a noisy vector.

    The data are Y = snr · x*/√k + Z, with n independent N(0, 1) entries in Z, and H(x) = -<x, Y>/|x|.
    The overlap is <x, x*>/(|x| |x*|).

    Parameters
    ----------
    n, k : int
        The number of sites, and the size of the planted support.
    snr : float
        The signal strength λ, which is also the Bayes beta.
    k_chain : int, optional
        The size of the supports that chains visit; k by default.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> instance = mb.SparseSupport(n=5, k=4, snr=1.0).observe([1.0, 2.0, 3.0, 4.0, 0.0])
    >>> instance.energy([1, 1, 1, 1, 0])
    -5.0
    """

    order = 1


@dataclass(frozen=True)
class SparsePCA(SparsePCAParameters, GaussianModel, SupportModel):
    """A support of k of n sites, with signs if `signed`, seen through a noisy matrix or tensor.

    The data are Y = snr · u(x*) + Z, and H(x) = -<u(x), Y>, where u(x) is the order-fold tensor power of x/|x|.
    All n^order entries of Z are independent N(0, 1), so Y is not symmetric and the noise in H(x) has variance 1.
    The overlap is <u(x), u(x*)>.

    Parameters
    ----------
    n, k : int
        The number of sites, and the size of the planted support.
    snr : float
        The signal strength λ, which is also the Bayes beta.
    order : int, default 2
        The number of axes of Y, from 2 to 12.
    signed : bool, default False
        Whether members are ±1, and not all 1.
    k_chain : int, optional
        The size of the supports that chains visit; k by default.

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> instance = mb.SparsePCA(n=6, k=2, snr=3.0).observe(np.ones((6, 6)), signal=[1, 1, 0, 0, 0, 0])
    >>> round(instance.energy([1, 0, 1, 0, 0, 0]), 6), instance.overlap([1, 0, 1, 0, 0, 0])
    (-2.0, 0.25)
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order == 1:
            raise ValueError("order must be at least 2; the model of order 1 is SparseSupport")

    @classmethod
    def _implied_by(cls, found: "Data") -> dict[str, Any]:
        # A vector is then refused for its shape.
        return super()._implied_by(found) | {"order": max(found.data.ndim, 2)}


@dataclass(frozen=True)
class RademacherTensor(RademacherTensorParameters, GaussianModel):
    """n signs, seen through a noisy vector, matrix or tensor.

    The data are Y = snr · u(x*) + Z, and H(x) = -<u(x), Y>, where u(x) is the order-fold tensor power of x/√n.
    All n^order entries of Z are independent N(0, 1), so the noise in H(x) has variance 1. Physics papers give it
    the variance n/2: multiply their beta and λ by √(n/2). The overlap is (<x, x*>/n)^order.

    Parameters
    ----------
    n : int
        The number of spins.
    snr : float
        The signal strength λ, which is also the Bayes beta. At zero this is a pure spin glass.
    order : int, default 3
        The number of axes of Y, from 1 to 12. At an even order, x and -x are one level.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> instance = mb.RademacherTensor(n=8, snr=2.0).draw(seed=0)
    >>> instance.data.shape, instance.overlap(-instance.signal)
    ((8, 8, 8), -1.0)
    """

    @classmethod
    def _implied_by(cls, found: "Data") -> dict[str, Any]:
        return super()._implied_by(found) | {"order": max(found.data.ndim, 1)}
