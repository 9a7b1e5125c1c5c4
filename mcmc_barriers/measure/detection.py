"""The papers' tests of whether a regression has a signal, and the thresholding estimator of that signal."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import bdtrc, ndtr

from mcmc_barriers import arguments
from mcmc_barriers.measure.searching import search
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.regression import SparseRegression, require_regression
from mcmc_barriers.results.records import Array, Record


@dataclass(frozen=True, repr=False)
class Decision(Record):
    """`planted` is the test's answer, or None if it has none. The null's chance of the result is at most `p_value`."""

    test: str
    statistic: float
    planted: bool | None
    p_value: float
    note: str

    def __repr__(self) -> str:
        answer = {True: "planted", False: "null", None: "undecided"}[self.planted]
        return f"{self.test}: {answer}; statistic {self.statistic:.6g}, p ≤ {self.p_value:.3g} ({self.note})"

    __str__ = __repr__


def _regression(instance: Instance) -> SparseRegression:
    return require_regression(arguments.of_type("instance", instance, Instance, "an instance of a regression").model)


def _scores(instance: Instance) -> tuple[SparseRegression, Array, float]:
    """<X_j, y> / |y|, which are independent standard Gaussians under the null, and about their mean if planted."""
    model = _regression(instance)
    design, response = instance.data
    if not response.any():
        raise ValueError("y is all zeros")
    return model, response @ design / np.linalg.norm(response), math.sqrt(model.samples / (model.k + model.sigma**2))


def linear_test(instance: Instance) -> Decision:
    """Appendix C of Reeves et al.: planted if <y, X 1> is not negative. The statistic is in standard deviations."""
    model, scores, _ = _scores(instance)
    statistic = float(scores.sum() / math.sqrt(model.n))
    return Decision("linear test", statistic, statistic >= 0, float(ndtr(-statistic)), "planted from 0 up")


def counting_test(instance: Instance, threshold: float | None = None, level: float = 0.05) -> Decision:
    """Section 6.2 of Bandeira et al.: count the columns whose score reaches a threshold.

    It answers planted if the null would give so many with a chance of at most `level`. The default
    threshold sets the two laws of the count furthest apart, as the paper's does when n is large.
    """
    (model, scores, mean), level = _scores(instance), arguments.real("level", level, 0, 1)
    trials = np.linspace(0, mean + 6, 600)
    null, planted = model.n * ndtr(-trials), (model.n - model.k) * ndtr(-trials) + model.k * ndtr(mean - trials)
    best = float(trials[(np.sqrt(planted) - np.sqrt(null)).argmax()])
    threshold = best if threshold is None else arguments.real("threshold", threshold)
    count = int((scores >= threshold).sum())
    chance = float(bdtrc(count - 1, model.n, ndtr(-threshold)))
    return Decision(
        "counting test", count, chance <= level, chance, f"scores from {threshold:.4g} up, at level {level:g}"
    )


def threshold_estimator(instance: Instance, threshold: float | None = None) -> Array:
    """Theorem 6.15 of Bandeira et al.: ones at the columns whose score reaches a threshold; not always k of them.

    By default it is the score at which a column is as likely to be planted as not.
    """
    model, scores, mean = _scores(instance)
    even = mean / 2 + math.log((model.n - model.k) / model.k) / mean
    return np.asarray(scores >= (even if threshold is None else arguments.real("threshold", threshold)), np.int64)


def _null_chance_of_residual(model: SparseRegression, residual: float, response: float) -> float:
    """An upper limit on the null's chance of a least |y - X x|² this small, given |y|².

    Each support's is k times a noncentral chi-square, so this is Chernoff's bound times the number of supports.
    """
    low, shift, samples = max(residual, 1e-100) / model.k, response / model.k, model.samples
    tilt = max((samples + math.sqrt(samples**2 + 4 * low * shift)) / (2 * low), 1)
    return math.exp(min(model.log_states + ((tilt - 1) * (low - shift / tilt) - samples * math.log(tilt)) / 2, 0))


def residual_ratio_test(instance: Instance, alpha: float = 0.5, **options: Any) -> Decision:
    """Theorem 5 of Reeves et al.: planted if the least |y - X x|² / |y|² is under a threshold.

    The options go to `search`. The test is undecided if that is not exact and finds no such state, and
    with fewer samples than the theorem's condition (20), where noise alone can pass the threshold.
    """
    model, alpha = _regression(instance), arguments.real("alpha", alpha, 0, 1)
    if model.k_chain:
        instance = (model := replace(model, k_chain=None)).observe(instance.data)
    gain, response = 1 + model.k / model.sigma**2, float(instance.data[1] @ instance.data[1])
    if not response:
        raise ValueError("y is all zeros")
    found = search(instance, **options)
    residual, threshold = 2 * model.sigma**2 * found.energy, 1 / ((1 - alpha / 2) * gain)
    planted = True if residual < threshold * response else False if found.exact else None
    note = f"planted under {threshold:.4g}; by {found.method}"
    if (1 - alpha) * gain <= 1:
        planted, note = None, f"at this k and sigma the theorem needs alpha under {1 - 1 / gain:.3g}"
    elif model.samples < (needed := 2 * model.log_states / math.log((1 - alpha) * gain)):
        planted, note = None, f"at this alpha the theorem needs {math.ceil(needed):,} samples"
    chance = _null_chance_of_residual(model, residual, response)
    return Decision("residual-ratio test", residual / response, planted, chance, note)
