"""Larger radii, the heat bath, signs, other support sizes and the other models, against brute force."""

import math

import numpy as np
import pytest
from hypothesis import given
from scipy import special, stats

import mcmc_barriers as mb
from mcmc_barriers.measure.rare import rare_hitting
from mcmc_barriers.models.proposals import log_prior_flows
from tests import oracle, strategies
from tests.oracle import Enumeration, fits, fits_times

PCA, SIGNED = mb.SparsePCA(7, 3, 1.5), mb.SparsePCA(5, 2, 1.5, signed=True)
SIGNED_CUBIC, SPINS = mb.SparsePCA(5, 2, 1.0, 3, True, k_chain=3), mb.RademacherTensor(6, 1.0, 2)
REGRESSION, GRAPH = mb.SparseRegression(7, 3, 4, 2.5), mb.PlantedSubgraph(8, 3, 0.9, 0.4)
slow = pytest.mark.slow

CASES = [
    (PCA, mb.Metropolis, 3, {"method": "fields"}),
    (PCA, mb.Glauber, 2, {"method": "sums"}),
    (PCA, mb.HeatBath, 1, {}),
    (SIGNED, mb.Metropolis, 1, {"method": "fields", "patience": 1}),
    pytest.param(SIGNED, mb.Glauber, 2, {"method": "fields"}, marks=slow),
    pytest.param(SIGNED, mb.HeatBath, 1, {}, marks=slow),
    (mb.SparsePCA(8, 2, 2.0, k_chain=5), mb.HeatBath, 1, {}),
    (mb.SparsePCA(8, 4, 2.0, k_chain=2), mb.Metropolis, 1, {"method": "fields", "patience": 1}),
    (SPINS, mb.Metropolis, 3, {}),
    (SPINS, mb.HeatBath, 1, {}),
    (REGRESSION, mb.Metropolis, 1, {}),
    (REGRESSION, mb.Glauber, 1, {"patience": 0}),
    (GRAPH, mb.Metropolis, 1, {}),
    (GRAPH, mb.Glauber, 1, {"patience": 0}),
    *(
        pytest.param(*case, marks=slow)
        for case in [
            (PCA, mb.Metropolis, 2, {"method": "rows"}),
            (PCA, mb.HeatBath, 1, {"method": "rows"}),
            (SIGNED, mb.Metropolis, 1, {"method": "sums"}),
            (SIGNED_CUBIC, mb.Metropolis, 1, {"method": "sums"}),
            (SIGNED_CUBIC, mb.Glauber, 1, {"method": "rows", "patience": 0}),
            (SIGNED_CUBIC, mb.HeatBath, 1, {}),
            (mb.RademacherTensor(6, 1.0, 3), mb.Glauber, 3, {}),
            (mb.SparseSupport(7, 3, 1.0), mb.Metropolis, 3, {"method": "fields"}),
            (REGRESSION, mb.Metropolis, 3, {}),
            (REGRESSION, mb.HeatBath, 1, {}),
            (mb.SparseRegression(7, 3, 300, 20.0), mb.Metropolis, 1, {}),
            (GRAPH, mb.Metropolis, 3, {}),
            (GRAPH, mb.HeatBath, 1, {}),
        ]
    ),
]


def chain_of(rule, beta, radius):
    return rule(beta) if radius == 1 else rule(beta, radius)


def follows_gibbs(instance, chain, seed):
    trace, truth = mb.sample(instance, chain, steps=600, draws=1, chains=6000, seed=seed), Enumeration(instance)
    return fits(truth.counts(trace.final_state), truth.gibbs(chain.beta))


def follows_hitting_law(instance, chain, seed):
    truth = Enumeration(instance)
    top = truth.overlaps.max()
    result = mb.hitting_times(instance, chain, target=top, chains=100_000, max_steps=30, seed=seed)
    return fits_times(result, truth.hitting_cdf(chain, truth.gibbs(0), truth.overlaps > top - 1e-9, 30))


@pytest.mark.parametrize(("model", "rule", "radius", "path"), CASES, ids=str)
def test_the_stationary_law_and_the_hitting_time(model, rule, radius, path, seed, force):
    force(**path)
    for beta in 0, 0.5, 2:
        assert follows_gibbs(model.draw(1), chain_of(rule, beta, radius), seed)
    assert follows_hitting_law(model.draw(1), chain_of(rule, 2, radius), seed)


