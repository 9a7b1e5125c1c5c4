"""Draws from the Gibbs measure restricted to some levels, or the reason why there are none.

Where the states can be listed, the draws are exact. Elsewhere the sampler's runs are confined to
the well, and double in length until they can be believed. They then give the first starts. Further
chains get runs of their own as far as the work allows, and past that they share runs.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chains.enumeration import Enumeration
from chains.pool import Pool
from mcmc_barriers.measure.budget import Allowance
from mcmc_barriers.measure.equilibrium import listing, trust
from mcmc_barriers.measure.equilibrium.ladders import Ladders, Samples
from mcmc_barriers.measure.equilibrium.landmarks import Landmarks, can_hide_states, find_landmarks
from mcmc_barriers.measure.equilibrium.sampler import EquilibriumSampler, Limits, first_run_work, needs_a_ladder
from mcmc_barriers.measure.equilibrium.temperatures import COLD_SHARE
from mcmc_barriers.measure.equilibrium.weights import FlatWeights, Walls, Weights
from mcmc_barriers.measure.scatter import chain_uniforms, uniform_states
from mcmc_barriers.measure.streaming import enumeration_work, exact_draws
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import Array

EXACT, CONFINED, TEMPERED = listing.ENUMERATION, "confined chains", "tempering"

_CHAINS, _LADDERS = 16, 6
"""How many independent runs test a well. Ladders cost more, and each must find the heavy states several times."""

_DRAWS = 64
"""Of each run. Independent draws would then disagree a fifth as much as is allowed."""

_EASY_LISTING_SHARE = 1 / 8
"""Drawn noise is sampled quickly and safely, so it is listed only within this part of the well's share."""

_SURVEY_SHARE, _PLAIN_SHARE = 1 / 2, 1 / 8
"""Of the limit, for the survey; of the well's share, for runs at one temperature before they get help."""

_LEAST_GROWTH = 1.3
"""A run that is less than this much longer than one that failed would fail too."""

_MOST_ATTEMPTS = 400
_LONGEST_COLLECTION = 4
"""Draws that share a run move closer together, so as not to take more than this many times its length."""

_LOG_STATES_IN_REACH = 55.0
"""At the default budget, frozen wells of about e^55 states equilibrate on eight instances."""


class Equilibration(NamedTuple):
    method: str
    work: float
    problem: str = ""
    """Why the well did not equilibrate; empty if it did."""
    runs: int = 0
    """If chains share runs, how many there are: chain i starts from run i modulo this. Otherwise 0."""


def rough_states(instance: Instance, beta: float, well: range, chains: int, seed: int) -> Array:
    """States in the well that follow the signal and ignore the noise."""
    inside = instance.model.levels.matches_in(well)
    return uniform_states(instance.landscape.space, np.where(inside, _potential(instance, beta), -np.inf), chains, seed)


def _potential(instance: Instance, beta: float) -> Array:
    signal = instance.landscape.by_matches
    return np.asarray(instance.model.levels.log_by_matches - beta * (signal - signal[0]))


def _walls(instance: Instance, beta: float, well: range) -> Array:
    """No bias inside, and none of the outside, unless the chain could not move without it."""
    model, potential = instance.model, _potential(instance, beta)
    inside = model.levels.matches_in(well)
    walls = np.where(inside, 0.0, -np.inf)
    if (model.spins or model.signed) and len(well) == 1:
        # Every flip leaves a single level, and so does every swap that changes how many signs are right or wrong.
        # So chains also get the next level, at about equal mass.
        next_level = well[0] + 1 if well[0] + 1 < len(model.levels) else well[0] - 1
        beside = model.levels.of_matches == next_level
        walls[beside] = potential[inside].max() - potential[beside].max()
    return walls


def _size_in_reach(model: Model) -> str:
    """A smaller model whose frozen wells can be drawn; empty if this one's can."""
    name, size = ("n", model.n) if model.spins else ("k", model.squared_norm)
    if model.log_states <= _LOG_STATES_IN_REACH or model.levels is not model.prior:
        return ""
    # The log of the number of states grows about in proportion to the size.
    smaller = max(2, math.floor(size * _LOG_STATES_IN_REACH / model.log_states))
    while smaller > 2 and replace(model, **{name: smaller}).log_states > _LOG_STATES_IN_REACH:
        smaller -= 1
    return f"{name} = {smaller}"


