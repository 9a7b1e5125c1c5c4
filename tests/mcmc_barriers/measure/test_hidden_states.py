"""Data and energies that hide a deep state, and ordinary data that must not be taken for them."""

import math

import numpy as np
import pytest

import mcmc_barriers as mb
from chains.pool import Pool
from mcmc_barriers.measure.equilibrium import landmarks, trust
from mcmc_barriers.measure.intervals import mean_estimate
from tests import hiding
from tests.oracle import noiseless

REFERENCE = [2, 3, 4, 5]


def hidden_pair(n, strength, reference=None, explains=True):
    """Columns 0 and 1 are large and opposite. They explain y together with 2 and 3, or else they are only a trap."""
    random = np.random.default_rng(0)
    design, shared = random.standard_normal((100, n)), random.standard_normal(100)
    response = design[:, slice(4) if explains else REFERENCE].sum(axis=1) + random.standard_normal(100)
    design[:, 0] += strength * shared
    design[:, 1] -= strength * shared
    signal = None if reference is None else hiding.indicator(n, reference)
    return mb.SparseRegression(n, 4, 100, 1.0).observe((design, response), signal)


def correlated(seed, correlation=0.4):
    random = np.random.default_rng(seed)
    lags = np.abs(np.subtract.outer(*[np.arange(60)] * 2))
    design = random.multivariate_normal(np.zeros(60), correlation**lags, 40)
    signal = hiding.indicator(60, [3, 4, 20, 41])
    return mb.SparseRegression(60, 4, 40, 2.0).observe(
        (design, design @ signal + 2 * random.standard_normal(40)), signal
    )


def test_the_search_and_the_posterior_find_a_hidden_pair(seed):
    instance = hidden_pair(400, 4)
    found = mb.search(instance, budget=1e9, seed=seed)
    assert found.energy == pytest.approx(50.213, abs=1e-3)
    posterior = mb.posterior_mean(instance, budget=4e9, seed=seed)
    assert posterior.method == "tempering"
    np.testing.assert_allclose(posterior.mean, hiding.indicator(400, range(4)), atol=1e-3)


def test_a_profile_and_a_well_weigh_a_hidden_pair(seed, no_enumeration):
    instance, chain = hidden_pair(200, 5, REFERENCE), mb.Metropolis(0.2)
    profile = mb.free_energy(instance, chain, accuracy=0.2, seed=seed)
    assert profile.reliable
    assert profile.log_partition.value == pytest.approx(-7.4897, abs=5 * profile.stderr[-1])
    times = mb.hitting_times(instance, chain, target=0.75, start=mb.Well(0.5), chains=6, max_steps=10**7, seed=seed)
    assert times.start.equilibrated
    assert times.censored.all()


def test_without_the_survey_the_same_profile_is_wrong(seed, no_enumeration, monkeypatch):
    monkeypatch.setattr(landmarks, "can_hide_states", lambda instance: False)
    profile = mb.free_energy(hidden_pair(200, 5, REFERENCE), mb.Metropolis(0.2), budget=3e8, seed=seed)
    assert profile.log_partition.value < -20


def test_observed_data_are_enumerated_whenever_the_budget_allows(seed):
    instance, chain = hidden_pair(60, 5, REFERENCE), mb.Metropolis(0.2)
    profile, solved = mb.free_energy(instance, chain, seed=seed), mb.exact(instance, chain)
    assert profile.method == "enumeration"
    assert not profile.stderr.any()
    np.testing.assert_allclose(profile.log_probs, solved.log_probs, atol=1e-9)
    assert (np.abs(profile.log_flows - solved.log_flows) < 5.5 * profile.flow_stderr + 2e-3).all()
    near = profile.reweight(0.21)
    assert (np.abs(near.log_probs - mb.exact(instance, near.chain).log_probs) < 5.5 * near.stderr + 2e-3).all()


def test_a_known_state_refutes_a_level_that_is_lighter_than_it():
    instance = hidden_pair(40, 5, REFERENCE)
    known = landmarks.find_landmarks(instance, 0.2, 1e9, Pool())
    solved = mb.exact(instance, mb.Metropolis(0.2))
    log_sums, stderr = solved.log_probs + solved.log_partition, np.full(5, 0.04)
    assert not trust.refutation(instance, 0.2, known, log_sums, stderr)
    assert "level 2" in trust.refutation(instance, 0.2, known, log_sums - 10 * (np.arange(5) == 2), stderr)


