"""Bounds on hitting times from the well A, from an instance's own free-energy profile.

The functions take the levels along the last axis, or pairs of levels along the last two. A mass
or a flow that is not known is NaN, and the masses need not be normalised.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.proposals import at_upper_levels, log_most_proposed
from mcmc_barriers.results.records import Array, array
from mcmc_barriers.theory.bound import Bound
from mcmc_barriers.theory.capacity import log_capacities, log_masses_above

STANDARD_ERRORS = 3
"""A measured rate or mass is raised by this many standard errors before it is used as a bound."""


def log_relative(log_values: Array, log_probs: Array, well: range) -> Array:
    """The values over the mass of the well."""
    return np.asarray(log_values - np.logaddexp.reduce(log_probs[..., well[0] : well[-1] + 1], axis=-1, keepdims=True))


def log_mass_rates(log_probs: Array, well: range, first: int, reach: int) -> Array:
    """ν(B)/ν(A) for each band B of `reach` levels that every path to level `first` must enter."""
    bands = at_upper_levels(log_probs, reach)[..., well[-1] : first, :]
    with np.errstate(invalid="ignore"):
        return log_relative(np.logaddexp.reduce(bands, axis=-1), log_probs, well)


def log_proposed_flows(model: Model, chain: Chain, log_probs: Array) -> tuple[Array, Array]:
    """For each pair of levels, two limits on their flow: each one's mass times its chance to propose the other."""
    lower, upper = log_probs[..., None], at_upper_levels(log_probs, chain.reach(model), np.nan)
    if chain.resamples(model):
        return np.broadcast_to(lower, upper.shape), upper
    up, down = (side[: log_probs.shape[-1]] for side in log_most_proposed(model, chain.radius))
    return lower + up, upper + down


def log_flux_lines(log_probs: Array, log_pair_flows: Array, well: range, first: int) -> tuple[Array, Array]:
    """Pr(τ ≤ t) ≤ floor + t · rate for the core that ends at each level of the well: log floors, and log rates."""
    inside = slice(well[0], well[-1] + 1)
    floors = log_masses_above(log_probs[..., inside])
    rates = log_capacities(log_pair_flows, first)[..., inside]
    return log_relative(floors, log_probs, well), log_relative(rates, log_probs, well)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RateBound(Bound):
    """The mean over some instances of min(1, t · rate), with each rate's error allowed for.

    Each instance may have further lines floor + t · rate, for cores that are smaller than the well,
    and then the least counts. Their errors are already allowed for.
    """

    log_rates: Array = array("instance")
    stderr: Array = array("instance")
    log_core_floors: Array | None = array("instance", "core", default=None)
    log_core_rates: Array | None = array("instance", "core", default=None)

    @property
    def _lines(self) -> tuple[Array, Array]:
        """Floors and log rates, by instance and line."""
        log_rates = (self.log_rates + STANDARD_ERRORS * self.stderr)[:, None]
        floors = np.zeros_like(log_rates)
        if self.log_core_floors is None or self.log_core_rates is None:
            return floors, log_rates
        return np.hstack([floors, np.exp(self.log_core_floors)]), np.hstack([log_rates, self.log_core_rates])

    def _cdf(self, log_times: Array) -> Array:
        each = [
            (floors + np.exp(np.minimum(log_times[:, None] + log_rates, 0))).min(axis=1)
            for floors, log_rates in zip(*self._lines, strict=True)
        ]
        return np.asarray(np.mean(each, axis=0))

    @property
    def log_median(self) -> float:
        from scipy.optimize import brentq

        log_rates = self._lines[1]
        ends = -log_rates[:, 0].max() - 1, -log_rates.min()
        return float(brentq(lambda at: self._cdf(np.array([at]))[0] - 0.5, *ends, maxiter=1000))

    def _rows(self) -> list[tuple[str, str]]:
        return [("instances", f"{len(self.log_rates):,}"), ("steps", self.claim)]

    @classmethod
    def from_rates(cls, proposal: Bound, rates: Array, cores: Array | None = None) -> Self:
        """From each instance's log rate with its standard error, and the log floors and log rates of its cores."""
        log_rates, stderr = rates.T.copy()
        core_floors, core_rates = (None, None) if cores is None or not cores.size else cores.swapaxes(0, 1).copy()
        bound = cls(
            model=proposal.model, chain=proposal.chain, log_rates=log_rates, stderr=stderr,
            log_core_floors=core_floors, log_core_rates=core_rates, applies=True, vacuous=False, reason="",
        )  # fmt: skip
        return replace(bound, reason=f"from the profile, {bound.claim}").beside(proposal)


class MassBound(RateBound):
    """Proposition 2.13 of Bandeira et al., with the lightest band of levels between the well and the target."""

    name = "mass bound"


class FluxBound(RateBound):
    """The crossing inequality with the instance's own flows. It is never weaker than the mass bound."""

    name = "flux bound"
