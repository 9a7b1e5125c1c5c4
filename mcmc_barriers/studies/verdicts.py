"""Judging a bound on Pr(τ ≤ t) against a measurement."""

from dataclasses import dataclass

import numpy as np

from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Record
from mcmc_barriers.theory.bound import Bound

HOLDS, VIOLATED, VACUOUS = "holds", "violated", "vacuous"
DOES_NOT_APPLY, NOT_ENOUGH_DATA = "does not apply", "not enough data"


@dataclass(frozen=True)
class Verdict(Record):
    bound: str
    claim: str
    verdict: str
    reason: str


def _against_band(bound: Bound, measured: HittingTimes) -> tuple[str, str]:
    steps, _, low, high = measured.cdf_curve()
    limits = bound.cdf(steps)
    if (low > limits).any():
        at = int((low - limits).argmax())
        return VIOLATED, f"Pr(τ ≤ {steps[at]:,}) is at least {low[at]:.3g}, above the bound's {limits[at]:.3g}"
    # The band is flat between hits while the bound rises, so it is clearest just before the next hit.
    ends = np.append(steps[1:] - 1, steps[-1])
    limits = bound.cdf(ends)
    if len(confirmed := np.flatnonzero((high <= limits) & (limits < 1))):
        at = confirmed[np.abs(limits[confirmed] - 0.5).argmin()]
        return HOLDS, f"Pr(τ ≤ {ends[at]:,}) is under {high[at]:.2g}, where it allows {limits[at]:.2g}"
    if limits[-1] < high[0]:
        needed = text.number(float(f"{measured.subject.instances * high[0] / limits[-1]:.1g}"))
        claim = f"Pr(τ ≤ {ends[-1]:,}) ≤ {limits[-1]:.2g}"
        return NOT_ENOUGH_DATA, f"no run contradicts it, but to confirm {claim} takes about {needed} instances"
    return NOT_ENOUGH_DATA, "the band is too wide to confirm it or to contradict it; more instances would narrow it"


def judge(bound: Bound, measured: HittingTimes) -> Verdict:
    """A bound is violated only where the simultaneous band lies above it.

    It holds only if, besides, the band lies below it at some t where it is under 1.
    """
    if not measured.start.equilibrated:
        verdict, reason = NOT_EQUILIBRATED, "it is about runs from the Gibbs measure on the well"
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
        verdict, reason = _against_band(bound, measured)
    return Verdict(bound.name, bound.claim, verdict, reason)