def test_a_trap_that_no_run_met_takes_away_the_upper_limit_of_the_mean(seed):
    times = mb.hitting_times(hidden_pair(400, 5, REFERENCE, False), mb.Metropolis(0.1), target=1, chains=32, seed=seed)
    assert not times.censored.any()
    assert times.mean().high == math.inf
    assert "deep state" in str(times)


def test_ordinary_correlated_data_get_every_answer(seed, request):
    instance, chain = correlated(seed), mb.Metropolis(1.0)
    truth, solved = mb.posterior_mean(instance), mb.exact(instance, chain)
    request.getfixturevalue("no_enumeration")
    posterior = mb.posterior_mean(instance, budget=4e9, seed=seed)
    assert (np.abs(posterior.mean - truth.mean) < 5 * posterior.stderr).all()
    assert posterior.stderr.max() < 0.05
    profile = mb.free_energy(instance, chain, accuracy=0.1, seed=seed)
    assert profile.reliable
    assert (np.abs(profile.log_probs - solved.log_probs) < 5.5 * profile.stderr + 2e-3).all()
    assert mb.hitting_times(instance, mb.Metropolis(0.15), target=0.75, seed=seed).mean().high < math.inf


@pytest.mark.slow
@pytest.mark.parametrize("kind", hiding.KINDS)
def test_nothing_is_sure_and_wrong_about_an_instance_that_hides_a_state(kind, seed):
    scores = hiding.scores(*hiding.KINDS[kind](np.random.default_rng(seed)), seed)
    assert max(score for score in scores.values() if score is not None) < 5.5
    assert scores["well"] is not None


