"""What is hard to compute in sparse regression: sections 3.2 and 6 of Bandeira et al."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from mcmc_barriers import arguments
from mcmc_barriers.models.levels import SAME_OVERLAP, log_sum
from mcmc_barriers.models.regression import SparseRegression, require_regression
from mcmc_barriers.theory.curves import Curves, require_grid


def scaling(model: SparseRegression) -> tuple[float, float]:
    """θ and R, where k = n^θ and samples = R k log(n/k)."""
    return math.log(model.k) / math.log(model.n), model.samples / (model.k * math.log(model.n / model.k))


def low_degree_rate(theta: ArrayLike) -> Any:
    """The rate R_LD(θ) below which detection in sparse regression is low-degree hard: Theorem 3.10 of Bandeira et al.

    With k = n^θ and samples = R k log(n/k), it is 2 (1 - √θ)/(1 + √θ) for θ < 1/4, then (1 - 2θ)/(1 - θ) up to
    θ = 1/2, and zero beyond.

    Parameters
    ----------
    theta : float or list of float
        From 0 to 1.

    Returns
    -------
    float or array

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> mb.low_degree_rate([0.04, 0.4, 0.6]).round(3).tolist()
    [1.333, 0.333, 0.0]
    """
    grid = require_grid("theta", np.atleast_1d(theta), 0, 1)
    root, middle = np.sqrt(grid), np.minimum(grid, 0.5)
    rates = np.where(grid < 0.25, 2 * (1 - root) / (1 + root), (1 - 2 * middle) / (1 - middle))
    return rates if np.ndim(theta) else float(rates[0])


def regression_phases() -> Curves:
    """The rates R above which each task of sparse regression has a fast algorithm, as n grows.

    Here k = n^θ and samples = R k log(n/k). Detection needs `low_degree_rate`, approximate recovery 2, and exact
    recovery 2/(1 - θ). All are possible at any R > 0 once sigma² = o(k).

    Returns
    -------
    Curves
        The three rates against θ.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> phases = mb.regression_phases()
    >>> float(phases.x[-1]), phases.rows[:, -1].round(3).tolist()
    (0.6, [0.0, 2.0, 5.0])
    """
    theta = np.linspace(0, 0.6, 121)
    curves = {
        "detection, R_LD: low-degree hard below": low_degree_rate(theta),
        "approximate recovery, by thresholding": np.full(len(theta), 2.0),
        "exact recovery, by the lasso": 2 / (1 - theta),
    }
    return Curves.of("Sparse regression as n grows", "θ = log k / log n", "R = samples / (k log(n/k))", theta, curves)


def log_conditioned_lo(model: SparseRegression, delta: float) -> float:
    """Bound LO(delta) once the planted law is conditioned on a good event: Proposition 6.8 of Bandeira et al.

    Each level takes the least eps and the largest q that the proposition allows, and Lemma 6.4 gives the
    event's chance.

    Parameters
    ----------
    model : SparseRegression
        It needs k ≥ 3 and sigma² < k.
    delta : float
        The largest overlap to include, under 1.

    Returns
    -------
    float
        An upper bound on log LO(delta).

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> model = mb.SparseRegression(n=2000, k=10, samples=100, sigma=1.0)
    >>> round(mb.log_conditioned_lo(model, delta=0.2), 2)
    19.21
    """
    model, delta = require_regression(model), arguments.real("delta", delta, 0)
    k, samples, inside = model.k, model.samples, model.prior.overlaps <= delta * (1 + SAME_OVERLAP)
    if k < 3 or model.sigma**2 >= k or inside[-1]:
        raise ValueError(
            f"Proposition 6.8 needs k ≥ 3, sigma² < k and delta < 1, but got {model} and delta = {delta:g}"
        )
    shared = model.prior.levels[inside]
    eps = np.maximum(shared, model.sigma**2) / k
    tail = shared * math.log(2) + gammaln(k + 1) - gammaln(shared + 1) - gammaln(k - shared + 1) + math.log(math.log(k))
    room = (1 - eps) ** 2 * np.sqrt(shared / k) - (np.sqrt(2 * samples * tail) + 10 * tail) / samples
    room = np.where((shared >= 1) & (shared <= k / 2), np.maximum(room, 0), 0)
    linear, quadratic = np.sqrt(2 * (1 + 3 * eps)) / (1 - eps), 10 / (1 - eps) ** 1.5
    q = 2 * room / (linear + np.sqrt(linear**2 + 4 * quadratic * room))
    return log_sum(model.prior.log_probs[inside] + samples * (shared / (k - shared) - q**2)) - 2 * math.log1p(
        -1 / math.log(k)
    )
