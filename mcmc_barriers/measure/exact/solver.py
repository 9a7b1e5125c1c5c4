"""`exact`, on one instance or over many."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chains.enumeration import BLOCK, Enumeration
from mcmc_barriers import arguments
from mcmc_barriers.measure.exact.answers import Answer, answer_rows, remember
from mcmc_barriers.measure.exact.elimination import MOST_STATES as MOST_ELIMINATED
from mcmc_barriers.measure.exact.result import Exact, Stored
from mcmc_barriers.measure.exact.transitions import MOST_MOVES, degree
from mcmc_barriers.measure.intervals import heavy_mean_estimate
from mcmc_barriers.measure.profiles.quenched_result import QuenchedPotential
from mcmc_barriers.measure.progress import require_workers, working
from mcmc_barriers.measure.resuming import resumable
from mcmc_barriers.measure.starts import StartLike
from mcmc_barriers.measure.streaming import count_states, enumeration_work, require_enumerable
from mcmc_barriers.measure.subjects import Ensemble, model_of
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Chain, require_chain
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, PathName

DEFAULT_INSTANCES = 32
_CALL_WORK, _MOVE_WORK, _ELIMINATION_WORK = 5e6, 300.0, 1 / 200
"""Of one solution: whatever its size, for each possible move, and for the cube of the number of states."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExactAverage(QuenchedPotential):
    """The quenched potential from exact profiles. `each` gives the instances' own results."""

    answers: tuple[Answer, ...] = ()

    def each(self) -> Iterator[Exact]:
        return (exact(self.subject.model.draw(seed), self.chain) for seed in self.subject.instance_seeds)

    def mean_hitting_time(self, target: float, start: StartLike = "uniform") -> Estimate:
        """E τ over the noise too, with an interval over instances."""
        means = []
        for one in self.each():
            means.append(one.mean_hitting_time(target, start))
        remember(self, one.answers[-1].question, estimate := heavy_mean_estimate(np.array(means)))
        return estimate

    def __str__(self) -> str:
        return text.sections(super().__str__(), text.table(answer_rows(self.answers)))


def solving_work(instance: Instance, chain: Chain) -> float:
    """The work of an exact profile, its flows and a mean hitting time; infinite past the limits."""
    states = count_states(instance.model)
    if states > MOST_MOVES:
        return math.inf
    moves = states * degree(Enumeration(instance.landscape), instance.model, chain)
    if moves > MOST_MOVES:
        return math.inf
    elimination = _ELIMINATION_WORK * states**3 if states <= MOST_ELIMINATED else 0
    return _CALL_WORK + enumeration_work(instance) + _MOVE_WORK * moves + elimination


@resumable
def exact(
    instance: Instance | Model,
    chain: Chain,
    *,
    instances: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    checkpoint: PathName | None = None,
) -> Any:
    """Exact answers by enumeration: an `Exact` for an instance, or an `ExactAverage` for a model.

    For a model, `seed` draws `instances` of it, 32 by default.

    A `checkpoint` file keeps what is finished, so that the same call goes on from there after an interruption.
    """
    chain, seed = require_chain(chain, model_of(instance)), arguments.seed_or_fresh(seed)
    ensemble = Ensemble(instance, instances, DEFAULT_INSTANCES, seed)
    first, threads = ensemble.instance(0), require_workers(workers)
    states = require_enumerable(first).count
    if not ensemble.subject.averaged:
        result = Exact(subject=ensemble.subject, chain=chain, workers=workers, progress=progress)
        if ensemble.subject.data_digest:
            data = tuple(Stored(array.shape, array.ravel()) for array in first.data_arrays)
            result = replace(result, data=data, signal=first.signal)
        vars(result)["instance"] = first  # Drawing or preparing it again can be slow.
        return result

    def solve(index: int) -> tuple[Array, float]:
        pool.check()
        one = exact(ensemble.instance(index), chain, workers=pool.workers, progress=False)
        found = one.log_probs, one.log_partition
        pool.count(steps=states)
        return found

    with working("enumerating", threads, progress, lambda pool: pool.steps / states / len(ensemble)) as pool:
        # Larger instances take all the threads in turn.
        profiles, log_partitions = zip(*ensemble.map(solve, pool, 0 if states <= BLOCK else math.inf), strict=True)
    return ExactAverage(
        subject=ensemble.subject, chain=chain, seed=seed, reference_beta=None, reliable=True, reason="",
        profiles=np.array(profiles), log_partitions=np.array(log_partitions),
    )  # fmt: skip
