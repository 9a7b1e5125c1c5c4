"""How many walkers each bin gets, from what a pilot run showed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from mcmc_barriers.measure.splitting.bins import Bins
from mcmc_barriers.measure.splitting.population import VISIT_WORK, Plan, Visit
from mcmc_barriers.results.records import Array

_EVEN_SHARE = 0.3
"""This share of the work is spread over all bins, for paths that the pilot missed and for earlier times."""
_NEIGHBOURS = 3, 3, 1
"""Few walkers decide each of a pilot's figures, so this many epochs and bands pool theirs."""
_FEWEST = 4
_FIRST_SIZE = 16


class Effort(NamedTuple):
    """Tables by epoch, band and kind."""

    walkers_per_work: Array
    costs: Array
    """The work of each walker."""
    fixed_works: Array
    """The work of the visits, however few their walkers."""

    def plan(self, work: float, aim: float, limit: float) -> Plan:
        """A run that gives its walkers this much work."""
        sizes = np.maximum(_FEWEST, work * self.walkers_per_work)
        return Plan(sizes, (sizes * self.costs + self.fixed_works) * (self.fixed_works > 0), aim, limit)


def first_plan(bins: Bins, limit: float) -> Plan:
    """A small run, for when nothing is known."""
    return Plan(np.full(bins.shape, float(_FIRST_SIZE)), np.zeros(bins.shape), limit, limit)


def _costs(works: Array, sizes: Array) -> Array:
    """The work of a walker. A bin that the pilot did not reach is priced like the others of its epoch."""
    visited = sizes > 0
    costs = works / np.where(visited, sizes, 1)
    usual = costs.sum(axis=(1, 2)) / np.maximum(visited.sum(axis=(1, 2)), 1)
    usual[usual == 0] = usual.max()
    return np.where(visited, costs, usual[:, None, None])


def learn_effort(visits: Sequence[Visit], log_spreads: Array, bins: Bins) -> Effort:
    """The variance is least when a bin's walkers are in proportion to its spread over the root of their cost."""
    places = tuple(np.array([(bins.epoch(one.pass_index), one.band, one.kind) for one in visits]).T)
    works, sizes, fixed_works, variances = np.zeros((4, *bins.shape))
    np.add.at(works, places, [one.work for one in visits])
    np.maximum.at(sizes, places, [one.size for one in visits])
    np.add.at(fixed_works, places, VISIT_WORK)
    if log_spreads.max() > -np.inf:
        np.add.at(variances, places, np.exp(2 * (log_spreads - log_spreads.max())))

    costs = _costs(works, sizes)
    roots = np.sqrt(costs)
    spreads = np.maximum(0, uniform_filter(np.sqrt(variances), _NEIGHBOURS, mode="nearest"))
    even = 1 / roots / roots.sum()
    informed = spreads / roots / (spreads * roots).sum() if spreads.any() else even
    return Effort(_EVEN_SHARE * even + (1 - _EVEN_SHARE) * informed, costs, fixed_works)
