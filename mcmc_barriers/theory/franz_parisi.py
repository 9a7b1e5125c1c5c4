"""The Franz–Parisi bound: Theorem 2.16 and Corollary 2.17 of Bandeira et al."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.dynamics import Chain, Sampler, require_sampler
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.models.levels import SAME_OVERLAP, log_sum
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array
from mcmc_barriers.theory.bound import Bound, outside_gaussian_bounds
from mcmc_barriers.theory.criteria import MOST_DEGREE, entry_degrees, threshold_index

LEAST_DEGREE = 2.0
_LOG_2 = math.log(2)
_MARGIN = 1e-9
"""How far inside an open interval of D or eps a best value is placed."""
_STRONGEST = 1e200
_GRID_WORK = 3e6


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FPBound(Bound):
    """With probability 1 - exp(-eps D) over the noise, ν(B)/ν(A) ≤ exp(log_barrier).

    Then a chain from A = {|s| ≤ delta} needs exp(log_steps) steps to pass delta, except with
    probability exp(-eps D / 2). The paper assumes `delta_local`; its proof needs `overlap_local`.
    """

    name = "FP bound"
    D: float = math.nan
    eps: float = math.nan
    delta: float = math.nan
    level: int | None = None
    log_barrier: float = math.nan
    log_steps: float = math.nan
    delta_local: bool = False
    overlap_local: bool = False

    def _cdf(self, log_times: Array) -> Array:
        values: Array = math.exp(-self.eps * self.D) + np.exp(np.minimum(log_times + min(self.log_barrier, 1e300), 0))
        return values

    @property
    def log_median(self) -> float:
        room = 0.5 - math.exp(-self.eps * self.D)
        return math.log(room) - self.log_barrier if room > 0 and self.applies else -math.inf

    def _rows(self) -> list[tuple[str, str]]:
        locality = self.chain.local.locality(self.model)
        noise, chain = (f"except with probability {text.from_log(-self.eps * self.D / part)}" for part in (1, 2))
        return [
            ("D, eps", f"{self.D:.6g}, {self.eps:.6g}"),
            ("delta", f"{self.delta:.4g} (level {self.level})"),
            ("ν(B)/ν(A)", f"≤ {text.from_log(self.log_barrier)}, {noise} over the noise"),
            ("steps", f"≥ {text.from_log(self.log_steps)}, {chain} over the chain"),
            ("delta_local", f"{self.delta_local}: Δ = {locality:.3g}, εδ = {self.eps * self.delta:.3g}"),
            ("overlap_local", str(self.overlap_local)),
        ]


def promise(log_steps: float, D: float, eps: float) -> str:
    """In words, with the chances of failing over the chain and over the noise added."""
    chance = text.from_log(min(float(np.logaddexp(-eps * D / 2, -eps * D)), 0))
    size = "which is under one step" if log_steps <= 0 else f"except with chance {chance}"
    return f"τ ≥ {text.from_log(log_steps)}, {size}"


def tilted_strength(model: Any, chain: Chain, eps: float) -> float:
    """The square of the strength at which the theorem reads FP."""
    sides = 2 if model.levels.by_size[2] else 1
    return min(float(chain.scaled(model.snr)), _STRONGEST) * (sides + eps) / (1 - 2 * eps)


class _Problem:
    """log_steps as a function of D and eps, and its maximum."""

    def __init__(self, model: GaussianModel, chain: Chain) -> None:
        self.levels = model.levels
        self.sizes = self.levels.by_size[0]
        self.model, self.chain = model, chain
        # The least eps for which B holds all that one move from each delta can reach, so that none skips it.
        below, reached = (
            self.sizes[:-1],
            np.minimum(np.arange(len(self.sizes) - 1) + chain.reach(model), len(self.sizes) - 1),
        )
        growth = np.divide(self.sizes[reached], below, out=np.full(len(below), np.inf), where=below > 0)
        self.least_eps = np.append(growth - 1, np.inf)

    def _terms(self, eps: float, count: int) -> Array:
        """log E[kernel; |s| = each of the first distinct sizes], at the theorem's tilted strength."""
        _, log_probs, has_negative = self.levels.by_size
        exponents = tilted_strength(self.model, self.chain, eps) * self.sizes[:count]
        if has_negative:
            exponents += np.log1p(np.exp(-2 * np.minimum(exponents, 60))) - _LOG_2
        return np.asarray(log_probs[:count] + exponents)

    def _log_steps(self, D: Any, eps: float, log_fp: Any) -> Any:
        return eps * D / 2 - _LOG_2 - (1 - 2 * eps) * (_LOG_2 + log_fp)

    def log_steps(self, D: float, eps: float) -> float:
        return float(self._log_steps(D, eps, log_sum(self._terms(eps, threshold_index(self.levels, D + _LOG_2) + 1))))

    def candidates(self, top: int | None) -> Array:
        """log_steps rises with D until a threshold jumps, so the best D lies just short of a jump."""
        jumps = entry_degrees(self.levels)[1:]
        degrees = np.append(np.stack([jumps - _LOG_2, jumps]).ravel() * (1 - 1e-11), LEAST_DEGREE)
        degrees = degrees[degrees >= LEAST_DEGREE]
        return degrees if top is None else degrees[threshold_index(self.levels, degrees) == top]

    def best(self, degrees: Array, eps: float | None, local: bool) -> tuple[float, float] | None:
        """The best of these D with its eps, among those that are overlap-local if that is asked."""
        floors = self.least_eps[threshold_index(self.levels, degrees)] if local else np.zeros(len(degrees))
        usable = floors <= (0.5 - _MARGIN if eps is None else eps + SAME_OVERLAP)
        if not usable.any():
            return None
        degrees, floors = degrees[usable], floors[usable]
        reach = threshold_index(self.levels, degrees + _LOG_2)

        def best_degree(trial: float) -> tuple[float, int]:
            log_fp = np.logaddexp.accumulate(self._terms(trial, reach.max() + 1))[reach]
            values = np.where(floors <= trial + SAME_OVERLAP, self._log_steps(degrees, trial, log_fp), -np.inf)
            return values.max(), int(values.argmax())

        if eps is not None:
            return float(degrees[best_degree(eps)[1]]), eps
        points = int(np.clip(_GRID_WORK / (reach.max() + 1), 4, 200))
        edges = np.unique(floors) if len(floors) <= points else floors[:0]
        grid = np.clip([*np.linspace(floors.min(), 0.5, points), *edges], _MARGIN, 0.5 - _MARGIN)
        index = max(map(best_degree, grid))[1]
        for _ in range(3):
            chosen = self._best_eps(degrees[index], floors[index])
            index, previous = best_degree(chosen)[1], index
            if index == previous:
                break
        return float(degrees[index]), float(chosen)

    def _best_eps(self, D: float, floor: float) -> float:
        """log_steps is concave in eps, being linear less the perspective of a convex function."""
        from scipy.optimize import minimize_scalar

        ends = max(floor, _MARGIN), 0.5 - _MARGIN
        for end, inward in zip(ends, (1e-7, -1e-7), strict=True):
            if ends[1] - ends[0] < 1e-6 or self.log_steps(D, end) >= self.log_steps(D, end + inward):
                return end
        return float(minimize_scalar(lambda eps: -self.log_steps(D, eps), bounds=ends, options={"xatol": 1e-7}).x)


