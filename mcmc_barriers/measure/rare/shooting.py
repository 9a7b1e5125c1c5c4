"""The mean time over a barrier, from the flow across it and short runs of the real chain.

Take the heaviest level below the barrier, and call the states up to that level that are at least as
deep as its typical one the core. The chain leaves the core for the barrier's cut at the rate F·b,
where F is the stationary flow across the cut and b is the share of crossings that come straight
from the core. Such a crossing reaches the target with chance f, and is decided after d steps on
average. So with m the mass that is on its way from the core,

    mean time from the core = (m / (F b) + d) / f.

Reversibility lets b and m be found by running forward. The formula is exact from the states at which
successful runs leave the core, and holds from any start if the well forgets its state long before
it is left.
"""

import math
from typing import NamedTuple

import numpy as np

from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Log, Runs
from mcmc_barriers.arguments import MOST_STEPS
from mcmc_barriers.measure.ladders import Samples, freezing_beta, spread_within_levels
from mcmc_barriers.measure.profiles.flat_histogram import LADDERS, Limits, Profiler
from mcmc_barriers.measure.profiles.reweighting import jackknife_error
from mcmc_barriers.measure.starts import NOT_EQUILIBRATED, Starter
from mcmc_barriers.measure.streaming import count_states
from mcmc_barriers.measure.subjects import engine_for
from mcmc_barriers.measure.wells import PILOT_DRAWS, mixing_problem, spread_states
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import Array

_PROFILE_SHARE, _SHOTS_SHARE, _CHECK_SHARE = 0.6, 0.25, 0.05
_STATES_BYTES = 2**26
_CHECKED = 8 * LADDERS
_SUSPECTS = 1024
"""How many states are tried as traps that the runs might have missed."""
_TAIL_REACH = 3
_MOST_MISSED = 0.3
_DEPTH_SLACK = 0.5
"""In nats of Gibbs weight."""
_LEAST_SUCCESSES = 30
_QUICK = 0.3
"""The longest that the test of mixing may run, as a share of the mean time. It spans 16 times what it allows."""


class Unreliable(Exception):
    """An assumption of the method failed."""


class Crossing(NamedTuple):
    log_mean: float
    stderr: float
    cut: int
    transmission: float


