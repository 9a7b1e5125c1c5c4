"""Measured hitting times beside the barrier bounds."""

from mcmc_barriers.measure.budget import require_budget
from mcmc_barriers.measure.hitting import hitting_times
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED, Well
from mcmc_barriers.measure.subjects import Ensemble, model_of
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.gaussian import Model
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.studies.barriers import Barriers, measure_barriers
from mcmc_barriers.studies.comparison_result import Comparison
from mcmc_barriers.studies.theorem import check_theorem
from mcmc_barriers.studies.verdicts import judge, judge_barriers
from mcmc_barriers.theory.predictions import bounds

_PROFILE_SHARE = 0.3


def compare(
    model_or_instance: Model | Instance,
    chain: Chain,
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
    `hitting_times`. Three tenths of the budget are for the instances' free-energy profiles.
    """
    top = well.max_overlap if isinstance(well, Well) else well
    theory = bounds(model_of(model_or_instance), chain, target=target, well=top)
    budget = require_budget(budget)
    for_profiles = _PROFILE_SHARE * budget
    measured = hitting_times(
        model_or_instance, chain, target=target, start=Well(theory.well), instances=instances, chains=chains,
        max_steps=max_steps, budget=budget - for_profiles, seed=seed, workers=workers, progress=progress,
    )  # fmt: skip
    found: Barriers | str = NOT_EQUILIBRATED
    if measured.start.equilibrated:
        count = measured.subject.instances if measured.subject.averaged else None
        with working("profiles", workers, progress, lambda pool: pool.work / for_profiles) as pool:
            found = measure_barriers(Ensemble(model_or_instance, count, 0, measured.seed), theory, for_profiles, pool)
    barriers = None if isinstance(found, str) else found
    return Comparison(
        measured=measured,
        theory=theory,
        barriers=barriers,
        theorem=check_theorem(theory.fp, barriers) if barriers else None,
        rows=(judge(theory.fp, measured), judge(theory.symmetry, measured), *judge_barriers(found, measured)),
    )
