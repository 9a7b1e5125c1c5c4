"""Coverage of the intervals, on times whose law is known."""

import math

import numpy as np
import pytest
from scipy import stats

import mcmc_barriers as mb
from mcmc_barriers.measure.survival import HittingLaw

REPEATS = 400
LEAST_COVERAGE = stats.binom.ppf(1e-5, REPEATS, 0.95) / REPEATS
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(60)


def law_of(steps, horizon=2**62):
    return HittingLaw(np.minimum(steps, horizon), steps > horizon, horizon)


def true_cdf(t, spread):
    return -np.expm1(-np.multiply.outer(t, np.exp(-spread * NODES)) / 1000) @ WEIGHTS / WEIGHTS.sum()


def coverage(units, each, spread, seed, pooled=False):
    """Exponential times whose mean is log-normal over units, as barriers make it."""
    random, covered = np.random.default_rng(seed), []
    mean = 1000 * math.exp(spread**2 / 2) + 0.5
    median = np.searchsorted(true_cdf(np.arange(3000), spread), 0.5)
    for _ in range(REPEATS):
        steps = np.ceil(random.exponential(1000 * random.lognormal(0, spread, (units, 1)), (units, each))).astype(int)
        law = law_of(steps.reshape(-1, 1) if pooled else steps)
        pairs = [
            (law.mean(over_instances=each > 1 and not pooled), mean),
            (law.quantile(0.5), median),
            *((law.cdf(t), true_cdf(t, spread)) for t in (20, 700)),
        ]
        at, _, low, high = law.curve()
        band = (low <= true_cdf(at, spread)).all() and (true_cdf(at[1:] - 1, spread) <= high[:-1]).all()
        covered.append([*(estimate.low <= truth <= estimate.high for estimate, truth in pairs), band])
    return np.mean(covered, axis=0)


@pytest.mark.parametrize(
    ("units", "each", "spread"), [(6, 1, 0), (20, 1, 0), (300, 1, 0), (8, 4, 1), (30, 16, 1), (100, 4, 1.2)]
)
def test_intervals_and_the_band_cover(units, each, spread, seed):
    assert coverage(units, each, spread, seed).min() >= LEAST_COVERAGE


def test_treating_chains_as_independent_would_not_cover(seed):
    assert coverage(30, 16, 1, seed, pooled=True)[[0, 1, 3]].max() < LEAST_COVERAGE


def test_independent_runs_get_the_exact_binomial_interval():
    law = law_of(np.arange(1, 41)[:, None])
    assert (law.cdf(7).low, law.cdf(7).high) == pytest.approx(tuple(stats.binomtest(7, 40).proportion_ci()))
    expected = stats.quantile_test(np.arange(1, 41)).confidence_interval()
    assert law.quantile(0.5) == mb.Estimate(20, expected.low, expected.high)


def test_censored_runs_are_neither_dropped_nor_hits():
    law = law_of(np.arange(1, 101)[:, None], horizon=60)
    assert (law.cdf(60).value, law.quantile(0.5).value, law.quantile(0.6).value) == (0.6, 50, 60)
    assert law.quantile(0.6).high == law.quantile(0.7).high == law.mean().high == math.inf
    assert all(math.isnan(estimate.value) for estimate in (law.cdf(61), law.quantile(0.61), law.mean()))
    assert 30 < law.mean().low < np.minimum(np.arange(1, 101), 60).mean()


def test_all_runs_censored():
    result = mb.hitting_times(
        mb.SparsePCA(200, 10, 0.0).draw(0), mb.Metropolis(1.0), target=1, chains=20, max_steps=100, seed=0
    )
    assert result.censored.all()
    assert result.steps.dtype == np.int64
    assert str(result.median()).startswith("> 100 ")
    assert math.isnan(result.mean().value)
    assert result.cdf(100).high == pytest.approx(0.139, abs=5e-4)
    assert result.survival().low[-1] < 1


def test_a_mean_over_instances_allows_for_a_power_law_tail(seed):
    samples = 1 + np.random.default_rng(seed).pareto(1.2, (REPEATS, 100))
    heavy, plain = (
        np.mean([law_of(1000 * one[:, None]).mean(flag).high > 6000 for one in samples]) for flag in (True, False)
    )
    assert plain < 0.8 < LEAST_COVERAGE <= heavy
