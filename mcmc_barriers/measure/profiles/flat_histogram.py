"""Measuring one instance's profile: by listing its states, or with runs that are weighted to visit every level.

Runs go in epochs of growing length. Each epoch's estimate sets the next one's weights, and only the
last epoch is reported, so no sample comes from weights that were still changing.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chains.enumeration import Enumeration
from chains.pool import Pool
from mcmc_barriers.measure.budget import DEFAULT_BUDGET, SURVEY_SHARE
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.equilibrium import listing, sampler, trust
from mcmc_barriers.measure.equilibrium.ladders import Ladders, Samples
from mcmc_barriers.measure.equilibrium.landmarks import Landmarks, can_hide_states, find_landmarks
from mcmc_barriers.measure.equilibrium.reweighting import Draws, Reweighter, jackknife_error
from mcmc_barriers.measure.equilibrium.temperatures import COLD_SHARE, is_frozen
from mcmc_barriers.measure.equilibrium.weights import NOTHING_JOINED, SURVEY_STATES, FlatWeights, sample_work
from mcmc_barriers.measure.profiles.estimates import LEAST_LADDERS, LEAST_LADDERS_BESIDE_HIDDEN, estimate
from mcmc_barriers.measure.streaming import enumeration_work, exact_draws
from mcmc_barriers.models.dynamics import Chain, Glauber
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.levels import log_sum

SAMPLING = "sampling"

LADDERS = 32
"""Independent runs, whose spread gives the errors."""

_FROZEN_LADDERS, _LOG_STATES_FOR_FEWER = 16, 30.0
"""In frozen noise on a large instance, each run must find every level's lowest states, so there are fewer."""

MOST_LEVELS = 5001
_MOST_SAMPLES = 2**22

_SAMPLES_AT_UNIT_ERROR = 8
"""At each level. Dividing by the squared error leaves the error to the runs' memory, not to the number of records."""

_COARSEST_ERROR = 0.15
"""Early epochs record enough for this error, so that their weights and their tests mean something."""

_RECORDING_SHARE = 0.1
"""Cold levels owe their mass to brief visits to deep states, so a long epoch spends this share on more records."""

_LEAST_GROWTH, _USUAL_GROWTH, _DOUBLING, _MOST_GROWTH = 1.1, 1.4, 2.0, 16.0
_LEAST_CONFIRMATION = 0.7
"""An epoch that confirms another may be this much shorter."""

_NEARLY_FLAT = 0.5
"""Under this error the weights are good, and an epoch that fails is merely too short."""

_PLAIN_SHARE = 1 / 8
"""Of the work, for runs at one temperature whose energies disagree, before they get a ladder."""

_EASY_LISTING_SHARE = 1 / 32
"""Warm drawn noise is sampled quickly and safely, so it is listed only within this share of the work."""

_LISTED_DRAWS = 2**18
"""The most exact draws, over all levels, from which flows are measured."""


class Limits(NamedTuple):
    accuracy: float
    work: float
    steps: float


def least_profile_work(instance: Instance, chain: Chain) -> float:
    """The work of the first look at an instance, which no budget can cut short."""
    setup = engine_for(instance, Glauber(chain.beta)).setup_work
    survey = SURVEY_STATES * instance.landscape.reading_work
    return setup + survey + sampler.first_run_work(instance, chain.beta, LADDERS)


def require_profile(instance: Instance, chain: Chain, budget: float, instances: int = 1) -> None:
    if (count := len(instance.model.levels)) > MOST_LEVELS:
        raise ValueError(f"{instance.model} has {count:,} levels; a profile's limit is {MOST_LEVELS:,}")
    if (least := least_profile_work(instance, chain) * instances) > budget:
        raise ValueError(
            f"budget must be at least {least:.1e} for even a first look at the profile of {instance.model}"
        )


def _probes(instance: Instance, chain: Chain) -> list[str]:
    return ["probes"] if chain.tries_single_levels(instance.model) else []


