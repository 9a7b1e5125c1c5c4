"""How proposals move a uniform state among the levels.

An array over pairs of levels has a row for the lower level, and a column for each climb from 1 to a move's reach.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator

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


def _proposals(model: Model, radius: int, matches: Array) -> Iterator[tuple[Array, Array]]:
    """For each kind of proposal, the levels that it climbs and its log chance, at each of these matches."""
    levels = model.levels
    for count in range(1, radius + 1):
        for change, log_chances in _changes(model, matches, count).items():
            reached = levels.products[matches] + change
            targets = np.searchsorted(levels.levels, np.abs(reached) if levels.mirrored else reached)
            climbs = np.where(log_chances > -np.inf, targets - levels.of_matches[matches], 0)
            yield climbs, log_chances - math.log(radius)


def _no_flows(model: Model, radius: int) -> Array:
    return np.full((len(model.levels), radius * (1 + model.signed)), -np.inf)


def add_pair_flows(log_pair_flows: Array, sources: Array, climbs: Array, log_flows: Array) -> None:
    """Add in place the flows of moves that start at the levels `sources`, and climb at least one level."""
    for climb in np.flatnonzero(np.bincount(climbs)):
        chosen = climbs == climb
        added = log_sums(sources[chosen], log_flows[chosen], len(log_pair_flows))
        log_pair_flows[:, climb - 1] = np.logaddexp(log_pair_flows[:, climb - 1], added)


def log_cut_flows(log_pair_flows: Array) -> Array:
    """The whole flow across the cut above each level but the last."""
    flows = np.logaddexp.accumulate(log_pair_flows[..., ::-1], axis=-1)[..., ::-1]
    crossing = flows[..., 0].copy()
    for depth in range(1, flows.shape[-1]):
        crossing[..., depth:] = np.logaddexp(crossing[..., depth:], flows[..., :-depth, depth])
    return crossing[..., :-1]


def at_upper_levels(log_values: Array, reach: int, missing: float = -np.inf) -> Array:
    """From a value for each level, that of the upper level of each pair."""
    padding = np.full((*log_values.shape[:-1], reach), missing)
    padded = np.concatenate([log_values[..., 1:], padding], axis=-1)
    return np.lib.stride_tricks.sliding_window_view(padded, reach, axis=-1)


@functools.lru_cache(maxsize=4)
def log_prior_pair_flows(model: Model, radius: int) -> Array:
    """For each pair of levels, the log chance that a uniform state lies on the lower and proposes the upper."""
    levels = model.levels
    matches = np.flatnonzero(levels.log_by_matches > -np.inf)
    flows = _no_flows(model, radius)
    for climbs, log_chances in _proposals(model, radius, matches):
        rising = matches[climbs > 0]
        log_flows = levels.log_by_matches[rising] + log_chances[climbs > 0]
        add_pair_flows(flows, levels.of_matches[rising], climbs[climbs > 0], log_flows)
    return flows


@functools.lru_cache(maxsize=4)
def log_most_proposed(model: Model, radius: int) -> tuple[Array, Array]:
    """For each pair of levels, bounds on the log chance that any state of one proposes the other: up, then down.

    They are exact without signs, where all the states of a level have the same chances.
    """
    levels = model.levels
    # A mirror image has the same chances, by the opposite changes.
    matches = np.flatnonzero((levels.log_by_matches > -np.inf) & ((levels.products >= 0) | (not levels.mirrored)))
    sources = levels.of_matches[matches]
    up, down = _no_flows(model, radius), _no_flows(model, radius)
    for climbs, log_chances in _proposals(model, radius, matches):
        lower = np.minimum(sources, sources + climbs)
        for total, chosen in (up, climbs > 0), (down, climbs < 0):
            most = _no_flows(model, radius)
            np.maximum.at(most, (lower[chosen], np.abs(climbs[chosen]) - 1), log_chances[chosen])
            np.logaddexp(total, most, out=total)
    return np.minimum(up, 0), np.minimum(down, 0)


def log_prior_flows(model: Model, radius: int = 1) -> Array:
    """For each cut between levels, the log chance that a uniform state lies below it and its proposal above."""
    return log_cut_flows(log_prior_pair_flows(model, radius))


def log_climbs(model: Model) -> tuple[Array, Array]:
    """For each cut, a single move's flow across it over the mass of the level below it, and over that above.

    Where a move changes the level by at most one, these are the chances of proposing to cross.
    """
    flows, log_probs = log_prior_flows(model), model.levels.log_probs
    return flows - log_probs[:-1], flows - log_probs[1:]
