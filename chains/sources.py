"""Where a symmetric tensor's entries come from: a hash of the indices, or a stored table.

Either way the entry for a tuple sits at the address sum(stride[q] * code(site[q])), whatever
the order of the sites, so that partial sums of addresses can be kept and reused.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from chains.compiled import Array, aligned_zeros, implements, inline, interface, kernel
from chains.lanes import WIDE, WIDTH, Lanes, convert, fma, gather, load, padded, reinterpret, store
from chains.randomness import Key, gaussian, mix, random_bits
from chains.tuples import multiplicity

ROUNDING_BITS = 51
"""`rounded` is exact for floats whose product with the weight is under 2**ROUNDING_BITS."""

_ROUNDER = 1.5 * 2.0 ** (ROUNDING_BITS + 1)
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))


class Noise(NamedTuple):
    """One standard Gaussian for each multiset of sites."""

    key: Key
    strides: Array

    def weights(self, rows: Array) -> Array:
        """What turns each row's entry into the sum over all orderings of that row."""
        return np.sqrt(multiplicity(rows))


class Table(NamedTuple):
    """A flattened symmetric tensor whose entries are already sums over all orderings."""

    values: Array
    strides: Array

    def weights(self, rows: Array) -> Array:
        return np.ones(len(rows))


Source = Noise | Table


def noise(key: Key, order: int) -> Noise:
    return Noise(key, np.ones(order, np.uint64))


def table(tensor: Array) -> Table:
    # The last index moves slowest, so a sum over one site's terms stays within that site's row.
    return Table(tensor.ravel(), np.uint64(len(tensor)) ** np.arange(tensor.ndim, dtype=np.uint64))


@interface
def code(source: Source, site: Any) -> Any:
    """What a uint64 site, or each in a vector, adds to an address before its stride."""


@interface
def entry(source: Source, address: Lanes) -> Lanes:
    """The entries at these addresses."""


@implements(code, Noise)
def _noise_code(source: Noise, site: Any) -> Any:
    return random_bits(source.key, site)


@implements(entry, Noise)
def _noise_entry(source: Noise, address: Lanes) -> Lanes:
    return gaussian(mix(address))


@implements(code, Table)
def _table_code(source: Table, site: Any) -> Any:
    return site


@implements(entry, Table)
def _table_entry(source: Table, address: Lanes) -> Lanes:
    return gather(source.values, address)


def rounded(entries: Lanes, weight: Any) -> Lanes:
    """Weighted entries as int64. Integer entries come from a table that is already rounded."""


def _rounded(entries: Any, weight: Any) -> Any:
    if hasattr(entries.dtype, "signed"):
        return lambda entries, weight: convert(entries, np.int64)
    return lambda entries, weight: (
        reinterpret(fma(convert(entries, np.float64), weight, _ROUNDER), np.int64) - _ROUNDER_BITS
    )


overload(rounded, jit_options={"forceinline": True}, strict=False)(_rounded)


@inline
def weighted(entries: Lanes, weight: Any) -> Lanes:
    return convert(entries, np.float64) * weight


@kernel
def _fill_addresses(source: Source, rows: Array, out: Array) -> None:
    for row in range(len(rows)):
        for position in range(rows.shape[1]):
            out[row] += source.strides[position] * code(source, np.uint64(rows[row, position]))


@kernel
def _fill_entries(source: Source, addresses: Array, weights: Array, real: Array, whole: Array) -> None:
    for at in range(0, len(addresses), WIDTH):
        entries, weight = entry(source, load(addresses, at)), load(weights, at)
        store(real, at, weighted(entries, weight))
        store(whole, at, rounded(entries, weight))


def addresses(source: Source, rows: Array) -> Array:
    """The address of each row, or its partial sum if rows are short, padded to whole vectors."""
    out = aligned_zeros(padded(len(rows), WIDE), np.uint64)
    _fill_addresses(source, rows, out)
    return out


def look_up(source: Source, rows: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted entry of each row, as it is and rounded to an integer."""
    places, count = addresses(source, rows), len(rows)
    real, whole = np.empty(len(places)), np.empty(len(places), np.int64)
    _fill_entries(source, places, np.resize(weights, len(places)), real, whole)
    return real[:count], whole[:count]
