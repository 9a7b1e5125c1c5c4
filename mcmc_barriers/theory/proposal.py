"""The proposal bound: how soon the target could be reached if the energy never stood in the way."""

import functools
import math
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.dynamics import Sampler, require_sampler
from mcmc_barriers.models.proposals import log_climbs
from mcmc_barriers.models.schedules import Tempering
from mcmc_barriers.results.records import Array
from mcmc_barriers.theory.bound import Bound
from mcmc_barriers.theory.pure_birth import PureBirth

_ROUNDING = 1 + 1e-13
"""A whole number of steps must survive its logarithm."""
_MOST_STEPS = 1e100


@runtime_checkable
class _Well(Protocol):
    @property
    def max_overlap(self) -> float: ...


@runtime_checkable
class _AtOverlap(Protocol):
    @property
    def overlap(self) -> float: ...


def _start_law(model: Model, start_level: int | None, first: int) -> Array:
    """The chance of each level short of `first`, and then that of all the others."""
    if start_level is None:
        chances = np.exp(model.levels.log_probs)
        return np.append(chances[:first], chances[first:].sum())
    return np.asarray(np.arange(first + 1) == min(start_level, first), float)


def _climber(model: Model, start_level: int | None, first: int) -> PureBirth:
    return PureBirth(np.exp(log_climbs(model)[0][:first]), _start_law(model, start_level, first))


@functools.lru_cache(maxsize=64)
def _climbing_median(model: Model, start_level: int | None, first: int) -> int:
    """It is the same at every temperature, and every other bound asks for it."""
    return _climber(model, start_level, first).median()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ProposalBound(Bound):
    """The law of the time that a chain would take if it accepted every proposal to go up, and no other.

    For moves that can skip levels, and for the heat bath, it is the length of the shortest path.
    """

    name = "proposal bound"
    target: float
    start_level: int | None
    """The index of the level from which the chain climbs; None for a uniform start."""

    @property
    def _first(self) -> int:
        return self.model.levels.first_reaching(self.target)

    @property
    def _within(self) -> Array:
        """The chance that the start lies within 0, 1, 2, ... levels of the target."""
        return np.cumsum(_start_law(self.model, self.start_level, self._first)[::-1])

    @property
    def fewest_steps(self) -> int:
        """The length of the shortest path from the start's median level."""
        return math.ceil(int(np.searchsorted(self._within, 0.5)) / self.chain.local.reach(self.model))

    @property
    def climbing_steps(self) -> int:
        """About how long the proposals take to offer a way to the target. It is a scale of time, and not a bound.

        For moves that skip levels it is that of single moves, since their shortest path is hardly ever proposed.
        """
        if self.chain.local.resamples(self.model):
            return self.fewest_steps
        return _climbing_median(self.model, self.start_level, self._first)

    def _cdf(self, log_times: Array) -> Array:
        steps = np.floor(np.exp(np.minimum(log_times, math.log(_MOST_STEPS))) * _ROUNDING)
        if self.chain.local.tries_single_levels(self.model):
            return _climber(self.model, self.start_level, self._first).cdf(steps)
        levels = np.minimum(steps * self.chain.local.reach(self.model), self._first)
        return np.asarray(self._within[levels.astype(int)])

    @property
    def log_median(self) -> float:
        if not self.applies:
            return -math.inf
        if self.chain.local.tries_single_levels(self.model):
            median = _climbing_median(self.model, self.start_level, self._first)
        else:
            median = self.fewest_steps
        return math.log(median) if median else -math.inf

    def _rows(self) -> list[tuple[str, str]]:
        levels = self.model.levels
        start = "uniform" if self.start_level is None else f"up to {levels.describe(self.start_level)}"
        return [("start", start), levels.target_row(self.target), ("steps", self.claim)]


def proposal_bound_from(model: Model, chain: Sampler, start_level: int | None, target: float) -> ProposalBound:
    """The proposal bound for any start at or below the level with this index, or for None a uniform one."""
    covered = not isinstance(chain, Tempering)
    there = _start_law(model, start_level, model.levels.first_reaching(target))[-1] >= 0.5
    if not covered:
        reason = chain.outside_bounds
    elif there:
        reason = "at least half of the starts are at the target already"
    elif chain.local.tries_single_levels(model):
        reason = "it takes that long even if every move up is accepted, and no other"
    else:
        reason = "no path to the target is shorter"
    return ProposalBound(
        model=model, chain=chain, target=float(target), start_level=start_level,
        covered=covered, applies=covered, vacuous=bool(there) or not covered, reason=reason,
    )  # fmt: skip


def proposal_bound(
    model: Model,
    chain: Sampler,
    *,
    target: float,
    start: Literal["uniform", "planted"] | _Well | _AtOverlap = "uniform",
) -> ProposalBound:
    """Bound Pr(τ ≤ t) by how rarely moves towards the target are proposed, whatever the energy.

    It holds on every instance of every model, at any beta and under annealing, but not under
    tempering. Another bound has shown a barrier only if it puts the median later than this one does.

    Parameters
    ----------
    model, chain
        Under `Tempering`, `applies` is false.
    target
        The overlap to reach.
    start
        "uniform", "planted", a `Well` or an `AtOverlap`. A well counts as its top level.

    Returns
    -------
    ProposalBound
        With `applies`, `reason`, `cdf(t)` and `log_median`.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> mb.proposal_bound(mb.SparsePCA(1000, 16, 30.0), mb.Metropolis(3.0), target=0.5).claim
    'median ≥ 2,373'
    """
    sampler = require_sampler(chain, require_model(model))
    levels = model.levels
    name = start.strip().lower() if isinstance(start, str) else None
    start_level: int | None
    if isinstance(start, _Well):
        start_level = levels.passage(start.max_overlap, target)[0][-1]
    elif isinstance(start, _AtOverlap):
        start_level = levels.first_reaching(start.overlap)
    elif name in ("uniform", "planted"):
        start_level = len(levels) - 1 if name == "planted" else None
    else:
        given = repr(start) if name is not None else type(start).__name__
        raise ValueError(f"start must be 'uniform', 'planted', a Well or an AtOverlap, not {given}")
    return proposal_bound_from(model, sampler, start_level, target)
