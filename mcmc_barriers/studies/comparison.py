"""Measured hitting times beside the barrier bounds."""

import math
from typing import Any, Literal

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.measure.budget import require_budget
from mcmc_barriers.measure.equilibrium.temperatures import COLD_SHARE, is_frozen
from mcmc_barriers.measure.hitting import hitting_times
from mcmc_barriers.measure.hitting_result import HittingTimes
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.rare.rare_hitting import DEFAULT_INSTANCES
from mcmc_barriers.measure.resuming import resumable
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED, OnlyIfDrawn, StartLike, Well, WellOutOfReach
from mcmc_barriers.measure.subjects import Ensemble, model_of
from mcmc_barriers.measure.wells import TEMPERED
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import PathName
from mcmc_barriers.studies.barriers import measure_barriers
from mcmc_barriers.studies.barriers_result import Barriers
from mcmc_barriers.studies.censored import early_chance, rare_mean
from mcmc_barriers.studies.comparison_result import Comparison
from mcmc_barriers.studies.comparison_start import WELL_DRAWN, bounds_for, choose_start, why_no_well
from mcmc_barriers.studies.theorem import check_theorem
from mcmc_barriers.studies.verdicts import judge, judge_barriers, judge_proposals
from mcmc_barriers.theory.predictions import Predictions, bounds
from mcmc_barriers.theory.proposal import ProposalBound

_PROFILE_SHARE = 0.3
_FROZEN_PROFILE_SHARE = 0.5
"""Frozen profiles cost far more. They get twice this if the runs have a median, and so need no splitting."""

_SHARE_AFTER_A_WELL = 0.75
"""What the uniform start gets once a well has been tried in vain."""

_EXTRA_SHARE = 0.6
"""On top of the budget, for what can be learnt where runs are censored, and for frozen profiles."""

_FROZEN_RARE_PARTS = 3
"""In cold noise the rare-event mean gets one part in this many of that."""

_AIM = 0.9
"""Each part aims at this share of the work that is left, since it can overrun a little."""


class _Study:
    """The parts of one comparison, and the account of their work."""

    def __init__(self, subject: Model | Instance, theory: Predictions, budget: float, running: dict[str, Any]) -> None:
        self._subject = subject
        self._theory = theory
        self._budget = budget
        self._running = running
        self.work = 0.0
        self.named_work = 0.0
        """The part that is outside the budget, because the user has named the number or the length of the runs."""

    def _allowed(self, share: float) -> float:
        left = (1 + _EXTRA_SHARE) * self._budget - (self.work - self.named_work)
        return min(share * self._budget, _AIM * left)

    def _is_cold(self, measured: HittingTimes) -> bool:
        subject = self._subject
        first = subject if isinstance(subject, Instance) else subject.draw(measured.subject.instance_seeds[0])
        return is_frozen(first, self._theory.chain.local.beta / COLD_SHARE)

    def _barriers(self, measured: HittingTimes) -> Barriers | str:
        start, subject = measured.start, measured.subject
        if self._theory.chain.outside_bounds or not start.equilibrated:
            return self._theory.chain.outside_bounds or NOT_EQUILIBRATED
        # The same seed draws the same instances.
        ensemble = Ensemble(self._subject, subject.instances if subject.averaged else None, 0, measured.seed)
        is_hard = TEMPERED in start.methods and self._is_cold(measured)
        frozen_share = _FROZEN_PROFILE_SHARE * (1 if math.isnan(measured.median().value) else 2)
        allowance = self._allowed(frozen_share if is_hard else _PROFILE_SHARE)
        workers, progress = self._running["workers"], self._running["progress"]
        with working("profiles", workers, progress, lambda pool: pool.work / allowance) as pool:
            frozen_wells = start.well_work if is_hard else None
            found, work = measure_barriers(ensemble, self._theory, frozen_wells, allowance, pool)
        self.work += work
        return found

    def _beyond_the_runs(
        self, measured: HittingTimes, start: StartLike, proposal: ProposalBound, rare_instances: int
    ) -> dict[str, Any]:
        """The rare-event mean on so many instances, or else the chance by splitting."""
        rare = probability = None
        if rare_instances:
            # In cold noise it seldom succeeds, and must leave enough for splitting.
            allowance = self._allowed(_EXTRA_SHARE) / (_FROZEN_RARE_PARTS if self._is_cold(measured) else 1)
            rare = rare_mean(self._subject, measured, start, rare_instances, allowance, **self._running)
            self.work += rare.work if rare else 0.0
        if not (rare and rare.reliable):
            allowance = self._allowed(_EXTRA_SHARE)
            probability = early_chance(self._subject, measured, start, proposal, allowance, **self._running)
            self.work += probability.work if probability else 0.0
        return {"rare": rare, "probability": probability, "work": self.work}

    def from_well(self, measured: HittingTimes, why: str) -> Comparison:
        """Add the profiles, and the rungs that rest on them, to runs from a well."""
        theory = self._theory
        assert theory.proposal
        found = self._barriers(measured)
        barriers = None if isinstance(found, str) else found
        rare_instances = 0
        if barriers and np.isnan(barriers.exact_means).any() and not barriers.selected and not barriers.rim_only:
            # Each instance costs about two profiles, from twice their budget.
            rare_instances = min(len(barriers.indices), DEFAULT_INSTANCES)
        soonest = theory.proposal.fewest_steps
        return Comparison(
            measured=measured,
            theory=theory,
            barriers=barriers,
            theorem=check_theorem(theory.fp, barriers) if barriers else None,
            proposal=theory.proposal,
            start_reason=why,
            rows=(
                judge(theory.fp, measured, soonest),
                judge(theory.symmetry, measured, soonest),
                *judge_barriers(found, measured, soonest),
                judge_proposals(theory.proposal, measured),
            ),
            **self._beyond_the_runs(measured, Well(theory.well), theory.proposal, rare_instances),
        )

    def from_elsewhere(self, measured: HittingTimes, start: StartLike, why: str) -> Comparison:
        about_noise, proposal = bounds_for(start, self._subject, self._theory)
        rows = [judge(bound, measured, proposal.fewest_steps) for bound in about_noise]
        # The rare-event method needs a well that equilibrates.
        rare_instances = 0 if why else DEFAULT_INSTANCES
        return Comparison(
            measured=measured,
            theory=self._theory,
            barriers=None,
            theorem=None,
            proposal=proposal,
            start_reason=why,
            rows=(*rows, judge_proposals(proposal, measured)),
            **self._beyond_the_runs(measured, start, proposal, rare_instances),
        )


