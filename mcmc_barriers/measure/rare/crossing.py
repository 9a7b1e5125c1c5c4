"""The mean time over a barrier, from the profile and short runs of the real chain.

Take the heaviest level below the barrier, and call the states up to that level that are at least as
deep as its typical one the core. The chain leaves the core for the barrier's cut at the rate F·b,
where F is the stationary flow across the cut and b is the share of crossings that come straight
from the core. Such a crossing reaches the target with chance f, and is decided after d steps on
average. So with m the mass that is on its way from the core,

    mean time from the core = (m / (F b) + d) / f.

Every crossing begins a stay in the band of levels that one move can reach above the cut. A Gibbs
state in that band lies in a stay with a chance in proportion to the stay's length L, and by
reversibility two runs from it give the stay's two ends. So the stays that begin from below, each
weighted by 1 / L, are a fair sample of the crossings, whatever the moves are.

The formula is exact from the states at which successful runs leave the core, and holds from any
start if the well forgets its state long before it is left.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mcmc_barriers.measure.budget import WELL_SHARE, Allowance
from mcmc_barriers.measure.equilibrium.reweighting import jackknife_error
from mcmc_barriers.measure.profiles.flat_histogram import Limits, new_profiler
from mcmc_barriers.measure.rare.shooting import CHECK_SHARE, SHOTS_SHARE, SUSPECTS, TAIL_REACH, Shooter, Unreliable
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED, Starter
from mcmc_barriers.models.proposals import log_climbs
from mcmc_barriers.results.records import Array

_PROFILE_SHARE = 0.6
_STATES_BYTES = 2**26
_STARTS, _RELAXING = 256, 16
_MOST_BATCHES = 12
_MOST_MISSED = 0.3
_DEPTH_SLACK = 0.5
"""In nats of Gibbs weight."""
_LEAST_SUCCESSES = 30
_QUICK = 0.3
"""The longest that the test of mixing may run, with its burn-in, as a share of the mean time."""


class Crossing(NamedTuple):
    log_mean: float
    stderr: float
    transmission: float


class _Stays(NamedTuple):
    """For each state that was drawn in the band."""

    ladders: Array
    levels: Array
    weights: Array
    """1 / L if the stay began from below, and otherwise zero."""
    direct: Array
    arrived: Array
    durations: Array


class _Barrier:
    """A measured profile, with its narrowest cut and its core."""

    def __init__(self, shooter: Shooter, accuracy: float) -> None:
        instance, first = shooter.instance, shooter.first
        self._shooter, self._levels, self._random = shooter, instance.model.levels, np.random.default_rng(shooter.seed)
        reach, limits = (
            shooter.chain.reach(instance.model),
            Limits(0.7 * accuracy, shooter.budget * _PROFILE_SHARE, math.inf),
        )
        count = min(first + reach, len(self._levels))
        profiler = new_profiler(instance, shooter.chain, limits, shooter.seed, shooter.pool, count, shooter.known)
        fields = profiler.measure()
        # The survey is already in the shooter's work.
        shooter.work += max(fields["work"] - shooter.known.work, 0)
        if fields["reason"]:
            raise Unreliable(f"the profile is not reliable: {fields['reason']}")
        # Row 0 has all the ladders, and the others each leave one out.
        self.masses, self._flows = np.vstack([fields["log_probs"], fields["replicates"]]), fields["log_flows"][:first]
        masses, (up, down) = self.masses[0], log_climbs(instance.model)
        proposed = np.minimum(masses[:first] + up[:first], masses[1 : first + 1] + down[:first])
        flows = np.where(np.isnan(self._flows), proposed, self._flows)
        self.cut = int((np.logaddexp.accumulate(masses[:first]) - flows).argmax())
        self.band = range(self.cut + 1, min(self.cut + 1 + reach, len(masses)))
        self._found = profiler.states(_STATES_BYTES)
        self._at = self._levels.of_matches[self._found.matches[:, -1]]
        self.core = self._core(int(masses[: self.cut + 1].argmax()))

    def _core(self, level: int) -> Array:
        """The goal of being in the core. Shallow states do not count: they can be far from the well's mass."""
        energies, shooter = self._found.energies[:, -1][self._at == level], self._shooter
        if not len(energies):
            raise Unreliable("no sample lay at the bottom of the well")
        goal = shooter.engine.energy_goal(float(np.median(energies)) + _DEPTH_SLACK / max(shooter.chain.beta, 1e-100))
        return np.where(self._levels.of_matches <= level, goal, np.inf)

    def gibbs_below(self, count: int) -> Array:
        at, masses = self._at.ravel(), self.masses[0, : self.cut + 1]
        weights = (
            np.where(at <= self.cut, np.exp(masses - masses.max())[np.minimum(at, self.cut)], 0) / np.bincount(at)[at]
        )
        return np.asarray(
            self._found.states[:, -1].reshape(len(at), -1)[
                self._random.choice(len(at), count, p=weights / weights.sum())
            ]
        )

    def suspects(self) -> Array:
        """States short of the target, from every level and temperature, and the deep ones that are known."""
        short = self._levels.of_matches[self._found.matches] < self._shooter.first
        return np.vstack(
            [
                self._random.permutation(self._found.states[short])[:SUSPECTS],
                self._shooter.scattered(),
                self._shooter.known.states,
            ]
        )

    def _leave(self, states: Array) -> tuple[Any, Array, Array]:
        """Run out of the band. Also give which runs met the target on the way, and when that or the exit came."""
        shooter, inside = self._shooter, self._levels.matches_in(self.band)
        short = inside & (self._levels.of_matches < shooter.first)
        early = shooter.run(states, np.where(short, np.inf, -np.inf), "at the barrier")
        if self.band[-1] < shooter.first:
            return early, np.zeros(len(states), bool), early.steps
        rest = shooter.run(early.states, np.where(inside, np.inf, -np.inf), "at the barrier")
        return rest._replace(steps=rest.steps + early.steps), early.levels >= shooter.first, early.steps

    def stays(self, count: int) -> _Stays:
        shooter, chosen = self._shooter, []
        for level in self.band:
            places = np.argwhere(self._at == level)
            if len(np.unique(places[:, 0])) < len(self._at) / 2:
                raise Unreliable("too few of the independent runs reached the barrier")
            chosen.append(self._random.choice(places, -(-count // len(self.band))))
        ladders, draws = np.concatenate(chosen).T
        states = self._found.states[ladders, -1, draws]
        (back, met_before, before), (on, met_after, after) = self._leave(states), self._leave(states)
        crossed = back.levels <= self.cut
        direct, arrived = crossed.copy(), met_before | met_after
        direct[crossed] = ~shooter.race(back.states[crossed], self.core, self.cut + 1, "back from the barrier")[0]
        durations, undecided = np.maximum(before - 1, 0) + after * ~met_before, direct & ~arrived
        arrived[undecided], further = shooter.race(
            on.states[undecided], self.core, shooter.first, "on from the barrier"
        )
        durations[undecided] += further
        weights = crossed / (back.steps + on.steps - 1)
        return _Stays(ladders, self._at[ladders, draws], weights, direct, arrived & direct, durations * direct)

    def log_rates(self, stays: _Stays, values: Array | float) -> Array:
        """The log of the flow of crossings times a value, with all ladders and then without each."""
        places, size = stays.ladders * len(self.band) + stays.levels - self.band[0], len(self._at) * len(self.band)
        sums = np.array(
            [np.bincount(places, one, size).reshape(len(self._at), -1) for one in (stays.weights * values, None)]
        )
        totals, counts = sums.sum(axis=1, keepdims=True) - np.pad(sums, ((0, 0), (1, 0), (0, 0)))
        with np.errstate(divide="ignore"):
            return np.asarray(
                np.logaddexp.reduce(self.masses[:, self.band] + np.log(np.maximum(totals, 0) / counts), axis=1)
            )

    def enough_stays(self, accuracy: float) -> _Stays:
        """Batches until the successful flow is known well enough, or their share of the budget is spent."""
        shooter, batches, count = self._shooter, [], int(np.clip(24 / accuracy**2, 1024, 10**5))
        limit = shooter.work + SHOTS_SHARE * shooter.budget / 2
        while True:
            batches.append(self.stays(count))
            stays = _Stays(*map(np.concatenate, zip(*batches, strict=True)))
            weights = (
                stays.weights * stays.arrived * np.exp(self.masses[0, stays.levels] - self.masses[0, self.band].max())
            )
            effective = weights.sum() ** 2 / (weights @ weights) if weights.any() else 0.0
            if (
                effective > max(6 / accuracy**2, 4 * _LEAST_SUCCESSES)
                or shooter.work > limit
                or len(batches) == _MOST_BATCHES
            ):
                break
        if effective < _LEAST_SUCCESSES or len(np.unique(stays.ladders[stays.arrived])) < len(self._at) / 3:
            raise Unreliable(
                "hardly any crossing leads from the well to the target, so the overlap does not describe the bottleneck"
            )
        # The profile's flow uses every temperature, so it also sees rare states that are easy to cross from.
        if abs(self.log_rates(stays, 1.0)[0] - self._flows[self.cut]) > _MOST_MISSED:
            raise Unreliable("the flow at the barrier passes through states too rare to sample")
        return stays


def _from_start(shooter: Shooter, starter: Starter, core: Array, log_cycle: float) -> Array:
    """For runs from the start, their expected time as a share of the mean time from the core."""
    allowance = Allowance(CHECK_SHARE * shooter.budget, WELL_SHARE * shooter.budget)
    started = starter.draw(shooter.instance, _STARTS, shooter.seed, shooter.pool, allowance)
    if started.equilibration and started.equilibration.problem:
        raise Unreliable(f"{NOT_EQUILIBRATED}: {started.equilibration.problem}")
    escaped, lead_in = shooter.race(started.states, core, shooter.first, "from the start")
    if (~escaped).sum() < _LEAST_SUCCESSES:
        raise Unreliable("few runs from this start ever face the barrier")
    return np.asarray(~escaped + lead_in * math.exp(-log_cycle))


def cross(shooter: Shooter, starter: Starter, accuracy: float) -> Crossing:
    barrier = _Barrier(shooter, accuracy)
    stays, cut, core = barrier.enough_stays(accuracy), barrier.cut, barrier.core
    log_successes = barrier.log_rates(stays, stays.arrived)
    log_below = np.logaddexp.reduce(barrier.masses[:, : cut + 1], axis=1)
    longest = _QUICK / 2 * math.exp(min(log_below[0] - log_successes[0], 700))
    relaxed = shooter.relaxed(barrier.gibbs_below(_RELAXING), cut, longest)
    outbound = 1 - shooter.race(relaxed, core, cut + 1, "in the well")[0].mean()
    if not outbound:
        raise Unreliable("no run in the well came back to its bottom before it crossed the barrier")
    log_cycles = np.logaddexp(log_below + math.log(outbound), barrier.log_rates(stays, stays.durations)) - log_successes
    log_cycle = min(float(log_cycles[0]), 700)

    # What the formula leaves out is of the order of the longest delay in getting back to the core.
    slowest = shooter.race(barrier.suspects(), core, shooter.first, "from all over the space")[1].max()
    if (delay := max(slowest - TAIL_REACH * stays.durations.max(), 0) * math.exp(-log_cycle)) > _QUICK:
        raise Unreliable("some states away from the well hold the chain for too long beside the mean time")
    shares = _from_start(shooter, starter, core, log_cycle)
    variance = shares.var() / shares.mean() ** 2 / len(shares) + (1 - outbound) / outbound / len(relaxed) + delay**2
    return Crossing(
        float(log_cycles[0] + math.log(shares.mean())),
        math.sqrt(variance + jackknife_error(log_cycles[1:]) ** 2),
        math.exp(log_successes[0] - barrier.log_rates(stays, 1.0)[0]),
    )
