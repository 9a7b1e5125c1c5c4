import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcmc_barriers as mb
from chains import engine as engine_module
from chains.couplings import TOLERANCE
from chains.engine import Engine
from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import JUMPS, Log, Runs
from chains.terms import list_terms
from tests import oracle, strategies


def planted_runs(instance, chains=2, seed=0):
    states = instance.landscape.space.compact(np.tile(instance.signal, (chains, 1)))
    return Runs.start(derive_key(seed), states)


def expand(instance, state):
    return state if instance.model.spins else np.isin(np.arange(instance.model.n), state).astype(int)


def run(instance, beta, steps, glauber=False, **options):
    engine, runs = Engine(instance.landscape, beta, glauber, **options), planted_runs(instance)
    log = Log.empty(instance.landscape.space, steps, 2, ("tracked", "states"))
    engine.advance(runs, steps[-1], Pool(), log=log)
    return engine, runs, log


@given(strategies.models(orders=(1, 2, 3, 4, 5)), strategies.seeds, st.booleans())
@pytest.mark.slow
def test_tracked_and_reported_energies_follow_the_formula(model, seed, observed):
    instance = model.draw(seed)
    if observed:
        instance = model.observe(instance.data, instance.signal)
    engine, _, log = run(instance, 0.5, np.cumsum([1] * 20 + [7] * 10))
    expected = [[oracle.energy(instance.data, expand(instance, state)) for state in chain] for chain in log.states]
    np.testing.assert_allclose(
        instance.landscape.energy(log.matches, instance.landscape.values(log.states)), expected, atol=1e-12
    )
    np.testing.assert_allclose(instance.landscape.energy(log.matches, log.tracked / engine.scale), expected, atol=1e-2)


def sparse(n, k, order):
    return mb.SparseSupport(n, k, 2.0) if order == 1 else mb.SparsePCA(n, k, 2.0, order)


