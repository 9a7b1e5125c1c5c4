"""An energy that a user writes as functions for Numba.

The engine calls them through pointers, so its own compiled code serves every such energy on data
of the same types, and stays in the disk cache.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from chains.compiled import Array
from chains.energies.written import LARGEST, Written, fill_changes, fill_values
from chains.landscapes.base import Landscape, Precision
from chains.prices import Method, Needs
from chains.runs import Runs
from chains.space import Space

_HEADROOM = 2.0**12
"""How many times larger than the largest one seen at the start an energy may become."""
_CALL_WORK = 20.0
"""The work of a call through a pointer."""
_DRIFT = 1e-8
"""The error that is allowed in each change, relative to that largest energy."""


def _jitted(function: Any) -> Any:
    return function if numba.extending.is_jitted(function) else numba.njit(function)


@functools.lru_cache(maxsize=32)
def _compile(energy: Any, change: Any, version: str, spins: bool, data_type: Any) -> tuple[Any, Any]:
    """An exception cannot pass through a pointer, so it becomes a NaN, which the engine reports."""
    full, partial = _jitted(energy), _jitted(change or (lambda *arguments: math.nan))

    # Numba cannot unpack arguments inside a try block, so that takes a function of its own.
    whole = numba.njit(lambda state, data: full(state, *data))
    flip = numba.njit(lambda state, site, same, data: partial(state, site, *data))
    swap = numba.njit(lambda state, leaving, entering, data: partial(state, leaving, entering, *data))
    moved = flip if spins else swap

    def guarded_whole(state: Array, data: Any) -> Any:
        try:
            return whole(state, data)
        except Exception:
            return math.nan

    def guarded_move(state: Array, leaving: int, entering: int, data: Any) -> Any:
        try:
            return moved(state, leaving, entering, data)
        except Exception:
            return math.nan

    state, site = (numba.int8 if spins else numba.int32)[::1], numba.int64
    return (
        numba.cfunc(numba.float64(state, data_type))(guarded_whole),
        numba.cfunc(numba.float64(state, site, site, data_type))(guarded_move),
    )


class Custom(Landscape):
    """`examples` are compact states, whose energies set the scale of the integers.

    The functions are compiled again for each `version`, since Numba freezes the globals that they read.
    `cost` is the work of the function that a step calls, if the user has stated it.
    """

    def __init__(
        self,
        space: Space,
        energy: Any,
        change: Any,
        version: str,
        data: tuple[Any, ...],
        examples: Array,
        cost: float | None = None,
    ) -> None:
        super().__init__(space, 1.0)
        self._cost, self.guessed_price = cost, cost is None
        self._data, self._incremental, self._faults = data, change is not None, np.zeros(1)
        self._energy, self._change = _compile(energy, change, version, space.spins, numba.typeof(data))
        self._scale = LARGEST / _HEADROOM / (np.abs(self.values(examples)).max() or 1.0)

    def precision(self, beta: float) -> Precision:
        # Sums of rounded changes wander a little, which only a target energy could notice.
        return Precision(np.int64, self._scale, 16.0, 2.0**20 if self._incremental else 16.0)

    def methods(self, dtype: Any, needs: Needs) -> list[Method]:
        space, empty = self.space, np.zeros(0)
        proposal = self.reading_work / (space.slots if self._incremental else 1) + 15
        prices = np.array([proposal, proposal, 200 + proposal * (space.neighbours + space.n), self.reading_work])
        state = np.zeros(space.slots, np.int8 if space.spins else np.int32)
        written = Written(
            self._energy, self._change, self._incremental, self._data, self._scale, self._faults, state, empty, empty
        )
        return [Method("written", prices, 0, 0, 0, lambda _: written, weighing=proposal)]

    def values(self, states: Array, check: Callable[[], None] = lambda: None) -> Array:
        values = self._read_in_chunks(functools.partial(fill_values, self._energy, self._data), states, check)
        if not (finite := np.isfinite(values)).all():
            raise ValueError(f"energy raised an error or gave {-values[~finite][0]} at the state {states[~finite][0]}")
        return values

    def changes(self, states: Array, moves: list[tuple[int, ...]]) -> Array:
        """What the incremental form gives for each state's move."""
        out = np.empty(len(states))
        fill_changes(self._change, self._data, states, np.array(moves), out)
        return out

    @functools.cached_property
    def reading_work(self) -> float:
        """Unless it is stated, a guess: that along each axis of length n, the function reads its members' entries."""
        space = self.space
        if self._cost is not None:
            return self._cost * (space.slots if self._incremental else 1)
        share = space.slots / space.n
        entries = sum(part.size * share ** max(part.shape.count(space.n), 1) for part in self._data)
        return float(_CALL_WORK + entries)

    def verify_ends(self, runs: Runs, chains: Array) -> None:
        if not self._incremental:
            return
        errors = np.abs(runs.tracked[chains] - self._scale * self.values(runs.states[chains]))
        if (errors > LARGEST / _HEADROOM * _DRIFT * (100 + np.sqrt(runs.accepted[chains]))).any():
            raise ValueError(
                f"change disagrees with energy: over a run, its values added up to an error of "
                f"{errors.max() / self._scale:.3g}; check_energy can find the move"
            )

    def verify(self) -> None:
        if fault := self._faults[0]:
            self._faults[0] = 0
            raise ValueError(
                f"energy or change raised an error or gave {fault:.3g}; their values must be finite, "
                f"and under {LARGEST / self._scale:.3g}, which is {_HEADROOM:.0f} times those of random states"
            )
