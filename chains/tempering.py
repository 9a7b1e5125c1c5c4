"""Replica exchange: neighbouring rungs of each ladder trade places, even and odd pairs in turn."""

import numpy as np

from chains.compiled import Array, kernel
from chains.randomness import Key, chain_key, uniform
from chains.rules import Rules, log_weight
from chains.runs import Runs


@kernel
def exchange(rules: Rules, runs: Runs, key: Key, turn: int, holders: Array) -> None:
    """`holders[ladder, rung]` is the chain at that rung. The exchanges keep every rung's law."""
    rungs = holders.shape[1]
    for ladder in range(len(holders)):
        for rung in range(turn % 2, rungs - 1, 2):
            hot, cold = holders[ladder, rung], holders[ladder, rung + 1]
            gain = 0.0
            for chain, old, new in (hot, rung, rung + 1), (cold, rung + 1, rung):
                matches, tracked = runs.matches[chain], runs.tracked[chain]
                gain += log_weight(rules, new, matches, tracked) - log_weight(rules, old, matches, tracked)
            if np.log(uniform(chain_key(key, ladder), turn * rungs + rung)) < gain:
                holders[ladder, rung], holders[ladder, rung + 1] = cold, hot
                runs.rung[hot], runs.rung[cold] = rung + 1, rung
