"""An energy function, with the tables that chains of every temperature and thread share."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from chains.compiled import Array
from chains.prices import Method, Needs
from chains.runs import Runs
from chains.space import Space

if TYPE_CHECKING:
    from chains.landscapes.polynomial import Polynomial


class Precision(NamedTuple):
    """The integers in which chains follow a landscape's values."""

    dtype: Any
    scale: float
    """Integer units for each unit of a value."""
    tie: float
    """The change, in integer units, under which rounding may have hidden a tie."""
    slack: float
    """The same for a whole state's value."""


class Landscape:
    """H(x) = by_matches[matches of x] - unit * (the value of x)."""

    making_work = 0.0
    """What it cost to draw or prepare the data."""
    guessed_price = False
    """Whether the work of a step is only a guess, which may be far too high."""

    def __init__(self, space: Space, unit: float, by_matches: Array | float = 0.0) -> None:
        self.space, self.unit, self.by_matches = space, unit, np.zeros(space.match_count) + by_matches
        self._lock = threading.Lock()
        self._tables: dict[tuple[str, Any], Any] = {}

    def precision(self, beta: float) -> Precision:
        """The narrowest that serves this inverse temperature."""
        raise NotImplementedError

    def methods(self, dtype: Any, needs: Needs) -> list[Method]:
        """The energy to start with, and any other that a run may switch to."""
        raise NotImplementedError

    def values(self, states: Array, check: Callable[[], None] = lambda: None) -> Array:
        """At compact states by (chain, draw), from the unrounded data. `check` may raise to stop."""
        raise NotImplementedError

    @property
    def reading_work(self) -> float:
        """The work of one state's value."""
        raise NotImplementedError

    @property
    def working_bytes(self) -> int:
        """The memory that reading values takes."""
        return 0

    def polynomial(self) -> "Polynomial | None":
        """The same energies as a polynomial in the state, where that is at hand."""
        return None

    def verify(self) -> None:
        """Raise if compiled code has met an energy that it could not use."""

    def verify_ends(self, runs: Runs, chains: Array) -> None:
        """Raise if the values that these chains have tracked can be wrong, and are."""

    def holds(self, name: str, dtype: Any) -> bool:
        return (name, dtype) in self._tables

    def table(self, method: Method, dtype: Any, check: Callable[[], None]) -> Any:
        """What the method builds at this width, built once."""
        with self._lock:
            if not self.holds(method.name, dtype):
                # Only one width is kept, so a scan over temperatures does not pile up copies.
                self._tables = {key: table for key, table in self._tables.items() if key[1] == dtype}
                self._tables[method.name, dtype] = method.build(check)
            return self._tables[method.name, dtype]

    def energy(self, matches: Array, values: Array) -> Array:
        energies: Array = self.by_matches[matches] - self.unit * values
        return energies

    def energies(self, states: Array, check: Callable[[], None] = lambda: None) -> Array:
        """H of each compact state."""
        if not len(states):
            return np.zeros(0)
        return self.energy(self.space.matches(states), self.values(states[:, None], check)[:, 0])

    def _read_in_chunks(self, fill: Callable[[Array, Array], None], states: Array, check: Callable[[], None]) -> Array:
        flat = np.ascontiguousarray(states.reshape(-1, states.shape[-1]))
        out, rows = np.empty(len(flat)), max(1, int(2e7 / self.reading_work))
        for first in range(0, len(flat), rows):
            check()
            fill(flat[first : first + rows], out[first : first + rows])
        return out.reshape(states.shape[:-1])
