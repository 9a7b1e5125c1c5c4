"""Truncated power series with positive terms, in logarithms."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, gammaln

from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.results.records import Array, Record, array

_NEGLIGIBLE = 60.0
_TERMS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Series(Record):
    """The weighted sum over entries of a function of z, whose j-th term has degree j · `degree`.

    With `counts` of None it is exp(x z). Otherwise it is (1 + x z)^count for a positive `sign`, and
    (1 - x z)^(-count) for a negative one.
    """

    log_weights: Array = array("entry")
    x: Array = array("entry")
    counts: Array | None = array("entry", default=None)
    sign: int = 1
    degree: int = 1

    def _log_terms(self, entries: Array, powers: Array) -> Array:
        logs = self.log_weights[entries] + powers * np.log(np.maximum(self.x[entries], np.finfo(float).tiny))
        if self.counts is None:
            return np.asarray(logs - gammaln(powers + 1))
        top = self.counts[entries] + (powers - 1) * (self.sign < 0)
        choices = -np.log1p(top) - betaln(np.maximum(top - powers, 0) + 1, powers + 1)
        return np.where(powers <= top, logs + choices, -np.inf)

    def _log_totals(self, entries: Array, stride: int, first: int) -> Array:
        """Where the truncation leaves out nothing that counts."""
        x, logs = self.x[entries], self.log_weights[entries]
        if self.counts is not None:
            return np.asarray(logs + self.sign * self.counts[entries] * np.log1p(self.sign * x))
        with np.errstate(divide="ignore"):
            share = 1.0 if stride == 1 else (np.expm1(-2 * x) * (-1) ** first + 2 * (1 - first)) / 2
            return np.asarray(logs + x + np.log(share))

    def log_sum(self, highest: float, stride: int = 1, first: int = 0) -> float:
        """The terms up to this degree, at z = 1. For an exponential, a stride of 2 keeps the parity of `first`."""
        last = first + (math.floor(highest / self.degree) - first) // stride * stride
        if last < first or not (self.log_weights > -np.inf).any():
            return -math.inf
        # The terms are those of a Poisson, binomial or negative binomial law, so only some near a peak count.
        spread = np.ones(len(self.x)) if self.counts is None else 1 / (1 + self.sign * self.x)
        means = self.x if self.counts is None else (self.counts - (self.sign < 0)) * self.x * spread
        peaks = np.clip(first + np.rint((means - first) / stride) * stride, first, last)
        largest = self._log_terms(np.arange(len(peaks)), peaks)
        kept = np.flatnonzero(largest > largest.max() - _NEGLIGIBLE)
        widths = 10 * np.sqrt(peaks[kept] * spread[kept]) + _NEGLIGIBLE * np.maximum(spread[kept], 1)
        whole = peaks[kept] + widths < last
        kept, widths, sums = kept[~whole], widths[~whole], [log_sum(self._log_totals(kept[whole], stride, first))]
        if not len(kept):
            return sums[0]
        reach = int(min(widths.max(), last)) // stride + 1
        offsets = stride * np.arange(-reach, reach + 1)
        for part in np.array_split(kept, min(len(kept), 1 + len(kept) * len(offsets) // _TERMS_AT_ONCE)):
            powers = peaks[part, None] + offsets
            inside = (powers >= first) & (powers <= last)
            sums.append(log_sum(self._log_terms(np.broadcast_to(part[:, None], powers.shape)[inside], powers[inside])))
        return log_sum(np.array(sums))
