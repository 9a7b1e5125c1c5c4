"""Judging bounds against a measurement."""

from dataclasses import dataclass

import numpy as np

from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED
from mcmc_barriers.measure.survival import Curve, HittingLaw
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, Record
from mcmc_barriers.studies.barriers_result import Barriers
from mcmc_barriers.theory.bound import Bound
from mcmc_barriers.theory.instance_bounds import FluxBound, MassBound
from mcmc_barriers.theory.proposal import ProposalBound

HOLDS, VIOLATED, VACUOUS = "holds", "violated", "vacuous"
DOES_NOT_APPLY, NOT_ENOUGH_DATA = "does not apply", "not enough data"
_NO_WELL = NOT_EQUILIBRATED, "it is about runs from the Gibbs measure on the well"
_TELLING = 0.95
"""Only a bound under this can be confirmed. Nearer to 1, even the band of a single instance would lie below it."""
_VIOLATION_RISK = 1e-4
"""The risk of the band that must lie above a bound. A bound can be attained, as the proposal bound is under a
strong signal, and the 95% band would then report a bug in one comparison out of fifty."""
_PARTS = 64
"""A search splits its range so many ways, since the proposal bound costs as much at one t as at many."""


@dataclass(frozen=True)
class Verdict(Record):
    bound: str
    claim: str
    verdict: str
    reason: str


