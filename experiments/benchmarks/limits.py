"""The least time for a proposal that this machine allows, from three small loops."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from chains.compiled import aligned_zeros
from chains.lanes import WIDE, load_wide, store
from chains.randomness import gaussian, mix_high

_COUNT = 2**20


@njit
def _read_rows(table: np.ndarray, rows: np.ndarray) -> Any:
    folded = load_wide(table, 0)
    for row in rows:
        for at in range(0, table.shape[1], WIDE):
            folded ^= load_wide(table, row * table.shape[1] + at)
    store(table, 0, folded)


@njit
def _branch(outcomes: np.ndarray, taken: np.ndarray) -> None:
    count = 0
    for step in range(len(outcomes)):
        if outcomes[step] > taken[count & 15]:
            taken[count & 15] = 0
            count += 1


@njit
def _generate(addresses: np.ndarray, out: np.ndarray) -> None:
    for at in range(0, _COUNT, WIDE):
        store(out, 0, gaussian(mix_high(load_wide(addresses, at & 1023) + at)))


def _nanoseconds(call: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(6):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times) / count * 1e9


def limit(model: Any, acceptance: float) -> tuple[float, str]:
    """Nanoseconds for a proposal, and what sets them.

    A proposal takes a branch that no processor can predict. An accepted one reads a byte (order 2)
    or two for each coupling of the sites that change, unless a sparse model computes k of them anew.
    """
    random = np.random.default_rng(0)
    width = -(-math.comb(model.n, model.order - 1) * (model.order - 1) // WIDE) * WIDE
    table, rows = aligned_zeros((model.n, width), np.int8), random.integers(model.n, size=2**26 // width)
    table[:] = 1
    work = _nanoseconds(lambda: _read_rows(table, rows), len(rows)) * acceptance * (1 if model.spins else 2), "memory"
    if not model.spins:
        addresses, out = np.arange(1024, dtype=np.uint64), np.zeros(WIDE, np.float32)
        work = min(work, (model.k * _nanoseconds(lambda: _generate(addresses, out), _COUNT), "arithmetic"))
    outcomes = (random.random(_COUNT) < acceptance).astype(np.int8)
    return max(work, (_nanoseconds(lambda: _branch(outcomes, np.zeros(16, np.int8)), _COUNT), "branch"))
