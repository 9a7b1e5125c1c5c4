"""The worked examples of Bandeira et al.: spiked Wigner, and the Boolean problems that FP misjudges."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, xlogy

from mcmc_barriers import arguments
from mcmc_barriers.models.base import MOST_SITES
from mcmc_barriers.models.levels import log_sum, spin_levels
from mcmc_barriers.theory.curves import Curves, require_grid
from mcmc_barriers.theory.kernels import OverlapKernel
from mcmc_barriers.theory.series import Series

_BIAS = 0.9
_DEGREES = np.append(0, np.geomspace(0.5, 2e7, 400))


def wigner_potential(rho: float, snr: float, x: ArrayLike | None = None) -> Curves:
    """The annealed potential, for each site, of the spiked Wigner model with a sparse Rademacher prior.

    This is equation 9 of Bandeira et al.: φ(x) is (snr x)² / (2 rho²) plus the limit of log Pr(<u, v> = n x) / n,
    for two draws u and v from the prior.

    Parameters
    ----------
    rho : float
        The share of sites that are ±1; the rest are zero.
    snr : float
        On the physics scale, with its threshold at 1.
    x : list of float, optional
        Values of <u, v>/n; from -1 to 1 by default.

    Returns
    -------
    Curves
        `values` is φ at each of `x`.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> mb.wigner_potential(rho=1, snr=1, x=[1]).values.round(4).tolist()  # 1/2 - log 2
    [-0.1931]
    """
    rho, snr = arguments.real("rho", rho, 1e-100, 1), arguments.real("snr", snr, 0, 1e9)
    x, both = require_grid("x", np.linspace(-1, 1, 401) if x is None else x, -1, 1), rho**2
    # The best share of zero products solves a quadratic.
    spread = (1 - both) + np.sqrt((x * (1 - both)) ** 2 + both**2 * (1 - x**2))
    zero = (1 - x**2) * (1 - both) / np.maximum(spread, np.finfo(float).tiny)
    entropy = entr(zero) + sum(entr(np.maximum(1 - zero + side * x, 0) / 2) for side in (1, -1))
    values = entropy + (1 - zero) * math.log(both / 2) + xlogy(zero, 1 - both) + (snr * x) ** 2 / (2 * both)
    return Curves.of(f"Spiked Wigner, ρ = {rho:g}, λ = {snr:g}", "overlap x", "annealed potential φ", x, {"φ": values})


def biased_signs(n: int, eps: float, delta: float) -> OverlapKernel:
    """An easy problem that FP calls hard: section 4.2.1 of Bandeira et al.

    The data are n signs with means ±eps, against fair signs. Their sum is a good test once n eps² delta² is
    large, while FP stays small if eps² is well above delta².

    Parameters
    ----------
    n : int
        The number of signs.
    eps : float
        The size of each sign's mean.
    delta : float
        Each mean is positive with chance (1 + delta)/2.

    Returns
    -------
    OverlapKernel

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> problem = mb.biased_signs(n=100_000, eps=0.3, delta=0.1)
    >>> round(mb.log_ld(problem, D=1), 2), mb.log_fp(problem, D=1) < 0  # LD(1) = 1 + n eps² delta²
    (4.51, True)
    """
    n = arguments.whole("n", n, 2, MOST_SITES)
    eps, delta = arguments.real("eps", eps, 1e-100, 1), arguments.real("delta", delta, 0, 1)
    agree = np.arange(n + 1)
    log_probs = spin_levels(n, 1).log_probs + xlogy(agree, 1 + delta**2) + xlogy(n - agree, 1 - delta**2)
    return OverlapKernel(
        (2 * agree - n) / n, log_probs - log_sum(log_probs), xlogy(agree, 1 + eps**2) + xlogy(n - agree, 1 - eps**2),
        name=f"biased_signs(n={n}, eps={eps:g}, delta={delta:g})",
        series=Series(np.zeros(1), np.array([(eps * delta) ** 2]), np.array([n])),
    )  # fmt: skip


def dense_and_sparse(n: int, delta: float, c: float = 0.9) -> OverlapKernel:
    """A denser and a sparser planted subgraph, which FP calls hard: section 4.2.2 of Bandeira et al.

    As in Claim 4.8, the overlap measures how untypical a pair of signals is: it is the least r for
    which the number of vertices of each kind is within Bernstein's bound at exp(-r). With the inner
    product as the overlap, FP would not be small.

    Parameters
    ----------
    n : int
        The number of vertices.
    delta : float
        The share of them in the denser subgraph.
    c : float, default 0.9
        The sparser one has the share c · delta.

    Returns
    -------
    OverlapKernel
        Its δ and FP are upper bounds, and its LD is a lower bound: the value at degree 1.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> problem = mb.dense_and_sparse(n=10**6, delta=0.25)
    >>> round(mb.log_ld(problem, D=1), 1), mb.log_fp(problem, D=1) < 0
    (17.9, True)
    """
    n, delta = arguments.whole("n", n, 2, 10**12), arguments.real("delta", delta, 0, 1)
    c = arguments.real("c", c, 0, 1 / max(delta, 1e-100))
    # A vertex is in the first set only, the second only, or both, under each of two signals.
    chances = np.array([delta * (1 - c * delta), c * delta * (1 - delta), c * delta**2])
    signs = np.array([[1, 0, 1], [0, -1, -1], [1, -1, 0]])
    products, means = np.kron(signs, signs), n * np.kron(chances, chances)
    radii = np.append(_DEGREES[1:], np.finfo(float).max ** 0.25)[:, None] + math.log(2 * len(means))
    spread = np.sqrt(2 * means * radii)

    def edges(counts: np.ndarray, kind: np.ndarray) -> np.ndarray:
        return np.asarray(np.einsum("ri,ij,rj->r", counts, kind, counts) / 2)

    agreeing = edges(np.minimum(means + spread + 2 * radii / 3, n), products > 0)
    clashing = edges(np.maximum(means - spread - 1, 0), products < 0)
    log_probs = np.append(np.log(-np.expm1(-np.diff(_DEGREES))), 0) - _DEGREES
    # Each entry stands for all the pairs within its radius, so it carries their whole chance.
    log_kernel = agreeing * math.log1p(_BIAS**2) + clashing * math.log1p(-(_BIAS**2)) - log_probs
    first_degree = math.comb(n, 2) * (_BIAS * (1 - c**2) * delta**2) ** 2
    return OverlapKernel(
        radii[:, 0], log_probs, log_kernel, name=f"dense_and_sparse(n={n}, delta={delta:g}, c={c:g})",
        series=Series(np.zeros(1), np.array([first_degree]), np.ones(1)),
        caveat="δ and FP are upper bounds, and LD is a lower bound: its value at degree 1.",
    )  # fmt: skip