@pytest.mark.parametrize(("order", "method"), [(1, "fields"), (2, "fields"), (2, "rows"), (3, "rows"), (4, "rows")])
@pytest.mark.parametrize("observed", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_energy_on_supports_gives_the_same_chain(order, method, observed):
    instance = sparse(25, 18 if order == 2 else 6, order).draw(order)
    if observed:
        instance = instance.model.observe(instance.data, instance.signal)
    other, sums = (
        run(instance, 2.0, np.arange(1, 50) * 100, method=name, patience=10**9)[2] for name in (method, "sums")
    )
    assert len(np.unique(sums.tracked)) > 20
    np.testing.assert_array_equal(other.states, sums.states)
    np.testing.assert_array_equal(other.tracked, sums.tracked)


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.slow
def test_fields_that_twins_share_give_the_same_chain_as_rows_for_each_sign(observed):
    instance = mb.SparsePCA(75, 6, 2.0, signed=True).draw(0)
    if observed:
        instance = instance.model.observe(instance.data, instance.signal)
    shared, apart = (run(instance, 4.0, np.arange(1, 50) * 100, method=name, patience=3) for name in ("fields", "rows"))
    assert shared[1].counts[:, JUMPS].min() > 50
    np.testing.assert_equal(tuple(shared[2]), tuple(apart[2]))


@pytest.mark.parametrize("patience", [3, 10**9])
@pytest.mark.parametrize(
    "model",
    [
        mb.SparsePCA(600, 20, 2.0),
        mb.SparsePCA(601, 20, 2.0, signed=True),
        mb.RademacherTensor(600, 2.0, 2),
        mb.RademacherTensor(131, 2.0, 3),
    ],
    ids=str,
)
@pytest.mark.slow
def test_high_bytes_with_corrections_decide_as_the_whole_couplings_do(model, patience):
    beta, steps = 20.0 / (model.order - 1) if model.spins else 3.0, np.arange(1, 5) * 25_000
    halves, whole = (run(model.draw(0), beta, steps, method=name, patience=patience)[2] for name in ("split", "fields"))
    np.testing.assert_array_equal(halves.states, whole.states)
    assert (halves.tracked != whole.tracked).any()


@pytest.mark.slow
@pytest.mark.parametrize("model", [mb.SparsePCA(600, 20, 2.0), mb.RademacherTensor(600, 2.0, 2)], ids=str)
def test_high_bytes_decide_several_moves_alike_too(model):
    halves, whole = (
        run(model.draw(0), 1 + 5 * model.spins, [10**5], method=name, radius=3)[2] for name in ("split", "fields")
    )
    np.testing.assert_array_equal(halves.states, whole.states)


@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.slow
def test_spins_with_unstored_couplings_give_the_same_chain(order):
    instance, steps = mb.RademacherTensor(19, 2.0, order).draw(0), np.arange(1, 30) * 200
    np.testing.assert_equal(*(tuple(run(instance, 3.0, steps, method=name)[2]) for name in ("unstored", "fields")))


def test_switching_energies_during_a_run_changes_nothing():
    instance, steps = mb.SparsePCA(200, 10, 0.0).draw(0), np.arange(1, 21) * 10**5
    (_, runs, log), (_, _, stored), (_, _, rows) = (
        run(instance, 18.0, steps, method=name) for name in (None, "fields", "rows")
    )
    assert runs.counts[:, JUMPS].min() > 10
    np.testing.assert_equal(tuple(log), tuple(stored))
    np.testing.assert_equal(tuple(log), tuple(rows))


@pytest.mark.parametrize(
    "model", [mb.SparsePCA(30, 5, 3.0), mb.RademacherTensor(20, 3.0, 2), mb.RademacherTensor(12, 3.0)], ids=str
)
@pytest.mark.parametrize("beta", [2.0, 14.0])
def test_any_split_into_chunks_gives_the_same_run(model, beta, monkeypatch):
    instance, steps = model.draw(1), np.arange(1, 101) * 937
    engine, whole, log = run(instance, beta, steps)
    assert whole.counts[:, JUMPS].any() == (beta > 2)
    pieces = planted_runs(instance)
    for until in (1, 2, 17, 256, 257, 1999, *range(2000, 90000, 777), steps[-1]):
        engine.advance(pieces, until, Pool())
    np.testing.assert_equal(tuple(pieces), tuple(whole))
    monkeypatch.setattr(engine_module, "FIRST_CHUNK", 50.0)
    monkeypatch.setattr(engine_module, "CHUNK", 700.0)
    np.testing.assert_equal(tuple(run(instance, beta, steps)[2]), tuple(log))


@pytest.mark.parametrize("model", [mb.SparsePCA(50, 8, 1.0), mb.RademacherTensor(40, 1.0, 2)], ids=str)
def test_tracked_energy_has_no_drift_at_all(model):
    instance, steps = model.draw(2), 5 * 10**6
    engine, runs, log = run(instance, 1.0, [steps])
    fresh = Log.empty(instance.landscape.space, [0], 2, ["tracked"])
    engine.advance(Runs.start(runs.key, runs.states), 0, Pool(), log=fresh)
    assert runs.accepted.min() > steps / 2
    np.testing.assert_array_equal(log.tracked, fresh.tracked)


def test_metropolis_at_beta_zero_accepts_every_one_of_many_proposals():
    steps = 10**8
    assert run(mb.RademacherTensor(10, 1.0, 1).draw(0), 0.0, [steps])[1].accepted.tolist() == [steps, steps]


@pytest.mark.parametrize("boundary", [2**31, 2**32, 2**53])
def test_counters_and_streams_pass_narrow_boundaries(boundary):
    instance = mb.RademacherTensor(30, 0.0, 2).draw(0)
    engine, late, early = Engine(instance.landscape, 0.0, False), planted_runs(instance), planted_runs(instance)
    late.clock[:] = late.last_move[:] = late.accepted[:] = boundary - 500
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
@pytest.mark.slow
def test_rounding_error_stays_within_tolerance(model, kind, beta):
    instance = model.draw(0) if kind == "drawn" else model.observe(hard_data(kind), np.arange(150) < model.squared_norm)
    # Both ends of each of 300 moves, from a hot walk, read through the couplings chosen for beta.
    walk = run(instance, 0.0, np.arange(1, 302))[2].states[0]
    engine = Engine(instance.landscape, beta, False)
    log = Log.empty(instance.landscape.space, [0], len(walk), ["tracked"])
    engine.advance(Runs.start(derive_key(0), walk), 0, Pool(), log=log)
    errors = (
        np.diff(log.tracked[:, 0] / engine.scale - instance.landscape.values(walk[:, None])[:, 0])
        * instance.landscape.unit
    )
    assert beta * np.sqrt(np.mean(errors**2)) < TOLERANCE


def test_couplings_widen_only_as_needed():
    landscape = mb.SparsePCA(150, 12, 3.0).draw(0).landscape
    assert [Engine(landscape, beta, False).dtype for beta in (5.0, 100.0, np.inf)] == [np.int16, np.int32, np.int64]


def test_data_that_no_width_resolves_are_refused():
    data = hard_data("gaussian")
    data[0, 1] = 1e30
    with pytest.raises(ValueError, match="largest entry"):
        mb.sample(mb.SparsePCA(150, 12, 3.0).observe(data), mb.Metropolis(1.0), steps=10)


def test_padding_terms_belong_to_no_slot():
    # One that followed a slot would carry its address out of the table, chain by chain.
    source = mb.SparsePCA(9, 3, 1.0, 3).draw(0).landscape.tensor.source
    terms = list_terms(source, 3, source.weights)
    assert not np.isin(terms.slots[:, terms.ends[-1] :], range(3)).any()
