"""Sums and exact draws over all the states of an instance, without storing them."""

import math

import numpy as np

from chains.enumeration import MOST_TUPLES, Enumeration, add_masses
from chains.pool import Pool
from mcmc_barriers.measure.scatter import choose
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import Array

MOST_STATES = 2**32


def count_states(model: Model) -> float:
    return math.exp(model.log_states) * (1 - 1e-9) if model.log_states < 100 else math.inf


def enumeration_work(instance: Instance) -> float:
    """The work of one pass over the states; infinite past the limits."""
    if count_states(instance.model) > MOST_STATES:
        return math.inf
    states, landscape = Enumeration(instance.landscape), instance.landscape
    if states.direct:
        return states.count * (100.0 * landscape.space.slots + landscape.reading_work + landscape.space.n / 8)
    return (
        math.inf if states.tuples > MOST_TUPLES else 30.0 * states.count + 100.0 * instance.model.degree * states.tuples
    )


def require_enumerable(instance: Instance) -> Enumeration:
    if (count := count_states(instance.model)) > MOST_STATES:
        size = f"{count:.3g}" if math.isfinite(count) else "more than 10^20"
        raise ValueError(
            f"{instance.model} has {size} states, and the limit for exact answers is 2^32; try free_energy"
        )
    if math.isinf(enumeration_work(instance)):
        raise ValueError(f"{instance.model} has more than 2^24 distinct coefficients, the limit for exact answers")
    return Enumeration(instance.landscape)


def block_masses(states: Enumeration, beta: float, pool: Pool) -> tuple[Array, Array, Array]:
    """By (block, matches): the log of the sum of exp(-beta H), the mean of H under those weights, and the least H."""

    def reduce(block: range) -> tuple[Array, Array, Array]:
        pool.check()
        lowest, sums = np.full(states.space.match_count, np.inf), np.zeros((2, states.space.match_count))
        add_masses(*states.energies(block), beta, lowest, sums)
        pool.count(steps=len(block))
        seen = sums[0] > 0
        base, weights = np.where(seen, lowest, 0), np.where(seen, sums[0], 1)
        return np.where(seen, np.log(weights) - beta * base, -np.inf), base + sums[1] / weights, lowest

    log_masses, means, lowest = zip(*pool.map(reduce, states.blocks), strict=True)
    return np.array(log_masses), np.array(means), np.array(lowest)


def exact_draws(
    states: Enumeration, beta: float, classes: Array, wanted: Array, uniforms: Array, pool: Pool
) -> tuple[Array, Array]:
    """Compact states from the Gibbs measure within classes of states, and the log of each class's mass.

    `classes` gives each number of matches its class, or -1 for none. Each draw has its class in
    `wanted`, and a row of two uniform numbers.
    """
    blocks = states.blocks
    by_matches = block_masses(states, beta, pool)[0]
    by_class = [np.logaddexp.reduce(by_matches[:, classes == one], axis=1) for one in range(classes.max() + 1)]
    chosen = np.empty(len(wanted), int)
    for one in np.unique(wanted):
        chosen[wanted == one] = choose(by_class[one], uniforms[wanted == one, 0])
    indices = np.empty(len(wanted), np.int64)

    def draw_from(block: int) -> None:
        pool.check()
        energies, matches = states.energies(blocks[block])
        state_classes = classes[matches]
        draws = np.flatnonzero(chosen == block)
        for one in np.unique(wanted[draws]):
            members = np.flatnonzero(state_classes == one)
            own = draws[wanted[draws] == one]
            indices[own] = blocks[block].start + members[choose(-beta * energies[members], uniforms[own, 1])]

    pool.map(draw_from, np.unique(chosen))
    return states.states(indices), np.logaddexp.reduce(by_class, axis=1)
