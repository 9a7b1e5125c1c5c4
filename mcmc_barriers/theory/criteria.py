"""Hardness criteria: the low-overlap likelihood norm LO, its Franz–Parisi form FP, and low degree LD.

From Bandeira, El Alaoui, Hopkins, Schramm, Wein and Zadik, "The Franz–Parisi Criterion and
Computational Trade-offs in High Dimensional Statistics". All are logarithms.
"""

import functools
import math
from typing import Any

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.models.levels import SAME_OVERLAP, Levels, log_sum
from mcmc_barriers.results.records import Array
from mcmc_barriers.theory.kernels import OverlapKernel, Problem, at_strength, kernel_of, strength_range
from mcmc_barriers.theory.series import Series

MOST_DEGREE = 10**7


@functools.lru_cache(maxsize=2)
def entry_degrees(law: Levels | OverlapKernel) -> Array:
    """For each distinct |overlap|, the least D whose threshold reaches it: -log Pr(|s| ≥ it)."""
    degrees: Array = np.maximum(-np.logaddexp.accumulate(law.by_size[1][::-1])[::-1], 0)
    degrees[0] = 0
    return degrees


def threshold_index(law: Levels | OverlapKernel, D: Any) -> Any:
    """The index of δ(D) among the distinct |overlap|."""
    # The slack lets a D that is exactly the log of a tail, such as log 2, count as reaching it.
    return np.searchsorted(entry_degrees(law), D * (1 + 1e-13), side="right") - 1


def overlap_threshold(model: Problem, D: float) -> float:
    """δ(D): the largest attained |s| with Pr(|s| ≥ δ) ≥ exp(-D), where s is the overlap of two draws from the prior.

    Parameters
    ----------
    model : Model or OverlapKernel
    D : float
        The degree, at least 0.

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> law = mb.OverlapKernel([0, 0.5, 1], np.log([0.9, 0.09, 0.01]), snr=2.0)
    >>> mb.overlap_threshold(law, D=3)
    0.5
    """
    kernel = kernel_of(model)
    return float(kernel.by_size[0][threshold_index(kernel, arguments.real("D", D, 0, 1e300))])


def log_lo(model: Problem, delta: float) -> float:
    """The low-overlap likelihood norm, LO(delta) = E[<L_u, L_v>; |s| ≤ delta].

    Here u and v are two draws from the prior, s is their overlap, and L_u is the likelihood ratio of the data
    with u planted against the null. With every overlap included, LO is 1 + χ².

    Parameters
    ----------
    model : Model or OverlapKernel
    delta : float
        The largest |s| to include.

    Returns
    -------
    float
        log LO(delta).

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> law = mb.OverlapKernel([0, 0.5, 1], np.log([0.9, 0.09, 0.01]), snr=2.0)
    >>> round(mb.log_lo(law, delta=0.5), 4)  # log(0.9 + 0.09 e²)
    0.4479
    """
    kernel = kernel_of(model)
    return log_sum(kernel.log_terms[np.abs(kernel.overlaps) <= arguments.real("delta", delta, 0) * (1 + SAME_OVERLAP)])


def log_fp(model: Problem, D: float) -> float:
    """The Franz–Parisi criterion, FP(D) = LO(δ(D)). See `log_lo` and `overlap_threshold`.

    It predicts that detection is hard in time about exp(D) while FP(D) stays bounded.

    Parameters
    ----------
    model : Model or OverlapKernel
    D : float
        The degree, at least 0.

    Returns
    -------
    float
        log FP(D).

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> law = mb.OverlapKernel([0, 0.5, 1], np.log([0.9, 0.09, 0.01]), snr=2.0)
    >>> round(mb.log_fp(law, D=3), 4)  # log(0.9 + 0.09 e²)
    0.4479
    """
    kernel = kernel_of(model)
    return log_lo(kernel, overlap_threshold(kernel, D))


