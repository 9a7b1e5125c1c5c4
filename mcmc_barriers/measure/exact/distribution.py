"""The exact law of a hitting time. Every step adds and multiplies probabilities, so small ones stay accurate."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import diags_array

from mcmc_barriers.measure.exact.transitions import NotCertified, Transitions
from mcmc_barriers.results.records import Array

MOST_STATES_TO_SQUARE = 2**12
_MOST_WORK = 6e10
_STEP_OVERHEAD = 1e4
_SETTLED = 1e-10
_FLUSH = 1e-150


def _square(matrix: Array, absorbed: Array, start: Array, times: list[int]) -> Array:
    """Powers of two of the chain, with one last state for having arrived."""
    power = np.block([[matrix, absorbed[:, None]], [np.zeros(len(matrix)), np.ones(1)]])
    laws = np.tile(np.append(start, 0), (len(times), 1))
    for bit in range(max(times).bit_length()):
        if bit:
            power = power @ power
            # Rows must keep summing to 1, or the error would double at each squaring.
            power /= power.sum(axis=1, keepdims=True)
            power[power < _FLUSH] = 0
        due = np.array([time >> bit & 1 for time in times], bool)
        laws[due] = laws[due] @ power
    return laws[:, -1]


def hitting_cdf(
    chain: Transitions, free: Array, start: Array, times: list[int], mean_times: Callable[[], Array]
) -> Array:
    """Pr(τ ≤ t) at ascending times, from the law `start` to the states that are not free."""
    rows, alive, arrived = chain.matrix(chain.rates)[free], start[free], float(start[~free].sum())
    matrix, absorbed = rows[:, free] + diags_array(np.maximum(1 - rows.sum(axis=1), 0)), rows @ ~free
    forward, count = matrix.T.tocsr(), len(alive)
    squaring = count**3 / 20 * times[-1].bit_length() if count <= MOST_STATES_TO_SQUARE else np.inf
    most_steps, step, shape = min(squaring, _MOST_WORK) / (matrix.nnz + _STEP_OVERHEAD), 0, alive
    values: list[float] = []
    while times[len(values) :] and step <= most_steps:
        if times[len(values)] == step or alive.sum() <= 1e-17 * arrived:
            values.append(arrived)
            continue
        arrived, alive, step = arrived + alive @ absorbed, forward @ alive, step + 1
        if step % 256 or not (mass := alive.sum()):
            continue
        # Once the survivors' law stops changing the tail is geometric. A well that leaks too slowly
        # to be seen here would show in the mean time that is left.
        shape, previous = alive / mass, shape
        rate = shape @ absorbed
        if (np.abs(shape - previous) <= _SETTLED * shape).all() and abs(rate * (shape @ mean_times()[free]) - 1) < 3e-8:
            waits = np.array([time - step for time in times[len(values) :]], float)
            return np.append(values, arrived - mass * np.expm1(waits * np.log1p(-rate)))
    if left := [time - step for time in times[len(values) :]]:
        if count > MOST_STATES_TO_SQUARE:
            raise NotCertified(
                f"on {count:,} states the law of the hitting time had not settled after {step:,} steps; "
                f"for later times the limit is {MOST_STATES_TO_SQUARE:,} states"
            )
        return np.append(values, arrived + _square(matrix.toarray(), absorbed, alive, left))
    return np.array(values)
