"""The capacity between a core of low levels and the target, which the crossing inequality turns into bounds.

The levels are the nodes of an electrical network, and the stationary flows between them its conductances.
Arrays of flows are over pairs of levels, as in `models.proposals`, after any leading axes.
"""

import numpy as np

from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.models.proposals import at_upper_levels, log_cut_flows, log_prior_pair_flows
from mcmc_barriers.results.records import Array

MOST_ELIMINATED = 10_000
"""Levels are eliminated one at a time, and this many take a few tenths of a second."""
_LOG_INFINITE = 1e250
"""It stands for an infinite logarithm, and unlike one it can be subtracted from itself."""


def _by_disjoint_cuts(log_flows: Array, first: int) -> Array:
    """Cuts a move's reach apart share no edge, so their resistances add up to at most the network's.

    That is the Nash-Williams inequality. At reach 1 it is the exact law for resistors in series.
    """
    reach = log_flows.shape[-1]
    log_resistances = -log_cut_flows(log_flows)[..., first - 1 :: -1]
    for offset in range(reach):
        log_resistances[..., offset::reach] = np.logaddexp.accumulate(log_resistances[..., offset::reach], axis=-1)
    return np.asarray(-np.maximum.accumulate(log_resistances, axis=-1)[..., ::-1])


def _through(one: Array, other: Array, total: Array) -> Array:
    """log(one * other / total). The larger is divided first, since the smaller would be lost in their sum."""
    return np.asarray(np.minimum(one, other) + (np.maximum(one, other) - total))


def _by_elimination(log_flows: Array, first: int) -> Array:
    """Remove the levels from the top down by the star-mesh transformation, which needs no subtraction."""
    *batch, _, reach = log_flows.shape
    # Rows of padding give every level `reach` levels below it.
    links = np.concatenate([np.full((*batch, reach, reach), -_LOG_INFINITE), log_flows[..., :first, :]], axis=-2)
    arrives = np.arange(-reach, first)[:, None] + np.arange(1, reach + 1) >= first
    to_target = np.logaddexp.reduce(np.where(arrives, links, -_LOG_INFINITE), axis=-1)
    below = np.arange(reach)
    lower, upper = np.triu_indices(reach, 1)
    capacities = np.empty((*batch, first))
    for level in reversed(range(first)):
        row = level + reach
        capacities[..., level] = np.logaddexp.reduce(to_target[..., level : row + 1], axis=-1)
        spokes = links[..., level + below, reach - 1 - below]
        onward = to_target[..., row, None]
        total = np.logaddexp(np.logaddexp.reduce(spokes, axis=-1, keepdims=True), onward)
        to_target[..., level:row] = np.logaddexp(to_target[..., level:row], _through(spokes, onward, total))
        mesh = ..., level + lower, upper - lower - 1
        links[mesh] = np.logaddexp(links[mesh], _through(spokes[..., lower], spokes[..., upper], total))
    return capacities


def log_capacities(log_pair_flows: Array, first: int) -> Array:
    """log K(b) for each b < `first`: the capacity between the levels up to b and those from `first` on.

    A flow that is NaN is unknown, and counts as infinite. Where moves skip levels and there are
    more than `MOST_ELIMINATED` of those, the result is an upper bound on K(b).
    """
    known = np.where(np.isnan(log_pair_flows), np.inf, log_pair_flows)[..., : first + 1, :]
    log_flows = np.clip(known, -_LOG_INFINITE, _LOG_INFINITE)
    if log_flows.shape[-1] == 1 or first > MOST_ELIMINATED:
        return _by_disjoint_cuts(log_flows, first)
    return _by_elimination(log_flows, first)


def log_tilts(model: GaussianModel, chain: Chain, origin: float) -> Array:
    """beta · snr · (overlap - origin) at each level: the log of the weight that the signal gives a state there."""
    return np.clip(chain.scaled(model.snr * (model.levels.overlaps - origin)), -_LOG_INFINITE, _LOG_INFINITE)


def log_annealed_capacities(model: GaussianModel, chain: Chain, tilts: Array, first: int) -> Array:
    """`log_capacities` for flows that are at least the mean of the true ones over the noise."""
    if not chain.resamples(model):
        return log_capacities(log_prior_pair_flows(model, chain.radius) + tilts[:, None], first)
    # The heat bath's proposal depends on the energy, but no flow exceeds the mass at either of its ends.
    masses = model.levels.log_probs + tilts
    return log_capacities(np.minimum(masses[:, None], at_upper_levels(masses, chain.reach(model))), first)


def log_masses_above(log_masses: Array) -> Array:
    """For each level along the last axis, the log of the mass of those after it."""
    onward = np.logaddexp.accumulate(log_masses[..., :0:-1], axis=-1)[..., ::-1]
    return np.concatenate([onward, np.full((*log_masses.shape[:-1], 1), -np.inf)], axis=-1)


def log_masses_below(log_masses: Array) -> Array:
    """For each level along the last axis, the log of the mass of those before it."""
    return log_masses_above(log_masses[..., ::-1])[..., ::-1]


def before_a_rise(values: Array) -> Array:
    """In a sequence that never falls, which entries are the last with their value."""
    return np.append(values[:-1] < values[1:], True)
