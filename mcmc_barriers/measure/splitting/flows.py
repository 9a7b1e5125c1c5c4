"""What a run's flows between bins say about each bin's chance of leading to a hit.

These chances treat a bin as if its walkers were alike, so they never enter an estimate. They guide the effort
of the next run, and they show how much a run can have missed: a path that few walkers took usually comes out
far too light, and then it adds nothing to the replicas' variance either.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mcmc_barriers.measure.splitting.bins import CLIMBED, KINDS, STAYED, Bins
from mcmc_barriers.measure.splitting.population import Visit
from mcmc_barriers.results.records import Array


class Outlook(NamedTuple):
    """All in logs. A horizon is the end of an epoch."""

    log_totals: Array
    """The weight that hits by each horizon."""
    log_spreads: Array
    """For each visit, its weight times the root mean square of its walkers' chances after it."""
    log_latest: Array
    """By band and horizon: the chance of a hit, from the latest visit that led to one."""


def _or_else(log_chances: Array, others: Array) -> Array:
    return np.where(np.isneginf(log_chances), others, log_chances)


def _with_another_climber(visit: Visit, bins: Bins) -> Array:
    """The visit's flows by band and horizon. Over all epochs, the added climbers come to one walker's weight."""
    log_flows = np.repeat(visit.log_flows[:, None], len(bins.ends), axis=1)
    if (epoch := visit.pass_index) < len(bins.ends):
        length = bins.ends[epoch] - (bins.ends[epoch - 1] if epoch else 0)
        added_shares = length / bins.ends / visit.walkers
        log_flows[visit.band + 1] = np.logaddexp(log_flows[visit.band + 1], visit.log_weight + np.log(added_shares))
        # The bin's weight stays the same, so one more climber changes nothing where all climb.
        log_flows -= np.log1p(added_shares)
    return log_flows


def outlook(visits: Sequence[Visit], bins: Bins, log_start: Array, seen: Outlook | None = None) -> Outlook:
    """Work backward through the visits. `log_start` is the start's weight in each band, the target too.

    Given what was `seen`, it is hopeful: every bin is taken to have just missed one more climber, and a band
    that led to no hit in some epoch is taken to be as good as when it last did.
    """
    log_spreads = np.empty(len(visits))
    # By kind, band and horizon: the chance from the earliest visit so far.
    log_chances = np.full((len(KINDS), bins.bands + 1, len(bins.ends)), -np.inf)
    log_chances[:, bins.bands] = 0
    log_latest = log_chances[CLIMBED].copy()
    for index, visit in reversed(list(enumerate(visits))):
        log_flows, after_climbing = visit.log_flows[:, None], log_chances[CLIMBED]
        if seen:
            log_flows = _with_another_climber(visit, bins)
            after_climbing = _or_else(after_climbing, seen.log_latest)
        above = np.arange(bins.bands + 1) > visit.band
        log_next = np.where(above[:, None], after_climbing, log_chances[STAYED])
        log_shares = log_flows + log_next
        log_chance = np.logaddexp.reduce(log_shares, axis=0) - visit.log_weight
        log_chance[: bins.epoch(visit.pass_index)] = -np.inf
        log_chances[visit.kind, visit.band] = log_chance
        log_latest[visit.band] = _or_else(log_latest[visit.band], log_chance)
        log_spreads[index] = (visit.log_weight + np.logaddexp.reduce(log_shares[:, -1] + log_next[:, -1])) / 2
    log_totals = np.logaddexp.reduce(log_start[:, None] + log_chances[STAYED], axis=0)
    return Outlook(log_totals, log_spreads, log_latest)