def _advice(sampler: EquilibriumSampler, samples: Samples) -> str:
    """Which temperature or size would do, judging by the rungs that did mix."""
    instance, betas = sampler.instance, sampler.ladders.betas
    if sampler.beta <= COLD_SHARE * sampler.weights.freezing:
        return "the noise is not frozen, so a larger budget should do"
    mixed = 0
    while mixed < len(betas) - 1 and not trust.rung_objection(instance, betas[mixed], samples, mixed):
        mixed += 1
    # The coldest rung that mixed had the whole of this work, and among many instances each gets less.
    warm_enough = betas[max(mixed - 2, 0)]
    size = _size_in_reach(instance.model)
    at_this_beta = f"at this β, about {size}" if size else "at this β, a larger budget"
    freezing = sampler.weights.freezing
    return f"the noise freezes near β = {freezing:.2g}; try β = {warm_enough:.2g} or, {at_this_beta}"


class _Pilots:
    """The runs that find out how long the well takes to equilibrate."""

    def __init__(
        self,
        instance: Instance,
        beta: float,
        well: range,
        known: Landmarks,
        allowance: Allowance,
        seed: int,
        pool: Pool,
    ) -> None:
        self._instance, self._beta, self._well = instance, beta, well
        self._known, self._allowance, self._seed, self._pool = known, allowance, seed, pool
        self._earlier_work = known.work
        self.sampler = self._new_sampler(Walls(instance, beta, _walls(instance, beta, well), seed))

    @property
    def work(self) -> float:
        return self._earlier_work + self.sampler.work

    def _new_sampler(self, weights: Weights) -> EquilibriumSampler:
        count = _LADDERS if needs_a_ladder(self._beta, weights, self._known) else _CHAINS
        limits = Limits(self._allowance.limit - self._earlier_work)
        return EquilibriumSampler(
            self._instance,
            self._beta,
            weights,
            self._known,
            count=count,
            limits=limits,
            seed=self._seed,
            pool=self._pool,
        )

    def _get_help(self, objection: str) -> None:
        """A barrier between the well's own levels takes flat weights. One in the noise takes a ladder."""
        sampler = self.sampler
        if objection == trust.APART_IN_OVERLAP and not sampler.tempered and not sampler.weights.flat:
            self._earlier_work += sampler.work
            self.sampler = self._new_sampler(FlatWeights(self._instance, max(self._well.stop, 2), self._seed))
        elif not sampler.tempered and self._beta > 0:
            sampler.temper()

    def equilibrate(self) -> str:
        """Run until the samples can be believed. If they cannot, say why and what would do."""
        while True:
            sampler = self.sampler
            samples = sampler.run(_DRAWS * sampler.ladders.states[..., 0].size, ["states"])
            objection = sampler.objection(samples)
            growth = min(2, sampler.affordable_growth())
            if not objection:
                return ""
            if growth < _LEAST_GROWTH:
                return f"after {sampler.length:,} steps, {objection}; {_advice(sampler, samples)}"
            sampler.length = int(growth * sampler.length)
            if sampler.work > _PLAIN_SHARE * min(self._allowance):
                self._get_help(objection)


