"""Estimates of the mean hitting time that treat the level as a birth-and-death chain."""

import numpy as np

from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.dynamics import Sampler, require_sampler
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.models.proposals import log_climbs
from mcmc_barriers.results.records import Array


def log_mean_passage(log_masses: Array, log_flows: Array, well: range, first: int) -> float:
    """log E τ from the well to level `first`, given each level's mass and its stationary flow upward.

    Crossing cut c takes the mass up to c divided by the flow, and a start has to cross it if it
    lies at or below c.
    """
    if np.isnan(log_flows[well[0] : first]).any():
        return np.nan
    cuts = slice(well[0], first)
    log_started = np.logaddexp.accumulate(log_masses[well[0] : well[-1] + 1])
    log_crosses = np.append(log_started - log_started[-1], np.zeros(first - well[-1] - 1))
    return log_sum(log_crosses + np.logaddexp.accumulate(log_masses[:first])[cuts] - log_flows[cuts])


def no_birth_death(model: Model, chain: Sampler) -> str:
    """Why the level cannot be treated as a birth-and-death chain; empty if it can."""
    return chain.outside_bounds or "a move can cross several levels" * (chain.local.reach(model) > 1)


def no_annealed_time(model: Model, chain: Sampler) -> str:
    return no_birth_death(model, chain) or model.no_potential * (model.log_tilt(chain.local.beta) is None)


def log_annealed_time(model: Model, chain: Sampler, *, well: float, target: float) -> float:
    """The mean hitting time with the noise left out: an estimate, not a bound.

    The level is treated as a birth-and-death chain in the annealed potential. Crossing a cut then takes, on
    average, the mass below it divided by the flow across it. For Gaussian models that is exact when Z = 0. In
    the cold it can be short by orders of magnitude, because the level does not see the noise's traps.

    Parameters
    ----------
    model : Model
        It must have an annealed potential at the chain's beta.
    chain : Metropolis, Glauber or HeatBath
        A move must cross at most one level.
    well, target : float
        Chains start from `Well(well)`, and stop at the overlap `target`.

    Returns
    -------
    float
        log E τ, in steps.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> model = mb.SparseSupport(n=101, k=1, snr=1.0)
    >>> round(mb.log_annealed_time(model, mb.Metropolis(1.0), well=0, target=1), 4)  # log 100
    4.6052
    """
    if reason := no_annealed_time(require_model(model), require_sampler(chain, model)):
        raise ValueError(f"there is no annealed estimate: {reason}")
    levels, tilt = model.levels, model.log_tilt(chain.local.beta)
    assert tilt is not None
    if chain.local.resamples(model):
        size, missing = model.squared_norm, model.planted_size - levels.levels[:-1]
        log_odds = np.diff(tilt) + np.log(missing / (model.n - size + 1 - missing))
        log_steps_up = np.log(1 - levels.levels[:-1] / size) - np.logaddexp(0, -log_odds)
    else:
        log_steps_up = log_climbs(model)[0] + chain.local.log_acceptance_of_odds(np.diff(tilt))
    potential = levels.log_probs + tilt
    return log_mean_passage(potential, potential[:-1] + log_steps_up, *levels.passage(well, target))
