"""Where a symmetric tensor's entries come from: a hash of the indices, or a stored table.

Either way the entry for a tuple sits at the address sum(stride[q] * code(site[q])), whatever
the order of the sites, so that partial sums of addresses can be kept and reused.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from chains.compiled import Array, aligned_zeros, implements, inline, interface, kernel
from chains.lanes import WIDE, WIDTH, Lanes, convert, fma, gather, load, padded, reinterpret, store, where
from chains.randomness import Key, gaussian, mix_high, random_bits
from chains.tuples import multiplicity

ROUNDING_BITS = 51
"""`rounded` is exact for floats whose product with the weight is under 2**ROUNDING_BITS."""

_ROUNDER = 1.5 * 2.0 ** (ROUNDING_BITS + 1)
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_SHORT_ROUNDER = 1.5 * 2.0**23
_SHORT_ROUNDER_BITS = int(np.float32(_SHORT_ROUNDER).view(np.int32))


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


class Bits(NamedTuple):
    """A flattened matrix of zeros and ones, 64 to a word."""

    words: Array
    strides: Array

    def weights(self, rows: Array) -> Array:
        return np.ones(len(rows))


class Signed(NamedTuple):
    """A source on twice the sites: 2i is site i with a plus sign, and 2i + 1 with a minus sign.

    Each minus adds to an address's top bit, which therefore holds their product if the strides are odd.
    """

    unsigned: Noise | Table
    strides: Array

    def weights(self, rows: Array) -> Array:
        return self.unsigned.weights(rows)


Source = Noise | Table | Bits | Signed

_SIGN = np.uint64(2**63)
_SHORT_CODE = np.uint64(2**59 - 1)
"""Sixteen such codes sum to less than the sign bit."""


def _with_signs(source: Noise | Table, signed: bool) -> Source:
    return Signed(source, source.strides) if signed else source


def noise(key: Key, order: int, signed: bool = False) -> Source:
    return _with_signs(Noise(key, np.ones(order, np.uint64)), signed)


def table(tensor: Array, signed: bool) -> Source:
    if signed and len(tensor) % 2 == 0:
        tensor = np.pad(tensor, (0, 1))
    # The last index moves slowest, so a sum over one site's terms stays within that site's row.
    strides = np.uint64(len(tensor)) ** np.arange(tensor.ndim, dtype=np.uint64)
    return _with_signs(Table(tensor.ravel(), strides), signed)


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
    return gaussian(mix_high(address))


@implements(code)
def _stored_code(source: Table | Bits, site: Any) -> Any:
    return site


@implements(entry, Table)
def _table_entry(source: Table, address: Lanes) -> Lanes:
    return gather(source.values, address)


@implements(entry, Bits)
def _bit_entry(source: Bits, address: Lanes) -> Lanes:
    return convert((gather(source.words, address >> 6) >> (address & 63)) & 1, np.int64)


@implements(code, Signed)
def _signed_code(source: Signed, site: Any) -> Any:
    return (code(source.unsigned, site >> np.uint64(1)) & _SHORT_CODE) | (site << np.uint64(63))


@implements(entry, Signed)
def _signed_entry(source: Signed, address: Lanes) -> Lanes:
    entries = entry(source.unsigned, address & ~_SIGN)
    return where(address < _SIGN, entries, 0 - entries)


def rounded(entries: Lanes, weight: Any) -> Lanes:
    """Weighted entries as int64, or as int32 if the weight is a float32, which is quicker and rounds alike.

    Integer entries come from a table that is already rounded.
    """


def _rounded(entries: Any, weight: Any) -> Any:
    short = getattr(weight, "bitwidth", 64) == 32
    if hasattr(entries.dtype, "signed"):
        whole = np.int32 if short else np.int64
        return lambda entries, weight: convert(entries, whole)
    if short:
        return lambda entries, weight: reinterpret(fma(entries, weight, _SHORT_ROUNDER), np.int32) - _SHORT_ROUNDER_BITS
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
