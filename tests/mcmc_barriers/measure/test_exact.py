import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import mcmc_barriers as mb
from chains import enumeration
from mcmc_barriers.measure.exact import absorption, distribution, elimination, spectrum
from tests import oracle, strategies

RUNS = [
    pytest.param(row, run, id=f"{oracle.label(row)}-{run['chain']}-{run['beta']}")
    for row in oracle.reference("instances")
    for run in row["runs"]
]


@pytest.mark.parametrize(("row", "run"), RUNS)
def test_reference_values(row, run):
    solved = mb.exact(oracle.instance_of(row), getattr(mb, run["chain"])(run["beta"]))
    well, target = mb.Well(row["well"]), row["target"]
    np.testing.assert_allclose(
        [solved.log_partition, *solved.log_probs], [run["log_partition"], *run["log_probs"]], 0, 1e-10
    )
    np.testing.assert_allclose(solved.overlaps, run["overlaps"], 1e-12)
    assert solved.mean_energy == pytest.approx(run["mean_energy"], rel=1e-8)
    assert solved.mean_hitting_time(target) == pytest.approx(run["mean_from_uniform"], rel=1e-8)
    assert solved.mean_hitting_time(target, well) == pytest.approx(run["mean_from_well"], rel=1e-8)
    if "spectral_gap" in run:
        assert solved.spectral_gap == pytest.approx(run["spectral_gap"], rel=1e-8)
        times, chances = np.array(run["cdf_from_well"]).T
        np.testing.assert_allclose(solved.hitting_cdf(times, target, well), chances, 1e-8)


def test_closed_forms_at_infinite_temperature():
    instance = mb.RademacherTensor(10, 1.0, 3).draw(0)
    flips = mb.exact(instance, mb.Metropolis(0))
    antipode = 2**9 * sum(1 / math.comb(9, j) for j in range(10))
    assert flips.mean_hitting_time(1, -instance.signal) == pytest.approx(antipode, rel=1e-8)
    assert flips.spectral_gap == pytest.approx(2 / 10, rel=1e-8)
    assert mb.exact(mb.SparsePCA(15, 4, 1.0).draw(0), mb.Metropolis(0)).spectral_gap == pytest.approx(15 / 44, rel=1e-8)


def test_high_temperature_free_energy_of_order_2_spins(seed):
    n, beta = 16, 0.5
    average = mb.exact(mb.RademacherTensor(n, 0.0, 2), mb.Metropolis(beta * math.sqrt(n / 2)), instances=300, seed=seed)
    # The limit, with its known 1/n term.
    expected = math.log(2) + beta**2 / 4 + math.log(1 - beta**2) / (4 * n)
    assert average.log_partitions.mean() / n == pytest.approx(expected, abs=0.008)


@settings(max_examples=60)
@given(strategies.models(orders=(1, 2, 3, 4, 5)), strategies.chains(), strategies.seeds, st.integers(1, 40))
def test_everything_matches_brute_force(model, chain, seed, block):
    instance = model.draw(seed)
    truth = oracle.Enumeration(instance)
    gibbs, matrix = truth.gibbs(chain.beta), truth.transitions(chain)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enumeration, "BLOCK", block)
        solved = mb.exact(instance, chain)
        assert solved.log_partition == pytest.approx(special.logsumexp(-chain.beta * truth.energies), abs=1e-10)
    assert solved.mean_energy == pytest.approx(gibbs @ truth.energies, abs=1e-10)
    level = np.abs(truth.overlaps[:, None] - solved.overlaps).argmin(axis=1)
    np.testing.assert_allclose(solved.log_probs, np.log(np.bincount(level, gibbs)), atol=1e-10)
    cuts = [level <= cut for cut in range(level.max())]
    conductance = [
        gibbs[low] @ matrix[low][:, ~low].sum(axis=1) / min(gibbs[low].sum(), gibbs[~low].sum()) for low in cuts
    ]
    np.testing.assert_allclose(solved.conductance, conductance, rtol=1e-8)
    assert solved.spectral_gap == pytest.approx(
        1 - np.linalg.eigvalsh(np.sqrt(matrix * matrix.T))[-2], rel=1e-6, abs=1e-11
    )

    arrived, start = truth.overlaps >= 1, truth.states[0]
    expected = truth.hitting_cdf(chain, np.eye(len(gibbs))[0], arrived, 30)
    np.testing.assert_allclose(solved.hitting_cdf(np.arange(31), 1, start), expected, atol=1e-10)
    if (well := np.abs(truth.overlaps).min()) < 1:
        free, committor = (truth.overlaps > well + 1e-12) & ~arrived, 1.0 * arrived
        committor[free] = np.linalg.solve(np.eye(free.sum()) - matrix[free][:, free], matrix[free] @ arrived)
        order = [truth.counts(state[None]).argmax() for state in solved.states]
        np.testing.assert_allclose(solved.committor(well, 1), committor[order], rtol=1e-6)


@pytest.mark.slow
def test_eight_digits_at_1e30_steps_on_5000_states():
    # Anti-planted data make the target a peak to climb, and the level a birth-and-death chain.
    model, beta = mb.SparsePCA(15, 6, 1.0), 64.0
    instance = oracle.noiseless(model)
    solved = mb.exact(model.observe(-instance.data, instance.signal), mb.Metropolis(beta))
    masses = [math.comb(6, level) * math.comb(9, 6 - level) * math.exp(-beta * (level / 6) ** 2) for level in range(7)]
    expected = sum(sum(masses[:level]) / (masses[level] * level * (3 + level) / 54) for level in range(1, 7))
    assert expected > 1e29
    assert solved.mean_hitting_time(1, mb.Well(0)) == pytest.approx(expected, rel=1e-8)


