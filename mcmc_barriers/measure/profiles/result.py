"""The result of `free_energy` on one instance."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmc_barriers.measure.equilibrium.reweighting import Draws, Reweighter, jackknife_error
from mcmc_barriers.measure.intervals import student_interval
from mcmc_barriers.measure.profiles.estimates import estimate
from mcmc_barriers.measure.profiles.flat_histogram import SAMPLING
from mcmc_barriers.measure.subjects import ByLevel
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEAST_KEPT_SAMPLES = 0.1


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FreeEnergy(ByLevel):
    """log ν of each level, and the log of the stationary flow from each level to the next.

    An entry that too few samples bear on is NaN. `reason` says why a result is not `reliable`.
    """

    chain: Chain
    seed: int
    accuracy: float
    steps: int
    work: float
    reason: str
    signal_energy: float
    method: str = SAMPLING
    """By "enumeration" the masses are exact, and only the flows are sampled."""
    draws: Draws = field(repr=False)
    log_probs: Array = array("level")
    log_flows: Array = array("cut")
    replicates: Array = array("ladder", "level")
    """`log_probs` with each independent run left out, for the errors of any function of them."""
    flow_replicates: Array = array("ladder", "cut")

    @property
    def reliable(self) -> bool:
        return not self.reason

    @property
    def stderr(self) -> Array:
        return jackknife_error(self.replicates)

    @property
    def flow_stderr(self) -> Array:
        return jackknife_error(self.flow_replicates)

    @property
    def log_partition(self) -> Estimate:
        """It follows from the top level, which holds only the planted state and any mirror image."""
        levels = self.subject.model.levels
        if math.isnan(self.signal_energy):
            return Estimate(math.nan, -math.inf, math.inf, "no level has just one state")
        copies = math.log(1 + levels.mirrored)
        value = copies - self.chain.beta * self.signal_energy - self.log_probs[-1]
        return student_interval(
            float(value), float(self.stderr[-1]), len(self.replicates), "" if self.reliable else "not reliable"
        )

    @property
    def lowest_energies(self) -> Array:
        """The least energy that was sampled at each level, which the true least may lie below; inf where none was."""
        lowest = np.full(len(self.log_probs), np.inf)
        np.minimum.at(lowest, self.draws.levels.ravel(), self.draws.energies.ravel())
        return lowest

    def reweight(self, beta: float) -> "FreeEnergy":
        """The profile at a nearby beta, from the same samples. Too far away, it is not reliable."""
        chain, reweighter = replace(self.chain, beta=beta), Reweighter(self.draws)
        chain.require_finite("for a profile")
        fields = estimate(self.subject.model, self.subject.model.levels, chain, self.draws, reweighter)
        nearest = self.draws.betas[np.abs(self.draws.betas - chain.beta).argmin()]
        too_far = (
            reweighter.totals(chain.beta).samples < _LEAST_KEPT_SAMPLES * reweighter.totals(nearest).samples
        ).any()
        fields["reason"] = self.reason or (
            f"beta is too far from {nearest:g}, where the samples are" if too_far else fields["reason"]
        )
        return replace(self, chain=chain, method=SAMPLING, **fields)

    def _derived(self) -> dict[str, Any]:
        names = "reliable", "levels", "overlaps", "stderr", "flow_stderr", "log_partition"
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        rungs, worst = len(self.draws.betas), np.nan_to_num(self.stderr, nan=np.inf).max()
        status = text.status(self.reason)
        if self.reliable and worst > self.accuracy:
            status += (
                f"; errors of {self.accuracy:g} would take about {(worst / self.accuracy) ** 2:.2g} times the work"
            )
        columns = {"log ν": self.log_probs, "±": self.stderr, "log flow up": self.log_flows, "± ": self.flow_stderr}
        runs = f"{len(self.replicates)}, at {rungs} temperature{'s' * (rungs > 1)}; {self.steps:.2g} steps in all"
        if self.method != SAMPLING:
            runs = f"none: every state was listed, and the flows are from {self.draws.levels.size:,} exact draws"
        return text.sections(
            f"Free-energy profile of {self.chain} on {self.subject}",
            text.table(
                [
                    ("status", status),
                    ("runs", runs),
                    ("seed", str(self.seed)),
                    ("log partition", str(self.log_partition)),
                ]
            ),
            text.by_level(self, columns, ".3f"),
            "Errors are one standard error, over the independent runs.",
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        label, model = "measured" if self.reliable else "measured, not reliable", self.subject.model
        return layouts.grid(
            f"{self.chain} on {self.subject}",
            lambda axes: panels.profile(axes, model, self.chain.beta, self.log_probs, self.stderr, label),
        )
