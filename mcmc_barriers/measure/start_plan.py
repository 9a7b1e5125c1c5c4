"""The starts on all of a measurement's instances, with the cost of their wells learnt from the first few."""

import functools

import numpy as np

from chains.pool import Pool
from mcmc_barriers.measure.budget import Allowance, well_allowance
from mcmc_barriers.measure.journal import kept
from mcmc_barriers.measure.starts import Started, Starter, WellOutOfReach
from mcmc_barriers.measure.subjects import Ensemble
from mcmc_barriers.measure.wells import rough_states
from mcmc_barriers.models.instances import Instance

FIRST_INSTANCES = 8
"""Their wells are drawn one by one. It is also the fewest instances that a budget ever chooses."""

_SLOWER_THAN_THE_FIRST = 2
"""Once one well has been in reach, a later one may take this many times its limit."""

_SLOWER_THAN_USUAL = 64
"""The cost of a frozen well has a long tail, but hardly any takes this many times the mean."""

_MOST_BUDGETS = 16
"""How far wells may overrun the budget where the user has named the number of instances."""


class StartPlan:
    """No instance is dropped for being slow. If a well is out of reach, the start as a whole says so.

    Once one of the first wells has failed, the later instances are not tried, and get rough starts.
    """

    def __init__(self, starter: Starter, ensemble: Ensemble, chains: int, budget: float, pool: Pool) -> None:
        self._starter = starter
        self._ensemble = ensemble
        self._chains = chains
        self._budget = budget
        self._pool = pool
        self._first: list[Started] = []
        self._failure: Started | None = None

    @property
    def problem(self) -> str:
        """Why one of the first wells failed; empty if none did."""
        return self._failure.problem if self._failure else ""

    @property
    def work(self) -> float:
        """Of the first wells."""
        return sum(started.work for started in self._first)

    @property
    def mean_work(self) -> float:
        return self.work / max(len(self._first), 1)

    def learn(self) -> None:
        """Draw the first wells, unless that has been done. Call it before `draw`, from one thread."""
        if not self._starter.gibbs or self._first:
            return
        ensemble = self._ensemble
        budget = self._starter.only_if_drawn.budget if self._starter.only_if_drawn else self._budget
        share = well_allowance(self._budget, len(ensemble)).share
        limit = first_limit = well_allowance(budget, len(ensemble)).limit
        for index in range(min(FIRST_INSTANCES, len(ensemble))):
            started = kept(functools.partial(self._draw_one_of_the_first, index, Allowance(share, limit)))
            self._first.append(started)
            if started.problem:
                if self._starter.only_if_drawn:
                    raise WellOutOfReach(started.problem, self.work)
                self._failure = started
                return
            limit = float(np.clip(budget - self.work, first_limit / 2, _SLOWER_THAN_THE_FIRST * first_limit))

    def _draw_one_of_the_first(self, index: int, allowance: Allowance) -> Started:
        instance, seed = self._ensemble.instance(index), self._ensemble.seed(index)
        return self._starter.draw(instance, self._chains, seed, self._pool, allowance)

    def extend_to(self, ensemble: Ensemble) -> None:
        """Serve another number of instances, of which the first are the same."""
        self._ensemble = ensemble

    def _untried(self, instance: Instance, seed: int, like: Started, problem: str) -> Started:
        assert like.equilibration
        states = rough_states(instance, self._starter.beta, self._starter.levels, self._chains, seed)
        return Started(states, like.equilibration._replace(work=0.0, problem=problem, runs=0))

    def draw(self, index: int, instance: Instance) -> Started:
        if index < len(self._first):
            return self._first[index]
        count, seed = len(self._ensemble), self._ensemble.seed(index)
        if self._failure:
            return self._untried(instance, seed, self._failure, self.problem)
        share, limit = well_allowance(self._budget, count)
        if self.mean_work > _MOST_BUDGETS * share:
            needed = count * self.mean_work
            problem = (
                f"{count:,} wells would take about {needed:.0e} units of work; give that budget, or fewer instances"
            )
            return self._untried(instance, seed, self._first[0], problem)
        limit = float(
            np.clip(_SLOWER_THAN_USUAL * self.mean_work, limit / _MOST_BUDGETS, _SLOWER_THAN_THE_FIRST * limit)
        )
        return self._starter.draw(instance, self._chains, seed, self._pool, Allowance(share, limit))
