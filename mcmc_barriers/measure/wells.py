"""Draws from the Gibbs measure restricted to some levels, or the reason why there are none.

Where the states can be enumerated, the draws are exact. Elsewhere pilot chains, confined to the
well and started all over it, run for doubling lengths until they agree with each other and forget
their states. If they do not, each becomes a ladder of temperatures and they try again. Each real
chain then burns in as the pilots did, on a stream of its own, so its start does not depend on how
many others there are.
"""

from typing import NamedTuple

import numpy as np

from chains.enumeration import Enumeration
from chains.pool import Pool
from chains.randomness import derive_key, fill_uniform
from chains.space import Space
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.ladders import MOST_RUNGS, Ladders, Samples, hottest_beta, next_beta, spread_within_levels
from mcmc_barriers.measure.mixing import disagreement, memory
from mcmc_barriers.measure.streaming import enumeration_work, exact_draws
from mcmc_barriers.models.dynamics import Glauber
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import Array

EXACT, CONFINED, TEMPERED = "enumeration", "confined chains", "tempering"
PILOT_CHAINS = 16
PILOT_DRAWS = 32
MOST_DISAGREEMENT = 0.15
MOST_MEMORY = 0.05
_FIRST_SWEEPS = 32
_OVERRUN = 16
"""How many times its allowance a well may take, rather than give up untried or nearly mixed."""
_NEARLY_MIXED = 0.5
_MOST_ATTEMPTS = 200
_EXACT_SHARE, _CONFINED_SHARE = 1 / 8, 1 / 4


class Equilibration(NamedTuple):
    method: str
    work: float
    problem: str = ""
    """Why the well did not equilibrate; empty if it did."""


def chain_uniforms(chains: int, seed: int, *purpose: int) -> Array:
    uniforms = np.empty(chains)
    fill_uniform(derive_key(seed, *purpose), uniforms)
    return uniforms


def uniform_states(space: Space, log_weights: Array, chains: int, seed: int) -> Array:
    """For each chain, a number of matches with these weights, and a uniform state that has it."""
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    matches = np.searchsorted(cumulative, chain_uniforms(chains, seed, Purpose.START, 0) * cumulative[-1])
    return space.draw(derive_key(seed, Purpose.START, 1), matches)


def spread_states(space: Space, allowed: Array, chains: int, seed: int) -> Array:
    """Uniform states at numbers of matches that cover the allowed ones evenly."""
    matches = np.flatnonzero(allowed)
    return space.draw(derive_key(seed, 0), matches[np.linspace(0, len(matches) - 1, chains).round().astype(int)])


