"""The barriers that the instances of a comparison really have, from exact or sampled profiles."""

import math
from contextlib import suppress

import numpy as np

from chains.pool import Pool
from mcmc_barriers.measure.budget import SURVEY_SHARE
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.equilibrium.landmarks import find_landmarks
from mcmc_barriers.measure.exact.solver import exact, solving_work
from mcmc_barriers.measure.exact.transitions import NotCertified
from mcmc_barriers.measure.journal import Unfinished, kept
from mcmc_barriers.measure.pair_flows import sample_pair_flows
from mcmc_barriers.measure.profiles.flat_histogram import (
    MOST_LEVELS,
    Limits,
    SampledProfiler,
    least_profile_work,
    new_profiler,
)
from mcmc_barriers.measure.starts import Well
from mcmc_barriers.measure.subjects import Ensemble
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import Array
from mcmc_barriers.studies.barriers_result import MOST_PROFILES, Barriers, Profile, levels_needed, summarise
from mcmc_barriers.theory.predictions import Predictions

_ACCURACY_ALONE, _ACCURACY_EACH = 0.05, 0.08
"""A bound gives up three standard errors, so these cost it about a sixth of its median."""

_ACCURACY_FROZEN = 0.25
"""A frozen profile is about this accurate as soon as it is reliable, and more would cost whole instances."""

_FIRST_SHARE = 1 / 4
_SLOWER_THAN_THE_FIRST = 4

_PROFILE_PER_WELL = 12
"""In frozen noise, a profile up to the target costs about this many times the instance's well."""

_WHOLE_SHARE = 0.6
"""Of the work, the most for a first frozen profile, which leaves the rest for the well's rim if it fails."""

_RIM_LEVELS = 2
"""The levels above the well in the least profile from which the bounds can say anything."""

_STATES_BYTES = 2**25
_STATES_SHARE, _FLOW_SHARE = 1 / 3, 1 / 4
"""For flows that a profile lacks: about what sample states add to its work, and the most of its limit for trials."""


def _solve(instance: Instance, theory: Predictions) -> Profile:
    solved, mean = exact(instance, theory.chain.local, workers=1, progress=False), math.nan
    with suppress(NotCertified):
        mean = solved.mean_hitting_time(theory.target, Well(theory.well))
    work = solving_work(instance, solved.chain)
    return Profile(solved.log_probs[None], solved.log_pair_flows[None], work, exact_mean=mean)


def _sample(instance: Instance, theory: Predictions, limits: Limits, seed: int, pool: Pool) -> Profile:
    """Only the levels that the bounds need are sampled. Those past the target can be far harder."""
    seed = derive_seed(seed, Purpose.PROFILE)
    chain = theory.chain.local
    profiler = new_profiler(instance, chain, limits, seed, pool, levels_needed(theory))
    found = profiler.measure()
    log_probs = np.vstack([found["log_probs"], found["replicates"]])
    if found["reason"] or chain.tries_single_levels(instance.model):
        # The profile has the flows of moves that climb one level, where a cut is a pair.
        log_flows = np.vstack([found["log_flows"], found["flow_replicates"]])
        return Profile(log_probs, log_flows[..., None], found["work"], doubt=found["reason"])
    # The coldest rung's weights depend only on the level, so within one its states are Gibbs states.
    states = profiler.states(_STATES_BYTES).states[:, -1]
    allowance = _FLOW_SHARE * limits.work
    flows = sample_pair_flows(
        instance, chain, states, 0.0, log_probs, allowance, derive_seed(seed, Purpose.PROBE), pool
    )
    return Profile(log_probs, flows.log_flows, (1 + _STATES_SHARE) * found["work"] + flows.work)


def _sample_rim(instance: Instance, theory: Predictions, limits: Limits, seed: int, pool: Pool) -> Profile:
    """The mass of the well as a whole, and of the first levels above it. That needs far fewer deep states."""
    chain, well = theory.chain.local, theory.model.levels.within(theory.well)
    count = min(well.stop + _RIM_LEVELS, levels_needed(theory))
    known = find_landmarks(instance, chain.beta, SURVEY_SHARE * limits.work, pool)
    seed = derive_seed(seed, Purpose.PROFILE)
    found = SampledProfiler(instance, chain, limits, seed, pool, count, known, well).measure()
    rows = np.vstack([found["log_probs"], found["replicates"]])
    # Only moves from the well's top level can leave it, so no flow is underrated if all of its mass is put there.
    log_probs = np.pad(rows, ((0, 0), (well[-1], 0)), constant_values=-np.inf)
    return Profile(log_probs, np.zeros((len(rows), 0, 0)), found["work"], doubt=found["reason"], rim_only=True)


