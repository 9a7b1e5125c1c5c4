"""Hardness criteria: the low-overlap likelihood norm LO, its Franz–Parisi form FP, and low degree LD.

From Bandeira, El Alaoui, Hopkins, Schramm, Wein and Zadik, "The Franz–Parisi Criterion and
Computational Trade-offs in High Dimensional Statistics". All are logarithms.
"""

import functools
import math
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.models.levels import SAME_OVERLAP, Levels, log_sum
from mcmc_barriers.results.records import Array

MOST_DEGREE = 10**7
_NEGLIGIBLE = 60.0
_TERMS_AT_ONCE = 2**20


@functools.lru_cache(maxsize=2)
def entry_degrees(levels: Levels) -> Array:
    """For each distinct |overlap|, the least D whose threshold reaches it: -log Pr(|s| ≥ it)."""
    degrees: Array = np.maximum(-np.logaddexp.accumulate(levels.by_size[1][::-1])[::-1], 0)
    degrees[0] = 0
    return degrees


def threshold_index(levels: Levels, D: Any) -> Any:
    """The index of δ(D) among the distinct |overlap|."""
    # The slack lets a D that is exactly the log of a tail, such as log 2, count as reaching it.
    return np.searchsorted(entry_degrees(levels), D * (1 + 1e-13), side="right") - 1


def log_terms(levels: Levels, squared_snr: float, count: int | None = None) -> Array:
    """log E[exp(squared_snr · s); |s| = each distinct size], for the first `count` sizes."""
    sizes, log_probs, has_negative = levels.by_size
    exponents = squared_snr * sizes[:count]
    if has_negative:
        exponents += np.log1p(np.exp(-2 * np.minimum(exponents, _NEGLIGIBLE))) - math.log(2)
    terms: Array = log_probs[:count] + exponents
    return terms


def overlap_threshold(model: Model, D: float) -> float:
    """δ(D): the largest attained |overlap| whose tail has probability at least exp(-D)."""
    levels = require_model(model).prior
    return float(levels.by_size[0][threshold_index(levels, arguments.real("D", D, 0))])


def log_lo(model: Model, delta: float) -> float:
    """log E[kernel; |s| ≤ delta]. At delta = 1 this is log(1 + χ²)."""
    levels = require_model(model).prior
    inside = np.abs(levels.overlaps) <= arguments.real("delta", delta, 0) * (1 + SAME_OVERLAP)
    return log_sum((levels.log_probs + model.log_kernel)[inside])


def log_fp(model: Model, D: float) -> float:
    """log FP(D), which is log LO at δ(D)."""
    return log_lo(model, overlap_threshold(model, D))


def log_ld(model: Model, D: float) -> float:
    """log LD(D): the log of the sum of snr^(2d) E[s^d] / d! over d ≤ D."""
    model = arguments.of_type("model", model, GaussianModel, "a Gaussian additive model")
    sizes, log_probs, has_negative = model.prior.by_size
    # Odd moments of a symmetric law vanish. Leaving them out keeps every term positive.
    stride = 2 if has_negative else 1
    highest = math.floor(arguments.real("D", D, 0, MOST_DEGREE) / stride) * stride
    x = model.snr**2 * sizes
    peaks = np.minimum(np.rint(x / stride) * stride, highest)
    largest = log_probs + xlogy(peaks, x) - gammaln(peaks + 1)
    kept = np.flatnonzero(largest > largest.max() - _NEGLIGIBLE)
    # Each level's terms fall off around its peak degree at least as fast as a Poisson law.
    reach = int(10 * math.sqrt(peaks[kept].max()) + 40) // stride * stride
    degrees = np.arange(
        max(0, int(peaks[kept].min()) - reach), min(highest, int(peaks[kept].max()) + reach) + 1, stride
    )
    log_factorials, sums = gammaln(degrees + 1), []
    for part in np.array_split(kept, min(len(kept), 1 + len(kept) * len(degrees) // _TERMS_AT_ONCE)):
        near = (degrees >= peaks[part[0]] - reach) & (degrees <= peaks[part[-1]] + reach)
        log_x = np.log(np.maximum(x[part, None], np.finfo(float).tiny))
        sums.append(log_sum(log_probs[part, None] + log_x * degrees[near] - log_factorials[near]))
    return log_sum(np.array(sums))