def _collect(ladders: Ladders, inside: Array, length: int, each: int, seed: int) -> Array | None:
    """By (draw, run): `each` states in the well from every run. None if they too rarely return to it.

    A draw is kept with the chance that undoes the weights on the levels.
    """
    log_keep = np.where(inside, -ladders.log_bias[-1], -np.inf)
    log_keep[inside & (ladders.log_bias[-1] == -np.inf)] = -np.inf
    log_keep -= log_keep.max()
    # Taking a run's next visit to the well would favour the states by which it enters. Draws this far apart do not.
    keeps_all = not log_keep[ladders.log_bias[-1] > -np.inf].any()
    lag = min(length // trust.LAGS if keeps_all else length, max(1, _LONGEST_COLLECTION * length // each))
    runs, _, slots = ladders.states.shape
    states = np.empty((each, runs, slots), ladders.states.dtype)
    filled = np.zeros(runs, int)
    for attempt in range(_MOST_ATTEMPTS):
        found = ladders.run(lag * each, each, ["states"])
        uniforms = chain_uniforms(runs * each, seed, attempt).reshape(runs, each)
        kept = uniforms < np.exp(log_keep[found.matches[:, -1]])
        places = filled[:, None] + kept.cumsum(axis=1) - 1
        run, draw = np.nonzero(kept & (places < each))
        states[places[run, draw], run] = found.states[run, -1, draw]
        filled = places[:, -1] + 1
        if filled.min() >= each:
            return states
    return None


def _starts(
    sampler: EquilibriumSampler, well: range, rough: Array, share: float, seed: int
) -> tuple[Array | None, int, float]:
    """A start for each rough state, the number of runs that gave them, and the work of the new runs."""
    inside, chains = sampler.instance.model.levels.matches_in(well), len(rough)
    pilots = len(sampler.ladders.states)
    # A new run burns in for as long as a pilot ran in all, at about the same cost.
    affordable = int(share / (sampler.work / pilots))
    runs = min(chains, pilots + affordable)
    groups = [sampler.ladders]
    if runs > pilots:
        groups.append(sampler.fresh_ladders(rough[pilots:runs], Purpose.BURN_IN))
        groups[-1].run(2 * sampler.length, 1)
    each = math.ceil(chains / runs)
    drawn = [_collect(group, inside, sampler.length, each, derive_seed(seed, at)) for at, group in enumerate(groups)]
    new_work = sum(group.work for group in groups[1:])
    if any(states is None for states in drawn):
        return None, runs, new_work
    return np.hstack(drawn).reshape(-1, rough.shape[1])[:chains], runs, new_work  # type: ignore[arg-type]


def _listed(instance: Instance, beta: float, well: range, chains: int, seed: int, pool: Pool) -> Array:
    classes = np.where(instance.model.levels.matches_in(well), 0, -1)
    uniforms = np.column_stack([chain_uniforms(chains, seed, Purpose.START, use) for use in (0, 1)])
    return exact_draws(Enumeration(instance.landscape), beta, classes, np.zeros(chains, int), uniforms, pool)[0]


def _sampled(
    instance: Instance, beta: float, well: range, chains: int, seed: int, pool: Pool, allowance: Allowance
) -> tuple[Array, Equilibration]:
    rough = rough_states(instance, beta, well, chains, seed)
    if (least := first_run_work(instance, beta, _CHAINS)) > allowance.limit:
        problem = f"even a first pilot run would take {least:.0e} units of work; a larger budget may do"
        return rough, Equilibration(CONFINED, 0.0, problem)
    known = find_landmarks(instance, beta, _SURVEY_SHARE * allowance.limit, pool)
    pilot_seed = derive_seed(seed, Purpose.PILOT)
    pilots = _Pilots(instance, beta, well, known, allowance, pilot_seed, pool)
    problem = pilots.equilibrate()
    method = TEMPERED if pilots.sampler.tempered else CONFINED
    if problem:
        return rough, Equilibration(method, pilots.work, known.doubt or problem)
    states, runs, new_work = _starts(pilots.sampler, well, rough, allowance.share, pilot_seed)
    work = pilots.work + new_work
    if states is None:
        return rough, Equilibration(
            method, work, "it has too little mass beside the next level for runs to return to it"
        )
    return states, Equilibration(method, work, known.doubt, runs if runs < chains else 0)


def draw_from_well(
    instance: Instance, beta: float, well: range, chains: int, seed: int, pool: Pool, allowance: Allowance
) -> tuple[Array, Equilibration]:
    """Compact states from the Gibbs measure on these levels, and how they were come by."""
    listing_work = listing.DRAWING_PASSES * enumeration_work(instance)
    for_listing = allowance.share * (1 if can_hide_states(instance) else _EASY_LISTING_SHARE)
    spent = 0.0
    if not listing.is_affordable(instance, for_listing, listing.DRAWING_PASSES):
        can_fall_back = listing.is_affordable(instance, allowance.limit / 2, listing.DRAWING_PASSES)
        if can_fall_back:
            allowance = allowance._replace(limit=listing_work)
        states, outcome = _sampled(instance, beta, well, chains, seed, pool, allowance)
        if not (outcome.problem and can_fall_back):
            return states, outcome
        spent = outcome.work
    return _listed(instance, beta, well, chains, seed, pool), Equilibration(EXACT, spent + listing_work)
