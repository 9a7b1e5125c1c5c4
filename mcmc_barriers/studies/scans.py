"""Hitting times over a range of temperatures, or of sizes."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.measure.budget import DEFAULT_BUDGET, require_budget
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.hitting import DEFAULT_INSTANCES, hitting_times
from mcmc_barriers.measure.rare.rare_hitting import DEFAULT_INSTANCES as RARE_INSTANCES
from mcmc_barriers.measure.resuming import resumable
from mcmc_barriers.measure.sampling import sample
from mcmc_barriers.measure.starts import StartLike, Well
from mcmc_barriers.measure.subjects import Ensemble, model_of
from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.dynamics import Metropolis, Sampler, require_sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.schedules import MOST_REPLICAS, Annealing, Tempering
from mcmc_barriers.results.records import PathName
from mcmc_barriers.studies.censored import rare_mean
from mcmc_barriers.studies.comparison_start import bounds_for
from mcmc_barriers.studies.size_scan import SizeScan
from mcmc_barriers.studies.temperature_scan import ScanPoint, TemperatureScan
from mcmc_barriers.theory.predictions import bounds

Rule = Callable[[Any], Sampler]

MOST_POINTS = 200
DEFAULT_SCAN_BUDGET = 3 * DEFAULT_BUDGET
_TRACE_SHARE = 0.1
_RARE_SHARE = 0.6


def _chain(rule: Rule, model: Model, beta: float | None, bayes: float | None) -> Sampler:
    if not callable(rule):
        raise TypeError(f"rule must make a chain from a beta, as the class Metropolis does, not {rule!r}")
    if bayes is not None and not 0 < model.bayes_beta < math.inf:
        size = "infinite" if model.bayes_beta else "zero"
        raise ValueError(f"the Bayes beta of {model} is {size}, so give absolute values of beta")
    chain = require_sampler(
        rule(beta if bayes is None else arguments.real("bayes", bayes, 0) * model.bayes_beta), model
    )
    chain.local.require_finite("in a scan")
    return chain


@resumable
def scan(
    model_or_instance: Model | Instance,
    *,
    target: float,
    betas: Iterable[float] | None = None,
    bayes: Iterable[float] | None = None,
    rule: Rule = Metropolis,
    start: StartLike = "uniform",
    instances: int | None = None,
    chains: int | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
) -> TemperatureScan:
    """Measure hitting times at each of `betas`, or of `bayes` times the Bayes beta, on the same instances.

    A model gets 100 instances by default. The budget, 1.2e11 by default, is shared equally among
    the temperatures. The other arguments are those of `hitting_times`.

    A `checkpoint` file keeps what is finished, so that the same call goes on from there after an interruption.
    """
    model, seed = model_of(model_or_instance), arguments.seed_or_fresh(seed)
    if (betas is None) == (bayes is None):
        raise TypeError("give exactly one of betas and bayes")
    pairs = (
        [(one, None) for one in arguments.listed("betas", betas, 2, MOST_POINTS)]
        if bayes is None
        else [(None, one) for one in arguments.listed("bayes", bayes, 2, MOST_POINTS)]
    )
    rungs = sorted({_chain(rule, model, *pair) for pair in pairs}, key=lambda chain: chain.local.beta)
    if len(rungs) < 2:
        raise ValueError("a scan needs at least two different temperatures")
    share = require_budget(DEFAULT_SCAN_BUDGET if budget is None else budget) / len(rungs)
    ensemble = Ensemble(model_or_instance, instances, DEFAULT_INSTANCES, seed)
    ensemble.instance(0).require_signal("a scan")
    averaged, well = ensemble.subject.averaged, start.max_overlap if isinstance(start, Well) else None
    theories = [bounds(model, chain, target=target, well=well) for chain in rungs]
    shared: dict[str, Any] = {
        "instances": len(ensemble) if averaged else None,
        "seed": seed,
        "workers": workers,
        "progress": progress,
    }
    # Every temperature gets traces of one length, priced at an acceptance that is rarely passed.
    traced = 1 if averaged else 16
    runs = 2 * traced * len(ensemble)
    steps = max(
        100 * MOST_REPLICAS if isinstance(rungs[0], Tempering) else 100,
        int(float(f"{_TRACE_SHARE * share / engine_for(ensemble.instance(0), rungs[0]).work(runs, runs / 4):.1g}")),
    )

    points = []
    for chain, theory in zip(rungs, theories, strict=True):
        measured = hitting_times(
            model_or_instance, chain, target=target, start=start, chains=chains, max_steps=max_steps,
            budget=(1 - _TRACE_SHARE) * share, **shared,
        )  # fmt: skip
        settled = chain.local if isinstance(chain, Annealing) else chain
        uniform, planted = (
            sample(model_or_instance, settled, steps=steps, draws=100, chains=traced, start=name, **shared)
            for name in ("uniform", "planted")
        )
        points.append(
            ScanPoint(
                measured, theory, uniform.mean_acceptance(), uniform.average("overlap"), planted.average("overlap")
            )
        )
    return TemperatureScan(seed=seed, trace_steps=steps, points=tuple(points))


@resumable
def scan_sizes(
    models: Iterable[Model],
    *,
    target: float,
    beta: float | None = None,
    bayes: float | None = None,
    rule: Rule = Metropolis,
    start: StartLike = "uniform",
    instances: int | None = None,
    chains: int | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
) -> SizeScan:
    """Measure how the time grows over models, beside the bounds, and fit log τ against the annealed barrier.

    Parameters
    ----------
    beta, bayes
        The inverse temperature, or else its ratio to each model's Bayes beta.
    rule
        Makes a chain from a beta, as the class `Metropolis` does.
    budget
        Shared equally among the models; 1.2e11 by default. A model with censored runs gets up to six
        tenths of its share more, for a rare-event estimate.
    target, start, instances, chains, max_steps, seed, workers, progress
        As in `hitting_times`.
    checkpoint
        A file that keeps what is finished, so that the same call goes on from there after an interruption.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> models = [mb.SparsePCA(n, k=5, snr=3.0) for n in (20, 30, 40)]
    >>> figure = mb.scan_sizes(models, beta=2.0, target=0.5, instances=30, seed=0).plot()
    """
    listed, seed = (
        [require_model(model) for model in arguments.listed("models", models, 2, MOST_POINTS)],
        arguments.seed_or_fresh(seed),
    )
    if (beta is None) == (bayes is None):
        raise TypeError("give exactly one of beta and bayes")
    well = start.max_overlap if isinstance(start, Well) else None
    theories = [bounds(model, _chain(rule, model, beta, bayes), target=target, well=well) for model in listed]
    barriers = np.array([theory.barrier for theory in theories])
    if np.isnan(barriers).any():
        raise ValueError(f"there is no barrier to fit against: {listed[int(np.isnan(barriers).argmax())].no_potential}")
    if np.ptp(barriers) < 1e-6:
        raise ValueError(f"models must differ in their annealed barrier, but it is {barriers[0]:.3g} for all")
    share = require_budget(DEFAULT_SCAN_BUDGET if budget is None else budget) / len(listed)
    measured = tuple(
        hitting_times(
            theory.model, theory.chain, target=target, start=start, instances=instances, chains=chains,
            max_steps=max_steps, budget=share, seed=seed + index, workers=workers, progress=progress,
        )
        for index, theory in enumerate(theories)
    )  # fmt: skip
    rare = tuple(
        rare_mean(one.subject.model, one, start, RARE_INSTANCES, _RARE_SHARE * share, workers, progress)
        for one in measured
    )
    covering = [bounds_for(start, theory.model, theory) for theory in theories]
    return SizeScan(
        seed=seed,
        measured=measured,
        barriers=barriers,
        bounds=tuple((*about_noise, proposal) for about_noise, proposal in covering),
        rare=rare,
    )
