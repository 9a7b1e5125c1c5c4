"""Draws from the Gibbs measure restricted to a well, or the reason why there are none.

Pilot chains, confined to the well and started all over it, run for doubling lengths until they
agree with each other and forget their states. Each real chain then burns in for that length on a
stream of its own, so its start does not depend on how many others there are.
"""

from typing import NamedTuple

import numpy as np

from chains.driver import Log, Runs
from chains.engine import Engine
from chains.pool import Pool
from chains.randomness import derive_key, fill_uniform
from chains.space import Space
from mcmc_barriers.measure.mixing import disagreement, memory
from mcmc_barriers.measure.subjects import engine_for
from mcmc_barriers.models.dynamics import Glauber
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.results.records import Array

PILOT_CHAINS = 16
PILOT_DRAWS = 32
MOST_DISAGREEMENT = 0.15
MOST_MEMORY = 0.05
_FIRST_SWEEPS = 64
_MOST_ATTEMPTS = 200


class Equilibration(NamedTuple):
    burn_in: int
    work: float
    problem: str
    """Why the well did not equilibrate; empty if it did."""


def uniform_states(space: Space, log_weights: Array, chains: int, seed: int, purpose: int) -> Array:
    """For each chain, a number of matches with these weights, and a uniform state that has it."""
    uniforms = np.empty(chains)
    fill_uniform(derive_key(seed, purpose, 0), uniforms)
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    return space.draw(
        derive_key(seed, purpose, 1), np.searchsorted(cumulative, uniforms * cumulative[-1], side="right")
    )


def _problem(instance: Instance, engine: Engine, log: Log) -> str:
    model, landscape = instance.model, instance.landscape
    levels = model.levels.of_matches[log.matches]
    energies = landscape.energy(log.matches, log.tracked / engine.scale)
    if memory(landscape.space, log.states, PILOT_DRAWS // 8, model.order % 2 == 0) > MOST_MEMORY:
        return "still remembered their states"
    if max(disagreement(levels), disagreement(energies)) > MOST_DISAGREEMENT:
        return "still disagreed on the energy or the overlap"
    return ""


def _pilot(instance: Instance, engine: Engine, walls: Array, seed: int, pool: Pool, allowance: float) -> Equilibration:
    space = instance.landscape.space
    allowed = np.flatnonzero(walls > -np.inf)
    spread = allowed[np.linspace(0, len(allowed) - 1, PILOT_CHAINS).round().astype(int)]
    runs = Runs.start(derive_key(seed, Purpose.PILOT, 0), space.draw(derive_key(seed, Purpose.PILOT, 1), spread))
    length = _FIRST_SWEEPS * max(space.slots, 8)
    while True:
        steps = length // 2 + length // (2 * PILOT_DRAWS) * np.arange(1, PILOT_DRAWS + 1)
        log = engine.new_log(steps, PILOT_CHAINS, ("tracked", "states"))
        engine.advance(runs, length, pool, log=log, log_bias=walls)
        work, problem = engine.work_of(runs), _problem(instance, engine, log)
        if not problem or 2 * work > allowance:
            return Equilibration(length, work, problem and f"after {length:,} steps, pilot chains in it {problem}")
        length *= 2


def draw_from_well(
    instance: Instance, beta: float, well: range, chains: int, seed: int, pool: Pool, allowance: float
) -> tuple[Array, Equilibration]:
    model, space = instance.model, instance.landscape.space
    levels = model.levels
    inside = (levels.of_matches >= well[0]) & (levels.of_matches <= well[-1]) & (levels.log_by_matches > -np.inf)
    walls = np.where(inside, 0.0, -np.inf)
    potential = levels.log_by_matches + walls + beta * model.snr * levels.overlaps[levels.of_matches]
    if model.spins and inside.sum() == 1:
        # Every flip leaves a well of one level, so chains also get the next one, less its pull.
        beside = int(inside.argmax()) + 1
        walls[beside] = beta * np.diff(instance.landscape.by_matches)[beside - 1]
    # Glauber has the same stationary law as Metropolis, and is never periodic.
    engine = engine_for(instance, Glauber(beta))
    length, work, problem = _pilot(instance, engine, walls, seed, pool, allowance)
    if problem:
        length //= PILOT_CHAINS

    states = uniform_states(space, potential, chains, seed, Purpose.START)
    runs = Runs.start(derive_key(seed, Purpose.BURN_IN), states.copy())
    # Waiting for a chain's next visit to the well would favour the states by which it enters.
    # Running it for the whole length again does not.
    for attempt in range(1, _MOST_ATTEMPTS + 1):
        engine.advance(runs, attempt * length, pool, log_bias=walls)
        runs.stopped[:] = inside[space.matches(runs.states)]
        if runs.stopped.all() or problem:
            break
    else:
        problem = "its one level has too little mass beside the next for chains to return to it"
    states[runs.stopped] = runs.states[runs.stopped]
    return states, Equilibration(length, work + engine.work_of(runs), problem)
