"""Stationary flows between pairs of levels, from weighted sample states, for any move and rule.

A flow is a level's mass times the chance that a step from a Gibbs state there ends on the other
level. By reversibility either end will do. It is measured from the end that proposes less, since
there the accepted proposals are not rare.
"""

import math
from typing import NamedTuple

import numpy as np

from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Runs
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.trial_moves import trial_moves
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.levels import log_sums
from mcmc_barriers.models.proposals import at_upper_levels
from mcmc_barriers.results.records import Array
from mcmc_barriers.theory.instance_bounds import log_proposed_flows

TRIALS_FOR_EACH_LEVEL = 3000
"""At radius 1, enough for an error of about 5% in a flow whose proposals are mostly accepted."""
_LEAST_TRIALS, _LEAST_RUNS = 50, 0.5
"""A flow is known only if effectively this many trials, from this share of the runs, carry it."""
_SITES_AT_ONCE = 2**20
_PICKING_WORK, _PICKING_WORK_EACH_SLOT = 400.0, 15.0
"""The price of one flip or swap of a trial, in NumPy."""


class PairFlows(NamedTuple):
    log_flows: Array
    """By row, lower level and climb; NaN where unknown."""
    work: float


def _trial_work(instance: Instance, chain: Chain) -> float:
    if chain.resamples(instance.model):
        return engine_for(instance, chain).work(1, 1, 0, 1)
    picking = _PICKING_WORK + _PICKING_WORK_EACH_SLOT * instance.landscape.space.slots
    return 2 * instance.landscape.reading_work + picking * (chain.radius + 1) / 2


def _steps(
    instance: Instance, chain: Chain, states: Array, random: np.random.Generator, pool: Pool
) -> tuple[Array, Array]:
    """For each state, where a step leads, and the log weight with which it counts as made."""
    landscape = instance.landscape
    if chain.resamples(instance.model):
        # The heat bath finds the planted sites by their weight, so its own steps will do.
        runs = Runs.start(derive_key(int(random.integers(2**62))), states.copy())
        engine_for(instance, chain).advance(runs, 1, pool)
        return runs.states, np.zeros(len(states))
    counts = random.integers(1, chain.radius + 1, len(states))
    moved, log_weights = np.empty_like(states), np.empty(len(states))
    for count in np.unique(counts):
        chosen = counts == count
        moved[chosen], log_weights[chosen] = trial_moves(landscape.space, states[chosen], count, random)
    changes = landscape.energies(moved, pool.check) - landscape.energies(states, pool.check)
    pool.count(work=len(states) * _trial_work(instance, chain))
    return moved, log_weights + chain.log_acceptance(changes)


def _log_sums_by_run(runs: Array, groups: Array, log_values: Array, shape: tuple[int, ...]) -> Array:
    """`shape` is the number of runs, and then the shape that the groups index when it is flattened."""
    return log_sums(runs * math.prod(shape[1:]) + groups, log_values, math.prod(shape)).reshape(shape)


def _with_each_left_out(log_by_run: Array) -> Array:
    """The log of the sum over the runs, followed by the same without each run."""
    nothing = np.full((1, *log_by_run.shape[1:]), -np.inf)
    before = np.logaddexp.accumulate(np.concatenate([nothing, log_by_run]))
    after = np.logaddexp.accumulate(np.concatenate([nothing, log_by_run[::-1]]))[::-1]
    return np.concatenate([before[-1:], np.logaddexp(before[:-1], after[1:])])


def _log_chances(
    runs: Array, sources: Array, climbs: Array, log_weights: Array, log_made: Array, shape: tuple[int, ...]
) -> Array:
    """By row, level and climb, the log chance that a step from the level climbs so far; NaN where too few did."""
    chosen = climbs > 0
    cells, log_terms = (sources * shape[-1] + climbs - 1)[chosen], (log_weights + log_made)[chosen]
    made = _log_sums_by_run(runs[chosen], cells, log_terms, shape)
    tried = _log_sums_by_run(runs, sources, log_weights, shape[:-1])[..., None]
    squares = log_sums(cells, 2 * log_terms, math.prod(shape[1:])).reshape(shape[1:])
    sums = _with_each_left_out(made)
    enough_trials = 2 * sums[0] - squares >= math.log(_LEAST_TRIALS)
    enough_runs = 2 * sums[0] - np.logaddexp.reduce(2 * made) >= math.log(_LEAST_RUNS * shape[0])
    return np.where(enough_trials & enough_runs, sums - _with_each_left_out(tried), np.nan)


def sample_pair_flows(
    instance: Instance,
    chain: Chain,
    states: Array,
    log_weights: Array | float,
    log_probs: Array,
    allowance: float,
    seed: int,
    pool: Pool,
) -> PairFlows:
    """Measure the flows among the levels that a profile covers, on the scale of its masses.

    Parameters
    ----------
    states
        Compact states by (run, draw), from independent runs.
    log_weights
        By (run, draw), or zero. Within each level they must turn the states into Gibbs states at the
        chain's beta; their scale from level to level does not matter.
    log_probs
        The masses of the lowest levels: the estimate, and then a row with each run left out. The flows
        have the same rows.
    allowance
        The most work to spend. Flows that it does not pay for are unknown.
    """
    model, space = instance.model, instance.landscape.space
    run_count, draws = states.shape[:2]
    level_count, reach = log_probs.shape[1], chain.reach(model)
    work_each = _trial_work(instance, chain)
    trials_each = int(min(TRIALS_FOR_EACH_LEVEL * chain.radius * level_count, allowance / work_each) / run_count)
    runs = np.repeat(np.arange(run_count), trials_each)
    picks = np.tile(np.arange(trials_each) * draws // max(trials_each, 1), run_count)

    random = np.random.default_rng(seed)
    sources, ends, log_made = np.empty(len(runs), int), np.empty(len(runs), int), np.empty(len(runs))
    batch = max(_SITES_AT_ONCE // space.slots, 1)
    for first in range(0, len(runs), batch):
        part = slice(first, first + batch)
        starts = states[runs[part], picks[part]]
        moved, log_made[part] = _steps(instance, chain, starts, random, pool)
        sources[part], ends[part] = (model.levels.of_matches[space.matches(one)] for one in (starts, moved))

    weights, shape = np.broadcast_to(log_weights, states.shape[:2])[runs, picks], (run_count, level_count, reach)
    # A pair that no trial joined is -inf less -inf, which is the NaN that marks it as unknown.
    with np.errstate(invalid="ignore"):
        up, down = (
            log_probs[..., None] + _log_chances(runs, sources, climbs, weights, log_made, shape)
            for climbs in (ends - sources, sources - ends)
        )
    # The flow down from a level belongs to the pair whose lower level is `climb` under it.
    down = np.stack([at_upper_levels(down[..., climb], reach, np.nan)[..., climb] for climb in range(reach)], axis=-1)
    proposed_up, proposed_down = log_proposed_flows(model, chain, log_probs[0])
    return PairFlows(np.where(proposed_down < proposed_up, down, up), len(runs) * work_each)
