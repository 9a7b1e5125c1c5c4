"""What can still be learnt of a hitting time where its runs were censored."""

import math

import numpy as np

from mcmc_barriers.arguments import MOST_FINITE_BETA
from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.intervals import mean_estimate
from mcmc_barriers.measure.journal import Unfinished
from mcmc_barriers.measure.profiles.flat_histogram import MOST_LEVELS
from mcmc_barriers.measure.rare.rare_hitting import rare_hitting_time
from mcmc_barriers.measure.rare.result import RareHittingTime
from mcmc_barriers.measure.splitting.probability import hitting_probability
from mcmc_barriers.measure.splitting.result import HittingProbability
from mcmc_barriers.measure.starts import StartLike
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.schedules import Tempering
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.theory.proposal import ProposalBound

_LEAST_BUDGET = 1e5
"""Less would not pay for a first look at even the smallest instance."""

_PROPOSAL_MEDIANS = 16
"""The horizon of splitting, in the time that the proposals take to offer a way up. Its cost grows with the horizon."""


def rare_mean(
    subject: Model | Instance,
    measured: HittingTimes,
    start: StartLike,
    most_instances: int,
    budget: float,
    workers: int | None,
    progress: bool | None,
) -> RareHittingTime | None:
    """A rare-event estimate on the first of the same instances. None if no run needs one, or none can be made."""
    chain, target = measured.chain, measured.target
    if target is None or not measured.censored.any() or not measured.start.equilibrated:
        return None
    if not isinstance(chain, Chain) or chain.beta > MOST_FINITE_BETA or budget < _LEAST_BUDGET:
        return None
    if np.ndim(np.asarray(start, object)) > 1 or measured.subject.model.levels.first_reaching(target) >= MOST_LEVELS:
        return None
    instances = min(most_instances, measured.subject.instances) if measured.subject.averaged else None
    try:
        return rare_hitting_time(
            subject, chain, target=target, start=start, instances=instances, budget=budget, seed=measured.seed,
            workers=workers, progress=progress,
        )  # fmt: skip
    except Unfinished:
        return None  # A partial result goes without it.


def early_chance(
    subject: Model | Instance,
    measured: HittingTimes,
    start: StartLike,
    proposal: ProposalBound,
    budget: float,
    workers: int | None,
    progress: bool | None,
) -> HittingProbability | None:
    """Pr(τ ≤ t) by splitting, at a t by which the proposals alone would long have arrived.

    None if the runs have a median, or if splitting cannot be used.
    """
    chain, target = measured.chain, measured.target
    if target is None or isinstance(chain, Tempering) or not measured.start.equilibrated or budget < _LEAST_BUDGET:
        return None
    if not math.isnan(measured.median().value):
        return None
    steps = min(measured.max_steps, _PROPOSAL_MEDIANS * max(proposal.climbing_steps, 1))
    try:
        return hitting_probability(
            subject, chain, target=target, steps=steps, start=start, budget=budget, seed=measured.seed,
            workers=workers, progress=progress,
        )  # fmt: skip
    except Unfinished:
        return None


def typical_log_mean(rare: RareHittingTime | None) -> Estimate:
    """The mean over instances of log E τ. Unlike E τ itself, it is not carried by a few slow ones."""
    if rare is None:
        return Estimate(math.nan, -math.inf, math.inf)
    return mean_estimate(rare.log_means) if rare.reliable and rare.subject.averaged else rare.log_interval()