def _first_instances(ensemble: Ensemble, theory: Predictions, budget: float, pool: Pool) -> list[Profile]:
    """As many as the budget allows, judging by the first."""
    first, averaged, chain = ensemble.instance(0), ensemble.subject.averaged, theory.chain.local
    allowance = budget * (_FIRST_SHARE if averaged else 1)
    is_exact = solving_work(first, chain) <= allowance

    def profile(index: int) -> Profile:
        pool.check()
        if is_exact:
            pool.count(work=solving_work(first, chain))
            return _solve(ensemble.instance(index), theory)
        limits = Limits(_ACCURACY_EACH if averaged else _ACCURACY_ALONE, allowance, math.inf)
        return _sample(ensemble.instance(index), theory, limits, ensemble.seed(index), pool)

    profiles = [kept(lambda: profile(0))]
    if profiles[0].doubt:
        return profiles
    count = min(len(ensemble), MOST_PROFILES, int(budget / profiles[0].work))
    allowance = min(allowance, _SLOWER_THAN_THE_FIRST * profiles[0].work)
    return profiles + ensemble.map(profile, pool, engine_for(first, chain).most_bytes, range(1, count))


def _easiest_instances(
    ensemble: Ensemble, theory: Predictions, well_work: Array, budget: float, pool: Pool
) -> tuple[dict[int, Profile], float]:
    """Frozen profiles, in the order of their wells' cost, and the work of those that had to be made again.

    The mass and flux bounds hold on every instance, so they may be tested on the easy ones.
    """
    accuracy = _ACCURACY_FROZEN if ensemble.subject.averaged else _ACCURACY_EACH

    def profile(index: int, work: float, rim_only: bool) -> Profile:
        limits, sample = Limits(accuracy, work, math.inf), _sample_rim if rim_only else _sample
        return kept(lambda: sample(ensemble.instance(index), theory, limits, ensemble.seed(index), pool))

    order = np.argsort(well_work, kind="stable")[:MOST_PROFILES].tolist()
    profiles: dict[int, Profile] = {}
    left = budget
    for index in order:
        allowance = min(left, _WHOLE_SHARE * budget)
        if _PROFILE_PER_WELL * well_work[index] > allowance:
            break
        profiles[index] = profile(index, allowance, rim_only=False)
        left -= profiles[index].work
        if profiles[index].doubt:
            break
    if any(not one.doubt for one in profiles.values()) or theory.chain.local.reach(theory.model) > 1:
        return profiles, 0.0
    return {order[0]: profile(order[0], left, rim_only=True)}, budget - left


def measure_barriers(
    ensemble: Ensemble, theory: Predictions, frozen_wells: Array | None, budget: float, pool: Pool
) -> tuple[Barriers | str, float]:
    """The barriers of some of the instances, or why none could be measured; and the work.

    `frozen_wells` is the work of each instance's well, if those were so cold that they needed tempering.
    """
    if levels_needed(theory) > MOST_LEVELS:
        return f"a profile is limited to {MOST_LEVELS:,} levels", 0.0
    first, chain = ensemble.instance(0), theory.chain.local
    least_work = min(least_profile_work(first, chain), solving_work(first, chain))
    if least_work > budget * (_FIRST_SHARE if ensemble.subject.averaged else 1):
        return "the budget is too small for a profile", 0.0
    try:
        if frozen_wells is None:
            profiles, wasted = dict(enumerate(_first_instances(ensemble, theory, budget, pool))), 0.0
        else:
            profiles, wasted = _easiest_instances(ensemble, theory, frozen_wells, budget, pool)
    except Unfinished:
        return "the run was interrupted before its profiles", 0.0
    work = wasted + sum(one.work for one in profiles.values())
    doubts = [one.doubt for one in profiles.values()] or ["the wells alone were too costly"]
    if all(doubts):
        return f"the budget gave no reliable profile: {doubts[0]}", work
    are_easiest = frozen_wells is not None and len(profiles) < len(ensemble)
    return summarise(theory, profiles, are_easiest), work