def _last_telling(bound: Bound, horizon: int) -> int:
    """The last t up to the horizon at which the bound could be confirmed; zero if there is none."""
    low, high = 0, horizon
    while low < high:
        trials = [low + (high - low) * part // _PARTS for part in range(_PARTS + 1)]
        under = int((bound.cdf(trials[1:]) < _TELLING).sum())
        low, high = trials[under], high if under == _PARTS else trials[under + 1] - 1
    return low


def _clearest_steps(bound: Bound, steps: Array) -> Array:
    """If the band lies under the bound at any t where that is telling, it does so at one of these.

    The band is flat between hits while the bound rises, so it is clearest just before the next hit,
    or just before the bound stops telling. Following the same runs for longer therefore loses no such t.
    """
    horizon = int(steps[-1])
    last = _last_telling(bound, horizon)
    # The least median adds nothing to the verdict, but is the t that a reader expects in its reason.
    median = int(np.exp(min(bound.log_median, np.log(max(last, 1)))))
    return np.unique(np.minimum(np.append(steps[1:] - 1, [horizon, median]), last))


def _excess(band: Curve, limits: Array) -> str:
    """Where the band lies furthest above the bound's values at its steps; empty if it nowhere does."""
    at = int((band.low - limits).argmax())
    if band.low[at] <= limits[at]:
        return ""
    return f"Pr(τ ≤ {band.steps[at]:,}) is at least {band.low[at]:.3g}, above the bound's {limits[at]:.3g}"


def _against_runs(
    bound: Bound, law: HittingLaw, soonest: int, units: int, name: str, is_shortest_path: bool = False
) -> tuple[str, str]:
    """A bound is violated only where a simultaneous band lies above it by more than chance could explain.

    It holds only if the 95% band never lies above it, it is not vacuous, and the band lies below it at some t
    where it is telling, and which is no less than `soonest`, the length of the shortest path to the target.
    """
    band = law.curve()
    steps, high, limits = band.steps, band.high, bound.cdf(band.steps)
    if excess := _excess(band, limits):
        if beyond_chance := _excess(law.curve(_VIOLATION_RISK), limits):
            return VIOLATED, beyond_chance
        return NOT_ENOUGH_DATA, f"by the 95% band {excess}, which can be chance; more {name} would tell"
    if bound.vacuous:
        return VACUOUS, bound.reason
    ends = _clearest_steps(bound, steps)
    limits, high = bound.cdf(ends), high[np.searchsorted(steps, ends, side="right") - 1]
    if len(confirmed := np.flatnonzero((high <= limits) & (limits < _TELLING) & (ends >= soonest))):
        at = confirmed[np.abs(limits[confirmed] - 0.5).argmin()]
        return HOLDS, f"Pr(τ ≤ {ends[at]:,}) is under {high[at]:.2g}, where it allows {limits[at]:.2g}"
    if is_shortest_path and steps[-1] >= soonest - 1:
        # From one level it is 0 and then 1, so there is no chance to confirm: only no run to come sooner.
        return HOLDS, "for these moves it is the length of the shortest path"
    if ends[-1] < soonest:
        return (
            NOT_ENOUGH_DATA,
            f"no run contradicts it, but it says nothing of them past the shortest path, {soonest:,}",
        )
    if (most := limits.max()) < high[0]:
        if most < 1e-290:
            return NOT_ENOUGH_DATA, f"no run contradicts it, but no number of {name} could confirm a chance this small"
        needed = text.number(float(f"{units * high[0] / most:.1g}"))
        return (
            NOT_ENOUGH_DATA,
            f"no run contradicts it, but to confirm Pr(τ ≤ {ends[-1]:,}) ≤ {most:.2g} takes about {needed} {name}",
        )
    return NOT_ENOUGH_DATA, f"the band is too wide to confirm it or to contradict it; more {name} would narrow it"


def judge(bound: Bound, measured: HittingTimes, soonest: int) -> Verdict:
    """For the bounds that are statements about drawn noise. No path takes under `soonest` steps."""
    if not bound.covered:
        verdict, reason = DOES_NOT_APPLY, bound.reason
    elif not measured.start.equilibrated:
        verdict, reason = _NO_WELL
    elif measured.subject.data_digest:
        verdict, reason = DOES_NOT_APPLY, "it is about drawn Gaussian noise, not observed data"
    elif not bound.applies:
        verdict, reason = DOES_NOT_APPLY, bound.reason
    elif measured.subject.averaged:
        verdict, reason = _against_runs(bound, measured.law, soonest, measured.subject.instances, "instances")
    elif bound.vacuous:
        verdict, reason = VACUOUS, bound.reason
    else:
        verdict = DOES_NOT_APPLY
        reason = "it is an average over the noise, which one instance may exceed; compare the model"
    return Verdict(bound.name, bound.claim, verdict, reason)


def judge_proposals(bound: ProposalBound, measured: HittingTimes) -> Verdict:
    """The proposal bound holds on each instance, and from any state of a well, in equilibrium or not."""
    if not bound.covered:
        return Verdict(bound.name, bound.claim, DOES_NOT_APPLY, bound.reason)
    units, name = len(measured.steps), "instances" if measured.subject.averaged else "runs"
    is_shortest_path = not bound.chain.local.tries_single_levels(bound.model)
    verdict, reason = _against_runs(bound, measured.law, bound.fewest_steps, units, name, is_shortest_path)
    return Verdict(bound.name, bound.claim, verdict, reason)


def law_on_profiled(barriers: Barriers, measured: HittingTimes) -> HittingLaw:
    """The runs on the profiled instances. Those are fixed, so each run is a unit unless it shares its start's."""
    steps, censored = (np.atleast_2d(values)[barriers.indices] for values in (measured.steps, measured.censored))
    if measured.start.shared_runs and measured.subject.averaged:
        return HittingLaw(steps, censored, measured.max_steps)
    return HittingLaw.of_chains(steps.ravel(), censored.ravel(), measured.max_steps, measured.start.shared_runs)


def judge_barriers(barriers: Barriers | str, measured: HittingTimes, soonest: int) -> list[Verdict]:
    """The mass and flux bounds hold on each instance, so they face the runs on the profiled instances alone."""
    if isinstance(barriers, str):
        verdict = (NOT_ENOUGH_DATA, barriers) if measured.start.equilibrated else _NO_WELL
        verdict = (DOES_NOT_APPLY, barriers) if measured.chain.outside_bounds else verdict
        return [Verdict(kind.name, "unknown", *verdict) for kind in (MassBound, FluxBound)]
    law = law_on_profiled(barriers, measured)
    runs = len(barriers.indices) * measured.steps.shape[-1]
    scope = barriers.scope * measured.subject.averaged
    return [
        Verdict(bound.name, bound.claim + scope, *_against_runs(bound, law, soonest, runs, "runs"))
        for bound in (barriers.mass, barriers.flux)
    ]
