"""What can be known in sparse regression: Reeves, Xu and Zadik, "The All-or-Nothing Phenomenon in Sparse
Linear Regression"."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, stdtr

from mcmc_barriers import arguments
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.models.regression import SparseRegression, require_regression
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, Result
from mcmc_barriers.theory.curves import Curves, require_grid
from mcmc_barriers.theory.regression_gap import low_degree_rate, scaling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NODES = 1500
_ERRORS = np.unique(np.concatenate([np.linspace(0, 1, 101), np.geomspace(1e-12, 0.01, 60)]))


def sample_threshold(model: SparseRegression) -> float:
    """The all-or-nothing threshold, n* = 2 k log(n/k) / log(1 + k/sigma²) samples.

    Parameters
    ----------
    model : SparseRegression
        Its `samples` play no part.

    Returns
    -------
    float

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> round(mb.sample_threshold(mb.SparseRegression(n=1000, k=10, samples=20, sigma=1.0)), 2)
    38.41
    """
    model = require_regression(model)
    return 2 * model.k * math.log(model.n / model.k) / math.log1p(model.k / model.sigma**2)


def _log_second_moment(model: SparseRegression, samples: float, null_scale: float | None) -> float:
    k, shared, noise = model.k, model.prior.levels, model.sigma**2
    variance = k + noise if null_scale is None else noise * arguments.real("null_scale", null_scale, 1e-100, 1e100) ** 2
    # The default's k + noise - k would lose a tiny noise.
    if (room := noise if null_scale is None else 2 * (variance - k) - noise) <= 0:
        return math.inf
    logs = math.log(variance) - np.log((room + (k - shared)) * (noise + (k - shared))) / 2
    return max(log_sum(model.prior.log_probs + samples * logs), 0.0)


def log_chi_square(model: SparseRegression, null_scale: float | None = None) -> float:
    """The χ² divergence of the planted law of (X, y) from the null, by Proposition 1 of Reeves, Xu and Zadik.

    Against the default null, 1 + χ² = E[(1 - ℓ/(k + sigma²))^(-samples)], where ℓ is the level of two prior draws.

    Parameters
    ----------
    model : SparseRegression
    null_scale : float, optional
        The null is y = null_scale · sigma · w. By default it has the planted variance, k + sigma².

    Returns
    -------
    float
        log(1 + χ²); inf where χ² is.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> model = mb.SparseRegression(n=4, k=1, samples=1, sigma=1.0)
    >>> round(mb.log_chi_square(model), 4)  # log(3/4 + 2/4)
    0.2231
    """
    return _log_second_moment(require_regression(model), model.samples, null_scale)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AllOrNothing(Result):
    """Proved limits at this number of samples. `least_error` is relative to the error of the prior's mean.

    `linear_test_error` is the exact sum of that test's two chances of error, against any null scale.
    """

    model: SparseRegression
    null_scale: float | None
    threshold: float
    log_chi_square: float
    most_total_variation: float
    least_error: float
    linear_test_error: float

    def __str__(self) -> str:
        theta, rate = scaling(self.model)
        most, hard = self.most_total_variation, low_degree_rate(theta)
        rows = [
            ("n*", f"{self.threshold:.4g} samples; this is {self.model.samples / self.threshold:.3g} times that"),
            ("log(1 + χ²)", f"{self.log_chi_square:.6g}"),
            ("total variation", f"≤ {most:.3g}, so any test's two errors sum to at least {1 - most:.3g}"),
            ("relative MSE", f"≥ {self.least_error:.3g} for any estimator"),
            ("linear test", f"its two errors sum to {self.linear_test_error:.3g}"),
            ("θ, R", f"{theta:.3g}, {rate:.3g}; as n grows, detection is low-degree hard below R = {hard:.3g}"),
        ]  # fmt: skip
        return text.sections(f"All or nothing for {self.model}", text.table(rows))

    def plot(self) -> "Figure":
        counts = np.unique(np.linspace(1, max(self.threshold, self.model.samples) + 1, 60).round())
        curves = {
            "least relative MSE": [_least_error(self.model, count, self.null_scale) for count in counts],
            "most total variation": [_most_variation(self.model, count, self.null_scale) for count in counts],
        }
        return Curves.of(f"{self.model}\nn* = {self.threshold:.4g}", "samples", "proved limit", counts, curves).plot()


def _most_variation(model: SparseRegression, samples: float, null_scale: float | None) -> float:
    return min(1.0, math.sqrt(2 * _log_second_moment(model, samples, null_scale)))


def _least_error(model: SparseRegression, samples: float, null_scale: float | None) -> float:
    """Lemma 2, with χ² for the relative entropy, at the best number of further samples."""
    further = np.unique(np.geomspace(1, 2 + 2 * sample_threshold(model), 200).round())
    rate = min(_log_second_moment(model, samples + more, null_scale) / more for more in further)
    error = model.k + math.expm1(-2 * rate) * (model.k + model.sigma**2)
    return max(0.0, error / (model.k * (1 - model.k / model.n)))


def all_or_nothing(model: SparseRegression, null_scale: float | None = None) -> AllOrNothing:
    """The threshold n*, and the limits on detection and on error that χ² proves at this number of samples.

    They are equation 5 and Lemma 2 of Reeves, Xu and Zadik.

    Parameters
    ----------
    model : SparseRegression
    null_scale : float, optional
        The null is y = null_scale · sigma · w. By default it has the planted variance, k + sigma².

    Returns
    -------
    AllOrNothing
        With `threshold`, `log_chi_square`, `most_total_variation`, `linear_test_error`, and `least_error`, which is
        relative to the error of the prior's mean.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> limits = mb.all_or_nothing(mb.SparseRegression(n=10**6, k=10, samples=20, sigma=1.0))
    >>> round(limits.threshold, 1), round(limits.least_error, 3)
    (96.0, 1.0)
    """
    threshold, explained = sample_threshold(model), model.k**2 / model.n
    separation = math.sqrt(model.samples * explained / (model.k + model.sigma**2 - explained))
    return AllOrNothing(
        model=model, null_scale=null_scale, threshold=threshold, log_chi_square=log_chi_square(model, null_scale),
        most_total_variation=_most_variation(model, model.samples, null_scale),
        least_error=_least_error(model, model.samples, null_scale),
        linear_test_error=0.5 + float(stdtr(model.samples, -separation)),
    )  # fmt: skip


def _scalar_channel(sparsity: float, strengths: Array) -> tuple[Array, Array]:
    """For one site seen at these signal-to-noise ratios: the information over the sparsity, and the relative error."""
    s, z = strengths[:, None], np.linspace(-12, 12, _NODES)
    weights = np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()
    # Both are means over a site that is planted, which keeps them accurate however rare those are.
    log_odds = math.log(sparsity) - math.log1p(-sparsity) + s / 2 + np.sqrt(s) * z
    odds = np.exp(np.clip(log_odds, -700, 700))
    equivocation = np.logaddexp(0, -log_odds) + np.log1p(odds) / odds
    return -equivocation @ weights, expit(-log_odds) @ weights / (1 - sparsity)


def replica_mmse(sparsity: float, snr: float, ratios: ArrayLike | None = None) -> Curves:
    """The replica-symmetric limit of a regression's MMSE as n grows, relative to the error of the prior's mean.

    This is the curve of Figure 2 of Reeves, Xu and Zadik.

    Parameters
    ----------
    sparsity : float
        k/n.
    snr : float
        k/sigma².
    ratios : list of float, optional
        Values of samples / n*; from 0 to 2 by default.

    Returns
    -------
    Curves
        "MMSE", and "message passing", which is the error at which that algorithm stops.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> mb.replica_mmse(sparsity=1e-4, snr=10, ratios=[0.5, 1.5])["MMSE"].round(2).tolist()
    [1.0, 0.0]
    """
    sparsity, snr = arguments.real("sparsity", sparsity, 1e-200, 0.999), arguments.real("snr", snr, 1e-6, 1e9)
    ratios = require_grid("ratios", np.linspace(0, 2, 101) if ratios is None else ratios, 0, 1e6)
    loads, found = ratios * 2 * -math.log(sparsity) / math.log1p(snr), []

    def strengths(load: float, errors: Array) -> Array:
        return np.asarray(load / (1 / snr + (1 - sparsity) * errors))

    def fixed_point(load: float, low: float, high: float) -> float:
        from scipy.optimize import brentq

        return float(
            brentq(
                lambda error: _scalar_channel(sparsity, strengths(load, np.array([error])))[1][0] - error,
                low,
                high,
                xtol=1e-14,
            )
        )

    errors = np.append(_ERRORS, 1.01)
    for load in loads:
        rising = np.append(True, _scalar_channel(sparsity, strengths(load, errors[1:]))[1] > errors[1:])
        stable = np.array([fixed_point(load, *errors[at : at + 2]) for at in np.flatnonzero(rising[:-1] & ~rising[1:])])
        lost = snr * (1 - sparsity) * stable
        potential = _scalar_channel(sparsity, strengths(load, stable))[0] + load / 2 * (
            np.log1p(lost) - lost / (1 + lost)
        )
        found.append(np.minimum([stable[potential.argmin()], stable[-1]], 1))
    curves = dict(zip(("MMSE", "message passing"), np.transpose(found), strict=True))
    return Curves.of(
        f"Replica-symmetric error, k/n = {sparsity:g}, k/σ² = {snr:g}", "samples / n*", "relative MSE", ratios, curves
    )
