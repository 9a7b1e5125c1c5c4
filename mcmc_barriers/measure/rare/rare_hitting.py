"""`rare_hitting_time`, on one instance or over many."""

import math
from typing import NamedTuple

import numpy as np

from chains.pool import Pool
from mcmc_barriers import arguments
from mcmc_barriers.measure.budget import SURVEY_SHARE, require_budget
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.equilibrium.landmarks import find_landmarks
from mcmc_barriers.measure.exact.solver import exact, solving_work
from mcmc_barriers.measure.exact.transitions import NotCertified
from mcmc_barriers.measure.passages import Passage, Passages
from mcmc_barriers.measure.profiles.flat_histogram import MOST_LEVELS, least_profile_work
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.rare.crossing import cross
from mcmc_barriers.measure.rare.result import RareHittingTime
from mcmc_barriers.measure.rare.shooting import Shooter, Unreliable
from mcmc_barriers.measure.resuming import resumable
from mcmc_barriers.measure.starts import Starter, StartLike
from mcmc_barriers.measure.subjects import Ensemble, first_doubt, model_of
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Chain, require_chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import PathName

DEFAULT_ACCURACY, DEFAULT_ACCURACY_EACH = 0.06, 0.2
DEFAULT_INSTANCES = 8
_DIRECT_SHARE = 0.05
_SOLVING_SHARE = 0.25
"""An instance is solved exactly if that takes no more than this share of its budget."""
_SOLVED_ERROR = 1e-8
"""The exact solver certifies eight digits."""


class _One(NamedTuple):
    work: float
    log_mean: float = math.nan
    stderr: float = math.nan
    transmission: float = math.nan
    reason: str = ""
    solved: bool = False


def _solve(instance: Instance, chain: Chain, target: float, start: StartLike, budget: float) -> _One | None:
    if (work := solving_work(instance, chain)) > _SOLVING_SHARE * budget:
        return None
    try:
        mean = exact(instance, chain, workers=1, progress=False).mean_hitting_time(target, start)
    except NotCertified:
        return None
    return _One(work, math.log(mean), _SOLVED_ERROR, solved=True) if 0 < mean < math.inf else None


def _simulate(
    instance: Instance, passage: Passage, accuracy: float, budget: float, seed: int, shooter: Shooter, pool: Pool
) -> _One:
    """Direct runs. They give no answer unless all of them hit, and no trap is found that they missed."""
    chains = int(np.clip(2 / accuracy**2, 200, 10**5))
    passages = Passages(Ensemble(instance, None, 0, seed), passage, chains, budget, pool)
    passages.spend_budget()
    steps, outcome = passages.steps[0].astype(float), passages.equilibrations[0]
    if not passages.hit.all() or (outcome and outcome.problem) or not steps.any():
        return _One(passages.work)
    units = np.arange(chains) % (outcome.runs if outcome and outcome.runs else chains)
    means = np.bincount(units, steps) / np.bincount(units)
    stderr = float(means.std(ddof=1) / steps.mean() / math.sqrt(len(means)))
    if stderr > 2 * accuracy or not shooter.vouches_for(steps):
        return _One(passages.work)
    return _One(passages.work + shooter.work, math.log(steps.mean()), stderr)


@resumable
def rare_hitting_time(
    instance: Instance | Model,
    chain: Chain,
    *,
    target: float,
    start: StartLike = "uniform",
    accuracy: float | None = None,
    budget: float | None = None,
    instances: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
) -> RareHittingTime:
    """Estimate E τ on the chain's own clock, also where it is far too long to simulate.

    A small instance is solved exactly. On others, the measured flow at the barrier is multiplied by
    the share of crossings that succeed. That assumes a well that equilibrates and an overlap that
    describes the bottleneck; both are tested, and `reliable` is false if either fails. `accuracy` is the
    standard error wanted in log E τ: 0.06, or 0.2 on each of a model's instances, of which there are 8
    by default.

    A `checkpoint` file keeps what is finished, so that the same call goes on from there after an interruption.
    """
    seed, chain, budget = (
        arguments.seed_or_fresh(seed),
        require_chain(chain, model_of(instance)),
        require_budget(budget),
    )
    chain.require_finite("for a rare-event estimate")
    ensemble = Ensemble(instance, instances, DEFAULT_INSTANCES, seed)
    default, example = DEFAULT_ACCURACY_EACH if ensemble.subject.averaged else DEFAULT_ACCURACY, ensemble.instance(0)
    wanted, share = (
        arguments.real("accuracy", default if accuracy is None else accuracy, 0.005, 1),
        budget / len(ensemble),
    )
    starter = Starter(start, example, chain)
    first = starter.goal(example, target, None)[0]
    if starter.given is not None and starter.given.ndim > 1:
        raise ValueError("start must be one state, not one for each chain")
    if not 0 < first < MOST_LEVELS:
        raise ValueError(f"target must lie 1 to {MOST_LEVELS - 1:,} levels above the lowest, not {first:,}")

    def measure(index: int) -> _One:
        one, own_seed = ensemble.instance(index), ensemble.seed(index)
        if solved := _solve(one, chain, target, start, share):
            return solved
        known = find_landmarks(one, chain.beta, SURVEY_SHARE * share, pool)
        if known.doubt:
            return _One(known.work, reason=known.doubt)
        shooter = Shooter(one, chain, first, known, share, derive_seed(own_seed, Purpose.PROFILE), pool)
        direct = _simulate(
            one, Passage(chain, starter, first, None), wanted, _DIRECT_SHARE * share, own_seed, shooter, pool
        )
        if not math.isnan(direct.log_mean):
            return direct
        if least_profile_work(one, chain) > share / 4:
            return _One(direct.work, reason="the budget is too small for a profile")
        try:
            found = cross(shooter, starter, wanted)
        except Unreliable as failure:
            return _One(direct.work + shooter.work, reason=str(failure))
        return _One(direct.work + shooter.work, found.log_mean, found.stderr, found.transmission)

    with working("rare event", workers, progress, lambda pool: pool.work / budget) as pool:
        works, log_means, stderrs, transmissions, reasons, solved = zip(
            *ensemble.map(measure, pool, engine_for(example, chain).most_bytes), strict=True
        )
    return RareHittingTime(
        subject=ensemble.subject, chain=chain, seed=seed, start=starter.description, target=float(target),
        work=sum(works), reason=first_doubt(reasons), solved=sum(solved),
        log_means=np.array(log_means), stderrs=np.array(stderrs), transmissions=np.array(transmissions),
    )  # fmt: skip
