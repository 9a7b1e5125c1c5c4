import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import special, stats

import mcmc_barriers as mb
from tests import oracle, strategies

ROWS = oracle.reference("theory")
EXAMPLE = mb.SparsePCA(1000, 16, 30.0)
GAUSSIAN_ROWS = [row for row in ROWS if "snr" in row["model"]]


def close_log(value):
    return pytest.approx(value, rel=0, abs=1e-9)


@pytest.mark.parametrize("row", ROWS, ids=oracle.label)
def test_reference_criteria(row):
    model = oracle.model_of(row)
    assert mb.log_lo(model, 1) == close_log(row["log_lo_at_1"])
    for case in row["criteria"]:
        assert mb.overlap_threshold(model, case["D"]) == pytest.approx(case["overlap_threshold"], rel=1e-12)
        assert mb.log_fp(model, case["D"]) == close_log(case["log_fp"])
        assert "snr" not in row["model"] or mb.log_ld(model, case["D"]) == close_log(case["log_ld"])


@pytest.mark.parametrize("row", GAUSSIAN_ROWS, ids=oracle.label)
def test_reference_bounds(row):
    model, chain = oracle.model_of(row), mb.Metropolis(row["beta"])
    for case in row["fp_bound"]:
        bound = mb.fp_bound(model, chain, case["D"], case["eps"])
        assert bound.delta == pytest.approx(case["delta"], rel=1e-12)
        assert (bound.log_barrier, bound.log_steps) == close_log((case["log_barrier"], case["log_steps"]))
        assert (bound.delta_local, bound.overlap_local) == (case["delta_local"], case["overlap_local"])
        assert bound.vacuous == (case["log_steps"] <= 0)


@pytest.mark.parametrize("row", oracle.reference("noiseless"), ids=oracle.label)
def test_annealed_estimate_is_exact_without_noise(row):
    value = mb.log_annealed_time(
        oracle.model_of(row), mb.Metropolis(row["beta"]), well=row["well"], target=row["target"]
    )
    assert value == close_log(row["log_mean"])


@given(strategies.models(most_n=7), strategies.chains(most_beta=2), st.data())
def test_annealed_estimate_matches_a_linear_solve(model, chain, data):
    truth = oracle.Enumeration(oracle.noiseless(model))
    well = data.draw(st.sampled_from(sorted(set(np.abs(truth.overlaps)))))
    assume(well < 1)
    outside = truth.overlaps < 1
    times = np.linalg.solve(
        np.eye(outside.sum()) - truth.transitions(chain)[outside][:, outside], np.ones(outside.sum())
    )
    expected = truth.gibbs(chain.beta, well)[outside] @ times
    assert math.exp(mb.log_annealed_time(model, chain, well=well, target=1)) == pytest.approx(expected, rel=1e-7)


@given(strategies.models(), st.integers(0, 12))
def test_law_and_criteria_match_enumeration(model, D):
    states = oracle.all_states(model)
    overlaps = [Fraction(int(level), model.squared_norm) ** model.order for level in states @ states[0]]
    values, counts = np.unique(np.array(overlaps, float), return_counts=True)
    law = mb.overlap_law(model)
    np.testing.assert_allclose(law.overlaps, values, atol=1e-15)
    np.testing.assert_allclose(np.exp(law.log_probs), counts / len(states))
    ld = sum(Fraction(model.snr) ** (2 * d) * sum(s**d for s in overlaps) / math.factorial(d) for d in range(D + 1))
    assert mb.log_ld(model, D) == close_log(math.log(ld / len(states)))
    delta = max(
        abs(s) for s in set(overlaps) if sum(abs(other) >= abs(s) for other in overlaps) >= math.exp(-D) * len(states)
    )
    low = sum(math.exp(model.snr**2 * s) for s in overlaps if abs(s) <= delta) / len(states)
    assert mb.log_fp(model, D) == close_log(math.log(low))


def test_a_million_sites():
    n = 10**6
    law = mb.overlap_law(mb.RademacherTensor(n, 1.0, 1))
    np.testing.assert_allclose(law.log_probs, stats.binom.logpmf(np.arange(n + 1), n, 0.5), rtol=1e-9, atol=1e-8)
    # At order 2 the overlap is χ²/n, so both norms tend to (1 - 2 snr²/n)^(-1/2).
    model = mb.RademacherTensor(n, 500.0, 2)
    assert (mb.log_fp(model, 100), mb.log_ld(model, 100)) == pytest.approx([math.log(2) / 2] * 2, abs=1e-5)
    model = mb.RademacherTensor(n, 300.0, 1)
    assert mb.log_ld(model, 10**6) == pytest.approx(n * math.log(math.cosh(300**2 / n)), rel=1e-9)
    assert special.logsumexp(mb.overlap_law(mb.SparsePCA(n, 10**5, 1.0)).log_probs) == close_log(0)


