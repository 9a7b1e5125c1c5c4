"""The sentences that open a comparison: how long the chain takes, how high the barrier is, which bound is nearest."""

import math
from typing import TYPE_CHECKING

import numpy as np

from mcmc_barriers.models.schedules import Annealing, Tempering
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.studies.verdicts import HOLDS, NOT_ENOUGH_DATA, VIOLATED, law_on_profiled
from mcmc_barriers.theory.instance_bounds import FluxBound, RateBound
from mcmc_barriers.theory.proposal import ProposalBound

if TYPE_CHECKING:
    from mcmc_barriers.studies.comparison_result import Comparison

_NO_BARRIER = 1e-9


def chance_words(logs: Estimate) -> str:
    """A chance from its logarithms, which can be past the range of a float."""
    if math.isnan(logs.value):
        return f"not reliable ({logs.note})" if logs.note else "not reliable"
    return f"{text.from_log(logs.value)} [{text.from_log(logs.low)}, {text.from_log(logs.high)}]"


def _start(report: "Comparison") -> str:
    start = report.measured.start
    if not start.equilibrated:
        return "From a start that is not in equilibrium"
    if start.well:
        return "From the well"
    if start.description == "uniform":
        return "From a uniform start" + " (the well could not be drawn)" * bool(report.start_reason)
    return "From the given start"


def _how_long(report: "Comparison") -> str:
    measured, times = report.measured, report.times
    levels = report.theory.model.levels
    goal = f"overlap {levels.overlaps[levels.first_reaching(report.theory.target)]:.3g}"
    median = measured.median()
    if not math.isnan(median.value):
        steps = f"{text.number(median.value)} steps (95% interval {median.interval})"
        return f"{_start(report)}, half of the runs reach {goal} within {steps}."
    arrived = f"{(~measured.censored).sum():,} of {measured.censored.size:,} runs"
    sentence = f"{_start(report)}, {arrived} reached {goal} within {measured.max_steps:,} steps"
    for name in "exact mean", "rare-event mean":
        if name in times and not math.isnan(times[name].value):
            return f"{sentence}; the {name} time is {times[name]}."
    if found := report.probability:
        chance = f"the chance of doing so within {found.steps:,} steps is"
        if found.reliable:
            return f"{sentence}; {chance} {chance_words(found.log_cdf())}."
        if not math.isnan((typical := found.log_typical()).value):
            return f"{sentence}; on the median instance {chance} {chance_words(typical)}."
    return f"{sentence}."


def _starts_below_the_barrier(report: "Comparison") -> bool:
    """A wide well can have most of its mass on the far side. Without a potential, only the default is trusted."""
    if not report.from_well:
        return report.measured.start.description == "uniform"
    theory = report.theory
    if theory.potential is None:
        return bool(report.start_reason)
    levels, values = theory.model.levels, theory.potential.values
    smallest, top = levels.by_size[2], levels.within(theory.well)[-1]
    heaviest = smallest + int(values[smallest : top + 1].argmax())
    onward = values[heaviest : levels.first_reaching(theory.target) + 1]
    return bool((np.maximum.accumulate(onward) - onward).max() >= theory.barrier - _NO_BARRIER)


def _how_high(report: "Comparison") -> str:
    theory = report.theory
    way = "on the way" if _starts_below_the_barrier(report) else "between the smallest overlap and the target"
    way += " at the last β" * isinstance(theory.chain, Annealing)
    way += " at the coldest β" * isinstance(theory.chain, Tempering)
    annealed = f"it is {theory.barrier:.3g} nats" if theory.barrier > _NO_BARRIER else "there is none"
    if report.barriers and not report.barriers.rim_only:
        height = report.barriers.height(theory.target, report.measured.subject.averaged)
        interval = f" (95% interval {height.interval})" * (height.low != height.high)
        if report.barriers.selected:
            interval = f" on the easiest {len(report.barriers.indices):,} of the instances"
        beside = f"; with the noise averaged out {annealed}" * (not math.isnan(theory.barrier))
        if height.value < _NO_BARRIER:
            return f"The measured free energy has no barrier {way}{interval * report.barriers.selected}{beside}."
        return f"The free-energy barrier {way} is {height.value:.3g} nats high{interval}{beside}."
    if math.isnan(theory.barrier):
        return f"The barrier {way} was not measured, and this model has no formula for it here."
    found = f"the free-energy barrier {way} is {theory.barrier:.3g} nats high"
    if theory.barrier < _NO_BARRIER:
        found = f"there is no barrier {way}"
    return f"With the noise averaged out, {found}, but that leaves out the noise's own traps."


def _nearest(report: "Comparison") -> str:
    verdicts, measured = report.verdicts, report.measured
    usable = [bound for bound in report.bounds if verdicts[bound.name] in (HOLDS, NOT_ENOUGH_DATA)]
    nearest = max(usable, key=lambda bound: bound.log_median, default=None)
    if nearest is None or nearest.log_median < 0:
        return "no bound limits the median here."
    least, median, scope = text.from_log(nearest.log_median), measured.median().value, ""
    if isinstance(nearest, ProposalBound):
        return f"no bound that applies shows a barrier: the proposals alone put the median at {least} steps or more."
    if isinstance(nearest, RateBound) and report.barriers and measured.subject.averaged:
        median = law_on_profiled(report.barriers, measured).quantile(0.5).value
        scope = f"on {len(report.barriers.indices):,} of the instances "
    sentence = f"the {nearest.name} comes nearest: {scope}it puts the median at {least} steps or more"
    if not median > 0:
        return f"{sentence}."
    return f"{sentence}, against {text.number(median)} measured{' there' * bool(scope)}."


def _about_bounds(report: "Comparison") -> str:
    verdicts = report.verdicts
    if violated := [name for name, verdict in verdicts.items() if verdict == VIOLATED]:
        return f"The runs contradict the {' and the '.join(violated)}, which points to a bug."
    nearest = _nearest(report)
    if not report.barriers and verdicts.get(FluxBound.name) == NOT_ENOUGH_DATA:
        return f"The mass and flux bounds are unknown for want of a profile; apart from them, {nearest}"
    return nearest[0].upper() + nearest[1:]


def summary(report: "Comparison") -> str:
    return " ".join([_how_long(report), _how_high(report), _about_bounds(report)])