class ListedProfiler:
    """Exact masses of the lowest `count` levels, and flows from exact draws at each of them."""

    def __init__(self, instance: Instance, chain: Chain, limits: Limits, seed: int, pool: Pool, count: int) -> None:
        self._instance, self._chain = instance, chain
        self._levels = instance.model.levels.lowest(count)
        at_each_level = min(_SAMPLES_AT_UNIT_ERROR / min(limits.accuracy, _COARSEST_ERROR) ** 2, _LISTED_DRAWS / count)
        # Each half of each run has every level equally often, so the draws add no error to the masses.
        wanted = np.tile(np.arange(count), 2 * LADDERS * math.ceil(at_each_level / (2 * LADDERS)))
        classes = np.where(self._levels.log_by_matches > -np.inf, self._levels.of_matches, -1)
        uniforms = np.random.default_rng(seed).random((len(wanted), 2))
        states, self._log_sums = exact_draws(
            Enumeration(instance.landscape), chain.beta, classes, wanted, uniforms, pool
        )

        no_bias = np.zeros((1, len(classes)))
        readers = Ladders(instance, np.array([chain.beta]), no_bias, states[:, None], seed, pool, boosted=True)
        read = readers.run(0, 1, _probes(instance, chain))
        self._work = listing.DRAWING_PASSES * enumeration_work(instance) + readers.work
        shape = LADDERS, 1, -1
        self._samples = read._replace(
            matches=read.matches.reshape(shape),
            energies=instance.landscape.energies(states).reshape(shape),
            changes=read.changes.reshape(*shape, 2) if read.changes.size else read.changes,
            states=states.reshape(*shape, states.shape[1]),
        )

    def states(self, most_bytes: int) -> Samples:
        return self._samples

    def measure(self) -> dict[str, Any]:
        """The fields of a `FreeEnergy` that the measurement decides."""
        draws = Draws(
            betas=np.array([self._chain.beta]),
            log_bias=(self._log_sums.max() - self._log_sums)[None],
            levels=self._levels.of_matches[self._samples.matches].astype(np.int16),
            energies=self._samples.energies,
            changes=self._samples.changes.astype(np.float32),
        )
        fields = estimate(self._instance.model, self._levels, self._chain, draws, Reweighter(draws))
        log_probs = self._log_sums - log_sum(self._log_sums)
        exact = {"log_probs": log_probs, "replicates": np.tile(log_probs, (LADDERS, 1)), "reason": ""}
        return fields | exact | {"draws": draws, "steps": 0, "work": self._work, "method": listing.ENUMERATION}


