import numba
import numpy as np
import pytest
from scipy import special, stats

from chains.lanes import WIDTH, count_from, load, store
from chains.randomness import GAUSSIAN_LIMIT, below, chain_key, derive_key, gaussian, log, random_bits
from tests.oracle import SIGNIFICANCE, fits


def vectorised(function, values, dtype):
    @numba.njit
    def loop(values, out):
        for at in range(0, len(values), WIDTH):
            store(out, at, function(load(values, at)))

    out = np.empty(len(values), dtype)
    loop(values, out)
    return out


@numba.njit
def stream(family, chain, first, count):
    out = np.empty(count, np.uint64)
    for at in range(0, count, WIDTH):
        store(out, at, random_bits(chain_key(family, chain), count_from(np.uint64(first + at))))
    return out


def test_gaussians_invert_the_true_tail_past_seven_sigma():
    ranks = np.geomspace(1, 2**48, 4096).astype(np.uint64) - np.uint64(1)
    expected = -special.ndtri((ranks + 0.5) / 2**49)
    bits = ranks << np.uint64(15)
    values = vectorised(gaussian, np.concatenate([bits, bits + np.uint64(2**63)]), np.float32)
    np.testing.assert_allclose(values, np.concatenate([expected, -expected]), rtol=4e-6, atol=2e-7)
    assert 7.9 < values.max() < GAUSSIAN_LIMIT


def test_logarithm():
    values = np.geomspace(1e-25, 2, 4096).astype(np.float32)
    np.testing.assert_allclose(vectorised(log, values, np.float32), np.log(values.astype(float)), rtol=5e-7)


@pytest.mark.parametrize("bound", [1, 3, 1000, 10**7])
def test_bounded_integers_use_all_64_bits(bound):
    bits = np.append(stream(derive_key(0), 0, 0, 160), np.array([0, 2**64 - 1], np.uint64))
    choose = numba.njit(lambda value, bound: below(value, bound))
    assert [choose(value, bound) for value in bits] == [int(value) * bound >> 64 for value in bits]


@pytest.mark.parametrize("shift", [0, 28, 58])
@pytest.mark.parametrize("other", [{"chain": 0, "first": 1}, {"chain": 1, "first": 0}, {"chain": 0, "first": 2**32}])
def test_streams_are_independent_across_steps_and_chains(other, shift, seed):
    family, count = derive_key(seed), 2**20
    pair = stream(family, 0, 0, 2 * count)[::2], stream(family, other["chain"], other["first"], 2 * count)[::2]
    first, second = ((bits >> np.uint64(shift)).astype(np.int64) & 63 for bits in pair)
    assert fits(np.bincount(first * 64 + second, minlength=4096), np.ones(4096))


def test_gaussians_from_a_stream_are_normal(seed):
    values = vectorised(gaussian, stream(derive_key(seed), 0, 0, 2**20), np.float32)
    assert stats.kstest(values, "norm").pvalue > SIGNIFICANCE
