"""The lowest state, the posterior mean, the MMSE and the tests of a regression."""

import math

import numpy as np
import pytest
from scipy import stats

import mcmc_barriers as mb
from tests.oracle import SIGNIFICANCE, Enumeration

REGRESSION = mb.SparseRegression(14, 3, 4, 0.8)


@pytest.mark.parametrize(
    "model",
    [REGRESSION, mb.PlantedSubgraph(13, 4, 0.8, 0.3), mb.RademacherTensor(9, 2.0), mb.SparsePCA(6, 2, 3.0, 3, True)],
    ids=str,
)
def test_exact_estimators(model):
    truth = Enumeration(instance := model.draw(0))
    found = mb.search(instance)
    assert found.exact
    assert found.energy == pytest.approx(truth.energies.min()) == instance.energy(found.state)
    np.testing.assert_allclose(
        mb.posterior_mean(instance).mean, truth.gibbs(model.bayes_beta) @ truth.states, atol=1e-12
    )
    lowest = [truth.energies[np.isclose(truth.overlaps, one)].min() for one in model.levels.overlaps]
    np.testing.assert_allclose(mb.exact(instance, mb.Metropolis(1)).lowest_energies, lowest, atol=1e-12)


def test_a_cliques_posterior_is_uniform_on_the_cliques():
    truth = Enumeration(instance := mb.PlantedSubgraph(12, 4).draw(0))
    assert (truth.energies == -6).sum() > 1
    np.testing.assert_allclose(
        mb.posterior_mean(instance).mean, truth.states[truth.energies == -6].mean(axis=0), atol=1e-12
    )


@pytest.mark.parametrize("model", [mb.SparseRegression(40, 4, 8, 0.5), mb.RademacherTensor(20, 0.0, 2)], ids=str)
@pytest.mark.slow
def test_tempering_finds_the_lowest_state_and_says_that_it_is_not_sure(model, seed, request):
    exact = mb.search(model.draw(seed))
    request.getfixturevalue("no_enumeration")
    found = mb.search(model.draw(seed), budget=5e8, seed=seed)
    assert found.energy == pytest.approx(exact.energy)
    assert not found.exact
    assert "A lower state may exist" in str(found)


@pytest.mark.slow
def test_a_search_that_misses_the_signal_says_so():
    found = mb.search(mb.SparseRegression(3000, 20, 60, 0.1).draw(0), budget=2e8, seed=0)
    assert "not the maximum-likelihood" in str(found)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.slow
def test_the_sampled_posterior_mean(known, seed, no_enumeration):
    truth = Enumeration(instance := REGRESSION.draw(1))
    result = mb.posterior_mean(instance if known else REGRESSION.observe(instance.data), budget=4e9, seed=seed)
    assert result.stderr.max() < 0.02
    assert (np.abs(result.mean - truth.gibbs(1) @ truth.states) < 6 * result.stderr).all()


def test_the_mmse_is_the_error_of_the_posterior_mean(seed, request):
    result, states = mb.mmse(REGRESSION, instances=400, seed=seed), Enumeration(REGRESSION.draw(0)).states
    errors = []
    for instance in map(REGRESSION.draw, result.subject.instance_seeds):
        mean = stats.norm.pdf(instance.data[1], states @ instance.data[0].T, 0.8).prod(axis=1)
        errors.append(((mean @ states / mean.sum() - instance.signal) ** 2).sum() / (3 - 9 / 14))
    assert stats.ttest_rel(errors, result.errors).pvalue > SIGNIFICANCE
    assert result.estimate.high > mb.all_or_nothing(REGRESSION).least_error
    request.getfixturevalue("no_enumeration")
    np.testing.assert_allclose(mb.mmse(REGRESSION, instances=4, seed=seed).errors, result.errors[:4], atol=0.15)


def test_the_mmse_falls_around_the_threshold_and_respects_the_proved_limit(seed):
    few, many = (mb.SparseRegression(60, 3, samples, 0.2) for samples in (1, 10))
    assert 2 < mb.sample_threshold(few) < 5
    nothing, everything = (mb.mmse(model, seed=seed).estimate for model in (few, many))
    assert nothing.high > mb.all_or_nothing(few).least_error > 0.1
    assert nothing.low > 0.75
    assert everything.high < 0.2


def test_unreliable_profiles_leave_no_mmse(seed):
    result = mb.mmse(mb.SparseRegression(500, 12, 30, 0.1), instances=2, budget=2e8, seed=seed)
    assert not result.reliable
    assert math.isnan(result.estimate.value)


