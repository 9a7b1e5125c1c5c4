"""Sampled laws against enumeration and the reference values."""

import math

import numpy as np
import pytest
from scipy import stats

import mcmc_barriers as mb
from tests import oracle
from tests.oracle import SIGNIFICANCE, Enumeration, fits, fits_times

RULES = [mb.Metropolis, mb.Glauber]
MODELS = [
    mb.SparseSupport(7, 3, 1.0),
    mb.SparsePCA(7, 3, 1.5),
    mb.SparsePCA(7, 5, 1.0, 3),
    mb.SparsePCA(6, 3, 1.0, 4),
    *(mb.RademacherTensor(5, 1.0, order) for order in (1, 2, 3, 4)),
]
WARM = [
    pytest.param(row, run, id=f"{oracle.label(row)}-{run['chain']}")
    for row in oracle.reference("instances")
    for run in row["runs"]
    if "cdf_from_well" in run
]


def follows_gibbs(instance, chain, seed):
    trace = mb.sample(instance, chain, steps=1500, draws=1, chains=6000, seed=seed)
    truth = Enumeration(instance)
    return fits(truth.counts(trace.final_state), truth.gibbs(chain.beta))


@pytest.mark.parametrize("beta", [0, 0.5, 2])
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_chains_reach_the_gibbs_law(model, rule, beta, seed):
    assert follows_gibbs(model.draw(1), rule(beta), seed)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("model", [MODELS[1], MODELS[6]], ids=str)
def test_a_broken_rule_misses_the_gibbs_law(model, rule, seed, overheated):
    assert not follows_gibbs(model.draw(1), rule(2), seed)


@pytest.mark.parametrize("patience", [None, 0])
@pytest.mark.parametrize("beta", [1, pytest.param(1000, marks=pytest.mark.slow), math.inf])
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("model", [MODELS[1], MODELS[5]], ids=str)
def test_single_steps_follow_the_transition_matrix_with_ties(model, rule, beta, patience, seed, force):
    force(patience=patience)
    # Tenths are not exact in binary, so these ties survive only if rounding is allowed for.
    data = np.random.default_rng(0).integers(-1, 3, (model.n, model.n)) / 10
    instance = model.observe(data)
    truth = Enumeration(instance)
    matrix = truth.transitions(rule(beta))
    tied = (matrix > 0) & (np.abs(truth.energies[:, None] - truth.energies) < 1e-12) & ~np.eye(len(matrix), dtype=bool)
    assert tied.any()
    for start in np.flatnonzero(tied.any(axis=1))[:6]:
        trace = mb.sample(instance, rule(beta), steps=2, chains=4000, start=truth.states[start], seed=seed)
        assert fits(truth.counts(trace.final_state), matrix[start] @ matrix)


@pytest.mark.parametrize(("row", "run"), WARM)
def test_reference_overlap_laws(row, run, seed):
    chain = getattr(mb, run["chain"])(run["beta"])
    posterior = mb.sample(oracle.instance_of(row), chain, steps=400, draws=1, chains=20000, seed=seed).posterior
    counts = np.isclose(posterior.overlap.values, run["overlaps"], atol=1e-12).sum(axis=0)
    assert counts.sum() == 20000
    assert fits(counts, np.exp(run["log_probs"]))
    assert stats.ttest_1samp(posterior.energy.values.ravel(), run["mean_energy"]).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("start", ["uniform", "well"])
@pytest.mark.parametrize(("row", "run"), WARM)
def test_reference_hitting_times(row, run, start, seed):
    result = mb.hitting_times(
        oracle.instance_of(row), getattr(mb, run["chain"])(run["beta"]), target=row["target"], chains=20000,
        start=mb.Well(row["well"]) if start == "well" else start, seed=seed,
    )  # fmt: skip
    assert result.start.equilibrated
    assert not result.censored.any()
    assert stats.ttest_1samp(result.steps, run[f"mean_from_{start}"]).pvalue > SIGNIFICANCE
    for t, chance in run["cdf_from_well"] if start == "well" else []:
        assert stats.binomtest(int((result.steps <= t).sum()), 20000, chance).pvalue > SIGNIFICANCE


