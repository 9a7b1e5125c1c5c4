import dataclasses
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import mcmc_barriers as mb
from mcmc_barriers.studies.verdicts import judge, judge_barriers
from tests import oracle

EXAMPLE = mb.SparsePCA(n=1000, k=16, snr=30.0)
SMALL, CHAIN = mb.SparsePCA(60, 6, 8.0), mb.Metropolis(2.0)


@pytest.mark.slow
def test_the_example(seed):
    report = mb.compare(EXAMPLE, mb.Metropolis(beta=3.0), target=0.5, seed=seed)
    assert list(report.verdicts.values()) == ["vacuous", "holds", "holds", "holds"]
    assert report.barriers.flux.log_median > report.barriers.mass.log_median + 3
    assert report.theorem.held.high >= report.theorem.promised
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
        mb.SparseSupport(500, 100, 4.0),
        mb.Metropolis(1.0),
        target=0.7,
        well=0.5,
        instances=10,
        max_steps=1000,
        budget=1e9,
        seed=0,
    )
    assert report.verdicts["FP bound"] == report.verdicts["symmetry bound"] == "not enough data"


def test_a_false_bound_is_violated(seed):
    report = mb.compare(SMALL, CHAIN, target=0.6, instances=100, budget=1e9, seed=seed)
    true = report.theory.symmetry
    false = dataclasses.replace(true, log_rates=true.log_rates - np.log(100))
    assert [judge(bound, report.measured).verdict for bound in (true, false)] == ["holds", "violated"]
    flux = report.barriers.flux
    false = dataclasses.replace(report.barriers, flux=dataclasses.replace(flux, log_rates=flux.log_rates - np.log(100)))
    assert [row.verdict for row in judge_barriers(false, report.measured)] == ["holds", "violated"]


@pytest.mark.parametrize(
    "model", [mb.SparseSupport(30, 6, 3.0), mb.RademacherTensor(16, 4.0, 3), mb.RademacherTensor(15, 3.0, 2)], ids=str
)
@pytest.mark.parametrize("rule", [mb.Metropolis, mb.Glauber])
def test_the_symmetry_bound_holds_on_other_models(model, rule, seed):
    report = mb.compare(model, rule(0.7), target=0.7, well=0.45, instances=150, budget=2e9, seed=seed)
    assert report.verdicts["symmetry bound"] == "holds"
    assert "violated" not in report.verdicts.values()


@pytest.mark.parametrize("budget", [None, 1e9], ids=["exact", "sampled"])
def test_the_ladder_on_one_instance_against_enumeration(budget, seed):
    instance, chain = mb.RademacherTensor(13, 4.0, 3).draw(0), mb.Glauber(1.5)
    report = mb.compare(instance, chain, target=1, well=0.16, budget=budget, seed=seed)
    truth, barriers = oracle.Enumeration(instance), report.barriers
    levels, gibbs = truth.states @ instance.signal, truth.gibbs(chain.beta)
    well, flows = gibbs[np.abs(levels) <= 7].sum(), np.zeros(14)
    for site in range(13):
        flipped = np.arange(2**13) ^ 2 ** (12 - site)
        np.add.at(
            flows,
            (levels + 13) // 2,
            (levels[flipped] > levels) * gibbs * gibbs[flipped] / (gibbs + gibbs[flipped]) / 13,
        )
    expected = [min(gibbs[levels == level].sum() for level in (9, 11, 13)), flows[10:13].min()]
    assert barriers.exact == (budget is None)
    for bound, rate in zip((barriers.mass, barriers.flux), expected, strict=True):
        assert bound.log_rates[0] == pytest.approx(np.log(rate / well), abs=1e-9 + 5 * bound.stderr[0])
        assert report.verdicts[bound.name] == "holds"
    fp = report.theory.fp
    ratio = gibbs[(truth.overlaps > fp.delta + 1e-9) & (truth.overlaps <= (1 + fp.eps) * fp.delta)].sum()
    assert (report.theorem.log_ratio is None) == (ratio == 0)
    if barriers.exact:
        assert stats.ttest_1samp(report.measured.steps, report.times["exact mean"].value).pvalue > oracle.SIGNIFICANCE


def test_the_theorem_is_set_against_each_instance():
    model = mb.SparseSupport(16, 7, 1.0)
    report = mb.compare(model, mb.Metropolis(1.0), target=1, well=5 / 7, instances=6, seed=0)
    truths = [oracle.Enumeration(model.draw(one)) for one in report.measured.subject.instance_seeds]
    top = (1 + report.theory.fp.eps) * 5 / 7 + 1e-9
    masses = [[truth.gibbs(1.0)[truth.overlaps <= edge].sum() for edge in (5.5 / 7, top)] for truth in truths]
    ratios = np.log([outer / inner - 1 for inner, outer in masses])
    assert report.theorem.log_ratio.value == pytest.approx(ratios.mean())
    assert report.theorem.held.value == np.mean(ratios <= report.theory.fp.log_barrier)


def test_censored_runs_bring_a_rare_event_estimate(seed):
    row = oracle.reference("noiseless")[0]
    instance = oracle.noiseless(oracle.model_of(row))
    report = mb.compare(
        instance, mb.Metropolis(row["beta"]), target=row["target"], well=row["well"], max_steps=100, seed=seed
    )
    assert np.isnan(report.times["measured mean"].value)
    assert np.log(report.times["rare-event mean"].value) == pytest.approx(row["log_mean"], abs=5 * report.rare.stderr)
    assert "rare-event mean" in [label.get_text() for label in report.plot().axes[3].get_yticklabels()]
    plt.close()


def test_a_profile_estimate_past_the_range_of_a_float_is_a_lower_limit():
    report = mb.compare(mb.SparsePCA(12, 3, 3.0).draw(1), mb.Metropolis(1000.0), target=1, seed=0, budget=1e9)
    estimate = report.times["profile estimate"]
    assert math.isnan(estimate.value)
    assert 1e290 < estimate.low < estimate.high == math.inf
    assert "past the range of a float" in " ".join(str(report).split())
    report.plot()
