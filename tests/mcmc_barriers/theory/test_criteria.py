"""The criteria and the theory of regression, each by a route that shares nothing with its formula."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import hermite_e
from scipy import integrate, optimize, special, stats

import mcmc_barriers as mb
from tests import oracle


def powers_up_to(variables, D):
    for degree in range(D + 1):
        for chosen in itertools.combinations_with_replacement(range(variables), degree):
            yield np.bincount(np.array(chosen, int), minlength=variables)


def hermite(power, x):
    return hermite_e.hermeval(x, [0] * power + [1]) / math.sqrt(math.factorial(power))


@pytest.mark.parametrize("D", range(6))
def test_ld_of_a_regression_in_the_hermite_basis(D):
    model, (nodes, weights) = mb.SparseRegression(3, 2, 2, 0.8), hermite_e.hermegauss(6)
    *design, noise = np.meshgrid(*[nodes] * 4, indexing="ij")
    weight = math.prod(np.meshgrid(*[weights / weights.sum()] * 4, indexing="ij"))
    samples = [
        [*design, (np.tensordot(x, design, 1) + 0.8 * noise) / math.sqrt(2.64)] for x in oracle.all_states(model)
    ]

    def moments(powers):
        return np.array([(weight * math.prod(map(hermite, powers, one))).sum() for one in samples])

    expected = sum(np.mean(moments(powers[:4]) * moments(powers[4:])) ** 2 for powers in powers_up_to(8, D))
    assert mb.log_ld(model, D) == pytest.approx(math.log(expected), abs=1e-12)


@pytest.mark.parametrize("D", range(8))
@pytest.mark.parametrize("p", [1.0, 0.7])
def test_ld_of_a_subgraph_in_the_basis_of_edge_sets(D, p):
    model, pairs = mb.PlantedSubgraph(5, 4, p, 0.3), list(itertools.combinations(range(5), 2))
    means = np.array([[x[i] * x[j] * (p - 0.3) / math.sqrt(0.21) for i, j in pairs] for x in oracle.all_states(model)])
    sets = (list(edges) for size in range(D + 1) for edges in itertools.combinations(range(10), size))
    assert mb.log_ld(model, D) == pytest.approx(
        math.log(sum(means[:, edges].prod(axis=1).mean() ** 2 for edges in sets))
    )


@pytest.mark.parametrize("D", range(6))
def test_ld_of_a_given_law_with_negative_overlaps_in_the_hermite_basis(D):
    signals, chances = np.array([[1.0, 0], [-0.6, 0.8], [-1, 0]]), np.array([0.5, 0.3, 0.2])
    kernel = mb.OverlapKernel((signals @ signals.T).ravel(), np.log(np.outer(chances, chances)).ravel(), snr=1.7)
    terms = (
        (chances @ ((1.7 * signals) ** powers).prod(axis=1)) ** 2 / special.factorial(powers).prod()
        for powers in powers_up_to(2, D)
    )
    assert mb.log_ld(kernel, D) == pytest.approx(math.log(sum(terms)), abs=1e-12)


@pytest.mark.parametrize(
    "model",
    [mb.SparseRegression(500, 20, 300, 0.3), mb.PlantedSubgraph(900, 60, 0.8), mb.SparsePCA(99, 9, 70.0, 3, True)],
    ids=str,
)
def test_ld_of_a_high_degree_is_the_whole_norm(model):
    assert mb.log_ld(model, 10**7) == pytest.approx(mb.log_lo(model, 1), rel=1e-10)


@pytest.mark.parametrize("scale", [None, 1.6])
def test_chi_square_by_monte_carlo(scale, seed):
    model, random, count = mb.SparseRegression(5, 2, 2, 2.0), np.random.default_rng(seed), 400_000
    design = random.standard_normal((count, 2, 5))
    response = design[..., :2].sum(axis=2) + 2 * random.standard_normal((count, 2))
    planted = stats.norm.pdf(response[..., None], design @ oracle.all_states(model).T, 2).prod(axis=1).mean(axis=1)
    ratios = planted / stats.norm.pdf(response, 0, 2 * scale if scale else math.sqrt(6)).prod(axis=1)
    assert stats.ttest_1samp(ratios, math.exp(mb.log_chi_square(model, scale))).pvalue > oracle.SIGNIFICANCE
    assert stats.ttest_1samp(ratios, 1.02 * math.exp(mb.log_chi_square(model, scale))).pvalue < oracle.SIGNIFICANCE
    assert mb.log_chi_square(model, 0.99) == math.inf


@pytest.mark.parametrize(("rho", "snr"), [(0.3, 0.9), (0.7, 1.3), (1.0, 0.5)])
def test_the_wigner_potential_is_the_limit_of_the_finite_law(rho, snr):
    x, errors = np.array([0, 0.02, 0.2, 0.6, 1]), []
    for n in 1000, 10_000:
        negative, excess = np.arange(n + 1)[:, None], np.rint(n * x)
        counts = np.stack(np.broadcast_arrays(negative + excess, negative, n - 2 * negative - excess), axis=-1)
        logs = special.xlogy(np.maximum(counts, 0), [rho**2 / 2, rho**2 / 2, 1 - rho**2]) - special.gammaln(
            np.maximum(counts, 0) + 1
        )
        law = special.logsumexp(np.where(counts[..., 2] >= 0, logs.sum(axis=-1), -np.inf), axis=0) + math.lgamma(n + 1)
        errors.append(np.abs(law / n + (snr * x / rho) ** 2 / 2 - mb.wigner_potential(rho, snr, x).values).max())
    assert errors[1] < min(errors[0] / 5, 6e-4)


sizes = st.tuples(st.integers(12, 400), st.integers(1, 11))
gaussians = st.builds(
    lambda size, snr, order, signed: mb.SparsePCA(*size, snr, order, signed),
    sizes,
    st.floats(0, 30),
    st.integers(2, 3),
    st.booleans(),
)
sparse = st.builds(
    lambda size, m, sigma: mb.SparseRegression(*size, m, sigma), sizes, st.integers(1, 99), st.floats(0.1, 5)
) | st.builds(lambda size, p: mb.PlantedSubgraph(*size, p, 0.3), sizes, st.floats(0.3, 1))


@given(gaussians, st.integers(0, 20))
def test_theorem_2_4(model, half):
    D, inequality = 2 * half + 1, mb.fp_implies_ld(model, 2 * half + 1)
    assert inequality.holds
    assert inequality.log_right == pytest.approx(np.logaddexp(mb.log_fp(model, D * (2 + math.log1p(model.snr**2))), -D))


@given(sparse, st.integers(0, 20))
def test_theorem_3_7(model, D):
    assert mb.fp_implies_ld(model, D).holds


@given(gaussians, st.integers(2, 60), st.floats(0.01, 0.49))
def test_theorem_2_5_and_the_bound_from_ld(model, half, eps):
    inequality, chain = mb.ld_implies_fp(model, 2 * half, eps), mb.Metropolis(0.3)
    assert inequality.holds or not inequality.promised
    direct = mb.fp_bound(model, chain, 2 * half - math.log(2), eps)
    assert mb.ld_bound(model, chain, 2 * half, eps).log_steps <= direct.log_steps + 1e-9


def test_ld_gives_a_time_where_it_is_bounded():
    model = mb.RademacherTensor(10**5, 30.0, 3)
    assert mb.ld_implies_fp(model, 200).promised
    bound = mb.ld_bound(model, mb.Metropolis(30.0), 200)
    assert bound.status == "informative"
    assert bound.log_steps == pytest.approx(0.25 * 199.3 / 2 - 1.5 * math.log(2), abs=0.2)


@pytest.mark.parametrize(
    "model", [mb.SparsePCA(900, 9, 3.0), mb.SparseRegression(900, 9, 5, 1.0), mb.PlantedSubgraph(900, 30, 0.6)], ids=str
)
def test_thresholds_are_where_the_criteria_cross_the_bound(model):
    from dataclasses import replace

    result = mb.criteria(model, [8, 20], bound=3)
    for function, thresholds in (mb.log_fp, result.fp_thresholds), (mb.log_ld, result.ld_thresholds):
        at = thresholds[1]
        below, above = (at - 1, at) if result.strength == "samples" else (at * 0.9999, at * 1.0001)
        values = [function(replace(model, **{result.strength: value}), 20) for value in (below, above)]
        assert values[0] <= math.log(3) < values[1]


def test_biased_signs_against_all_observations():
    n, eps, delta = 5, 0.6, 0.5
    signs, kernel = np.array(list(itertools.product((-1, 1), repeat=n))), mb.biased_signs(n, eps, delta)
    prior, ratios = ((1 + delta * signs) / 2).prod(axis=1), (1 + eps * signs[:, None] * signs).prod(axis=2)
    terms = np.outer(prior, prior) * (ratios @ ratios.T) / 2**n
    assert mb.log_lo(kernel, 0.6) == pytest.approx(math.log(terms[np.abs(signs @ signs.T) <= 3].sum()))
    assert mb.log_ld(kernel, 1) == pytest.approx(math.log1p(((prior @ ratios @ signs / 2**n) ** 2).sum()))
    assert mb.log_ld(kernel, n) == pytest.approx(mb.log_lo(kernel, 1))


@pytest.mark.parametrize("kernel", [mb.biased_signs(10**5, 0.3, 0.1), mb.dense_and_sparse(10**6, 0.25)], ids=str)
def test_fp_calls_the_easy_boolean_problems_hard(kernel):
    assert mb.log_fp(kernel, 8) < -100
    assert mb.log_ld(kernel, 1) > 4


def test_the_dense_and_sparse_bounds_against_drawn_signals(seed):
    n, random, kernel = 3000, np.random.default_rng(seed), mb.dense_and_sparse(3000, 0.5)
    upper, sums, kernels = np.triu_indices(n, 1), [], []
    for _ in range(3):
        first, second = (
            0.9 * (1.0 * np.outer(*[random.random(n) < 0.5] * 2) - np.outer(*[random.random(n) < 0.45] * 2))[upper]
            for _ in range(2)
        )
        kernels.append(np.log1p(first * second).sum())
        sums += [first.mean(), second.mean()]
    assert max(kernels) < mb.log_fp(kernel, 12)
    assert math.sqrt(math.expm1(mb.log_ld(kernel, 1)) / len(upper[0])) == pytest.approx(np.mean(sums), abs=0.02)


def test_the_low_degree_rate():
    np.testing.assert_allclose(
        mb.low_degree_rate([0, 1 / 9, 0.25, 1 / 3, 0.5, 1]), [2, 1, 2 / 3, 0.5, 0, 0], atol=1e-15
    )
    assert mb.sample_threshold(mb.SparseRegression(1000, 10, 5, 1.0)) == pytest.approx(
        20 * math.log(100) / math.log(11)
    )


def test_the_conditioned_bound_against_a_search_over_its_parameters():
    model, terms = mb.SparseRegression(10**6, 40, 20_000, 1.0), []
    for shared in range(5):
        eps, tail = max(shared, 1) / 40, math.log(2**shared * math.comb(40, shared) * math.log(40))
        q = np.linspace(0, 0.3, 3_000_001)
        room = (
            (1 - eps) ** 2 * math.sqrt(shared / 40)
            - math.sqrt(2 + 6 * eps) / (1 - eps) * q
            - 10 * q**2 / (1 - eps) ** 1.5
        )
        best = q[math.sqrt(40_000 * tail) + 10 * tail <= 20_000 * room].max(initial=0)
        terms.append(stats.hypergeom.logpmf(shared, 10**6, 40, 40) + 20_000 * (shared / (40 - shared) - best**2))
    expected = special.logsumexp(terms) - 2 * math.log(1 - 1 / math.log(40))
    assert mb.log_conditioned_lo(model, 0.1) == pytest.approx(expected, abs=1e-3)
    assert expected < mb.log_lo(model, 0.1) + 200
    with pytest.raises(ValueError, match="needs k ≥ 3"):
        mb.log_conditioned_lo(mb.SparseRegression(99, 4, 9, 2.0), 0.5)


def test_the_replica_curve_against_direct_minimisation():
    sparsity, snr, ratios = 0.05, 30.0, [0.5, 1.5, 1.7, 3]

    def information(s):
        def density(y):
            return (1 - sparsity) * stats.norm.pdf(y) + sparsity * stats.norm.pdf(y - math.sqrt(s))

        grid = np.linspace(-12, math.sqrt(s) + 12, 4001)
        return integrate.trapezoid(special.entr(density(grid)), grid) - math.log(2 * math.pi * math.e) / 2

    def potential(error, load):
        lost = snr * (1 - sparsity) * error
        return information(load * snr / sparsity / (1 + lost)) + load / 2 * (math.log1p(lost) - lost / (1 + lost))

    loads = np.array(ratios) * 2 * sparsity * -math.log(sparsity) / math.log1p(snr)
    expected = [
        optimize.brute(lambda error, load=load: potential(error[0], load), [(0, 1)], Ns=201, finish=None)
        for load in loads
    ]
    np.testing.assert_allclose(mb.replica_mmse(sparsity, snr, ratios).values, expected, atol=0.004)
    step = mb.replica_mmse(1e-100, 10, [0.9, 1.1])
    np.testing.assert_allclose([step["MMSE"], step["message passing"]], [[1, 0], [1, 1]], atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mb.OverlapKernel([0, 1], [0.5, 0.5], snr=1), "sum to 1"),
        (lambda: mb.OverlapKernel([0, 1], [0.0], snr=1), "one number for each overlap"),
        (lambda: mb.OverlapKernel([0], [0]), "exactly one"),
        (lambda: mb.log_ld(mb.OverlapKernel([0], [0], [0]), 2), "parts by degree"),
        (lambda: mb.log_ld(mb.OverlapKernel([-1], [0], snr=3), 1), "not the overlap of two independent draws"),
        (lambda: mb.fp_implies_ld(mb.SparsePCA(9, 3, 1.0), 2), "must be odd"),
        (lambda: mb.ld_implies_fp(mb.PlantedSubgraph(9, 3), 2), "Gaussian additive"),
        (lambda: mb.all_or_nothing(mb.SparsePCA(9, 3, 1.0)), "SparseRegression"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_threshold_past_what_can_be_simulated_is_still_found():
    # LD(2) = 1 + samples k² / (n (k + sigma²)).
    for n, k, sigma in (10**7, 2, 2.0), (10**5, 10, 100.0), (10**7, 2, 1e6):
        found = mb.signal_threshold(mb.SparseRegression(n, k, 100, sigma), 2, "LD")
        assert found == pytest.approx(n * (k + sigma**2) / k**2, rel=1e-5)
    assert 1e9 < mb.criteria(mb.RademacherTensor(10**5, 1e3, 8), [2]).fp_thresholds[0] < 1e10
    assert mb.signal_threshold(mb.SparseRegression(10**4, 2, 100, 1.0), 2, "FP") == math.inf
    assert mb.signal_threshold(mb.RademacherTensor(101, 1.0, 3), 1, "LD") == math.inf


def test_rounding_does_not_break_a_theorem():
    assert mb.fp_implies_ld(mb.RademacherTensor(100, 2.0, 3), 63).holds
    assert mb.fp_implies_ld(mb.SparseRegression(10**5, 30, 50, 1000.0), 41).holds


def test_chi_square_keeps_its_digits_at_a_tiny_noise():
    model = mb.SparseRegression(10**6, 20000, 10, 1e-6)
    assert mb.log_chi_square(model) == pytest.approx(mb.log_lo(model, 1), rel=1e-6)
