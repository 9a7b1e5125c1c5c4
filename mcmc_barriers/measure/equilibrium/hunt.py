"""Looking in a matrix, a tensor or a graph for a planted state of which no single entry gives a hint.

That is the very problem that this library studies, and in its hard phase no method solves it. So the
hunt asks how deep such a state would have to be to matter, and how long a chain would take to find
one of that depth. It runs for many times as long, or else says that it could not.
"""

import math
from typing import NamedTuple

import numpy as np

from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Runs
from mcmc_barriers.measure.budget import SURVEY_SHARE
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.equilibrium.temperatures import freezing_beta, robust_spread
from mcmc_barriers.measure.scatter import uniform_states
from mcmc_barriers.models.dynamics import Metropolis
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.subgraph import PlantedSubgraph
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array

_SPREAD_STATES = 128
_CHAINS = 8

_HUNTING_SHARE = 0.6
"""Of the freezing beta. Chains find a planted state soonest just before the noise slows them."""

_SAFETY, _FEWEST_NEIGHBOURS = 200, 2000
"""The annealed time ignores the noise's traps. Measured times on supports reach 80 times it, and on spins,
which have far fewer neighbours, 600 times."""

_LOST_NOISE = 1 / 4
"""In a graph the planted edges replace the noise, where a spike adds to it. Measured times fit a planted
state that is lighter by this share of (beta · spread)²."""

_ACCEPTANCE = 0.1
"""About that of a chain at the hunting temperature, for its price."""

_SPECTRAL_DEPTH = 1.5
"""From this many times spread · n^((order - 1)/2), a planted state shows in the leading directions."""


class Hunt(NamedTuple):
    states: Array
    doubt: str = ""
    work: float = 0.0


def _annealed_barrier(instance: Instance, log_weight: float) -> float:
    """On the way up to a planted state that weighs e^log_weight times a typical one."""
    model = instance.model
    sizes, log_probs, _ = model.levels.by_size
    potential = log_probs + log_weight * sizes ** (model.degree / model.order)
    return float((np.maximum.accumulate(potential) - potential).max())


def hunt(instance: Instance, beta: float, deepest: float, allowance: float, pool: Pool) -> Hunt:
    """The lowest states that the chains met. No state can lie more than `deepest` below a typical one."""
    model, landscape = instance.model, instance.landscape
    states = uniform_states(landscape.space, model.levels.log_by_matches, _SPREAD_STATES, 0)
    energies = landscape.energies(states)
    spread = robust_spread(energies) or float(energies.std())
    nothing = Hunt(states[:0])
    if not spread or not beta:
        return nothing
    freezing = freezing_beta(instance, spread)
    # The depth at which one state weighs as much as all the others.
    warm = min(beta, freezing)
    depth = model.log_states / warm + warm * spread**2 / 2
    if depth > min(deepest, _SPECTRAL_DEPTH * spread * model.n ** ((model.degree - 1) / 2)):
        return nothing

    hunting = _HUNTING_SHARE * freezing
    log_weight = hunting * depth
    if isinstance(model, PlantedSubgraph):
        log_weight -= _LOST_NOISE * (hunting * spread) ** 2
    neighbours = max(landscape.space.neighbours, _FEWEST_NEIGHBOURS)
    log_steps = math.log(_SAFETY * neighbours) + _annealed_barrier(instance, log_weight)
    engine = engine_for(instance, Metropolis(hunting))
    log_work = log_steps + math.log(engine.work(1, _ACCEPTANCE))
    if log_work > math.log(allowance):
        needed = text.from_log(log_work - math.log(SURVEY_SHARE))
        return Hunt(
            states[:0],
            f"data of this size could hide a planted state; ruling it out takes a budget of about {needed}",
        )
    runs = Runs.start(derive_key(0), states[:_CHAINS].copy(), keep_best=True)
    engine.advance(runs, math.ceil(math.exp(log_steps) / _CHAINS), pool)
    return Hunt(runs.best_states, work=engine.work_of(runs.counts))