def needle(members, weights):
    """Three sites are deep together, and nothing else shows it."""
    return weights[members].sum() - 30.0 * ((members // 3 == 7).sum() == 3)


def test_a_custom_energy_is_trusted_only_if_listed_or_vouched_for(seed):
    def profile(n, energy, **stated):
        instance = mb.CustomSupports(n, 4, energy, **stated).observe(np.zeros(n), hiding.indicator(n, range(5, 9)))
        return mb.free_energy(instance, mb.Metropolis(1.0), accuracy=0.2, budget=2e9, seed=seed)

    assert profile(30, needle).log_partition.value == pytest.approx(math.log(27) + 30, abs=1e-6)
    assert "needles=False" in profile(600, needle).reason
    vouched = profile(600, lambda members, weights: weights[members].sum(), needles=False)
    assert vouched.reliable
    assert vouched.log_partition.value == pytest.approx(math.log(math.comb(600, 4)), abs=5 * vouched.stderr[-1])


def pair_energy(members, table):
    return table[members[0], members[0]] * 0.0 - (members < 3).sum()


@pytest.mark.parametrize(("cost", "censored"), [(None, False), (1e6, True)])
def test_a_guessed_price_censors_no_run_within_a_few_sweeps(cost, censored, seed):
    # The function reads one entry of a table that a guess takes it to read much of.
    instance = mb.CustomSupports(40, 3, pair_energy, cost=cost).observe(np.zeros((40, 10**5)), np.arange(40) < 3)
    times = mb.hitting_times(instance, mb.Metropolis(4.0), target=2 / 3, budget=1e6, chains=16, seed=seed)
    assert (times.censored.mean() > 0.5) == censored
    assert (times.max_steps >= 4 * 3 * 37) != censored


@pytest.mark.parametrize(
    ("snr", "start", "mixed"), [(48, "uniform", False), (48, "planted", False), (5, "uniform", True)]
)
def test_a_trace_is_mixed_only_if_a_chain_from_elsewhere_joins_it(snr, start, mixed, seed):
    instance = mb.SparsePCA(3000, 14, snr * 1.25).draw(0)
    trace = mb.sample(instance, mb.Metropolis(1.5), steps=10**6, draws=4000, start=start, seed=seed)
    assert ("metastable" in str(trace)) != mixed
    assert (trace.summary().verdict == "mixed") == mixed
    assert (trace.summary()["energy"].verdict == "mixed") == mixed


def test_a_trace_on_observed_data_is_held_against_their_deepest_state(seed):
    trace = mb.sample(hidden_pair(400, 5), mb.Metropolis(0.12), steps=10**5, chains=2, seed=seed)
    assert "a deep state" in trace.contradiction


def test_chains_whose_means_tie_give_no_interval_of_zero_width():
    tied = mean_estimate(np.full(4, -1.7))
    assert (tied.low, tied.high) == (-math.inf, math.inf)
    for index in range(30):
        instance, chain = mb.RademacherTensor(6, 1.0, 2 + index % 3).draw(index), mb.Metropolis(1000)
        found = mb.sample(instance, chain, steps=400, seed=index, workers=1).average("energy")
        assert found.high - found.low > 1e-6


def test_levels_counted_from_another_state_still_weigh_the_planted_one(seed):
    model, chain = mb.SparsePCA(600, 10, 40.0), mb.Metropolis(1.5)
    options = {"instances": 1, "accuracy": 0.1, "seed": seed}
    planted, other = (
        mb.free_energy(model, chain, **options),
        mb.free_energy(model, chain, reference_beta=0.5, **options),
    )
    assert planted.log_partitions[0] > model.log_states + 6
    assert other.reliable
    assert other.log_partitions == pytest.approx(planted.log_partitions, abs=0.7)


def without_its_signal(model):
    """A drawn instance's data, with a reference that has nothing to do with the planted state."""
    drawn = model.draw(0)
    return drawn, model.observe(drawn.data, model.draw(1).signal)


def test_a_planted_state_that_no_entry_points_to_is_hunted_down():
    drawn, observed = without_its_signal(mb.SparsePCA(1500, 25, 32.0))
    known = landmarks.find_landmarks(observed, 5.0, 5e9, Pool())
    assert not known.doubt
    assert known.energies.min() <= drawn.energy(drawn.signal) + 1e-6


def test_data_that_could_hide_a_planted_state_are_not_trusted(seed):
    _, observed = without_its_signal(mb.SparsePCA(200, 10, 9.0, 3))
    trace = mb.sample(observed, mb.Metropolis(6.0), steps=1, start=mb.Well(0.1), budget=1e8, seed=seed)
    assert "could hide a planted state" in trace.start.reason


def masked_pair(random):
    design, shared = random.standard_normal((100, 150)), random.standard_normal(100)
    response = design[:, -4:].sum(axis=1) + random.standard_normal(100)
    design[:, [-1, -2, 0, 1]] += np.outer(shared, [5, -5, 15, -15])
    return design, response, 4


def pair_beside_other_units(random):
    design, response, size = masked_pair(random)
    design[:, 2:6] *= 1000
    return design, response, size


def uphill_group(random):
    design, parts = random.standard_normal((100, 150)), random.standard_normal((100, 7))
    design[:, -7:] += 4 * (parts - parts.mean(axis=1, keepdims=True))
    return design, design[:, -7:].sum(axis=1) + random.standard_normal(100), 7


@pytest.mark.parametrize("build", [masked_pair, pair_beside_other_units, uphill_group])
def test_the_survey_finds_a_group_that_its_strongest_pairs_do_not_lead_to(build, seed):
    design, response, size = build(np.random.default_rng(seed))
    instance = mb.SparseRegression(150, size, 100, 1.0).observe((design, response))
    known = landmarks.find_landmarks(instance, 0.2, 5e9, Pool())
    assert known.guarded
    assert known.energies.min() == pytest.approx(instance.energy(np.arange(150) >= 150 - size))


def test_a_trace_is_not_mixed_while_the_survey_leaves_something_open(seed):
    instance = mb.CustomSupports(600, 4, needle).observe(np.random.default_rng(0).standard_normal(600) / 4)
    assert "needles=False" in mb.sample(instance, mb.Metropolis(1.0), steps=10**5, seed=seed).contradiction


def test_the_survey_keeps_to_its_allowance_where_no_descent_is_affordable():
    instance = noiseless(mb.SparsePCA(600, 60, 60.0))
    known = landmarks.find_landmarks(instance, 2.6, 1e8, Pool())
    assert not known.doubt
    assert known.work < 2e8
    assert known.energies.min() == pytest.approx(-60)
