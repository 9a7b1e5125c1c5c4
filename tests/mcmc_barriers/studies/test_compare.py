import dataclasses
import json
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import mcmc_barriers as mb
from chains.pool import Pool
from mcmc_barriers.cli.commands import cli
from mcmc_barriers.measure.equilibrium import listing
from mcmc_barriers.measure.subjects import Ensemble
from mcmc_barriers.studies import barriers as profiling
from mcmc_barriers.studies.barriers_result import Profile, summarise
from mcmc_barriers.studies.verdicts import judge, judge_barriers
from tests import oracle

EXAMPLE = mb.SparsePCA(n=1000, k=16, snr=30.0)
SMALL, CHAIN = mb.SparsePCA(60, 6, 8.0), mb.Metropolis(2.0)


@pytest.mark.slow
def test_the_example(seed):
    report = mb.compare(EXAMPLE, mb.Metropolis(beta=3.0), target=0.5, seed=seed)
    assert list(report.verdicts.values()) == ["vacuous", "holds", "vacuous", "holds", "holds"]
    assert min(report.barriers.flux.log_median, report.theory.symmetry.log_median) > math.log(20_000)
    assert report.theorem.held.high >= report.theorem.promised
    assert 45_000 < report.measured.median().value < 90_000
    assert "level 12" in str(report)


def test_the_example_in_the_frozen_phase(seed):
    report = mb.compare(EXAMPLE, mb.Metropolis(beta=30.0), target=0.5, start="well", budget=2e9, seed=seed)
    assert [row.verdict for row in report.rows[:4]] == ["start not equilibrated"] * 4
    assert "start not equilibrated" in report.measured.median().note
    assert not report.measured.censored.all()


@pytest.mark.parametrize(("beta", "why"), [(30.0, "still disagreed"), (math.inf, "infinite β")])
def test_a_well_that_cannot_be_drawn_gives_way_to_the_uniform_start(beta, why, seed):
    report = mb.compare(EXAMPLE, mb.Metropolis(beta), target=0.5, instances=8, budget=5e8, seed=seed)
    assert report.measured.start.description == "uniform"
    assert list(report.verdicts) == [bound.name for bound in report.bounds] == ["uniform-start bound", "proposal bound"]
    assert report.verdicts["uniform-start bound"] == "vacuous"
    assert why in report.start_reason
    assert "From a uniform start (the well could not be drawn)" in str(report).splitlines()[2]
    assert "not equilibrated" not in str(report)
    assert "annealed estimate" not in [label.get_text() for label in report.plot().axes[3].get_yticklabels()]
    plt.close()


def test_the_uniform_start_bound_holds_and_a_false_one_is_violated(seed):
    options = {"target": 0.75, "start": "uniform", "instances": 100, "max_steps": 10**6, "seed": seed}
    report = mb.compare(mb.SparseSupport(30, 4, 1.0), mb.Metropolis(0.3), **options)
    assert report.verdicts == {"uniform-start bound": "holds", "proposal bound": "holds"}
    assert "The uniform-start bound comes nearest" in report.summary
    assert f"within {report.measured.median().value:,.0f} steps" in report.summary
    true = report.theory.uniform_start
    assert judge(dataclasses.replace(true, log_rates=true.log_rates - 4), report.measured, 1).verdict == "violated"


