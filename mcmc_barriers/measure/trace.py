"""The result of `sample`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from mcmc_barriers.measure.best import BestState
from mcmc_barriers.measure.checkpoints import Checkpoint
from mcmc_barriers.measure.convergence import Summary, summarise
from mcmc_barriers.measure.equilibrium.mixing import disagreement
from mcmc_barriers.measure.intervals import bounded_mean_estimate, mean_estimate
from mcmc_barriers.measure.replicas import Exchanges, chain_rows
from mcmc_barriers.measure.starts import Start
from mcmc_barriers.measure.subjects import Subject
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.dynamics import Chain, Rule, Sampler
from mcmc_barriers.models.instances import NEEDS_SIGNAL
from mcmc_barriers.models.schedules import Annealing
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, Result, array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNMIXED = 0.3
FEWEST_DRAWS_TO_JUDGE = 20
"""In the second half of a chain. With fewer, nothing can be said of its mixing."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Trace(Result):
    """`posterior` holds `overlap` and `energy` by chain and draw, with each draw's `step`.

    Where a model was given, it has a last dimension `instance`, and the other arrays have a first.
    """

    subject: Subject
    chain: Sampler
    seed: int
    steps: int
    start: Start
    posterior: xr.Dataset
    exchanges: Exchanges | None = None
    best: BestState | None = None
    """On observed data, the lowest state at any step."""
    contradiction: str = ""
    """What shows that the chains have not mixed, though they agree with each other."""
    checkpoint: Checkpoint | None = None
    """Only in a sweep's cell that is under way."""
    accepted: Array = array("instance", "chain")
    last_move: Array = array("instance", "chain")
    """The step of each chain's last accepted move."""
    final_compact: Array = array("instance", "chain", "slot")
    """Each chain's last state: its signs, or the indices of its members."""

    @property
    def acceptance(self) -> Array:
        """The share of each chain's proposals that were accepted."""
        return self.accepted / self.steps

    @cached_property
    def final_state(self) -> Array:
        """Each chain's last state, of length n. Pass it as `start` to go on, with a new seed."""
        model = self.subject.model
        require_memory(8 * model.n * self.accepted.size, "final_state", "final_compact holds the same states")
        return model.expand(self.final_compact)

    @property
    def stuck(self) -> Array:
        """Which chains accepted no move in the second half of the run."""
        return self.last_move <= self.steps // 2

    @property
    def periodic(self) -> bool:
        """Whether every proposal was accepted in a space where that makes the level alternate."""
        model = self.subject.model
        is_metropolis = isinstance(self.chain, Chain) and self.chain.rule is Rule.METROPOLIS
        alternates = is_metropolis and self.chain.local.radius == 1 and (model.spins or model.n == 2)
        return alternates and bool((self.accepted == self.steps).all())

    def late_draws(self, name: str) -> Array:
        """The draws from the second half of the steps, by (instance, chain, draw)."""
        values = self.posterior[name].values[:, self.posterior["step"].values > self.posterior["step"].values[-1] // 2]
        return np.moveaxis(np.atleast_3d(values), -1, 0)

    def _over_units(self, by_chain: Array, least: float = -math.inf, most: float = math.inf) -> Estimate:
        if self.subject.averaged:
            return mean_estimate(by_chain.mean(axis=1), least, most)
        # Chains whose starts came from one run of the sampler count as one.
        units = np.arange(by_chain.size) % (self.start.shared_runs or by_chain.size)
        return mean_estimate(np.bincount(units, by_chain.ravel()) / np.bincount(units), least, most)

    def _of_level(self, by_chain: Array, least: float, most: float) -> Estimate:
        if self.subject.averaged:
            return bounded_mean_estimate(by_chain.mean(axis=1), least, most)
        return self._over_units(by_chain, least, most)

    def average(self, name: str) -> Estimate:
        """The mean "overlap" or "energy" over the second half of the steps.

        The interval is over chains, or over instances. It is a Gibbs average only if the chains mixed.
        """
        if name not in self.posterior.data_vars:
            raise ValueError(f"name must be one of {list(self.posterior.data_vars)}, not {name!r}")
        means, overlaps = self.late_draws(name).mean(axis=2), self.subject.model.levels.overlaps
        if name == "overlap":
            return self._of_level(means, *overlaps[[0, -1]].tolist())
        if self.stuck.all() and not np.ptp(means):
            return Estimate(float(means.mean()), -math.inf, math.inf, "all chains are stuck in one state")
        return self._over_units(means)

    def chain_error(self) -> Estimate:
        """The error that these chains' late states imply, on the scale of `mmse`. It is not the MMSE.

        Chains that stick give their own error: too low from the planted state, and too high from a uniform one.
        """
        model = self.subject.model
        return self._of_level(
            model.relative_error(self._late_levels().mean(axis=2)),
            0,
            float(model.relative_error(model.levels.levels[0])),
        )

    def _late_levels(self) -> Array:
        if not self.subject.has_signal:
            raise ValueError(f"the level {NEEDS_SIGNAL}")
        levels = self.subject.model.levels
        return np.asarray(levels.levels[np.searchsorted(levels.overlaps, self.late_draws("overlap"))])

    def mean_acceptance(self) -> Estimate:
        return self._over_units(self.acceptance, 0, 1)

    @property
    def warnings(self) -> list[str]:
        found = [self.start.reason] if self.start.reason else []
        late = [self.late_draws(str(name)) for name in self.posterior.data_vars]
        if self.stuck.any():
            found.append(
                f"{self.stuck.sum():,} of {self.stuck.size:,} chains are stuck: they made no move in the second half."
            )
        elif late[0].shape[2] >= FEWEST_DRAWS_TO_JUDGE and any(
            disagreement(one) > _UNMIXED for each in late for one in each
        ):
            found.append(
                "The chains have not mixed: they are stuck apart or still drifting, so these are not Gibbs averages."
            )
        if self.contradiction:
            found.append(self.contradiction)
        if isinstance(self.chain, Annealing) and self.chain.steps > self.steps // 2:
            found.append("The annealing lasts into the second half, so these are not Gibbs averages at its last beta.")
        if self.exchanges and self.exchanges.warning:
            found.append(self.exchanges.warning)
        if self.periodic:
            found.append(
                "The chain is periodic: every proposal was accepted, so an even thin sees only every other level."
            )
        return found

    def summary(self) -> Summary:
        """R-hat and effective sample sizes from ArviZ over the second half of the steps, with a verdict."""
        names = list(map(str, self.posterior.data_vars))
        late, means = {name: self.late_draws(name) for name in names}, {name: self.average(name) for name in names}
        return summarise(late, means, np.atleast_2d(self.stuck), self.warnings, bool(self.contradiction))

    def _averages(self) -> dict[str, Estimate]:
        return {f"mean_{name}": self.average(str(name)) for name in self.posterior.data_vars}

    def _derived(self) -> dict[str, Any]:
        flags = {
            "acceptance": self.acceptance,
            "stuck": self.stuck,
            "periodic": self.periodic,
            "warnings": self.warnings,
        }
        return self._averages() | flags

    def __str__(self) -> str:
        sizes, model = self.posterior.sizes, self.subject.model
        rows = [(name.replace("_", " "), str(estimate)) for name, estimate in self._averages().items()]
        if self.subject.has_signal:
            levels = self._late_levels()
            rows.insert(
                1, ("mean level", str(self._of_level(levels.mean(axis=2), *model.levels.levels[[0, -1]].tolist())))
            )
        rows.append(("acceptance" + " of all replicas" * bool(self.exchanges), str(self.mean_acceptance())))
        units = "instances" if self.subject.averaged else "chains"
        return text.sections(
            f"Trace of {self.chain} on {self.subject}",
            text.table([
                ("start", str(self.start)),
                ("runs", f"{sizes['chain']:,} chains of {self.steps:,} steps, with {sizes['draw']:,} draws each"),
                *chain_rows(self.chain, model, self.exchanges),
                ("seed", str(self.seed)),
            ]),
            text.table([*rows, *(self.best.rows() if self.best else ())]),
            text.notes([*self.warnings, f"Means cover the second half of the steps; 95% intervals over {units}."]),
        )  # fmt: skip

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        drawn = [lambda axes, name=name: panels.trace(axes, self.posterior[name]) for name in self.posterior.data_vars]
        return layouts.grid(f"{self.chain} on {self.subject}\nstart: {self.start}", *drawn)
