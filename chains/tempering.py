"""Replica exchange: neighbouring rungs of a ladder trade states, even and odd pairs in turn."""

import numpy as np

from chains.compiled import CACHE_LINE, Array, aligned_zeros, inline, subroutine
from chains.lanes import copy_bytes, padded
from chains.randomness import chain_key, uniform
from chains.rules import Rules, log_weight
from chains.runs import EXCHANGES, HEADING, PASSAGES, RESETS, ROUND_TRIPS, WALKER, Runs

_STREAMS = 2**40
_TO_COLD, _FIRST_TO_HOT, _BACK_TO_HOT = 1, -1, -2
_MOST_PARKED_BYTES = 2**27


def new_parking(replicas: int, size: int) -> Array:
    """Room for what an energy knows of each replica, so that taking one up again is a copy and not a reset.

    A row begins with one more than the walker that it belongs to.
    """
    needed = replicas > 1 and replicas * size <= _MOST_PARKED_BYTES
    return aligned_zeros((replicas, needed * padded(size + 8 * CACHE_LINE, CACHE_LINE) // 8), np.int64)


@inline
def transfer_array(memory: Array, parking: Array, walker: int, park: bool) -> bool:
    if memory.nbytes + CACHE_LINE > 8 * parking.shape[1]:
        return False
    row = parking[walker % len(parking)]
    if park:
        row[0] = walker + 1
        copy_bytes(row, CACHE_LINE, memory, 0, memory.nbytes)
    elif row[0] == walker + 1:
        copy_bytes(memory, 0, row, CACHE_LINE, memory.nbytes)
    return bool(row[0] == walker + 1)


@inline
def _trade(values: Array, chain: int, column: int) -> None:
    values[chain, column], values[chain + 1, column] = values[chain + 1, column], values[chain, column]


@subroutine
def exchange(rules: Rules, runs: Runs, first: int, turn: int) -> None:
    """For the ladder whose hottest replica is chain `first`. The exchanges keep every rung's law."""
    rungs, key, ladder = len(rules.temperatures), chain_key(runs.key, _STREAMS + first), runs.ladder
    for rung in range(turn % 2, rungs - 1, 2):
        hot, gain = first + rung, 0.0
        for chain, old, new in (hot, rung, rung + 1), (hot + 1, rung + 1, rung):
            matches, tracked = runs.matches[chain], runs.tracked[chain]
            gain += log_weight(rules, new, matches, tracked) - log_weight(rules, old, matches, tracked)
        if np.log(uniform(key, turn * rungs + rung)) < gain:
            for slot in range(runs.states.shape[1]):
                _trade(runs.states, hot, slot)
            runs.tracked[hot], runs.tracked[hot + 1] = runs.tracked[hot + 1], runs.tracked[hot]
            _trade(ladder, hot, WALKER)
            _trade(ladder, hot, HEADING)
            ladder[hot, EXCHANGES] += 1
    hottest, coldest = ladder[first], ladder[first + rungs - 1]
    hottest[PASSAGES] += int(hottest[HEADING] < 0) + int(coldest[HEADING] == _TO_COLD)
    hottest[ROUND_TRIPS] += hottest[HEADING] == _BACK_TO_HOT
    hottest[HEADING] = _TO_COLD
    coldest[HEADING] = _BACK_TO_HOT if coldest[HEADING] == _TO_COLD else min(coldest[HEADING], _FIRST_TO_HOT)
    for chain in range(first, first + rungs):
        runs.counts[chain, RESETS] += 1
