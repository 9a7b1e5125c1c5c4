"""Bounds on hitting times from an instance's own free-energy profile.

Both say Pr(τ ≤ t) ≤ t · rate from the well A. The functions take the levels along the last axis.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.results.records import Array, array
from mcmc_barriers.theory.bound import Bound

STANDARD_ERRORS = 3
"""A measured rate is raised by this many standard errors before it is used as a bound."""


def log_relative(log_values: Array, log_probs: Array, well: range) -> Array:
    """The values over the mass of the well."""
    return np.asarray(log_values - np.logaddexp.reduce(log_probs[..., well[0] : well[-1] + 1], axis=-1, keepdims=True))


def log_mass_rates(log_probs: Array, well: range, first: int, reach: int) -> Array:
    """ν(B)/ν(A) for each band B of `reach` levels that every path to level `first` must enter."""
    padded = np.concatenate([log_probs, np.full((*log_probs.shape[:-1], reach), -np.inf)], axis=-1)
    bands = [padded[..., well[-1] + 1 + height : first + 1 + height] for height in range(reach)]
    return log_relative(np.logaddexp.reduce(bands), log_probs, well)


def log_flux_rates(log_probs: Array, log_flows: Array, well: range, first: int) -> Array:
    """The stationary flow over ν(A), for each cut that every path must cross."""
    return log_relative(log_flows[..., well[-1] : first], log_probs, well)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RateBound(Bound):
    """The mean over some instances of min(1, t · rate), with each rate's error allowed for."""

    log_rates: Array = array("instance")
    stderr: Array = array("instance")

    @property
    def _safe_rates(self) -> Array:
        return np.asarray(self.log_rates + STANDARD_ERRORS * self.stderr)

    def _cdf(self, log_times: Array) -> Array:
        return np.asarray(np.exp(np.minimum(log_times[:, None] + self._safe_rates, 0)).mean(axis=1))

    @property
    def log_median(self) -> float:
        from scipy.optimize import brentq

        ends = -self._safe_rates.max() - 1, -self._safe_rates.min()
        return float(brentq(lambda at: self._cdf(np.array([at]))[0] - 0.5, *ends))

    def _rows(self) -> list[tuple[str, str]]:
        return [("instances", f"{len(self.log_rates):,}"), ("steps", self.claim)]

    @classmethod
    def from_rates(cls, model: Model, chain: Chain, rates: list[tuple[float, float]], soonest: int) -> "RateBound":
        """From each instance's log rate and its standard error; no path takes under `soonest` steps."""
        log_rates, stderr = np.array(rates).T.copy()
        bound = cls(
            model=model, chain=chain, log_rates=log_rates, stderr=stderr, applies=True, vacuous=False, reason=""
        )
        vacuous = bool(bound._safe_rates.min() + math.log(soonest) >= 0)
        reason = (
            f"it reaches 1 within the {soonest:,} steps that any path takes"
            if vacuous
            else f"from the profile, {bound.claim}"
        )
        return replace(bound, vacuous=vacuous, reason=reason)


class MassBound(RateBound):
    """Proposition 2.13 of Bandeira et al., with the lightest band of levels between the well and the target."""

    name = "mass bound"


class FluxBound(RateBound):
    """The same with the flow across the narrowest cut, which is never weaker."""

    name = "flux bound"
