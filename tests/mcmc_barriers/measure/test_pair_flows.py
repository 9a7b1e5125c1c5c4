import math

import numpy as np
import pytest

import mcmc_barriers as mb
from chains.pool import Pool
from mcmc_barriers.measure import pair_flows, trial_moves
from mcmc_barriers.measure.pair_flows import sample_pair_flows
from tests import oracle

RUNS, DRAWS = 32, 2000
CASES = [
    (mb.SparsePCA(11, 3, 2.0), mb.Metropolis(1.0, 3)),
    (mb.SparsePCA(11, 3, 2.0), mb.HeatBath(1.0)),
    (mb.SparsePCA(7, 3, 2.0, signed=True), mb.Glauber(1.0)),
    (mb.SparsePCA(7, 2, 2.0, 3, True, k_chain=3), mb.Metropolis(1.0, 2)),
    (mb.RademacherTensor(8, 2.0, 2), mb.Metropolis(1.0, 3)),
    (mb.SparseRegression(10, 3, 4, 2.0, k_chain=4), mb.Glauber(1.0, 2)),
    pytest.param(mb.SparsePCA(7, 3, 2.0, signed=True), mb.HeatBath(1.0), marks=pytest.mark.slow),
]


def scores(model, chain, seed, levels=None, allowance=math.inf):
    """Errors in standard errors against enumeration, from states that are uniform within each level; and the flows."""
    instance = model.draw(1)
    truth, solved = oracle.Enumeration(instance), mb.exact(instance, chain)
    ranks = np.unique(truth.overlaps.round(12), return_inverse=True)[1]
    log_probs = np.tile(solved.log_probs[:levels], (RUNS + 1, 1))
    chances = (ranks < log_probs.shape[1]) / np.bincount(ranks)[ranks]
    drawn = np.random.default_rng(seed).choice(len(ranks), (RUNS, DRAWS), p=chances / chances.sum())
    states = instance.landscape.space.compact(truth.states)[drawn]
    found = sample_pair_flows(
        instance, chain, states, -chain.beta * truth.energies[drawn], log_probs, allowance, seed, Pool()
    )
    assert found.work <= allowance
    errors = np.sqrt((RUNS - 1) * found.log_flows[1:].var(axis=0))
    return (found.log_flows[0] - solved.log_pair_flows[:levels]) / errors, errors


@pytest.mark.parametrize(("model", "chain"), CASES, ids=str)
def test_sampled_flows_match_enumeration(model, chain, seed):
    found, errors = scores(model, chain, seed)
    assert (errors[:-1, 0] < 0.2).all()
    assert chain.reach(model) == 1 or np.isfinite(errors[:, 1]).any()
    assert np.nanmax(np.abs(found)) < 6


def test_trials_without_their_weights_fail(seed, monkeypatch):
    def unweighted(*arguments):
        return trial_moves.trial_moves(*arguments)._replace(log_weights=0.0)

    monkeypatch.setattr(pair_flows, "trial_moves", unweighted)
    assert np.nanmax(np.abs(scores(mb.SparsePCA(30, 2, 1.0), mb.Metropolis(0.5, 2), seed)[0])) > 6


def test_flows_among_the_lowest_levels_alone(seed):
    found, errors = scores(mb.SparsePCA(12, 4, 2.0), mb.Metropolis(1.0, 2), seed, levels=3)
    assert np.isfinite(errors[:2, 0]).all()
    assert np.nanmax(np.abs(found)) < 6


@pytest.mark.parametrize("allowance", [0, 1e5])
def test_flows_that_the_allowance_does_not_pay_for_are_unknown(allowance):
    assert np.isnan(scores(*CASES[0], 0, allowance=allowance)[0]).all()
