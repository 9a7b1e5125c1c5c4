"""The state of lowest energy, which is the maximum-likelihood estimate of the planted one."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from chains.enumeration import Enumeration
from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Log, Runs
from mcmc_barriers import arguments
from mcmc_barriers.measure.best import BestState, best_of
from mcmc_barriers.measure.budget import DEFAULT_BUDGET, require_budget
from mcmc_barriers.measure.engines import checked_engine, exchanging, sweep_length
from mcmc_barriers.measure.ladders import MOST_RUNGS, freezing_beta
from mcmc_barriers.measure.progress import working
from mcmc_barriers.measure.streaming import enumeration_work
from mcmc_barriers.measure.subjects import Ensemble, Subject
from mcmc_barriers.measure.wells import uniform_states
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, Result, array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LADDERS = 8
ENUMERATION, TEMPERING = "enumeration", "tempering"
_SPACING, _FROZEN = 1.5, 2e-3
_DRAWS, _FIRST_SWEEPS = 32, 64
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
        return _agreeing(self.history[-1])

    def _derived(self) -> dict[str, object]:
        return {"exact": self.exact, "agreeing": self.agreeing}

    def __str__(self) -> str:
        rows, notes = [("method", self.method), ("seed", str(self.seed)), *self.best.rows()], []
        if not self.exact:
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


def _agreeing(energies: Array) -> int:
    return int((energies <= energies.min() + _SAME * abs(energies.min())).sum())


def _enumerate(instance: Instance, pool: Pool) -> Array:
    states, share = Enumeration(instance.landscape), enumeration_work(instance)

    def lowest(block: range) -> int:
        pool.check()
        pool.count(work=share * len(block) / states.count)
        return block.start + int(states.energies(block)[0].argmin())

    return states.states(np.array(pool.map(lowest, states.blocks)))


class _Ladders:
    """They know nothing of the planted state, and grow colder a rung at a time until the coldest freezes."""

    def __init__(self, instance: Instance, seed: int, pool: Pool) -> None:
        self._instance, self._seed, self._pool, landscape = instance, seed, pool, instance.landscape
        states = uniform_states(landscape.space, instance.model.levels.log_by_matches, 32 * LADDERS, seed)
        energies = landscape.energies(states, pool.check)
        self.betas = [min(0.3 * freezing_beta(instance, float(energies.std())), 1e100)]
        self._states, self.best, self.lowest = states[:LADDERS, None].copy(), states[:LADDERS], energies[:LADDERS]
        self.work, self.steps, self.history = 0.0, [0], [self.lowest]

    def run(self, length: int) -> tuple[float, float]:
        """Give the coldest rung's acceptance, and the spread of its energy within a ladder."""
        instance, (_, rungs, slots) = self._instance, self._states.shape
        engine = checked_engine(instance, self.betas, False, fine=True, schedule=exchanging(instance, rungs))
        runs = Runs.start(derive_key(self._seed, len(self.steps)), self._states.reshape(-1, slots), keep_best=True)
        log = Log.empty(
            instance.landscape.space, np.linspace(length // 2, length, _DRAWS), len(runs.clock), ["tracked"]
        )
        engine.advance(runs, length, self._pool, log=log)
        found = runs.best_states.reshape(LADDERS, rungs, -1)[
            np.arange(LADDERS), runs.best.reshape(LADDERS, -1).argmax(axis=1)
        ]
        better = (energies := instance.landscape.energies(found)) < self.lowest
        self.best, self.lowest = np.where(better[:, None], found, self.best), np.minimum(energies, self.lowest)
        self._states, self.work = runs.states.reshape(self._states.shape), self.work + engine.work_of(runs.counts)
        self.steps.append(self.steps[-1] + length * rungs)
        self.history.append(self.lowest)
        coldest = instance.landscape.energy(log.matches, log.tracked / engine.scale)[rungs - 1 :: rungs]
        return float(runs.accepted[rungs - 1 :: rungs].mean() / length), float(np.sqrt(coldest.var(axis=1).mean()))

    def search(self, budget: float) -> None:
        length, agreed_at = _FIRST_SWEEPS * sweep_length(self._instance), math.inf
        while len(self.betas) < MOST_RUNGS:
            before, (acceptance, spread), last = self.work, self.run(length), self.betas[-1]
            if acceptance < _FROZEN or spread * last < 0.2 or self.work > budget / 2:
                break
            self.betas.append(last + min(max(_SPACING / spread, 0.05 * last), last))
            self._states = np.concatenate([self._states, self._states[:, -1:]], axis=1)
        while (growth := min(2, (budget - self.work) / (self.work - before))) > 0.2:
            agreed_at = min(agreed_at, self.work) if _agreeing(self.lowest) == LADDERS else math.inf
            if self.work > max(_CONFIRMATION * agreed_at, budget / 2):
                break
            before, length = self.work, max(int(growth * length), 2 * _DRAWS)
            self.run(length)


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
    model, exact = instance.model, (work := enumeration_work(instance)) <= budget
    with working("searching", workers, progress, lambda pool: pool.work / min(work, budget)) as pool:
        if exact:
            best = best_of(instance, _enumerate(instance, pool))
            steps, history = [0], [np.array([best.energy])]
        else:
            ladders = _Ladders(instance, derive_seed(seed, Purpose.SEARCH), pool)
            ladders.search(budget)
            best, steps, history, work = best_of(instance, ladders.best), ladders.steps, ladders.history, ladders.work
    comparable = instance.signal is not None and model.levels is model.prior
    return Search(
        subject=Ensemble(instance, None, 0, seed).subject, seed=seed, method=ENUMERATION if exact else TEMPERING,
        best=best, signal_energy=instance.energy(instance.landscape.space.planted) if comparable else None,
        work=work, steps=np.array(steps), history=np.array(history),
    )  # fmt: skip
