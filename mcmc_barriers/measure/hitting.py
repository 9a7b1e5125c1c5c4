"""Hitting times: the first step at which a chain reaches an overlap or an energy."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from chains.pool import Pool
from mcmc_barriers import arguments
from mcmc_barriers.measure.best import best_of
from mcmc_barriers.measure.budget import INSTANCE_WORK, require_budget
from mcmc_barriers.measure.equilibrium.temperatures import is_frozen
from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.passages import WATCH_STEPS, Passage, Passages
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.replicas import exchanges, tuned
from mcmc_barriers.measure.resuming import resumable
from mcmc_barriers.measure.start_plan import FIRST_INSTANCES, StartPlan
from mcmc_barriers.measure.starts import Starter, StartLike
from mcmc_barriers.measure.subjects import Ensemble, Subject
from mcmc_barriers.measure.traps import hidden_trap
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Sampler, require_sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.schedules import Tempering
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import Array, PathName
from mcmc_barriers.version import __version__

CHAINS_ON_ONE_INSTANCE, CHAINS_ON_EACH_INSTANCE = 256, 4
DEFAULT_INSTANCES, MOST_DEFAULT_INSTANCES = 100, 1000
_PROBE_SHARE = 1 / 16


def _passage(
    instance: Instance, chain: Sampler, start: StartLike, target: float | None, energy: float | None
) -> Passage:
    starter = Starter(start, instance, require_sampler(chain, instance.model).local)
    return Passage(chain, starter, *starter.goal(instance, target, energy))


def _affordable_instances(
    model: Model, passage: Passage, chains: int, budget: float, well_work: float, seed: int, pool: Pool
) -> int:
    """As many as a third of the budget pays for, judging by a few instances that are then discarded.

    If drawing the instances and their wells already leaves room for few, there is no such probe.
    """
    probe = Ensemble(model, FIRST_INSTANCES, 0, derive_seed(seed, Purpose.PROBE))
    most = budget / 4 / (INSTANCE_WORK + passage.engine(probe.instance(0)).setup_work + well_work)
    if most > FIRST_INSTANCES / _PROBE_SHARE / 3:
        passages = Passages(probe, passage, chains, budget * _PROBE_SHARE, pool)
        passages.spend_budget()
        most = min(most, FIRST_INSTANCES * budget / 3 / passages.work)
    # Two significant figures read better in a paper.
    return int(np.clip(float(f"{most:.2g}"), FIRST_INSTANCES, MOST_DEFAULT_INSTANCES))


def _require_same(
    earlier: HittingTimes, ensemble: Ensemble, passage: Passage, chains: int, target: float | None
) -> None:
    given = passage.starter.given
    same = {
        "version of mcmc-barriers": earlier.version == __version__,
        "model, instance or seed": earlier.subject.to_dict() == ensemble.subject.to_dict(),
        "reference state or version of your functions": earlier.subject.fingerprint == ensemble.subject.fingerprint,
        "chain": earlier.chain == passage.chain,
        "target": (earlier.target, earlier.target_energy) == (target, passage.energy),
        "start": earlier.start.description == passage.starter.description
        and np.array_equal(earlier.start.states, given),  # type: ignore[arg-type]
        "number of chains": earlier.steps.shape[-1] == chains,
    }
    if differences := [name for name, equal in same.items() if not equal]:
        raise ValueError(f"resume is a result for another {differences[0]}")


def _paths(passages: Passages, subject: Subject, steps: Array, hit: Array) -> dict[str, Any]:
    """The overlaps of the watched runs, or of their coldest replicas."""
    replicas, levels = passages.replicas, subject.model.levels
    logs = [matches[replicas - 1 :: replicas] for matches in passages.watched]
    watched = np.concatenate(logs)[:, passages.horizon // replicas >= WATCH_STEPS]
    watched = watched[:, : max(1, int((watched >= 0).sum(axis=1).max()))]
    return {
        "path_steps": WATCH_STEPS[: watched.shape[1]] * replicas,
        "path_overlaps": np.where(
            (watched >= 0) & subject.has_signal, levels.overlaps[levels.of_matches[watched]], math.nan
        ),
        "path_ends": np.concatenate([steps[index, : len(log)] for index, log in enumerate(logs)]),
        "path_hit": np.concatenate([hit[index, : len(log)] for index, log in enumerate(logs)]),
    }


@resumable
def hitting_times(
    instance: Instance | Model,
    chain: Sampler,
    *,
    target: float | None = None,
    target_energy: float | None = None,
    chains: int | None = None,
    instances: int | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    start: StartLike = "uniform",
    resume: HittingTimes | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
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
    resume
        The result of the same call with a smaller `max_steps`. Its censored runs go on, with the
        same result as one long call.
    seed, workers, progress
        The seed fixes the result, whatever the number of threads. All cores are used by default,
        and progress shows in terminals and notebooks.
    checkpoint
        A file that keeps what is finished, so that the same call goes on from there after an interruption.
    """
    least, tuning_steps = 1, 0
    if resume is not None:
        least = arguments.of_type("resume", resume, HittingTimes, "a result of hitting_times").max_steps
        if max_steps is None or seed not in (None, resume.seed):
            raise ValueError(f"resume needs max_steps, and the seed of the earlier result, {resume.seed}")
        seed, chains = resume.seed, chains or resume.steps.shape[-1]
        instances = instances or (resume.subject.instances if isinstance(instance, Model) else None)
        if resume.exchanges and resume.exchanges.tuning_steps and chain == Tempering(resume.chain.local):
            chain, tuning_steps = resume.chain, resume.exchanges.tuning_steps
    seed, budget = arguments.seed_or_fresh(seed), require_budget(budget)
    ensemble = Ensemble(instance, instances, DEFAULT_INSTANCES, seed)
    model, averaged, first = ensemble.model, ensemble.subject.averaged, ensemble.instance(0)
    passage = _passage(first, chain, start, target, target_energy)
    chains = passage.starter.chains(chains, CHAINS_ON_EACH_INSTANCE if averaged else CHAINS_ON_ONE_INSTANCE)
    horizon = None if max_steps is None else arguments.whole("max_steps", max_steps, least)
    if resume and horizon:
        _require_same(resume, ensemble, passage, chains, target)
        if not resume.checkpoint:
            return replace(resume, max_steps=horizon)

    def done(pool: Pool) -> float:
        runs = len(ensemble) * chains
        return max(pool.hits / runs, pool.steps / runs / horizon) if horizon else pool.work / budget

    with working("hitting times", workers, progress, done) as pool:
        chain, just_tuned = tuned(first, chain, seed, pool)
        passage = passage._replace(chain=chain)
        plan = StartPlan(passage.starter, ensemble, chains, budget, pool)
        if averaged and instances is None and horizon is None:
            plan.learn()
            count = _affordable_instances(model, passage, chains, budget, plan.mean_work, seed, pool)
            ensemble = Ensemble(model, count, 0, seed)
            plan.extend_to(ensemble)
        passages = Passages(ensemble, passage, chains, budget, pool, plan)
        if resume and resume.checkpoint:
            passages.restore(resume.checkpoint, resume.max_steps)
        if horizon:
            passages.run_to(horizon)
        else:
            passages.spend_budget()

        # Where one run used up its work early, the others are cut back to its step.
        hit = passages.hit & (passages.steps <= passages.horizon)
        steps = np.where(hit, passages.steps, passages.horizon)
        # Under tempering, a trap holds only if it holds the hottest replica.
        lasting_beta = chain.betas[0] if isinstance(chain, Tempering) and chain.betas else chain.local.beta
        frozen = bool(np.all(hit)) and is_frozen(first, lasting_beta)
        trap, trap_work = "", 0.0
        if np.all(hit) and not frozen and not ensemble.subject.planned:
            trap, trap_work = hidden_trap(first, passage, steps, budget, seed, pool)

    saved = passages.checkpoint()
    return HittingTimes(
        subject=ensemble.subject,
        chain=chain,
        seed=seed,
        start=resume.start if resume else passage.starter.record(passages.equilibrations),
        target=None if target is None else float(target),
        target_energy=passage.energy,
        max_steps=passages.horizon,
        budget=budget,
        work=passages.work + trap_work,
        step_cost=passages.step_cost(),
        frozen=frozen,
        trap=trap,
        exchanges=exchanges(saved.ladder, passages.replicas, tuning_steps + just_tuned),
        best=best_of(first, saved.best_states[0]) if ensemble.subject.data_digest else None,
        checkpoint=None if np.all(hit) else saved,
        steps=ensemble.stack(steps),
        censored=ensemble.stack(~hit),
        acceptance=ensemble.stack(passages.acceptance),
        **_paths(passages, ensemble.subject, steps, hit),
    )
