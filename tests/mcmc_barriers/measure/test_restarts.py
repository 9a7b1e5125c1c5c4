import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcmc_barriers as mb
from mcmc_barriers.measure.restarts import best_restarts

STEPS = 3000


def exact_times(instance, chain):
    """The time to solution at each period from 1 to STEPS, straight from its definition."""
    periods = np.arange(1, STEPS + 1)
    chances = mb.exact(instance, chain).hitting_cdf(periods, 1)
    return periods * np.maximum(1, math.log(0.01) / np.log1p(-np.minimum(chances, 1 - 1e-12)))


def measured_and_exact(beta, seed):
    instance, chain = mb.RademacherTensor(10, 4.0, 2).draw(1), mb.Metropolis(beta)
    times = mb.hitting_times(instance, chain, target=1, chains=20_000, max_steps=STEPS, seed=seed)
    return times.time_to_solution(), exact_times(instance, chain)


@pytest.mark.parametrize("beta", [1.5, 30.0])
def test_hitting_times_give_the_exact_time_to_solution(beta, seed):
    found, exact = measured_and_exact(beta, seed)
    assert found.low <= exact[found.shortest - 1 : found.longest].min() <= found.high
    assert found.value == pytest.approx(exact[found.period - 1], rel=0.05)
    assert exact[found.period - 1] < 1.1 * exact.min()
    assert f"restarting every {found.period:,} steps" in str(found)


def test_a_broken_rule_misses_the_time_to_solution(seed, overheated):
    found, exact = measured_and_exact(1.5, seed)
    assert found.low > exact.min()


def test_runs_that_never_hit_give_only_a_lower_limit():
    times = mb.hitting_times(mb.SparsePCA(500, 10, 0.0), mb.Metropolis(1), target=1, instances=20, max_steps=100)
    found = times.time_to_solution()
    assert math.isnan(found.value)
    assert 100 < found.low < found.high == math.inf


@given(st.floats(-600, -1), st.integers(1, 10**12))
def test_a_known_chance_gives_the_formula(log_chance, period):
    logs = np.array([log_chance])
    found = best_restarts(np.array([period]), logs, logs, logs, False)
    assert found.value == pytest.approx(period * math.log(0.01) / math.log1p(-math.exp(log_chance)))
