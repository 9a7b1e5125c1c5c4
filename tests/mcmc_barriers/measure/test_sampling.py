import math
import multiprocessing
import signal
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import mcmc_barriers as mb
from mcmc_barriers.measure import progress
from tests import oracle

PCA, SPINS = mb.SparsePCA(60, 6, 4.0), mb.RademacherTensor(24, 3.0, 2)
WARM = mb.Metropolis(2.0)


def energies(subject, **options):
    return mb.sample(subject, WARM, **({"steps": 50000, "draws": 20, "seed": 5} | options)).posterior.energy.values


@pytest.mark.parametrize("start", ["uniform", "planted", mb.Well(0.1)], ids=str)
@pytest.mark.parametrize("model", [PCA, SPINS], ids=str)
def test_a_chain_depends_only_on_the_seed_and_its_index(model, start):
    instance = model.draw(0)
    four = energies(instance, chains=4, start=start, workers=1)
    assert len(np.unique(four, axis=0)) == 4
    np.testing.assert_array_equal(energies(instance, chains=7, start=start, workers=3)[:4], four)
    assert (energies(instance, chains=4, start=start, seed=6) != four).any()


def test_processes_give_the_same_chains():
    instance = PCA.draw(0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        trace = executor.submit(mb.sample, instance, WARM, steps=50000, draws=20, seed=5).result()
    np.testing.assert_array_equal(trace.posterior.energy.values, energies(instance))


def test_instances_of_a_model_can_be_rebuilt():
    trace = mb.sample(PCA, WARM, steps=1000, instances=3, chains=2, seed=1, workers=2)
    assert trace.posterior.energy.dims == ("chain", "draw", "instance")
    assert trace.posterior.equals(mb.sample(PCA, WARM, steps=1000, instances=3, chains=2, seed=1, workers=1).posterior)
    for index, instance_seed in enumerate(trace.subject.instance_seeds):
        instance, last = PCA.draw(instance_seed), trace.posterior.isel(instance=index, draw=-1)
        np.testing.assert_allclose(last.energy, [oracle.energy(instance.data, x) for x in trace.final_state[index]])
        np.testing.assert_allclose(last.overlap, (trace.final_state[index] @ instance.signal / 6) ** 2)


def test_global_random_state_is_neither_read_nor_changed():
    results = []
    for global_seed in 1, 2:
        np.random.seed(global_seed)  # noqa: NPY002
        before = np.random.get_state()  # noqa: NPY002
        results.append(energies(PCA.draw(0)))
        np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    np.testing.assert_array_equal(*results)


def test_a_fresh_seed_is_recorded():
    trace = mb.sample(PCA, WARM, steps=100)
    assert trace.posterior.equals(mb.sample(PCA, WARM, steps=100, seed=trace.seed).posterior)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"thin": 300}, [300, 600, 900]),
        ({"draws": 4}, [250, 500, 750, 1000]),
        ({"draws": 4, "spacing": "log"}, [1, 10, 100, 1000]),
    ],
)
def test_draws_are_the_states_at_their_steps(options, expected):
    instance = SPINS.draw(0)
    every = mb.sample(instance, WARM, steps=1000, thin=1, seed=0).posterior
    some = mb.sample(instance, WARM, steps=1000, seed=0, **options).posterior
    assert some.step.values.tolist() == expected
    np.testing.assert_allclose(some.energy, every.energy[:, np.array(expected) - 1], atol=1e-13)


@pytest.mark.parametrize(("steps", "draws"), [(1, 1), (50, 1), (50, 50), (120, 100), (10**4, 500)])
def test_logarithmic_draws_are_distinct_and_end_at_the_last_step(steps, draws):
    at = mb.sample(SPINS.draw(0), WARM, steps=steps, draws=draws, spacing="log", seed=0).posterior.step.values
    assert (len(set(at)), at[-1]) == (draws, steps)
    assert (np.diff(at, prepend=0) > 0).all()


def test_arviz_reads_a_trace_and_its_file(tmp_path):
    trace = mb.sample(PCA.draw(0), WARM, steps=10**5, seed=0)
    trace.save(tmp_path / "trace.nc")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import arviz
    assert arviz.rhat(trace.posterior)["energy"] < 1.05
    assert arviz.ess(trace.posterior)["overlap"] > 200
    np.testing.assert_array_equal(arviz.from_netcdf(tmp_path / "trace.nc").posterior["energy"], trace.posterior.energy)
    assert not trace.warnings


