"""Where chains start, and the record of whether they really started there."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from chains.pool import Pool
from mcmc_barriers import arguments
from mcmc_barriers.measure.budget import Allowance
from mcmc_barriers.measure.scatter import uniform_states
from mcmc_barriers.measure.wells import Equilibration, draw_from_well
from mcmc_barriers.models.contents.labelled import on_sites
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.instances import Instance, require_states
from mcmc_barriers.results.records import Array, Record, array

MOST_CHAINS = 10**8
NOT_EQUILIBRATED = "start not equilibrated"


@dataclass(frozen=True)
class Well(Record):
    """Start each chain from its own draw of the Gibbs measure given |overlap| ≤ max_overlap."""

    max_overlap: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_overlap", arguments.real("max_overlap", self.max_overlap, 0))


@dataclass(frozen=True)
class AtOverlap(Record):
    """Start at the first level with at least this overlap: uniformly, or from the Gibbs measure there."""

    overlap: float
    gibbs: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "overlap", arguments.real("overlap", self.overlap, -1, 1))


@dataclass(frozen=True)
class OnlyIfDrawn:
    """A well for a caller that has another start to fall back on. If the first wells fail, no chain is run."""

    well: Well
    budget: float
    """The caller's whole budget, from which the first wells take their limits."""


class WellOutOfReach(Exception):
    def __init__(self, problem: str, work: float) -> None:
        super().__init__(problem)
        self.work = work


StartLike: TypeAlias = Literal["uniform", "planted"] | Well | AtOverlap | ArrayLike


@dataclass(frozen=True, eq=False)
class Start(Record):
    """How a measurement started. `equilibrated` is false if a Gibbs start could not be drawn."""

    description: str
    well: Well | None = None
    methods: tuple[str, ...] = ()
    """How Gibbs starts were drawn."""
    unequilibrated: int = 0
    """The number of instances on which that failed."""
    reason: str = ""
    states: Array | None = array("chain", "site", default=None)
    well_work: Array | None = array("instance", default=None)
    """The work of each instance's Gibbs starts."""
    shared_runs: int = 0
    """If an instance's chains took their starts from fewer runs of the sampler, the least number of those.

    Chain i then has run i modulo their number, and each run counts as one unit in an interval.
    """

    @property
    def equilibrated(self) -> bool:
        return not self.unequilibrated

    def _derived(self) -> dict[str, bool]:
        return {"equilibrated": self.equilibrated}

    def __str__(self) -> str:
        if not self.equilibrated:
            return f"{self.description}: {NOT_EQUILIBRATED.upper()}"
        methods = f", by {' or '.join(self.methods)}" if self.methods else ""
        shared = f", from {self.shared_runs:,} independent runs" if self.shared_runs else ""
        return self.description + methods + shared


class Started(NamedTuple):
    states: Array
    equilibration: Equilibration | None = None

    @property
    def work(self) -> float:
        return self.equilibration.work if self.equilibration else 0.0

    @property
    def problem(self) -> str:
        return self.equilibration.problem if self.equilibration else ""

    @property
    def units(self) -> Array:
        """For each state, the run that it came from. States from one run are not independent."""
        runs = self.equilibration.runs if self.equilibration else 0
        return np.arange(len(self.states)) % (runs or len(self.states))


