"""The local chains that users name. One step is one proposal, accepted or not."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import ClassVar

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Model
from mcmc_barriers.results.records import Array, Record

MOST_RADIUS = 32


class Rule(Enum):
    """The chance of accepting a proposal. The engine's own form of each is in `chains/rules.py`."""

    METROPOLIS = "min(1, exp(-beta ΔH))"
    GLAUBER = "1 / (1 + exp(beta ΔH))"


_LOG_ACCEPTANCE: dict[Rule, Callable[[Array], Array]] = {
    Rule.METROPOLIS: lambda log_odds: np.minimum(0, log_odds),
    Rule.GLAUBER: lambda log_odds: -np.logaddexp(0, -log_odds),
}


class Sampler(Record):
    """A local chain, or a schedule of temperatures for one."""

    outside_bounds: ClassVar[str] = ""
    """Why no barrier bound covers it; empty if they do."""

    @property
    def local(self) -> "Chain":
        """The chain that makes the moves, at the last or coldest temperature."""
        raise NotImplementedError


class Chain(Sampler):
    """A reversible chain that flips spins, or swaps members of a support for non-members.

    A subclass names its `rule`. The engine, the exact solver and the bounds all follow that one name.
    """

    rule: ClassVar[Rule]
    beta: float
    radius: int

    def __init_subclass__(cls) -> None:
        if not isinstance(getattr(cls, "rule", None), Rule):
            raise TypeError(f"{cls.__name__} must name its rule, as in rule = Rule.METROPOLIS")
        for method in "scaled", "log_acceptance", "log_acceptance_of_odds":
            if getattr(cls, method) is not getattr(Chain, method):
                raise TypeError(f"{cls.__name__} cannot override {method}, which the engine never calls; add a Rule")
        super().__init_subclass__()

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", arguments.real("beta", self.beta, 0))
        object.__setattr__(self, "radius", arguments.whole("radius", self.radius, 1, MOST_RADIUS))

    @property
    def local(self) -> "Chain":
        return self

    def require_finite(self, purpose: str) -> None:
        if self.beta > (most := arguments.MOST_FINITE_BETA):
            raise ValueError(f"beta must be finite (at most {most:g}) {purpose}, not {self.beta}")

    def require_room(self, model: Model) -> None:
        size = model.squared_norm
        if self.radius > (most := model.n // 2 if model.spins else min(size, model.n - size)):
            raise ValueError(f"radius must be at most {most} on {model}, not {self.radius}")

    def resamples(self, model: Model) -> bool:
        """Whether a step draws among many states by their weights, in place of trying one."""
        return False

    def reach(self, model: Model) -> int:
        """The most levels that one move can cross."""
        return self.radius * (1 + model.signed)

    def tries_single_levels(self, model: Model) -> bool:
        """Whether each step tries one uniform neighbour, at most a level away."""
        return self.reach(model) == 1 and not self.resamples(model)

    def locality(self, model: Model) -> float:
        """Δ: the furthest that one move takes u(x)."""
        self.require_room(model)
        reverses = model.spins or (model.signed and self.resamples(model))
        cosines = [1 - self.radius * lost / model.squared_norm for lost in (1 + model.spins, 1 + reverses)]
        return math.sqrt(2 * (1 - min(cosine**model.order for cosine in cosines)))

    def scaled(self, change: Array | float) -> Array:
        """beta times a change in energy; no change stays zero at an infinite beta."""
        with np.errstate(over="ignore"):
            return np.multiply(self.beta, change, out=np.zeros(np.shape(change)), where=np.not_equal(change, 0))

    def log_acceptance(self, change: Array) -> Array:
        """The log chance of accepting a proposal that changes the energy by this much."""
        return self.log_acceptance_of_odds(-self.scaled(change))

    def log_acceptance_of_odds(self, log_odds: Array) -> Array:
        """The same from the log ratio of the two states' Gibbs weights."""
        return _LOG_ACCEPTANCE[self.rule](log_odds)


@dataclass(frozen=True)
class Metropolis(Chain):
    """Proposes a uniform flip or swap, and accepts it with probability min(1, exp(-beta ΔH)).

    One step is one proposal, accepted or not.

    Parameters
    ----------
    beta : float
        The inverse temperature, from 0 to inf. The stationary law is ν(x) ∝ exp(-beta H(x)).
    radius : int, default 1
        A step draws j uniformly from 1 to `radius`, and proposes j disjoint flips or swaps at once.

    Examples
    --------
    With a flat energy every proposal is accepted, and here one in four goes to the target.

    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> flat = mb.SparseSupport(n=5, k=1, snr=0).observe(np.zeros(5), signal=[1, 0, 0, 0, 0])
    >>> round(mb.exact(flat, mb.Metropolis(beta=1.0)).mean_hitting_time(1, start=mb.AtOverlap(0)), 6)
    4.0
    """

    beta: float
    radius: int = 1
    rule = Rule.METROPOLIS


@dataclass(frozen=True)
class Glauber(Chain):
    """Proposes a uniform flip or swap, and accepts it with probability 1 / (1 + exp(beta ΔH)).

    One step is one proposal, accepted or not.

    Parameters
    ----------
    beta : float
        The inverse temperature, from 0 to inf. The stationary law is ν(x) ∝ exp(-beta H(x)).
    radius : int, default 1
        A step draws j uniformly from 1 to `radius`, and proposes j disjoint flips or swaps at once.

    Examples
    --------
    With a flat energy half of the proposals are accepted, and here one in four goes to the target.

    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> flat = mb.SparseSupport(n=5, k=1, snr=0).observe(np.zeros(5), signal=[1, 0, 0, 0, 0])
    >>> round(mb.exact(flat, mb.Glauber(beta=1.0)).mean_hitting_time(1, start=mb.AtOverlap(0)), 6)
    8.0
    """

    beta: float
    radius: int = 1
    rule = Rule.GLAUBER


@dataclass(frozen=True)
class HeatBath(Chain):
    """Drops a uniform member, and draws its replacement from all free places and signs in proportion to ν.

    The place that it left is among those. One step is one such draw. On spins it is `Glauber`.

    Parameters
    ----------
    beta : float
        The inverse temperature, from 0 to inf. The stationary law is ν(x) ∝ exp(-beta H(x)).

    Examples
    --------
    With a flat energy each of these five places is as likely as another.

    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> flat = mb.SparseSupport(n=5, k=1, snr=0).observe(np.zeros(5), signal=[1, 0, 0, 0, 0])
    >>> round(mb.exact(flat, mb.HeatBath(beta=1.0)).mean_hitting_time(1, start=mb.AtOverlap(0)), 6)
    5.0
    """

    beta: float
    radius = 1
    rule = Rule.GLAUBER

    def resamples(self, model: Model) -> bool:
        return not model.spins


def require_sampler(chain: object, model: Model) -> Sampler:
    sampler = arguments.of_type("chain", chain, Sampler, "a chain such as Metropolis(beta=1.0)")
    sampler.local.require_room(model)
    return sampler


def require_chain(chain: object, model: Model) -> Chain:
    if not isinstance(sampler := require_sampler(chain, model), Chain):
        raise TypeError(
            f"chain must run at one temperature here, as Metropolis(beta=1.0) does; {sampler.outside_bounds}"
        )
    return sampler
