"""What each energy costs, in work and in memory, from the shape of the problem alone.

A unit of work is about a nanosecond on one core of a recent server. Budgets, chunks and the choice
of energy all use these prices, so none of them depends on a clock.
"""

import math
from typing import Any

import numpy as np

from chains.compiled import Array
from chains.couplings import DrawnTensor, Tensor
from chains.energies.fields import link_count, slab_width
from chains.lanes import WIDTH, padded

_NEAR_BYTES = 2**24
"""Tables up to this size are priced as if they stay in cache."""


def slab_bytes(tensor: Tensor, dtype: Any) -> int:
    return tensor.space.n * slab_width(tensor.space.n, tensor.order) * int(np.dtype(dtype).itemsize)


def fields_bytes(tensor: Tensor, dtype: Any) -> int:
    """The stored couplings, and the index tables that go with them."""
    n, order = tensor.space.n, tensor.order
    return (
        slab_bytes(tensor, dtype) + 12 * n * link_count(n, order) + 24 * order**2 * math.comb(n + order - 2, order - 1)
    )


def terms_bytes(tensor: Tensor) -> int:
    return tensor.site_terms * (80 + 24 * tensor.order)


def _vector_cost(tensor: Tensor) -> float:
    """Fetching one vector of coefficients."""
    return 6.0 if isinstance(tensor, DrawnTensor) else 10.0 if tensor.space.n**tensor.order < _NEAR_BYTES / 4 else 40.0


def _reading_cost(tensor: Tensor) -> float:
    return _vector_cost(tensor) * (tensor.state_terms / WIDTH + 2 * tensor.space.slots) + 2 * tensor.site_terms


def fields_costs(tensor: Tensor, dtype: Any) -> Array:
    """The work of a proposal, an accepted move, a reset and an exact reading."""
    space, stored = tensor.space, slab_bytes(tensor, dtype)
    shift = 2 + link_count(space.n, tensor.order) + stored / space.n * (0.012 if stored < _NEAR_BYTES else 0.03)
    proposal, accepted = (1.5, 6 + shift) if space.spins else (2.5, 10 + 2 * shift)
    return np.array([proposal, accepted, 50 + (space.slots + 2) * shift + space.n / 8, _reading_cost(tensor)])


def sums_costs(tensor: Tensor) -> Array:
    proposal = 12 + 2 * _vector_cost(tensor) * padded(tensor.site_terms) / WIDTH
    return np.array([proposal, 8, 50 + _reading_cost(tensor), _reading_cost(tensor)])


def build_cost(tensor: Tensor, dtype: Any) -> float:
    """The work of storing the couplings."""
    entries = tensor.space.n * slab_width(tensor.space.n, tensor.order)
    return 1e5 + 0.4 * entries + 0.1 * slab_bytes(tensor, dtype) + 20 * tensor.order * entries / tensor.space.n
