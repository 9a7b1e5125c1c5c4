"""When samples can be believed. Each test gives its objection in words, or nothing.

Independent runs start far apart, and some start in the deepest states that are known. By
reversibility, a run that leaves such a state shows that the state is either too light to matter or
easy to enter. A run that stays disagrees with the others. So runs that agree, forget their states
and travel the whole ladder have weighed everything that is known, and have each found the same
heavy states by themselves.
"""

import numpy as np

from mcmc_barriers.measure.equilibrium.ladders import Samples
from mcmc_barriers.measure.equilibrium.landmarks import Landmarks
from mcmc_barriers.measure.equilibrium.mixing import disagreement, memory
from mcmc_barriers.measure.equilibrium.temperatures import residuals
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import Array

MOST_DISAGREEMENT = 0.25
"""A run is then about twelve times as long as the time in which it forgets."""

MOST_MEMORY, LAGS = 0.05, 4
"""The share of its state that a run may still remember after a quarter of its draws. That asks the same."""

_LEAST_RUNG_TRIPS, _LEAST_LEVEL_TRIPS = 3, 2
"""For each run on average. Exchanges among replicas that are each trapped would otherwise pass for mixing."""

_STRAY_SPREADS, _STRAY_NATS = 1.5, 0.5
"""A run strays if its mean energy is this far from the others', both in spreads within a run and in nats."""

_SAME_ENERGY = 1e-3
"""In nats. Runs whose energies vary by less differ only by rounding."""

_REFUTING_ERRORS, _REFUTING_NATS = 5.0, 0.05
"""By how many standard errors, and how much besides for rounding, a known state must outweigh an estimate."""

STRAYED = "one run stayed at an energy of its own, so some states are cut off from the rest"
APART_IN_ENERGY = "the runs still disagreed on the energy"
APART_IN_OVERLAP = "the runs still disagreed on the overlap"


def _energy_objection(beta: float, matches: Array, energies: Array) -> str:
    nats = beta * residuals(matches, energies)
    if np.ptp(nats) < _SAME_ENERGY:
        return ""
    if disagreement(nats) > MOST_DISAGREEMENT:
        return APART_IN_ENERGY
    means = nats.mean(axis=1)
    furthest = np.abs(means - np.median(means)).max()
    within = np.sqrt(nats.var(axis=1).mean())
    return STRAYED if furthest > max(_STRAY_SPREADS * within, _STRAY_NATS) else ""


def mixing_objection(instance: Instance, beta: float, matches: Array, energies: Array, states: Array) -> str:
    """For records by (run, draw) of independent runs at one temperature."""
    model, space = instance.model, instance.landscape.space
    if objection := _energy_objection(beta, matches, energies):
        return objection
    overlaps = [model.levels.of_matches[matches], space.shared(matches)[0]][: 1 + model.signed]
    if max(map(disagreement, overlaps)) > MOST_DISAGREEMENT:
        return APART_IN_OVERLAP
    remembered = memory(space, states, states.shape[1] // LAGS, model.levels.mirrored)
    return "the runs still remembered their states" if remembered > MOST_MEMORY else ""


def rung_objection(instance: Instance, beta: float, samples: Samples, rung: int) -> str:
    """For one rung of ladders that kept their states."""
    records = samples.matches[:, rung], samples.energies[:, rung], samples.states[:, rung]
    return mixing_objection(instance, beta, *records)


def ladder_objection(instance: Instance, beta: float, samples: Samples, flat: bool) -> str:
    """For ladders whose coldest rung is at beta. With `flat` weights, they must cross the levels, not agree on them."""
    if flat:
        objection = _energy_objection(beta, samples.matches[:, -1], samples.energies[:, -1])
    else:
        objection = rung_objection(instance, beta, samples, -1)
    if not objection and flat and samples.level_trips < _LEAST_LEVEL_TRIPS:
        return "the runs too rarely crossed all the levels"
    if not objection and samples.rung_trips < _LEAST_RUNG_TRIPS:
        return "the runs too rarely crossed all the temperatures"
    return objection


def refutation(instance: Instance, beta: float, known: Landmarks, log_sums: Array, stderr: Array) -> str:
    """Whether a known state outweighs the estimate of log Σ exp(-beta H) over its level."""
    levels = instance.model.levels
    at = levels.of_matches[instance.landscape.space.matches(known.states)]
    excess = -beta * known.energies - log_sums[at] - _REFUTING_ERRORS * stderr[at]
    refuting = at[excess > _REFUTING_NATS]
    return f"a known state outweighs the estimate of {levels.describe(refuting[0])}" if len(refuting) else ""
