"""`free_energy`, on one instance or over many."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from chains.pool import Pool
from mcmc_barriers import arguments
from mcmc_barriers.measure.budget import Allowance, require_budget
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.equilibrium.landmarks import Landmarks, find_landmarks, from_another_reference
from mcmc_barriers.measure.profiles.flat_histogram import Limits, new_profiler, require_profile
from mcmc_barriers.measure.profiles.quenched_result import QuenchedPotential
from mcmc_barriers.measure.profiles.result import FreeEnergy
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.resuming import resumable
from mcmc_barriers.measure.subjects import Ensemble, first_doubt, model_of
from mcmc_barriers.measure.wells import draw_from_well
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Chain, Glauber, require_chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import Array, PathName

DEFAULT_ACCURACY, DEFAULT_ACCURACY_EACH = 0.04, 0.15
DEFAULT_INSTANCES = 16


def measure_profile(
    instance: Instance, chain: Chain, limits: Limits, seed: int, pool: Pool, known: Landmarks | None = None
) -> FreeEnergy:
    fields = new_profiler(instance, chain, limits, derive_seed(seed, Purpose.PROFILE), pool, known=known).measure()
    subject, model = Ensemble(instance, None, 0, seed).subject, instance.model
    energy = instance.energy(instance.landscape.space.planted) if model.levels is model.prior else math.nan
    return FreeEnergy(subject=subject, chain=chain, seed=seed, accuracy=limits.accuracy, signal_energy=energy, **fields)


def _recentred(
    instance: Instance, chain: Chain, beta: float, seed: int, pool: Pool, work: float
) -> tuple[Instance, Landmarks]:
    """The same data, with levels counted from a Gibbs state, and what was known of them before.

    The levels no longer lead to the planted state, so compound moves have to.
    """
    model = instance.model
    states, outcome = draw_from_well(instance, beta, range(len(model.levels)), 1, seed, pool, Allowance(work, work))
    recentred = model.observe(instance.data, model.expand(states)[0])
    earlier = find_landmarks(instance, chain.beta, work, pool)
    doubt = f"the reference did not equilibrate: {outcome.problem}" if outcome.problem else earlier.doubt
    return recentred, replace(from_another_reference(recentred, earlier), doubt=doubt)


@resumable
def free_energy(
    instance: Instance | Model,
    chain: Chain,
    *,
    accuracy: float | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    instances: int | None = None,
    reference_beta: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
) -> Any:
    """Measure log ν at every level: a `FreeEnergy` for an instance, a `QuenchedPotential` for a model.

    Parameters
    ----------
    chain
        Its beta sets the measure, and its rule the flows. The sampler that is used tunes itself.
    accuracy
        The standard error wanted at every level: 0.04 by default, or 0.15 on each of many instances.
    max_steps, budget
        Stop short of that accuracy after about this many steps, summed over all replicas, or this
        much work. The budget is 4e10 by default, unless `max_steps` is given.
    instances, reference_beta
        For a model: how many instances to average, 16 by default, and the inverse temperature of a
        Gibbs state to count levels from in place of the planted one.
    checkpoint
        A file that keeps what is finished, so that the same call goes on from there after an interruption.
    """
    seed, chain = arguments.seed_or_fresh(seed), require_chain(chain, model_of(instance))
    chain.require_finite("for a profile")
    ensemble = Ensemble(instance, instances, DEFAULT_INSTANCES, seed)
    averaged, first = ensemble.subject.averaged, ensemble.instance(0)
    first.require_signal("a profile")
    if reference_beta is not None:
        Glauber(reference_beta := arguments.real("reference_beta", reference_beta, 0)).require_finite("for a reference")
        if ensemble.model.levels is not ensemble.model.prior:
            raise ValueError("reference_beta needs k_chain = k, since the reference takes the planted state's place")
        if not averaged:
            raise ValueError(
                "reference_beta needs a model; for one instance, observe its data with the reference as signal"
            )
    default = DEFAULT_ACCURACY_EACH if averaged else DEFAULT_ACCURACY
    steps = math.inf if max_steps is None else arguments.whole("max_steps", max_steps)
    work = math.inf if budget is None and max_steps else require_budget(budget)
    limits = Limits(
        arguments.real("accuracy", default if accuracy is None else accuracy, 0.002, 10),
        work / len(ensemble),
        steps / len(ensemble),
    )

    require_profile(first, chain, work, len(ensemble))

    def measure(index: int) -> tuple[Array, float, str]:
        one, own_seed, known = ensemble.instance(index), ensemble.seed(index), None
        if reference_beta is not None:
            one, known = _recentred(
                one, chain, reference_beta, own_seed, pool, require_budget(budget) / len(ensemble) / 2
            )
        profile = measure_profile(one, chain, limits, own_seed, pool, known)
        finished.append(index)
        return profile.log_probs, profile.log_partition.value, profile.reason or (known.doubt if known else "")

    finished: list[int] = []
    with working(
        "profile",
        workers,
        progress,
        lambda pool: max(pool.work / work, pool.steps / steps, len(finished) / len(ensemble)),
    ) as pool:
        if not averaged:
            return measure_profile(first, chain, limits, seed, pool)
        profiles, log_partitions, reasons = zip(
            *ensemble.map(measure, pool, engine_for(first, chain).most_bytes), strict=True
        )
    return QuenchedPotential(
        subject=ensemble.subject, chain=chain, seed=seed, reference_beta=reference_beta,
        profiles=np.array(profiles), log_partitions=np.array(log_partitions), reliable=not any(reasons),
        reason=first_doubt(reasons),
    )  # fmt: skip
