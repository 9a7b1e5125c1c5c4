"""The bins in which walkers are resampled: an epoch of time, a band of levels, and how they came to be there."""

import math

import numpy as np

from mcmc_barriers.models.base import Model
from mcmc_barriers.results.records import Array

STAYED, CLIMBED = KINDS = range(2)
"""A walker was in its band when the epoch began, or has climbed into it since.

In frozen noise the first kind is trapped and the second is not, so their chances differ widely.
"""

_FEW_LEVELS, _MOST_BANDS = 24, 64
"""Up to the first, every level is a band. Past the second, the visits would cost more than they gain."""
_LEAST_NATS_FOR_A_BAND = 1.5
"""Each band costs every walker that enters it a reset of its energy, so it should be hard to climb."""
_NATS_FOR_A_RARER_LEVEL, _NATS_FOR_A_LIKELIER_LEVEL = 0.5, 0.15
"""Beyond what the prior says, since the energy may also make a level hard to climb."""
_EPOCH_RATIO = 2
"""Each epoch ends this many times later than the one before."""
_FIRST_EPOCH_SWEEPS = 1 / 8
"""Levels hardly change in less than this share of the steps that touch all of a state."""


def _band_of_levels(log_probs: Array) -> Array:
    """A band for each level, or for a few where there are many, so that bands are about equally hard to climb."""
    if len(log_probs) <= _FEW_LEVELS:
        return np.arange(len(log_probs))
    drops = -np.diff(log_probs)
    climbs = np.where(drops > 0, drops + _NATS_FOR_A_RARER_LEVEL, _NATS_FOR_A_LIKELIER_LEVEL)
    heights = np.append(0, np.cumsum(climbs))
    width = _LEAST_NATS_FOR_A_BAND
    if len(log_probs) > _MOST_BANDS:
        width = max(width, heights[-1] / (_MOST_BANDS - 1))
    return np.unique(heights // width, return_inverse=True)[1]


def _epoch_ends(steps: int, first: float) -> Array:
    count = max(0, math.floor(math.log(steps / first) / math.log(_EPOCH_RATIO)))
    earlier = np.ceil(steps / _EPOCH_RATIO ** np.arange(count, 0, -1)).astype(np.int64)
    return np.unique(np.append(earlier, steps))


class Bins:
    """The bands below the level with index `first`, which begins the target, and the epochs up to `steps`.

    The target counts as one more band, whose index is `bands`.
    """

    def __init__(self, model: Model, first: int, steps: int) -> None:
        levels = model.levels
        below = _band_of_levels(levels.log_probs[:first])
        self.bands = int(below.max(initial=-1)) + 1
        self.band_of_levels = np.append(below, np.full(len(levels) - first, self.bands))
        self.band_of_matches: Array = self.band_of_levels[levels.of_matches]
        self.ends = _epoch_ends(steps, max(1, _FIRST_EPOCH_SWEEPS * model.squared_norm))
        self.steps = steps

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of a table by epoch, band and kind."""
        return len(self.ends), self.bands, len(KINDS)

    def epoch(self, pass_index: int) -> int:
        """The epoch of a pass through the bands. Passes go on after the last one has begun."""
        return min(pass_index, len(self.ends) - 1)

    def goal(self, band: int, floor: int) -> Array:
        """For the engine: stop above this band, and at the band `floor` or below."""
        return np.where((self.band_of_matches > band) | (self.band_of_matches <= floor), -np.inf, np.inf)