@pytest.mark.parametrize(("model", "rule", "radius", "path"), CASES[:14], ids=str)
def test_a_broken_rule_misses_one_of_them(model, rule, radius, path, seed, force, overheated):
    force(**path)
    instance, chain = model.draw(1), chain_of(rule, 2, radius)
    assert not (follows_gibbs(instance, chain, seed) and follows_hitting_law(instance, chain, seed))


@pytest.mark.parametrize(
    "chain", [mb.Metropolis(math.inf), mb.Glauber(math.inf), pytest.param(mb.HeatBath(math.inf), marks=slow)], ids=str
)
def test_a_clique_at_its_infinite_bayes_beta(chain, seed):
    assert follows_hitting_law(mb.PlantedSubgraph(8, 4).draw(2), chain, seed)


@slow
@pytest.mark.parametrize("n", [5, 6])
@pytest.mark.parametrize("order", [2, 3])
def test_observed_signed_data(n, order, seed):
    drawn = mb.SparsePCA(n, 2, 2.0, order, True).draw(3)
    assert follows_gibbs(drawn.model.observe(drawn.data, drawn.signal), mb.Metropolis(1.5), seed)


def flows_across_cuts(truth, law, matrix):
    overlaps = truth.overlaps.round(12)
    return [
        law[overlaps <= cut] @ matrix[overlaps <= cut][:, overlaps > cut].sum(axis=1)
        for cut in np.unique(overlaps)[:-1]
    ]


@given(strategies.problems(), strategies.seeds)
def test_the_exact_solver_on_every_chain(problem, seed):
    model, chain = problem
    truth, solved = Enumeration(instance := model.draw(seed)), mb.exact(instance, chain)
    matrix, gibbs, top = truth.transitions(chain), truth.gibbs(chain.beta), truth.overlaps.max()
    assert solved.log_partition == pytest.approx(special.logsumexp(-chain.beta * truth.energies), abs=1e-9)
    np.testing.assert_allclose(solved.overlaps, np.unique(truth.overlaps.round(12)), atol=1e-11)
    np.testing.assert_allclose(np.exp(solved.log_flows), flows_across_cuts(truth, gibbs, matrix), rtol=1e-8)
    start = np.arange(len(gibbs)) == seed % len(gibbs)
    expected = truth.hitting_cdf(chain, 1.0 * start, truth.overlaps > top - 1e-9, 6)
    np.testing.assert_allclose(solved.hitting_cdf(np.arange(7), top, truth.states[start][0]), expected, atol=1e-10)


@given(strategies.problems())
def test_the_priors_flows_and_the_locality(problem):
    model, chain = problem
    truth = Enumeration(model.draw(0))
    expected = flows_across_cuts(truth, truth.gibbs(0), truth.transitions(mb.Metropolis(0, chain.radius)))
    np.testing.assert_allclose(np.exp(log_prior_flows(model, chain.radius)), expected, rtol=1e-10)
    sources, targets = np.nonzero(truth.transitions(chain_of(type(chain), 0, chain.radius)) > 1e-12)
    cosines = (truth.states[sources] * truth.states[targets]).sum(axis=1) / model.squared_norm
    assert chain.locality(model) ** 2 == pytest.approx(2 * (1 - (cosines**model.order).min()))
    ranks = np.unique(truth.overlaps.round(12), return_inverse=True)[1]
    assert (ranks[targets] - ranks[sources]).max() <= chain.reach(model)


@pytest.mark.parametrize("chain", [mb.HeatBath(2.0), mb.Metropolis(2.0)], ids=str)
@pytest.mark.parametrize("size", [3, 5])
def test_the_annealed_estimate_is_exact_without_noise(chain, size):
    model = mb.SparsePCA(10, 3, 2.0, k_chain=size)
    target, solved = model.levels.overlaps[-1], mb.exact(oracle.noiseless(model), chain)
    expected = math.log(solved.mean_hitting_time(target, mb.Well(0.12)))
    assert mb.log_annealed_time(model, chain, well=0.12, target=target) == pytest.approx(expected)


def test_the_fp_bound_needs_a_wider_band_for_longer_moves():
    model = mb.RademacherTensor(400, 1.0, 1)
    near, far = (mb.fp_bound(model, mb.Metropolis(1.0, radius), 30, 0.05) for radius in (1, 8))
    assert near.overlap_local
    assert not far.overlap_local
    assert far.status == "does not apply"


