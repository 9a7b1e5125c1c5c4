"""Solving absorbing chains without a subtraction, so that every entry keeps its relative accuracy.

This is the elimination of Grassmann, Taksar and Heyman, "Regenerative Analysis and Steady State
Distributions for Markov Chains", arranged in halves so that nearly all its work is matrix products.
"""

import numpy as np

from mcmc_barriers.measure.exact.transitions import NotCertified
from mcmc_barriers.results.records import Array

MOST_STATES = 2**13
LONGEST = 1e200
"""Beyond this many steps, rates that underflowed could matter."""


def _solve(rates: Array, exits: Array, sources: Array) -> Array:
    count = len(exits)
    if count == 1:
        if not exits[0] > 1 / LONGEST:
            raise NotCertified(f"some states take over {LONGEST:.0e} steps to leave, or are never left")
        return np.asarray(sources / exits[0])
    half = count // 2
    across, back = rates[:half, half:], rates[half:, :half]
    # Where and how the chain first leaves the first half, and what it gathers on the way.
    inner = _solve(
        rates[:half, :half], exits[:half] + across.sum(axis=1), np.hstack([across, exits[:half, None], sources[:half]])
    )
    routed, rest = back @ inner, count - half
    second = _solve(
        rates[half:, half:] + routed[:, :rest], exits[half:] + routed[:, rest], sources[half:] + routed[:, rest + 1 :]
    )
    return np.vstack([inner[:, rest + 1 :] + inner[:, :rest] @ second, second])


def eliminate(rates: Array, exits: Array, sources: Array) -> Array:
    """The expected total of each column of `sources` that the chain gathers before it exits.

    `rates` holds the chances of steps between states; its diagonal is ignored. No input is negative.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        totals = _solve(rates, exits, sources)
    if not (totals < LONGEST).all():
        raise NotCertified(f"some states take over {LONGEST:.0e} steps to leave")
    return totals
