"""Pilot runs that learn where the effort should go, and the final run on an instance.

Pilots enter no estimate, and the final run's size is fixed before it starts. Stopping when the error looks small
would favour runs that had missed the rare large weights.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chains.pool import Pool
from mcmc_barriers.measure.budget import INSTANCE_WORK, Allowance
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.splitting.bins import STAYED, Bins
from mcmc_barriers.measure.splitting.effort import Effort, first_plan, learn_effort
from mcmc_barriers.measure.splitting.flows import outlook
from mcmc_barriers.measure.splitting.law import WeightedHits, on_instance
from mcmc_barriers.measure.splitting.population import VISIT_WORK, Plan, Population
from mcmc_barriers.measure.splitting.walkers import REPLICAS, Walkers, draw_starts
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED, Starter
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.levels import log_sums
from mcmc_barriers.models.seeds import Purpose, derive_seed, generator

_GROWTH, _LEAST_GROWTH = 3, 1.5
"""Each pilot's walkers get this many times the work of the one before, or less where the budget ends."""
_PILOT_ERROR = 0.3
"""A pilot with a larger error may have missed the main paths, so its variance says little."""
_PLANNED_SHARE = 0.9
"""A run plans for this share of its work, since the pilot's prices are rough."""
_START_SHARE = 1 / 4
"""The most of a run's work that goes to draws from a well."""
MOST_WALKER_BYTES = 2**28
"""A run whose walkers would take more is made in several batches."""
_WALKER_BYTES = 72
"""Beside its state."""
_COPIES = 4
"""Of the walkers of an epoch, that can exist at once."""


class Question(NamedTuple):
    chain: Sampler
    starter: Starter
    bins: Bins
    allowance: Allowance
    """The most work to spend on finding out how a well mixes."""


class Outcome(NamedTuple):
    """Of a run. If it gave no `hits`, `problem` says why."""

    work: float
    hits: WeightedHits | None = None
    problem: str = ""
    effort: Effort | None = None
    walker_work: float = 0.0
    """The part of the work that grows with the number of walkers."""
    fixed_work: float = 0.0
    """The rest, for one batch."""
    start_work: float = 0.0
    """The part of that which went to `draws` starts from a well."""
    draws: int = REPLICAS

    def error(self, steps: int) -> float:
        return on_instance(self.hits, steps).stderr if self.hits else math.inf


def _run(instance: Instance, question: Question, plan: Plan, draws: int, seed: int, pool: Pool) -> Outcome:
    chain, starter, bins, allowance = question
    # Resampling reads the tracked energies, which must not depend on how the engine chose to run.
    engine, space = engine_for(instance, chain, fine=True), instance.landscape.space
    fewest = REPLICAS * (bins.bands + 1 if starter.given is None else len(np.atleast_2d(starter.given)))
    require_memory(_COPIES * fewest * (_WALKER_BYTES + 4 * space.slots), f"the first {fewest:,} walkers")
    starts = draw_starts(instance, starter, bins, plan.sizes[0, :, STAYED], draws, seed, pool, allowance)
    work = INSTANCE_WORK + engine.setup_work + starts.work
    if starts.problem:
        return Outcome(work, problem=f"{NOT_EQUILIBRATED}: {starts.problem}")
    population = Population(engine, bins, plan._replace(aim=plan.aim - work, limit=plan.limit - work), seed, pool)
    if not population.run(starts.walkers):
        reached = f"{population.reached:,} of the {bins.steps:,} steps"
        return Outcome(work + population.work, problem=f"the budget ran out after {reached}")

    visits, first = population.visits, starts.walkers
    log_start = log_sums(bins.band_of_matches[first.matches], first.log_weights, bins.bands + 1)
    seen = outlook(visits, bins, log_start)
    hoped = outlook(visits, bins, log_start, seen)
    arrived = Walkers.join(population.hits) if population.hits else first.take(np.zeros(0, int))
    walkers = sum(one.walkers for one in visits if one.pass_index == 0)
    hits = WeightedHits(
        walkers, arrived.replicas, arrived.clocks, arrived.log_weights, bins.ends, seen.log_totals, hoped.log_totals
    )
    return Outcome(
        work + population.work,
        hits.merged(generator(seed, Purpose.RESPONSE)),
        effort=learn_effort(visits, hoped.log_spreads, bins) if visits else None,
        walker_work=sum(one.work for one in visits),
        fixed_work=work + VISIT_WORK * len(visits),
        start_work=starts.work,
        draws=draws,
    )


