"""The energies that can run a tensor, and their prices."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from chains.couplings import DrawnTensor, Tensor
from chains.energies.pair_sums import MOST_MEMBERS, build_pair_sums
from chains.energies.rows import build_rows
from chains.energies.slabs import build_fields, link_count, plan_fields, slab_width
from chains.energies.split import SITES, margin, split
from chains.energies.sums import build_sums
from chains.energies.unstored import Unstored
from chains.lanes import WIDTH, padded
from chains.prices import CANNOT_JUMP, NEAR_BYTES, Method, Needs, jump_price

_OPTIONAL_BYTES = 2**29
"""The most that a table may take where the chain can run without it."""
_WIDE_BYTES, _MOST_UNSTORED = 2**30, 2**31
"""Wide couplings past this size are computed as needed, up to a number that a reset gets through in a second."""
_WIDEST_MARGIN, _SITES_FOR_A_MARGIN = 0.35, 350
"""Where beta times the margin is larger, too many proposals need their low bytes. Small tables gain less."""


def _fetch(tensor: Tensor) -> float:
    """Fetching one vector of coefficients."""
    if isinstance(tensor, DrawnTensor):
        return 7.0
    return 8.0 if tensor.space.n**tensor.order < NEAR_BYTES / 4 else 60.0


def reading(tensor: Tensor) -> float:
    return _fetch(tensor) * (tensor.state_terms / WIDTH + 3 * tensor.space.slots) + 3 * tensor.site_terms


def _sums(tensor: Tensor, dtype: Any, in_order: bool) -> Method:
    size = tensor.space.slots
    if tensor.order == 2 and size <= MOST_MEMBERS and in_order:
        window = 60 + _fetch(tensor) * (size + WIDTH)
        prices = [
            4 + window * (1 / WIDTH + size / tensor.space.n),
            12 + size / 3,
            CANNOT_JUMP,
            60 + window * padded(size) / WIDTH + size**2,
        ]
        return Method(
            "pair sums", np.array(prices), 0, 0, 8 * size**2, lambda _: build_pair_sums(tensor.couplings(dtype), size)
        )
    prices = [20 + 2 * _fetch(tensor) * padded(tensor.site_terms) / WIDTH, 10, CANNOT_JUMP, 60 + reading(tensor)]
    return Method("sums", np.array(prices), 0, 0, 0, lambda _: build_sums(tensor.couplings(dtype), size))


def _rows(tensor: Tensor, dtype: Any) -> Method:
    space = tensor.space
    term = 10 + (1 + _fetch(tensor)) * padded(space.n) / WIDTH
    held = (space.slots + 1) * space.n * (4 if dtype == np.int16 else 8)
    accepted = 2 * term * math.comb(space.slots + tensor.order - 2, tensor.order - 2) + tensor.site_terms
    prices = [4 if held < NEAR_BYTES else 12, accepted, jump_price(space), term * tensor.site_terms]
    return Method(
        "rows", np.array(prices), 1e5, 8 * space.n, held, lambda _: build_rows(tensor.couplings(dtype), space)
    )


def _slab_bytes(tensor: Tensor, dtype: Any) -> int:
    return tensor.space.entries * slab_width(tensor.space.entries, tensor.order) * int(np.dtype(dtype).itemsize)


def _fields(tensor: Tensor, dtype: Any, halved: bool) -> Method:
    space, order = tensor.space, tensor.order
    width, links = slab_width(space.entries, order), link_count(space.n, order)
    stored = _slab_bytes(tensor, dtype)
    streamed = stored / (1 + halved)
    follow = links / 2 + streamed / space.entries * (0.02 if streamed < NEAR_BYTES else 0.04)
    proposal, accepted = (2.5, 14 + follow) if space.spins else (3.3, 16 + 1.2 * follow)
    prices = [proposal, accepted, jump_price(space), 60 + (space.slots + 2) * (2 + follow)]
    tuples = math.comb(space.n + order - 2, max(order - 1, 1))
    build_work = 2e5 + (0.8 + halved) * space.entries * width + 0.2 * stored + 30 * order * tuples
    shared = stored * (1 + halved) + 12 * space.n * links + 24 * order**2 * tuples

    def build(check: Callable[[], None]) -> Any:
        fields = build_fields(tensor.couplings(dtype), space, check)
        return split(fields, space) if halved else fields

    name = "split" if halved else "fields"
    return Method(
        name, np.array(prices), build_work, shared, 8 * ((width << space.signed) + links), build, quadratic=order <= 2
    )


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
        lambda _: Unstored(*plan_fields(tensor.couplings(dtype), space, 0)),
    )


def _all_methods(tensor: Tensor, dtype: Any, needs: Needs) -> dict[str, Method]:
    space = tensor.space
    found = [_fields(tensor, dtype, halved=False)] if space.spins or tensor.order <= 2 else []
    narrow = isinstance(tensor, DrawnTensor) and dtype == np.int16 and not needs.fine and bool(found)
    narrow &= needs.radius == 1 or tensor.order == 2
    if (
        narrow
        and space.entries in SITES.get(tensor.order, ())
        and needs.beta * needs.radius * margin(space, tensor.order) / tensor.scale(dtype)
        < min(_WIDEST_MARGIN, space.entries / _SITES_FOR_A_MARGIN)
    ):
        found.append(_fields(tensor, dtype, halved=True))
    if not space.spins:
        found.append(_sums(tensor, dtype, in_order=needs.radius == 1))
    if tensor.order > 1:
        found.append(_unstored(tensor, dtype, found[0]) if space.spins else _rows(tensor, dtype))
    return {method.name.removeprefix("pair "): method for method in found}


def for_tensor(tensor: Tensor, dtype: Any, needs: Needs) -> list[Method]:
    """The one to start with, and any other that a run may switch to. `needs.beta` multiplies the coefficients."""
    known = _all_methods(tensor, dtype, needs)
    if needs.forced:
        return [known[needs.forced]]
    cached = [known[name] for name in ("split", "fields", "rows") if name in known]
    if not tensor.space.spins:
        small = [one for one in cached if one.shared_bytes + one.thread_bytes <= _OPTIONAL_BYTES]
        return (small or cached[-1:])[:1] if needs.bath else [known["sums"], *small[:1]]
    too_wide = dtype != np.int16 and _slab_bytes(tensor, dtype) > _WIDE_BYTES
    return [known["unstored"] if too_wide and _slab_bytes(tensor, np.int8) <= _MOST_UNSTORED else cached[0]]
