"""`hitting_probability`, on one instance or over many."""

import numpy as np

from chains.pool import Pool
from mcmc_barriers import arguments
from mcmc_barriers.measure.budget import require_budget, well_allowance
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.journal import kept
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.resuming import resumable
from mcmc_barriers.measure.splitting.bins import Bins
from mcmc_barriers.measure.splitting.law import FEWEST_FOR_A_MEAN
from mcmc_barriers.measure.splitting.result import HittingProbability
from mcmc_barriers.measure.splitting.runs import MOST_WALKER_BYTES, Outcome, Question, needed_work, run_like, run_pilots
from mcmc_barriers.measure.starts import Starter, StartLike
from mcmc_barriers.measure.subjects import Ensemble, first_doubt, model_of
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Sampler, require_sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.schedules import Tempering
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import PathName

DEFAULT_ACCURACY, DEFAULT_ACCURACY_EACH = 0.1, 0.2
FEWEST_DEFAULT_INSTANCES, MOST_DEFAULT_INSTANCES = 6, 200
"""Six are the fewest whose median has a 95% interval."""

_PILOT_SHARE, _PILOT_SHARE_OVER_INSTANCES = 0.3, 0.2
_FIRST_PILOT_SHARE = 0.5
"""If the smallest run costs more of the budget than this, no second one can be paid for."""
_MARGIN = 0.7
"""A run on one instance aims at this share of the error, since a pilot's is more often too low than too high."""
_AIMED_SHARE = 0.95
"""The final runs aim at this share of the work that is left, so that an overrun still fits."""
_LARGEST_SHARES = 4
"""One costly instance may take this many times its share, since the mean needs them all."""


def _on_one(
    instance: Instance, question: Question, accuracy: float, budget: float, seed: int, pool: Pool
) -> tuple[list[Outcome], float]:
    """The final run, and the work of the pilots."""
    pilot, spent = run_pilots(
        lambda _: instance, question, _PILOT_SHARE * budget, _FIRST_PILOT_SHARE * budget, seed, pool
    )
    if pilot.hits is None:
        return [pilot], 0.0
    left = budget - spent
    work = min(needed_work(pilot, question.bins.steps, _MARGIN * accuracy), _AIMED_SHARE * left)
    return [run_like(pilot, instance, question, work, left, seed, pool)], spent


def _on_many(
    model: Model, instances: int | None, question: Question, accuracy: float, budget: float, seed: int, pool: Pool
) -> tuple[Ensemble, list[Outcome], float]:
    """The instances, their final runs, and the work of the pilots, which have instances of their own."""
    fewest = instances or FEWEST_DEFAULT_INSTANCES

    def draw(index: int) -> Instance:
        return model.draw(derive_seed(seed, Purpose.PROBE, index))

    allowance = _PILOT_SHARE_OVER_INSTANCES * budget
    pilot, spent = kept(lambda: run_pilots(draw, question, allowance, budget / (fewest + 1), seed, pool))
    if pilot.hits is None:
        return Ensemble(model, fewest, 0, seed), [pilot], 0.0
    left, needed = _AIMED_SHARE * (budget - spent), needed_work(pilot, question.bins.steps, accuracy)
    affordable = int(np.clip(left / needed, FEWEST_DEFAULT_INSTANCES, MOST_DEFAULT_INSTANCES))
    if affordable > FEWEST_FOR_A_MEAN / 2:
        # A mean is worth some of each instance's accuracy.
        affordable = max(affordable, FEWEST_FOR_A_MEAN)
    ensemble = Ensemble(model, instances, affordable, seed)
    share = left / len(ensemble)

    def run(index: int) -> Outcome:
        instance, work = ensemble.instance(index), min(needed, share)
        outcome = run_like(pilot, instance, question, work, _LARGEST_SHARES * share, ensemble.seed(index), pool)
        return outcome._replace(effort=None)

    bytes_each = engine_for(ensemble.instance(0), question.chain).most_bytes + MOST_WALKER_BYTES
    return ensemble, ensemble.map(run, pool, bytes_each), spent


@resumable
def hitting_probability(
    instance: Instance | Model,
    chain: Sampler,
    *,
    target: float,
    steps: int,
    start: StartLike = "uniform",
    accuracy: float | None = None,
    budget: float | None = None,
    instances: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
) -> HittingProbability:
    """Estimate Pr(τ ≤ steps), also where it is far too small for direct runs to see.

    Runs that climb towards the target are split and runs that fall back are thinned, with weights that keep
    the estimate unbiased. It assumes no equilibrium, so it works at any beta, and for annealing.

    Parameters
    ----------
    instance
        An instance, or a model to draw instances from. The chance is then averaged over them.
    chain
        A local chain, or an `Annealing` of one.
    target
        The overlap to reach.
    steps
        The horizon. The result also gives the chance at every earlier step.
    start
        "uniform", "planted", a `Well`, an `AtOverlap`, a state, or several states that are equally likely.
    accuracy
        The standard error wanted in the logarithm: 0.1, or 0.2 on each of a model's instances.
    budget
        The most work, in units of about a nanosecond on one core; 4e10 by default.
    instances
        How many to draw: by default as many as the budget pays for, from 6 to 200.
    seed, workers, progress
        The seed fixes the result, whatever the number of threads.
    checkpoint
        A file that keeps what is finished, so that the same call goes on from there after an interruption.

    Returns
    -------
    HittingProbability
        It is not `reliable` if a few replicas or instances carry the mean, or if the budget ran out.

    Examples
    --------
    >>> instance = mb.SparsePCA(1000, 16, 10.0).draw(0)
    >>> result = mb.hitting_probability(instance, mb.Metropolis(2.0), target=0.5, steps=10**5, seed=0)
    >>> result.log_probability, result.stderr, result.cdf(10**4)
    """
    seed, budget, model = arguments.seed_or_fresh(seed), require_budget(budget), model_of(instance)
    if isinstance(require_sampler(chain, model), Tempering):
        raise TypeError("chain must be a local chain or an Annealing: a ladder of replicas has no level to split at")
    steps, ensemble = arguments.whole("steps", steps), Ensemble(instance, instances, FEWEST_DEFAULT_INSTANCES, seed)
    averaged, example = ensemble.subject.averaged, ensemble.instance(0)
    default = DEFAULT_ACCURACY_EACH if averaged else DEFAULT_ACCURACY
    accuracy = arguments.real("accuracy", default if accuracy is None else accuracy, 0.005, 1)
    starter = Starter(start, example, chain.local)
    first = starter.goal(example, arguments.real("target", target), None)[0]
    question = Question(chain, starter, Bins(model, first, steps), well_allowance(budget / 4, len(ensemble)))

    with working("hitting probability", workers, progress, lambda pool: pool.work / budget) as pool:
        if averaged:
            count = None if instances is None else len(ensemble)
            ensemble, outcomes, pilot_work = _on_many(model, count, question, accuracy, budget, seed, pool)
        else:
            outcomes, pilot_work = kept(lambda: _on_one(example, question, accuracy, budget, seed, pool))

    problem = first_doubt([one.problem for one in outcomes])
    return HittingProbability(
        subject=ensemble.subject,
        chain=chain,
        seed=seed,
        start=starter.description,
        target=float(target),
        steps=steps,
        accuracy=accuracy,
        budget=budget,
        work=pilot_work + sum(one.work for one in outcomes),
        problem=problem,
        hits=tuple(one.hits for one in outcomes if one.hits and not problem),
    )
