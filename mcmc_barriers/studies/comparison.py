"""Measured hitting times beside the barrier bounds."""

from typing import Any, Literal

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.measure.budget import require_budget
from mcmc_barriers.measure.hitting import hitting_times
from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.rare.rare_hitting import DEFAULT_INSTANCES
from mcmc_barriers.measure.resuming import resumable
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED, StartLike, Well
from mcmc_barriers.measure.subjects import Ensemble, model_of
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import PathName
from mcmc_barriers.studies.barriers import measure_barriers
from mcmc_barriers.studies.barriers_result import Barriers
from mcmc_barriers.studies.censored import rare_mean
from mcmc_barriers.studies.comparison_result import Comparison
from mcmc_barriers.studies.comparison_start import WELL_DRAWN, bounds_for, choose_start, why_no_well
from mcmc_barriers.studies.theorem import check_theorem
from mcmc_barriers.studies.verdicts import judge, judge_barriers, judge_proposals
from mcmc_barriers.theory.predictions import Predictions, bounds

_PROFILE_SHARE = 0.3
_RARE_SHARE = 0.6
"""On top of the budget, and only where runs are censored."""
_SHARE_AFTER_A_WELL = 0.75
"""What the uniform start gets once a well has been tried in vain."""


def _from_well(
    subject: Model | Instance, theory: Predictions, measured: HittingTimes, budget: float, why: str, **running: Any
) -> Comparison:
    """Add the profiles, and the rungs that rest on them, to runs from a well."""
    found: Barriers | str = theory.chain.outside_bounds or NOT_EQUILIBRATED
    if measured.start.equilibrated and not theory.chain.outside_bounds:
        # The same seed draws the same instances.
        ensemble = Ensemble(
            subject, measured.subject.instances if measured.subject.averaged else None, 0, measured.seed
        )
        allowance = _PROFILE_SHARE * budget
        with working("profiles", running["workers"], running["progress"], lambda pool: pool.work / allowance) as pool:
            found = measure_barriers(ensemble, theory, allowance, pool)
    barriers = None if isinstance(found, str) else found
    rare = None
    if barriers and np.isnan(barriers.exact_means).any():
        # Each instance costs about two profiles, from twice their budget.
        affordable = min(len(barriers.indices), DEFAULT_INSTANCES)
        rare = rare_mean(subject, measured, Well(theory.well), affordable, _RARE_SHARE * budget, **running)
    assert theory.proposal
    soonest = theory.proposal.fewest_steps
    return Comparison(
        measured=measured,
        theory=theory,
        barriers=barriers,
        rare=rare,
        theorem=check_theorem(theory.fp, barriers) if barriers else None,
        proposal=theory.proposal,
        start_reason=why,
        rows=(
            judge(theory.fp, measured, soonest),
            judge(theory.symmetry, measured, soonest),
            *judge_barriers(found, measured, soonest),
            judge_proposals(theory.proposal, measured),
        ),
    )


@resumable
def compare(
    model_or_instance: Model | Instance,
    chain: Sampler,
    *,
    target: float,
    start: StartLike | Literal["well"] | None = None,
    well: float | Well | None = None,
    D: float | None = None,
    eps: float | None = None,
    instances: int | None = None,
    chains: int | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
) -> Comparison:
    """Measure the time to a target overlap, and judge against it each bound that covers the start.

    Parameters
    ----------
    model_or_instance
        Of a model it draws many instances, and takes its error bars over them.
    start
        By default the well where that can be drawn, and the uniform start where it cannot. "well"
        insists on the well, and any start of `hitting_times` is used as it is given.
    well
        The largest overlap in the well, which is then the start. By default the well ends at the bottom
        of the annealed potential's dip, or at δ(5) where there is none, and always below the target.
    D, eps
        The parameters of the FP bound; what is left out is optimised. Without a well, D makes δ(D) the well.
    budget
        Three tenths of it are for the free-energy profiles that a start in the well needs. If runs are
        censored, up to six tenths more go to a rare-event estimate of the mean.
    instances, chains, max_steps, seed, workers, progress
        As in `hitting_times`.
    checkpoint
        A file that keeps what is finished, so that the same call goes on from there after an interruption.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> report = mb.compare(mb.SparsePCA(60, 6, 8.0), mb.Metropolis(2.0), target=0.6, budget=1e9, seed=0)
    >>> report.verdicts["symmetry bound"]
    'holds'
    """
    chosen = choose_start(start, well, D, eps)
    theory = bounds(model_of(model_or_instance), chain, target=target, well=chosen.well, D=D, eps=eps)
    budget, seed = require_budget(budget), arguments.seed_or_fresh(seed)
    running: dict[str, Any] = {"workers": workers, "progress": progress}

    def run(start: StartLike, share: float) -> HittingTimes:
        return hitting_times(
            model_or_instance, chain, target=target, start=start, instances=instances, chains=chains,
            max_steps=max_steps, budget=share * budget, seed=seed, **running,
        )  # fmt: skip

    why, share = "", 1.0
    if chosen.is_default and chain.local.beta > arguments.MOST_FINITE_BETA:
        why = "a well has no Gibbs measure to draw from at an infinite β"
    elif chosen.other is None:
        measured = run(Well(theory.well), 1.0 if chain.outside_bounds else 1 - _PROFILE_SHARE)
        if measured.start.equilibrated or not chosen.is_default:
            return _from_well(model_or_instance, theory, measured, budget, WELL_DRAWN * chosen.is_default, **running)
        why, share = why_no_well(measured), _SHARE_AFTER_A_WELL

    other = "uniform" if chosen.other is None else chosen.other
    measured = run(other, share)
    # The rare-event method needs a well that equilibrates.
    rare = (
        None
        if why
        else rare_mean(model_or_instance, measured, other, DEFAULT_INSTANCES, _RARE_SHARE * budget, **running)
    )
    about_noise, proposal = bounds_for(other, model_or_instance, theory)
    rows = [judge(bound, measured, proposal.fewest_steps) for bound in about_noise]
    return Comparison(
        measured=measured,
        theory=theory,
        barriers=None,
        rare=rare,
        theorem=None,
        proposal=proposal,
        start_reason=why,
        rows=(*rows, judge_proposals(proposal, measured)),
    )
