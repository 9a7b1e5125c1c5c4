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
    """Equation 9: the annealed potential, for each site, of the spiked Wigner model with a sparse Rademacher prior.

    `rho` is the share of sites that are not zero, and `snr` is on the physics scale, with its threshold at 1.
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
    """Section 4.2.1: n signs with means ±eps, each positive with chance (1 + delta)/2, against fair signs.

    Their sum is a good test once n eps² delta² is large, while FP stays small if eps² is well above delta².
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
    """Section 4.2.2: a denser and a sparser subgraph, on shares delta and c · delta of the vertices.

    As in Claim 4.8, the overlap measures how untypical a pair of signals is: it is the least r for
    which the number of vertices of each kind is within Bernstein's bound at exp(-r). With the inner
    product as the overlap, FP would not be small. Only bounds on the criteria are known.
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
