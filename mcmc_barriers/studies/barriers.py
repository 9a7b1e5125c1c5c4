"""The barriers that the instances of a comparison really have, from exact or sampled profiles."""

import math
from contextlib import suppress

import numpy as np

from chains.pool import Pool
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.exact.solver import exact, solving_work
from mcmc_barriers.measure.exact.transitions import NotCertified
from mcmc_barriers.measure.journal import Unfinished, kept
from mcmc_barriers.measure.pair_flows import sample_pair_flows
from mcmc_barriers.measure.profiles.flat_histogram import MOST_LEVELS, Limits, least_profile_work, new_profiler
from mcmc_barriers.measure.starts import Well
from mcmc_barriers.measure.subjects import Ensemble
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.studies.barriers_result import MOST_PROFILES, Barriers, Profile, levels_needed, summarise
from mcmc_barriers.theory.predictions import Predictions

_ACCURACY_ALONE, _ACCURACY_EACH = 0.05, 0.08
"""A bound gives up three standard errors, so these cost it about a sixth of its median."""
_FIRST_SHARE = 1 / 4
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


def measure_barriers(ensemble: Ensemble, theory: Predictions, budget: float, pool: Pool) -> Barriers | str:
    """Profile as many of the first instances as the budget allows, or say why none could be."""
    first, averaged, chain = ensemble.instance(0), ensemble.subject.averaged, theory.chain.local
    if levels_needed(theory) > MOST_LEVELS:
        return f"a profile is limited to {MOST_LEVELS:,} levels"
    allowance = budget * (_FIRST_SHARE if averaged else 1)
    is_exact = solving_work(first, chain) <= allowance

    def profile(index: int) -> Profile:
        pool.check()
        if is_exact:
            pool.count(work=solving_work(first, chain))
            return _solve(ensemble.instance(index), theory)
        limits = Limits(_ACCURACY_EACH if averaged else _ACCURACY_ALONE, allowance, math.inf)
        return _sample(ensemble.instance(index), theory, limits, ensemble.seed(index), pool)

    if not is_exact and least_profile_work(first, chain) > allowance:
        return "the budget is too small for a profile"
    try:
        profiles = [kept(lambda: profile(0))]
    except Unfinished:
        return "the run was interrupted before any profile"
    if profiles[0].doubt:
        return f"the budget gave no reliable profile: {profiles[0].doubt}"
    count = min(len(ensemble), MOST_PROFILES, int(budget / profiles[0].work))
    allowance = min(allowance, 4 * profiles[0].work)
    profiles += ensemble.map(profile, pool, engine_for(first, chain).most_bytes, range(1, count))
    return summarise(theory, profiles)
