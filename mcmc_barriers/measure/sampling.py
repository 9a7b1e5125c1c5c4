"""Traces of the overlap and the energy."""

from dataclasses import replace
from typing import Literal

import numpy as np
import xarray as xr

from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Runs
from mcmc_barriers import arguments
from mcmc_barriers.measure.best import best_of
from mcmc_barriers.measure.budget import require_budget
from mcmc_barriers.measure.checkpoints import Checkpoint
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.replicas import exchanges, tuned
from mcmc_barriers.measure.resuming import resumable
from mcmc_barriers.measure.start_plan import StartPlan
from mcmc_barriers.measure.starts import Starter, StartLike
from mcmc_barriers.measure.subjects import Ensemble
from mcmc_barriers.measure.trace import FEWEST_DRAWS_TO_JUDGE, Trace
from mcmc_barriers.measure.wells import Equilibration
from mcmc_barriers.measure.witnesses import Chains, contradiction
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Sampler, require_sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.results.records import Array, PathName

DEFAULT_CHAINS, DEFAULT_INSTANCES = 4, 16
FEWEST_DEFAULT_DRAWS, MOST_DEFAULT_DRAWS = 100, 1000
_SWEEPS_BETWEEN_DRAWS = 32
_DEFAULT_DRAWS_IN_ALL, _FEWEST_FOR_MANY_CHAINS = 10**6, 10
_BYTES_PER_DRAW = 64


