import dataclasses

import numpy as np
import pytest

import mcmc_barriers as mb
from mcmc_barriers.studies.verdicts import judge

EXAMPLE = mb.SparsePCA(n=1000, k=16, snr=30.0)
SMALL, CHAIN = mb.SparsePCA(60, 6, 8.0), mb.Metropolis(2.0)


def test_the_example(seed):
    report = mb.compare(EXAMPLE, mb.Metropolis(beta=3.0), target=0.5, seed=seed)
    assert report.verdicts["FP bound"] == "vacuous"
    assert report.verdicts["symmetry bound"] == "holds"
    assert 45_000 < report.measured.median().value < 90_000
    assert "level 12" in str(report)


def test_the_example_in_the_frozen_phase(seed):
    report = mb.compare(EXAMPLE, mb.Metropolis(beta=30.0), target=0.5, budget=2e9, seed=seed)
    assert set(report.verdicts.values()) == {"start not equilibrated"}
    assert "start not equilibrated" in report.measured.median().note
    assert not report.measured.censored.all()


def test_bounds_on_drawn_noise_get_no_verdict_from_one_instance():
    drawn = SMALL.draw(0)
    for instance, why in (drawn, "average over the noise"), (SMALL.observe(drawn.data, drawn.signal), "observed data"):
        row = mb.compare(instance, CHAIN, target=0.6, chains=16, seed=0).rows[1]
        assert (row.bound, row.verdict) == ("symmetry bound", "does not apply")
        assert why in row.reason


def test_a_bound_too_small_to_test_needs_more_data():
    report = mb.compare(
        mb.SparseSupport(500, 100, 4.0), mb.Metropolis(1.0), target=0.7, well=0.5, instances=10, max_steps=1000, seed=0
    )
    assert report.verdicts["FP bound"] == report.verdicts["symmetry bound"] == "not enough data"


def test_a_false_bound_is_violated(seed):
    report = mb.compare(SMALL, CHAIN, target=0.6, instances=100, seed=seed)
    true = report.theory.symmetry
    false = dataclasses.replace(true, log_rates=true.log_rates - np.log(100))
    assert [judge(bound, report.measured).verdict for bound in (true, false)] == ["holds", "violated"]


@pytest.mark.parametrize(
    "model", [mb.SparseSupport(30, 6, 3.0), mb.RademacherTensor(16, 4.0, 3), mb.RademacherTensor(15, 3.0, 2)], ids=str
)
@pytest.mark.parametrize("rule", [mb.Metropolis, mb.Glauber])
def test_the_symmetry_bound_holds_on_other_models(model, rule, seed):
    report = mb.compare(model, rule(0.7), target=0.7, well=0.45, instances=150, seed=seed)
    assert report.verdicts["symmetry bound"] == "holds"