def follows_hitting_law(instance, chain, goal, seed):
    truth = Enumeration(instance)
    threshold = np.sort(truth.energies)[2]
    arrived = truth.overlaps >= 1 if goal == "target" else truth.energies <= threshold + 1e-12
    result = mb.hitting_times(
        instance, chain, **{goal: 1 if goal == "target" else threshold}, chains=200_000, max_steps=40, seed=seed
    )
    return fits_times(result, truth.hitting_cdf(chain, truth.gibbs(0), arrived, 40))


@pytest.mark.parametrize("goal", ["target", "target_energy"])
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("model", [MODELS[1], MODELS[5], MODELS[6]], ids=str)
def test_hitting_times_are_exact_to_the_step(model, rule, goal, seed):
    assert follows_hitting_law(model.draw(1), rule(1.5), goal, seed)


PATHS = [
    (MODELS[0], "sums", 10**9),
    (MODELS[1], "sums", 10**9),
    (MODELS[2], "sums", 10**9),
    *((MODELS[0], "fields", patience) for patience in (0, 10**9)),
    *((MODELS[1], method, patience) for method in ("fields", "rows") for patience in (0, 2, 10**9)),
    *(pytest.param(model, "unstored", 2, marks=pytest.mark.slow) for model in MODELS[5:]),
    *((model, "rows", 0) for model in MODELS[2:4]),
    *((model, "fields", patience) for model in MODELS[4:] for patience in (0, 2)),
]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("model", "method", "patience"), PATHS, ids=str)
def test_every_path_keeps_the_law_and_the_clock(model, method, patience, rule, seed, force):
    force(method=method, patience=patience)
    instance, chain = model.draw(1), rule(2.5)
    assert follows_hitting_law(instance, chain, "target", seed)
    truth = Enumeration(instance)
    start, matrix = truth.energies.argmin(), truth.transitions(chain)
    trace = mb.sample(instance, chain, steps=12, draws=2, chains=20000, start=truth.states[start], seed=seed)
    laws = [np.linalg.matrix_power(matrix, step)[start] for step in range(13)]
    assert fits(truth.counts(trace.final_state), laws[12])
    assert stats.ttest_1samp(trace.accepted, sum(laws[:12]) @ (1 - np.diag(matrix))).pvalue > SIGNIFICANCE


def test_broken_jumps_miss_the_hitting_law(seed, force, overheated):
    force(patience=0)
    assert not follows_hitting_law(MODELS[6].draw(1), mb.Metropolis(2.5), "target", seed)


@pytest.mark.parametrize("rule", RULES)
def test_waits_past_a_trillion_steps_have_their_exact_mean(rule, seed):
    # One spin must climb against a field, and then nothing else can happen first.
    instance = mb.RademacherTensor(2, 0.0, 1).observe([-1.0, 9.0], [1, 1])
    chain = rule(30 / math.sqrt(2))
    result = mb.hitting_times(instance, chain, target=1, start=[-1, 1], chains=20000, max_steps=2**62, seed=seed)
    assert stats.kstest(result.steps, "expon", (0, 2 * math.exp(30))).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("beta", [31.0, 100.0, math.inf])
def test_waits_past_the_counters_are_censored(beta, seed):
    instance = mb.RademacherTensor(2, 0.0, 1).observe([-1.0, 9.0], [1, 1])
    result = mb.hitting_times(
        instance, mb.Metropolis(beta), target=1, start=[-1, 1], chains=5000, max_steps=2**62, seed=seed
    )
    assert (result.steps > 0).all()
    assert (result.steps[result.censored] == 2**62).all()
    chance = -math.expm1(-(2**61) * math.exp(-beta * math.sqrt(2)))
    assert stats.binomtest(int((~result.censored).sum()), 5000, chance).pvalue > SIGNIFICANCE


def test_a_broken_rule_misses_the_hitting_law(seed, overheated):
    assert not follows_hitting_law(MODELS[6].draw(1), mb.Metropolis(2.5), "target", seed)


def test_time_to_the_antipode(seed):
    instance = mb.RademacherTensor(10, 0.0, 1).draw(0)
    result = mb.hitting_times(instance, mb.Metropolis(0), target=1, start=-instance.signal, chains=20000, seed=seed)
    assert stats.ttest_1samp(result.steps, 1186.5397).pvalue > SIGNIFICANCE
    assert (result.steps % 2 == 0).all()
