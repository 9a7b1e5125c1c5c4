"""From the profiles of some instances to the bounds and estimates that rest on them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mcmc_barriers.measure.equilibrium.reweighting import jackknife_error
from mcmc_barriers.measure.intervals import heavy_mean_estimate, mean_estimate, student_interval
from mcmc_barriers.measure.profiles.flat_histogram import LADDERS
from mcmc_barriers.models.proposals import at_upper_levels
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, Record, array
from mcmc_barriers.theory.birth_death import log_mean_passage, no_birth_death
from mcmc_barriers.theory.instance_bounds import (
    STANDARD_ERRORS,
    FluxBound,
    MassBound,
    RateBound,
    log_flux_lines,
    log_mass_rates,
    log_proposed_flows,
    log_relative,
)
from mcmc_barriers.theory.predictions import Predictions

MOST_PROFILES = 64
_LOG_LONGEST = 690
_SELECTED = "only the easier instances have a profile"


class Profile(NamedTuple):
    """One instance's masses and flows, on any common scale, from the lowest level up.

    Row 0 is the estimate, and any other rows are its jackknife replicates. What is NaN, or lies past
    the end of an array, is unknown. The bounds need only the masses from the well to the target.
    """

    log_probs: Array
    """By row and level."""
    log_pair_flows: Array
    """By row, lower level and climb."""
    work: float
    doubt: str = ""
    """Why it is not reliable; empty if it is."""
    exact_mean: float = math.nan
    rim_only: bool = False
    """Whether it has only the first levels above the well, and the well's whole mass at its top level."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Barriers(Record):
    """Arrays have a row for each instance in `indices`, which are those with a reliable profile."""

    exact: bool
    attempted: int
    work: float
    selected: bool = False
    """Whether these instances are the easier ones of those drawn, so that they give no average over instances."""
    rim_only: bool = False
    """Whether only the first levels above the well were within reach."""
    mass: RateBound
    flux: RateBound
    indices: Array = array("instance")
    log_masses: Array = array("instance", "level")
    """log ν(level)/ν(well); NaN at levels that were not profiled."""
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
        if self.selected:
            return Estimate(math.nan, 0, math.inf, _SELECTED)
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

    def height(self, target: float, averaged: bool) -> Estimate:
        """The most that log ν falls on the way from the smallest overlap to the target; over a model, its mean."""
        if self.rim_only:
            return Estimate(math.nan, 0, math.inf, "the profile does not reach the target")
        levels = self.mass.model.levels
        way = slice(levels.by_size[2], levels.first_reaching(target) + 1)
        masses, errors = self.log_masses[:, way], self.stderr[0, way]
        falls = np.fmax.accumulate(masses, axis=1) - masses
        heights = np.nanmax(falls, axis=1)
        if self.selected:
            return Estimate(float(heights.mean()), 0, math.inf, _SELECTED)
        if averaged:
            return mean_estimate(heights, least=0)
        bottom = int(np.nanargmax(falls[0]))
        peak = int(np.nanargmax(masses[0, : bottom + 1]))
        # Whatever their correlation, two errors add up to at least that of the difference.
        found = student_interval(float(heights[0]), float(errors[peak] + errors[bottom]), LADDERS)
        return Estimate(found.value, max(found.low, 0), found.high)


def _theorem_sets(theory: Predictions) -> tuple[range, range]:
    """The levels of the FP theorem's A and B. Where it does not cover the problem, B is empty."""
    fp, levels = theory.fp, theory.model.levels
    if not fp.covered:
        return levels.within(theory.well), range(0)
    inner = levels.within(fp.delta)
    return inner, range(inner[-1] + 1, levels.within((1 + fp.eps) * fp.delta)[-1] + 1)


def levels_needed(theory: Predictions) -> int:
    """How many of the lowest levels a profile should cover: all that a path can enter, and the theorem's B."""
    levels = theory.model.levels
    entered = levels.first_reaching(theory.target) + theory.chain.local.reach(theory.model)
    return min(max(entered, _theorem_sets(theory)[1].stop), len(levels))


def _over_all_levels(profile: Profile, theory: Predictions) -> Profile:
    rows, count = len(profile.log_probs), len(theory.model.levels)
    log_probs = np.full((rows, count), np.nan)
    log_probs[:, : profile.log_probs.shape[1]] = profile.log_probs
    log_flows = np.full((rows, count, theory.chain.local.reach(theory.model)), np.nan)
    _, known_levels, known_climbs = profile.log_pair_flows.shape
    log_flows[:, :known_levels, :known_climbs] = profile.log_pair_flows
    return profile._replace(log_probs=log_probs, log_pair_flows=log_flows)


