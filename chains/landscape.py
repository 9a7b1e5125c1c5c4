"""An energy function, with the tables that chains of every temperature and thread share."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from chains.compiled import Array
from chains.couplings import Couplings, Tensor
from chains.energies.fields import Fields, build_fields
from chains.energies.sums import Sums, build_sums
from chains.meter import Meter, make_meter, read_each
from chains.terms import Terms, list_terms


class Landscape:
    """H(x) = by_matches[matches of x] - unit * (the tensor's polynomial at x)."""

    def __init__(self, tensor: Tensor, unit: float, by_matches: Array) -> None:
        self.tensor, self.space, self.unit, self.by_matches = tensor, tensor.space, unit, by_matches
        self._lock = threading.RLock()
        self._tables: dict[tuple[str, Any], Any] = {}

    def _once(self, name: str, dtype: Any, build: Callable[[], Any]) -> Any:
        with self._lock:
            if (name, dtype) not in self._tables:
                # Only one width is kept, so a scan over temperatures does not pile up copies.
                self._tables = {key: value for key, value in self._tables.items() if key[1] == dtype}
                self._tables[name, dtype] = build()
            return self._tables[name, dtype]

    def _couplings(self, dtype: Any) -> Couplings:
        couplings: Couplings = self._once("couplings", dtype, lambda: self.tensor.couplings(dtype))
        return couplings

    def has_fields(self, dtype: Any) -> bool:
        return ("fields", dtype) in self._tables

    def fields(self, dtype: Any, check: Callable[[], None]) -> Fields:
        fields: Fields = self._once("fields", dtype, lambda: build_fields(self._couplings(dtype), self.space, check))
        return fields

    def sums(self, dtype: Any) -> Sums:
        sums: Sums = self._once("sums", dtype, lambda: build_sums(self._couplings(dtype), self.space.slots))
        return sums

    @cached_property
    def _terms(self) -> Terms:
        return list_terms(self.tensor.source, self.space.slots, 1.0)

    def new_meter(self) -> Meter:
        return make_meter(self.tensor.source, self._terms, self.space.spins)

    @cached_property
    def idle_meter(self) -> Meter:
        """A meter of the right type for runs that read none."""
        return make_meter(self.tensor.source, list_terms(self.tensor.source, 0, 1.0), self.space.spins)

    def energy(self, matches: Array, polynomial: Array) -> Array:
        energies: Array = self.by_matches[matches] - self.unit * polynomial
        return energies

    def energies(self, states: Array) -> Array:
        """H of each compact state, from the unrounded data."""
        values = np.empty(len(states))
        read_each(self.new_meter(), states, values)
        return self.energy(self.space.matches(states), values)
