"""Sums and exact draws over all the states of an instance, without storing them."""

import math

import numpy as np

from chains.enumeration import MOST_TUPLES, Enumeration, add_masses, state_count
from chains.pool import Pool
from mcmc_barriers.models.gaussian import Model
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import Array

MOST_STATES = 2**32


def count_states(model: Model) -> float:
    return state_count(model.n, model.squared_norm, model.spins)


def enumeration_work(instance: Instance) -> float:
    """The work of one pass over the states; infinite past the limits."""
    if count_states(instance.model) > MOST_STATES:
        return math.inf
    states, tensor = Enumeration(instance.landscape), instance.landscape.tensor
    if states.direct:
        return states.count * (100.0 * tensor.space.slots + tensor.state_terms + tensor.space.n)
    return math.inf if states.tuples > MOST_TUPLES else 30.0 * states.count + 100.0 * tensor.order * states.tuples


def require_enumerable(instance: Instance) -> Enumeration:
    if (count := count_states(instance.model)) > MOST_STATES:
        size = f"{count:.3g}" if math.isfinite(count) else "more than 10^20"
        raise ValueError(
            f"{instance.model} has {size} states, and the limit for exact answers is 2^32; try free_energy"
        )
    if math.isinf(enumeration_work(instance)):
        raise ValueError(f"{instance.model} has more than 2^24 distinct coefficients, the limit for exact answers")
    return Enumeration(instance.landscape)


def block_masses(states: Enumeration, beta: float, pool: Pool) -> tuple[Array, Array]:
    """By (block, matches): the log of the sum of exp(-beta H), and the mean of H under those weights."""

    def reduce(block: range) -> tuple[Array, Array]:
        pool.check()
        lowest, sums = np.full(states.space.slots + 1, np.inf), np.zeros((2, states.space.slots + 1))
        add_masses(*states.energies(block), beta, lowest, sums)
        pool.count(steps=len(block))
        seen = sums[0] > 0
        lowest, weights = np.where(seen, lowest, 0), np.where(seen, sums[0], 1)
        return np.where(seen, np.log(weights) - beta * lowest, -np.inf), lowest + sums[1] / weights

    log_masses, means = zip(*pool.map(reduce, states.blocks), strict=True)
    return np.array(log_masses), np.array(means)


def _choose(log_weights: Array, uniforms: Array) -> Array:
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.asarray(np.searchsorted(cumulative, uniforms * cumulative[-1]))


def exact_draws(states: Enumeration, beta: float, allowed: Array, uniforms: Array, pool: Pool) -> Array:
    """Compact states from the Gibbs measure on the allowed matches, one for each row of two uniform numbers."""
    blocks, indices = states.blocks, np.empty(len(uniforms), np.int64)
    chosen = np.zeros(len(uniforms), int)
    if len(blocks) > 1:
        chosen = _choose(np.logaddexp.reduce(block_masses(states, beta, pool)[0][:, allowed], axis=1), uniforms[:, 0])

    def pick(at: int) -> None:
        pool.check()
        energies, matches = states.energies(blocks[at])
        indices[chosen == at] = blocks[at].start + _choose(
            np.where(allowed[matches], -beta * energies, -np.inf), uniforms[chosen == at, 1]
        )

    pool.map(pick, np.unique(chosen))
    return states.states(indices)
