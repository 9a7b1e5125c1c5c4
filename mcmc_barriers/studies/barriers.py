"""The barriers that the instances of a comparison really have, from exact or sampled profiles."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chains.enumeration import Enumeration
from chains.pool import Pool
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.exact.elimination import MOST_STATES as MOST_ELIMINATED
from mcmc_barriers.measure.exact.solver import exact
from mcmc_barriers.measure.exact.transitions import MOST_MOVES, NotCertified, degree
from mcmc_barriers.measure.intervals import heavy_mean_estimate, student_interval
from mcmc_barriers.measure.profiles.flat_histogram import LADDERS, MOST_LEVELS, Limits, least_profile_work
from mcmc_barriers.measure.profiles.free_energy import measure_profile
from mcmc_barriers.measure.profiles.reweighting import jackknife_error
from mcmc_barriers.measure.starts import Well
from mcmc_barriers.measure.streaming import count_states, enumeration_work
from mcmc_barriers.measure.subjects import Ensemble
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, Record, array
from mcmc_barriers.theory.birth_death import log_mean_passage, no_birth_death
from mcmc_barriers.theory.instance_bounds import (
    FluxBound,
    MassBound,
    RateBound,
    log_flux_rates,
    log_mass_rates,
    log_relative,
)
from mcmc_barriers.theory.predictions import Predictions

MOST_PROFILES = 64
_ACCURACY_ALONE, _ACCURACY_EACH = 0.05, 0.15
_FIRST_SHARE = 1 / 4
_LOG_LONGEST = 690


class _Profile(NamedTuple):
    """Row 0 is the estimate, and any other rows are its jackknife replicates."""

    log_probs: Array
    log_flows: Array
    exact_mean: float
    work: float
    doubt: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Barriers(Record):
    """Arrays have a row for each instance in `indices`, which are those with a reliable profile."""

    exact: bool
    attempted: int
    work: float
    mass: RateBound
    flux: RateBound
    indices: Array = array("instance")
    log_masses: Array = array("instance", "level")
    """log ν(level)/ν(well)."""
    stderr: Array = array("instance", "level")
    log_times: Array = array("instance", "value_and_stderr")
    """The birth-and-death estimate of E τ."""
    log_ratios: Array = array("instance", "value_and_stderr")
    """ν(B)/ν(A) for the sets of the FP theorem."""
    exact_means: Array = array("instance")

    @property
    def scope(self) -> str:
        """Over a model, the mass and flux bounds are about these instances alone."""
        return f" ({len(self.indices)} instance{'s' * (len(self.indices) > 1)})"

    def _average(self, values: Array, log_stderr: float, averaged: bool) -> Estimate:
        if np.isnan(values).any():
            return Estimate(math.nan, 0, math.inf, "unknown")
        if averaged:
            return heavy_mean_estimate(values)
        spread = student_interval(0, log_stderr, LADDERS)
        return Estimate(
            float(values[0]), float(values[0]) * math.exp(spread.low), float(values[0]) * math.exp(spread.high)
        )

    def birth_death_mean(self, averaged: bool) -> Estimate:
        if self.log_times[:, 0].max() > _LOG_LONGEST:
            return Estimate(math.nan, math.exp(_LOG_LONGEST) / MOST_PROFILES, math.inf, "past the range of a float")
        return self._average(np.exp(self.log_times[:, 0]), self.log_times[0, 1], averaged)

    def exact_mean(self, averaged: bool) -> Estimate:
        return self._average(self.exact_means, 0, averaged)


def _exact_work(instance: Instance, chain: Chain) -> float:
    states = count_states(instance.model)
    if (
        states > MOST_MOVES
        or (moves := states * degree(Enumeration(instance.landscape), instance.model, chain)) > MOST_MOVES
    ):
        return math.inf
    return 5e6 + enumeration_work(instance) + 300 * moves + (states**3 / 200 if states <= MOST_ELIMINATED else 0)


def _solve(instance: Instance, theory: Predictions) -> _Profile:
    solved, mean = exact(instance, theory.chain.local, workers=1, progress=False), math.nan
    with suppress(NotCertified):
        mean = solved.mean_hitting_time(theory.target, Well(theory.well))
    return _Profile(solved.log_probs[None], solved.log_flows[None], mean, _exact_work(instance, solved.chain), "")


def _with_error(rows: Array) -> tuple[float, float]:
    return float(rows[0]), float(jackknife_error(rows[1:])) if len(rows) > 1 and np.isfinite(rows[0]) else 0.0


def _least(rates: Array) -> tuple[float, float]:
    """The narrowest of the known cuts or levels. A rate of 1 says nothing, and is always true."""
    return (0.0, 0.0) if np.isnan(rates[0]).all() else _with_error(rates[:, np.nanargmin(rates[0])])


def _summarise(theory: Predictions, profiles: list[_Profile], is_exact: bool) -> Barriers:
    model, fp, chain = theory.model, theory.fp, theory.chain.local
    well, first = model.levels.passage(theory.well, theory.target)
    indices = [index for index, one in enumerate(profiles) if not one.doubt]
    kept = [profiles[index] for index in indices]
    inner, outer = map(model.levels.within, (fp.delta, (1 + fp.eps) * fp.delta)) if fp.covered else (well, well)
    masses = [_least(log_mass_rates(one.log_probs, well, first, chain.reach(model))) for one in kept]
    fluxes = [
        min(mass, _least(log_flux_rates(one.log_probs, one.log_flows, well, first)))
        for mass, one in zip(masses, kept, strict=True)
    ]
    ratios = [log_relative(one.log_probs[:, inner[-1] + 1 : outer[-1] + 1], one.log_probs, inner) for one in kept]
    unknown = math.nan if no_birth_death(model, chain) else 0.0
    times = [
        unknown
        + np.array([log_mean_passage(*rows, well, first) for rows in zip(one.log_probs, one.log_flows, strict=True)])
        for one in kept
    ]
    relative = [log_relative(one.log_probs, one.log_probs, well) for one in kept]
    mass = MassBound.from_rates(model, chain, masses, chain.fewest_steps(model, well, first))
    flux = FluxBound.from_rates(model, chain, fluxes, chain.fewest_steps(model, well, first))
    return Barriers(
        exact=is_exact,
        attempted=len(profiles),
        work=sum(one.work for one in profiles),
        mass=mass,
        flux=flux,
        indices=np.array(indices),
        log_masses=np.array([rows[0] for rows in relative]),
        stderr=np.array([0 * rows[0] if is_exact else jackknife_error(rows[1:]) for rows in relative]),
        log_times=np.array([_with_error(rows) for rows in times]),
        log_ratios=np.array([_with_error(np.logaddexp.reduce(rows, axis=1)) for rows in ratios]),
        exact_means=np.array([one.exact_mean for one in kept]),
    )


def measure_barriers(ensemble: Ensemble, theory: Predictions, budget: float, pool: Pool) -> Barriers | str:
    """Profile as many of the instances as the budget allows, or say why none could be."""
    first, averaged, chain = ensemble.instance(0), ensemble.subject.averaged, theory.chain.local
    if len(theory.model.levels) > MOST_LEVELS:
        return f"a profile is limited to {MOST_LEVELS:,} levels"
    allowance = budget * (_FIRST_SHARE if averaged else 1)
    is_exact = _exact_work(first, chain) <= allowance

    def profile(index: int) -> _Profile:
        pool.check()
        if is_exact:
            pool.count(work=_exact_work(first, chain))
            return _solve(ensemble.instance(index), theory)
        limits = Limits(_ACCURACY_EACH if averaged else _ACCURACY_ALONE, allowance, math.inf)
        found = measure_profile(ensemble.instance(index), chain, limits, ensemble.seed(index), pool)
        rows = np.vstack([found.log_probs, found.replicates]), np.vstack([found.log_flows, found.flow_replicates])
        return _Profile(*rows, math.nan, found.work, found.reason)

    if not is_exact and least_profile_work(first, chain) > allowance:
        return "the budget is too small for a profile"
    profiles = [profile(0)]
    if profiles[0].doubt:
        return f"the budget gave no reliable profile: {profiles[0].doubt}"
    count = min(len(ensemble), MOST_PROFILES, int(budget / profiles[0].work))
    allowance = min(allowance, 4 * profiles[0].work)
    profiles += ensemble.map(profile, pool, engine_for(first, chain).most_bytes, range(1, count))
    return _summarise(theory, profiles, is_exact)
