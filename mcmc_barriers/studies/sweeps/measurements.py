"""The measurements that a sweep can run: how to call each, and the figures to keep from its result."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mcmc_barriers.measure.equilibrium.reweighting import jackknife_error
from mcmc_barriers.measure.exact.solver import exact
from mcmc_barriers.measure.hitting import hitting_times
from mcmc_barriers.measure.intervals import (
    bounded_mean_estimate,
    mean_estimate,
    positive_mean_estimate,
    student_interval,
)
from mcmc_barriers.measure.posterior import mmse, mmse_estimate
from mcmc_barriers.measure.profiles.flat_histogram import LADDERS
from mcmc_barriers.measure.profiles.free_energy import free_energy
from mcmc_barriers.measure.rare.rare_hitting import rare_hitting_time
from mcmc_barriers.measure.sampling import sample_stage
from mcmc_barriers.measure.searching import search
from mcmc_barriers.measure.splitting.probability import hitting_probability
from mcmc_barriers.measure.starts import Well
from mcmc_barriers.measure.survival import HittingLaw
from mcmc_barriers.models.base import Model
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array
from mcmc_barriers.studies.censored import typical_log_mean
from mcmc_barriers.studies.comparison import compare
from mcmc_barriers.studies.declarations import OPTIONS, STARTING
from mcmc_barriers.studies.verdicts import VIOLATED
from mcmc_barriers.theory.hardness import criteria
from mcmc_barriers.theory.potential import dip_depths
from mcmc_barriers.theory.predictions import bounds

Figures = dict[str, Any]
"""Estimates, or plain numbers that have no uncertainty. Names that begin with _ are only for pooling."""

STARTS = tuple(option.name for option in STARTING)
_UNKNOWN = Estimate(math.nan, -math.inf, math.inf, "not reliable")
_NOT_EQUILIBRATED = "_not_equilibrated"

LABELS = {
    "median": "median hitting time (steps)",
    "mean": "mean hitting time (steps)",
    "hit_share": "share of runs that hit",
    "acceptance": "acceptance",
    "overlap": "overlap",
    "energy": "energy H",
    "unmixed": "share of instances whose chains did not mix",
    "barrier": "barrier (nats)",
    "log_mean": "mean over instances of log E τ",
    "log_probability": "mean over instances of log Pr(τ ≤ steps)",
    "mmse": "relative MMSE",
}


def _as_estimate(figure: Estimate | float) -> Estimate:
    return figure if isinstance(figure, Estimate) else Estimate(figure, figure, figure)


def _over_instances(model: Model, name: str, values: Array) -> Estimate:
    if name in ("overlap", "unmixed", "exact"):
        return bounded_mean_estimate(
            values, *(model.levels.overlaps[[0, -1]].tolist() if name == "overlap" else (0, 1))
        )
    if name == "barrier":
        return (
            positive_mean_estimate(values) if values.any() else Estimate(0.0, 0.0, math.inf, "none on these instances")
        )
    return mean_estimate(values, 0, 1) if name == "acceptance" else mean_estimate(values)


def _averaged(model: Model, each: Sequence[Figures]) -> dict[str, Estimate]:
    """One instance keeps its own interval. Leaving out unreliable instances would bias a mean, so there is none."""
    pooled = {}
    for name in (name for name in each[0] if not name.startswith("_")):
        values = np.array([_as_estimate(one[name]).value for one in each])
        if len(each) == 1:
            pooled[name] = _as_estimate(each[0][name])
        elif unknown := int((~np.isfinite(values)).sum()):
            pooled[name] = Estimate(math.nan, -math.inf, math.inf, f"no value on {unknown} of {len(each)} instances")
        else:
            pooled[name] = _over_instances(model, name, values)
    if any(one.get(_NOT_EQUILIBRATED) for one in each):
        return dict.fromkeys(pooled, Estimate(math.nan, -math.inf, math.inf, "a start was not equilibrated"))
    return pooled


class Measurement(NamedTuple):
    name: str
    run: Callable[..., Any]
    figures: Callable[[Any], Figures]
    subject: str = "instance"
    """A cell runs on one "instance"; on the model with "one" or "all" of its instances; or on the "model" alone."""
    has_chain: bool = True
    pool: Callable[[Model, Sequence[Figures]], dict[str, Estimate]] = _averaged
    also_needs: tuple[str, ...] = ()
    """Options that a study must set, though the subcommand need not."""

    @property
    def takes(self) -> tuple[str, ...]:
        return tuple(option.name for option in OPTIONS[self.name])

    @property
    def needs(self) -> tuple[str, ...]:
        return (*(option.name for option in OPTIONS[self.name] if option.required), *self.also_needs)


def _trace(trace: Any) -> Figures:
    means = {str(name): trace.average(name) for name in trace.posterior.data_vars}
    flags = {"unmixed": float(bool(trace.warnings)), _NOT_EQUILIBRATED: not trace.start.equilibrated}
    return means | {"acceptance": trace.mean_acceptance()} | flags


def _times(times: Any) -> Figures:
    raw = {"_steps": times.steps.tolist(), "_censored": times.censored.tolist(), "_max_steps": times.max_steps}
    raw["_shared_runs"] = times.start.shared_runs
    return raw | {"_frozen": times.frozen or bool(times.trap), _NOT_EQUILIBRATED: not times.start.equilibrated}


def _pooled_times(model: Model, each: Sequence[Figures]) -> dict[str, Estimate]:
    horizon = each[0]["_max_steps"]
    steps, censored = (np.reshape([one[name] for one in each], (len(each), -1)) for name in ("_steps", "_censored"))
    if len(each) > 1:
        law = HittingLaw(steps, censored, horizon)
    else:
        law = HittingLaw.of_chains(steps[0], censored[0], horizon, each[0].get("_shared_runs", 0))
    mean = law.mean(len(each) > 1, any(one["_frozen"] for one in each))
    figures = {"median": law.quantile(0.5), "mean": mean, "hit_share": law.cdf(horizon)}
    return _averaged(model, [figures | {_NOT_EQUILIBRATED: any(one[_NOT_EQUILIBRATED] for one in each)}])


def _of_profile(log_probs: Any, overlaps: Any) -> Any:
    return dip_depths(log_probs, overlaps).max(), np.exp(log_probs) @ overlaps


def _profile(profile: Any) -> Figures:
    if not profile.reliable:
        return {"barrier": _UNKNOWN, "overlap": _UNKNOWN}
    rows = np.array([_of_profile(row, profile.overlaps) for row in (profile.log_probs, *profile.replicates)])
    pairs = zip(("barrier", "overlap"), rows[0].tolist(), jackknife_error(rows[1:]).tolist(), strict=True)
    return {name: student_interval(value, error, LADDERS) for name, value, error in pairs}


def _solve(
    instance: Any, chain: Any, target: Any = None, start: Any = "uniform", gap: bool = False, **rest: Any
) -> Any:
    solved = exact(instance, chain, **rest)
    if target is not None:
        solved.mean_hitting_time(target, start)
    _ = gap and solved.spectral_gap
    solved.complete()
    return solved


def _solved(solved: Any) -> Figures:
    figures = {
        "log_gap" if one.question == "spectral gap" else "log_mean": math.log(one.value) if one.value else -math.inf
        for one in solved.answers
    }
    if solved.sums and solved.subject.has_signal:
        figures |= dict(zip(("barrier", "overlap"), _of_profile(solved.log_probs, solved.overlaps), strict=True))
    return figures | ({"energy": solved.mean_energy, "log_partition": solved.log_partition} if solved.sums else {})


def _least_median(bound: Any) -> float:
    return bound.log_median if bound.applies else math.nan


def _predicted(theory: Any) -> Figures:
    return {
        "log_annealed_time": theory.log_annealed_time,
        "annealed_barrier": theory.barrier,
        "fp_log_steps": theory.fp.log_steps if theory.fp.applies else math.nan,
        "symmetry_log_median": _least_median(theory.symmetry),
        "fp_log_median": _least_median(theory.fp),
        "proposal_log_median": _least_median(theory.proposal),
        "uniform_start_log_median": _least_median(theory.uniform_start),
        "uniform_proposal_log_median": _least_median(theory.uniform_proposal),
    }


def _compared(report: Any) -> Figures:
    measured, violated = report.measured, list(report.verdicts.values()).count(VIOLATED)
    times = {"median": measured.median(), "mean": measured.mean()}
    if report.start_reason and not report.from_well:
        # The other points of the sweep may start in their wells.
        times = {name: _noted(time, "from a uniform start, for want of a well") for name, time in times.items()}
    return {
        **times,
        "violated": violated,
        **_predicted(report.theory),
        "log_rare_mean": typical_log_mean(report.rare),
        "from_well": float(report.from_well),
        "from_uniform": float(measured.start.description == "uniform"),
        _NOT_EQUILIBRATED: not measured.start.equilibrated,
    }


def bounds_beside(measurement: str, model: Model, chain: Any, options: Mapping[str, Any]) -> dict[str, Estimate]:
    """The figures of `bounds` at a point that times the way to a target overlap, with which start it has."""
    if measurement not in ("hitting_times", "rare_hitting_time") or options.get("target") is None:
        return {}
    if model.levels.first_reaching(options["target"]) <= model.levels.by_size[2]:
        return {}
    start = options["start"]
    well = start.max_overlap if isinstance(start, Well) else None
    figures = _predicted(bounds(model, chain, target=options["target"], well=well))
    figures |= {"from_well": float(well is not None), "from_uniform": float(start == "uniform")}
    return {name: _as_estimate(value) for name, value in figures.items()}


def _noted(estimate: Estimate, note: str) -> Estimate:
    return replace(estimate, note="; ".join(filter(None, (estimate.note, note))))


def _found(found: Any) -> Figures:
    overlap = {} if found.best.overlap is None else {"overlap": found.best.overlap}
    return overlap | {"energy": found.energy, "exact": float(found.exact)}


def _pooled_errors(model: Model, each: Sequence[Figures]) -> dict[str, Estimate]:
    return {"mmse": mmse_estimate(model, np.array([one["_error"] for one in each]))}


def _criteria_at(model: Model, D: float) -> Any:
    return criteria(model, [D])


def _criteria_figures(found: Any) -> Figures:
    return {"log_fp": float(found.log_fp[0]), "log_ld": float(found.log_ld[0])}


def _error(found: Any) -> Figures:
    return {"_error": float(found.errors[0])}


MEASUREMENTS = {
    one.name: one
    for one in (
        Measurement("hitting_times", hitting_times, _times, pool=_pooled_times, also_needs=("max_steps",)),
        Measurement("sample", sample_stage, _trace),
        Measurement("free_energy", free_energy, _profile),
        Measurement("exact", _solve, _solved),
        Measurement("rare_hitting_time", rare_hitting_time, lambda rare: {"log_mean": rare.log_interval()}),
        Measurement("hitting_probability", hitting_probability, lambda chance: {"log_probability": chance.log_cdf()}),
        Measurement("compare", compare, _compared, subject="all"),
        Measurement("search", search, _found, has_chain=False),
        Measurement("mmse", mmse, _error, subject="one", has_chain=False, pool=_pooled_errors),
        Measurement("bounds", bounds, _predicted, subject="model"),
        Measurement("criteria", _criteria_at, _criteria_figures, subject="model", has_chain=False, also_needs=("D",)),
    )
}
ALIASES = {
    "hit": "hitting_times",
    "profile": "free_energy",
    "rare": "rare_hitting_time",
    "probability": "hitting_probability",
    "bound": "bounds",
}
