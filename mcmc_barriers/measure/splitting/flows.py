"""What a run's flows between bins say about each bin's chance of leading to a hit.

These chances treat a bin as if its walkers were alike, so they never enter an estimate. They guide the effort
of the next run, and they show how much a run can have missed.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mcmc_barriers.measure.splitting.bins import CLIMBED, STAYED, Bins
from mcmc_barriers.measure.splitting.population import Visit
from mcmc_barriers.results.records import Array


class Outlook(NamedTuple):
    log_totals: Array
    """The log chance of a hit by the end of each epoch."""
    log_spreads: Array
    """For each visit, its weight times the root mean square of its walkers' chances after it, in logs."""


def _with_a_climber(visit: Visit, bins: Bins) -> Array:
    """The visit's flows by band and horizon, with a climber added if it saw none.

    The climbers that all epochs add to a band come to one walker's weight over the whole horizon.
    """
    epochs, epoch = len(bins.ends), bins.epoch(visit.pass_index)
    log_flows = np.repeat(visit.log_flows[:, None], epochs, axis=1)
    if visit.pass_index < epochs and visit.log_flows[visit.band + 1 :].max() == -np.inf:
        length = bins.ends[epoch] - (bins.ends[epoch - 1] if epoch else 0)
        log_flows[visit.band + 1] = visit.log_weight - math.log(visit.walkers) + np.log(length / bins.ends)
    return log_flows


def outlook(visits: Sequence[Visit], bins: Bins, log_start: Array, hopeful: bool) -> Outlook:
    """Work backward through the visits. `log_start` is the start's weight in each band, the target too.

    If `hopeful`, a bin from which nobody climbed is taken to have just missed a climber.
    """
    epochs, log_spreads = len(bins.ends), np.empty(len(visits))
    # By kind, band and horizon: the log chance from the earliest visit so far.
    log_chances = np.full((2, bins.bands + 1, epochs), -np.inf)
    log_chances[:, bins.bands] = 0
    for index, visit in reversed(list(enumerate(visits))):
        above = np.arange(bins.bands + 1) > visit.band
        climbed = np.where(np.isneginf(log_chances[CLIMBED]), log_chances[STAYED], log_chances[CLIMBED])
        log_next = np.where(above[:, None], climbed if hopeful else log_chances[CLIMBED], log_chances[STAYED])
        log_flows = _with_a_climber(visit, bins) if hopeful else visit.log_flows[:, None]
        log_shares = log_flows + log_next
        log_chance = np.logaddexp.reduce(log_shares, axis=0) - visit.log_weight
        log_chance[: bins.epoch(visit.pass_index)] = -np.inf
        log_chances[visit.kind, visit.band] = log_chance
        log_spreads[index] = (visit.log_weight + np.logaddexp.reduce(log_shares[:, -1] + log_next[:, -1])) / 2
    return Outlook(np.logaddexp.reduce(log_start[:, None] + log_chances[STAYED], axis=0), log_spreads)