class Shooter:
    def __init__(self, instance: Instance, chain: Chain, first: int, budget: float, seed: int, pool: Pool) -> None:
        self._instance, self._chain, self._first = instance, chain, first
        self._budget, self._seed, self._pool = budget, seed, pool
        self._engine = engine_for(instance, chain, fine=True)
        self._space, self._levels = instance.landscape.space, instance.model.levels
        self._random, self._streams = np.random.default_rng(seed), 0
        self.work = 0.0

    def _level(self, states: Array) -> Array:
        return np.asarray(self._levels.of_matches[self._space.matches(states)])

    def _runs(self, states: Array) -> Runs:
        self._streams += 1
        return Runs.start(derive_key(self._seed, 0, 0, self._streams), states.copy())

    def _shoot(self, states: Array, core: Array | float, high: int, what: str) -> tuple[Array, Array]:
        """Run each state until it meets the goal `core` or reaches level `high`. Give which went high, and when."""
        runs, levels = self._runs(states), self._levels.of_matches
        goal, limit = np.where(levels >= high, -np.inf, core), self._budget * _SHOTS_SHARE
        # A few runs may take far more than their share, but not all of them.
        for share in 2, 32, 512:
            self._engine.advance(runs, MOST_STEPS, self._pool, goal=goal, work_limit=share * limit / len(states))
            if (
                runs.stopped.all()
                or self._engine.work_of(runs.counts) > limit
                or (~runs.stopped).mean() > 1 / (8 * share)
            ):
                break
        self.work += self._engine.work_of(runs.counts)
        if not runs.stopped.all():
            raise Unreliable(f"some runs {what} were trapped, so the overlap does not describe the bottleneck")
        return self._level(runs.states) >= high, runs.clock.astype(float)

    def _core(self, found: Samples, level: int) -> Array:
        """The goal of being in the core. Shallow states do not count: they can be far from the well's mass."""
        energies = found.energies[:, -1][self._levels.of_matches[found.matches[:, -1]] == level]
        if not len(energies):
            raise Unreliable("no sample lay at the bottom of the well")
        goal = self._engine.energy_goal(float(np.median(energies)) + _DEPTH_SLACK / max(self._chain.beta, 1e-100))
        return np.where(self._levels.of_matches <= level, goal, np.inf)

    def _scattered(self) -> Array:
        """Uniform states at all the levels short of the target."""
        return spread_states(self._space, self._levels.matches_in(range(self._first)), _SUSPECTS, self._seed + 1)

    def vouches_for(self, steps: Array) -> bool:
        """Whether direct runs with these times can be trusted not to have missed a rare, deep trap."""
        states, landscape = self._scattered(), self._instance.landscape
        spread = spread_within_levels(self._space.matches(states), landscape.energies(states))
        # Frozen noise is full of such traps, and a search finds them only among few states.
        if (
            self._chain.beta > freezing_beta(self._instance, spread)
            and count_states(self._instance.model) > 4 * _SUSPECTS
        ):
            return False
        try:
            return bool(
                self._shoot(states, np.inf, self._first, "")[1].max()
                <= _TAIL_REACH * steps.max() + len(self._levels) * self._space.slots
            )
        except Unreliable:
            return False

    def _moved(self, states: Array, upward: bool) -> Array:
        """Each state after a uniform move up a level, or down one."""
        space, moved = self._space, states.copy()
        for state in moved:
            if space.spins:
                state[self._random.choice(np.flatnonzero((state != space.planted) == upward))] *= -1
                continue
            slot, site = self._random.choice(np.flatnonzero(space.planted[state] != upward)), state[0]
            while site in state or space.planted[site] != upward:
                site = self._random.choice(space.planted_sites) if upward else self._random.integers(space.n)
            state[slot] = site
        return moved

    def _crossings(
        self, found: Samples, cut: int, upward: bool, count: int, log_acceptance: float
    ) -> tuple[Array, Array, Array]:
        """Moves across the cut in proportion to their flow: the states below, those above, and their ladders."""
        ladders, draws = np.nonzero(self._levels.of_matches[found.matches[:, -1]] == cut + (not upward))
        if len(np.unique(ladders)) < LADDERS / 2:
            raise Unreliable("too few of the independent runs reached the barrier")
        tried = self._random.integers(len(ladders), size=8 * count)
        distinct, energies = found.states[ladders, -1, draws], self._instance.landscape.energies
        before, after = distinct[tried], self._moved(distinct[tried], upward)
        log_weights = self._chain.log_acceptance(energies(after) - energies(distinct)[tried])
        # The profile's flow uses every temperature, so it also sees rare states that are easy to cross from.
        if abs(np.logaddexp.reduce(log_weights) - math.log(len(tried)) - log_acceptance) > _MOST_MISSED:
            raise Unreliable("the flow at the barrier passes through states too rare to sample")
        weights = np.exp(log_weights - np.logaddexp.reduce(log_weights))
        chosen = self._random.choice(len(tried), count, p=weights / weights.sum())
        return (before if upward else after)[chosen], (after if upward else before)[chosen], ladders[tried][chosen]

    def _relaxed(self, found: Samples, masses: Array, cut: int, longest: float) -> Array:
        """Check that the real chain, kept below the cut, forgets its state in time; return where it ends."""
        space, levels = self._space, self._levels
        at = levels.of_matches[found.matches[:, -1]].ravel()
        weights = np.exp(np.where(at <= cut, masses[at] - masses[: cut + 1].max(), -np.inf)) / np.bincount(at)[at]
        gibbs = found.states[:, -1].reshape(len(at), -1)[
            self._random.choice(len(at), LADDERS // 2, p=weights / weights.sum())
        ]
        allowed = levels.matches_in(range(cut + 1))
        runs = self._runs(np.vstack([gibbs, spread_states(space, allowed, LADDERS // 2, self._seed)]))
        rules = self._engine.rules(np.where(allowed, 0, -np.inf))
        length, limit = 32 * max(space.slots, 8), self._budget * _CHECK_SHARE
        while length <= min(longest, MOST_STEPS / 2):
            steps = length + length // PILOT_DRAWS * np.arange(1, PILOT_DRAWS + 1)
            log = Log.empty(space, steps, LADDERS, ["states"])
            self._engine.advance(runs, 2 * length, self._pool, rules=rules, log=log, work_limit=limit / LADDERS)
            if runs.clock.min() < 2 * length:
                break
            energies = self._instance.landscape.energies(log.states.reshape(-1, space.slots)).reshape(log.matches.shape)
            if not mixing_problem(self._instance, log.matches, energies.round(9), log.states)[0]:
                self.work += self._engine.work_of(runs.counts)
                return np.asarray(log.states[:, :: PILOT_DRAWS * LADDERS // _CHECKED].reshape(-1, space.slots))
            length *= 2
        raise Unreliable("the chain could not be shown to equilibrate below the barrier long before it crosses")

    def cross(self, starter: Starter, accuracy: float) -> Crossing:
        instance, first = self._instance, self._first
        limits = Limits(0.7 * accuracy, self._budget * _PROFILE_SHARE, math.inf)
        profiler = Profiler(instance, self._chain, limits, self._seed, self._pool, first + 1)
        fields = profiler.measure()
        self.work += fields["work"]
        if fields["reason"]:
            raise Unreliable(f"the profile is not reliable: {fields['reason']}")
        masses, flows = fields["log_probs"], fields["log_flows"]
        proposed = masses[:-1] + self._levels.log_up[:first], masses[1:] + self._levels.log_down[:first]
        known_or_most = np.where(np.isnan(flows), np.minimum(*proposed), flows)
        cut = int((np.logaddexp.accumulate(masses[:-1]) - known_or_most).argmax())
        if np.isnan(flows[cut]):
            raise Unreliable("the flow across the barrier could not be measured")
        log_waits = np.logaddexp.reduce(np.vstack([masses, fields["replicates"]])[:, : cut + 1], axis=1)
        log_waits -= np.append(flows[cut], fields["flow_replicates"][:, cut])

        found = profiler.states(_STATES_BYTES)
        core = self._core(found, int(masses[: cut + 1].argmax()))
        count = int(np.clip(24 / accuracy**2, 512, 10**5))
        below, above, ladders = self._crossings(
            found, cut, proposed[0][cut] < proposed[1][cut], count, flows[cut] - np.minimum(*proposed)[cut]
        )
        direct = ~self._shoot(below, core, cut + 1, "back from the barrier")[0]
        arrived, durations = (
            self._shoot(above[direct], core, first, "on from the barrier")
            if direct.any()
            else (np.zeros(0), np.zeros(0))
        )
        if arrived.sum() < _LEAST_SUCCESSES or len(np.unique(ladders[direct][arrived > 0])) < LADDERS / 3:
            raise Unreliable(
                "hardly any crossing leads from the well to the target, so the overlap does not describe the bottleneck"
            )
        sums = np.array(
            [
                np.bincount(ladders, None, LADDERS),
                *(np.bincount(ladders[direct], one, LADDERS) for one in (arrived, durations)),
            ]
        )
        # Column 0 has all the ladders, and the others each leave one out.
        crossings, successes, steps = sums.sum(axis=1, keepdims=True) - np.hstack([np.zeros((3, 1)), sums])
        log_rough = log_waits[0] + math.log(crossings[0] / successes[0])

        relaxed = self._relaxed(found, masses, cut, _QUICK * math.exp(min(log_rough, 700)))
        outbound = 1 - self._shoot(relaxed, core, cut + 1, "in the well")[0].mean()
        with np.errstate(divide="ignore"):
            log_cycles = np.logaddexp(log_waits + np.log(outbound * crossings), np.log(steps)) - np.log(successes)
        # What the formula leaves out is of the order of the longest delay in getting back to the core.
        short = self._levels.of_matches[found.matches] < first
        suspects = np.vstack([self._random.permutation(found.states[short])[:_SUSPECTS], self._scattered()])
        longest = self._shoot(suspects, core, first, "from all over the space")[1].max()
        delay = max(longest - _TAIL_REACH * durations.max(), 0) * math.exp(-min(log_cycles[0], 700))
        if delay > _QUICK:
            raise Unreliable("some states away from the well hold the chain for too long beside the mean time")

        started = starter.draw(instance, _CHECKED, self._seed, self._pool, self._budget * _CHECK_SHARE)
        if started.equilibration and started.equilibration.problem:
            raise Unreliable(f"{NOT_EQUILIBRATED}: {started.equilibration.problem}")
        escaped, lead_in = self._shoot(started.states, core, first, "from the start")
        shares = ~escaped + lead_in * math.exp(-min(log_cycles[0], 700))
        if (~escaped).sum() < _LEAST_SUCCESSES:
            raise Unreliable("few runs from this start ever face the barrier")
        variance = (
            jackknife_error(log_cycles[1:]) ** 2
            + (shares.var() / shares.mean() ** 2 + (1 - outbound) / outbound) / _CHECKED
        )
        return Crossing(
            float(log_cycles[0] + math.log(shares.mean())),
            math.sqrt(variance + delay**2),
            cut,
            float(successes[0] / crossings[0]),
        )
