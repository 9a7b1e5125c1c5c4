"""Estimates of the mean hitting time that treat the level as a birth-and-death chain."""

import numpy as np

from mcmc_barriers.models.dynamics import Chain, require_chain
from mcmc_barriers.models.gaussian import Model
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.results.records import Array
from mcmc_barriers.theory.potential import annealed_potential


def log_mean_passage(log_masses: Array, log_flows: Array, well: range, first: int) -> float:
    """log E τ from the well to level `first`, given each level's mass and its stationary flow upward.

    Crossing cut c takes the mass up to c divided by the flow, and a start has to cross it if it
    lies at or below c.
    """
    cuts = slice(well[0], first)
    log_started = np.logaddexp.accumulate(log_masses[well[0] : well[-1] + 1])
    log_crosses = np.append(log_started - log_started[-1], np.zeros(first - well[-1] - 1))
    return log_sum(log_crosses + np.logaddexp.accumulate(log_masses[:first])[cuts] - log_flows[cuts])


def log_annealed_time(model: Model, chain: Chain, *, well: float, target: float) -> float:
    """log E τ from `Well(well)` to `target` with the noise left out: an estimate, not a bound.

    It is exact for Z = 0. In the cold it can be short by orders of magnitude, because the level
    does not see the noise's traps.
    """
    potential, levels = annealed_potential(model, require_chain(chain).beta).values, model.levels
    log_flows = potential[:-1] + levels.log_up[:-1] + chain.log_acceptance(-model.snr * np.diff(levels.overlaps))
    return log_mean_passage(potential, log_flows, *levels.passage(well, target))
