"""The state of lowest energy, which is the maximum-likelihood estimate of the planted one."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from chains.pool import Pool
from mcmc_barriers import arguments
from mcmc_barriers.measure.best import BestState, best_of
from mcmc_barriers.measure.budget import DEFAULT_BUDGET, SURVEY_SHARE, require_budget
from mcmc_barriers.measure.equilibrium import listing
from mcmc_barriers.measure.equilibrium.landmarks import find_landmarks
from mcmc_barriers.measure.equilibrium.listing import ENUMERATION
from mcmc_barriers.measure.equilibrium.sampler import FEWEST_DRAWS, EquilibriumSampler, Limits
from mcmc_barriers.measure.equilibrium.weights import NoWeights
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.streaming import enumeration_work
from mcmc_barriers.measure.subjects import Ensemble, Subject
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, Result, array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LADDERS = 8
TEMPERING = "tempering"
_LEAST_GROWTH = 0.2
"""A last stage that is shorter than this share of the one before is not worth making."""
_SAME = 1e-9
_CONFIRMATION = 8
"""Once all ladders agree, they go on until their work is this many times what it was then."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Search(Result):
    """`best` is the lowest state found. Only where `exact` is true is it known to be the lowest of all.

    `history` is each independent ladder's lowest energy by the time it had made `steps`.
    """

    subject: Subject
    seed: int
    method: str
    best: BestState
    signal_energy: float | None
    work: float
    steps: Array = array("stage")
    history: Array = array("stage", "ladder")

    @property
    def exact(self) -> bool:
        return self.method == ENUMERATION

    @property
    def state(self) -> Array:
        return self.best.state

    @property
    def energy(self) -> float:
        return self.best.energy

    @property
    def agreeing(self) -> int:
        """How many of the ladders reached that energy."""
        return _agreeing(self.history[-1], self.energy)

    def _derived(self) -> dict[str, object]:
        return {"exact": self.exact, "agreeing": self.agreeing}

    def __str__(self) -> str:
        rows, notes = [("method", self.method), ("seed", str(self.seed)), *self.best.rows()], []
        if not self.exact:
            if not self.agreeing:
                notes.append("It was found by following the data's strongest couplings.")
            notes.append(
                f"{self.agreeing} of {LADDERS} independent ladders reached it, in {self.steps[-1]:.2g} steps each. "
                "A lower state may exist."
            )
        if self.signal_energy is not None:
            rows.append(("energy of the signal", f"{self.signal_energy:.10g}"))
            if self.signal_energy < self.energy - _SAME * abs(self.energy):
                notes.append("The signal is lower, so this is not the maximum-likelihood estimate.")
        return text.sections(f"Lowest state of {self.subject}", text.table(rows), text.notes(notes))

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import estimators, layouts

        return layouts.grid(f"{self.subject}\nby {self.method}", lambda axes: estimators.descent(axes, self))


def _agreeing(energies: Array, lowest: float) -> int:
    return int((energies <= lowest + _SAME * abs(lowest)).sum())


def _searched(instance: Instance, budget: float, seed: int, pool: Pool) -> tuple[Array, Array, Array, float]:
    """Candidate states; the steps of a ladder and each one's lowest energy after every stage; and the work.

    Neither the ladders nor the survey know the planted state.
    """
    known = find_landmarks(instance, math.inf, SURVEY_SHARE * budget, pool, blind=True)
    limits = Limits(budget - known.work)
    weights = NoWeights(instance, seed)
    sampler = EquilibriumSampler(instance, math.inf, weights, known, count=LADDERS, limits=limits, seed=seed, pool=pool)
    best = sampler.ladders.states[:, -1].copy()
    steps, history = [sampler.ladders.steps // LADDERS], [instance.landscape.energies(best)]
    agreed_at = math.inf
    while True:
        found = sampler.run(keep=["best"]).lowest
        energies = instance.landscape.energies(found)
        best[energies < history[-1]] = found[energies < history[-1]]
        steps.append(sampler.ladders.steps // LADDERS)
        history.append(np.minimum(energies, history[-1]))
        lowest = min(history[-1].min(), known.energies.min(initial=np.inf))
        agreed_at = min(agreed_at, sampler.work) if _agreeing(history[-1], lowest) == LADDERS else math.inf
        growth = min(2, sampler.affordable_growth())
        if growth < _LEAST_GROWTH or sampler.work > max(_CONFIRMATION * agreed_at, budget / 2):
            return np.vstack([best, known.states]), np.array(steps), np.array(history), sampler.work + known.work
        sampler.length = max(int(growth * sampler.length), 2 * FEWEST_DRAWS)


def search(
    instance: Instance,
    *,
    budget: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Search:
    """Find the lowest state: by enumeration if `budget`, 2e10 by default, allows, and otherwise by tempering."""
    arguments.of_type("instance", instance, Instance, "an instance, from model.draw or model.observe")
    seed, budget = arguments.seed_or_fresh(seed), require_budget(DEFAULT_BUDGET / 2 if budget is None else budget)
    model, work = instance.model, enumeration_work(instance)
    exact = listing.is_affordable(instance, budget)
    expected_work = work if exact else budget
    with working("searching", workers, progress, lambda pool: pool.work / expected_work) as pool:
        if exact:
            states = listing.lowest_state(instance, pool)
            steps, history = np.array([0]), instance.landscape.energies(states)[None]
        else:
            states, steps, history, work = _searched(instance, budget, derive_seed(seed, Purpose.SEARCH), pool)
    best = best_of(instance, states)
    comparable = instance.signal is not None and model.levels is model.prior
    return Search(
        subject=Ensemble(instance, None, 0, seed).subject, seed=seed, method=ENUMERATION if exact else TEMPERING,
        best=best, signal_energy=instance.energy(instance.landscape.space.planted) if comparable else None,
        work=work, steps=steps, history=history,
    )  # fmt: skip
