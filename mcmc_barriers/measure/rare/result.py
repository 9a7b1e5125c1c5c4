"""The result of `rare_hitting_time`."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmc_barriers.measure.intervals import heavy_mean_estimate, mean_estimate, student_interval
from mcmc_barriers.measure.profiles.flat_histogram import LADDERS
from mcmc_barriers.measure.subjects import Subject
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, Result, array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RareHittingTime(Result):
    """`log_mean` is log E τ and `stderr` its error. Both are NaN unless the result is `reliable`.

    The arrays have an entry for each instance. `transmissions` is the share of the crossings of the
    barrier that lead from the well to the target, or NaN where the time was short enough to simulate.
    """

    subject: Subject
    chain: Chain
    seed: int
    start: str
    target: float
    work: float
    reason: str
    solved: int = 0
    """How many of the instances were small enough to solve exactly."""
    log_means: Array = array("instance")
    stderrs: Array = array("instance")
    transmissions: Array = array("instance")

    @property
    def reliable(self) -> bool:
        return not self.reason

    @property
    def log_mean(self) -> float:
        peak = self.log_means.max()
        return float(peak + np.log(np.exp(self.log_means - peak).mean()))

    @property
    def stderr(self) -> float:
        if not self.subject.averaged:
            return float(self.stderrs[0])
        shares = np.exp(self.log_means - self.log_mean)
        if self.reliable and math.isinf(self.log_interval().high):
            return math.inf
        return float(shares.std() / math.sqrt(max(len(shares) - 1, 1)))

    def log_interval(self) -> Estimate:
        """log E τ with its 95% interval, which over instances is skewed."""
        if not self.reliable:
            return Estimate(math.nan, -math.inf, math.inf, "not reliable")
        if not self.subject.averaged:
            return student_interval(self.log_mean, self.stderr, LADDERS)
        scaled = heavy_mean_estimate(np.exp(self.log_means - self.log_mean))
        return Estimate(
            self.log_mean,
            self.log_mean + math.log(max(scaled.low, 1e-300)),
            self.log_mean + math.log(scaled.high),
            scaled.note,
        )

    def mean(self) -> Estimate:
        """E τ in steps; infinite past the range of a float."""
        logs = self.log_interval()
        with np.errstate(over="ignore"):
            return Estimate(*np.exp([logs.value, logs.low, logs.high]).tolist(), note=logs.note)  # type: ignore[misc]

    def _derived(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("reliable", "log_mean", "stderr")}

    def __str__(self) -> str:
        levels, logs = self.subject.model.levels, self.log_interval()
        rows = [
            ("start", self.start),
            ("target", f"from {levels.describe(levels.first_reaching(self.target))}"),
            ("seed", str(self.seed)),
        ]
        if not self.reliable:
            rows.append(("status", f"NOT RELIABLE: {self.reason}"))
        else:
            unshot = int(np.isnan(self.transmissions).sum())
            counts = {
                "the exact solver": self.solved,
                "direct runs": unshot - self.solved,
                "the flow at the barrier, and short runs from it": len(self.log_means) - unshot,
            }
            method = "; ".join(name for name, count in counts.items() if count)
            interval = f"[{text.from_log(logs.low)}, {text.from_log(logs.high)}]" + f" ({logs.note})" * bool(logs.note)
            rows += [
                ("method", method),
                ("mean", f"{text.from_log(logs.value)} {interval}"),
                ("log mean", f"{self.log_mean:.3f} ± {self.stderr:.3f}"),
            ]
            rows += [("mean of the instances' log means", str(mean_estimate(self.log_means)))] * self.subject.averaged
        return text.sections(f"Mean hitting time of {self.chain} on {self.subject}", text.table(rows))

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import ladder, layouts

        return layouts.grid(
            f"{self.chain} on {self.subject}\nstart: {self.start}", lambda axes: ladder.by_instance(axes, self)
        )