def _pooled(batches: list[WeightedHits], seed: int) -> WeightedHits:
    """Each replica's mean over batches of one size."""
    hits = WeightedHits(
        sum(one.starts for one in batches),
        np.concatenate([one.replicas for one in batches]),
        np.concatenate([one.steps for one in batches]),
        np.concatenate([one.log_weights for one in batches]) - math.log(len(batches)),
        batches[0].ends,
        np.logaddexp.reduce([one.log_seen for one in batches], axis=0) - math.log(len(batches)),
        np.logaddexp.reduce([one.log_hoped for one in batches], axis=0) - math.log(len(batches)),
    )
    return hits.merged(generator(seed, Purpose.RESPONSE))


def _scalable_work(pilot: Outcome, work: float) -> float:
    """What is left for the walkers of a run like the pilot, out of this much work."""
    for_starts = _START_SHARE if pilot.start_work else 0
    return max(_PLANNED_SHARE * work - pilot.fixed_work, 0) * (1 - for_starts)


def _whole_work(pilot: Outcome, walker_work: float) -> float:
    """The inverse of `_scalable_work`."""
    for_starts = _START_SHARE if pilot.start_work else 0
    return (pilot.fixed_work + walker_work / (1 - for_starts)) / _PLANNED_SHARE


def _batch(
    pilot: Outcome, instance: Instance, question: Question, work: float, limit: float, seed: int, pool: Pool
) -> Outcome:
    if pilot.effort is None:
        return _run(instance, question, first_plan(question.bins, limit), REPLICAS, seed, pool)
    plan = pilot.effort.plan(_scalable_work(pilot, work), work, limit)
    draws = plan.sizes[0].sum()
    if pilot.start_work:
        draws = min(draws, _START_SHARE * work / pilot.start_work * pilot.draws)
    return _run(instance, question, plan, max(int(draws), REPLICAS), seed, pool)


def _walker_bytes(pilot: Outcome, model: Model, work: float) -> int:
    """About the most memory that the walkers of a run with this much work take at once."""
    if pilot.effort is None:
        return 0
    walkers = _scalable_work(pilot, work) * pilot.effort.walkers_per_work.sum(axis=(1, 2)).max()
    return int(_COPIES * walkers * (_WALKER_BYTES + 4 * model.squared_norm))


def run_like(
    pilot: Outcome, instance: Instance, question: Question, work: float, limit: float, seed: int, pool: Pool
) -> Outcome:
    """A run that spends about `work` as the pilot suggests, and is given up past `limit`."""
    count = 1 + _walker_bytes(pilot, instance.model, work) // MOST_WALKER_BYTES
    # Each batch must still be able to pay for its visits, and as much again for its walkers.
    count = max(1, min(count, int(work / _whole_work(pilot, pilot.fixed_work)))) if pilot.effort else 1
    batches, spent = [], 0.0
    for index in range(count):
        batch_seed = derive_seed(seed, Purpose.RUNS, index)
        outcome = _batch(pilot, instance, question, work / count, (limit - spent) / (count - index), batch_seed, pool)
        spent += outcome.work
        if outcome.hits is None or count == 1:
            return outcome._replace(work=spent)
        batches.append(outcome.hits)
    return outcome._replace(work=spent, hits=_pooled(batches, seed), walker_work=outcome.walker_work * count)


def run_pilots(
    instance: Callable[[int], Instance], question: Question, budget: float, limit: float, seed: int, pool: Pool
) -> tuple[Outcome, float]:
    """The last of some growing pilots, and the work of all. `instance` gives the one for each.

    They stop before they pass `budget`. The first is needed whatever it costs, up to `limit`.
    """
    seeds = (derive_seed(seed, Purpose.PILOT, index) for index in range(2**31))
    pilot = _run(instance(0), question, first_plan(question.bins, limit), REPLICAS, next(seeds), pool)
    spent, count = pilot.work, 1
    while pilot.effort and (count == 1 or pilot.error(question.bins.steps) > _PILOT_ERROR):
        # A pilot whose walkers cost much less than its fixed work would be a waste of that.
        wanted = _whole_work(pilot, max(_GROWTH * pilot.walker_work, pilot.fixed_work))
        work = min(wanted, budget - spent)
        if work < _whole_work(pilot, _LEAST_GROWTH * pilot.walker_work):
            break
        larger = run_like(pilot, instance(count), question, work, 2 * work, next(seeds), pool)
        spent, count = spent + larger.work, count + 1
        if larger.hits is None:
            break
        pilot = larger
    return pilot, spent


def needed_work(pilot: Outcome, steps: int, accuracy: float) -> float:
    """The work of a run with this standard error; infinite if the pilot cannot tell."""
    if (error := pilot.error(steps)) > 2 * _PILOT_ERROR:
        return math.inf
    walker_work = pilot.walker_work * (error / accuracy) ** 2
    return _whole_work(pilot, max(walker_work, pilot.fixed_work))