def fp_bound(
    model: Model, chain: Sampler, D: float | None = None, eps: float | None = None, *, well: float | None = None
) -> FPBound:
    """The Franz–Parisi bound on the time to leave a well: Theorem 2.16 and Corollary 2.17 of Bandeira et al.

    From the Gibbs measure on |s| ≤ δ(D), the time τ to pass δ(D) has Pr(τ ≤ t) ≤ (1 + 2 G t) exp(-eps D), over the
    noise and the chain. Here G = (2 FP(D + log 2))^(1 - 2 eps), with snr² replaced by beta snr (c + eps)/(1 - 2 eps),
    and c is 2 if overlaps can be negative and 1 if not. At most sizes that can be simulated it is vacuous.

    Parameters
    ----------
    model, chain
        For any but a Gaussian additive model with k_chain = k, and a chain at one temperature, `applies` is false.
    D, eps : float, optional
        D ≥ 2 and 0 < eps < 1/2. What is left out is chosen to maximise `log_steps`, subject to `overlap_local`
        and delta < 1.
    well : float, optional
        Holds D to values whose δ(D) is the top of this well.

    Returns
    -------
    FPBound
        With `applies`, `vacuous`, `reason`, `cdf(t)`, and `log_steps`, which is log(exp(eps D / 2) / (2 G)).

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> model = mb.SparsePCA(n=10**6, k=1000, snr=5.0)
    >>> bound = mb.fp_bound(model, mb.Metropolis(5.0), D=100, eps=0.25)
    >>> bound.applies, round(bound.log_steps, 1)
    (True, 11.5)
    """
    reason = outside_gaussian_bounds(require_model(model), require_sampler(chain, model))
    if reason or model.squared_norm != model.planted_size:
        reason = reason or "it is about chains on the prior's own states, not on supports of another size"
        return FPBound(model=model, chain=chain, covered=False, applies=False, vacuous=True, reason=reason)
    assert isinstance(model, GaussianModel)
    problem = _Problem(model, chain.local)
    if eps is not None and not 0 < (eps := arguments.real("eps", eps)) < 0.5:
        raise ValueError(f"eps must lie strictly between 0 and 0.5, not {eps}")
    top = None if well is None else model.levels.within(well)[-1] - model.levels.by_size[2]
    degrees = problem.candidates(top) if D is None else np.array([arguments.real("D", D, LEAST_DEGREE, MOST_DEGREE)])
    if not len(degrees):
        degrees = np.array([max(LEAST_DEGREE, entry_degrees(model.levels)[top or 0])])
    best = problem.best(degrees, eps, local=True) or problem.best(degrees, eps, local=False)
    assert best is not None
    D, eps = best

    index = int(threshold_index(model.levels, D))
    delta, level = float(problem.sizes[index]), int(model.levels.levels[model.levels.by_size[2] + index])
    log_steps = problem.log_steps(D, eps) if chain.local.scaled(model.snr) < _STRONGEST else -math.inf
    overlap_local = bool(problem.least_eps[index] <= eps + SAME_OVERLAP)
    delta_local = chain.local.locality(model) <= eps * delta
    if top not in (None, index):
        reason = f"δ(D) is level {level} at D = {D:.4g}, which is not the top of the well"
        reason += ", and the theorem allows no smaller D" * (D == LEAST_DEGREE and index > (top or 0))
    elif delta == 1:
        reason = "δ(D) = 1, so there is no overlap above it to reach"
    elif not overlap_local:
        needed = f"at least {problem.least_eps[index]:.3g}" if delta else "infinite"
        reason = f"one move from level {level} jumps over B; to prevent that, eps would have to be {needed}"
    else:
        locality = "holds" if delta_local else "fails, but its proof needs only that no move skips B"
        reason = f"it promises {promise(log_steps, D, eps)}; the paper's Δ ≤ εδ {locality}"
    return FPBound(
        model=model, chain=chain, D=D, eps=eps, delta=delta, level=level,
        log_barrier=-log_steps - eps * D / 2, log_steps=log_steps,
        delta_local=delta_local, overlap_local=overlap_local,
        applies=overlap_local and top in (None, index), vacuous=log_steps <= 0 or delta == 1, reason=reason,
    )  # fmt: skip


def promising_wells(model: Model, chain: Sampler, target: float) -> list[float]:
    """Below the target, the well at which `log_steps` is largest, and the highest one."""
    assert isinstance(model, GaussianModel)
    problem = _Problem(model, chain.local)
    wells = model.levels.first_reaching(target) - model.levels.by_size[2]
    degrees = problem.candidates(None)
    best = problem.best(degrees[threshold_index(model.levels, degrees) < wells], None, local=True)
    if best is None:
        return []
    tops = sorted({int(threshold_index(model.levels, best[0])), wells - 1})
    return [float(problem.sizes[top]) for top in tops]
