"""Measured hitting times beside the barrier bounds."""

import numpy as np

from mcmc_barriers.measure.budget import require_budget
from mcmc_barriers.measure.hitting import hitting_times
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.rare.rare_hitting import DEFAULT_INSTANCES, rare_hitting_time
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED, Well
from mcmc_barriers.measure.subjects import Ensemble, model_of
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.studies.barriers import Barriers, measure_barriers
from mcmc_barriers.studies.comparison_result import Comparison
from mcmc_barriers.studies.theorem import check_theorem
from mcmc_barriers.studies.verdicts import judge, judge_barriers
from mcmc_barriers.theory.predictions import bounds

_PROFILE_SHARE = 0.3


def compare(
    model_or_instance: Model | Instance,
    chain: Sampler,
    *,
    target: float,
    well: float | Well | None = None,
    instances: int | None = None,
    chains: int | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Measure the time from a well to a target overlap, and judge each bound against it.

    Given a model, it draws many instances and takes its error bars over them. Given an instance,
    it studies that one. By default the well ends at the bottom of the annealed potential's dip, or
    at δ(5) where there is none, and always below the target. The other arguments are those of
    `hitting_times`. Three tenths of the budget are for the instances' free-energy profiles. If
    runs are censored, up to six tenths more go to a rare-event estimate of the mean.
    """
    top = well.max_overlap if isinstance(well, Well) else well
    theory = bounds(model_of(model_or_instance), chain, target=target, well=top)
    budget = require_budget(budget)
    for_profiles = 0.0 if chain.outside_bounds else _PROFILE_SHARE * budget
    measured = hitting_times(
        model_or_instance, chain, target=target, start=Well(theory.well), instances=instances, chains=chains,
        max_steps=max_steps, budget=budget - for_profiles, seed=seed, workers=workers, progress=progress,
    )  # fmt: skip
    found: Barriers | str = chain.outside_bounds or NOT_EQUILIBRATED
    if measured.start.equilibrated and not chain.outside_bounds:
        count = measured.subject.instances if measured.subject.averaged else None
        with working("profiles", workers, progress, lambda pool: pool.work / for_profiles) as pool:
            found = measure_barriers(Ensemble(model_or_instance, count, 0, measured.seed), theory, for_profiles, pool)
    barriers = None if isinstance(found, str) else found
    rare = None
    if barriers and measured.censored.any() and np.isnan(barriers.exact_means).any():
        # The same seed draws the same instances. Each costs about four profiles, from twice their budget.
        affordable = max(len(barriers.indices) // 2, 1)
        count = min(affordable, DEFAULT_INSTANCES, measured.subject.instances) if measured.subject.averaged else None
        rare = rare_hitting_time(
            model_or_instance, chain.local, target=target, start=Well(theory.well), instances=count,
            budget=2 * for_profiles, seed=measured.seed, workers=workers, progress=progress,
        )  # fmt: skip
    return Comparison(
        measured=measured,
        theory=theory,
        barriers=barriers,
        rare=rare,
        theorem=check_theorem(theory.fp, barriers) if barriers and theory.fp.covered else None,
        rows=(judge(theory.fp, measured), judge(theory.symmetry, measured), *judge_barriers(found, measured)),
    )
