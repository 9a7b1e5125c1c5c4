"""The FP theorem's inequality for ν(B)/ν(A), against the instances' own ratios."""

import math
from dataclasses import dataclass

import numpy as np

from mcmc_barriers.measure.intervals import TAIL, mean_estimate, share_limits, student_interval
from mcmc_barriers.measure.profiles.flat_histogram import LADDERS
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Record
from mcmc_barriers.studies.barriers_result import Barriers
from mcmc_barriers.theory.franz_parisi import FPBound


@dataclass(frozen=True)
class TheoremCheck(Record):
    """`log_ratio` is E log ν(B)/ν(A), or its value on one instance. It is None where B is empty."""

    log_bound: float
    log_ratio: Estimate | None
    instances: int
    held: Estimate
    """The share of the instances whose ratio is within the bound."""
    promised: float

    def __str__(self) -> str:
        if self.log_ratio is None:
            return "The FP theorem's set B holds no level here, so its inequality is empty."
        ratio = f"The FP theorem bounds log ν(B)/ν(A) by {self.log_bound:.3g}"
        if self.instances == 1:
            return f"{ratio}, on a share {self.promised:.3g} of drawn instances; here it is {self.log_ratio}."
        share = (
            f"It held on a share {self.held} of {self.instances} instances, and promises {text.number(self.promised)}."
        )
        return f"{ratio}; its measured mean is {self.log_ratio}. {share}"


def check_theorem(fp: FPBound, barriers: Barriers) -> TheoremCheck | None:
    """None if the theorem does not cover the problem, or the profiles miss its sets or the harder instances."""
    ratios, errors = barriers.log_ratios.T
    if not fp.covered or np.isnan(ratios).any() or barriers.selected:
        return None
    count, held = len(ratios), np.array((ratios <= fp.log_barrier).sum())
    log_ratio = None
    if np.isfinite(ratios).all():
        log_ratio = (
            mean_estimate(ratios) if count > 1 else student_interval(float(ratios[0]), float(errors[0]), LADDERS)
        )
    low, high = map(float, share_limits(held, held, count, TAIL))
    return TheoremCheck(
        fp.log_barrier, log_ratio, count, Estimate(int(held) / count, low, high), -math.expm1(-fp.eps * fp.D)
    )
