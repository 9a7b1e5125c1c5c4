"""Acceptance rules: the only place in the engine where the temperature meets a change in energy.

A move is accepted when it raises the energy by less than a random threshold. An exponential
threshold gives Metropolis and a logistic one gives Glauber. Thresholds do not depend on the
state, so they are made in blocks. All energies here are in the integer units of the couplings.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, inline
from chains.lanes import Lanes, convert, fma, repeat, store, where
from chains.randomness import decay, is_negative, log, unit_interval

# These stand in for temperatures of infinity and zero, so that no product is undefined.
_HOTTEST, _COLDEST = 1e100, 1e-100
_HALF_STEP = 2.0**-26


class Rules(NamedTuple):
    """One rule at each rung of a ladder of temperatures. Most ladders have one rung."""

    glauber: bool
    tie: float
    """Changes in energy smaller than this are ties."""
    temperatures: Array
    tilts: Array
    """(rung, matches): the energy that depends on the matches alone; infinite where a chain may not go."""


def make_rules(glauber: bool, betas: Array, tie: float, energy: Array, log_bias: Array) -> Rules:
    """Rules whose stationary laws are the Gibbs measures times exp(log_bias[rung, matches])."""
    temperatures = 1 / np.clip(betas, 1 / _HOTTEST, 1 / _COLDEST)
    allowed = log_bias > -np.inf
    tilts = np.where(allowed, energy - temperatures[:, None] * np.where(allowed, log_bias, 0), np.inf)
    return Rules(glauber, tie, temperatures, np.ascontiguousarray(tilts))


@inline
def prepare_thresholds(rules: Rules, rung: int, bits: Lanes, thresholds: Array, at: int) -> None:
    uniform, temperature = unit_interval(bits, 62), rules.temperatures[rung]
    if rules.glauber:
        threshold = fma(convert(log((2.0 - uniform) / uniform), np.float64), temperature, rules.tie)
        store(thresholds, at, where(is_negative(bits), 0.0 - threshold, threshold))
    else:
        # A uniform number can round to 1, and a threshold of zero would reject a move even at beta = 0.
        least = rules.tie + temperature * _HALF_STEP
        store(thresholds, at, fma(convert(log(uniform), np.float64), -temperature, least))


@inline
def acceptance(rules: Rules, rung: int, cost: Lanes) -> Lanes:
    """The chance that a threshold exceeds this rise in energy, as float32."""
    inverse = 1 / rules.temperatures[rung]
    falls = cost < 0.0
    excess = convert((where(falls, 0.0 - cost, cost) - rules.tie) * inverse, np.float32)
    odds = decay(where(excess < 0.0, 0.0, excess))
    if rules.glauber:
        return where(falls, 1.0, odds) / (odds + 1.0)
    return where(falls, 1.0, odds)


@inline
def tilt_changes(rules: Rules, rung: int, matches: int, climbs: Lanes, possible: tuple[int, ...]) -> Lanes:
    """What the climbs add to the energy; one that is not `possible` is infinite."""
    tilts, changes = rules.tilts[rung], repeat(np.inf)
    for climb in possible:
        changes = where(climbs == climb, tilts[min(max(matches + climb, 0), len(tilts) - 1)] - tilts[matches], changes)
    return changes


@inline
def log_weight(rules: Rules, rung: int, matches: int, tracked: Any) -> Any:
    """The log of a state's stationary weight at a rung."""
    return (tracked - rules.tilts[rung, matches]) / rules.temperatures[rung]
