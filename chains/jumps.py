"""Rejection-free steps: go straight to the next accepted move, and draw how long that took.

While the state stands still, proposals are independent trials with one chance of success. The
number of failures is geometric, and the move that succeeds is drawn in proportion to its
acceptance. So the chain has exactly the law that it would have by trying each proposal.
"""

import math
from typing import Any

import numpy as np

from chains.compiled import Array, inline, subroutine
from chains.energies import gains
from chains.lanes import WIDTH, Lanes, convert, load, repeat, store, total
from chains.moves import Move, climbs, force, neighbourhood, possible_climbs
from chains.randomness import Key, uniform
from chains.rules import Rules, acceptance, tilt_changes

NEVER = np.iinfo(np.int64).max


@inline
def row_costs(move: Move, energy: Any, rules: Rules, rung: int, matches: int, row: int, at: int) -> Lanes:
    """The rise in energy for the moves at these places in a row; infinite where there is no move."""
    tilts = tilt_changes(rules, rung, matches, climbs(move, row, at), possible_climbs(move, row))
    return tilts - gains(energy, move, row, at)


@subroutine
def _fill_rates(move: Move, energy: Any, rules: Rules, rung: int, matches: int, row: int, rates: Array) -> Any:
    sums = repeat(0.0)
    for at in range(0, len(rates), WIDTH):
        rate = acceptance(rules, rung, row_costs(move, energy, rules, rung, matches, row, at))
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
def pick_site(rates: Array, remainder: float) -> Any:
    """The site at which the running sum of the rates passes `remainder`."""
    first, left = 0, 0.0
    for at in range(0, len(rates), WIDTH):
        part = total(convert(load(rates, at), np.float64))
        if part > 0:
            first, left, remainder = at, remainder, remainder - part
            if remainder < 0:
                break
    return _find(rates, first, first + WIDTH, left)[0]


@subroutine
def plan_jump(move: Move, energy: Any, rules: Rules, rung: int, matches: int, work: Any, key: Key, since: int) -> Any:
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
    force(move, row, pick_site(work.rates, remainder))
    work.thresholds[0] = np.inf
    return since + np.int64(failures)