@pytest.mark.parametrize("row", GAUSSIAN_ROWS, ids=oracle.label)
@pytest.mark.parametrize("cooling", [0.1, 1])
def test_open_parameters_beat_a_grid(row, cooling):
    model, chain = oracle.model_of(row), mb.Metropolis(row["beta"] * cooling)
    grid = [
        mb.fp_bound(model, chain, D, eps) for D in np.geomspace(2, 3000, 25) for eps in np.linspace(0.02, 0.499, 12)
    ]
    grid = [bound for bound in grid if bound.overlap_local]
    best, other = mb.fp_bound(model, chain), grid[len(grid) // 2]
    assert best.overlap_local
    assert best.delta < 1
    assert best.log_steps >= max(bound.log_steps for bound in grid)
    assert mb.fp_bound(model, chain, best.D, best.eps).log_steps == best.log_steps
    for fixed in {"D": other.D}, {"eps": other.eps}, {"well": other.delta}:
        rivals = [bound for bound in grid if getattr(bound, {"well": "delta"}.get(*fixed, *fixed)) in fixed.values()]
        held = mb.fp_bound(model, chain, **fixed)
        assert held.applies
        assert best.log_steps + 1e-6 >= held.log_steps >= max(bound.log_steps for bound in rivals) - 1e-6


@pytest.mark.parametrize(("n", "k"), [(200, 20), (10**4, 100)])
def test_fp_bound_is_vacuous_at_the_recovery_threshold(n, k):
    snr = math.sqrt(2 * k * math.log(n / k))
    bound = mb.fp_bound(mb.SparsePCA(n, k, snr), mb.Metropolis(snr))
    assert bound.vacuous
    assert "under one step" in bound.reason


def test_fp_bound_says_why_it_does_not_apply():
    jumps, low = (mb.fp_bound(EXAMPLE, mb.Metropolis(3.0), well=well) for well in (0.02, 0))
    assert (jumps.applies, low.applies, jumps.cdf(1)) == (False, False, 1)
    assert "jumps over B" in jumps.reason
    assert "not the top of the well" in low.reason


@pytest.mark.parametrize("beta", [0, 1000, 1e300, math.inf])
@pytest.mark.parametrize("snr", [0, 30])
def test_extreme_temperatures_give_no_nan(beta, snr):
    model, chain = mb.SparsePCA(1000, 16, snr), mb.Metropolis(beta)
    theory = mb.bounds(model, chain, well=0.15, target=0.5)
    others = [mb.symmetry_bound(model, one, well=0.15, target=0.5) for one in (mb.HeatBath(beta), mb.Glauber(beta, 3))]
    for bound in mb.fp_bound(model, chain), *theory.from_well, *theory.from_uniform, *others:
        values = bound.cdf([0, 1, 1e300, math.inf])
        assert ((values >= 0) & (values <= 1)).all()
        assert "nan" not in str(bound)


def test_default_well():
    def top(model, beta, target):
        return round(16 * math.sqrt(mb.bounds(model, mb.Metropolis(beta), target=target).well))

    potential = stats.hypergeom.logpmf(np.arange(17), 1000, 16, 16) + 90 * (np.arange(17) / 16) ** 2
    np.testing.assert_allclose(mb.annealed_potential(EXAMPLE, 3).values, potential)
    assert top(EXAMPLE, 3, 0.5) == potential.argmin() == 6
    assert top(EXAMPLE, 3, 0.06) == 3
    assert top(EXAMPLE, 30, 0.5) == top(EXAMPLE, 0, 0.5) == 16 * math.sqrt(mb.overlap_threshold(EXAMPLE, 5))


def test_a_threshold_that_nearly_equals_an_overlap_is_that_overlap():
    model = mb.SparsePCA(20, 3, 1.0)
    assert model.levels.passage(1 / 9 * (1 - 1e-10), 4 / 9 * (1 + 1e-10)) == (range(2), 2)
    assert model.levels.passage(1 / 9 * (1 - 1e-8), 4 / 9 * (1 + 1e-8)) == (range(1), 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 1.5}, "target must be at most 1"),
        ({"target": 0}, "no room for a well"),
        ({"target": 0.5, "well": 0.6}, "well reaches the target"),
        ({"target": 0.5, "well": -1}, "well must be at least 0"),
        ({"target": 0.5, "D": 1}, "D must be at least 2"),
        ({"target": 0.5, "eps": 0.5}, "eps must lie strictly between"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        mb.bounds(EXAMPLE, mb.Metropolis(1.0), **options)