class SampledProfiler:
    """The lowest `count` levels, from the equilibrium sampler under flat weights.

    The `joined` levels count as one, and any below them are left out. There are then no flows.
    """

    def __init__(
        self,
        instance: Instance,
        chain: Chain,
        limits: Limits,
        seed: int,
        pool: Pool,
        count: int,
        known: Landmarks,
        joined: range = NOTHING_JOINED,
    ) -> None:
        self._instance, self._chain, self._accuracy = instance, chain, limits.accuracy
        self._weights = FlatWeights(instance, count, seed, joined)
        self._probes = _probes(instance, chain) if joined == NOTHING_JOINED else []
        is_hard = chain.beta > COLD_SHARE * self._weights.freezing and instance.model.log_states > _LOG_STATES_FOR_FEWER
        self._sampler = sampler.EquilibriumSampler(
            instance,
            chain.beta,
            self._weights,
            known,
            count=_FROZEN_LADDERS if is_hard else LADDERS,
            limits=sampler.Limits(limits.work - known.work, limits.steps),
            seed=seed,
            pool=pool,
        )

    def states(self, most_bytes: int) -> Samples:
        """After `measure`, half as long a run again that keeps its states."""
        ladders, length = self._sampler.ladders, self._sampler.length // 2
        most_draws = min(_MOST_SAMPLES // LADDERS**2, length // 4)
        draws = max(sampler.FEWEST_DRAWS, min(most_bytes // ladders.states.nbytes, most_draws))
        return ladders.run(length, draws, ["states"])

    def _samples_for(self, error: float) -> float:
        shares = np.exp(self._weights.log_shares - self._weights.log_shares.min())
        rungs = len(self._sampler.ladders.betas)
        # Each rung's samples bear on its neighbours too.
        needed = _SAMPLES_AT_UNIT_ERROR * shares.sum() * math.sqrt(rungs) / min(error, _COARSEST_ERROR) ** 2
        cheap = _RECORDING_SHARE * self._sampler.next_work / sample_work(rungs)
        return float(min(_MOST_SAMPLES, max(needed, cheap)))

    def _refutation(self, fields: dict[str, Any]) -> str:
        """The top level holds only the planted state and any mirror image, which fixes the scale of all the levels."""
        instance, model = self._instance, self._instance.model
        if len(self._weights.levels) < len(model.prior) or model.levels is not model.prior:
            return ""
        signal_energy = instance.energy(instance.landscape.space.planted)
        log_top = math.log(1 + model.levels.mirrored) - self._chain.beta * signal_energy
        rows = np.vstack([fields["log_probs"], fields["replicates"]])
        log_sums = rows - rows[:, -1:] + log_top
        known = self._sampler.landmarks
        return trust.refutation(instance, self._chain.beta, known, log_sums[0], jackknife_error(log_sums[1:]))

    def _growth(self, worst: float, is_doubted: bool) -> float:
        """Only an error that can be trusted says how long the last epoch has to be."""
        if is_doubted:
            return _DOUBLING if worst < _NEARLY_FLAT else _USUAL_GROWTH
        return float(np.clip(_USUAL_GROWTH * (worst / self._accuracy) ** 2, _USUAL_GROWTH, _MOST_GROWTH))

    def measure(self) -> dict[str, Any]:
        """The fields of a `FreeEnergy` that the measurement decides."""
        runs, weights, expected_error = self._sampler, self._weights, math.inf
        last_passed = not runs.landmarks.guarded
        least = LEAST_LADDERS_BESIDE_HIDDEN if runs.landmarks.guarded else LEAST_LADDERS
        while True:
            found = runs.run(self._samples_for(expected_error), self._probes)
            fields = estimate(
                self._instance.model, weights.levels, self._chain, weights.draws, weights.reweighter, least
            )
            objection = runs.objection(found)
            reason = fields["reason"] or objection or self._refutation(fields)
            worst = float(np.nan_to_num(jackknife_error(fields["replicates"]), nan=np.inf).max())
            growth = min(self._growth(worst, bool(reason)), runs.affordable_growth())
            least_growth = _LEAST_GROWTH
            # Beside a hidden state, runs lag behind new weights. So the epoch that set these must have passed too.
            is_unconfirmed = not reason and not last_passed
            last_passed = not reason or not runs.landmarks.guarded
            if is_unconfirmed:
                reason = "the budget ended before a second epoch could confirm the estimate"
                growth, least_growth = (min(growth, 1) if worst <= self._accuracy else growth), _LEAST_CONFIRMATION
            if (not reason and worst <= self._accuracy) or growth < least_growth:
                break
            runs.length = int(runs.length * growth)
            expected_error = max(self._accuracy, worst / math.sqrt(growth))
            is_cut_off = objection in (trust.STRAYED, trust.APART_IN_ENERGY) and not runs.tempered
            if is_cut_off and _PLAIN_SHARE < runs.work / min(runs.limits.work, DEFAULT_BUDGET) < 1 / 2:
                runs.temper()
        return fields | {
            "reason": reason or runs.landmarks.doubt,
            "draws": weights.draws,
            "steps": runs.ladders.steps,
            "work": runs.work + runs.landmarks.work,
            "method": SAMPLING,
        }


def new_profiler(
    instance: Instance,
    chain: Chain,
    limits: Limits,
    seed: int,
    pool: Pool,
    count: int | None = None,
    known: Landmarks | None = None,
) -> ListedProfiler | SampledProfiler:
    """For the lowest `count` levels, or all. `known` takes the place of a survey for hidden states."""
    count = count or len(instance.model.levels)
    # A step costs a few units, and listing a state about thirty.
    work = min(limits.work, 10 * limits.steps)
    is_easy = not can_hide_states(instance) and not is_frozen(instance, chain.beta / COLD_SHARE)
    if listing.is_affordable(instance, work * (_EASY_LISTING_SHARE if is_easy else 1), listing.DRAWING_PASSES):
        return ListedProfiler(instance, chain, limits, seed, pool, count)
    known = known or find_landmarks(instance, chain.beta, SURVEY_SHARE * work, pool)
    return SampledProfiler(instance, chain, limits, seed, pool, count, known)
