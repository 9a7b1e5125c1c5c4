"""Random numbers as pure functions of a key and a counter.

Nothing here has a state, so a run can be cut anywhere and noise can be made on demand.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, inline, kernel, subroutine
from chains.lanes import Lanes, convert, fma, pack, polynomial, reinterpret, sqrt, where

GAUSSIAN_LIMIT = 8.0
"""No value of `gaussian` is this far from zero."""

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_LOW_HALF, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)
_SQRT_HALF_BITS = 0x3F3504F3
_ROUNDER = 1.5 * 2**23

# Minimax fits, to errors under 3e-6; the tests check them against SciPy.
# fmt: off
_log1p_over_x = polynomial([
    0.999999945, -0.500003651, 0.333350587, -0.249699078,
    0.199001711, -0.172508522, 0.162225449, -0.101067774,
])
_quantile_over_x = polynomial([
    4.29243009, 1.55334671, -0.0332447688, 0.00612610372,
    0.00156592759, -0.00290282894, 0.00275456213, -0.00209132488,
    0.000525984639, 0.00049489974, -0.000323437401, -1.55362703e-05,
    4.92237842e-05, -5.78970711e-06, -2.6392583e-06, 5.20450941e-07,
])
_log2_1p_over_x = polynomial([1.44271342, -0.721132267, 0.479349669, -0.367483761, 0.322143073, -0.206605191])
_central_quantile_over_x = polynomial([
    2.8963533, -0.211597285, -0.00496936075, -4.63730379e-05, 1.96241951e-05, 2.64499551e-06,
    1.69622371e-07, -4.75616014e-09, -1.71129758e-09, -4.06748682e-11, 5.10273411e-12,
])
_CENTRE = 2**7
# fmt: on
_exp = polynomial([1 / math.factorial(power) for power in range(7)])


class Key(NamedTuple):
    """128 bits that name a stream, or a family of streams."""

    low: np.uint64
    high: np.uint64


def derive_key(seed: int, *purpose: int) -> Key:
    """Independent keys for each seed and purpose."""
    return Key(*np.random.SeedSequence(seed, spawn_key=purpose).generate_state(2, np.uint64))


@inline
def mix_high(bits: Any) -> Any:
    """`mix` without its last step, which changes only the low half."""
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    return (bits ^ (bits >> np.uint64(27))) * _SECOND


@inline
def mix(bits: Any) -> Any:
    """The SplitMix64 bijection, on a uint64 or a vector of them."""
    bits = mix_high(bits)
    return bits ^ (bits >> np.uint64(31))


@inline
def random_bits(key: Key, counter: Any) -> Any:
    """64 bits of a stream. With both halves of the key in play, no stream is a shift of another."""
    bits = counter * _GOLDEN + key.low
    return mix((bits ^ (bits >> _HALF)) * _SECOND + key.high)


@inline
def chain_key(family: Key, chain: int) -> Key:
    counter = np.uint64(2 * chain)
    return Key(random_bits(family, counter), random_bits(family, counter + np.uint64(1)))


@inline
def below(bits: Any, bound: Any) -> Any:
    """An integer in [0, bound), uniform to bound / 2**64. `bits * bound` is left for a second draw."""
    bound = np.uint64(np.uint32(bound))
    return ((bits >> _HALF) * bound + (((bits & _LOW_HALF) * bound) >> _HALF)) >> _HALF


@inline
def unit_interval(bits: Lanes, width: int) -> Lanes:
    """float32 in (0, 1] from the lowest `width` bits, with full relative precision near zero."""
    integer = convert((bits & ((1 << width) - 1)) * 2 + 1, np.int64)
    return convert(integer, np.float32) * (0.5 / (1 << width))


@inline
def is_negative(bits: Lanes) -> Lanes:
    """A fair coin that is independent of `unit_interval(bits, 62)`."""
    return convert(bits, np.int64) < 0


@inline
def _octave(value: Lanes) -> Lanes:
    """e and x, with value = 2**e (1 + x) and x as near zero as it can be."""
    bits = reinterpret(value, np.int32)
    exponent = (bits - _SQRT_HALF_BITS) >> 23
    return convert(exponent, np.float32), reinterpret(bits - (exponent << 23), np.float32) - 1.0


@inline
def log(value: Lanes) -> Lanes:
    """The logarithm of positive, normal float32 values."""
    exponent, excess = _octave(value)
    return fma(excess, _log1p_over_x(excess), exponent * np.log(2.0))


@inline
def decay(value: Lanes) -> Lanes:
    """exp(-value) for float32 values from zero up, and zero where that is under 1e-37."""
    shifted = fma(value, -1 / np.log(2.0), _ROUNDER)
    power = reinterpret((reinterpret(shifted, np.int32) + 127) << 23, np.float32)
    return where(value < 85.0, power * _exp(fma(_ROUNDER - shifted, np.log(2.0), 0.0 - value)), 0.0)


@subroutine
def _far_quantile(bits: Lanes) -> Lanes:
    tail = unit_interval(bits >> 15, 48)
    return _quantile_over_x(sqrt(2.0 - log(tail * (2.0 - tail))) - 3.5) * (1.0 - tail)


@inline
def gaussian(bits: Lanes) -> Lanes:
    """Standard normal float32 values from the highest 49 bits, by inverting the tail probability.

    A shorter formula on 32 of the bits serves out to 4.17, which is all but three values in 10⁵.
    """
    high = convert(bits >> 32, np.int32)
    rank = convert((high & 0x7FFFFFFF) | 1, np.float32)
    scaled = rank * fma(rank, -_CENTRE * 2.0**-62, _CENTRE * 2.0**-30)
    exponent, excess = _octave(scaled)
    size = _central_quantile_over_x(fma(excess, _log2_1p_over_x(excess), exponent)) * fma(rank, -(2.0**-31), 1.0)
    if pack(scaled < 1 / _CENTRE):
        size = where(scaled < 1 / _CENTRE, _far_quantile(bits), size)
    return reinterpret(reinterpret(size, np.int32) ^ (high & -(2**31)), np.float32)


@inline
def uniform(key: Key, counter: Any) -> Any:
    """A float64 strictly between 0 and 1."""
    return ((random_bits(key, np.uint64(counter)) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def fill_uniform(family: Key, out: Array) -> None:
    """One number for each chain."""
    for chain in range(len(out)):
        out[chain] = uniform(family, chain)