def _draw_steps(steps: int, thin: int | None, draws: int | None, spacing: str, sweep: int, runs: int) -> Array:
    if spacing not in ("even", "log"):
        raise ValueError(f"spacing must be 'even' or 'log', not {spacing!r}")
    if thin is not None and (draws is not None or spacing == "log"):
        raise ValueError("thin sets an even spacing by itself; leave out draws and spacing")
    if thin is not None:
        thin = arguments.whole("thin", thin, 1, steps)
        count = steps // thin
    elif draws is not None:
        count = arguments.whole("draws", draws, 1, steps)
    else:
        # An exact energy costs several sweeps, so short runs of large states get fewer draws.
        count = min(steps, max(FEWEST_DEFAULT_DRAWS, min(MOST_DEFAULT_DRAWS, steps // (_SWEEPS_BETWEEN_DRAWS * sweep))))
        count = min(count, max(_FEWEST_FOR_MANY_CHAINS, _DEFAULT_DRAWS_IN_ALL // runs))
    require_memory(runs * count * _BYTES_PER_DRAW, f"a trace of {runs * count:,} draws", "raise thin or lower draws")
    order = np.arange(1, count + 1)
    if spacing == "log":
        # Early draws are a step apart until the geometric spacing overtakes them.
        recorded: Array = np.maximum(np.geomspace(1, steps, count).round().astype(np.int64), order)
        return np.append(np.minimum(recorded, steps - order[::-1] + 1)[:-1], steps)
    return order * thin if thin else steps - (steps // count) * (count - order)


def _first_contradiction(trace: Trace, ensemble: Ensemble, budget: float, pool: Pool) -> str:
    """For chains that agree with each other: what shows, on some instance, that they have not mixed."""
    late = {str(name): trace.late_draws(str(name)) for name in trace.posterior.data_vars}
    if late["energy"].shape[-1] < FEWEST_DRAWS_TO_JUDGE:
        return ""
    from_uniform = trace.start.description == "uniform"
    for index in range(len(ensemble)):
        own = {name: values[index] for name, values in late.items()}
        final_states = trace.final_compact[index] if trace.subject.averaged else trace.final_compact
        chains = Chains(trace.chain, trace.steps, own, final_states, from_uniform)
        if found := contradiction(ensemble.instance(index), chains, budget / len(ensemble), ensemble.seed(index), pool):
            return found
    return ""


@resumable
def sample(
    instance: Instance | Model,
    chain: Sampler,
    *,
    steps: int,
    chains: int | None = None,
    instances: int | None = None,
    thin: int | None = None,
    draws: int | None = None,
    spacing: Literal["even", "log"] = "even",
    start: StartLike = "uniform",
    budget: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
) -> Trace:
    """Run chains for `steps` proposals each, and record their overlap and energy.

    Parameters
    ----------
    instance
        An instance, or a model to draw `instances` from (16 by default).
    chains
        Chains on each instance; 4 by default.
    thin, draws, spacing
        Record every `thin` steps, or record `draws` times, evenly or logarithmically, ending at the
        last step. The default is 100 to 1,000 even draws, or fewer for
        over 1,000 chains. No burn-in is dropped.
    start
        "uniform", "planted", a `Well`, a state, or a state for each chain.
    budget
        Limits the work of equilibrating a `Well`, as in `hitting_times`, and of looking for hidden states.
    seed, workers, progress
        The seed fixes the result, whatever the number of threads. All cores are used by default,
        and progress shows in terminals and notebooks.
    checkpoint
        A file that keeps what is finished, so that the same call goes on from there after an interruption.
    """
    return sample_stage(
        instance, chain, steps=steps, chains=chains, instances=instances, thin=thin, draws=draws, spacing=spacing,
        start=start, budget=budget, seed=seed, workers=workers, progress=progress,
    )  # fmt: skip


def sample_stage(
    instance: Instance | Model, chain: Sampler, *, steps: int, chains: int | None = None, instances: int | None = None,
    thin: int | None = None, draws: int | None = None, spacing: str = "even", start: StartLike = "uniform",
    budget: float | None = None, seed: int | None, workers: int | None, progress: bool | None,
    resume: Trace | None = None, pause: int = arguments.MOST_STEPS,
) -> Trace:  # fmt: skip
    """`sample`, from where an earlier stage of the same call paused, and up to the step `pause`."""
    seed, steps, budget = arguments.seed_or_fresh(seed), arguments.whole("steps", steps), require_budget(budget)
    ensemble = Ensemble(instance, instances, DEFAULT_INSTANCES, seed)
    model, subject, first = ensemble.model, ensemble.subject, ensemble.instance(0)
    starter = Starter(start, first, require_sampler(chain, model).local)
    count = starter.chains(chains, DEFAULT_CHAINS)
    total = len(ensemble) * count
    with working("tuning", workers, False, lambda pool: 0) as pool:
        chain, tuning_steps = tuned(first, resume.chain if resume else chain, seed, pool)
    tuning_steps += resume.exchanges.tuning_steps if resume and resume.exchanges else 0
    example = engine_for(first, chain)
    replicas, keep_best = example.replicas, subject.data_digest is not None
    require_memory(total * replicas * (200 + 16 * model.squared_norm), f"{total * replicas:,} chains")
    # Each replica of a ladder makes its share of the steps.
    rounds = arguments.whole("steps", steps, replicas) // replicas
    thin = thin if thin is None else max(1, arguments.whole("thin", thin, 1, steps) // replicas)
    draw_rounds = _draw_steps(rounds, thin, draws, spacing, model.squared_norm, total)
    begun = resume.steps // replicas if resume else 0
    until = min(rounds, max(begun + 1, pause // replicas))
    due, steps = draw_rounds[(draw_rounds > begun) & (draw_rounds <= until)], until * replicas

    def run(index: int) -> tuple[Equilibration | None, Runs, Array, Array]:
        one, own_seed = ensemble.instance(index), ensemble.seed(index)
        key, equilibration = derive_key(own_seed, Purpose.STEPS), None
        if resume and resume.checkpoint:
            runs = resume.checkpoint.runs(index, key)
        else:
            started = plan.draw(index, one)
            runs = Runs.start(key, np.repeat(started.states, replicas, axis=0), keep_best)
            equilibration = started.equilibration
        # The engine needs a draw to run to.
        matches, energies = engine_for(one, chain).trace(runs, due if len(due) else np.array([until]), until, pool)
        return equilibration, runs, matches[:, : len(due)], energies[:, : len(due)]

    with working("sampling", workers, progress, lambda pool: pool.steps / total / steps) as pool:
        plan = StartPlan(starter, ensemble, count, budget, pool)
        if not resume:
            plan.learn()
        starts, runs, matches, energies = zip(*ensemble.map(run, pool, example.most_bytes), strict=True)

    subject = ensemble.subject
    columns = {"energy": ensemble.stack(energies)}
    if subject.has_signal:
        by_matches = model.levels.overlaps[model.levels.of_matches]
        columns = {"overlap": by_matches[ensemble.stack(matches)], **columns}
    draw_steps = draw_rounds[draw_rounds <= until] * replicas
    coordinates = {"chain": np.arange(count), "draw": np.arange(len(draw_steps)), "step": ("draw", draw_steps)}
    if subject.averaged:
        columns = {name: np.moveaxis(values, 0, -1) for name, values in columns.items()}
        coordinates["instance"] = np.arange(len(ensemble))
    if resume:
        columns = {name: np.concatenate([resume.posterior[name], new], axis=1) for name, new in columns.items()}
    dimensions = ("chain", "draw", "instance")[: columns["energy"].ndim]
    trace = Trace(
        subject=subject,
        chain=chain,
        seed=seed,
        steps=steps,
        start=resume.start if resume else starter.record(list(starts)),
        posterior=xr.Dataset({name: (dimensions, values) for name, values in columns.items()}, coordinates),
        checkpoint=Checkpoint.of(runs, [0.0] * len(runs), [np.zeros((0, 0), np.int32)]) if until < rounds else None,
        accepted=ensemble.stack(one.accepted.reshape(count, -1).sum(axis=1) for one in runs),
        last_move=ensemble.stack(one.last_move.reshape(count, -1).max(axis=1) * replicas for one in runs),
        final_compact=ensemble.stack(one.states[replicas - 1 :: replicas] for one in runs),
        exchanges=exchanges(np.stack([one.ladder for one in runs]), replicas, tuning_steps),
        best=best_of(first, runs[0].best_states) if keep_best else None,
    )
    if trace.checkpoint or trace.warnings:
        return trace
    if subject.planned:
        return replace(trace, contradiction="The run was interrupted before its averages could be checked.")
    with working("checking", workers, False, lambda pool: 0) as pool:
        return replace(trace, contradiction=_first_contradiction(trace, ensemble, budget, pool))