def test_a_hidden_period_is_reported():
    metropolis, glauber = (
        mb.sample(SPINS.draw(0), rule(0), steps=1000, thin=2, start="planted", seed=0)
        for rule in (mb.Metropolis, mb.Glauber)
    )
    assert (metropolis.periodic, glauber.periodic) == (True, False)
    assert "periodic" in str(metropolis)


@pytest.mark.parametrize("start", ["uniform", "planted"])
@pytest.mark.parametrize("beta", [1000, math.inf])
def test_frozen_chains_are_stuck_and_never_climb(beta, start):
    trace = mb.sample(
        mb.SparsePCA(60, 6, 40.0 * (start == "planted")).draw(1), mb.Metropolis(beta), steps=10**5, start=start, seed=0
    )
    assert trace.stuck.all()
    assert "stuck" in str(trace)
    assert (np.diff(trace.posterior.energy) <= 1e-2 / beta + 1e-12).all()


@pytest.mark.slow
def test_chains_that_move_but_stay_apart_have_not_mixed():
    instance = mb.RademacherTensor(200, 55.0, 3).draw(0)
    trace = mb.sample(instance, mb.Metropolis(2.0), steps=4000, start=[instance.signal, -instance.signal], seed=0)
    assert not trace.stuck.any()
    assert "have not mixed" in str(trace)


def test_a_constant_shift_changes_nothing():
    drawn = PCA.draw(0)
    plain, shifted = (
        mb.sample(PCA.observe(drawn.data + shift, drawn.signal), WARM, steps=20000, seed=0).posterior
        for shift in (0, 1e6)
    )
    np.testing.assert_array_equal(shifted.overlap, plain.overlap)
    np.testing.assert_allclose(shifted.energy + 6e6, plain.energy, atol=1e-7)


def test_data_without_a_signal_have_only_energies():
    trace = mb.sample(PCA.observe(PCA.draw(0).data), WARM, steps=100, seed=0)
    assert list(trace.posterior) == ["energy"]


def test_memory_does_not_grow_with_the_run():
    instance = mb.SparsePCA(60, 6, 0.0).draw(0)

    def peak(max_steps):
        tracemalloc.start()
        result = mb.hitting_times(instance, mb.Metropolis(200.0), target=1, chains=1, max_steps=max_steps, seed=0)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert result.steps[0] == max_steps
        return most

    peak(10**9)
    assert peak(10**9) < peak(10**5) + 100_000


@pytest.mark.parametrize("workers", [1, 2])
def test_an_interrupt_stops_every_thread(workers):
    instance, before = SPINS.draw(0), set(threading.enumerate())
    mb.sample(instance, WARM, steps=1)
    threading.Timer(0.3, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        mb.sample(instance, WARM, steps=10**14, workers=workers)
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


@pytest.mark.parametrize("place", ["terminal", "notebook", "pipe"])
def test_progress_shows_where_someone_is_watching(place, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: place == "terminal")
    if place == "notebook":
        monkeypatch.setitem(progress.sys.modules, "ipykernel", time)
    mb.sample(SPINS.draw(0), WARM, steps=1000)
    assert ("sampling" in capsys.readouterr().err) == (place != "pipe")


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (PCA, {"steps": 10**10, "thin": 1}, r"draws would take .* GB"),
        (mb.RademacherTensor(10**5, 1.0, 3), {}, "GB of memory"),
        (mb.RademacherTensor(10**6, 1.0, 2), {}, r"couplings .* GB of memory"),
        (PCA, {"steps": 0}, "steps must be at least 1"),
        (PCA, {"thin": 11}, "thin must be at most 10"),
        (PCA, {"thin": 2, "draws": 2}, "leave out draws"),
        (PCA, {"spacing": "odd"}, "spacing"),
        (PCA, {"workers": 0}, "workers"),
        (PCA, {"start": "random"}, "start must be"),
        (PCA, {"start": 0.5}, "start must be"),
        (PCA, {"start": np.ones(60)}, "start is outside the state space"),
        (SPINS, {"start": np.ones((3, 24)), "chains": 2}, "start has 3 states"),
        (mb.RademacherTensor(5, 1.0), {"start": mb.Well(0)}, "is empty"),
        (PCA.draw(0), {"instances": 2}, "an instance was given"),
        ("sparse-pca", {}, "a model or an instance"),
    ],
)
def test_bad_input_names_its_cause(subject, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mb.sample(subject, WARM, **({"steps": 10} | options))
