"""Judging bounds against a measurement."""

from dataclasses import dataclass

import numpy as np

from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED
from mcmc_barriers.measure.survival import Curve, HittingLaw
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Record
from mcmc_barriers.studies.barriers import Barriers
from mcmc_barriers.theory.bound import Bound
from mcmc_barriers.theory.instance_bounds import FluxBound, MassBound

HOLDS, VIOLATED, VACUOUS = "holds", "violated", "vacuous"
DOES_NOT_APPLY, NOT_ENOUGH_DATA = "does not apply", "not enough data"
_NO_WELL = NOT_EQUILIBRATED, "it is about runs from the Gibbs measure on the well"


@dataclass(frozen=True)
class Verdict(Record):
    bound: str
    claim: str
    verdict: str
    reason: str


def _against_band(bound: Bound, band: Curve, soonest: int, units: int, name: str) -> tuple[str, str]:
    """A bound is violated only where the simultaneous band lies above it.

    It holds only if, besides, the band lies below it at some t where it is under 1, and which is
    no less than `soonest`, the length of the shortest path to the target.
    """
    steps, _, low, high = band
    limits = bound.cdf(steps)
    if (low > limits).any():
        at = int((low - limits).argmax())
        return VIOLATED, f"Pr(τ ≤ {steps[at]:,}) is at least {low[at]:.3g}, above the bound's {limits[at]:.3g}"
    # The band is flat between hits while the bound rises, so it is clearest just before the next hit.
    ends = np.append(steps[1:] - 1, steps[-1])
    ends = np.append(ends, min(soonest, ends[-1]))
    if 0 <= bound.log_median < np.log(max(ends[-1], 1)):
        ends = np.append(ends, int(np.exp(bound.log_median)))
    limits, high = bound.cdf(ends), high[np.searchsorted(steps, ends, side="right") - 1]
    if len(confirmed := np.flatnonzero((high <= limits) & (limits < 1) & (ends >= soonest))):
        at = confirmed[np.abs(limits[confirmed] - 0.5).argmin()]
        return HOLDS, f"Pr(τ ≤ {ends[at]:,}) is under {high[at]:.2g}, where it allows {limits[at]:.2g}"
    if (most := limits.max()) < high[0]:
        if most < 1e-290:
            return NOT_ENOUGH_DATA, f"no run contradicts it, but no number of {name} could confirm a chance this small"
        needed = text.number(float(f"{units * high[0] / most:.1g}"))
        return (
            NOT_ENOUGH_DATA,
            f"no run contradicts it, but to confirm Pr(τ ≤ {steps[-1]:,}) ≤ {most:.2g} takes about {needed} {name}",
        )
    return NOT_ENOUGH_DATA, f"the band is too wide to confirm it or to contradict it; more {name} would narrow it"


def _soonest(measured: HittingTimes) -> int:
    assert measured.start.well
    assert measured.target is not None
    model = measured.subject.model
    return measured.chain.local.fewest_steps(
        model, *model.levels.passage(measured.start.well.max_overlap, measured.target)
    )


def judge(bound: Bound, measured: HittingTimes) -> Verdict:
    """For the bounds that are statements about drawn noise."""
    if not bound.covered:
        verdict, reason = DOES_NOT_APPLY, bound.reason
    elif not measured.start.equilibrated:
        verdict, reason = _NO_WELL
    elif measured.subject.data_digest:
        verdict, reason = DOES_NOT_APPLY, "it is about drawn Gaussian noise, not observed data"
    elif not bound.applies or bound.vacuous:
        verdict, reason = VACUOUS if bound.applies else DOES_NOT_APPLY, bound.reason
    elif not measured.subject.averaged:
        verdict, reason = (
            DOES_NOT_APPLY,
            "it is an average over the noise, which one instance may exceed; compare the model",
        )
    else:
        verdict, reason = _against_band(
            bound, measured.cdf_curve(), _soonest(measured), measured.subject.instances, "instances"
        )
    return Verdict(bound.name, bound.claim, verdict, reason)


def judge_barriers(barriers: Barriers | str, measured: HittingTimes) -> list[Verdict]:
    """The mass and flux bounds hold on each instance, so they face the runs on the profiled instances."""
    if isinstance(barriers, str):
        verdict = (NOT_ENOUGH_DATA, barriers) if measured.start.equilibrated else _NO_WELL
        verdict = (DOES_NOT_APPLY, barriers) if measured.chain.outside_bounds else verdict
        return [Verdict(kind.name, "unknown", *verdict) for kind in (MassBound, FluxBound)]
    runs = [np.atleast_2d(values)[barriers.indices].reshape(-1, 1) for values in (measured.steps, measured.censored)]
    band = HittingLaw(runs[0], runs[1], measured.max_steps).curve()
    return [
        Verdict(
            bound.name,
            bound.claim + barriers.scope * measured.subject.averaged,
            *(
                (VACUOUS, bound.reason)
                if bound.vacuous
                else _against_band(bound, band, _soonest(measured), len(runs[0]), "runs")
            ),
        )
        for bound in (barriers.mass, barriers.flux)
    ]
