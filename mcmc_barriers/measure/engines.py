"""The engine that runs a user's chain on an instance."""

from typing import Any

import numpy as np

from chains.driver import Schedule
from chains.engine import Engine
from mcmc_barriers.arguments import MOST_STEPS
from mcmc_barriers.memory import ALWAYS_FITS, available_bytes, require_memory
from mcmc_barriers.models.dynamics import Chain, Rule, Sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.schedules import Annealing, Tempering
from mcmc_barriers.results.records import Array

_IS_GLAUBER = {Rule.METROPOLIS: False, Rule.GLAUBER: True}
"""The rules that the engine has, and the flag by which it tells them apart."""


def sweep_length(instance: Instance) -> int:
    """About the steps in which a hot chain touches all of its state."""
    return max(instance.model.squared_norm, 16)


def exchanging(instance: Instance, replicas: int) -> Schedule:
    return Schedule(4 * sweep_length(instance), MOST_STEPS * (replicas > 1), replicas)


def checked_engine(instance: Instance, betas: Any, glauber: bool, **options: Any) -> Engine:
    landscape, model = instance.landscape, instance.model
    require_memory(landscape.working_bytes, f"the terms of one move on {model}")
    require_memory(32 * np.size(betas) * len(landscape.by_matches), f"{np.size(betas):,} temperatures on {model}")
    engine = Engine(landscape, betas, glauber, **options)
    require_memory(engine.needed_bytes, f"the couplings of {model}")
    if engine.most_bytes > ALWAYS_FITS:
        engine.free_bytes = available_bytes()
    return engine


def engine_for(instance: Instance, sampler: Sampler, **options: Any) -> Engine:
    chain = sampler.local
    betas: Array = np.array([chain.beta])
    if isinstance(sampler, Annealing):
        betas = np.array(sampler.stages)
        options["schedule"] = Schedule(sampler.hold, len(betas) - 1)
    elif isinstance(sampler, Tempering) and sampler.betas:
        betas = np.array(sampler.betas)
        options["schedule"] = exchanging(instance, len(betas))
    elif not isinstance(sampler, Chain | Tempering):
        raise TypeError(f"the engine has no schedule for {type(sampler).__name__}")
    glauber = _IS_GLAUBER[chain.rule]
    bath = chain.resamples(instance.model)
    return checked_engine(instance, betas, glauber, radius=chain.radius, bath=bath, **options)