def _errors(rows: Array) -> Array:
    """The standard errors of row 0: zero if it is exact, and infinite where a replicate has no value."""
    if len(rows) == 1:
        return np.zeros(rows.shape[1:])
    return np.asarray(np.nan_to_num(jackknife_error(rows[1:]), nan=np.inf, posinf=np.inf))


def _with_error(rows: Array) -> tuple[float, float]:
    return float(rows[0]), float(_errors(rows)) if np.isfinite(rows[0]) else 0.0


def _raised(rows: Array) -> Array:
    """Log chances with their errors allowed for. A chance of 1 says nothing, and is always true."""
    return np.asarray(np.fmin(rows[0] + STANDARD_ERRORS * _errors(rows), 0))


def _least(rates: Array) -> tuple[float, float]:
    """Of these columns, the rate that is least once it is raised, and its error."""
    raised = _raised(rates)
    return _with_error(rates[:, raised.argmin()]) if raised.min() < 0 else (0.0, 0.0)


def _rate_bounds(theory: Predictions, profiles: list[Profile]) -> tuple[MassBound, FluxBound]:
    model, chain = theory.model, theory.chain.local
    well, first = model.levels.passage(theory.well, theory.target)
    masses, fluxes, cores = [], [], []
    for one in profiles:
        bands = log_mass_rates(one.log_probs, well, first, chain.reach(model))
        limits = np.fmin(*log_proposed_flows(model, chain, one.log_probs))
        # No flow leads past the highest level.
        limits[:, np.isnan(at_upper_levels(model.levels.overlaps, chain.reach(model), np.nan))] = -np.inf
        unknown = np.isnan(one.log_pair_flows).any(axis=0)
        floors, rates = log_flux_lines(one.log_probs, np.where(unknown, limits, one.log_pair_flows), well, first)
        masses.append(_least(bands))
        # The last core is the whole well, which has no floor.
        fluxes.append(_least(np.hstack([bands, rates[:, -1:]])))
        cores.append([_raised(floors[:, :-1]), _raised(rates[:, :-1])])
    assert theory.proposal
    return (
        MassBound.from_rates(theory.proposal, np.array(masses)),
        FluxBound.from_rates(theory.proposal, np.array(fluxes), np.array(cores)),
    )


def _log_birth_death_times(theory: Predictions, profile: Profile) -> Array:
    if no_birth_death(theory.model, theory.chain):
        return np.full(len(profile.log_probs), np.nan)
    passage = theory.model.levels.passage(theory.well, theory.target)
    rows = zip(profile.log_probs, profile.log_pair_flows[..., 0], strict=True)
    return np.array([log_mean_passage(masses, flows, *passage) for masses, flows in rows])


def summarise(theory: Predictions, profiles: dict[int, Profile], are_easiest: bool = False) -> Barriers:
    """From the profiles of a comparison's instances, by index. At least one must be reliable."""
    well = theory.model.levels.within(theory.well)
    indices = sorted(index for index, one in profiles.items() if not one.doubt)
    kept = [_over_all_levels(profiles[index], theory) for index in indices]
    rim_only = any(one.rim_only for one in kept)
    inner, band = _theorem_sets(theory)
    # What is unknown stays NaN through the sums.
    with np.errstate(invalid="ignore"):
        mass, flux = _rate_bounds(theory, kept)
        relative = [log_relative(one.log_probs, one.log_probs, well) for one in kept]
        ratios = [log_relative(one.log_probs[:, band.start : band.stop], one.log_probs, inner) for one in kept]
        if rim_only:
            # The well's own levels were never told apart.
            relative = [np.where(np.arange(rows.shape[1]) < well.stop, np.nan, rows) for rows in relative]
            ratios = [rows if inner == well else rows * np.nan for rows in ratios]
        return Barriers(
            exact=len(kept[0].log_probs) == 1,
            attempted=len(profiles),
            work=sum(one.work for one in profiles.values()),
            selected=are_easiest or len(kept) < len(profiles),
            rim_only=rim_only,
            mass=mass,
            flux=flux,
            indices=np.array(indices),
            log_masses=np.array([rows[0] for rows in relative]),
            stderr=np.array([_errors(rows) for rows in relative]),
            log_times=np.array([_with_error(_log_birth_death_times(theory, one)) for one in kept]),
            log_ratios=np.array([_with_error(np.logaddexp.reduce(rows, axis=1)) for rows in ratios]),
            exact_means=np.array([one.exact_mean for one in kept]),
        )