def test_other_starts_get_the_proposal_bound_from_their_own_level():
    instance = SMALL.draw(0)
    state = instance.signal.copy()
    state[np.flatnonzero(instance.signal)[:4]], state[np.flatnonzero(instance.signal == 0)[:4]] = 0, 1
    for start in state, mb.AtOverlap(1 / 9):
        report = mb.compare(instance, CHAIN, target=0.6, start=start, chains=50, max_steps=10**9, seed=0)
        assert report.verdicts == {"proposal bound": "holds"}
        assert report.proposal.start_level == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "uniform", "well": 0.1}, "well is about a start in the well"),
        ({"start": "uniform", "D": 5}, "D is about a start in the well"),
        ({"start": mb.Well(0.1), "well": 0.1}, "only one of well and start"),
        ({"start": "cold"}, "start must be 'well', 'uniform'"),
        ({"eps": 0.7}, "eps must lie"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        mb.compare(SMALL, CHAIN, target=0.6, **options)


def test_one_drawn_instance_cannot_confirm_a_bound_on_the_average():
    report = mb.compare(mb.SparsePCA(30, 4, 5.0), mb.Metropolis(0), target=1, instances=1, budget=1e8, seed=0)
    assert report.verdicts["symmetry bound"] == "not enough data"


def test_a_given_degree_sets_the_well():
    report = mb.compare(SMALL.draw(0), CHAIN, target=1, D=6, eps=0.3, chains=8, max_steps=10**9, budget=1e7, seed=0)
    assert (report.theory.fp.D, report.theory.fp.eps) == (6, 0.3)
    assert report.measured.start.well == mb.Well(mb.overlap_threshold(SMALL, 6))


def test_following_the_runs_for_longer_never_weakens_a_verdict(seed):
    model, chain = mb.RademacherTensor(40, 2.0), mb.Glauber(1.0)
    theory = mb.bounds(model, chain, target=1, well=mb.fp_bound(model, chain).delta)
    # With so few instances the band is above 1/2, so a bound is confirmed only where it is well above that.
    short = mb.hitting_times(model, chain, target=1, instances=6, chains=1, max_steps=10, seed=seed)
    for bound in theory.fp, theory.symmetry:
        horizons = np.geomspace(10, 1e18, 40).astype(int)
        longer = [dataclasses.replace(short, max_steps=int(steps), steps=0 * short.steps + steps) for steps in horizons]
        held = [judge(bound, measured, 1).verdict == "holds" for measured in longer]
        assert held == sorted(held)
        assert (held[0], held[-1]) == (False, True)


def test_a_profile_needs_only_the_levels_from_the_well_to_the_target():
    instance, chain = mb.RademacherTensor(11, 3.0).draw(0), mb.Metropolis(1.0)
    theory, solved = mb.bounds(instance.model, chain, target=0.5, well=0.1), mb.exact(instance, chain)
    well, first = instance.model.levels.passage(0.1, 0.5)
    masses, flows = solved.log_probs[None].copy(), solved.log_pair_flows[None]
    whole = summarise(theory, {0: Profile(masses.copy(), flows, 0.0)})
    masses[:, : well[0]] = np.nan
    part = summarise(theory, {0: Profile(masses[:, : first + 1] + 7, flows[:, :first] + 7, 0.0)})
    unmeasured = summarise(theory, {0: Profile(masses[:, : first + 1], flows[:, :0], 0.0)})
    times = np.array([1, 3, 10, 30])
    assert first + 1 < len(solved.log_probs)
    np.testing.assert_allclose(part.flux.cdf(times), whole.flux.cdf(times))
    np.testing.assert_allclose(part.mass.cdf(times), whole.mass.cdf(times))
    assert whole.mass.log_median < unmeasured.flux.log_median < whole.flux.log_median


def test_bounds_from_the_first_instances_face_only_the_runs_on_those(seed):
    report = mb.compare(SMALL, CHAIN, target=0.6, instances=100, max_steps=10**9, budget=2e8, seed=seed)
    count = len(report.barriers.indices)
    assert 0 < count < 20
    steps = report.measured.steps.copy()
    steps[count:] = 1
    hasty = dataclasses.replace(report.measured, steps=steps)
    assert judge_barriers(report.barriers, hasty, 1) == judge_barriers(report.barriers, report.measured, 1)
    assert judge(report.theory.symmetry, hasty, 1).verdict == "violated"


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
    assert [judge(bound, report.measured, 1).verdict for bound in (true, false)] == ["holds", "violated"]
    flux = report.barriers.flux
    false = dataclasses.replace(report.barriers, flux=dataclasses.replace(flux, log_rates=flux.log_rates - np.log(100)))
    assert [row.verdict for row in judge_barriers(false, report.measured, 1)] == ["vacuous", "violated"]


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
    expected = [min(gibbs[levels == level].sum() for level in (9, 11, 13)), 1 / (1 / flows[10:13]).sum()]
    assert barriers.exact == (budget is None)
    for bound, rate in zip((barriers.mass, barriers.flux), expected, strict=True):
        assert bound.log_rates[0] == pytest.approx(np.log(rate / well), abs=1e-9 + 5 * bound.stderr[0])
    assert (report.verdicts["mass bound"], report.verdicts["flux bound"]) == ("vacuous", "holds")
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


def test_the_command_and_a_sweep_pass_on_the_start(tmp_path, capsys):
    line = "compare sparse-pca --n 30 --k 4 --snr 5 --beta 1.5 --target 1 --instances 5 --max-steps 1e9 --budget 1e6"
    for options, start in ("--start uniform", "uniform"), ("--start-overlap 0.25", "uniform at"), ("--D 5", "well"):
        cli([*line.split(), *options.split(), "--json"], standalone_mode=False)
        assert json.loads(capsys.readouterr().out)["measured"]["start"]["description"].startswith(start)
    study = {"measurement": "compare", "instances": 5, "model": {"name": "sparse-pca", "n": 30, "k": 4, "snr": 5}}
    options = {"target": 1, "max_steps": 10**5, "budget": 1e6}
    given = mb.sweep(study | {"chain": {"beta": 1.5}, "options": options | {"start": ["well", "uniform"]}}, tmp_path)
    left_open = mb.sweep(study | {"chain": {"beta": [1.5, math.inf]}, "options": options}, tmp_path)
    assert given.dataset["from_well"].values.tolist() == left_open.dataset["from_well"].values.tolist() == [1, 0]
    assert "from a uniform start" in left_open.dataset["note"].values[1]


def test_a_chance_from_splitting_is_told_and_drawn(seed):
    instance, chain = mb.SparsePCA(24, 4, 1.0).draw(0), mb.Metropolis(0.5)
    report = mb.compare(instance, chain, target=1, start="uniform", max_steps=20, chains=8, budget=100, seed=seed)
    found = mb.hitting_probability(instance, chain, target=1, steps=20, seed=seed)
    report = dataclasses.replace(report, probability=found)
    told = float(report.summary.split("within 20 steps is ")[1].split()[0])
    assert math.log(told / mb.exact(instance, chain).hitting_cdf(20, 1)) == pytest.approx(0, abs=5 * found.stderr)
    assert "Pr(τ ≤ 20) by splitting" in str(report)
    assert report.plot().axes[2].get_ylim()[0] < found.cdf_curve().value.min()
    plt.close()


@pytest.mark.parametrize(
    ("model", "chain"),
    [
        (mb.SparsePCA(16, 4, 2.0), mb.Metropolis(1.5, 2)),
        pytest.param(mb.SparsePCA(12, 4, 2.0, signed=True), mb.Metropolis(1.5), marks=pytest.mark.slow),
        pytest.param(mb.SparsePCA(16, 4, 2.0), mb.HeatBath(1.5), marks=pytest.mark.slow),
        pytest.param(mb.RademacherTensor(12, 2.0, 2), mb.Glauber(1.5, 2), marks=pytest.mark.slow),
    ],
    ids=str,
)
@pytest.mark.parametrize("listed", [True, False])
def test_the_sampled_flux_bound_is_the_exact_one_for_any_move(model, chain, listed, seed, monkeypatch):
    instance, theory = model.draw(0), mb.bounds(model, chain, target=1, well=0.3)
    solved = mb.exact(instance, chain)
    exact = summarise(theory, {0: Profile(solved.log_probs[None], solved.log_pair_flows[None], 0.0)}).flux
    monkeypatch.setattr(profiling, "solving_work", lambda *_: math.inf)
    monkeypatch.setattr(listing, "DRAWING_PASSES", listing.DRAWING_PASSES if listed else math.inf)
    flux = profiling.measure_barriers(Ensemble(instance, None, 0, seed), theory, None, 4e9, Pool())[0].flux
    assert flux.stderr[0] < 0.1
    assert flux.log_rates[0] == pytest.approx(exact.log_rates[0], abs=5 * flux.stderr[0])