def test_a_hundred_thousand_states():
    model, chain = mb.RademacherTensor(17, 3.0, 3), mb.Metropolis(2.0)
    expected = math.exp(mb.log_annealed_time(model, chain, well=0.1, target=1))
    assert mb.exact(oracle.noiseless(model), chain).mean_hitting_time(1, mb.Well(0.1)) == pytest.approx(
        expected, rel=1e-8
    )


def test_elimination_against_rational_arithmetic():
    random = np.random.default_rng(0)
    rates, exits = 10 ** random.uniform(-30, 0, (7, 7)), 10 ** random.uniform(-60, -40, 7)
    rows = [[-Fraction(rate) for rate in row] + [Fraction(1)] for row in rates]
    for at, row in enumerate(rows):
        row[at] += Fraction(exits[at]) - sum(row[:-1])
    for at, pivot in enumerate(rows):
        for row in rows[:at] + rows[at + 1 :]:
            row[:] = [entry - row[at] / pivot[at] * other for entry, other in zip(row, pivot, strict=True)]
    expected = [float(row[-1] / row[at]) for at, row in enumerate(rows)]
    np.testing.assert_allclose(elimination.eliminate(rates, exits, np.ones((7, 1)))[:, 0], expected, rtol=1e-13)


@pytest.mark.parametrize("beta", [1.0, 6.0, 15.0])
@pytest.mark.slow
def test_iterative_and_direct_routes_agree(beta, monkeypatch):
    instance, well = mb.RademacherTensor(10, 2.0, 3).draw(1), mb.Well(0.1)

    def answers():
        solved = mb.exact(instance, mb.Glauber(beta))
        mean = solved.mean_hitting_time(1, well)
        return [
            mean,
            solved.spectral_gap,
            *solved.committor(0.1, 1),
            *solved.hitting_cdf([50, mean, 3 * mean], 1, well),
        ]

    monkeypatch.setattr(absorption, "_ALWAYS_ELIMINATE", 0)
    iterative = answers()
    monkeypatch.setattr(absorption, "_iterate", lambda *_: None)
    monkeypatch.setattr(spectrum, "_by_lanczos", lambda *_: None)
    monkeypatch.setattr(distribution, "_MOST_WORK", 0)
    np.testing.assert_allclose(iterative, answers(), rtol=3e-8)


def test_a_cold_law_is_exponential_with_the_exact_mean():
    row = oracle.reference("instances")[2]
    solved, mean = mb.exact(oracle.instance_of(row), mb.Metropolis(30)), row["runs"][2]["mean_from_well"]
    times = np.linspace(0, 40 * mean, 4001)
    assert np.trapezoid(1 - solved.hitting_cdf(times, 1, mb.Well(row["well"])), times) == pytest.approx(mean, rel=1e-3)


@pytest.mark.parametrize(
    "model", [mb.SparsePCA(9, 3, 1.0), mb.SparsePCA(9, 7, 1.0, 3), mb.RademacherTensor(7, 1.0, 2)], ids=str
)
def test_exact_draws(model, seed, monkeypatch):
    monkeypatch.setattr(enumeration, "BLOCK", 10)
    truth = oracle.Enumeration(model.draw(0))
    counts = truth.counts(mb.exact(model.draw(0), mb.Metropolis(2)).draw(50000, seed))
    assert oracle.fits(counts, truth.gibbs(2))
    assert not oracle.fits(counts, truth.gibbs(1.7))


def test_a_loaded_result_answers_new_questions(tmp_path):
    row = oracle.reference("instances")[0]
    mb.exact(oracle.instance_of(row), mb.Metropolis(1.5)).save(tmp_path / "a.nc")
    assert mb.load(tmp_path / "a.nc").mean_hitting_time(1) == pytest.approx(row["runs"][0]["mean_from_uniform"])


@pytest.mark.parametrize(
    ("model", "beta", "ask", "message"),
    [
        (mb.RademacherTensor(33, 1.0), 1, lambda solved: solved, r"limit for exact answers is 2\^32"),
        (mb.SparsePCA(10**6, 1000, 1.0), 1, lambda solved: solved, "more than"),
        (mb.RademacherTensor(30, 1.0), 1, lambda solved: solved.mean_hitting_time(1), "limit for hitting times"),
        (mb.RademacherTensor(30, 1.0), 1, lambda solved: solved.conductance, "limit for flows"),
        (mb.RademacherTensor(14, 0.0), 300, lambda solved: solved.mean_hitting_time(1), "too cold to certify"),
        (mb.RademacherTensor(8, 0.0), math.inf, lambda solved: solved.mean_hitting_time(1), "never left"),
        (mb.RademacherTensor(8, 0.0), math.inf, lambda solved: solved.log_partition, "beta must be finite"),
        (
            mb.RademacherTensor(8, 0.0),
            1,
            lambda solved: solved.mean_hitting_time(target_energy=-99),
            "below the lowest",
        ),
    ],
)
def test_what_cannot_be_answered_is_refused(model, beta, ask, message):
    with pytest.raises(ValueError, match=message):
        ask(mb.exact(model.draw(0), mb.Metropolis(beta)))


def test_the_error_of_the_heaviest_level_allows_for_instances_that_lose_it(seed):
    model, chain = mb.SparsePCA(12, 3, 6.0), mb.Metropolis(6.0)
    each = [mb.exact(model, chain, seed=40 * seed + index, workers=1) for index in range(40)]
    truth = np.mean([one.log_probs[-1] for one in each])
    assert sum(abs(one.log_probs[-1] - truth) < 2.04 * one.stderr[-1] for one in each) >= 32
