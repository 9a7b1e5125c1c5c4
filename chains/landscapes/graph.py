"""Minus the number of edges inside a support, in a graph that is stored as bits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chains.compiled import Array, aligned_zeros, kernel
from chains.couplings import Tensor
from chains.energies.degrees import Degrees
from chains.landscapes.base import Precision
from chains.landscapes.polynomial import Polynomial
from chains.lanes import WIDE, convert, load_wide, pack, padded, where
from chains.prices import NEAR_BYTES, Method, Needs, jump_price
from chains.randomness import Key, mix
from chains.sources import Bits, Source, addresses, noise
from chains.space import Space

_PAIRS_PER_CALL = 2**26
_CERTAIN = 2**62


@kernel
def _fill_rows(codes: Array, planted: Array, inside: int, outside: int, first: int, rows: Array) -> None:
    for row in range(len(rows)):
        limit = inside if planted[first + row] else outside
        for word in range(rows.shape[1]):
            bits = convert(mix(load_wide(codes, word * WIDE) + codes[first + row]) >> 2, np.int64)
            limits = where(load_wide(planted, word * WIDE) == 0, outside, bits * 0 + limit)
            rows[row, word] = pack(bits < limits)


def empty_graph(n: int) -> Array:
    return aligned_zeros((n, padded(n, WIDE) // WIDE), np.uint64)


def draw_graph(space: Space, key: Key, inside: float, outside: float) -> Array:
    """Rows of bits. Two planted vertices are joined with one chance, and any other pair with the other."""
    n, rows, vertices = space.n, empty_graph(space.n), np.arange(space.n, dtype=np.int32)
    codes, limits = addresses(noise(key, 1), vertices[:, None]), (int(inside * _CERTAIN), int(outside * _CERTAIN))
    planted = np.resize(space.planted, len(codes))
    for first in range(0, n, count := max(1, _PAIRS_PER_CALL // n)):
        _fill_rows(codes, planted, *limits, first, rows[first : first + count])
    rows[vertices, vertices // WIDE] &= ~(np.uint64(1) << (vertices % WIDE).astype(np.uint64))
    rows[:, -1] &= np.uint64(2**64 - 1) >> np.uint64(-n % WIDE)
    return rows


@dataclass(frozen=True, eq=False)
class _Adjacency(Tensor):
    rows: Array

    @cached_property
    def source(self) -> Source:
        return Bits(self.rows.ravel(), np.array([1, self.rows.shape[1] * WIDE], np.uint64))


class Graph(Polynomial):
    def __init__(self, space: Space, rows: Array) -> None:
        super().__init__(_Adjacency(space, 2, rows), 1.0)
        self.rows, self.making_work = rows, 0.3 * space.n**2

    def precision(self, beta: float) -> Precision:
        return Precision(np.int64, 1.0, 2.0**-20, 2.0**-20)

    def methods(self, dtype: Any, needs: Needs) -> list[Method]:
        space = self.space
        counts = np.uint8 if space.slots <= np.iinfo(np.uint8).max else np.int32
        follow = space.n * np.dtype(counts).itemsize * 0.007 + 100 * (self.rows.nbytes > NEAR_BYTES)
        prices = np.array([3.3, 14 + follow, jump_price(space), 60 + space.slots * (3 + follow)])
        energy = Degrees(self.rows, np.zeros(0, counts))
        return [Method("degrees", prices, 0, 0, 4 * space.n, lambda _: energy, quadratic=True)]
