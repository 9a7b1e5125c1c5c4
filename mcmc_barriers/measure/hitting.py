"""Hitting times: the first step at which a chain reaches an overlap or an energy."""

import math

import numpy as np

from chains.pool import Pool
from mcmc_barriers import arguments
from mcmc_barriers.measure.budget import INSTANCE_WORK, require_budget
from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.passages import WATCH_STEPS, Passage, Passages
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.starts import Starter, StartLike
from mcmc_barriers.measure.subjects import Ensemble
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.dynamics import Chain, require_chain
from mcmc_barriers.models.gaussian import Model
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose, derive_seed

CHAINS_ON_ONE_INSTANCE, CHAINS_ON_EACH_INSTANCE = 256, 4
DEFAULT_INSTANCES, MOST_DEFAULT_INSTANCES = 100, 1000
_PROBE_INSTANCES, _PROBE_SHARE = 8, 1 / 16


def _passage(instance: Instance, chain: Chain, start: StartLike, target: float | None, energy: float | None) -> Passage:
    starter = Starter(start, instance, require_chain(chain))
    return Passage(chain, starter, *starter.goal(instance, target, energy))


def _affordable_instances(model: Model, passage: Passage, chains: int, budget: float, seed: int, pool: Pool) -> int:
    """As many as a third of the budget pays for, judging by a few instances that are then discarded."""
    probe = Ensemble(model, _PROBE_INSTANCES, 0, derive_seed(seed, Purpose.PROBE))
    most = budget / 4 / (INSTANCE_WORK + passage.engine(probe.instance(0)).setup_work)
    if most > _PROBE_INSTANCES / _PROBE_SHARE / 3:
        passages = Passages(probe, passage, chains, budget * _PROBE_SHARE, pool)
        passages.spend_budget()
        most = min(most, _PROBE_INSTANCES * budget / 3 / passages.work)
    # Two significant figures read better in a paper.
    return int(np.clip(float(f"{most:.2g}"), _PROBE_INSTANCES, MOST_DEFAULT_INSTANCES))


def hitting_times(
    instance: Instance | Model,
    chain: Chain,
    *,
    target: float | None = None,
    target_energy: float | None = None,
    chains: int | None = None,
    instances: int | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    start: StartLike = "uniform",
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> HittingTimes:
    """Run chains until overlap ≥ target, or H ≤ target_energy, checking at every step.

    Parameters
    ----------
    instance
        An instance, or a model to draw instances from. Error bars are then over instances.
    chains
        Runs on each instance: by default 256 on one instance, or 4 on each of many.
    instances
        How many to draw: by default 100 with `max_steps`, or else what the budget allows.
    max_steps
        The step at which a run is censored. By default the budget decides.
    budget
        Work for whatever is left open, in units of about a nanosecond on one core; 4e10 by default.
    start
        "uniform", "planted", a `Well`, a state, or a state for each chain.
    seed, workers, progress
        The seed fixes the result, whatever the number of threads. All cores are used by default,
        and progress shows in terminals and notebooks.
    """
    seed, budget = arguments.seed_or_fresh(seed), require_budget(budget)
    ensemble = Ensemble(instance, instances, DEFAULT_INSTANCES, seed)
    model, averaged = ensemble.model, ensemble.subject.averaged
    passage = _passage(ensemble.instance(0), chain, start, target, target_energy)
    chains = passage.starter.chains(chains, CHAINS_ON_EACH_INSTANCE if averaged else CHAINS_ON_ONE_INSTANCE)
    horizon = None if max_steps is None else arguments.whole("max_steps", max_steps)
    require_memory(len(ensemble) * chains * (100 + 12 * model.squared_norm), f"{len(ensemble) * chains:,} runs")

    def done(pool: Pool) -> float:
        runs = len(ensemble) * chains
        return max(pool.hits / runs, pool.steps / runs / horizon) if horizon else pool.work / budget

    with working("hitting times", workers, progress, done) as pool:
        if averaged and instances is None and horizon is None:
            ensemble = Ensemble(model, _affordable_instances(model, passage, chains, budget, seed, pool), 0, seed)
        passages = Passages(ensemble, passage, chains, budget, pool)
        if horizon:
            passages.run_to(horizon)
        else:
            passages.spend_budget()

    each = passages.instances
    # Where one run used up its work early, the others are cut back to its step.
    steps = [np.minimum(one.runs.clock, passages.horizon) for one in each]
    hit = [one.runs.stopped & (one.runs.clock <= passages.horizon) for one in each]
    watched = np.concatenate([one.log.matches[:, passages.horizon >= WATCH_STEPS] for one in each])
    watched = watched[:, : max(1, int((watched >= 0).sum(axis=1).max()))]
    overlaps = model.levels.overlaps[model.levels.of_matches[watched]]
    return HittingTimes(
        subject=ensemble.subject,
        chain=chain,
        seed=seed,
        start=passage.starter.record([one.started.equilibration for one in each]),
        target=None if target is None else float(target),
        target_energy=passage.energy,
        max_steps=passages.horizon,
        budget=budget,
        work=passages.work,
        step_cost=passages.step_cost(),
        steps=ensemble.stack(steps),
        censored=ensemble.stack(~ones for ones in hit),
        acceptance=ensemble.stack(
            one.runs.accepted / np.where(one.runs.clock, one.runs.clock, math.nan) for one in each
        ),
        path_steps=WATCH_STEPS[: watched.shape[1]].copy(),
        path_overlaps=np.where((watched >= 0) & ensemble.subject.has_signal, overlaps, math.nan),
        path_ends=np.concatenate([ends[: len(one.log.matches)] for ends, one in zip(steps, each, strict=True)]),
        path_hit=np.concatenate([ones[: len(one.log.matches)] for ones, one in zip(hit, each, strict=True)]),
    )
