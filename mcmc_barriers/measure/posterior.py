"""The posterior mean of the planted state, and the least mean squared error that any estimator has."""

import math
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.measure.budget import require_budget
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.equilibrium import listing
from mcmc_barriers.measure.equilibrium.listing import ENUMERATION
from mcmc_barriers.measure.exact.solver import exact
from mcmc_barriers.measure.intervals import bounded_mean_estimate
from mcmc_barriers.measure.mean_state import exact_mean, sampled_mean
from mcmc_barriers.measure.profiles.flat_histogram import Limits, require_profile
from mcmc_barriers.measure.profiles.free_energy import measure_profile
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.resuming import resumable
from mcmc_barriers.measure.searching import search
from mcmc_barriers.measure.subjects import Ensemble, Subject, first_doubt
from mcmc_barriers.models.base import Model, require_model
from mcmc_barriers.models.dynamics import Chain, Glauber
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, PathName, Result, array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_INSTANCES = 64
_ACCURACY_EACH = 0.2
_SHOWN = 20
_LISTING_PASSES = 3
"""One pass finds the partition function, and one of twice the cost adds up the states."""
_CLIQUE_MARGIN = 40.0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PosteriorMean(Result):
    """`mean` is E[x | data]: for supports, each site's chance of being included. It is NaN unless `reliable`."""

    subject: Subject
    seed: int
    method: str
    reason: str
    names: tuple[str, ...] | None
    mean: Array = array("site")
    stderr: Array = array("site")
    signal: Array | None = array("site", default=None)

    @property
    def reliable(self) -> bool:
        return not self.reason

    def __str__(self) -> str:
        if not self.reliable:
            return f"Posterior mean of {self.subject}\n\n" + text.notes([text.status(self.reason)])
        rows = [
            (self.names[at] if self.names else str(at), f"{self.mean[at]:.4g}", f"{self.stderr[at]:.2g}")
            for at in np.argsort(-np.abs(self.mean), kind="stable")[:_SHOWN]
        ]
        return text.sections(
            f"Posterior mean of {self.subject}",
            text.table([("method", self.method), ("seed", str(self.seed))]),
            text.table([("site", "mean", "standard error"), *rows]),
            f"The largest {len(rows)} of {len(self.mean):,} are shown." * (len(rows) < len(self.mean)),
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import estimators, layouts

        return layouts.grid(f"{self.subject}\nby {self.method}", lambda axes: estimators.means(axes, self))


def mmse_estimate(model: Model, errors: Array) -> Estimate:
    worst, note = float(model.relative_error(model.levels.levels[0])), "not reliable" * bool(np.isnan(errors).any())
    least, most = (bounded_mean_estimate(np.nan_to_num(errors, nan=unknown), 0, worst) for unknown in (0, worst))
    # No estimator does worse than the prior's mean, though a finite average can.
    return Estimate(float(np.clip(errors.mean(), 0, 1)), min(least.low, 1), min(most.high, 1), note)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MMSE(Result):
    """`estimate` is E|x* - E[x | data]|² over the error of the prior's mean, with an interval over instances.

    `errors` holds each instance's unbiased term, or NaN where its profile was not reliable. Those count
    as anything from the least possible to the most, so they widen the interval and leave no value.
    """

    subject: Subject
    seed: int
    method: str
    reason: str
    errors: Array = array("instance")

    @property
    def reliable(self) -> bool:
        return not self.reason

    @property
    def estimate(self) -> Estimate:
        return mmse_estimate(self.subject.model, self.errors)

    def _derived(self) -> dict[str, Any]:
        return {"estimate": self.estimate, "reliable": self.reliable}

    def __str__(self) -> str:
        rows = [("MMSE", str(self.estimate)), ("method", self.method), ("seed", str(self.seed))]
        return text.sections(
            f"Least mean squared error on {self.subject}",
            text.table(rows + [("status", text.status(self.reason))] * bool(self.reason)),
            "It is relative to the error of the prior's mean. The 95% interval is over instances.",
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import estimators, layouts

        return layouts.grid(f"{self.subject}\nby {self.method}", lambda axes: estimators.errors(axes, self))


def _bayes_chain(model: Model) -> Chain:
    model.relative_error(np.zeros(0))
    # A clique's posterior is uniform on the cliques. At this beta all other states together have no weight.
    return Glauber(model.log_states + _CLIQUE_MARGIN if math.isinf(model.bayes_beta) else model.bayes_beta)


def posterior_mean(
    instance: Instance,
    *,
    budget: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> PosteriorMean:
    """E[x | data], by enumeration if the budget allows, and otherwise by sampling at the Bayes beta.

    Levels are counted from the signal, or else from the lowest state that `search` finds.
    """
    model = arguments.of_type("instance", instance, Instance, "an instance, from model.draw or model.observe").model
    seed, budget, chain = arguments.seed_or_fresh(seed), require_budget(budget), _bayes_chain(model)
    centred, listed = instance, listing.is_affordable(instance, budget, _LISTING_PASSES)
    if not listed:
        require_profile(instance, chain, budget)
    lowest = cache(lambda: search(instance, budget=budget / 4, seed=seed, workers=workers, progress=progress))
    if not listed and not instance.has_signal:
        centred = model.observe(instance.data, lowest().state)
    with working("posterior", workers, progress, lambda pool: pool.work / budget) as pool:
        found = exact_mean(instance, chain.beta, pool) if listed else sampled_mean(centred, chain, budget, seed, pool)
    mean, stderr, method, reason = found
    may_lack_clique = math.isinf(model.bayes_beta) and not instance.has_signal
    if may_lack_clique and not reason and lowest().energy > -math.comb(model.planted_size, 2):
        mean, stderr = np.full((2, model.n), np.nan)
        reason = "no clique of k vertices was found; if there is one, a larger budget may find it"
    return PosteriorMean(
        subject=Ensemble(instance, None, 0, seed).subject, seed=seed, method=method,
        reason=reason, names=instance.names, mean=mean, stderr=stderr, signal=instance.signal,
    )  # fmt: skip


@resumable
def mmse(
    model: Model,
    *,
    instances: int | None = None,
    budget: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
) -> MMSE:
    """The least mean squared error, from the exact or sampled profiles of 64 instances at the Bayes beta.

    Averaged over instances, |x* - E[x | data]|² equals |x*|² less the posterior's mean level.

    A `checkpoint` file keeps what is finished, so that the same call goes on from there after an interruption.
    """
    seed, budget, chain = arguments.seed_or_fresh(seed), require_budget(budget), _bayes_chain(require_model(model))
    ensemble = Ensemble(model, instances, DEFAULT_INSTANCES, seed)
    first, share = ensemble.instance(0), budget / len(ensemble)
    finished: list[int] = []
    if not (listed := listing.is_affordable(first, share)):
        require_profile(first, chain, budget, len(ensemble))

    def measure(index: int) -> tuple[float, str]:
        pool.check()
        instance, limits, reason = ensemble.instance(index), Limits(_ACCURACY_EACH, share, math.inf), ""
        if listed:
            log_probs = exact(instance, chain, workers=pool.workers, progress=False).log_probs
        else:
            profile = measure_profile(instance, chain, limits, ensemble.seed(index), pool)
            log_probs, reason = profile.log_probs, profile.reason
        finished.append(index)
        return math.nan if reason else float(model.relative_error(np.exp(log_probs) @ model.levels.levels)), reason

    with working("MMSE", workers, progress, lambda pool: len(finished) / len(ensemble)) as pool:
        errors, reasons = zip(*ensemble.map(measure, pool, engine_for(first, chain).most_bytes), strict=True)
    return MMSE(
        subject=ensemble.subject, seed=seed, method=ENUMERATION if listed else "profiles",
        reason=first_doubt(reasons), errors=np.array(errors),
    )  # fmt: skip
