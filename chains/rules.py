"""Acceptance rules: the only place in the engine where the temperature meets a change in energy.

A move is accepted when it raises the energy by less than a random threshold. An exponential
threshold gives Metropolis and a logistic one gives Glauber. Thresholds do not depend on the
state, so they are made in blocks.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, inline
from chains.lanes import Lanes, convert, fma, store, where
from chains.moves import BLOCK
from chains.randomness import is_negative, log, unit_interval

# Stands in for an infinite temperature, so that a bias per level still has a size.
_HOTTEST = 1e100


class Rule(NamedTuple):
    """All energies here are in the integer units of the couplings."""

    glauber: bool
    temperature: float
    tie: float
    """Changes in energy smaller than this are ties."""
    tilt: Array
    """The energy that depends on the matches alone; infinite where the chain may not go."""
    thresholds: Array


def make_rule(glauber: bool, beta_per_unit: float, tie: float, energy: Array, log_bias: Array) -> Rule:
    """A rule whose stationary law is the Gibbs measure times exp(log_bias[matches])."""
    temperature = 1 / max(beta_per_unit, 1 / _HOTTEST)
    allowed = log_bias > -np.inf
    tilt = np.where(allowed, energy - temperature * np.where(allowed, log_bias, 0), np.inf)
    return Rule(glauber, temperature, tie, tilt, aligned_zeros(BLOCK, np.float64))


@inline
def prepare_thresholds(rule: Rule, at: int, bits: Lanes) -> None:
    uniform = unit_interval(bits, 62)
    if rule.glauber:
        size = convert(log(2.0 - uniform) - log(uniform), np.float64)
        threshold = fma(size, rule.temperature, rule.tie)
        store(rule.thresholds, at, where(is_negative(bits), 0.0 - threshold, threshold))
    else:
        store(rule.thresholds, at, fma(convert(log(uniform), np.float64), -rule.temperature, rule.tie))


@inline
def accepts(rule: Rule, at: Any, gain: Any, old_tilt: float, new_matches: Any) -> Any:
    """Whether to accept a move that lowers the couplings' energy by `gain`."""
    return rule.tilt[np.uint64(new_matches)] - old_tilt - rule.thresholds[at] < gain
