"""The quenched Franz–Parisi potential: profiles averaged over instances."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import log_softmax

from mcmc_barriers.measure.subjects import ByLevel
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FITTED, _IMAGINED, _WIDENING = 500, 4000, 2.0


def _standard_error(rows: Array) -> Array:
    return (
        np.asarray(rows.std(axis=0, ddof=1) / math.sqrt(len(rows))) if len(rows) > 1 else np.full(rows.shape[1], np.inf)
    )


def _error_with_undrawn(profiles: Array) -> Array:
    """A level can hold nearly all the mass on every drawn instance, and lose it on a few others.

    Those show in a Gaussian law for the log odds between levels, fitted to the drawn ones and made a little wider.
    """
    fitted = profiles[:_MOST_FITTED]
    if (count := len(fitted)) < 2 or not np.isfinite(fitted).all():
        return np.zeros(profiles.shape[1])
    widening = 1 + _WIDENING / math.sqrt(count)
    weights = np.random.default_rng(0).standard_normal((_IMAGINED, count)) * widening / math.sqrt(count - 1)
    imagined = log_softmax(fitted.mean(axis=0) + weights @ (fitted - fitted.mean(axis=0)), axis=1)
    return np.asarray(imagined.std(axis=0) / widening / math.sqrt(len(profiles)))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class QuenchedPotential(ByLevel):
    """`log_probs` is E log ν(level), and `values` is the potential. Errors are over instances.

    Levels count from the planted state, or from a Gibbs state at `reference_beta`.
    """

    chain: Chain
    seed: int
    reference_beta: float | None
    reliable: bool
    reason: str
    profiles: Array = array("instance", "level")
    log_partitions: Array = array("instance")

    @property
    def log_probs(self) -> Array:
        return np.asarray(self.profiles.mean(axis=0))

    @cached_property
    def stderr(self) -> Array:
        return np.maximum(_standard_error(self.profiles), _error_with_undrawn(self.profiles))

    @property
    def _absolute(self) -> bool:
        return isinstance(self.subject.model, GaussianModel) and self.subject.model.levels is self.subject.model.prior

    @property
    def _potentials(self) -> Array:
        if not self._absolute:
            return self.profiles
        scale = self.subject.model.log_states + self.chain.beta**2 / 2
        return np.asarray(self.profiles + self.log_partitions[:, None] - scale)

    @property
    def values(self) -> Array:
        """E log Σ μ(x) exp(-beta H(x) - beta²/2) over each level.

        Around the planted state, Jensen's inequality puts this below the annealed potential. That is
        for Gaussian models with k_chain = k. For others, this and `annealed` are log laws of the level.
        """
        return np.asarray(self._potentials.mean(axis=0))

    @property
    def values_stderr(self) -> Array:
        return _standard_error(self._potentials) if self._absolute else self.stderr

    @property
    def annealed(self) -> Array:
        """NaN where it is not defined."""
        tilt = self.subject.model.log_tilt(self.chain.beta)
        values = self.subject.model.levels.log_probs + (np.nan if tilt is None else tilt)
        return values if self._absolute else values - log_sum(values)

    def _derived(self) -> dict[str, Any]:
        names = "levels", "overlaps", "log_probs", "stderr", "values", "values_stderr", "annealed"
        return {name: getattr(self, name) for name in names}

    @property
    def _centre(self) -> str:
        return (
            "the planted state" if self.reference_beta is None else f"a Gibbs state at beta = {self.reference_beta:g}"
        )

    def __str__(self) -> str:
        columns = {
            "quenched": self.values,
            "±": self.values_stderr,
            "annealed": self.annealed,
            "E log ν": self.log_probs,
            "± ": self.stderr,
        }
        status = text.status(self.reason)
        return text.sections(
            f"Quenched potential of {self.chain} on {self.subject}",
            text.table([("around", self._centre), ("status", status), ("seed", str(self.seed))]),
            text.by_level(self, columns, ".3f"),
            "Errors are one standard error, over instances. The annealed potential is around the planted state.",
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import layouts, panels

        label = f"quenched, around {self._centre}" + ", not reliable" * (not self.reliable)
        return layouts.grid(
            f"{self.chain} on {self.subject}",
            lambda axes: panels.against_annealed(
                axes, self.subject.model, self.annealed, self.values, self.values_stderr, label, "potential (nats)"
            ),
        )
