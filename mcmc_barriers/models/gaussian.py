"""Gaussian additive models: Y = snr · u(x*) + Z, and H(x) = -<u(x), Y>.

Here u(x) is the order-fold tensor power of x / |x|, and Z has independent N(0, 1) entries.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mcmc_barriers import arguments
from mcmc_barriers.models.levels import Levels, spin_levels, support_levels
from mcmc_barriers.results.records import Array, Record

if TYPE_CHECKING:
    from mcmc_barriers.models.instances import Instance

MOST_SITES = 10**7
MOST_ORDER = 12
MOST_SNR = 1e9


class Model(Record):
    """A prior on states, and a law for the data given the planted state."""

    n: int
    snr: float
    order: int
    spins: ClassVar[bool]

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", arguments.whole("n", self.n, 2, MOST_SITES))
        object.__setattr__(self, "snr", arguments.real("snr", self.snr, 0, MOST_SNR))
        object.__setattr__(self, "order", arguments.whole("order", self.order, 1, MOST_ORDER))

    @property
    def bayes_beta(self) -> float:
        """The inverse temperature at which the Gibbs measure is the posterior."""
        return self.snr

    @property
    def squared_norm(self) -> int:
        """|x|² of every state."""
        raise NotImplementedError

    @property
    def levels(self) -> Levels:
        raise NotImplementedError

    @property
    def locality(self) -> float:
        """Δ: how far one move takes u(x)."""
        shared = 1 - (2 if self.spins else 1) / self.squared_norm
        return math.sqrt(2 * (1 - shared**self.order))

    def expand(self, compact: Array) -> Array:
        """States of length n from the engine's form, which lists a support's members."""
        if self.spins:
            return compact.astype(np.int64)
        states = np.zeros((*compact.shape[:-1], self.n), np.int64)
        np.put_along_axis(states, compact, 1, axis=-1)
        return states

    def draw(self, seed: int | None = None) -> "Instance":
        """A uniform planted state and fresh noise, both fixed by the seed. Nothing large is stored."""
        from mcmc_barriers.models.instances import DrawnInstance

        return DrawnInstance(self, arguments.seed_or_fresh(seed))

    def observe(self, data: ArrayLike, signal: ArrayLike | None = None) -> "Instance":
        """An instance with your own Y, of shape (n,) * order. Overlaps need the planted `signal`."""
        from mcmc_barriers.models.instances import ObservedInstance

        return ObservedInstance(self, data, signal)


class _SparseModel(Model):
    k: int
    spins = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "k", arguments.whole("k", self.k))
        if self.k >= self.n:
            raise ValueError(f"k must be less than n, but k = {self.k} and n = {self.n}")

    @property
    def squared_norm(self) -> int:
        return self.k

    @cached_property
    def levels(self) -> Levels:
        return support_levels(self.n, self.k, self.order)


@dataclass(frozen=True)
class SparseSupport(_SparseModel):
    """A support of k of n sites, seen through a noisy vector."""

    n: int
    k: int
    snr: float
    order = 1


@dataclass(frozen=True)
class SparsePCA(_SparseModel):
    """A support of k of n sites, seen through a noisy matrix or tensor."""

    n: int
    k: int
    snr: float
    order: int = 2
    signed: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order == 1:
            raise ValueError("order must be at least 2; the model of order 1 is SparseSupport")
        if self.signed:
            raise ValueError("signed must be False: only supports of zeros and ones are available")


@dataclass(frozen=True)
class RademacherTensor(Model):
    """n signs, seen through a noisy vector, matrix or tensor."""

    n: int
    snr: float
    order: int = 3
    spins = True

    @property
    def squared_norm(self) -> int:
        return self.n

    @cached_property
    def levels(self) -> Levels:
        return spin_levels(self.n, self.order)


def require_model(model: object) -> Model:
    return arguments.of_type("model", model, Model, "a model such as SparsePCA(n=100, k=5, snr=3.0)")
