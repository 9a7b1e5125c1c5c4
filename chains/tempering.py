"""Replica exchange: neighbouring rungs of a ladder trade states, even and odd pairs in turn."""

import numpy as np

from chains.compiled import Array, inline, subroutine
from chains.randomness import chain_key, uniform
from chains.rules import Rules, log_weight
from chains.runs import EXCHANGES, HEADING, PASSAGES, RESETS, WALKER, Runs

_STREAMS = 2**40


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
            _trade(ladder, hot, WALKER)
            _trade(ladder, hot, HEADING)
            ladder[hot, EXCHANGES] += 1
    for end, heading in (first, 1), (first + rungs - 1, -1):
        ladder[first, PASSAGES] += ladder[end, HEADING] == -heading
        ladder[end, HEADING] = heading
    for chain in range(first, first + rungs):
        runs.counts[chain, RESETS] += 1
