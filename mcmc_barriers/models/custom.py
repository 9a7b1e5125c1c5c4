"""Models whose energy the user writes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Content, Model, SupportModel
from mcmc_barriers.models.contents.labelled import Names, dense
from mcmc_barriers.models.fingerprints import fingerprint
from mcmc_barriers.results.records import Array

if TYPE_CHECKING:
    from chains.space import Space

Function = Callable[..., Any] | str
"""A model that was loaded from a file has only the names of its functions."""

_MOST_COST = 1e10
"""Ten seconds a step."""


class IrreproducibleError(ValueError):
    """Measurements draw an instance again whenever they return to it, so it must come out the same."""


class CustomModel(Model):
    """What `CustomSupports` and `CustomSpins` share. Its data follow the other arguments of its functions."""

    energy: Function
    change: Function | None
    simulate: Function | None
    posterior_beta: float
    cost: float | None
    needles: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "order", arguments.whole("order", self.order, 1, 2 if self.spins else 1))
        object.__setattr__(self, "posterior_beta", arguments.real("posterior_beta", self.posterior_beta, 0))
        object.__setattr__(self, "needles", arguments.flag("needles", self.needles))
        if self.cost is not None:
            object.__setattr__(self, "cost", arguments.real("cost", self.cost, 1, _MOST_COST))
        for name in "energy", "change", "simulate":
            function = getattr(self, name)
            if not (callable(function) or isinstance(function, str) or (function is None and name != "energy")):
                raise TypeError(f"{name} must be a function, not {type(function).__name__}")

    @property
    def bayes_beta(self) -> float:
        return self.posterior_beta

    @property
    def fingerprint(self) -> str:
        """Its code, and what one instance comes to, which also shows any other object or file that it reads."""
        first, second = (self.draw(0).fingerprint for _ in range(2))
        if first != second:
            raise IrreproducibleError(
                "simulate gave other data for the same seed; take all random numbers from its generator"
            )
        stated = [(self.cost, self.needles)] if self.cost or not self.needles else []
        return fingerprint(self.simulate, first, *stated)

    @property
    def degree(self) -> int:
        return 4  # Only first guesses use it.

    @property
    def log_kernel(self) -> Array:
        raise ValueError("a custom model has no known kernel; give yours to an OverlapKernel")

    def log_tilt(self, beta: float) -> None:
        return None

    @property
    def no_potential(self) -> str:
        return "a custom model has no annealed potential"

    def _drawn(self, space: "Space", seed: int, null: bool) -> Content:
        from mcmc_barriers.models.custom_data import drawn

        return drawn(self, space, seed, null)

    def _unlabelled(self, data: Any) -> tuple[Any, Names]:
        # Only the user's functions know which axis of their data runs over the sites.
        return tuple(map(dense, data)) if isinstance(data, tuple) else dense(data), None

    def _observed(self, space: "Space", data: Any) -> Content:
        from mcmc_barriers.models.custom_data import observed

        return observed(self, space, data)


@dataclass(frozen=True)
class CustomSupports(CustomModel, SupportModel):
    """A model on supports of k of n sites, with an energy that you write and Numba compiles.

    Its data are an array or a tuple of arrays. The overlap is <x, x*>/(|x| |x*|).

    Parameters
    ----------
    n, k : int
        The number of sites, and the size of the planted support.
    energy : function
        `energy(members, *data)` is H of a support, given as an int32 array in any order.
    change : function, optional
        `change(members, leaving, entering, *data)` is what one swap would add to H.
    simulate : function, optional
        `simulate(generator, signal)` returns data for a planted state, or for the null if `signal` is None.
        Without it the model cannot be drawn.
    posterior_beta : float, default 1
        The beta at which the Gibbs measure is the posterior.
    cost : float, optional
        About how many nanoseconds one call of `change` takes, or of `energy` if there is no `change`. Budgets are
        counted with it. Without it they rest on a guess from the size of the data.
    needles : bool, default True
        False is your word that no deep state is made by three or more sites while no one or two of them point to
        it. No search can rule that out, so without your word an equilibrium result is reliable only where the
        states can be enumerated.
    k_chain : int, optional
        The size of the supports that chains visit; k by default.

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> def energy(members, weights):
    ...     return -weights[members].sum()
    >>> instance = mb.CustomSupports(n=4, k=2, energy=energy).observe(np.array([1.0, 2.0, 4.0, 8.0]))
    >>> instance.energy([1, 0, 1, 0])
    -5.0
    """

    n: int
    k: int
    energy: Function
    change: Function | None = None
    simulate: Function | None = None
    posterior_beta: float = field(default=1.0, kw_only=True)
    cost: float | None = field(default=None, kw_only=True, repr=False)
    needles: bool = field(default=True, kw_only=True, repr=False)
    k_chain: int | None = field(default=None, kw_only=True)
    order = 1


@dataclass(frozen=True)
class CustomSpins(CustomModel):
    """A model on n signs, with an energy that you write and Numba compiles.

    Its data are an array or a tuple of arrays. The overlap is (<x, x*>/n)^order.

    Parameters
    ----------
    n : int
        The number of spins.
    energy : function
        `energy(spins, *data)` is H of an int8 array of signs.
    change : function, optional
        `change(spins, site, *data)` is what one flip would add to H.
    simulate : function, optional
        `simulate(generator, signal)` returns data for a planted state, or for the null if `signal` is None.
        Without it the model cannot be drawn.
    posterior_beta : float, default 1
        The beta at which the Gibbs measure is the posterior.
    cost : float, optional
        About how many nanoseconds one call of `change` takes, or of `energy` if there is no `change`. Budgets are
        counted with it. Without it they rest on a guess from the size of the data.
    needles : bool, default True
        False is your word that no deep state is made by three or more sites while no one or two of them point to
        it. No search can rule that out, so without your word an equilibrium result is reliable only where the
        states can be enumerated.
    order : {1, 2}, default 1
        With 2, x and -x are one level, and must have the same energy.

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> def energy(spins, fields):
    ...     return -(spins * fields).sum()
    >>> instance = mb.CustomSpins(n=3, energy=energy).observe(np.array([1.0, 2.0, 4.0]))
    >>> instance.energy([1, -1, 1])
    -3.0
    """

    n: int
    energy: Function
    change: Function | None = None
    simulate: Function | None = None
    posterior_beta: float = field(default=1.0, kw_only=True)
    cost: float | None = field(default=None, kw_only=True, repr=False)
    needles: bool = field(default=True, kw_only=True, repr=False)
    order: int = field(default=1, kw_only=True)
