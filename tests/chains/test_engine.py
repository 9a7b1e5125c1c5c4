import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcmc_barriers as mb
from chains import engine as engine_module
from chains.couplings import TOLERANCE
from chains.driver import Runs
from chains.engine import Engine
from chains.pool import Pool
from chains.randomness import derive_key
from tests import oracle, strategies


def planted_runs(instance, chains=2, seed=0):
    states = instance.landscape.space.compact(np.tile(instance.signal, (chains, 1)))
    return Runs.start(derive_key(seed), states)


def expand(instance, state):
    return state if instance.model.spins else np.isin(np.arange(instance.model.n), state).astype(int)


def run(instance, beta, steps, glauber=False, **options):
    engine, runs = Engine(instance.landscape, beta, glauber, **options), planted_runs(instance)
    log = engine.new_log(steps, 2, ("tracked", "exact", "states"))
    engine.advance(runs, steps[-1], Pool(), log=log)
    return engine, runs, log


@given(strategies.models(orders=(1, 2, 3, 4, 5)), strategies.seeds, st.booleans())
def test_tracked_and_reported_energies_follow_the_formula(model, seed, observed):
    instance = model.draw(seed)
    if observed:
        instance = model.observe(instance.data, instance.signal)
    engine, _, log = run(instance, 0.5, np.cumsum([1] * 20 + [7] * 10))
    expected = [[oracle.energy(instance.data, expand(instance, state)) for state in chain] for chain in log.states]
    np.testing.assert_allclose(instance.landscape.energy(log.matches, log.exact), expected, atol=1e-12)
    np.testing.assert_allclose(instance.landscape.energy(log.matches, log.tracked / engine.scale), expected, atol=1e-2)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("observed", [False, True])
def test_stored_and_on_demand_couplings_give_the_same_chain(order, observed):
    model = mb.SparseSupport(21, 6, 2.0) if order == 1 else mb.SparsePCA(21, 6, 2.0, order)
    instance = model.draw(order)
    if observed:
        instance = model.observe(instance.data, instance.signal)
    fields, sums = (run(instance, 2.0, np.arange(1, 50) * 100, method=method)[2] for method in ("fields", "sums"))
    assert len(np.unique(fields.tracked)) > 20
    np.testing.assert_array_equal(fields.states, sums.states)
    np.testing.assert_array_equal(fields.tracked, sums.tracked)


@pytest.mark.parametrize(
    "model", [mb.SparsePCA(30, 5, 3.0), mb.RademacherTensor(20, 3.0, 2), mb.RademacherTensor(12, 3.0)], ids=str
)
def test_any_split_into_chunks_gives_the_same_run(model, monkeypatch):
    instance, steps = model.draw(1), np.arange(1, 101) * 37
    engine, whole, log = run(instance, 2.0, steps)
    pieces = planted_runs(instance)
    for until in (1, 2, 17, 256, 257, 1999, steps[-1]):
        engine.advance(pieces, until, Pool())
    np.testing.assert_equal(tuple(pieces), tuple(whole))
    monkeypatch.setattr(engine_module, "FIRST_CHUNK", 50.0)
    monkeypatch.setattr(engine_module, "CHUNK", 700.0)
    np.testing.assert_equal(tuple(run(instance, 2.0, steps)[2]), tuple(log))


@pytest.mark.parametrize("model", [mb.SparsePCA(50, 8, 1.0), mb.RademacherTensor(40, 1.0, 2)], ids=str)
def test_tracked_energy_has_no_drift_at_all(model):
    instance, steps = model.draw(2), 5 * 10**6
    engine, runs, log = run(instance, 1.0, [steps])
    fresh = engine.new_log([0], 2, ["tracked"])
    engine.advance(Runs.start(runs.key, runs.states), 0, Pool(), log=fresh)
    assert runs.accepted.min() > steps / 2
    np.testing.assert_array_equal(log.tracked, fresh.tracked)


@pytest.mark.parametrize("boundary", [2**31, 2**32, 2**53])
def test_counters_and_streams_pass_narrow_boundaries(boundary):
    instance = mb.RademacherTensor(30, 0.0, 2).draw(0)
    engine, late, early = Engine(instance.landscape, 0.0, False), planted_runs(instance), planted_runs(instance)
    late.clock[:] = late.accepted[:] = boundary - 500
    engine.advance(late, boundary, Pool())
    early.states[:] = late.states
    engine.advance(late, boundary + 501, Pool())
    engine.advance(early, 501, Pool())
    assert late.clock.tolist() == late.accepted.tolist() == late.last_move.tolist() == [boundary + 501] * 2
    assert (late.states != early.states).any()


def hard_data(kind):
    data = np.random.default_rng(0).standard_normal((150, 150))
    if kind == "outlier":
        data[3, 7] = 1e7
    if kind == "equal entries":
        data = np.full((150, 150), 0.3337)
        data[0, 1] = 1
    return data


@pytest.mark.parametrize("beta", [1.0, 10.0, 40.0, 300.0, 1e5])
@pytest.mark.parametrize("kind", ["drawn", "gaussian", "outlier", "equal entries"])
@pytest.mark.parametrize("model", [mb.SparsePCA(150, 12, 3.0), mb.RademacherTensor(150, 3.0, 2)], ids=str)
def test_rounding_error_stays_within_tolerance(model, kind, beta):
    instance = model.draw(0) if kind == "drawn" else model.observe(hard_data(kind), np.arange(150) < model.squared_norm)
    # Both ends of each of 300 moves, from a hot walk, read through the couplings chosen for beta.
    walk = run(instance, 0.0, np.arange(1, 302))[2].states[0]
    engine = Engine(instance.landscape, beta, False)
    log = engine.new_log([0], len(walk), ("tracked", "exact"))
    engine.advance(Runs.start(derive_key(0), walk), 0, Pool(), log=log)
    errors = np.diff(log.tracked[:, 0] / engine.scale - log.exact[:, 0]) * instance.landscape.unit
    assert beta * np.sqrt(np.mean(errors**2)) < TOLERANCE


def test_couplings_widen_only_as_needed():
    landscape = mb.SparsePCA(150, 12, 3.0).draw(0).landscape
    assert [Engine(landscape, beta, False).dtype for beta in (5.0, 100.0, np.inf)] == [np.int16, np.int32, np.int64]


def test_data_that_no_width_resolves_are_refused():
    data = hard_data("gaussian")
    data[0, 1] = 1e30
    with pytest.raises(ValueError, match="largest entry"):
        mb.sample(mb.SparsePCA(150, 12, 3.0).observe(data), mb.Metropolis(1.0), steps=10)
