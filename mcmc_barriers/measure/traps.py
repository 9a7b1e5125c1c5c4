"""Whether a mean hitting time can be carried by a trap that none of its runs fell into."""

import numpy as np

from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Runs
from mcmc_barriers.arguments import MOST_STEPS
from mcmc_barriers.measure.budget import SURVEY_SHARE
from mcmc_barriers.measure.equilibrium.landmarks import can_hide_states, find_landmarks
from mcmc_barriers.measure.passages import Passage
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.results.records import Array

_MOST_TRIED = 96
"""The deep states from which the chain is tried. Those that extreme couplings hold together come first."""

_LONGEST_RUNS, _MEAN_RUNS = 3, 20
"""A trap holds the chain for more than this many times the longest run, and than this many times the mean."""

_TRAP = "the data have a deep state that holds the chain far longer than any run took"


def hidden_trap(
    instance: Instance, passage: Passage, steps: Array, budget: float, seed: int, pool: Pool
) -> tuple[str, float]:
    """Why runs that all hit, after these steps, leave the mean without an upper limit, if they do; and the work.

    Only observed data and custom energies can have such traps where the noise is not frozen.
    """
    if not can_hide_states(instance) or not steps.any():
        return "", 0.0
    known = find_landmarks(instance, passage.chain.local.beta, SURVEY_SHARE * budget, pool)
    if known.doubt:
        return known.doubt, known.work
    engine = passage.engine(instance)
    states = known.states[:_MOST_TRIED]
    if not len(states):
        return "", known.work
    horizon = min(max(_LONGEST_RUNS * float(steps.max()), _MEAN_RUNS * steps.mean()), MOST_STEPS)
    runs = Runs.start(derive_key(seed, Purpose.WITNESS), np.repeat(states, engine.replicas, axis=0))
    goal = passage.goal(instance, engine)
    engine.advance(runs, int(horizon) // engine.replicas + 1, pool, goal=goal, work_limit=SURVEY_SHARE * budget)
    all_hit = runs.stopped.reshape(len(states), -1).any(axis=1).all()
    return "" if all_hit else _TRAP, known.work + engine.work_of(runs.counts)
