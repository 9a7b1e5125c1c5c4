"""The data of regressions and planted subgraphs."""

import math
import pickle

import numpy as np
import pytest
from scipy import sparse, stats

import mcmc_barriers as mb
from tests import oracle
from tests.oracle import SIGNIFICANCE

GRAPH, REGRESSION = mb.PlantedSubgraph(4, 2), mb.SparseRegression(3, 1, 2, 1.0)


@pytest.mark.parametrize("null", [False, True])
def test_a_regression_has_a_gaussian_design_and_noise(null, seed):
    instance = mb.SparseRegression(30, 4, 5003, 0.7).draw(seed, null=null)
    design, response = instance.data
    noise = response / math.sqrt(4.49) if null else (response - design @ instance.signal) / 0.7
    assert stats.kstest(design.ravel(), "norm").pvalue > SIGNIFICANCE
    assert stats.kstest(noise, "norm").pvalue > SIGNIFICANCE
    correlations = np.corrcoef(np.column_stack([design, noise]).T)[np.triu_indices(31, 1)]
    assert np.abs(correlations).max() * math.sqrt(5003) < 5.6
    assert (instance.signal is None) == null


@pytest.mark.parametrize("null", [False, True])
@pytest.mark.parametrize("p", [1.0, 0.6])
def test_a_graph_has_its_two_densities(p, null, seed):
    model = mb.PlantedSubgraph(333, 90, p, 0.3)
    edges, inside = model.draw(seed, null=null).data, np.outer(*[model.draw(seed).signal == 1] * 2)
    assert (edges == edges.T).all()
    assert not edges.diagonal().any()
    upper = np.triu(np.ones(edges.shape, bool), 1)
    for pairs, chance in (upper & inside, 0.3 if null else p), (upper & ~inside, 0.3):
        assert stats.binomtest(int(edges[pairs].sum()), int(pairs.sum()), chance).pvalue > SIGNIFICANCE
    centred = (edges - 0.3) * ~np.eye(333, dtype=bool)
    assert (np.linalg.eigvalsh(centred)[-1] < 2.2 * math.sqrt(333 * 0.21)) == null


def test_a_gaussian_null_is_the_noise_alone():
    planted, null = (mb.SparsePCA(6, 2, 4.0).draw(1, null=null) for null in (False, True))
    np.testing.assert_allclose(planted.data - null.data, 2 * np.outer(planted.signal, planted.signal), atol=1e-12)
    assert "null=True" in str(mb.sample(null, mb.Metropolis(1), steps=10))


@pytest.mark.parametrize(
    "model",
    [
        mb.SparseRegression(3000, 7, 33, 0.5),
        mb.SparseRegression(40, 7, 33, 1e-5),
        pytest.param(mb.SparseRegression(90, 7, 300, 2.0, k_chain=9), marks=pytest.mark.slow),
        mb.PlantedSubgraph(201, 30, 0.8, 0.2),
        pytest.param(mb.PlantedSubgraph(700, 300, 1.0, 0.9), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_energies_follow_their_formulas_along_a_run(model):
    drawn = model.draw(3)
    for instance in drawn, pickle.loads(pickle.dumps(model.observe(drawn.data, drawn.signal))):
        trace = mb.sample(instance, mb.Metropolis(0.02), steps=3000, chains=3, seed=0)
        expected = oracle.energies(model, drawn.data, trace.final_state)
        np.testing.assert_allclose(trace.posterior.energy[:, -1], expected, rtol=1e-8)
    # The lowest state is followed by the chain's own running energy.
    assert trace.best.energy <= trace.posterior.energy.min() + 1e-3
    assert trace.best.energy == pytest.approx(oracle.energies(model, drawn.data, trace.best.state[None])[0])


def test_a_tiny_residual_keeps_its_digits():
    instance = mb.SparseRegression(9, 3, 8, 1e-6).draw(0)
    expected = oracle.energies(instance.model, instance.data, instance.signal[None])[0]
    assert mb.exact(instance, mb.Metropolis(1)).lowest_energies[-1] == pytest.approx(expected, rel=1e-6)


def test_every_form_of_an_adjacency_matrix_is_the_same_graph():
    model = mb.PlantedSubgraph(70, 5)
    edges = model.draw(0).data
    for form in np.triu(edges), np.tril(edges) == 1, edges + np.eye(70), sparse.csr_array(edges):
        np.testing.assert_array_equal(model.observe(form).data, edges)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mb.PlantedSubgraph(9, 3, 0.2, 0.5), "p must be at least q"),
        (lambda: mb.PlantedSubgraph(10**6, 3), "n must be at most"),
        (lambda: mb.SparseRegression(9, 3, 5, 0), "sigma must be at least"),
        (lambda: mb.SparseRegression(10**7, 3, 10**7, 1).draw(0), "GB of memory"),
        (lambda: GRAPH.observe(2 * np.eye(4)), r"zeros and ones, but entry \(0, 0\) is 2"),
        (lambda: GRAPH.observe(np.roll(np.eye(4), 1, axis=0)), "symmetric or triangular"),
        (lambda: REGRESSION.observe(np.zeros((2, 3))), r"the pair \(X, y\)"),
        (lambda: REGRESSION.observe((np.zeros((3, 2)), np.zeros(2))), r"X must have shape \(2, 3\)"),
        (lambda: REGRESSION.observe((np.zeros((2, 3)), [0, np.inf])), "y must be finite"),
        (lambda: mb.annealed_potential(REGRESSION, 2.0), "only at beta = 1"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