@pytest.mark.parametrize(
    ("model", "chain", "reason"),
    [
        (GRAPH, mb.Metropolis(1.0), "Gaussian additive models only"),
        (REGRESSION, mb.Metropolis(1.0), "Gaussian additive models only"),
        (PCA, mb.Annealing(mb.Metropolis(1.0), 100), "no stationary law"),
        (PCA, mb.Tempering(mb.Metropolis(1.0)), "not a local move"),
    ],
    ids=str,
)
def test_bounds_say_where_they_do_not_apply(model, chain, reason):
    report = mb.compare(model, chain, target=1, instances=4, budget=1e9, seed=0)
    for row in report.rows[: 4 if chain.outside_bounds else 2]:
        assert row.verdict == "does not apply"
        assert reason in row.reason
    assert report.theory.fp.cdf(5) == 1
    assert "nan" not in str(report)
    report.plot()


@pytest.mark.parametrize(
    "model", [mb.SparsePCA(7, 3, 2.0, signed=True), mb.SparsePCA(9, 2, 2.0, k_chain=4), REGRESSION, GRAPH], ids=str
)
@pytest.mark.slow
def test_sampled_wells_and_profiles(model, seed, no_enumeration):
    instance, chain = model.draw(2), mb.Metropolis(1.5)
    truth, solved = Enumeration(instance), mb.exact(instance, chain)
    profile = mb.free_energy(instance, chain, seed=seed)
    assert profile.reliable
    assert (np.abs(profile.log_probs - solved.log_probs) < 5.5 * profile.stderr).all()
    assert not (np.abs(profile.log_flows - solved.log_flows) > 5.5 * profile.flow_stderr + 1e-3).any()
    trace = mb.sample(instance, chain, steps=1, chains=6000, start=mb.Well(0.45), seed=seed)
    assert trace.start.equilibrated
    assert "enumeration" not in trace.start.methods
    assert fits(truth.counts(trace.final_state), truth.gibbs(1.5, 0.45) @ truth.transitions(chain))


@pytest.mark.parametrize(
    ("model", "chain", "target"),
    [
        (mb.SparsePCA(14, 4, 0.5), mb.Metropolis(1.5, 2), 1),
        (mb.SparsePCA(18, 5, 0.5), mb.HeatBath(1.5), 1),
        (mb.SparsePCA(10, 4, 0.5, signed=True), mb.Glauber(1.5), 1),
        (mb.RademacherTensor(13, 0.0, 3), mb.Metropolis(1.5, 3), 1),
    ],
    ids=str,
)
@pytest.mark.slow
def test_rare_event_times_of_the_other_chains(model, chain, target, seed, monkeypatch, no_enumeration):
    monkeypatch.setattr(rare_hitting, "_DIRECT_SHARE", 1e-7)
    instance, start = model.draw(0), mb.Well(0.07)
    result = mb.rare_hitting_time(instance, chain, target=target, start=start, accuracy=0.1, budget=5e9, seed=seed)
    expected = math.log(mb.exact(instance, chain).mean_hitting_time(target, start))
    assert result.log_mean == pytest.approx(expected, abs=5 * result.stderr)


@pytest.mark.slow
def test_signed_starts_are_uniform_at_their_level(seed):
    instance = mb.SparsePCA(6, 3, 0.0, 3, True).draw(0)
    truth, chain = Enumeration(instance), mb.Metropolis(0)
    trace = mb.sample(instance, chain, steps=1, chains=20000, start=mb.AtOverlap(0.03), seed=seed)
    assert fits(truth.counts(trace.final_state), np.isclose(truth.overlaps, 1 / 27) @ truth.transitions(chain))


def test_another_support_size_sees_the_same_data():
    usual, larger = (mb.SparsePCA(9, 3, 2.0, k_chain=size).draw(5) for size in (None, 6))
    np.testing.assert_array_equal(usual.data, larger.data)
    trace = mb.sample(larger, mb.Metropolis(1e6), steps=1, start="planted", chains=200, seed=0)
    assert stats.mode(trace.posterior.overlap.values.ravel()).mode == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mb.sample(PCA, mb.Metropolis(1, 4), steps=1), "radius must be at most 3"),
        (lambda: mb.exact(SPINS.draw(0), mb.Glauber(1, 4)), "radius must be at most 3"),
        (lambda: mb.SparsePCA(9, 3, 1.0, k_chain=9), "k_chain must be less than n"),
        (lambda: mb.SparsePCA(9, 3, 1.0, signed="no"), "signed must be True or False"),
        (
            lambda: mb.hitting_times(mb.SparsePCA(9, 2, 1.0, k_chain=4), mb.Metropolis(1), target=0.6),
            "highest is overlap 0.5",
        ),
        (lambda: mb.free_energy(PCA, mb.Tempering(mb.Metropolis(1))), "one temperature"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