@resumable
def compare(
    model_or_instance: Model | Instance,
    chain: Sampler,
    *,
    target: float,
    start: StartLike | Literal["well"] | None = None,
    well: float | Well | None = None,
    D: float | None = None,
    eps: float | None = None,
    instances: int | None = None,
    chains: int | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
) -> Comparison:
    """Measure the time to a target overlap, and judge against it each bound that covers the start.

    Parameters
    ----------
    model_or_instance
        Of a model it draws many instances, and takes its error bars over them.
    start
        By default the well where that can be drawn, and the uniform start where it cannot. "well"
        insists on the well, and any start of `hitting_times` is used as it is given.
    well
        The largest overlap in the well, which is then the start. By default the well ends at the bottom
        of the annealed potential's dip, or at δ(5) where there is none, and always below the target.
    D, eps
        The parameters of the FP bound; what is left out is optimised. Without a well, D makes δ(D) the well.
    budget
        Three tenths of it are for the free-energy profiles that a start in the well needs. Up to six tenths
        more go to frozen wells and profiles, and to a rare-event mean or chance where runs are censored.
    instances, chains, max_steps, seed, workers, progress
        As in `hitting_times`.
    checkpoint
        A file that keeps what is finished, so that the same call goes on from there after an interruption.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> report = mb.compare(mb.SparsePCA(60, 6, 8.0), mb.Metropolis(2.0), target=0.6, budget=1e9, seed=0)
    >>> report.verdicts["symmetry bound"]
    'holds'
    """
    chosen = choose_start(start, well, D, eps)
    theory = bounds(model_of(model_or_instance), chain, target=target, well=chosen.well, D=D, eps=eps)
    budget, seed = require_budget(budget), arguments.seed_or_fresh(seed)
    running: dict[str, Any] = {"workers": workers, "progress": progress}

    study = _Study(model_or_instance, theory, budget, running)

    def run(start: Any, share: float) -> HittingTimes:
        measured = hitting_times(
            model_or_instance, chain, target=target, start=start, instances=instances, chains=chains,
            max_steps=max_steps, budget=share * budget, seed=seed, **running,
        )  # fmt: skip
        study.work += measured.work
        if max_steps or instances:
            study.named_work += max(measured.work - share * budget, 0)
        return measured

    if chosen.other is not None:
        return study.from_elsewhere(run(chosen.other, 1.0), chosen.other, "")
    if chosen.is_default and chain.local.beta > arguments.MOST_FINITE_BETA:
        why = "a well has no Gibbs measure to draw from at an infinite β"
        return study.from_elsewhere(run("uniform", 1.0), "uniform", why)
    start, share = Well(theory.well), 1.0 if chain.outside_bounds else 1 - _PROFILE_SHARE
    if not chosen.is_default:
        return study.from_well(run(start, share), "")
    try:
        measured = run(OnlyIfDrawn(start, budget), share)
    except WellOutOfReach as failure:
        study.work += failure.work
        problem = str(failure)
    else:
        if measured.start.equilibrated:
            return study.from_well(measured, WELL_DRAWN)
        problem = f"it failed on {measured.start.unequilibrated:,} of the later instances"
    share = min(_SHARE_AFTER_A_WELL, max(1 - study.work / budget, 1 - _SHARE_AFTER_A_WELL))
    return study.from_elsewhere(run("uniform", share), "uniform", why_no_well(theory, problem))
