"""The symmetry bound on hitting times, averaged over the noise; docs/mathematics.md proves it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.dynamics import Sampler, require_sampler
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.results.records import Array, array
from mcmc_barriers.theory.bound import LEAST_CHANCE, Bound, outside_gaussian_bounds
from mcmc_barriers.theory.capacity import (
    before_a_rise,
    log_annealed_capacities,
    log_masses_above,
    log_masses_below,
    log_tilts,
)
from mcmc_barriers.theory.proposal import proposal_bound_from


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SymmetryBound(Bound):
    """Pr(τ ≤ t) ≤ floor + rate · (head start + pace · t), at the best line and the best core.

    Each line has a floor and a rate, for the core that is the whole well. A smaller core is left at
    a slower pace, but the starts above it count as steps already made.
    """

    name = "symmetry bound"
    well: float
    target: float
    floors: Array = array("line")
    log_rates: Array = array("line")
    log_paces: Array | None = array("core", default=None)
    log_head_starts: Array | None = array("core", default=None)

    @property
    def _cores(self) -> tuple[Array, Array]:
        if self.log_paces is None or self.log_head_starts is None:
            return np.zeros(1), np.full(1, -np.inf)
        return self.log_paces, self.log_head_starts

    def _cdf(self, log_times: Array) -> Array:
        log_paces, log_head_starts = self._cores
        log_steps = [np.logaddexp(log_head_starts, at + log_paces).min() for at in log_times]
        return np.array([(self.floors + np.exp(np.minimum(at + self.log_rates, 0))).min(initial=1) for at in log_steps])

    @property
    def log_median(self) -> float:
        usable = self.floors < 0.5
        log_steps = (np.log(0.5 - self.floors[usable]) - self.log_rates[usable]).max(initial=-math.inf)
        log_paces, log_head_starts = self._cores
        in_time = log_head_starts < log_steps
        log_left = log_steps + np.log(-np.expm1(log_head_starts[in_time] - log_steps))
        return float((log_left - log_paces[in_time]).max(initial=-math.inf))

    def _rows(self) -> list[tuple[str, str]]:
        return [*self.model.levels.passage_rows(self.well, self.target), ("steps", self.claim)]


def symmetry_bound(model: Model, chain: Sampler, *, well: float, target: float) -> SymmetryBound:
    """Bound Pr(τ ≤ t) from `Well(well)` to `target`, averaged over the noise and the chain.

    It is 1 - μ(W) + exp(-beta snr s_a) (t K(b) + M(b)), at the best levels a and b of the well. W is
    the part of the well from a up, K(b) the annealed capacity between the levels up to b and the
    target, and M(b) the annealed mass of the well above b.

    Parameters
    ----------
    model, chain
        For any but a Gaussian additive model and a chain at one temperature, `applies` is false.
    well, target
        The largest overlap in the well, and the overlap to reach.

    Returns
    -------
    SymmetryBound
        With `applies`, `vacuous`, `reason`, `cdf(t)` and `log_median`.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> mb.symmetry_bound(mb.SparsePCA(1000, 16, 30.0), mb.Metropolis(3.0), well=0.15, target=0.5).claim
    'median ≥ 23,050'
    """
    levels, sampler = require_model(model).levels, require_sampler(chain, model)
    inside, first = levels.passage(well, target)
    top = inside[-1]
    top_overlap = float(levels.overlaps[top])
    if reason := outside_gaussian_bounds(model, sampler):
        return SymmetryBound(
            model=model, chain=sampler, well=top_overlap, target=float(target), floors=np.zeros(0),
            log_rates=np.zeros(0), covered=False, applies=False, vacuous=True, reason=reason,
        )  # fmt: skip
    assert isinstance(model, GaussianModel)
    # Measured from the top of the well, the tilts that matter stay small at any beta.
    tilts = log_tilts(model, sampler.local, top_overlap)
    capacities = log_annealed_capacities(model, sampler.local, tilts, first)

    log_below = log_masses_below(levels.log_probs[: top + 1])[inside[0] :]
    floors = np.exp(np.logaddexp(log_below, log_sum(levels.log_probs[top + 1 :])))
    # Rates fall as a rises, so of the lines that share a floor only the last counts.
    lines = np.flatnonzero(before_a_rise(floors))

    # A core that ends below a leaves all of W outside it, and says nothing.
    cores = slice(inside[0] + lines[0], top + 1)
    log_paces = capacities[cores] - capacities[top]
    log_head_starts = log_masses_above((levels.log_probs + tilts)[cores]) - capacities[top]
    slower = before_a_rise(log_paces)

    bound = SymmetryBound(
        model=model, chain=sampler, well=top_overlap, target=float(target),
        floors=np.maximum(floors[lines], LEAST_CHANCE), log_rates=capacities[top] - tilts[inside[0] + lines],
        log_paces=log_paces[slower], log_head_starts=log_head_starts[slower], applies=True, vacuous=False, reason="",
    )  # fmt: skip
    bound = replace(bound, reason=f"from the well and averaged over the noise, {bound.claim}")
    return bound.beside(proposal_bound_from(model, sampler, top, target))