def test_chains_give_only_their_own_error(seed):
    model = mb.SparseRegression(300, 8, 24, 0.3)
    planted, uniform = (
        mb.sample(model, mb.Metropolis(1), steps=10**5, chains=1, start=start, seed=seed).chain_error()
        for start in ("planted", "uniform")
    )
    assert planted.value < 0.1 < 0.5 < uniform.low
    assert planted.high > planted.value


def test_the_linear_tests_errors(seed):
    model, count = mb.SparseRegression(20, 6, 9, 1.0), 1500
    for null, chance in (True, 0.5), (False, 1.5 - mb.all_or_nothing(model).linear_test_error):
        said = sum(mb.linear_test(model.draw(seed * count + at, null=null)).planted for at in range(count))
        assert stats.binomtest(said, count, chance).pvalue > SIGNIFICANCE


def test_the_counting_test_keeps_its_level_and_has_power(seed):
    model = mb.SparseRegression(400, 16, 200, 1.0)
    null, planted = (
        [mb.counting_test(model.draw(seed * 300 + at, null=null), 2.5) for at in range(300)] for null in (True, False)
    )
    assert stats.binomtest(sum(one.planted for one in null), 300, 0.05, "greater").pvalue > SIGNIFICANCE
    assert stats.ttest_1samp([one.statistic for one in null], 400 * stats.norm.sf(2.5)).pvalue > SIGNIFICANCE
    assert np.mean([one.planted for one in planted]) > 0.95
    assert mb.counting_test(mb.SparseRegression(2000, 10, 400, 1.0).draw(seed)).planted


def test_thresholding_recovers_the_signal_well_above_twice_k_log_n(seed):
    instance = mb.SparseRegression(2000, 10, 1500, 1.0).draw(seed)
    np.testing.assert_array_equal(mb.threshold_estimator(instance), instance.signal)


def test_the_residual_ratio_test(seed):
    model = mb.SparseRegression(20, 3, 1000, 1.0)
    planted, null = (mb.residual_ratio_test(model.draw(seed, null=null)) for null in (False, True))
    assert (planted.planted, null.planted) == (True, False)
    design, response = model.draw(seed, null=True).data
    residuals = response - Enumeration(model.draw(0)).states @ design.T
    assert null.statistic == pytest.approx((residuals**2).sum(axis=1).min() / (response @ response))
    assert mb.residual_ratio_test(mb.SparseRegression(900, 9, 200, 1.0).draw(0, null=True), budget=1e8).planted is None


@pytest.mark.parametrize(("samples", "sigma", "need"), [(2000, 4.0, "alpha under 0.158"), (4, 0.5, "10 samples")])
def test_the_residual_ratio_test_is_undecided_outside_its_theorem(samples, sigma, need):
    decision = mb.residual_ratio_test(mb.SparseRegression(40, 3, samples, sigma).draw(0, null=True))
    assert decision.planted is None
    assert need in decision.note


def test_the_residual_ratio_test_has_a_valid_p_value_and_ignores_k_chain(seed):
    model = mb.SparseRegression(8, 2, 12, 0.3)
    nulls = np.array([mb.residual_ratio_test(model.draw(seed + 7 * i, null=True)).p_value for i in range(300)])
    assert stats.binomtest(int((nulls <= 0.2).sum()), 300, 0.2, alternative="greater").pvalue > SIGNIFICANCE
    assert nulls.min() < 0.8
    plain, larger = (
        mb.residual_ratio_test(mb.SparseRegression(8, 2, 40, 0.3, k_chain=size).draw(seed)) for size in (2, 4)
    )
    assert plain.p_value < 1e-6
    assert larger.statistic == pytest.approx(plain.statistic)


@pytest.mark.slow
def test_a_site_that_no_sample_held_is_not_given_as_certain(seed, request):
    instance = mb.SparseRegression(60, 4, 12, 0.6).draw(2)
    truth = mb.posterior_mean(instance).mean
    request.getfixturevalue("no_enumeration")
    sampled = mb.posterior_mean(instance, budget=5e9, seed=seed)
    assert (sampled.mean == 0).any()
    assert (np.abs(sampled.mean - truth) < 6 * sampled.stderr).all()


def test_a_graph_with_no_clique_has_no_posterior():
    result = mb.posterior_mean(mb.PlantedSubgraph(16, 7).draw(0, null=True))
    assert "no clique" in result.reason
    assert np.isnan(result.mean).all()
