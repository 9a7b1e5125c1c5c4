"""Verdicts and summaries must say no more than the runs show."""

import dataclasses

import matplotlib.pyplot as plt
import pytest

import mcmc_barriers as mb
from mcmc_barriers.studies.censored import early_chance
from mcmc_barriers.studies.verdicts import judge_barriers, judge_proposals

SMALL, CHAIN = mb.SparsePCA(60, 6, 8.0), mb.Metropolis(2.0)


def test_a_bound_that_is_attained_is_not_violated_by_chance(seed):
    model = mb.SparsePCA(40, 4, 1000.0)
    instance, bound = model.draw(0), mb.proposal_bound(model, CHAIN, target=1)
    runs = [mb.hitting_times(instance, CHAIN, target=1, seed=seed + index, workers=1) for index in range(600)]
    bands = [one.cdf_curve() for one in runs]
    unlucky = [one for one, band in zip(runs, bands, strict=True) if (band.low > bound.cdf(band.steps)).any()]
    assert judge_proposals(bound, unlucky[0]).verdict == "not enough data"
    false = mb.proposal_bound(mb.SparsePCA(80, 4, 1000.0), CHAIN, target=1)
    assert judge_proposals(false, runs[0]).verdict == "violated"


@pytest.mark.parametrize(("max_steps", "verdict"), [(2, "not enough data"), (5, "holds")])
def test_a_shortest_path_holds_only_for_runs_that_were_followed_so_far(max_steps, verdict):
    chain, start = mb.HeatBath(2.0), mb.AtOverlap(0)
    measured = mb.hitting_times(SMALL.draw(0), chain, target=1, start=start, max_steps=max_steps, seed=0)
    assert judge_proposals(mb.proposal_bound(SMALL, chain, target=1, start=start), measured).verdict == verdict


def test_the_summary_does_not_speak_for_bounds_that_are_unknown():
    report = mb.compare(SMALL.draw(0), CHAIN, target=0.6, budget=3e8, seed=0)
    assert "The flux bound comes nearest" in report.summary
    rows = *report.rows[:2], *judge_barriers("no profile", report.measured, 1), report.rows[-1]
    summary = dataclasses.replace(report, barriers=None, rows=rows).summary
    assert "The mass and flux bounds are unknown for want of a profile; apart from them, no bound" in summary
    assert "nats high, but that leaves out the noise's own traps" in summary


@pytest.mark.parametrize(
    ("chain", "well", "words"),
    [
        (CHAIN, None, "barrier on the way is"),
        (CHAIN, 0.7, "barrier between the smallest overlap and the target is"),
        (mb.Annealing(CHAIN, 100), None, "barrier on the way at the last β is"),
    ],
)
def test_the_summary_says_which_barrier_it_gives(chain, well, words):
    instance = mb.SparsePCA(200, 6, 14.0).draw(0)
    assert words in mb.compare(instance, chain, target=1, well=well, budget=1e8, seed=0).summary


def test_a_bound_that_does_not_apply_has_no_bar():
    report = mb.compare(SMALL.draw(0), mb.Metropolis(0.5), target=0.6, start="uniform", budget=1e8, seed=0)
    assert report.theory.uniform_start.log_median > 0
    ladder = report.plot().axes[3]
    assert len(ladder.patches) == 1
    assert "does not apply" in [note.get_text() for note in ladder.texts]
    plt.close()


def test_the_chance_by_splitting_is_for_a_time_in_which_signed_moves_could_arrive():
    model = mb.SparsePCA(60, 6, 1.0, signed=True)
    instance, bound = model.draw(0), mb.proposal_bound(model, CHAIN, target=1)
    measured = mb.hitting_times(instance, CHAIN, target=1, chains=8, max_steps=10**5, seed=0)
    found = early_chance(instance, measured, "uniform", bound, 1e6, 1, False)
    # The last site alone waits for one proposal in 2 k (n - k).
    assert found.steps > 10 * 2 * 6 * 54
