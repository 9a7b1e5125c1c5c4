import json
import math
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcmc_barriers as mb
from mcmc_barriers.measure.splitting import law, runs
from mcmc_barriers.measure.splitting.bins import CLIMBED, STAYED, Bins
from mcmc_barriers.measure.splitting.flows import outlook
from mcmc_barriers.measure.splitting.law import WeightedHits
from mcmc_barriers.measure.splitting.population import Visit
from mcmc_barriers.measure.splitting.walkers import REPLICAS, Walkers
from tests import oracle

SPINS, SUPPORTS = mb.RademacherTensor(10, 2.0, 3), mb.SparsePCA(14, 4, 2.0)
CHAIN = mb.Metropolis(2.0)


def estimate(subject, chain=CHAIN, **options):
    return mb.hitting_probability(subject, chain, **{"target": 1, "steps": 30, "workers": 1, "seed": 0} | options)


def reference_score(row, seed, **options):
    instance, chain = oracle.noiseless(oracle.model_of(row)), mb.Metropolis(row["beta"])
    result = estimate(instance, chain, target=row["target"], steps=row["steps"], seed=seed, **options)
    assert result.stderr < 0.25
    return (result.log_probability - row["log_probability"]) / result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("row", oracle.reference("unlikely"), ids=oracle.label)
def test_noiseless_reference_chances(row, seed):
    assert abs(reference_score(row, seed, budget=1.2e10, accuracy=0.15)) < 4.5


def noiseless_score(seed):
    """On noiseless spins the level is a birth-and-death chain, whose law is a matrix power."""
    n, snr, beta, steps = 40, 3.0, 3.0, 60
    matches = np.arange(n + 1)
    energies = -snr * ((2 * matches - n) / n)
    up = (n - matches[:-1]) / n * np.minimum(1, np.exp(-beta * np.diff(energies)))
    down = matches[1:] / n * np.minimum(1, np.exp(beta * np.diff(energies)))
    matrix = np.diag(up, 1) + np.diag(np.append(down[:-1], 0), -1)
    matrix += np.diag(1 - matrix.sum(axis=1))
    chance = np.array([math.comb(n, count) / 2**n for count in range(n + 1)]) @ np.linalg.matrix_power(matrix, steps)
    assert chance[-1] < 1e-7
    instance = oracle.noiseless(mb.RademacherTensor(n, snr, 1))
    result = estimate(instance, mb.Metropolis(beta), steps=steps, accuracy=0.06, budget=3e9, seed=seed)
    return (result.log_probability - math.log(chance[-1])) / result.stderr


def test_a_chance_that_direct_runs_would_never_see(seed):
    assert abs(noiseless_score(seed)) < 4.5


def test_a_broken_rule_misses_that_chance(seed, overheated):
    assert abs(noiseless_score(seed)) > 4.5


CASES = [
    (SPINS, mb.Metropolis(2.0), "uniform", 20),
    (SPINS, mb.Glauber(math.inf), "uniform", 200),
    (SPINS, mb.Glauber(1.5), mb.Well(0.01), 300),
    (SPINS, mb.Metropolis(8.0, radius=2), mb.AtOverlap(0), 100),
    (SUPPORTS, mb.Metropolis(25.0), "uniform", 10**5),
    (SUPPORTS, mb.HeatBath(1.0), mb.AtOverlap(0, gibbs=True), 8),
    (mb.SparsePCA(8, 3, 2.0, signed=True), mb.Metropolis(1.0), "uniform", 15),
    (mb.SparseRegression(14, 4, 6, 1.0), mb.Metropolis(0.2), mb.Well(0.0), 25),
    (mb.PlantedSubgraph(14, 4, 0.9), mb.Glauber(1.0), "uniform", 25),
]


