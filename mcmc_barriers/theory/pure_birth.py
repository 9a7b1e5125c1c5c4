"""The time that a chain which only ever climbs takes to pass its last level."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.results.records import Array

MOST_EXACT = 1000
"""The exact law squares a matrix over the levels some twenty times, which at this size takes about a second."""
_NEGLIGIBLE_START = 1e-9
"""The lowest starts, up to this chance, are moved up to the next level. No value rises by a larger share."""
_CERTAIN = 1e-17
_CHERNOFF_DECAYS = np.geomspace(0.1, 300, 36)
"""In units of one over the time's standard deviation. They span chances from 1 to below the range of a float."""


class PureBirth:
    """`climbs` is the chance of a step up from each level. `start` has one more entry, for being past them all.

    Above `MOST_EXACT` levels, Chernoff's bound stands in for the law. The time is then so concentrated
    that its median comes out only about one standard deviation early.
    """

    def __init__(self, climbs: Array, start: Array) -> None:
        lowest = int(np.searchsorted(np.cumsum(start), _NEGLIGIBLE_START))
        self._climbs = np.minimum(climbs[lowest:], 1)
        self._start = np.append(start[: lowest + 1].sum(), start[lowest + 1 :])

    def _doublings(self) -> Iterator[Array]:
        """The transition matrices for 1, 2, 4, ... steps, until arrival is certain."""
        with np.errstate(divide="ignore"):
            log_stays = np.append(np.log1p(-self._climbs), 0)
        matrix = np.diag(self._climbs, 1)
        while True:
            # Squaring 1 - climb would lose the digits of a small climb.
            np.fill_diagonal(matrix, np.exp(log_stays))
            yield matrix
            if matrix[0, :-1].sum() < _CERTAIN:
                return
            matrix = matrix @ matrix
            log_stays = 2 * log_stays

    @cached_property
    def _transform(self) -> tuple[Array, Array]:
        """Rates θ, and log E exp(-θ τ) at each."""
        crossed = np.cumsum(self._start[:-1])
        decays = _CHERNOFF_DECAYS / math.sqrt((crossed / self._climbs**2).sum())
        starts = np.flatnonzero(self._start)
        log_start = np.log(self._start[starts])
        transform = []
        for decay in decays:
            each_level = np.append(-np.log1p(math.expm1(decay) / self._climbs), 0)
            onward = np.cumsum(each_level[::-1])[::-1]
            transform.append(log_sum(log_start + onward[starts]))
        return decays, np.array(transform)

    def cdf(self, steps: Array) -> Array:
        """Pr(τ ≤ t) at whole numbers of steps, given as floats."""
        if len(self._climbs) > MOST_EXACT:
            decays, transform = self._transform
            return np.asarray(np.exp(np.minimum((steps[:, None] * decays + transform).min(axis=1), 0)))
        laws = np.tile(self._start, (len(steps), 1))
        left = steps
        for matrix in self._doublings():
            left, odd = np.divmod(left, 2)
            laws[odd > 0] = laws[odd > 0] @ matrix
            if not left.any():
                break
        return np.where(left > 0, 1.0, laws[:, -1])

    def median(self) -> int:
        """The least t at which `cdf` reaches 1/2."""
        if len(self._climbs) > MOST_EXACT:
            decays, transform = self._transform
            return max(math.ceil(((math.log(0.5) - transform) / decays).max()), 0)
        if self._start[-1] >= 0.5:
            return 0
        matrices = []
        for matrix in self._doublings():
            if self._start @ matrix[:, -1] >= 0.5:
                break
            matrices.append(matrix)
        law, steps = self._start, 0
        for power, matrix in reversed(list(enumerate(matrices))):
            if (later := law @ matrix)[-1] < 0.5:
                law, steps = later, steps + 2**power
        return steps + 1
