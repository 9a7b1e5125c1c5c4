"""The energies that can run a problem, and what each costs, from the problem's shape alone.

A unit of work is about a nanosecond on one core of a recent server. Budgets, chunks and the choice
of energy all use these prices, so none of them depends on a clock.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array
from chains.couplings import Couplings, DrawnTensor, Tensor
from chains.energies.fields import build_fields, link_count, slab_width
from chains.energies.pair_sums import build_pair_sums
from chains.energies.rows import build_rows
from chains.energies.split import MOST_SITES, margin, split
from chains.energies.sums import build_sums
from chains.lanes import WIDTH, padded

CANNOT_JUMP = 1e30
_NEAR_BYTES = 2**24
"""Tables up to this size are priced as if they stay in cache."""
_OPTIONAL_BYTES = 2**29
"""The most that a table may take where the chain can run without it."""
_SPLIT_FROM = 512
_WIDEST_MARGIN = 0.6
"""Where beta times the margin is larger, too many proposals need their low bytes."""


class Method(NamedTuple):
    name: str
    prices: Array
    """The work of a proposal, an accepted move, a jump and a reset."""
    build_work: float
    shared_bytes: int
    thread_bytes: int
    build: Callable[[Couplings, Callable[[], None]], Any]


def terms_bytes(tensor: Tensor) -> int:
    return tensor.site_terms * (80 + 24 * tensor.order)


def _fetch(tensor: Tensor) -> float:
    """Fetching one vector of coefficients."""
    if isinstance(tensor, DrawnTensor):
        return 11.0
    return 8.0 if tensor.space.n**tensor.order < _NEAR_BYTES / 4 else 60.0


def _reading(tensor: Tensor) -> float:
    return _fetch(tensor) * (tensor.state_terms / WIDTH + 3 * tensor.space.slots) + 3 * tensor.site_terms


def _jump(tensor: Tensor) -> float:
    return 200 + 0.35 * (tensor.space.neighbours + tensor.space.n)


def _sums(tensor: Tensor) -> Method:
    size = tensor.space.slots
    if tensor.order == 2:
        one_site = _fetch(tensor) * padded(size) / WIDTH
        prices = [8 + one_site, 10 + one_site, CANNOT_JUMP, 60 + size * one_site]
        return Method("sums", np.array(prices), 0, 0, 0, lambda couplings, _: build_pair_sums(couplings, size))
    prices = [20 + 2 * _fetch(tensor) * padded(tensor.site_terms) / WIDTH, 10, CANNOT_JUMP, 60 + _reading(tensor)]
    return Method("sums", np.array(prices), 0, 0, 0, lambda couplings, _: build_sums(couplings, size))


def _rows(tensor: Tensor, dtype: Any) -> Method:
    space = tensor.space
    term = 10 + (1 + _fetch(tensor)) * padded(space.n) / WIDTH
    held = (space.slots + 1) * space.n * (4 if dtype == np.int16 else 8)
    accepted = 2 * term * math.comb(space.slots + tensor.order - 2, tensor.order - 2) + tensor.site_terms
    prices = [4 if held < _NEAR_BYTES else 12, accepted, _jump(tensor), term * tensor.site_terms]
    return Method("rows", np.array(prices), 1e5, 8 * space.n, held, lambda couplings, _: build_rows(couplings, space))


def _fields(tensor: Tensor, dtype: Any, halved: bool) -> Method:
    space, order = tensor.space, tensor.order
    width, links = slab_width(space.n, order), link_count(space.n, order)
    stored = space.n * width * np.dtype(dtype).itemsize
    streamed = stored / (1 + halved)
    follow = links / 2 + streamed / space.n * (0.02 if streamed < _NEAR_BYTES else 0.04)
    proposal, accepted = (2.5, 14 + follow) if space.spins else (3.3, 16 + 1.2 * follow)
    prices = [proposal, accepted, _jump(tensor), 60 + (space.slots + 2) * (2 + follow)]
    tuples = math.comb(space.n + order - 2, max(order - 1, 1))
    build_work = 2e5 + (0.8 + halved) * space.n * width + 0.2 * stored + 30 * order * tuples
    shared = stored * (1 + halved) + 12 * space.n * links + 24 * order**2 * tuples

    def build(couplings: Couplings, check: Callable[[], None]) -> Any:
        fields = build_fields(couplings, space, check)
        return split(fields, space) if halved else fields

    return Method("split" if halved else "fields", np.array(prices), build_work, shared, 8 * (width + links), build)


def methods(tensor: Tensor, dtype: Any, beta: float, fine: bool) -> list[Method]:
    """The first is the one to start with.

    `beta` multiplies the coefficients, and `fine` asks for tracked values at the couplings' full precision.
    """
    space = tensor.space
    halved = isinstance(tensor, DrawnTensor) and tensor.order == 2 and dtype == np.int16 and not fine
    halved &= _SPLIT_FROM <= space.n <= MOST_SITES and beta * margin(space) / tensor.scale(dtype) < _WIDEST_MARGIN
    if space.spins:
        return [_fields(tensor, dtype, halved)]
    optional = ([_fields(tensor, dtype, halved)] if tensor.order <= 2 else []) + (
        [_rows(tensor, dtype)] if tensor.order > 1 else []
    )
    return [_sums(tensor), *(one for one in optional if one.shared_bytes + one.thread_bytes <= _OPTIONAL_BYTES)]
