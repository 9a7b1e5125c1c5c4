"""An energy function, with the tables that chains of every temperature and thread share."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from chains.compiled import Array
from chains.couplings import Couplings, Tensor
from chains.meter import read
from chains.terms import Terms, list_terms


class Landscape:
    """H(x) = by_matches[matches of x] - unit * (the tensor's polynomial at x)."""

    def __init__(self, tensor: Tensor, unit: float, by_matches: Array) -> None:
        self.tensor, self.space, self.unit, self.by_matches = tensor, tensor.space, unit, by_matches
        self._lock = threading.Lock()
        self._tables: dict[tuple[str, Any], Any] = {}

    def holds(self, name: str, dtype: Any) -> bool:
        return (name, dtype) in self._tables

    def table(
        self, name: str, dtype: Any, build: Callable[[Couplings, Callable[[], None]], Any], check: Callable[[], None]
    ) -> Any:
        """What `build` makes of the couplings of this width, built once."""
        with self._lock:
            if not self.holds("couplings", dtype):
                # Only one width is kept, so a scan over temperatures does not pile up copies.
                self._tables = {("couplings", dtype): self.tensor.couplings(dtype)}
            if not self.holds(name, dtype):
                self._tables[name, dtype] = build(self._tables["couplings", dtype], check)
            return self._tables[name, dtype]

    @cached_property
    def _terms(self) -> Terms:
        return list_terms(self.tensor.source, self.space.slots, 1.0)

    def energy(self, matches: Array, polynomial: Array) -> Array:
        energies: Array = self.by_matches[matches] - self.unit * polynomial
        return energies

    def polynomial(self, states: Array, check: Callable[[], None] = lambda: None) -> Array:
        """Its value at compact states by (chain, draw), from the unrounded data."""
        return read(self.tensor.source, self._terms, self.space.spins, states, check)

    def energies(self, states: Array) -> Array:
        """H of each compact state."""
        return (
            self.energy(self.space.matches(states), self.polynomial(states[:, None])[:, 0])
            if len(states)
            else np.zeros(0)
        )
