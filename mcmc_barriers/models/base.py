"""What every model has: a space of states, a planted one, and data that depend on it."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mcmc_barriers import arguments
from mcmc_barriers.models.contents.labelled import Names, unlabelled
from mcmc_barriers.models.levels import Levels, signed_levels, spin_levels, support_levels
from mcmc_barriers.results.records import Array, Record

if TYPE_CHECKING:
    from chains.landscapes.base import Landscape
    from chains.space import Space
    from mcmc_barriers.models.instances import Instance
    from mcmc_barriers.models.readers.files import Data

MOST_SITES = 10**7
MOST_SIGNED = 1000


class Content(NamedTuple):
    """An instance's energy, and a way to get its data."""

    landscape: "Landscape"
    data: Callable[[], Any]
    fingerprint: str = ""
    """Of any functions of the user's, and of what they gave."""


class Model(Record):
    """A uniform prior on spins or on supports, and a law for the data given the planted state."""

    n: int
    order: int
    """The power of the cosine between two states that is their overlap."""
    spins: ClassVar[bool] = True
    signed: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", arguments.whole("n", self.n, 2, MOST_SITES))

    @property
    def bayes_beta(self) -> float:
        """The inverse temperature at which the Gibbs measure is the posterior."""
        raise NotImplementedError

    @property
    def planted_size(self) -> int:
        """|x*|²."""
        return self.n

    @property
    def squared_norm(self) -> int:
        """|x|² of every state that a chain visits."""
        return self.n

    @property
    def log_states(self) -> float:
        """The log of the number of states that a chain can visit."""
        size, signs = self.squared_norm, self.spins or self.signed
        return (
            math.lgamma(self.n + 1)
            - math.lgamma(size + 1)
            - math.lgamma(self.n - size + 1)
            + signs * size * math.log(2)
        )

    @property
    def degree(self) -> int:
        """The degree of H as a polynomial in the state."""
        return self.order

    def _levels(self, size: int) -> Levels:
        return spin_levels(self.n, self.order)

    @cached_property
    def prior(self) -> Levels:
        """The levels between two draws from the prior."""
        return self._levels(self.planted_size)

    @cached_property
    def levels(self) -> Levels:
        """The levels between the planted state and a chain's states."""
        return self.prior if self.squared_norm == self.planted_size else self._levels(self.squared_norm)

    @property
    def log_kernel(self) -> Array:
        """log <L_u, L_v> at each level of `prior`."""
        raise NotImplementedError

    def log_tilt(self, beta: float) -> Array | None:
        """What the annealed potential adds to log μ at each of `levels`; None where it is not defined."""
        at_bayes = math.isclose(beta, self.bayes_beta, rel_tol=1e-6)
        return self.log_kernel if at_bayes and self.levels is self.prior else None

    @property
    def fingerprint(self) -> str:
        """Of any code that defines the model beside its parameters."""
        return ""

    @property
    def no_potential(self) -> str:
        """Why `log_tilt` can be None."""
        return f"the annealed potential of {self} is defined only at beta = {self.bayes_beta:.7g}, and with k_chain = k"

    def relative_error(self, mean_level: Array) -> Array:
        """|x* - E x|² over that of the prior's mean, if the level with x* had this mean under the posterior."""
        if self.levels is not self.prior or self.prior.mirrored:
            raise ValueError(f"the mean squared error needs k_chain = k, and x told apart from -x, unlike in {self}")
        size = self.planted_size
        return np.asarray((size - mean_level) / (size - (not (self.spins or self.signed)) * size**2 / self.n))

    def expand(self, compact: Array) -> Array:
        """States of length n from the engine's form, which lists a support's members."""
        if self.spins:
            return compact.astype(np.int64)
        states = np.zeros((*compact.shape[:-1], self.n), np.int64)
        np.put_along_axis(states, compact >> self.signed, 1 - 2 * (compact & self.signed), axis=-1)
        return states

    @classmethod
    def _implied_by(cls, found: "Data") -> dict[str, Any]:
        """The parameters that need not be given with these data."""
        return {"n": found.n}

    def _drawn(self, space: "Space", seed: int, null: bool) -> Content:
        raise NotImplementedError

    def _unlabelled(self, data: Any) -> tuple[Any, Names]:
        """Plain arrays from the forms that `observe` takes, and any names of the sites."""
        return unlabelled(data)

    def _observed(self, space: "Space", data: Any) -> Content:
        raise NotImplementedError

    def draw(self, seed: int | None = None, *, null: bool = False) -> "Instance":
        """Draw a uniform planted state and data that depend on it.

        Parameters
        ----------
        seed : int, optional
            It fixes both. By default it is fresh, and the instance records it.
        null : bool, default False
            Plant nothing.

        Returns
        -------
        Instance

        Examples
        --------
        >>> import mcmc_barriers as mb
        >>> instance = mb.SparsePCA(n=20, k=3, snr=4.0).draw(seed=1)
        >>> int(instance.signal.sum()), instance.data.shape
        (3, (20, 20))
        """
        from mcmc_barriers.models.instances import DrawnInstance

        return DrawnInstance(self, arguments.seed_or_fresh(seed), arguments.flag("null", null))

    def observe(self, data: Any, signal: ArrayLike | None = None, names: Sequence[str] | None = None) -> "Instance":
        """Make an instance with your own data, which are copied.

        Parameters
        ----------
        data
            In the form that the model describes. Arrays may be pandas tables, SciPy sparse matrices or NetworkX
            graphs, which bring their own names.
        signal : array of length n, optional
            The planted state, or a reference. Overlaps need it.
        names : list of str, optional
            Labels for the sites.

        Returns
        -------
        Instance

        Examples
        --------
        >>> import mcmc_barriers as mb
        >>> instance = mb.SparseSupport(n=3, k=1, snr=0).observe([0.5, 2.0, -1.0], names=["a", "b", "c"])
        >>> instance.energy([0, 1, 0]), instance.names
        (-2.0, ('a', 'b', 'c'))
        """
        from mcmc_barriers.models.instances import ObservedInstance

        return ObservedInstance(self, data, signal, names)


class SupportModel(Model):
    """k of the n sites are planted. Chains run on supports of size `k_chain`, which is k unless it is given."""

    k: int
    k_chain: int | None
    spins = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "signed", arguments.flag("signed", self.signed))
        for name in ("k",) if self.k_chain is None else ("k", "k_chain"):
            size = arguments.whole(name, getattr(self, name), 1, MOST_SIGNED if self.signed else arguments.MOST_STEPS)
            if size >= self.n:
                raise ValueError(f"{name} must be less than n, but {name} = {size} and n = {self.n}")
            object.__setattr__(self, name, size)
        if self.k_chain == self.k:
            object.__setattr__(self, "k_chain", None)

    @property
    def planted_size(self) -> int:
        return self.k

    @property
    def squared_norm(self) -> int:
        return self.k_chain or self.k

    def _levels(self, size: int) -> Levels:
        return (signed_levels if self.signed else support_levels)(self.n, self.k, size, self.order)


def require_model(model: object) -> Model:
    return arguments.of_type("model", model, Model, "a model such as SparsePCA(n=100, k=5, snr=3.0)")
