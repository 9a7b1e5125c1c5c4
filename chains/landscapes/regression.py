"""A multiple of the squared length of y - X x."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from chains.compiled import Array, aligned_zeros, kernel
from chains.couplings import GivenTensor
from chains.energies.residual import Residual, fill_alone, fill_values
from chains.landscapes.base import Landscape, Precision
from chains.landscapes.polynomial import Polynomial
from chains.lanes import WIDTH, convert, count_from, padded, store, where
from chains.prices import NEAR_BYTES, Method, Needs, jump_price
from chains.randomness import Key, gaussian, random_bits
from chains.sources import rounded
from chains.space import Space

GRID = 2.0**-11
"""Drawn entries of X are multiples of this, so that they and their differences fit in 16 bits."""

_MOST_FOR_A_GRAM, _MOST_TO_RUN_ON_A_GRAM, _SAMPLES_FOR_A_GRAM = 4096, 2048, 256
_GRAM_ERROR = 1e-8
_ENTRIES_PER_CALL = 2**25


@kernel
def _fill_columns(key: Key, samples: int, first: int, columns: Array) -> None:
    for row in range(len(columns)):
        for at in range(0, samples, WIDTH):
            entries = rounded(gaussian(random_bits(key, count_from(np.uint64((first + row << 32) + at)))), 1 / GRID)
            kept = where(count_from(at) < samples, entries, 0)
            store(columns, row * columns.shape[1] + at, convert(kept, np.int16))


def draw_columns(key: Key, n: int, samples: int) -> Array:
    """Standard Gaussians in units of GRID. More samples extend each column, and change no entry."""
    columns = aligned_zeros((n, padded(samples)), np.int16)
    for first in range(0, n, rows := max(1, _ENTRIES_PER_CALL // samples)):
        _fill_columns(key, samples, first, columns[first : first + rows])
    return columns


class Regression(Landscape):
    """`columns` is (site, sample), padded to whole vectors. No entry of it is larger than `largest`."""

    def __init__(self, space: Space, columns: Array, largest: float, response: Array, unit: float) -> None:
        super().__init__(space, unit)
        longest = float(np.abs(response).max()) + (space.slots + 2) * largest or 1.0
        quantum = 2.0 ** (math.ceil(math.log2(longest)) - 52)
        self._columns, self._response = columns, aligned_zeros(columns.shape[1], np.float64)
        self._response[: len(response)] = np.rint(response / quantum) * quantum
        for part in np.array_split(columns, 1 + columns.size // 2**20) if columns.dtype.kind == "f" else ():
            part[:] = np.rint(part / quantum) * quantum
        self._scale, self.making_work = 2.0**61 / (len(response) * longest**2), 1.5 * columns.size

    def fastest_form(self) -> Landscape:
        """Chains run on the Gram matrix where that is small and the columns are long."""
        n, samples = self._columns.shape
        return (n <= _MOST_TO_RUN_ON_A_GRAM and samples >= _SAMPLES_FOR_A_GRAM and self.polynomial()) or self

    @functools.cached_property
    def _gram(self) -> Polynomial:
        columns, response = self._columns.astype(float), self._response
        data = np.diag(2 * columns @ response) - columns @ columns.T
        tensor = GivenTensor(self.space, 2, data)
        constant = response @ response - tensor.centre * self.space.slots**2
        gram = Polynomial(tensor, self.unit, self.unit * constant)
        gram.making_work = self.making_work + data.size * (100 + len(response) / 20)
        return gram

    def attractions(self, sites: slice) -> Array:
        """How far each of these columns lowers the energy by being in a support together with each other one."""
        chosen = self._columns[sites].astype(float, copy=False)
        return np.asarray(-2 * self.unit * chosen @ self._columns.T)

    def polynomial(self) -> Polynomial | None:
        # A small residual is a difference of large terms there, which must not cost its digits.
        error = np.finfo(float).eps * self.unit * (self._response @ self._response)
        return self._gram if self.space.n <= _MOST_FOR_A_GRAM and error < _GRAM_ERROR else None

    def precision(self, beta: float) -> Precision:
        return Precision(np.int64, self._scale, 2.0**10, 4.0)

    def _build(self, check: Callable[[], None]) -> Residual:
        alone = aligned_zeros(padded(self.space.n), np.float64)
        fill_alone(self._columns, self._response, alone)
        empty = np.zeros(0)
        return Residual(
            self._columns, self._response, self._scale, alone, empty, empty, np.zeros(self.space.slots), empty
        )

    def methods(self, dtype: Any, needs: Needs) -> list[Method]:
        space, columns = self.space, self._columns
        near = 0.04 * columns.strides[0]
        far = near * (1.5 if columns.nbytes > NEAR_BYTES else 1)
        refresh = space.n * (3 + far + 0.2 * space.slots)
        prices = np.array([10 + far, 10 + refresh * needs.bath, jump_price(space) + refresh, self.reading_work])
        return [Method("residual", prices, space.n * far, 8 * space.n, 8 * space.n * (space.slots + 1), self._build)]

    def values(self, states: Array, check: Callable[[], None] = lambda: None) -> Array:
        residual = aligned_zeros(len(self._response), np.float64)
        return self._read_in_chunks(
            functools.partial(fill_values, self._columns, self._response, residual), states, check
        )

    @property
    def reading_work(self) -> float:
        return 60 + self.space.slots * (5 + 0.06 * self._columns.strides[0])
