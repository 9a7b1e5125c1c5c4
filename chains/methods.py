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
from chains.energies.pair_sums import MOST_MEMBERS, build_pair_sums
from chains.energies.rows import build_rows
from chains.energies.slabs import build_fields, link_count, plan_fields, slab_width
from chains.energies.split import MOST_SITES, margin, split
from chains.energies.sums import build_sums
from chains.energies.unstored import Unstored
from chains.lanes import WIDTH, padded

CANNOT_JUMP = 1e30
_NEAR_BYTES = 2**24
"""Tables up to this size are priced as if they stay in cache."""
_OPTIONAL_BYTES = 2**29
"""The most that a table may take where the chain can run without it."""
_WIDE_BYTES, _MOST_UNSTORED = 2**30, 2**31
"""Wide couplings past this size are computed as needed, up to a number that a reset gets through in a second."""
_SPLIT_FROM = 512
_WIDEST_MARGIN = 0.35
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
    if tensor.order == 2 and size <= MOST_MEMBERS:
        window = 60 + _fetch(tensor) * (size + WIDTH)
        prices = [
            4 + window * (1 / WIDTH + size / tensor.space.n),
            16 + size / 2,
            CANNOT_JUMP,
            60 + window * padded(size) / WIDTH + size**2,
        ]
        return Method(
            "sums", np.array(prices), 0, 0, 8 * size**2, lambda couplings, _: build_pair_sums(couplings, size)
        )
    prices = [20 + 2 * _fetch(tensor) * padded(tensor.site_terms) / WIDTH, 10, CANNOT_JUMP, 60 + _reading(tensor)]
    return Method("sums", np.array(prices), 0, 0, 0, lambda couplings, _: build_sums(couplings, size))


def _rows(tensor: Tensor, dtype: Any) -> Method:
    space = tensor.space
    term = 10 + (1 + _fetch(tensor)) * padded(space.n) / WIDTH
    held = (space.slots + 1) * space.n * (4 if dtype == np.int16 else 8)
    accepted = 2 * term * math.comb(space.slots + tensor.order - 2, tensor.order - 2) + tensor.site_terms
    prices = [4 if held < _NEAR_BYTES else 12, accepted, _jump(tensor), term * tensor.site_terms]
    return Method("rows", np.array(prices), 1e5, 8 * space.n, held, lambda couplings, _: build_rows(couplings, space))


def _slab_bytes(tensor: Tensor, dtype: Any) -> int:
    return tensor.space.n * slab_width(tensor.space.n, tensor.order) * int(np.dtype(dtype).itemsize)


def _fields(tensor: Tensor, dtype: Any, halved: bool) -> Method:
    space, order = tensor.space, tensor.order
    width, links = slab_width(space.n, order), link_count(space.n, order)
    stored = _slab_bytes(tensor, dtype)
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


def _unstored(tensor: Tensor, dtype: Any, stored: Method) -> Method:
    space, computing = tensor.space, _fetch(tensor) * slab_width(tensor.space.n, tensor.order) / WIDTH
    prices = stored.prices + np.array([0, computing, 0, space.n * computing])
    shared = stored.shared_bytes - _slab_bytes(tensor, dtype)
    return Method(
        "unstored",
        prices,
        5 * shared,
        shared,
        2 * stored.thread_bytes,
        lambda couplings, _: Unstored(*plan_fields(couplings, space, 0)),
    )


def _all_methods(tensor: Tensor, dtype: Any, beta: float, fine: bool) -> dict[str, Method]:
    space = tensor.space
    found = [_fields(tensor, dtype, halved=False)] if space.spins or tensor.order <= 2 else []
    narrow = isinstance(tensor, DrawnTensor) and tensor.order == 2 and dtype == np.int16 and not fine
    if narrow and _SPLIT_FROM <= space.n <= MOST_SITES and beta * margin(space) / tensor.scale(dtype) < _WIDEST_MARGIN:
        found.append(_fields(tensor, dtype, halved=True))
    if not space.spins:
        found.append(_sums(tensor))
    if tensor.order > 1:
        found.append(_unstored(tensor, dtype, found[0]) if space.spins else _rows(tensor, dtype))
    return {method.name: method for method in found}


def methods(tensor: Tensor, dtype: Any, beta: float, fine: bool, forced: str | None) -> list[Method]:
    """The one to start with, and any other that a run may switch to.

    `beta` multiplies the coefficients, and `fine` asks for tracked values at the couplings' full precision.
    """
    known = _all_methods(tensor, dtype, beta, fine)
    if forced:
        return [known[forced]]
    cached = [known[name] for name in ("split", "fields", "rows") if name in known]
    if not tensor.space.spins:
        return [known["sums"], *[one for one in cached if one.shared_bytes + one.thread_bytes <= _OPTIONAL_BYTES][:1]]
    too_wide = dtype != np.int16 and _slab_bytes(tensor, dtype) > _WIDE_BYTES
    return [known["unstored"] if too_wide and _slab_bytes(tensor, np.int8) <= _MOST_UNSTORED else cached[0]]
