import math

import numpy as np
import pytest
from scipy import special

import mcmc_barriers as mb
from tests import oracle

pytestmark = pytest.mark.usefixtures("no_enumeration")

MODELS = [
    mb.SparsePCA(16, 4, 3.0),
    mb.SparsePCA(12, 8, 2.0, 3),
    mb.SparseSupport(14, 5, 2.0),
    *(mb.RademacherTensor(n, 2.0, order) for n, order in ((11, 2), (12, 2), (11, 3))),
]


def scores(profile, solved):
    errors = np.append(profile.log_probs - solved.log_probs, profile.log_flows - solved.log_flows)
    return errors / (np.append(profile.stderr, profile.flow_stderr) + 2e-3)


@pytest.mark.parametrize("chain", [mb.Metropolis(0), mb.Glauber(0.5), mb.Metropolis(2), mb.Glauber(12)], ids=str)
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_profiles_and_flows_match_enumeration(model, chain, seed):
    instance = model.draw(0)
    profile, solved = mb.free_energy(instance, chain, accuracy=0.05, seed=seed, workers=1), mb.exact(instance, chain)
    assert profile.reliable
    assert profile.stderr.max() <= 0.05
    assert np.isnan(profile.log_flows).mean() <= (0.5 if chain.beta > 2 else 0)
    assert np.nanmax(np.abs(scores(profile, solved))) < 5.5
    assert profile.log_partition.value == pytest.approx(solved.log_partition, abs=0.27)


def test_a_broken_rule_misses_the_profile(seed, overheated):
    instance, chain = MODELS[0].draw(0), mb.Metropolis(3)
    assert np.abs(scores(mb.free_energy(instance, chain, seed=seed), mb.exact(instance, chain))).max() > 5.5


@pytest.mark.parametrize(
    ("model", "beta"), [(mb.RademacherTensor(20, 3.0, 2), 2.0), (mb.SparsePCA(33, 6, 4.0), 8.0)], ids=str
)
@pytest.mark.slow
def test_error_bars_cover_on_a_million_states(model, beta, seed):
    instance, chain = model.draw(0), mb.Metropolis(beta)
    truth = mb.exact(instance, chain).log_probs
    profiles = [mb.free_energy(instance, chain, accuracy=0.15, seed=30 * seed + run, workers=1) for run in range(30)]
    z = np.array([(profile.log_probs - truth) / profile.stderr for profile in profiles])
    assert all(profile.reliable for profile in profiles)
    assert 0.6 < np.sqrt(np.mean(z**2)) < 1.5
    assert (np.abs(z) < 1.96).mean() > 0.82


def test_levels_whose_mass_is_e_to_the_minus_200(seed):
    model, beta = mb.SparsePCA(10**4, 40, 1.0), 0.0
    profile = mb.free_energy(model.draw(0), mb.Metropolis(beta), accuracy=0.15, seed=seed)
    expected = mb.overlap_law(model).log_probs
    assert expected[-1] < -200
    assert profile.reliable
    assert (np.abs(profile.log_probs - expected) < 5.5 * profile.stderr).all()


def test_reweighting_is_right_nearby_and_refused_far_away(seed):
    instance = mb.SparsePCA(24, 5, 3.0).draw(0)
    profile = mb.free_energy(instance, mb.Metropolis(2.0), seed=seed)
    near = profile.reweight(2.4)
    assert near.reliable
    assert np.abs(scores(near, mb.exact(instance, mb.Metropolis(2.4)))).max() < 5.5
    assert "too far" in profile.reweight(12).reason


def test_a_level_that_no_sample_reached_is_unknown():
    profile = mb.free_energy(mb.SparsePCA(2000, 200, 10.0).draw(0), mb.Metropolis(1), max_steps=10, seed=0)
    assert not profile.reliable
    assert np.isnan(profile.log_probs).any()
    assert not np.isinf(profile.log_probs).any()
    assert "unknown" in str(profile)


def test_frozen_noise_is_not_reliable(seed):
    profile = mb.free_energy(mb.SparsePCA(1000, 16, 18.0).draw(0), mb.Metropolis(30), budget=2e9, seed=seed)
    assert not profile.reliable
    assert "NOT RELIABLE" in str(profile)


def test_a_profile_does_not_depend_on_the_workers():
    one, three = (
        mb.free_energy(MODELS[0].draw(0), mb.Metropolis(6), accuracy=0.2, seed=0, workers=count) for count in (1, 3)
    )
    np.testing.assert_array_equal(one.log_probs, three.log_probs)


def test_the_quenched_potential_averages_the_instances(seed):
    model, chain = mb.SparsePCA(12, 4, 3.0), mb.Metropolis(2.0)
    sampled, solved = (measure(model, chain, instances=24, seed=seed) for measure in (mb.free_energy, mb.exact))
    potentials = []
    for instance_seed in solved.subject.instance_seeds:
        truth = oracle.Enumeration(model.draw(instance_seed))
        sums = [special.logsumexp(-2 * truth.energies[np.isclose(truth.overlaps, at)]) for at in solved.overlaps]
        potentials.append(np.array(sums) - math.log(495) - 2)
    np.testing.assert_allclose(solved.values, np.mean(potentials, axis=0), atol=1e-9)
    np.testing.assert_allclose(sampled.values, solved.values, atol=0.15)
    assert (solved.values < solved.annealed + 4 * solved.values_stderr).all()


def test_a_reference_at_the_bayes_beta_is_like_the_planted_state(seed):
    # Given the data, a posterior draw and the planted state have one law. A uniform draw does not.
    model, chain = mb.SparsePCA(10, 3, 2.5), mb.Metropolis(2.5)
    planted = mb.exact(model, chain, instances=400, seed=seed)
    posterior, uniform = (
        mb.free_energy(model, chain, instances=60, reference_beta=beta, seed=seed) for beta in (2.5, 0)
    )
    gaps = [
        np.abs(other.log_probs - planted.log_probs) / np.hypot(other.stderr, planted.stderr)
        for other in (posterior, uniform)
    ]
    assert gaps[0].max() < 4.5 < gaps[1].max()


@pytest.mark.parametrize(
    ("subject", "beta", "options", "message"),
    [
        (MODELS[0].draw(0), math.inf, {}, "beta must be finite"),
        (MODELS[0].draw(0), 1, {"accuracy": 0}, "accuracy"),
        (MODELS[0].draw(0), 1, {"reference_beta": 1}, "needs a model"),
        (MODELS[0].observe(np.eye(16)), 1, {}, "needs the planted state"),
        (mb.RademacherTensor(10**5, 1.0, 1), 1, {}, "limit is"),
        (MODELS[0], 1, {"budget": 100}, "budget must be at least"),
    ],
)
def test_bad_input_names_its_cause(subject, beta, options, message):
    with pytest.raises(ValueError, match=message):
        mb.free_energy(subject, mb.Metropolis(beta), **options)
