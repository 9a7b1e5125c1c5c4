"""The chains that users name. One step is one proposal, accepted or not."""

from dataclasses import dataclass

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.results.records import Array, Record

MOST_FINITE_BETA = 1e12


@dataclass(frozen=True)
class Chain(Record):
    """Proposes to flip one uniform spin, or to swap a uniform member for a uniform non-member."""

    beta: float
    radius: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", arguments.real("beta", self.beta, 0))
        object.__setattr__(self, "radius", arguments.whole("radius", self.radius, 1, 1))

    def require_finite(self, purpose: str) -> None:
        if self.beta > MOST_FINITE_BETA:
            raise ValueError(f"beta must be finite (at most {MOST_FINITE_BETA:g}) {purpose}, not {self.beta}")

    def scaled(self, change: Array | float) -> Array:
        """beta times a change in energy; no change stays zero at an infinite beta."""
        with np.errstate(over="ignore"):
            return np.multiply(self.beta, change, out=np.zeros(np.shape(change)), where=np.not_equal(change, 0))

    def log_acceptance(self, change: Array) -> Array:
        """The log chance of accepting a proposal that changes the energy by this much."""
        raise NotImplementedError


@dataclass(frozen=True)
class Metropolis(Chain):
    """Accepts with probability min(1, exp(-beta ΔH)), for beta from 0 to infinity."""

    def log_acceptance(self, change: Array) -> Array:
        return -np.maximum(0, self.scaled(change))


@dataclass(frozen=True)
class Glauber(Chain):
    """Accepts with probability 1 / (1 + exp(beta ΔH)), for beta from 0 to infinity."""

    def log_acceptance(self, change: Array) -> Array:
        return -np.logaddexp(0, self.scaled(change))


def require_chain(chain: object) -> Chain:
    return arguments.of_type("chain", chain, Chain, "a chain such as Metropolis(beta=1.0)")