def scores(seed):
    """Of the chance at the horizon, and at a step between the ends of two epochs."""
    for index, (model, chain, start, steps) in enumerate(CASES):
        instance = model.draw(1)
        result = estimate(instance, chain, start=start, steps=steps, budget=1e9, seed=len(CASES) * seed + index)
        final, earlier = np.log(mb.exact(instance, chain).hitting_cdf([steps, 0.7 * steps], 1, start))
        logs = result.log_cdf(0.7 * steps)
        yield (result.log_probability - final) / result.stderr, 4 * (logs.value - earlier) / (logs.high - logs.low)


def test_noisy_instances_against_the_exact_solver(seed):
    z = np.array(list(scores(seed)))
    assert np.abs(z).max() < 4.5
    assert 0.25 < np.sqrt(np.mean(z**2)) < 2


def test_splitting_without_dividing_the_weight_misses_the_exact_chances(seed, monkeypatch):
    resample = Walkers.resample

    def heavier(walkers, log_wanted, random):
        resampled = resample(walkers, log_wanted, random)
        return resampled._replace(log_weights=np.maximum(resampled.log_weights, np.median(log_wanted)))

    monkeypatch.setattr(Walkers, "resample", heavier)
    assert any(abs(z) > 4.5 for z, _ in scores(seed))


