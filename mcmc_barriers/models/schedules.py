"""Local chains at more than one temperature: annealing and parallel tempering."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.dynamics import Chain, Sampler

DEFAULT_STAGES, MOST_STAGES = 100, 10**4
MOST_REPLICAS = 256
_MOST_SHOWN = 4


class _Schedule(Sampler):
    chain: Chain
    betas: tuple[float, ...] | None

    def _check(self, most: int) -> None:
        arguments.of_type("chain", self.chain, Chain, "a chain at one temperature, such as Metropolis(beta=1.0)")
        if self.betas is not None:
            listed = arguments.listed("betas", self.betas, 1, most)
            object.__setattr__(self, "betas", tuple(arguments.real("betas", beta, 0) for beta in listed))

    @property
    def local(self) -> Chain:
        return self.chain

    @property
    def beta(self) -> float:
        return self.chain.beta

    def __str__(self) -> str:
        def shown(value: Any) -> str:
            if not isinstance(value, tuple):
                return str(value)
            if len(value) > _MOST_SHOWN:
                return f"<{len(value)} from {value[0]:.3g} to {value[-1]:.3g}>"
            return f"[{', '.join(f'{beta:.3g}' for beta in value)}]"

        values = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        rest = "".join(f", {name}={shown(value)}" for name, value in values.items() if value is not None)
        return f"{type(self).__name__}({self.chain}{rest})"


@dataclass(frozen=True)
class Annealing(_Schedule):
    """Passes through `betas` in `steps` proposals, and then runs `chain` at its own beta.

    Parameters
    ----------
    chain : Metropolis, Glauber or HeatBath
        It makes the moves at every stage.
    steps : int
        The length of the schedule. Each of `betas` is held for steps // len(betas) proposals.
    betas : list of float, optional
        By default they rise evenly from zero in 100 stages, or in `steps` stages if that is fewer.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> schedule = mb.Annealing(mb.Metropolis(2.0), steps=3000, betas=[0.0, 0.5, 1.0])
    >>> schedule.stages, schedule.hold
    ((0.0, 0.5, 1.0, 2.0), 1000)
    """

    chain: Chain
    steps: int
    betas: tuple[float, ...] | None = None
    outside_bounds = "annealing has no stationary law"

    def __post_init__(self) -> None:
        self._check(MOST_STAGES)
        object.__setattr__(self, "steps", arguments.whole("steps", self.steps, len(self.betas) if self.betas else 1))
        if self.betas is None:
            self.chain.require_finite("to anneal evenly towards it")

    @property
    def stages(self) -> tuple[float, ...]:
        """Every beta in turn, the chain's own last."""
        if self.betas:
            return (*self.betas, self.beta)
        return tuple(np.linspace(0, self.beta, min(DEFAULT_STAGES, self.steps) + 1).tolist())

    @property
    def hold(self) -> int:
        return self.steps // (len(self.stages) - 1)


@dataclass(frozen=True)
class Tempering(_Schedule):
    """Replicas of `chain` at each of `betas` and at its own, which exchange states with their neighbours.

    Steps are counted over all replicas. A trace follows the coldest, and a hit by any replica counts.

    Parameters
    ----------
    chain : Metropolis, Glauber or HeatBath
        It makes every replica's moves. Its beta, which must be finite, is the coldest.
    betas : list of float, optional
        Without them, a measurement tunes the temperatures first and records them in its result.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> mb.Tempering(mb.Metropolis(2.0), betas=[1.0, 0.5]).betas
    (0.5, 1.0, 2.0)
    """

    chain: Chain
    betas: tuple[float, ...] | None = None
    outside_bounds = "an exchange of replicas is not a local move"

    def __post_init__(self) -> None:
        self._check(MOST_REPLICAS)
        self.chain.require_finite("for tempering")
        if self.betas is not None:
            if max(self.betas) > self.beta:
                raise ValueError(f"betas must be at most the chain's beta, {self.beta:g}, not {max(self.betas):g}")
            object.__setattr__(self, "betas", tuple(sorted({*self.betas, self.beta})))
        if not self.beta or self.betas == (self.beta,):
            raise ValueError("tempering needs at least two different betas")
