"""A tensor's entries as integers, in the narrowest type that the temperature allows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chains.compiled import Array
from chains.randomness import GAUSSIAN_LIMIT, Key
from chains.sources import ROUNDING_BITS, Source, noise, table
from chains.space import Space
from chains.terms import term_count

TOLERANCE = 1e-3
"""The most that beta times the root-mean-square error in a move's change of energy may be."""

WIDTHS = (np.int16, np.int32, np.int64)
_DITHER_SEED = 0
_SAMPLE = 10**5
_COARSEST = 1e-6


@dataclass(frozen=True, eq=False)
class Couplings:
    source: Source
    weight: float
    """What the source's weighted entries are multiplied by before rounding."""
    dtype: Any
    field_dtype: Any

    def weights(self, rows: Array) -> Array:
        """For these rows' entries. Narrow couplings get float32, so that they can be rounded in it."""
        return (self.source.weights(rows) * self.weight).astype(np.float32 if self.dtype == np.int16 else np.float64)


def symmetrise(tensor: Array, combine: Callable[[Array, Array], Array]) -> Array:
    """Combine a tensor over all orders of its axes, one coset of transpositions at a time."""
    for last in range(1, tensor.ndim):
        result = tensor
        for axis in range(last):
            result = combine(result, tensor.swapaxes(axis, last))
        tensor = result
    return np.ascontiguousarray(tensor)


@dataclass(frozen=True, eq=False)
class Tensor:
    """The coefficients of a polynomial on a space: one for each multiset of `order` sites."""

    space: Space
    order: int

    @property
    def source(self) -> Source:
        """The unrounded coefficients."""
        raise NotImplementedError

    @property
    def largest(self) -> float:
        """A bound on the size of a coefficient."""
        raise NotImplementedError

    @property
    def typical(self) -> float:
        """The size of an ordinary coefficient, whatever outliers there are."""
        raise NotImplementedError

    @property
    def rounding_variance(self) -> float:
        """A bound on the variance of one rounding error, in units squared."""
        raise NotImplementedError

    def _widest_scale(self) -> float:
        raise NotImplementedError

    def _rounded(self, scale: float, dtype: Any) -> tuple[Source, float]:
        raise NotImplementedError

    @property
    def site_terms(self) -> int:
        return term_count(self.space.slots, self.order)

    @property
    def state_terms(self) -> int:
        return math.comb(self.space.slots + self.order - 1, self.order)

    def scale(self, dtype: Any) -> float:
        """Integer units for each unit of a coefficient."""
        widest = self._widest_scale()
        return widest if dtype == np.int64 else min(widest, (np.iinfo(dtype).max - 1) / self.largest)

    def move_error(self, dtype: Any) -> float:
        """A bound on the root-mean-square rounding error of a move, in units of a coefficient."""
        squared_changes = 4 if self.space.spins else 2
        return math.sqrt(squared_changes * self.site_terms * self.rounding_variance) / self.scale(dtype)

    def narrowest(self, beta: float) -> Any:
        """The narrowest type that meets TOLERANCE, where `beta` multiplies the coefficients."""
        for dtype in WIDTHS:
            if beta * self.move_error(dtype) < TOLERANCE:
                return dtype
        if 1 / self.scale(np.int64) > _COARSEST * self.typical:
            raise ValueError(
                f"data: the largest entry is {self.largest / self.typical:.0e} times a typical one, "
                "so 64 bits cannot resolve the others at this beta; clip the outliers"
            )
        return np.int64

    def tie(self, dtype: Any) -> float:
        """The change in energy, in integer units, under which rounding may have hidden a tie."""
        if dtype != np.int64:
            return 2.0**-20
        return 4 * (self.site_terms + self._float_error() * self.scale(dtype))

    def _float_error(self) -> float:
        return 0.0

    @cached_property
    def _latest(self) -> dict[Any, Couplings]:
        return {}

    def couplings(self, dtype: Any) -> Couplings:
        """Those of the latest width are kept."""
        if dtype not in self._latest:
            self._latest.clear()
            self._latest[dtype] = self._make_couplings(dtype)
        return self._latest[dtype]

    def _make_couplings(self, dtype: Any) -> Couplings:
        # A field gathers terms from every site of the state, and from the field's own sites.
        terms = term_count(self.space.slots + self.order, self.order)
        narrow = dtype == np.int16 and terms * np.iinfo(np.int16).max < np.iinfo(np.int32).max
        return Couplings(*self._rounded(self.scale(dtype), dtype), dtype, np.int32 if narrow else np.int64)


