import pickle

import numpy as np
import pytest
from hypothesis import given
from scipy import stats

import mcmc_barriers as mb
from tests import oracle, strategies
from tests.oracle import SIGNIFICANCE

PCA = mb.SparsePCA(6, 2, 1.0)


@pytest.mark.parametrize("row", oracle.reference("instances"), ids=oracle.label)
def test_reference_energies(row):
    instance = oracle.instance_of(row)
    assert instance.energy(row["signal"]) == pytest.approx(row["energy_of_signal"], rel=1e-12)
    assert instance.overlap(row["signal"]) == 1


@given(strategies.models(orders=(1, 2, 3, 4, 5)), strategies.seeds)
def test_energy_and_overlap_follow_their_formulas(model, seed):
    instance = model.draw(seed)
    truth = oracle.Enumeration(instance)
    for twin in instance, model.observe(instance.data, instance.signal), pickle.loads(pickle.dumps(instance)):
        np.testing.assert_allclose(twin.energy(truth.states), truth.energies, atol=1e-12)
        np.testing.assert_allclose(twin.overlap(truth.states), truth.overlaps, atol=1e-15)


@pytest.mark.parametrize(
    "model", [mb.SparsePCA(300, 40, 50.0), mb.RademacherTensor(30, 50.0, 3), mb.SparsePCA(12, 4, 9.0, 4)], ids=str
)
def test_data_are_the_spike_plus_independent_standard_noise(model, seed):
    instance = model.draw(seed)
    spike = unit = instance.signal / np.linalg.norm(instance.signal)
    for _ in range(model.order - 1):
        spike = np.multiply.outer(spike, unit)
    noise = instance.data - model.snr * spike
    assert stats.kstest(noise.ravel(), "norm").pvalue > SIGNIFICANCE
    upper = np.triu_indices(model.n, 1)
    assert stats.pearsonr(noise[upper].ravel(), noise.swapaxes(0, 1)[upper].ravel()).pvalue > SIGNIFICANCE
    assert abs((noise * spike).sum()) < 5


def test_noise_has_no_structure_across_indices(seed):
    data = mb.RademacherTensor(1000, 0.0, 2).draw(seed).data
    assert np.abs(np.linalg.eigvalsh((data + data.T) / np.sqrt(2000))).max() == pytest.approx(2, abs=0.06)


@pytest.mark.parametrize(
    "model",
    [
        mb.SparseSupport(4, 2, 0.0),
        mb.SparsePCA(4, 2, 0.0, 3),
        mb.RademacherTensor(3, 0.0, 2),
        mb.RademacherTensor(3, 0.0, 4),
    ],
    ids=str,
)
def test_energies_have_the_overlap_as_covariance_and_the_signal_is_uniform(model, seed):
    count, truth = 2000, oracle.Enumeration(model.draw(0))
    instances = [model.draw(seed * count + index) for index in range(count)]
    energies = np.array([instance.energy(truth.states) for instance in instances])
    expected = (truth.states @ truth.states.T / model.squared_norm) ** model.order
    np.testing.assert_allclose(energies.T @ energies / count, expected, atol=5 * np.sqrt(2 / count))
    assert oracle.fits(truth.counts(np.array([instance.signal for instance in instances])), np.ones(len(expected)))


def test_a_huge_instance_runs_without_its_data():
    instance = mb.SparsePCA(10**6, 8, 5.0, 3).draw(0)
    trace = mb.sample(instance, mb.Metropolis(1.0), steps=1000, chains=1, seed=0)
    assert trace.posterior.energy[0, -1] == pytest.approx(instance.energy(trace.final_state[0]))
    with pytest.raises(ValueError, match="GB of memory"):
        _ = instance.data


@pytest.mark.parametrize("model", [PCA, mb.RademacherTensor(6, 1.0, 2)], ids=str)
def test_triangular_data_give_the_same_energies(model):
    upper, states = np.triu(np.random.default_rng(0).standard_normal((6, 6))), oracle.all_states(model)
    for data in upper, upper.T, (upper + upper.T) / 2:
        np.testing.assert_allclose(
            model.observe(data).energy(states), [oracle.energy(upper, x) for x in states], atol=1e-13
        )


def test_observed_data_are_copied():
    data = np.ones((6, 6))
    instance = PCA.observe(data)
    data[:] = 0
    assert instance.energy([1, 1, 0, 0, 0, 0]) == pytest.approx(-2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mb.SparsePCA(5, 5, 1.0), "k must be less than n"),
        (lambda: mb.SparseSupport(5, 0, 1.0), "k must be at least 1"),
        (lambda: mb.SparsePCA(5.5, 2, 1.0), "n must be a whole number"),
        (lambda: mb.SparsePCA(10**9, 2, 1.0), "n must be at most"),
        (lambda: mb.SparsePCA(5, 2, -1.0), "snr must be at least 0"),
        (lambda: mb.SparsePCA(5, 2, 1.0, order=1), "SparseSupport"),
        (lambda: mb.RademacherTensor(5, "1"), "snr must be a number"),
        (lambda: mb.Metropolis(-1), "beta must be at least 0"),
        (lambda: mb.Glauber(float("nan")), "beta must be a number, not NaN"),
        (lambda: PCA.draw(-1), "seed"),
        (lambda: PCA.observe(np.zeros((6, 5))), r"data must have shape \(6, 6\)"),
        (lambda: PCA.observe([[1, 2], [3]]), "data must be a rectangular"),
        (lambda: PCA.observe(np.diag([0, np.nan, 0, 0, 0, 0])), r"entry \(1, 1\) is nan"),
        (lambda: PCA.observe(np.eye(6) * 1j), "real numbers"),
        (lambda: PCA.observe(np.eye(6), [1, 1, 1, 0, 0, 0]), "signal is outside the state space: it has 3 members"),
        (lambda: PCA.observe(np.eye(6)).overlap([1, 1, 0, 0, 0, 0]), "needs the planted state"),
        (lambda: PCA.draw(0).energy([1, -1, 0, 0, 0, 0]), "entries must be 0 or 1"),
        (lambda: PCA.draw(0).energy([1, 1]), "length n = 6"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