def test_annealing_from_given_states_against_enumeration(seed):
    instance, betas, hold, steps = mb.RademacherTensor(8, 3.0, 3).draw(2), [0.0, 1.0, 4.0], 6, 25
    states = oracle.Enumeration(instance)
    chosen = np.flatnonzero(states.overlaps < 0)[[0, 7, 20]]
    alive = np.bincount(chosen, minlength=len(states.states)) / len(chosen)
    matrices = [states.transitions(mb.Metropolis(beta)) for beta in (*betas, 9.0)]
    for step in range(steps):
        alive = alive @ matrices[min(step // hold, len(betas))] * (states.overlaps < 1)
    chain = mb.Annealing(mb.Metropolis(9.0), hold * len(betas), betas)
    result = estimate(instance, chain, start=states.states[chosen], steps=steps, accuracy=0.02, seed=seed)
    assert result.stderr < 0.03
    assert result.log_probability == pytest.approx(math.log(1 - alive.sum()), abs=4.5 * result.stderr)


def test_the_time_to_solution_is_the_exact_one(seed):
    instance, chain, periods = SUPPORTS.draw(1), mb.Metropolis(30.0), np.arange(4, 2001)
    exact = periods * math.log(0.01) / np.log1p(-mb.exact(instance, chain).hitting_cdf(periods, 1, mb.AtOverlap(0)))
    found = estimate(instance, chain, start=mb.AtOverlap(0), steps=2000, accuracy=0.04, seed=seed).time_to_solution()
    assert found.low < exact.min() < found.high < 2 * found.low
    assert found.period < 1000


def test_a_model_gives_the_mean_the_median_and_each_instance(seed):
    model, steps = mb.RademacherTensor(7, 1.0, 3), 6
    chances = np.array([mb.exact(model.draw(index), CHAIN).hitting_cdf(steps, 1) for index in range(300)])
    result = estimate(model, steps=steps, instances=40, seed=seed)
    assert result.log_probability == pytest.approx(math.log(chances.mean()), abs=4 * result.stderr)
    assert result.stderr < 0.25
    median = result.typical()
    assert 0.9 * median.low < np.median(chances) < 1.1 * median.high < 4 * median.low
    one = result.instance(3)
    own = mb.exact(model.draw(one.subject.instance_seeds[0]), CHAIN).hitting_cdf(steps, 1)
    assert result.log_probabilities[3] == pytest.approx(math.log(own), abs=4.5 * one.stderr)


def hits_with(log_values, log_unseen=0.0):
    """Made-up hits at step 1, with these estimates from the replicas."""
    ones, seen = np.ones(REPLICAS, int), np.zeros(1)
    return WeightedHits(10**6, np.arange(REPLICAS), ones, log_values + 0.0 * ones, ones[:1], seen, seen + log_unseen)


def test_a_few_replicas_or_unseen_climbs_leave_only_limits():
    even = np.full(REPLICAS, -30.0)
    assert not law.on_instance(hits_with(even), 1).doubt
    assert "replicas carry the mean" in law.on_instance(hits_with(even + 6 * (np.arange(REPLICAS) < 3)), 1).doubt
    unseen = law.on_instance(hits_with(even, log_unseen=1.0), 1).estimate()
    assert math.isnan(unseen.value)
    assert (unseen.low, unseen.high) == (pytest.approx(-30, abs=0.01), 0)


def test_an_epoch_whose_walkers_died_out_counts_as_missed():
    """In both epochs a tenth climb from the lowest band, and a tenth of those hit. The second has too few walkers."""
    bins = Bins(mb.SparsePCA(1000, 8, 0.0), first=3, steps=2)
    with np.errstate(divide="ignore"):
        visits = [
            Visit(0, 0, STAYED, 0.0, 10**4, 10**4, 1.0, np.log([0.9, 0.1, 0, 0])),
            Visit(0, 1, CLIMBED, math.log(0.1), 10**4, 10**4, 1.0, np.log([0, 0, 0.1, 0])),
            Visit(0, 2, CLIMBED, math.log(0.1), 10**4, 10**4, 1.0, np.log([0, 0, 0, 0.01])),
            Visit(1, 0, STAYED, math.log(0.9), 4, 4, 1.0, np.log([0, 0, 0, 0])),
        ]
        log_start = np.log([1, 0, 0, 0])
    seen = outlook(visits, bins, log_start)
    assert np.exp(seen.log_totals) == pytest.approx([0.01, 0.01])
    assert np.exp(outlook(visits, bins, log_start, seen).log_totals) == pytest.approx([0.01, 0.02], rel=0.02)


@pytest.mark.parametrize("spread", [0.5, 1.5, 3.0])
def test_intervals_over_instances_hold_under_heavy_tails(spread, seed):
    random, log_mean = np.random.default_rng(seed), -40 + spread**2 / 2
    samples = [[hits_with(value) for value in random.normal(-40, spread, 30)] for _ in range(200)]
    means = [law.over_instances(each, 1) for each in samples]
    reliable = [one for one in means if not one.doubt]
    assert sum(not one.log_low <= log_mean <= one.log_high for one in means) <= 20
    assert all(abs(one.log_value - log_mean) < 5 * one.stderr for one in reliable)
    assert len(reliable) > 150 if spread < 1 else len(reliable) < 20
    medians = [law.typical(each, 1) for each in samples[:60]]
    assert sum(one.low <= -40 <= one.high < one.low + 3 * spread for one in medians) >= 50


@given(st.lists(st.floats(-803, -797), min_size=1, max_size=5), st.floats(-803, -799))
def test_resampling_keeps_each_expected_weight(log_weights, log_wanted):
    copies = 4000
    kinds = np.tile(np.arange(len(log_weights)), copies)
    walkers = Walkers(kinds[:, None], np.array(log_weights)[kinds], *[kinds] * 5)
    after = walkers.resample(log_wanted, np.random.default_rng(0))
    means = np.bincount(after.states[:, 0], np.exp(after.log_weights - log_wanted), len(log_weights)) / copies
    np.testing.assert_allclose(means, np.exp(np.array(log_weights) - log_wanted), atol=5 * 0.5 / math.sqrt(copies))


def test_merged_hits_keep_the_expected_weight_at_every_step(seed):
    random, steps = np.random.default_rng(seed), np.tile(np.arange(1001, 1101), REPLICAS)
    many = WeightedHits(1, np.repeat(np.arange(REPLICAS), 100), steps, steps / 50, *np.zeros((3, 1)))
    merged = [many.merged(random) for _ in range(30)]
    assert len(merged[0].steps) == REPLICAS
    np.testing.assert_allclose(merged[0].log_values(1100), many.log_values(1100))
    early = np.exp([one.log_values(1060) for one in merged]).mean()
    assert early == pytest.approx(np.exp(many.log_values(1060)).mean(), rel=0.15)


def test_a_run_in_batches_is_right(seed, monkeypatch):
    monkeypatch.setattr(runs, "MOST_WALKER_BYTES", 2**21)
    pooled = mock.Mock(wraps=runs._pooled)
    monkeypatch.setattr(runs, "_pooled", pooled)
    result = estimate(SPINS.draw(1), accuracy=0.005, budget=8e8, seed=seed)
    expected = math.log(mb.exact(SPINS.draw(1), CHAIN).hitting_cdf(30, 1))
    assert len(pooled.call_args.args[0]) > 1
    assert result.stderr < 0.04
    assert result.log_probability == pytest.approx(expected, abs=4.5 * result.stderr)


@pytest.mark.parametrize("subject", [mb.SparsePCA(300, 10, 6.0), mb.SparsePCA(300, 10, 6.0).draw(0)], ids=str)
def test_the_budget_is_kept(subject):
    result = estimate(subject, target=0.5, steps=300, accuracy=0.005, budget=1.5e9)
    assert not result.problem
    assert 0.5 < result.work / result.budget <= 1


def test_a_horizon_past_the_budget_is_declined_at_once():
    result = estimate(mb.SparsePCA(300, 10, 0.0).draw(0), steps=10**15, budget=3e8)
    assert "the budget ran out after" in result.reason
    assert result.work < result.budget
    assert math.isnan(result.log_probability)
    assert (result.cdf(5).low, result.cdf(5).high) == (0, 1)


def test_starts_at_the_target_and_targets_out_of_reach():
    instance = SUPPORTS.draw(0)
    there = estimate(instance, start="planted")
    assert (there.log_probability, there.stderr, there.cdf(0).low) == (0, 0, 1)
    assert estimate(instance, target=0).log_probability == 0
    assert estimate(instance).cdf(0).value == pytest.approx(1 / math.comb(14, 4))
    assert estimate(instance, start=mb.AtOverlap(0), steps=3, budget=1e8).reason == "no walker reached the target"


def test_past_the_horizon_there_is_only_a_lower_limit():
    result = estimate(SPINS.draw(0))
    later = result.cdf(math.inf)
    assert math.isnan(later.value)
    assert (later.low, later.high) == (result.cdf().low, 1)


@pytest.mark.parametrize("options", [{"subject": SPINS.draw(0)}, {"subject": SPINS, "instances": 3}], ids=str)
def test_the_result_does_not_depend_on_the_workers(options):
    assert estimate(**options, workers=1).to_dict() == estimate(**options, workers=3).to_dict()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"steps": 0}, "steps"),
        ({"target": None}, "target"),
        ({"accuracy": 0}, "accuracy"),
        ({"chain": mb.Tempering(CHAIN)}, "chain"),
        ({"start": mb.Well(1.0)}, "well reaches the target"),
        ({"instances": 3}, "instances"),
        ({"subject": SPINS.draw(0, null=True)}, "planted state"),
    ],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        estimate(**{"subject": SPINS.draw(0)} | options)


@pytest.mark.parametrize(
    "options",
    [
        {"subject": SPINS.draw(0)},
        {"subject": SPINS, "instances": 6, "steps": 5},
        {"subject": SPINS, "budget": 1e3},
        {"subject": SPINS.draw(0), "start": mb.AtOverlap(0), "steps": 2, "budget": 1e8},
    ],
    ids=["instance", "model", "no budget", "no hits"],
)
def test_it_saves_loads_prints_and_plots(options, tmp_path):
    result = estimate(**options)
    result.save(tmp_path / "result.nc")
    loaded = mb.load(tmp_path / "result.nc")
    assert str(loaded) == repr(result)
    assert ("NOT RELIABLE" in str(loaded)) != result.reliable
    assert json.dumps(loaded.to_dict(), allow_nan=False) == json.dumps(result.to_dict())
    figure = loaded.plot()
    figure.canvas.draw()
    assert figure.axes[0].has_data() == ("budget" not in options)
    plt.close(figure)
