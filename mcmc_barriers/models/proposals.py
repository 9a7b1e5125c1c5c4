"""How proposals move a uniform state among the levels."""

import functools
import math
from collections import defaultdict

import numpy as np

from mcmc_barriers.models.base import Model
from mcmc_barriers.models.levels import log_sums
from mcmc_barriers.results.records import Array

Law = dict[int, Array]
"""For each change in <x, x*>, its log chance at each number of matches."""


def _log_choices(counts: Array | int, most: int) -> Array:
    """log C(counts, j), with a row for each j up to `most`."""
    taken = np.arange(most)[:, None]
    with np.errstate(divide="ignore"):
        factors = np.log(np.maximum(counts - taken, 0) / (taken + 1))
    return np.vstack([np.zeros(factors.shape[1]), np.cumsum(factors, axis=0)])


def _picks(gains: Array | int, losses: Array | int, total: int, count: int) -> Law:
    """The law of gains less losses among `count` of `total` things, of which the rest are neutral."""
    up, down, neutral = (_log_choices(some, count) for some in (gains, losses, total - gains - losses))
    law: Law = defaultdict(lambda: np.array(-np.inf))
    for ups in range(count + 1):
        for downs in range(count + 1 - ups):
            ways = up[ups] + down[downs] + neutral[count - ups - downs] - math.log(math.comb(total, count))
            if (ways > -np.inf).any():
                law[ups - downs] = np.logaddexp(law[ups - downs], ways)
    return law


def _changes(model: Model, matches: Array, count: int) -> Law:
    """For `count` disjoint flips or swaps."""
    n, size = model.n, model.squared_norm
    if model.spins:
        return {2 * change: ways for change, ways in _picks(n - matches, matches, n, count).items()}
    wrong, right = np.divmod(matches, min(size, model.planted_size) + 1)
    entering = _picks(model.planted_size - right - wrong, 0, n - size, count)
    law: Law = defaultdict(lambda: np.array(-np.inf))
    for left, leaves in _picks(wrong, right, size, count).items():
        for planted, enters in entering.items():
            for negative in range(planted + 1 if model.signed else 1):
                signs = math.log(math.comb(planted, negative) / 2**planted) * model.signed
                change = left + planted - 2 * negative
                law[change] = np.logaddexp(law[change], leaves + enters + signs)
    return law


@functools.lru_cache(maxsize=4)
def log_prior_flows(model: Model, radius: int = 1) -> Array:
    """For each cut between levels, the log chance that a uniform state lies below it and its proposal above."""
    levels = model.levels
    matches = np.flatnonzero(levels.log_by_matches > -np.inf)
    sources, flows = levels.of_matches[matches], np.full(len(levels), -np.inf)
    for count in range(1, radius + 1):
        for change, log_chances in _changes(model, matches, count).items():
            reached = levels.products[matches] + change
            targets = np.searchsorted(levels.levels, np.abs(reached) if levels.mirrored else reached)
            log_flows = levels.log_by_matches[matches] + log_chances - math.log(radius)
            for height in range(int((targets - sources).max())):
                crosses = (targets - sources > height) & (log_flows > -np.inf)
                flows = np.logaddexp(flows, log_sums(sources[crosses] + height, log_flows[crosses], len(levels)))
    return flows[:-1]


def log_climbs(model: Model) -> tuple[Array, Array]:
    """For each cut, a single move's flow across it over the mass of the level below it, and over that above.

    Where a move changes the level by at most one, these are the chances of proposing to cross.
    """
    flows, log_probs = log_prior_flows(model), model.levels.log_probs
    return flows - log_probs[:-1], flows - log_probs[1:]