def _gaussian_log_ld(kernel: OverlapKernel, snr: float, D: float) -> float:
    """Each s is summed with -s first, so that what cancels in odd moments cancels exactly."""
    sizes, log_probs = kernel.by_size
    if (kernel.overlaps >= 0).all():
        return Series(log_probs, snr**2 * sizes).log_sum(D)
    odd = [Series(weights, snr**2 * some).log_sum(D, 2, 1) for some, weights in kernel.odd_parts]
    gained = float(np.logaddexp(Series(log_probs, snr**2 * sizes).log_sum(D, 2), odd[0]))
    if odd[1] > gained - 1e-12:
        raise ValueError("the odd moments of this law are negative, so it is not the overlap of two independent draws")
    return gained + math.log1p(-math.exp(odd[1] - gained))


def has_ld(kernel: OverlapKernel) -> bool:
    return kernel.snr is not None or kernel.series is not None


def log_ld(model: Problem, D: float) -> float:
    """The low-degree criterion LD(D): the squared norm, under the null, of the likelihood ratio's part of degree ≤ D.

    For a Gaussian model it is the sum of E[(snr² s)^d] / d! over d ≤ D, where s is the overlap of two draws
    from the prior.

    Parameters
    ----------
    model : Model or OverlapKernel
        A given kernel needs `snr`.
    D : float
        The degree, at least 0.

    Returns
    -------
    float
        log LD(D).

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> law = mb.OverlapKernel([0, 0.5, 1], np.log([0.9, 0.09, 0.01]), snr=2.0)
    >>> round(mb.log_ld(law, D=1), 4)  # log(1 + 4 E s)
    0.1989
    """
    kernel, D = kernel_of(model), arguments.real("D", D, 0, MOST_DEGREE)
    if kernel.series is not None:
        return kernel.series.log_sum(D)
    if kernel.snr is None:
        raise ValueError("LD needs the kernel's parts by degree, which log_kernel does not give; snr= does")
    return _gaussian_log_ld(kernel, kernel.snr, D)


def signal_threshold(model: Problem, D: float, criterion: str = "FP", bound: float = 2.0) -> float:
    """The least strength of signal at which a criterion exceeds a bound.

    Parameters
    ----------
    model : Model or OverlapKernel
        The strength is its `snr`, its `samples` or its `p`, whose given value plays no part.
    D : float
        The degree, at least 0.
    criterion : {"FP", "LD"}
    bound : float, default 2
        On the criterion itself, not on its logarithm. It must exceed 1.

    Returns
    -------
    float
        It is inf if the criterion never exceeds the bound.

    Examples
    --------
    >>> import numpy as np
    >>> import mcmc_barriers as mb
    >>> law = mb.OverlapKernel([0, 0.5, 1], np.log([0.9, 0.09, 0.01]), snr=2.0)
    >>> round(mb.signal_threshold(law, D=1, criterion="LD"), 4)  # 1 + snr² E s = 2
    4.264
    """
    from scipy.optimize import brentq

    if (name := str(criterion).upper()) not in ("FP", "LD"):
        raise ValueError(f"criterion must be 'FP' or 'LD', not {criterion!r}")
    log_bound = math.log(arguments.real("bound", bound, 1 + 1e-6, 1e300))
    problem = kernel_of(model) if isinstance(model, GaussianModel) else model
    delta = overlap_threshold(problem, D)

    def excess(strength: float) -> float:
        changed = at_strength(problem, strength)
        return (log_lo(changed, delta) if name == "FP" else log_ld(changed, D)) - log_bound

    if not (known := strength_range(problem)):
        raise ValueError(f"{model} has a fixed kernel, with no strength to vary")
    argument, low, most = known
    if excess(low) > 0:
        return float(low)
    if excess(most) <= 0:
        return math.inf
    while excess(high := min(max(16 * low, 1), most)) <= 0:
        low = high
    if argument != "samples":
        return float(brentq(excess, low, high, rtol=1e-7))
    nearest = round(brentq(excess, low, high, xtol=0.1), 0)
    return float(nearest + (excess(nearest) <= 0))
