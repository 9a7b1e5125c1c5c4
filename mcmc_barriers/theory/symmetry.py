"""The symmetry bound on hitting times, averaged over the noise; docs/mathematics.md proves it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.dynamics import Chain, Sampler, require_sampler
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.models.proposals import log_prior_flows
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, array
from mcmc_barriers.theory.bound import Bound, outside_gaussian_bounds

_TINY = np.finfo(float).tiny


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SymmetryBound(Bound):
    """Pr(τ ≤ t) ≤ floor + t · exp(log_rate) for each of several lines; `cdf` takes the least."""

    name = "symmetry bound"
    well: float
    target: float
    floors: Array = array("line")
    log_rates: Array = array("line")

    def _cdf(self, log_times: Array) -> Array:
        return np.array([(self.floors + np.exp(np.minimum(at + self.log_rates, 0))).min(initial=1) for at in log_times])

    @property
    def log_median(self) -> float:
        usable = self.floors < 0.5
        return float((np.log(0.5 - self.floors[usable]) - self.log_rates[usable]).max(initial=-math.inf))

    def _rows(self) -> list[tuple[str, str]]:
        return [*self.model.levels.passage_rows(self.well, self.target), ("steps", self.claim)]


def _log_narrowest(model: GaussianModel, chain: Chain, top: int, first: int) -> float:
    """The least over the cuts of a bound on the flow, with the signal's tilt measured from level `top`."""
    levels = model.levels
    tilts = chain.scaled(model.snr * (levels.overlaps[top:] - levels.overlaps[top]))
    if not chain.resamples(model):
        return float((log_prior_flows(model, chain.radius)[top:first] + tilts[: first - top]).min())
    landings = np.append(levels.log_probs[top:] + tilts, -np.inf)
    reached = [landings[height + 1 :][: first - top] for height in range(chain.reach(model))]
    return float(np.logaddexp.reduce(reached).min())


def symmetry_bound(model: Model, chain: Sampler, *, well: float, target: float) -> SymmetryBound:
    """Bound Pr(τ ≤ t) from `Well(well)` to `target`, averaged over the noise and the chain.

    It is t Q(c) exp(beta snr (s_c - s_a)) + 1 - μ(W), at the best level a in the well and the best
    cut c. Q(c) is the prior's flow across the cut, and W is the part of the well from a up.
    """
    levels, sampler = require_model(model).levels, require_sampler(chain, model)
    inside, first = levels.passage(well, target)
    top, overlaps, log_probs = inside[-1], levels.overlaps, levels.log_probs
    if reason := outside_gaussian_bounds(model, sampler):
        return SymmetryBound(
            model=model, chain=sampler, well=float(overlaps[top]), target=float(target), floors=np.zeros(0),
            log_rates=np.zeros(0), covered=False, applies=False, vacuous=True, reason=reason,
        )  # fmt: skip
    assert isinstance(model, GaussianModel)
    # Both factors are measured from the top of the well, so that neither is negative at beta = inf.
    log_flow = _log_narrowest(model, chain := sampler.local, top, first)
    log_below = np.logaddexp.accumulate(np.append(-np.inf, log_probs[:top]))[inside[0] :]
    floors = np.exp(np.logaddexp(log_below, log_sum(log_probs[top + 1 :])))
    log_rates = log_flow + chain.scaled(model.snr * (overlaps[top] - overlaps[inside[0] : top + 1]))
    # Rates fall as a rises, so of the lines that share a floor only the last counts.
    kept = np.append(floors[:-1] < floors[1:], True) & np.isfinite(log_rates)
    bound = SymmetryBound(
        model=model, chain=chain, well=float(overlaps[top]), target=float(target),
        floors=np.maximum(floors[kept], _TINY), log_rates=log_rates[kept], applies=True, vacuous=False, reason="",
    )  # fmt: skip

    soonest = chain.fewest_steps(model, inside, first)
    at_soonest = bound.cdf(soonest)
    if at_soonest >= 1:
        reason = f"it reaches 1 within the {soonest:,} steps that any path from the well to the target takes"
    else:
        reason = f"averaged over the noise, Pr(τ ≤ {soonest:,}) ≤ {text.number(at_soonest)}, and {bound.claim}"
    return replace(bound, vacuous=at_soonest >= 1, reason=reason)