def mixing_problem(instance: Instance, matches: Array, energies: Array, states: Array) -> tuple[str, bool]:
    """What is wrong with these (chain, draw) records, if anything, and whether a few doublings should cure it."""
    model = instance.model
    remembered = memory(instance.landscape.space, states, PILOT_DRAWS // 8, model.levels.mirrored)
    shared = [instance.landscape.space.shared(matches)[0]] if model.signed else []
    apart = max(map(disagreement, [model.levels.of_matches[matches], energies, *shared]))
    close = max(remembered, apart) < _NEARLY_MIXED
    if remembered > MOST_MEMORY:
        return "still remembered their states", close
    return "still disagreed on the energy or the overlap" * (apart > MOST_DISAGREEMENT), close


def _problem(instance: Instance, samples: Samples) -> tuple[str, bool]:
    problem, close = mixing_problem(instance, samples.matches[:, -1], samples.energies[:, -1], samples.states[:, -1])
    # Exchanges among replicas that are each trapped would pass for mixing.
    stranded = "had too rarely gone from the hottest temperature to the coldest" * (samples.rung_trips < 4)
    return problem or stranded, close and samples.rung_trips >= 1


def _first_length(instance: Instance) -> int:
    return _FIRST_SWEEPS * max(instance.model.squared_norm, 8)


def _run_pilots(pilots: Ladders, allowance: float) -> tuple[int, str]:
    """The length of burn-in that was enough, or else the last one tried and what was wrong."""
    length = skip = _first_length(pilots.instance)
    while True:
        problem, close = _problem(pilots.instance, pilots.run(length, PILOT_DRAWS, ["states"], skip=skip))
        if not problem or 2 * pilots.work > allowance * (_OVERRUN if close else 1):
            return 2 * length, problem and f"after {2 * length:,} steps, pilot chains in it {problem}"
        length, skip = 2 * length, 0


def _tempered_pilots(
    instance: Instance, beta: float, walls: Array, seed: int, pool: Pool, allowance: float
) -> Ladders | None:
    """Ladders up to beta, with the signal at full strength on every rung; None if they cost too much."""
    landscape = instance.landscape
    states = spread_states(landscape.space, walls > -np.inf, PILOT_CHAINS, seed)[:, None]

    def bias(at: float) -> Array:
        return np.asarray(walls - (beta - at) * (landscape.by_matches - landscape.by_matches[0]))

    length, pilots = _first_length(instance), Ladders(instance, np.zeros(1), bias(0)[None], states, seed, pool)
    samples = pilots.run(length, PILOT_DRAWS)
    pilots.betas[0] = hottest_beta(instance, spread_within_levels(samples.matches, samples.energies), beta)
    pilots.log_bias[0] = bias(pilots.betas[0])
    while pilots.betas[-1] < beta:
        if pilots.work > allowance / 4 or len(pilots.betas) == MOST_RUNGS:
            return None
        following = next_beta(pilots.run(length, PILOT_DRAWS, skip=length), pilots.betas[-1], beta)
        pilots.add_rung(following, bias(following))
    return pilots


def _walls(instance: Instance, well: range, inside: Array, potential: Array) -> Array:
    """No bias inside, and none of the outside, unless the chain could not move without it."""
    levels, walls = instance.model.levels, np.where(inside, 0.0, -np.inf)
    if (instance.model.spins or instance.model.signed) and len(well) == 1:
        # Every flip leaves a single level, and so does every swap that changes how many signs are right or wrong.
        # So chains also get the next level, at about equal mass.
        beside = levels.of_matches == (well[0] + 1 if well[0] + 1 < len(levels) else well[0] - 1)
        walls[beside] = potential[inside].max() - potential[beside].max()
    return walls


def draw_from_well(
    instance: Instance, beta: float, well: range, chains: int, seed: int, pool: Pool, allowance: float
) -> tuple[Array, Equilibration]:
    """Compact states, and how they were come by. `allowance` is the most work for enumeration or pilots."""
    landscape, levels = instance.landscape, instance.model.levels
    space, inside = landscape.space, levels.matches_in(well)
    if (work := enumeration_work(instance)) <= _EXACT_SHARE * allowance:
        uniforms = np.column_stack([chain_uniforms(chains, seed, Purpose.START, use) for use in (0, 1)])
        return exact_draws(Enumeration(landscape), beta, inside, uniforms, pool), Equilibration(EXACT, work)

    potential = levels.log_by_matches - beta * (landscape.by_matches - landscape.by_matches[0])
    states = uniform_states(space, np.where(inside, potential, -np.inf), chains, seed)
    steps = 2 * PILOT_CHAINS * _first_length(instance)
    if (work := engine_for(instance, Glauber(beta)).work(steps, steps / 2)) > (most := _OVERRUN * allowance):
        return states, Equilibration(CONFINED, most, f"even a first pilot run would take {work:.0e} units of work")

    walls, pilot_seed = _walls(instance, well, inside, potential), derive_seed(seed, Purpose.PILOT)
    spread = spread_states(space, walls > -np.inf, PILOT_CHAINS, pilot_seed)[:, None]
    pilots = Ladders(instance, np.array([beta]), walls[None], spread, pilot_seed, pool)
    length, problem = _run_pilots(pilots, _CONFINED_SHARE * allowance)
    work = pilots.work
    if problem and beta > 0 and (tempered := _tempered_pilots(instance, beta, walls, pilot_seed + 1, pool, allowance)):
        tempered_length, still = _run_pilots(tempered, (1 - _CONFINED_SHARE) * allowance)
        work += tempered.work
        if still:
            problem += f"; with {len(tempered.betas)} temperatures, {still}"
        else:
            pilots, length, problem = tempered, tempered_length, ""

    replicas = np.repeat(states[:, None], len(pilots.betas), axis=1)
    real = Ladders(instance, pilots.betas, pilots.log_bias, replicas, derive_seed(seed, Purpose.BURN_IN), pool)
    waiting = np.ones(chains, bool)
    # Taking a chain's next visit to the well would favour the states by which it enters. Running it
    # for the whole length again does not.
    for _ in range(1 if problem else _MOST_ATTEMPTS):
        arrived = waiting & inside[real.run(length // PILOT_CHAINS if problem else length, 1).matches[:, -1, 0]]
        states[arrived], waiting = real.states[arrived, -1], waiting & ~arrived
        if not waiting.any():
            break
    if waiting.any():
        problem = problem or "its one level has too little mass beside the next for chains to return to it"
    return states, Equilibration(TEMPERED if len(pilots.betas) > 1 else CONFINED, work + real.work, problem)
