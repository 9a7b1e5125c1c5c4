import numpy as np
import pytest

import mcmc_barriers as mb
from mcmc_barriers.measure import wells
from mcmc_barriers.measure.budget import Allowance
from mcmc_barriers.measure.equilibrium import sampler
from tests.oracle import Enumeration, fits

WELLS = [
    (mb.SparsePCA(9, 3, 2.0), mb.Well(0.2)),
    (mb.SparsePCA(9, 6, 2.0, 3), mb.Well(0.4)),
    (mb.SparseSupport(9, 3, 1.0), mb.Well(0)),
    (mb.RademacherTensor(8, 2.0, 2), mb.Well(0)),
    (mb.RademacherTensor(7, 2.0, 3), mb.Well(0.1)),
    (mb.RademacherTensor(7, 2.0, 2), mb.AtOverlap(0.1, gibbs=True)),
    (mb.SparsePCA(9, 3, 2.0), mb.AtOverlap(0.4, gibbs=True)),
    pytest.param(mb.SparsePCA(6, 2, 2.0, signed=True, k_chain=3), mb.Well(0), marks=pytest.mark.slow),
    pytest.param(mb.SparsePCA(6, 3, 2.0, 3, signed=True), mb.AtOverlap(0.03, gibbs=True), marks=pytest.mark.slow),
]


@pytest.fixture
def method(request, monkeypatch):
    """Take away the ways of drawing from a well that come before this one."""
    if request.param != wells.EXACT:
        request.getfixturevalue("no_enumeration")
    monkeypatch.setattr(sampler, "COLD_SHARE", 0 if request.param == wells.TEMPERED else np.inf)
    return request.param


def drawn(instance, beta, start, chains, seed, share=1e11):
    from chains.pool import Pool
    from mcmc_barriers.measure.starts import Starter

    started = Starter(start, instance, mb.Metropolis(beta)).draw(instance, chains, seed, Pool(), Allowance(share, 1e10))
    return instance.model.expand(started.states), started.equilibration


def law(truth, beta, start):
    if isinstance(start, mb.Well):
        return truth.gibbs(beta, start.max_overlap)
    return truth.gibbs(beta * start.gibbs) * np.isclose(
        truth.overlaps, truth.overlaps[truth.overlaps >= start.overlap].min()
    )


@pytest.mark.parametrize("method", [wells.EXACT, wells.CONFINED, wells.TEMPERED], indirect=True)
@pytest.mark.parametrize(("model", "start"), WELLS, ids=str)
def test_each_way_draws_from_the_restricted_gibbs_measure(model, start, method, seed):
    instance = model.draw(0)
    states, outcome = drawn(instance, 2.0, start, 2000, seed)
    truth = Enumeration(instance)
    assert (outcome.method, outcome.problem) == (method, "")
    assert fits(truth.counts(states), law(truth, 2.0, start))


@pytest.mark.parametrize("method", [wells.CONFINED, wells.TEMPERED], indirect=True)
def test_a_broken_rule_misses_the_well(method, seed, overheated):
    instance = mb.SparsePCA(9, 3, 2.0).draw(0)
    truth = Enumeration(instance)
    assert not fits(truth.counts(drawn(instance, 3.0, mb.Well(0.2), 12000, seed)[0]), truth.gibbs(3.0, 0.2))


@pytest.mark.parametrize("method", [wells.CONFINED], indirect=True)
def test_a_well_too_cold_for_one_chain_is_tempered(method, seed):
    instance = mb.RademacherTensor(13, 1.0, 3).draw(1)
    states, outcome = drawn(instance, 14.0, mb.Well(0.1), 500, seed)
    truth = Enumeration(instance)
    assert (outcome.method, outcome.problem) == (wells.TEMPERED, "")
    assert np.sort(truth.gibbs(14.0, 0.1))[-2] > 0.02
    assert fits(truth.counts(states), truth.gibbs(14.0, 0.1))


@pytest.mark.parametrize("method", [wells.CONFINED, wells.TEMPERED], indirect=True)
def test_a_start_does_not_depend_on_the_number_of_chains(method):
    few, many = (drawn(mb.RademacherTensor(20, 2.0, 2).draw(0), 2.0, mb.Well(0), count, 0)[0] for count in (3, 40))
    np.testing.assert_array_equal(few, many[:3])


@pytest.mark.slow
def test_a_warm_well_that_is_costly_still_equilibrates(seed):
    instance = mb.RademacherTensor(100, 10.0).draw(0)
    assert mb.sample(
        instance, mb.Metropolis(3.0), steps=1, start=mb.Well(0.01), budget=4e8, seed=seed
    ).start.equilibrated


def test_a_well_too_costly_to_try_is_reported():
    trace = mb.sample(
        mb.SparsePCA(10**4, 300, 1.0, 3).draw(0), mb.Metropolis(1), steps=1, start=mb.Well(0.01), budget=1e6
    )
    assert "even a first pilot run" in trace.start.reason


def test_a_well_with_a_barrier_inside_is_drawn_from_its_far_side(seed):
    # Nearly all the mass lies at the top, which a chain from below would take forever to find.
    instance = mb.SparsePCA(2000, 20, 100.0).draw(0)
    trace = mb.sample(instance, mb.Metropolis(2.0), steps=1, start=mb.Well(0.95), budget=1e10, seed=seed)
    assert trace.start.equilibrated
    assert (trace.posterior.overlap > 0.7).all()


@pytest.mark.parametrize("start", ["uniform", mb.AtOverlap(0.3), mb.AtOverlap(-0.1)], ids=str)
@pytest.mark.parametrize(
    "model",
    [mb.SparsePCA(9, 4, 2.0), mb.SparsePCA(9, 6, 2.0), mb.RademacherTensor(7, 2.0, 2), mb.RademacherTensor(7, 2.0)],
    ids=str,
)
def test_uniform_starts(model, start, seed):
    instance = model.draw(0)
    truth = Enumeration(instance)
    expected = truth.gibbs(0) if start == "uniform" else law(truth, 5.0, start)
    assert fits(truth.counts(drawn(instance, 5.0, start, 20000, seed)[0]), expected)