@dataclass(frozen=True, eq=False)
class DrawnTensor(Tensor):
    """Gaussian coefficients, with the variance of a sum over all orderings of independent entries."""

    key: Key

    @cached_property
    def source(self) -> Source:
        return noise(self.key, self.order, self.space.signed)

    @property
    def largest(self) -> float:
        return GAUSSIAN_LIMIT * self.typical

    @property
    def typical(self) -> float:
        return math.sqrt(math.factorial(self.order))

    @property
    def rounding_variance(self) -> float:
        return 1 / 12

    def _widest_scale(self) -> float:
        return min(2.0 ** (ROUNDING_BITS - 1), 2.0**61 / self.state_terms) / self.largest

    def _rounded(self, scale: float, dtype: Any) -> tuple[Source, float]:
        return self.source, scale


@dataclass(frozen=True, eq=False)
class GivenTensor(Tensor):
    """The coefficients of <x ⊗ ... ⊗ x, data - centre>."""

    data: Array

    @cached_property
    def centre(self) -> float:
        """On unsigned supports a constant shifts every state's energy alike, so it is not worth any bits."""
        return 0.0 if self.space.spins or self.space.signed else float(np.median(_thinned(self.data)))

    @cached_property
    def coefficients(self) -> Array:
        sums = symmetrise(self.data - self.centre, np.add)
        # Each distinct ordering was counted once for every permutation that fixes it.
        sites = np.indices(sums.shape, sparse=True)
        for last in range(1, self.order):
            sums /= sum((sites[axis] == sites[last] for axis in range(last)), np.int8(1))
        return symmetrise(sums, np.maximum)  # Sums in different orders differ in their last bit.

    @cached_property
    def source(self) -> Source:
        return table(self.coefficients, self.space.signed)

    @cached_property
    def largest(self) -> float:
        return float(max(self.coefficients.max(), -self.coefficients.min())) or 1.0

    @cached_property
    def typical(self) -> float:
        sizes = np.abs(_thinned(self.coefficients))
        return float(np.median(sizes[sizes > 0])) if sizes.any() else self.largest

    @property
    def rounding_variance(self) -> float:
        return 1 / 4

    @cached_property
    def _total(self) -> float:
        return sum(float(np.abs(part).sum()) for part in np.array_split(self.coefficients, 16)) or 1.0

    def _widest_scale(self) -> float:
        # A power of two keeps whole-number data exact.
        return 2.0 ** min(60 - math.ceil(math.log2(min(self._total, self.state_terms * self.largest))), 1000)

    def _float_error(self) -> float:
        size = self.typical + abs(self.centre) * math.factorial(self.order)
        return float(np.finfo(float).eps) * size * math.sqrt(self.site_terms) * 4

    def _rounded(self, scale: float, dtype: Any) -> tuple[Source, float]:
        # Equal entries would round alike and their errors would add up, so round at random.
        bits = np.random.default_rng(_DITHER_SEED).integers(2**32, size=self.data.shape, dtype=np.uint32)
        scaled = self.coefficients * scale
        whole = np.floor(scaled)
        scaled -= whole
        return table(whole.astype(dtype) + (symmetrise(bits, np.add) < scaled * 2.0**32), self.space.signed), 1.0


def _thinned(tensor: Array) -> Array:
    """Entries from all over a tensor, at a stride that favours no row, column or diagonal."""
    if tensor.size <= _SAMPLE:
        return tensor.ravel()
    return tensor.ravel()[np.random.default_rng(_DITHER_SEED).integers(tensor.size, size=_SAMPLE)]
