"""Short runs of the real chain, from given states until something is decided."""

from typing import NamedTuple

import numpy as np

from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Log, Runs
from mcmc_barriers.arguments import MOST_STEPS
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.equilibrium.landmarks import Landmarks
from mcmc_barriers.measure.equilibrium.sampler import FEWEST_DRAWS
from mcmc_barriers.measure.equilibrium.temperatures import freezing_beta, spread_within_levels
from mcmc_barriers.measure.equilibrium.trust import mixing_objection
from mcmc_barriers.measure.scatter import spread_states
from mcmc_barriers.measure.streaming import count_states
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import Array

SHOTS_SHARE, CHECK_SHARE = 0.25, 0.05
SUSPECTS = 1024
"""How many states are tried as traps that the runs might have missed."""
TAIL_REACH = 3


class Unreliable(Exception):
    """An assumption of the method failed."""


class Shots(NamedTuple):
    states: Array
    levels: Array
    steps: Array


class Shooter:
    """For a chain whose target begins at level `first`."""

    def __init__(
        self, instance: Instance, chain: Chain, first: int, known: Landmarks, budget: float, seed: int, pool: Pool
    ) -> None:
        self.instance = instance
        self.chain = chain
        self.first = first
        self.known = known
        self.budget = budget
        self.seed = seed
        self.pool = pool
        self.engine, self._space, self._levels = (
            engine_for(instance, chain, fine=True),
            instance.landscape.space,
            instance.model.levels,
        )
        self.work, self._streams = known.work, 0

    def _runs(self, states: Array) -> Runs:
        self._streams += 1
        return Runs.start(derive_key(self.seed, 0, 0, self._streams), states.copy())

    def _allowance(self, share: float) -> float:
        """What earlier stages left unspent can be used too."""
        return max(share * self.budget, (self.budget - self.work) / 2)

    def run(self, states: Array, goal: Array, what: str) -> Shots:
        """Run each state until it meets the goal."""
        runs, limit, engine = self._runs(states), self._allowance(SHOTS_SHARE), self.engine
        # A few runs may take far more than their share, but not all of them.
        for share in (2, 32, 512) if len(states) else ():
            engine.advance(runs, MOST_STEPS, self.pool, goal=goal, work_limit=share * limit / len(states))
            if runs.stopped.all() or engine.work_of(runs.counts) > limit or (~runs.stopped).mean() > 1 / (8 * share):
                break
        self.work += engine.work_of(runs.counts)
        if not runs.stopped.all():
            raise Unreliable(
                f"some runs {what} outlasted their budget: either it is too small for one instance, "
                "or they are trapped and the overlap does not describe the bottleneck"
            )
        return Shots(runs.states, self._levels.of_matches[runs.matches], runs.clock.astype(float))

    def race(self, states: Array, core: Array | float, high: int, what: str) -> tuple[Array, Array]:
        """Run each state until it meets the goal `core` or reaches level `high`. Give which went high, and when."""
        shots = self.run(states, np.where(self._levels.of_matches >= high, -np.inf, core), what)
        return shots.levels >= high, shots.steps

    def scattered(self) -> Array:
        """Uniform states at all the levels short of the target."""
        return spread_states(self._space, self._levels.matches_in(range(self.first)), SUSPECTS, self.seed + 1)

    def vouches_for(self, steps: Array) -> bool:
        """Whether direct runs with these times can be trusted not to have missed a rare, deep trap."""
        states, instance = self.scattered(), self.instance
        spread = spread_within_levels(self._space.matches(states), instance.landscape.energies(states))
        # Frozen noise is full of such traps, and a search finds them only among few states.
        if self.chain.beta > freezing_beta(instance, spread) and count_states(instance.model) > 4 * SUSPECTS:
            return False
        try:
            longest = self.race(np.vstack([states, self.known.states]), np.inf, self.first, "")[1].max()
        except Unreliable:
            return False
        return bool(longest <= TAIL_REACH * steps.max() + len(self._levels) * self._space.slots)

    def relaxed(self, gibbs: Array, cut: int, longest: float) -> Array:
        """Check that the chain, kept below the cut, forgets these states and scattered ones in time; give its draws."""
        space, engine, allowed = self._space, self.engine, self._levels.matches_in(range(cut + 1))
        runs = self._runs(np.vstack([gibbs, spread_states(space, allowed, len(gibbs), self.seed)]))
        rules, count, length = engine.rules(np.where(allowed, 0, -np.inf)), 2 * len(gibbs), 32 * max(space.slots, 8)
        allowance = self._allowance(CHECK_SHARE)
        while length <= min(longest, MOST_STEPS / 2):
            log = Log.empty(space, length + length // FEWEST_DRAWS * np.arange(1, FEWEST_DRAWS + 1), count, ["states"])
            engine.advance(runs, 2 * length, self.pool, rules=rules, log=log, work_limit=allowance / count)
            if runs.clock.min() < 2 * length:
                raise Unreliable("the budget ran out before the chain was shown to equilibrate below the barrier")
            energies = self.instance.landscape.energies(log.states.reshape(-1, space.slots)).reshape(log.matches.shape)
            if not mixing_objection(self.instance, self.chain.beta, log.matches, energies, log.states):
                self.work += engine.work_of(runs.counts)
                return np.asarray(log.states[:, ::4].reshape(-1, space.slots))
            length *= 2
        raise Unreliable("the chain could not be shown to equilibrate below the barrier long before it crosses")