class Starter:
    """A checked `start` argument.

    It is the planted state, some given states, or else a range of levels with either uniform or
    Gibbs weights.
    """

    def __init__(self, start: StartLike | OnlyIfDrawn, instance: Instance, chain: Chain) -> None:
        self.beta, levels = chain.beta, instance.model.levels
        self.only_if_drawn = start if isinstance(start, OnlyIfDrawn) else None
        start = start.well if isinstance(start, OnlyIfDrawn) else start
        name = start.strip().lower() if isinstance(start, str) else None
        self.well = start if isinstance(start, Well) else None
        self.levels, self.gibbs, self.planted = range(len(levels)), False, name == "planted"
        self.given: Array | None = None
        if isinstance(start, Well):
            self.levels, self.gibbs = levels.within(start.max_overlap), True
            self.description = f"well up to {levels.describe(self.levels[-1])}"
        elif isinstance(start, AtOverlap):
            first = levels.first_reaching(start.overlap)
            self.levels, self.gibbs = range(first, first + 1), bool(start.gibbs)
            self.description = f"{'Gibbs' if self.gibbs else 'uniform'} at {levels.describe(first)}"
        elif self.planted and levels is not instance.model.prior:
            self.levels, self.planted = self.levels[-1:], False
            self.description = f"uniform at the top, {levels.describe(self.levels[0])}"
        elif name in ("uniform", "planted"):
            self.description = name
        elif np.ndim(np.asarray(start, object)) > 0:
            self.given = require_states(instance.model, "start", on_sites(start, instance.names))
            self.description = "given state"
            if self.given.ndim > 2 or not len(self.given):
                raise ValueError(f"start must be one state, or one for each chain, but its shape is {self.given.shape}")
        else:
            raise ValueError(f"start must be 'uniform', 'planted', a Well, an AtOverlap or a state, not {start!r}")
        if self.given is None and name != "uniform":
            instance.require_signal(f"start={start!r}")
        if self.gibbs:
            chain.require_finite(f"to start from {start!r}")

    def chains(self, chains: int | None, default: int) -> int:
        rows = len(self.given) if self.given is not None and self.given.ndim == 2 else None
        count = arguments.whole("chains", (rows or default) if chains is None else chains, 1, MOST_CHAINS)
        if rows not in (None, count):
            raise ValueError(f"start has {rows} states, but chains = {count}")
        return count

    def goal(self, instance: Instance, target: float | None, energy: float | None) -> tuple[int, float | None]:
        """The checked target: the index of its first level, unless it is an energy."""
        levels = instance.model.levels
        if (target is None) == (energy is None):
            raise TypeError("give exactly one of target and target_energy")
        if target is None:
            return len(levels), arguments.real("target_energy", energy, -1e200, 1e200)
        instance.require_signal("target (unlike target_energy)")
        return levels.passage(self.well.max_overlap, target)[1] if self.well else levels.first_reaching(target), None

    def fixed_states(self, instance: Instance) -> Array | None:
        """Rows of length n, unless the start is random."""
        states = instance.landscape.space.planted if self.planted else self.given
        return None if states is None else np.atleast_2d(states)

    def draw(self, instance: Instance, chains: int, seed: int, pool: Pool, allowance: Allowance) -> Started:
        """Compact states. `allowance` is the work for a Gibbs start."""
        space, levels = instance.landscape.space, instance.model.levels
        if (states := self.fixed_states(instance)) is not None:
            return Started(np.repeat(space.compact(states), chains // len(states), axis=0))
        if self.gibbs:
            return Started(*draw_from_well(instance, self.beta, self.levels, chains, seed, pool, allowance))
        return Started(
            uniform_states(
                space, np.where(levels.matches_in(self.levels), levels.log_by_matches, -np.inf), chains, seed
            )
        )

    def record(self, outcomes: list[Equilibration | None]) -> Start:
        drawn = [outcome for outcome in outcomes if outcome]
        failures, reason = [outcome for outcome in drawn if outcome.problem], ""
        if failures:
            share = f" on {len(failures):,} of {len(outcomes):,} instances" if len(outcomes) > 1 else ""
            reason = (
                f"The well did not equilibrate{share}: {failures[0].problem}. The runs are from a start that is "
                "not known to be the Gibbs measure on the well."
            )
        methods = tuple(sorted({outcome.method for outcome in drawn}))
        work = np.array([outcome.work for outcome in drawn]) if drawn else None
        shared_runs = min((outcome.runs for outcome in drawn if outcome.runs), default=0)
        return Start(self.description, self.well, methods, len(failures), reason, self.given, work, shared_runs)
