"""Where chains start, and the record of whether they really started there."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from chains.pool import Pool
from mcmc_barriers import arguments
from mcmc_barriers.measure.wells import Equilibration, draw_from_well, uniform_states
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.instances import Instance, require_states
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.results.records import Array, Record, array

MOST_CHAINS = 10**8
NOT_EQUILIBRATED = "start not equilibrated"


@dataclass(frozen=True)
class Well(Record):
    """Start each chain from its own draw of the Gibbs measure given |overlap| ≤ max_overlap."""

    max_overlap: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_overlap", arguments.real("max_overlap", self.max_overlap, 0))


StartLike: TypeAlias = Literal["uniform", "planted"] | Well | ArrayLike


@dataclass(frozen=True, eq=False)
class Start(Record):
    """How a measurement started. `equilibrated` is false if a well could not be drawn from."""

    description: str
    well: Well | None = None
    unequilibrated: int = 0
    """The number of instances whose well did not equilibrate."""
    reason: str = ""
    states: Array | None = array("chain", "site", default=None)

    @property
    def equilibrated(self) -> bool:
        return not self.unequilibrated

    def _derived(self) -> dict[str, bool]:
        return {"equilibrated": self.equilibrated}

    def __str__(self) -> str:
        return self.description if self.equilibrated else f"{self.description}: {NOT_EQUILIBRATED.upper()}"


class Started(NamedTuple):
    states: Array
    equilibration: Equilibration | None = None

    @property
    def work(self) -> float:
        return self.equilibration.work if self.equilibration else 0.0


class Starter:
    """A checked `start` argument. `rows` is the number of chains, where a state was given for each."""

    def __init__(self, start: StartLike, instance: Instance, chain: Chain) -> None:
        self._chain, self._levels = chain, instance.model.levels
        self.well = start if isinstance(start, Well) else None
        self._name = start.strip().lower() if isinstance(start, str) else None
        self._given: Array | None = None
        self.rows: int | None = None
        if isinstance(start, Well):
            instance.require_signal("a Well")
            self._inside = self._levels.within(start.max_overlap)
            if np.isinf(chain.beta):
                raise ValueError("beta must be finite to start from a Well")
        elif self._name == "planted":
            instance.require_signal("start='planted'")
        elif self._name is None and np.ndim(np.asarray(start, object)) > 0:
            self._given = require_states(instance.model, "start", start)
            if self._given.ndim > 2 or not len(self._given):
                raise ValueError(
                    f"start must be one state, or one for each chain, but its shape is {self._given.shape}"
                )
            self.rows = len(self._given) if self._given.ndim == 2 else None
        elif self._name != "uniform":
            raise ValueError(f"start must be 'uniform', 'planted', a Well or a state, not {start!r}")

    def chains(self, chains: int | None, default: int) -> int:
        count = arguments.whole("chains", (self.rows or default) if chains is None else chains, 1, MOST_CHAINS)
        if self.rows not in (None, count):
            raise ValueError(f"start has {self.rows} states, but chains = {count}")
        return count

    def draw(self, instance: Instance, chains: int, seed: int, pool: Pool, allowance: float) -> Started:
        """Compact states. `allowance` is the most work to spend on finding out how a well mixes."""
        space = instance.landscape.space
        if self.well:
            return Started(*draw_from_well(instance, self._chain.beta, self._inside, chains, seed, pool, allowance))
        if self._name == "uniform":
            return Started(uniform_states(space, self._levels.log_by_matches, chains, seed, Purpose.START))
        states = space.compact(np.atleast_2d(space.planted if self._given is None else self._given))
        return Started(np.repeat(states, chains // len(states), axis=0))

    def record(self, outcomes: list[Equilibration | None]) -> Start:
        if not self.well:
            return Start(self._name or "given state", states=self._given)
        failures = [outcome for outcome in outcomes if outcome and outcome.problem]
        share = f" on {len(failures):,} of {len(outcomes):,} instances" if len(outcomes) > 1 else ""
        reason = (
            f"The well did not equilibrate{share}: {failures[0].problem}. The runs are from a start that is not "
            "the Gibbs measure on the well. A larger budget may help, unless the noise has frozen."
            if failures
            else ""
        )
        return Start(f"well up to {self._levels.describe(self._inside[-1])}", self.well, len(failures), reason)
