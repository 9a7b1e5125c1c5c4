"""What a measurement runs on: one instance, or many drawn from a model."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from chains.pool import Pool
from mcmc_barriers import arguments
from mcmc_barriers.measure.journal import Paused, Unfinished, current, keeping
from mcmc_barriers.memory import available_bytes
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.instances import NEEDS_SIGNAL, DrawnInstance, Instance, ObservedInstance
from mcmc_barriers.models.levels import Levels
from mcmc_barriers.models.seeds import Purpose, derive_seed
from mcmc_barriers.results.records import Array, Record, Result

Value = TypeVar("Value")

MOST_INSTANCES = 10**6
_FEWEST_IN_A_PARTIAL = 2
"""An interval over instances needs as many."""


@dataclass(frozen=True, eq=False)
class Subject(Record):
    """The record of what was measured. `model.draw(seed)` rebuilds each of `instance_seeds`."""

    model: Model
    averaged: bool
    """Whether instances were drawn for the measurement, so that error bars are over instances."""
    instance_seeds: tuple[int, ...]
    data_digest: str | None = None
    has_signal: bool = True
    fingerprint: str = field(default="", repr=False)
    planned: int = 0
    """If the measurement was interrupted before it reached all its instances, how many it was to have."""

    @property
    def instances(self) -> int:
        return len(self.instance_seeds) or 1

    def __str__(self) -> str:
        if self.planned:
            return f"the first {self.instances:,} of {self.planned:,} instances (partial) of {self.model}"
        if self.averaged:
            return f"{self.instances:,} instances of {self.model}"
        if self.data_digest:
            return f"{self.model} with observed data"
        return f"{self.model}.draw(seed={self.instance_seeds[0]}{', null=True' * (not self.has_signal)})"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ByLevel(Result):
    """A result with a value at each level of its subject."""

    subject: Subject

    def _levels(self, need: str) -> Levels:
        if not self.subject.has_signal:
            raise ValueError(f"{need} {NEEDS_SIGNAL}")
        return self.subject.model.levels

    @property
    def levels(self) -> Array:
        return self._levels("levels").levels.copy()

    @property
    def overlaps(self) -> Array:
        return self._levels("overlaps").overlaps.copy()


def model_of(subject: object) -> Model:
    if isinstance(subject, Instance):
        return subject.model
    return arguments.of_type("the first argument", subject, Model, "a model or an instance")


class Ensemble:
    """The instances of one measurement. Each is drawn when it is needed, and dropped after."""

    def __init__(self, subject: Model | Instance, instances: int | None, default: int, seed: int) -> None:
        self.model, self._seed = model_of(subject), seed
        self._given = subject if isinstance(subject, Instance) else None
        if self._given and instances is not None:
            raise ValueError("instances= draws instances of a model, but an instance was given")
        if isinstance(subject, ObservedInstance):
            self.subject = Subject(self.model, False, (), subject.digest, subject.has_signal, subject.fingerprint)
        elif isinstance(subject, DrawnInstance):
            self.subject = Subject(self.model, False, (subject.seed,), None, subject.has_signal, subject.fingerprint)
        else:
            count = arguments.whole("instances", default if instances is None else instances, 1, MOST_INSTANCES)
            seeds = tuple(derive_seed(seed, Purpose.INSTANCES, index) for index in range(count))
            self.subject = Subject(self.model, True, seeds, fingerprint=self.model.fingerprint)

    def __len__(self) -> int:
        return self.subject.instances

    def instance(self, index: int) -> Instance:
        return self._given or self.model.draw(self.subject.instance_seeds[index])

    def seed(self, index: int) -> int:
        """The seed of the chains on one instance."""
        return self._seed if self._given else derive_seed(self._seed, Purpose.RUNS, index)

    def each(
        self,
        function: Callable[[int], Value],
        take: Callable[[int, Value], None],
        pool: Pool,
        bytes_each: float,
        indices: Sequence[int],
    ) -> int:
        """Hand `take` the function's value on each of these instances, and say how many that was.

        Threads are shared among instances if there are enough and they fit, or else among each one's chains.
        Under a checkpoint, values are kept as they come, so the function must act only through its value.

        For a partial result it stops at the first instance that was not finished. Later ones that were
        finished are left out, since they would be the quick ones.
        """
        journal = current()
        stage = journal.next_stage() if journal else 0
        postponed = []

        def visit(index: int) -> None:
            if journal is None:
                take(index, function(index))
            elif journal.holds(stage, index):
                take(index, journal.read(stage, index))
            elif journal.time_is_up():
                postponed.append(index)
            else:
                journal.write(stage, index, value := function(index))
                take(index, value)

        if journal and journal.reading:
            indices = list(itertools.takewhile(functools.partial(journal.holds, stage), indices))
        side_by_side = len(indices) >= pool.workers and 2 * bytes_each * pool.workers < available_bytes()
        with keeping(None):
            pool.map(visit, indices, most=None if side_by_side else 1)
        if postponed:
            raise Paused
        return len(indices)

    def map(
        self, function: Callable[[int], Value], pool: Pool, bytes_each: float, indices: Sequence[int] | None = None
    ) -> list[Value]:
        """The values of `each`, in order. For a partial result, a map over all instances drops the unfinished ones."""
        values: dict[int, Value] = {}
        listed = range(len(self)) if indices is None else indices
        count = self.each(function, values.__setitem__, pool, bytes_each, listed)
        if indices is None:
            self.keep_first(count)
        return [values[index] for index in listed[:count]]

    def keep_first(self, count: int) -> None:
        """Become the ensemble of a partial result, unless these are all the instances."""
        if count == len(self):
            return
        if count < _FEWEST_IN_A_PARTIAL:
            raise Unfinished
        self.subject = replace(self.subject, instance_seeds=self.subject.instance_seeds[:count], planned=len(self))

    def stack(self, arrays: Iterable[Array]) -> Array:
        """One array for each instance, with an axis for instances only where they were drawn."""
        stacked = arrays if isinstance(arrays, np.ndarray) else np.stack(list(arrays))
        return stacked if self.subject.averaged else np.asarray(stacked[0])


def first_doubt(reasons: Sequence[str]) -> str:
    """Why a result over instances is not reliable, from each one's reason; empty if it is."""
    doubts = [reason for reason in reasons if reason]
    count = f"on {len(doubts)} of {len(reasons)} instances; on the first of them, " * (len(reasons) > 1)
    return count + doubts[0] if doubts else ""
