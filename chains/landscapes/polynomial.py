"""A polynomial energy whose coefficients are a tensor."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

from chains import methods
from chains.compiled import Array
from chains.couplings import Tensor
from chains.landscapes.base import Landscape, Precision
from chains.meter import read
from chains.prices import Method, Needs
from chains.terms import Terms, list_terms


class Polynomial(Landscape):
    def __init__(self, tensor: Tensor, unit: float, by_matches: Array | float = 0.0) -> None:
        super().__init__(tensor.space, unit, by_matches)
        self.tensor = tensor

    def precision(self, beta: float) -> Precision:
        tensor = self.tensor
        tie = tensor.tie(dtype := tensor.narrowest(beta * self.unit))
        return Precision(dtype, tensor.scale(dtype), tie, tie * math.sqrt(tensor.state_terms))

    def methods(self, dtype: Any, needs: Needs) -> list[Method]:
        return methods.for_tensor(self.tensor, dtype, needs._replace(beta=needs.beta * self.unit))

    @cached_property
    def _terms(self) -> Terms:
        return list_terms(self.tensor.source, self.space.slots, self.tensor.source.weights)

    def values(self, states: Array, check: Callable[[], None] = lambda: None) -> Array:
        return read(self.tensor.source, self._terms, self.space.spins, states, check)

    @property
    def reading_work(self) -> float:
        return self.tensor.state_terms / 8 if self.space.spins else methods.reading(self.tensor)

    @property
    def working_bytes(self) -> int:
        return self.tensor.site_terms * (80 + 24 * self.tensor.order)

    def polynomial(self) -> "Polynomial":
        return self
