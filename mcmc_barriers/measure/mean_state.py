"""The mean state under the Gibbs measure, with a standard error at each site."""

import math
from typing import NamedTuple

import numpy as np

from chains.enumeration import Enumeration
from chains.pool import Pool
from mcmc_barriers.measure.budget import WELL_SHARE, Allowance
from mcmc_barriers.measure.equilibrium.landmarks import can_hide_states
from mcmc_barriers.measure.equilibrium.listing import ENUMERATION
from mcmc_barriers.measure.equilibrium.reweighting import jackknife_error
from mcmc_barriers.measure.profiles.flat_histogram import Limits, new_profiler
from mcmc_barriers.measure.streaming import block_masses
from mcmc_barriers.measure.wells import draw_from_well
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import Array

_PROFILE = "a profile"
_ACCURACY, _PROFILE_SHARE = 0.04, 1 / 2
_STATES_BYTES = 2**26

_DRAWS, _NEW_RUNS_SHARE = 8192, 1 / 16
"""Direct draws, enough to resolve a chance of a thousandth, and the share of the budget for runs that give them."""

_MOST_GROUPS = 64
"""Runs are pooled into this many independent groups, which bounds the memory."""

_FORGETTINGS = 16
"""A run that gives many draws has been shown to forget its state at least this often among them."""

_NEGLIGIBLE = 1e-3
"""The most weight that levels without a sample may have."""

_UNSEEN = 1.5
"""Two standard errors then reach the 95% limit for an event that never happened."""


class MeanState(NamedTuple):
    mean: Array
    stderr: Array
    method: str
    reason: str = ""
    """Why there is no answer, in which case the arrays are NaN."""


def _unknown(model: Model, method: str, reason: str) -> MeanState:
    return MeanState(np.full(model.n, np.nan), np.full(model.n, np.nan), method, reason)


def _site_sums(model: Model, states: Array, weights: Array) -> Array:
    if model.spins:
        return np.asarray(weights @ states)
    signs = 1 - 2 * (states & model.signed)
    return np.bincount((states >> model.signed).ravel(), (weights[:, None] * signs).ravel(), model.n)


def exact_mean(instance: Instance, beta: float, pool: Pool) -> MeanState:
    states = Enumeration(instance.landscape)
    log_partition = log_sum(block_masses(states, beta, pool)[0])

    def add(block: range) -> Array:
        pool.check()
        weights = np.exp(-beta * states.energies(block)[0] - log_partition)
        heavy = np.flatnonzero(weights > 1e-16 / states.count)
        return _site_sums(instance.model, states.states(block.start + heavy), weights[heavy])

    return MeanState(np.asarray(sum(pool.map(add, states.blocks))), np.zeros(instance.model.n), ENUMERATION)


def _with_unseen(model: Model, mean: Array, errors: Array, samples: float, fewest: int) -> Array:
    """Samples cannot resolve a chance of about one in their effective number, like that of a site they never held."""
    chances = (1 + mean) / 2 if model.spins else np.abs(mean)
    variance = max(float(chances @ (1 - chances)), 0)
    by_errors = variance / max(float(errors @ errors), np.finfo(float).tiny ** 0.5) + fewest
    return np.asarray(np.hypot(errors, _UNSEEN / min(samples, by_errors)))


def _from_profile(instance: Instance, chain: Chain, budget: float, seed: int, pool: Pool) -> MeanState:
    """Each level's mean state, weighted by the profile. It crosses any barrier between levels."""
    model, limits = instance.model, Limits(_ACCURACY, _PROFILE_SHARE * budget, math.inf)
    profiler = new_profiler(instance, chain, limits, derive_seed(seed, Purpose.PROFILE), pool)
    fields = profiler.measure()
    if fields["reason"]:
        return _unknown(model, _PROFILE, fields["reason"])
    found = profiler.states(_STATES_BYTES)
    at = model.levels.of_matches[found.matches[:, -1]]
    means, effective = [], []
    for left_out, log_probs in enumerate([fields["log_probs"], *fields["replicates"]], -1):
        kept = np.arange(len(at)) != left_out
        levels = at[kept].ravel()
        counts = np.bincount(levels, minlength=len(log_probs))
        if np.exp(log_probs[counts == 0]).sum() > _NEGLIGIBLE:
            return _unknown(model, _PROFILE, "a level with weight had too few samples")
        weights = np.exp(log_probs[levels]) / counts[levels]
        means.append(_site_sums(model, found.states[kept, -1].reshape(len(levels), -1), weights / weights.sum()))
        effective.append(weights.sum() ** 2 / (weights @ weights))
    errors = jackknife_error(np.array(means[1:]))
    return MeanState(means[0], _with_unseen(model, means[0], errors, effective[0], len(at)), _PROFILE)


def _from_draws(instance: Instance, chain: Chain, budget: float, seed: int, pool: Pool) -> MeanState:
    """The average of draws from the whole measure. It need not equilibrate the levels that have no weight."""
    model, allowance = instance.model, Allowance(_NEW_RUNS_SHARE * budget, WELL_SHARE * budget)
    states, outcome = draw_from_well(instance, chain.beta, range(len(model.levels)), _DRAWS, seed, pool, allowance)
    if outcome.problem:
        return _unknown(model, outcome.method, outcome.problem)
    runs = outcome.runs or _DRAWS
    groups = np.arange(_DRAWS) % runs % _MOST_GROUPS
    sizes = np.bincount(groups)
    means = np.array([_site_sums(model, states, (groups == group) / size) for group, size in enumerate(sizes)])
    errors = means.std(axis=0, ddof=1) / math.sqrt(len(means))
    mean = means.mean(axis=0)
    return MeanState(mean, _with_unseen(model, mean, errors, _DRAWS, _FORGETTINGS * runs), outcome.method)


def sampled_mean(instance: Instance, chain: Chain, budget: float, seed: int, pool: Pool) -> MeanState:
    """By the way that suits the instance, or else by the other."""
    first, second = (_from_draws, _from_profile) if can_hide_states(instance) else (_from_profile, _from_draws)
    found = first(instance, chain, budget, seed, pool)
    return second(instance, chain, budget, seed, pool) if found.reason else found
