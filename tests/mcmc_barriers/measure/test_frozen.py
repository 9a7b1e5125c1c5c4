"""Wells and profiles past the freezing of the noise, and starts that share the sampler's runs."""

import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcmc_barriers as mb
from mcmc_barriers.measure import starts, wells
from mcmc_barriers.measure.survival import HittingLaw
from tests import frozen
from tests.oracle import SIGNIFICANCE

SMALL = mb.SparsePCA(36, 5, 6.0), 11.0, 0.2


def test_a_frozen_well_matches_enumeration(seed):
    model, beta, well = SMALL
    assert frozen.well_p_value(model.draw(0), beta, well, seed) > SIGNIFICANCE


def test_a_broken_rule_misses_the_frozen_well(seed, overheated):
    model, _, well = SMALL
    assert frozen.well_p_value(model.draw(0), 6.0, well, seed, chains=2000) < SIGNIFICANCE


@pytest.mark.slow
def test_frozen_profiles_of_a_hundred_million_states_cover(seed):
    model, beta, _ = frozen.CASES[0]
    scores = np.abs(frozen.profile_scores(model.draw(0), beta, range(6 * seed, 6 * seed + 6)))
    assert scores.max() < 5.5
    assert (scores < 1.96).mean() > 0.7


@pytest.mark.slow
def test_compare_answers_from_the_well_at_the_bayes_beta(seed):
    report = mb.compare(mb.SparsePCA(300, 8, 9.0), mb.Metropolis(9.0), target=0.5, budget=1e10, seed=seed)
    assert report.measured.start.methods == ("tempering",)
    assert report.measured.start.equilibrated
    assert report.measured.subject.instances >= 8
    assert report.measured.median().value > math.exp(report.barriers.flux.log_median)
    assert {report.verdicts["mass bound"], report.verdicts["flux bound"]} <= {"holds", "vacuous"}
    assert report.work < 1.6e10


def test_a_well_out_of_reach_is_found_out_early_and_its_advice_works(seed):
    model, budget = mb.SparsePCA(1000, 16, 15.0), 4e9
    options = {"target": 0.5, "start": mb.Well(0.01), "max_steps": 10, "instances": 3, "budget": budget, "seed": seed}
    start = mb.hitting_times(model, mb.Metropolis(25.0), **options).start
    assert start.unequilibrated == 3
    assert start.well_work.sum() <= budget / 4 * 1.05
    beta, k = re.search(r"try β = ([\d.]+) or, at this β, about k = (\d+)", start.reason).groups()
    assert mb.SparsePCA(1000, int(k), 15.0).log_states < 56
    assert mb.hitting_times(model, mb.Metropolis(float(beta)), **options).start.equilibrated


@pytest.fixture
def costly_wells(monkeypatch):
    """Wells that claim the given work, by instance, and fail past their limit."""

    def claim(costs):
        def draw(*arguments):
            states, outcome = wells.draw_from_well(*arguments)
            cost = costs.pop(0) if len(costs) > 1 else costs[0]
            return states, outcome._replace(work=cost, problem="it was slow" * (cost > arguments[-1].limit))

        monkeypatch.setattr(starts, "draw_from_well", draw)
        return lambda **options: mb.hitting_times(
            mb.SparsePCA(12, 3, 2.0), mb.Metropolis(1.0), target=1, start=mb.Well(0.2), seed=0, workers=1, **options
        )

    return claim


def test_costly_wells_mean_fewer_instances_and_a_slow_one_is_kept(costly_wells):
    times = costly_wells([5e8] * 9 + [1.5e10, 5e8])()
    assert times.subject.instances == 20
    assert times.start.equilibrated
    assert times.start.well_work[9] == 1.5e10


def test_a_well_that_fails_is_not_dropped(costly_wells):
    times = costly_wells([5e8] * 9 + [1e11, 5e8])()
    assert (times.subject.instances, times.start.unequilibrated) == (20, 1)


def test_far_more_wells_than_the_budget_pays_for_are_not_begun(costly_wells):
    start = costly_wells([2e9])(instances=1000, max_steps=10).start
    assert "2e+12 units" in start.reason
    assert start.well_work.sum() == 8 * 2e9


def test_chains_that_share_a_run_count_as_one_unit(seed, no_enumeration, tmp_path):
    model, beta, well = SMALL
    options = {"target": 0.6, "start": mb.Well(well), "chains": 2001, "max_steps": 3000, "seed": seed}
    shared, apart = (
        mb.hitting_times(model.draw(0), mb.Metropolis(beta), budget=budget, **options) for budget in (1e8, 1e12)
    )
    assert 6 <= shared.start.shared_runs < 200
    assert not apart.start.shared_runs
    wide, narrow = shared.cdf(3000), apart.cdf(3000)
    assert wide.low <= narrow.value <= wide.high
    assert wide.high - wide.low > 2 * (narrow.high - narrow.low)
    shared.save(tmp_path / "shared.nc")
    assert mb.load(tmp_path / "shared.nc").cdf(3000) == wide


@given(st.lists(st.integers(0, 12), min_size=3, max_size=20), st.integers(2, 5), st.integers(0, 2))
def test_copies_of_a_run_add_nothing_to_its_interval(steps, copies, extra):
    alone = np.array(steps)
    copied = np.resize(alone, copies * len(alone) + extra)
    once = HittingLaw.of_chains(np.minimum(alone, 10), alone > 10, 10).cdf(5)
    often = HittingLaw.of_chains(np.minimum(copied, 10), copied > 10, 10, len(alone)).cdf(5)
    assert (often.low, often.high) == pytest.approx((once.low, once.high))
