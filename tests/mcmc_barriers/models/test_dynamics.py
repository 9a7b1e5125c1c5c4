from dataclasses import dataclass

import numpy as np
import pytest

import mcmc_barriers as mb
from mcmc_barriers.models.dynamics import Chain, Rule, Sampler

INSTANCE = mb.SparsePCA(12, 3, 2.0).draw(0)


def test_a_chain_must_name_its_rule():
    with pytest.raises(TypeError, match="Nameless must name its rule"):
        type("Nameless", (Chain,), {})


@pytest.mark.parametrize("method", ["scaled", "log_acceptance", "log_acceptance_of_odds"])
def test_a_chain_cannot_accept_in_a_way_that_the_engine_would_ignore(method):
    with pytest.raises(TypeError, match=f"cannot override {method}"):
        type("Lazy", (mb.Metropolis,), {method: lambda self, change: change / 2})


@pytest.mark.parametrize("named", list(Rule))
def test_a_new_chain_runs_and_is_solved_by_the_rule_that_it_names(named):
    @dataclass(frozen=True)
    class New(Chain):
        beta: float
        radius: int = 1
        rule = named

    def outcome(chain):
        trace = mb.sample(INSTANCE, chain, steps=1000, seed=0, workers=1)
        return np.sum(trace.accepted), mb.exact(INSTANCE, chain).mean_hitting_time(1)

    known = {Rule.METROPOLIS: outcome(mb.Metropolis(1.0)), Rule.GLAUBER: outcome(mb.Glauber(1.0))}
    assert known[Rule.METROPOLIS][0] > known[Rule.GLAUBER][0]
    assert outcome(New(1.0)) == known[named]


def test_an_unknown_schedule_does_not_run_as_its_local_chain():
    @dataclass(frozen=True)
    class Cycling(Sampler):
        local = mb.Metropolis(1.0)

    with pytest.raises(TypeError, match="no schedule for Cycling"):
        mb.sample(INSTANCE, Cycling(), steps=10, seed=0, workers=1)
