import math

import numpy as np
import pytest

import mcmc_barriers as mb

MODEL, CHAIN = mb.SparsePCA(40, 5, 6.0), mb.Metropolis(2.0)


def test_a_hit_is_the_first_step_of_the_trace_at_the_target():
    instance = MODEL.draw(0)
    result = mb.hitting_times(instance, CHAIN, target=0.5, chains=40, max_steps=500, seed=3)
    there = mb.sample(instance, CHAIN, steps=500, thin=1, chains=40, seed=3).posterior.overlap.values >= 0.5
    assert 0 < result.censored.sum() < 40
    np.testing.assert_array_equal(result.censored, ~there.any(axis=1))
    np.testing.assert_array_equal(result.steps, np.where(result.censored, 500, there.argmax(axis=1) + 1))


def test_a_start_at_the_target_takes_no_steps():
    instance = MODEL.draw(0)
    for goal in {"target": 1}, {"target_energy": instance.energy(instance.signal)}:
        result = mb.hitting_times(instance, CHAIN, start="planted", **goal)
        assert not result.steps.any()
        assert not result.censored.any()
        assert (result.median().value, result.mean().value, result.cdf(0).value) == (0, 0, 1)


def test_a_budget_gives_the_same_runs_as_the_horizon_it_chose():
    options = {"target": 1, "instances": 6, "seed": 1}
    staged = mb.hitting_times(mb.SparsePCA(60, 7, 4.0), CHAIN, budget=3e8, workers=2, **options)
    direct = mb.hitting_times(mb.SparsePCA(60, 7, 4.0), CHAIN, max_steps=staged.max_steps, workers=1, **options)
    assert staged.steps.shape == (6, 4)
    assert 0 < staged.censored.sum() < 24
    assert 0.7 < staged.work / 3e8 < 1.2
    np.testing.assert_array_equal(staged.steps, direct.steps)
    assert "would follow the censored runs" in str(staged).replace("\n  ", " ")


def test_the_default_plan_does_not_depend_on_the_workers():
    one, three = (
        mb.hitting_times(MODEL, CHAIN, target=0.5, start=mb.Well(0.05), budget=1e9, seed=0, workers=workers)
        for workers in (1, 3)
    )
    assert one.to_dict() == three.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of target and target_energy"),
        ({"target": 0.5, "target_energy": -1}, "exactly one"),
        ({"target": 1.01}, "target must be at most 1"),
        ({"target": math.nan}, "target must be a number"),
        ({"target": 0.3, "start": mb.Well(0.4)}, "well reaches the target"),
        ({"target": 0.5, "max_steps": 2**63}, "max_steps must be at most"),
        ({"target": 0.5, "chains": 10**8, "instances": 10**4}, "GB of memory"),
        ({"target": 0.5, "budget": 0}, "budget"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mb.hitting_times(MODEL, CHAIN, **options)


@pytest.mark.slow
def test_runs_towards_another_reference_are_not_resumed():
    model, chain = mb.SparsePCA(6, 2, 1.0), mb.Metropolis(1.0)
    one, other = (model.observe(np.eye(6), np.roll([1, 1, 0, 0, 0, 0], shift)) for shift in (0, 3))
    earlier = mb.hitting_times(one, chain, target=1, max_steps=5, seed=0)
    with pytest.raises(ValueError, match="another reference state"):
        mb.hitting_times(other, chain, target=1, max_steps=50, resume=earlier)


@pytest.mark.slow
def test_a_mean_that_a_rare_trap_carries_has_no_upper_limit(seed):
    instance = mb.SparsePCA(100, 8, 25.0).draw(6)
    few, many = (mb.hitting_times(instance, mb.Metropolis(25.0), target=1, chains=n, seed=seed) for n in (64, 40_000))
    assert many.mean().low > 1.5 * few.median().high
    assert few.mean().high == np.inf
    assert mb.hitting_times(instance, mb.Metropolis(5.0), target=1, chains=64, seed=seed).mean().high < np.inf
