"""The theorems that turn FP into LD and back, with both of their sides, and the bound on times from LD."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.regression import SparseRegression
from mcmc_barriers.models.subgraph import PlantedSubgraph
from mcmc_barriers.results.records import Record
from mcmc_barriers.theory.criteria import MOST_DEGREE, log_fp, log_ld
from mcmc_barriers.theory.franz_parisi import FPBound, fp_bound, promise, tilted_strength
from mcmc_barriers.theory.kernels import OverlapKernel, Problem, at_strength, kernel_of
from mcmc_barriers.theory.series import Series


@dataclass(frozen=True, repr=False)
class Inequality(Record):
    """The logs of the two sides of left ≤ right. `promised` says whether the theorem is known to cover this case."""

    name: str
    statement: str
    log_left: float
    log_right: float
    promised: bool
    note: str = ""

    @property
    def holds(self) -> bool:
        """To within the rounding of the two sums."""
        return self.log_left <= self.log_right + 1e-9 * max(1, abs(self.log_right))

    def _derived(self) -> dict[str, bool]:
        return {"holds": self.holds}

    def __repr__(self) -> str:
        sides = f"{self.log_left:.6g} {'≤' if self.holds else '>'} {self.log_right:.6g}"
        return f"{self.name}, {self.statement}: in logs, {sides}." + f" {self.note}" * bool(self.note)

    __str__ = __repr__


def _degree(D: int, parity: int | None) -> int:
    D = arguments.whole("D", D, 0 if parity is None else 2 - parity, MOST_DEGREE)
    if parity not in (None, D % 2):
        raise ValueError(f"D must be {'odd' if parity else 'even'} for this theorem, not {D}")
    return D


def _require_eps(eps: float, most: float) -> float:
    if not 0 < (eps := arguments.real("eps", eps)) < most:
        raise ValueError(f"eps must lie strictly between 0 and {most:g}, not {eps}")
    return eps


def fp_implies_ld(model: Problem, D: int) -> Inequality:
    """Both sides of LD(D) ≤ FP(D') + exp(-D), at the raised degree D' that Bandeira et al. give.

    This is their Theorem 2.4 for Gaussian models, where D' = D (2 + log(1 + snr² M)), and Theorem 3.7 for
    regression and subgraphs. M is the largest squared norm of a signal, for which the largest |overlap| is taken.

    Parameters
    ----------
    model : Model or OverlapKernel
    D : int
        The degree of LD. It must be odd for a Gaussian model.

    Returns
    -------
    Inequality
        With `log_left`, `log_right`, `holds`, and `promised`, which says whether the theorem covers this case.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> theorem = mb.fp_implies_ld(mb.SparsePCA(n=1000, k=10, snr=3.0), D=3)
    >>> theorem.statement, theorem.holds
    ('LD(3) ≤ FP(12.908) + exp(-3)', True)
    """
    kernel = kernel_of(model)
    if kernel.snr is not None:
        name, D = "Theorem 2.4", _degree(D, 1)
        raised = D * (2 + math.log1p(kernel.snr**2 * kernel.by_size[0][-1]))
    elif (
        isinstance(model, SparseRegression | PlantedSubgraph)
        and (series := kernel.series)
        and series.counts is not None
    ):
        name, D = "Theorem 3.7", _degree(D, None)
        raised = D + replace(series, log_weights=np.zeros(1), x=series.x[-1:], counts=series.counts[-1:]).log_sum(D)
    else:
        raise ValueError(f"no theorem leads from FP to LD for {kernel}")
    right = float(np.logaddexp(log_fp(kernel, raised), -D))
    return Inequality(name, f"LD({D}) ≤ FP({raised:.5g}) + exp(-{D})", log_ld(kernel, D), right, True)


def _gaussian(model: Problem) -> tuple[OverlapKernel, float]:
    if (kernel := kernel_of(model)).snr is None:
        raise ValueError(f"this is proved for Gaussian additive models only, not for {kernel}")
    return kernel, kernel.snr


def _log_remainder(log_norm: float, D: int, snr: float, eps: float) -> float:
    """A proved bound on FP(D, snr) - LD(D, (1 + eps) snr), from that LD alone.

    LD limits δ(D) through its term of degree D. Within that limit, the remainder is the most by which
    exp(snr² s) exceeds the truncated exponential at the stronger signal.
    """
    ratio = (1 + eps) ** -2
    reach = math.exp(min((log_norm + D + math.lgamma(D + 1)) / D, 600))
    truncated = Series(np.zeros(1), np.array([reach])).log_sum(D)
    above = ratio * reach + math.log(-math.expm1(truncated - ratio * reach)) if truncated < ratio * reach else -math.inf
    below = math.log1p(-ratio) + ratio / (1 - ratio) * math.log(ratio)
    return max(above, below) if snr else -math.inf


def ld_implies_fp(model: Problem, D: int, eps: float = 0.25) -> Inequality:
    """Both sides of FP(D, snr) ≤ LD(D, (1 + eps) snr) + eps, which is Theorem 2.5 of Bandeira et al.

    The paper never gives the least degree D₀ that it needs, so the steps of its proof are checked instead.

    Parameters
    ----------
    model : Model or OverlapKernel
        It must be Gaussian additive.
    D : int
        An even degree.
    eps : float, default 0.25
        Strictly between 0 and 1.

    Returns
    -------
    Inequality
        With `log_left`, `log_right`, `holds`, and `promised`, which says whether the theorem covers this case.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> theorem = mb.ld_implies_fp(mb.SparsePCA(n=1000, k=10, snr=3.0), D=20)
    >>> theorem.holds, theorem.promised
    (True, True)
    """
    (kernel, snr), D, eps = _gaussian(model), _degree(D, 0), _require_eps(eps, 1)
    norm = log_ld(at_strength(kernel, (1 + eps) * snr), D)
    premise = norm <= D * math.log1p(eps) - 1 - math.log(D)
    promised = premise and _log_remainder(norm, D, snr, eps) <= math.log(eps)
    note = (
        "" if promised else "D may be under the theorem's D₀." if premise else "The theorem's premise on LD fails here."
    )
    statement = f"FP({D}, λ) ≤ LD({D}, {1 + eps:g}λ) + {eps:g}"
    return Inequality(
        "Theorem 2.5", statement, log_fp(kernel, D), float(np.logaddexp(norm, math.log(eps))), promised, note
    )


class LDBound(FPBound):
    """The FP bound, with FP replaced by what LD proves about it."""

    name = "LD bound"


def ld_bound(model: Model, chain: Sampler, degree: int, eps: float = 0.25) -> LDBound:
    """The FP bound on a hitting time, with FP replaced by the upper limit that LD proves for it.

    This is Corollary 2.18 of Bandeira et al., with explicit steps in place of its constant.

    Parameters
    ----------
    model, chain
        For any but a Gaussian additive model with k_chain = k, and a chain at one temperature, `applies` is false.
    degree : int
        Even and at least 4. It is D + log 2, for the D of `fp_bound`.
    eps : float, default 0.25
        Strictly between 0 and 1/2.

    Returns
    -------
    LDBound
        With the fields of the result of `fp_bound`.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> model = mb.SparsePCA(n=10**6, k=1000, snr=5.0)
    >>> bound = mb.ld_bound(model, mb.Metropolis(5.0), degree=100)
    >>> bound.applies, round(bound.log_steps, 1)
    (True, 11.3)
    """
    degree, eps = _degree(arguments.whole("degree", degree, 4), 0), _require_eps(eps, 0.5)
    direct = fp_bound(model, chain, degree - math.log(2), eps)
    bound = LDBound(**{field.name: getattr(direct, field.name) for field in fields(direct)})
    if not direct.covered or math.isinf(direct.log_steps):
        return bound
    snr = math.sqrt(tilted_strength(model, chain.local, eps))
    norm = log_ld(at_strength(kernel_of(model), (1 + eps) * snr), degree)
    log_most = float(np.logaddexp(norm, _log_remainder(norm, degree, snr, eps)))
    log_steps = direct.log_steps - (1 - 2 * eps) * (log_most - log_fp(at_strength(kernel_of(model), snr), degree))
    reason = f"log LD = {norm:.4g} gives log FP ≤ {log_most:.4g}, and so {promise(log_steps, direct.D, eps)}"
    return replace(
        bound, log_steps=log_steps, log_barrier=-log_steps - eps * direct.D / 2,
        vacuous=direct.vacuous or log_steps <= 0,
        reason=reason if direct.applies and direct.delta < 1 else direct.reason,
    )  # fmt: skip
