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
