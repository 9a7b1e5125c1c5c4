"""Exact answers in the sampler's place, wherever the states can be listed within the budget."""

import numpy as np

from chains.enumeration import Enumeration
from chains.pool import Pool
from mcmc_barriers.measure.streaming import enumeration_work
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import Array

ENUMERATION = "enumeration"

DRAWING_PASSES = 2
"""One pass weighs the blocks of states, and another draws from the chosen ones."""


def is_affordable(instance: Instance, allowance: float, passes: int = 1) -> bool:
    """Whether to list the states. Every measurement asks here."""
    return passes * enumeration_work(instance) <= allowance


def lowest_state(instance: Instance, pool: Pool) -> Array:
    """The compact state of least energy, in a list of one."""
    states = Enumeration(instance.landscape)
    work_each = enumeration_work(instance) / states.count

    def lowest(block: range) -> tuple[float, int]:
        pool.check()
        pool.count(work=work_each * len(block))
        energies = states.energies(block)[0]
        return float(energies.min()), block.start + int(energies.argmin())

    return states.states(np.array([min(pool.map(lowest, states.blocks))[1]]))
