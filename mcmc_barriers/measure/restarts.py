"""The time to solution: the steps that a chain with restarts needs to hit with 99% confidence."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mcmc_barriers.measure.survival import Curve
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array

MISS_CHANCE = 0.01
"""The chance that all the restarts together may miss."""

_WIDEST_BAND = math.log(4)
"""A period counts as measured if its band is no wider than this in the logarithm, or is nearly the narrowest."""
_NEARLY = 1.25
_LOG_TINY = -30.0
"""Under this log chance p, log(1 - p) is -p to all digits."""


@dataclass(frozen=True, repr=False)
class TimeToSolution(Estimate):
    """The steps to hit with 99% confidence, when the chain restarts every `period` steps.

    It is t · max(1, log 0.01 / log(1 - Pr(τ ≤ t))) at the best period t. The interval is for the best of
    the periods from `shortest` to `longest`, which are those at which Pr(τ ≤ t) was measured well enough.

    Examples
    --------
    >>> times = mb.hitting_times(mb.SparsePCA(100, 5, 12.0).draw(0), mb.Metropolis(12.0), target=1, max_steps=10**5)
    >>> best = times.time_to_solution()
    >>> best.low, best.value, best.high, best.period
    """

    period: int = 0
    shortest: int = 0
    longest: int = 0

    def __str__(self) -> str:
        plain = str(Estimate(self.value, self.low, self.high))
        restarts = f", restarting every {self.period:,} steps" if self.period else ""
        return plain + restarts + (f" ({self.note})" if self.note else "")


def _log_steps(periods: Array, log_chances: Array) -> Array:
    """The log of the time to solution at each period."""
    with np.errstate(divide="ignore"):
        log_rates = np.log(-np.log1p(-np.exp(np.clip(log_chances, _LOG_TINY, 0))))
    log_rates = np.where(log_chances < _LOG_TINY, log_chances, log_rates)
    log_restarts = np.maximum(0, math.log(-math.log(MISS_CHANCE)) - log_rates)
    return np.asarray(np.log(periods) + log_restarts)


def best_restarts(
    steps: Array, log_value: Array, log_low: Array, log_high: Array, over_instances: bool
) -> TimeToSolution:
    """The time to solution from log Pr(τ ≤ t) at ascending steps, with a band that holds at all of them at once.

    The period is the one with the least upper limit. The least estimate would favour a lucky early hit.
    """
    periods = np.maximum(steps, 1)
    with np.errstate(over="ignore"):
        value, most, least = (np.exp(_log_steps(periods, logs)) for logs in (log_value, log_low, log_high))
    seen = np.isfinite(log_value) & np.isfinite(log_low)
    if not seen.any():
        last = int(periods[-1])
        return TimeToSolution(math.nan, least[-1], math.inf, "no hit was seen", last, last, last)

    widths = np.full(len(periods), np.inf)
    widths[seen] = log_high[seen] - log_low[seen]
    measured = np.flatnonzero(widths <= max(_WIDEST_BAND, _NEARLY * widths.min()))
    best = measured[most[measured].argmin()]
    shortest, longest = periods[measured[[0, -1]]].tolist()
    notes = [f"the best of the periods from {shortest:,} to {longest:,}"]
    if over_instances:
        notes.append("each restart draws a new instance")
    return TimeToSolution(
        value[best], least[measured].min(), most[best], "; ".join(notes), int(periods[best]), shortest, longest
    )


def best_restarts_of_runs(curve: Curve, over_instances: bool, note: str = "") -> TimeToSolution:
    """The same from the curve of direct runs. `note` is added to the result's own."""
    with np.errstate(divide="ignore"):
        found = best_restarts(curve.steps, np.log(curve.value), np.log(curve.low), np.log(curve.high), over_instances)
    return replace(found, note=f"{found.note}; {note}") if note else found
