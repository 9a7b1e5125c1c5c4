"""The bound on hitting times from a uniform start, averaged over the noise; docs/mathematics.md proves it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.dynamics import Chain, Sampler, require_sampler
from mcmc_barriers.models.gaussian import GaussianModel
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

_MOST_ENDS = 600
"""The most levels tried for each of a and b. Any choice gives a bound, and all their pairs are sorted."""
_LARGEST_SHIFT = 1e100
"""A beta that is as good as infinite, and still leaves a chance of zero at zero."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class UniformStartBound(Bound):
    """Pr(τ ≤ t) ≤ floor + Φ(beta + Φ⁻¹(t · rate)) for each of several lines; `cdf` takes the least."""

    name = "uniform-start bound"
    target: float
    floors: Array = array("line")
    log_rates: Array = array("line")

    @property
    def _shift(self) -> float:
        return min(self.chain.local.beta, _LARGEST_SHIFT)

    def _cdf(self, log_times: Array) -> Array:
        from scipy.special import ndtr, ndtri_exp

        quantiles = (ndtri_exp(np.minimum(at + self.log_rates, 0)) for at in log_times)
        return np.array([(self.floors + ndtr(self._shift + one)).min(initial=1) for one in quantiles])

    @property
    def log_median(self) -> float:
        from scipy.special import log_ndtr, ndtri

        usable = self.floors < 0.5
        log_allowed = log_ndtr(ndtri(0.5 - self.floors[usable]) - self._shift)
        return float((log_allowed - self.log_rates[usable]).max(initial=-math.inf))

    def _rows(self) -> list[tuple[str, str]]:
        return [("start", "uniform"), self.model.levels.target_row(self.target), ("steps", self.claim)]


def _spread(worthwhile: Array) -> Array:
    """The places where this is true, or an even spread of them."""
    places = np.flatnonzero(worthwhile)
    picks = np.linspace(0, len(places) - 1, min(len(places), _MOST_ENDS)).round().astype(int)
    return np.asarray(places[picks])


def _lines(model: GaussianModel, chain: Chain, first: int) -> tuple[Array, Array]:
    """The floors and log rates of the pairs of levels a ≤ b that no other pair beats in both."""
    tilts = log_tilts(model, chain, 0.0)
    capacities = log_annealed_capacities(model, chain, tilts, first)
    below = np.exp(log_masses_below(model.levels.log_probs))[:first]
    above = np.exp(log_masses_above(model.levels.log_probs))[:first]

    # A higher a lowers the rate, and a lower b does. Each is worth trying only where it then raises the floor.
    bottoms = _spread(before_a_rise(below) & (below < 1))
    tops = _spread(before_a_rise(above[::-1])[::-1] & (above < 1))
    ordered = bottoms[:, None] <= tops
    floors = (below[bottoms, None] + above[tops])[ordered]
    log_rates = (capacities[tops] - tilts[bottoms, None])[ordered]

    by_floor = np.lexsort((log_rates, floors))
    floors, log_rates = floors[by_floor], log_rates[by_floor]
    unbeaten = log_rates < np.minimum.accumulate(np.append(np.inf, log_rates))[:-1]
    return np.maximum(floors[unbeaten], LEAST_CHANCE), log_rates[unbeaten]


def uniform_start_bound(model: Model, chain: Sampler, *, target: float) -> UniformStartBound:
    """Bound Pr(τ ≤ t) from a uniform start to `target`, averaged over the noise and the chain.

    It is μ(levels outside a to b) + Φ(beta + Φ⁻¹(t K(b) exp(-beta snr s_a))), at the best levels
    a ≤ b, where K(b) is the annealed capacity between the levels up to b and the target. It gives up
    about beta²/2 nats of the barrier, so it is vacuous for cold chains.

    Parameters
    ----------
    model, chain
        For any but a Gaussian additive model and a chain at one temperature, `applies` is false.
    target
        The overlap to reach.

    Returns
    -------
    UniformStartBound
        With `applies`, `vacuous`, `reason`, `cdf(t)` and `log_median`.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> bound = mb.uniform_start_bound(mb.SparsePCA(300, 12, 8.0, 3), mb.Metropolis(2.0), target=1)
    >>> round(bound.cdf(1e9), 5)
    0.00124
    """
    sampler = require_sampler(chain, require_model(model))
    first = model.levels.first_reaching(target)
    reason = outside_gaussian_bounds(model, sampler)
    floors, log_rates = np.zeros(0), np.zeros(0)
    if first and not reason:
        assert isinstance(model, GaussianModel)
        floors, log_rates = _lines(model, sampler.local, first)
    bound = UniformStartBound(
        model=model, chain=sampler, target=float(target), floors=floors, log_rates=log_rates,
        covered=not reason, applies=not reason, vacuous=bool(reason), reason=reason,
    )  # fmt: skip
    if reason:
        return bound
    bound = replace(bound, reason=f"from a uniform start and averaged over the noise, {bound.claim}")
    return bound.beside(proposal_bound_from(model, sampler, None, target))
