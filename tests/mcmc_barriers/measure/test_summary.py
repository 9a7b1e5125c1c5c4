import math

import numpy as np
import pytest

import mcmc_barriers as mb

SPINS = mb.RademacherTensor(12, 1.0, 2)


def test_warm_chains_are_mixed_by_arvizs_own_figures(seed):
    import arviz

    trace = mb.sample(SPINS.draw(0), mb.Glauber(1.0), steps=400_000, draws=4000, seed=seed)
    summary, late = trace.summary(), trace.posterior.isel(draw=slice(2000, None))
    assert summary.verdict == "mixed"
    assert summary["energy"].r_hat == pytest.approx(float(arviz.rhat(late)["energy"]))
    assert summary["energy"].ess_bulk == pytest.approx(float(arviz.ess(late)["energy"]))


@pytest.mark.parametrize("start", ["planted", "uniform"])
@pytest.mark.parametrize("chains", [1, 4])
def test_frozen_chains_are_stuck_together_or_apart(start, chains):
    model = mb.RademacherTensor(30, 20.0 * (start == "planted"), 3)
    summary = mb.sample(
        model, mb.Metropolis(math.inf), steps=10**5, start=start, chains=chains, instances=2, seed=0
    ).summary()
    assert summary.verdict == "stuck"
    assert np.isnan([summary["energy"].r_hat, summary["overlap"].ess_bulk]).all()
    assert "unknown" in str(summary)


def test_chains_that_move_in_different_wells_are_not_mixed(seed):
    instance = mb.RademacherTensor(60, 14.0, 3).draw(0)
    start = np.array([instance.signal, instance.signal, -instance.signal, -instance.signal])
    trace = mb.sample(instance, mb.Metropolis(5.0), steps=3000, start=start, seed=seed)
    assert trace.summary().verdict in ("not mixed", "stuck")
    assert mb.sample(instance, mb.Metropolis(1.0), steps=3000, draws=4, seed=seed).summary().verdict == "too few draws"


def test_an_annealing_that_is_still_hot_is_not_mixed(seed):
    chain = mb.Annealing(mb.Metropolis(8.0), steps=10**8)
    summary = mb.sample(mb.SparsePCA(40, 5, 6.0).draw(1), chain, steps=400_000, seed=seed).summary()
    assert summary.verdict == "not mixed"
    assert "annealing lasts" in str(summary)


def test_an_average_allows_for_the_few_instances_that_stay_far_from_the_signal(seed):
    model, chain = mb.SparsePCA(30, 3, 6.5), mb.Metropolis(6.5)
    truth = np.mean(
        [np.exp(one.log_probs) @ one.overlaps for one in mb.exact(model, chain, instances=600, seed=0).each()]
    )
    traces = (mb.sample(model, chain, steps=20_000, chains=1, start="planted", seed=30 * seed + i) for i in range(30))
    assert sum((found := trace.average("overlap")).low <= truth <= found.high for trace in traces) >= 27
