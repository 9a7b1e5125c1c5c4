"""Rejection-free steps: go straight to the next accepted move, and draw how long that took.

While the state stands still, proposals are independent trials with one chance of success. The
number of failures is geometric, and the move that succeeds is drawn in proportion to its
acceptance. So the chain has exactly the law that it would have by trying each proposal.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, inline, subroutine
from chains.energies import gains
from chains.lanes import WIDTH, convert, load, padded, repeat, store, total
from chains.moves import BLOCK, Move, climbs, force, neighbourhood
from chains.randomness import Key, uniform
from chains.rules import Rules, acceptance, tilt_changes
from chains.space import Space

NEVER = np.iinfo(np.int64).max


class Workspace(NamedTuple):
    """One thread's buffers."""

    thresholds: Array
    rates: Array
    """The acceptance of each move in one row of the neighbourhood."""
    row_sums: Array


def new_workspace(space: Space) -> Workspace:
    return Workspace(
        aligned_zeros(BLOCK, np.float64),
        aligned_zeros(padded(space.n), np.float32),
        aligned_zeros(space.slots, np.float64),
    )


@subroutine
def _fill_rates(move: Move, energy: Any, rules: Rules, rung: int, matches: int, row: int, rates: Array) -> Any:
    sums = repeat(0.0)
    for at in range(0, len(rates), WIDTH):
        cost = tilt_changes(rules, rung, matches, climbs(move, row, at)) - gains(energy, move, row, at)
        rate = acceptance(rules, rung, cost)
        store(rates, at, rate)
        sums += convert(rate, np.float64)
    return total(sums)


@inline
def _find(weights: Array, first: int, last: int, remainder: float) -> Any:
    """The index at which the running sum passes `remainder`, and what is then left of that."""
    found, left = -1, 0.0
    for index in range(first, last):
        if weights[index] > 0:
            found, left = index, remainder
            remainder -= weights[index]
            if remainder < 0:
                break
    return found, left


@subroutine
def plan_jump(
    move: Move, energy: Any, rules: Rules, rung: int, matches: int, work: Workspace, key: Key, since: int
) -> Any:
    """Prepare the next accepted move as a sure proposal, and return the step at which it is proposed.

    It uses the two random numbers of step `since`, from which on no proposal is tried.
    """
    (rows, moves), rate = neighbourhood(move), 0.0
    for row in range(rows):
        work.row_sums[row] = _fill_rates(move, energy, rules, rung, matches, row, work.rates)
        rate += work.row_sums[row]
    if rate == 0:
        return NEVER
    failures = math.log(uniform(key, 2 * since)) / math.log1p(-min(rate / moves, 1.0))
    if since + failures >= NEVER / 1.5:
        return NEVER
    row, remainder = _find(work.row_sums, 0, rows, uniform(key, 2 * since + 1) * rate)
    if rows > 1:
        _fill_rates(move, energy, rules, rung, matches, row, work.rates)
    first, left = 0, 0.0
    for at in range(0, len(work.rates), WIDTH):
        part = total(convert(load(work.rates, at), np.float64))
        if part > 0:
            first, left, remainder = at, remainder, remainder - part
            if remainder < 0:
                break
    force(move, row, _find(work.rates, first, first + WIDTH, left)[0])
    work.thresholds[0] = np.inf
    return since + np.int64(failures)
