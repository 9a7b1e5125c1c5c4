"""Annealing and parallel tempering, against products of transition matrices."""

import re

import numpy as np
import pytest

import mcmc_barriers as mb
from chains import engine as engine_module
from chains.driver import Schedule
from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Log, Runs
from mcmc_barriers.measure import engines
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.replicas import exchanges
from tests.oracle import Enumeration, fits, fits_times

PCA, SPINS = mb.SparsePCA(6, 2, 1.5).draw(1), mb.RademacherTensor(5, 1.0, 2).draw(1)


def annealing_is_exact(instance, seed):
    truth, chain = Enumeration(instance), mb.Annealing(mb.Metropolis(4.0), 13, betas=[0.0, 6.0, 1.0])
    arrived, law = truth.overlaps == 1, truth.gibbs(0)
    alive, cdf = law * ~arrived, []
    for beta in [*np.repeat(chain.betas, 4), *[4.0] * 8]:
        cdf.append(1 - alive.sum())
        matrix = truth.transitions(mb.Metropolis(beta))
        law, alive = law @ matrix, alive @ matrix * ~arrived
    times = mb.hitting_times(instance, chain, target=1, chains=100_000, max_steps=19, seed=seed)
    trace = mb.sample(instance, chain, steps=20, draws=1, chains=20_000, seed=seed)
    return fits_times(times, np.array(cdf)) and fits(truth.counts(trace.final_state), law)


@pytest.mark.parametrize("patience", [None, 0, 2])
@pytest.mark.parametrize("instance", [PCA, SPINS], ids=str)
def test_annealing_changes_temperature_at_the_right_steps(instance, patience, seed, force):
    force(method="fields", patience=patience)
    assert annealing_is_exact(instance, seed)


def test_broken_annealing_does_not(seed, overheated):
    assert not annealing_is_exact(SPINS, seed)


def test_the_default_schedule_rises_evenly():
    chain = mb.Annealing(mb.Glauber(2.0), 1000)
    assert (chain.hold, len(chain.stages), chain.stages[0], chain.stages[50], chain.stages[-1]) == (10, 101, 0, 1, 2)


def tempering_is_gibbs(instance, chain, seed):
    trace, truth = mb.sample(instance, chain, steps=4000, draws=1, chains=5000, seed=seed), Enumeration(instance)
    return fits(truth.counts(trace.final_state), truth.gibbs(chain.beta))


@pytest.mark.parametrize("beta", [0.5, 2, 6])
@pytest.mark.parametrize("rule", [mb.Metropolis, mb.HeatBath])
@pytest.mark.parametrize("instance", [PCA, SPINS], ids=str)
def test_the_coldest_replica_has_the_gibbs_law(instance, rule, beta, seed):
    assert tempering_is_gibbs(instance, mb.Tempering(rule(beta)), seed)


def test_broken_tempering_does_not(seed, overheated):
    assert not tempering_is_gibbs(SPINS, mb.Tempering(mb.Metropolis(2)), seed)


def test_tempering_counts_the_steps_of_all_replicas(seed, monkeypatch):
    monkeypatch.setattr(engines, "exchanging", lambda instance, replicas: Schedule(2, 10**9, replicas))
    truth, betas = Enumeration(PCA), (0.5, 5.0)
    hot, cold = (truth.transitions(mb.Metropolis(beta)) for beta in betas)
    short = np.outer(*[truth.overlaps < 1] * 2)
    trade = np.minimum(1, np.exp((betas[1] - betas[0]) * (truth.energies - truth.energies[:, None])))
    alive, cdf = np.diag(truth.gibbs(0)) * short, []
    for rounds in range(21):
        cdf += [1 - alive.sum()] * 2
        if rounds and rounds % 4 == 0:
            alive = alive * (1 - trade) + (alive * trade).T
        alive = hot.T @ alive @ cold * short
    times = mb.hitting_times(
        PCA, mb.Tempering(mb.Metropolis(5.0), betas), target=1, chains=200_000, max_steps=41, seed=seed
    )
    assert fits_times(times, np.array(cdf))


def test_the_ladder_tunes_itself_to_even_exchanges(seed):
    instance = mb.RademacherTensor(40, 0.0, 2).draw(0)
    trace = mb.sample(instance, mb.Tempering(mb.Metropolis(12.0)), steps=2e6, seed=seed)
    assert (trace.chain.betas[0], trace.chain.betas[-1]) == (0, 12)
    assert 0.35 < trace.exchanges.acceptance.min() < trace.exchanges.acceptance.max() < 0.8
    assert trace.exchanges.round_trips.min() > 5
    assert "round trips" in str(trace)
    sparse = mb.sample(instance, mb.Tempering(mb.Metropolis(12.0), [0.0]), steps=2e5, seed=seed)
    assert any("round trips" in warning for warning in sparse.warnings)


CHAINS = [
    mb.Metropolis(9.0),
    mb.Annealing(mb.Metropolis(12.0), 5000),
    mb.Tempering(mb.Metropolis(9.0)),
    mb.HeatBath(9.0),
]


@pytest.mark.parametrize("chain", CHAINS, ids=str)
def test_resumed_runs_equal_one_long_run(chain, tmp_path, monkeypatch):
    model, options = mb.SparsePCA(40, 6, 3.0), {"target": 1, "instances": 7, "chains": 3, "seed": 1}
    whole, part = mb.hitting_times(model, chain, max_steps=40_000, workers=1, **options), None
    assert 0 < whole.censored.mean() < 1
    monkeypatch.setattr(engine_module, "CHUNK", 3000.0)
    for limit in 1, 1000, 1001, 7777, 40_000:
        mb.hitting_times(model, chain, max_steps=limit, resume=part, workers=3, **options).save(tmp_path / str(limit))
        part = mb.load(tmp_path / str(limit))
    assert part.to_dict() == whole.to_dict()
    assert part.checkpoint.to_dict() == whole.checkpoint.to_dict()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": 0.2}, "another target"),
        ({"max_steps": 1}, "at least 5"),
        ({"seed": 3}, "seed"),
        ({"start": "planted"}, "another start"),
    ],
)
def test_a_different_call_cannot_resume(change, message):
    options = {"target": 1, "max_steps": 5, "seed": 0}
    with pytest.raises(ValueError, match=message):
        mb.hitting_times(PCA, CHAINS[0], resume=mb.hitting_times(PCA, CHAINS[0], **options), **options | change)


def test_round_trips_are_counted_from_the_hottest_rung_to_the_coldest_and_back():
    instance, rungs, turns = mb.SparsePCA(20, 4, 4.0).draw(0), 5, 300
    engine = engine_for(instance, mb.Tempering(mb.Metropolis(4.0), [0, 1, 2, 3]))
    runs = Runs.start(derive_key(0), np.tile(np.arange(4, dtype=np.int32), (rungs, 1)))
    log = Log.empty(instance.landscape.space, 1 + engine.schedule.turn * np.arange(1, turns), rungs, ["walkers"])
    engine.advance(runs, log.steps[-1], Pool(), log=log)
    ends = [np.flatnonzero((log.walkers[[0, -1]] == walker).T.ravel()) % 2 for walker in range(rungs)]
    expected = sum(len(re.findall("01+(?=0)", "".join(map(str, one)))) for one in ends)
    assert exchanges(runs.ladder, rungs, 0).round_trips.tolist() == [expected]
    assert expected > 5
