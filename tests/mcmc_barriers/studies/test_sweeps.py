import errno
import math
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import mcmc_barriers as mb
from mcmc_barriers.studies.sweeps import cells, running

STUDY = """
measurement = "hitting_times"
instances = 3

[model]
name = "sparse-pca"
n = [20, 30]
k = 5
snr = 2

[chain]
beta = {from = 1, to = 3, count = 3}

[options]
target = 1
max_steps = 2e4
"""
LONG = STUDY.replace("instances = 3", "instances = 60").replace("2e4", "1e5")


def written(folder, text=STUDY):
    (path := folder / "study.toml").write_text(text)
    return path


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in [*folder.rglob("*.zip"), folder / "sweep.csv"]}


@pytest.fixture
def ran(monkeypatch):
    """The tasks that have run."""
    tasks = []
    monkeypatch.setattr(running, "run_cell", lambda task: tasks.append(task) or cells.run_cell(task))
    return tasks


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serial")
    mb.sweep(written(folder), folder, workers=1)
    return contents(folder)


def test_a_point_pools_what_the_library_gives(tmp_path):
    result = mb.sweep(written(tmp_path), tmp_path)
    point = result.dataset.sel(n=20, beta=2)
    each = [mb.load(tmp_path / point["cells"].item().format(index)) for index in range(3)]
    instance = mb.SparsePCA(20, 5, 2.0).draw(each[1].subject.instance_seeds[0])
    direct = mb.hitting_times(instance, mb.Metropolis(2), target=1, max_steps=20_000, chains=16, seed=each[1].seed)
    assert each[1].to_dict() == direct.to_dict()
    assert point["hit_share"] == np.mean([~one.censored for one in each])
    assert point["hit_share_low"] < point["hit_share"] < point["hit_share_high"]
    colder = mb.load(tmp_path / result.dataset.sel(n=20, beta=3)["cells"].item().format(1))
    assert colder.subject.instance_seeds == each[1].subject.instance_seeds != each[0].subject.instance_seeds
    table = pd.read_csv(tmp_path / "sweep.csv")
    assert table.query("n == 20 and beta == 2").hit_share.item() == pytest.approx(point["hit_share"].item())
    assert mb.load(tmp_path / "sweep.nc").dataset.identical(result.dataset)


def test_a_larger_study_reuses_finished_cells(tmp_path, ran):
    mb.sweep(written(tmp_path), tmp_path)
    larger = (
        STUDY.replace("count = 3", "count = 5")
        .replace("instances = 3", "instances = 4")
        .replace("[20, 30]", "[30, 20.0]\norder = 2")
    )
    for text, new in (STUDY.replace("max_steps", "Max-Steps"), 0), (larger, 40 - 18):
        ran.clear()
        mb.sweep(written(tmp_path, text), tmp_path)
        assert len(ran) == new


def test_checkpoints_and_longer_runs_change_nothing(tmp_path, serial, ran, monkeypatch):
    monkeypatch.setattr(cells, "CHECKPOINT_WORK", 3e6)
    mb.sweep(written(tmp_path, STUDY.replace("2e4", "777")), tmp_path)
    ran.clear()
    mb.sweep(written(tmp_path), tmp_path, workers=3)
    assert len(ran) > 18
    assert all(task.earlier for task in ran)
    assert serial.items() <= contents(tmp_path).items()
    assert not list(tmp_path.rglob("*.checkpoint"))


@pytest.mark.parametrize("chain", [{}, {"tempering": True}, {"anneal_steps": 30_000}], ids=str)
def test_a_trace_goes_on_from_its_checkpoint(chain, tmp_path, monkeypatch):
    study = {
        "measurement": "sample",
        "instances": 1,
        "model": {"name": "sparse-pca", "n": 20, "k": 5, "snr": 2},
        "chain": {"beta": 4} | chain,
        "options": {"steps": 60_000, "draws": 5, "well": 0.1},
    }

    def trace(folder):
        return mb.load(folder / mb.sweep(study, folder).dataset["cells"].item().format(0))

    def die_in_the_fourth_stage(task):
        resumed.append(task.earlier is not None)
        if len(resumed) == 4:
            raise KeyboardInterrupt
        return cells.run_cell(task)

    whole, resumed = trace(tmp_path / "whole"), []
    monkeypatch.setattr(cells, "CHECKPOINT_WORK", 3e5)
    monkeypatch.setattr(running, "run_cell", die_in_the_fourth_stage)
    with pytest.raises(KeyboardInterrupt):
        trace(tmp_path / "staged")
    assert mb.sweep_status(tmp_path / "staged").started == 1
    staged = trace(tmp_path / "staged")
    assert resumed.count(False) == 1
    xr.testing.assert_allclose(staged.posterior, whole.posterior, atol=1e-12, rtol=0)
    assert staged.to_dict() | {"posterior": 0, "mean_energy": 0} == whole.to_dict() | {"posterior": 0, "mean_energy": 0}


def test_a_damaged_cell_is_named_and_redone(tmp_path, serial, ran):
    mb.sweep(written(tmp_path), tmp_path)
    cut, changed = sorted(tmp_path.rglob("*.zip"))[:2]
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    changed.write_bytes(changed.read_bytes().replace(b"Metropolis", b"Metropolit"))
    status = mb.sweep_status(tmp_path)
    assert (status.done, status.left, status.damaged) == (16, 2, 2)
    assert any(cut.name in problem for problem in status.problems)
    with pytest.warns(UserWarning, match="is damaged"):
        mb.sweep(written(tmp_path), tmp_path)
    assert len(ran) == 20
    assert contents(tmp_path) == serial


def test_a_full_disk_loses_no_finished_cell(tmp_path, serial, monkeypatch):
    room, write = iter(range(8)), Path.write_bytes

    def fill_up(path, content):
        if next(room, None) is None:
            write(path, content[:99])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        with pytest.raises(OSError, match=r"No space left.*finished cells are kept"):
            mb.sweep(written(tmp_path), tmp_path)
    assert mb.sweep_status(tmp_path).done == 7
    mb.sweep(written(tmp_path), tmp_path)
    assert contents(tmp_path) == serial


def test_a_failing_cell_is_reported_and_the_rest_go_on(tmp_path):
    study = {
        "measurement": "exact",
        "instances": 2,
        "model": {"name": "RademacherTensor", "n": [6, 50], "snr": 1},
        "chain": {"beta": 1},
    }
    result, status = mb.sweep(study, tmp_path), mb.sweep_status(tmp_path)
    assert (result.failed, status.done, status.failed, status.left) == (2, 2, 2, 0)
    assert "limit for exact answers" in result.failures[0] == status.problems[0]
    assert np.isnan(result.dataset["energy"].values).tolist() == [False, True]


def test_two_sweeps_share_a_folder(tmp_path, serial):
    study = written(tmp_path)
    with ThreadPoolExecutor(2) as both:
        first, second = both.map(lambda _: mb.sweep(study, tmp_path), range(2))
    assert first.to_dict() == second.to_dict()
    assert contents(tmp_path) == serial


GAUSSIAN, REGRESSION = (
    {"name": "sparse-pca", "n": [10, 12], "k": [2, 3], "snr": 2},
    {"name": "sparse-regression", "n": [10, 12], "k": [2, 3], "samples": 4, "sigma": 1},
)


@pytest.mark.parametrize(
    ("measurement", "options", "figure"),
    [
        ("sample", {"steps": 1000, "start": ["uniform", "planted"]}, "overlap"),
        ("profile", {"accuracy": 0.2}, "barrier"),
        ("exact", {"target": 1, "gap": True, "well": 0.3}, "log_gap"),
        ("rare", {"target": 1}, "log_mean"),
        ("probability", {"target": 1, "steps": 20}, "log_probability"),
        ("compare", {"target": 1, "budget": 1e8}, "median"),
        ("search", {}, "energy"),
        ("mmse", {}, "mmse"),
        ("bounds", {"target": [0.4, 1]}, "log_annealed_time"),
        ("criteria", {"D": [2, 4, 6, 8]}, "log_ld"),
    ],
)
def test_every_measurement_runs_prints_and_plots(measurement, options, figure, tmp_path):
    study = {
        "measurement": measurement,
        "together": ["n", "k"],
        "model": REGRESSION if measurement == "mmse" else GAUSSIAN,
        "options": options,
    }
    study |= {} if measurement in ("search", "mmse", "criteria") else {"chain": {"bayes": 0.5}}
    study |= {} if measurement in ("bounds", "criteria") else {"instances": 2}
    result = mb.sweep(study, tmp_path)
    assert not result.failures
    assert np.isfinite(result.dataset[figure]).all()
    assert result.dataset["k"].sel(n=12) == 3
    assert "Sweep of" in str(result)
    for curves in True, False:
        result.plot(figure, curves=curves).canvas.draw()
    plt.close("all")


def field(members, weights):
    return weights[members].sum()


def test_a_custom_model_gets_new_cells_when_its_arguments_or_its_code_change(tmp_path):
    def energies(folder, unit):
        def build(n, k, snr):
            return mb.CustomSupports(n, k, field, simulate=lambda _, signal: -unit * snr * signal)

        study = {"measurement": "search", "instances": 2, "model": {"name": build, "n": 6, "k": 2, "snr": [1, 10]}}
        return mb.sweep(study, folder).dataset["energy"].values.tolist()

    assert energies(tmp_path, 1.0) == [-2, -20]
    assert energies(tmp_path, 3.0) == [-6, -60]
    assert energies(tmp_path, 1.0) == [-2, -20]
    assert len(list(tmp_path.glob("cells/*"))) == 4


def test_new_names_in_own_data_make_new_cells(tmp_path):
    study = written(tmp_path, 'measurement = "search"\n[model]\nname = "sparse-support"\ndata = "y.csv"\nk = 1')
    for names in "ab", "cd":
        (tmp_path / "y.csv").write_text(f"{names[0]},{names[1]}\n1,2\n")
        cell = mb.sweep(study, tmp_path / "out").dataset["cells"].item().format(0)
        assert mb.load(tmp_path / "out" / cell).best.names == (names[1],)


@pytest.mark.parametrize("name", ["cells.txt", "sweep.csv"])
def test_a_users_own_file_is_not_replaced(name, tmp_path):
    for one in {name, "cells.txt"}:
        (tmp_path / one).write_text("my notes")
    with pytest.raises(FileExistsError, match="not from a sweep"):
        mb.sweep(written(tmp_path), tmp_path)
    with pytest.raises(ValueError, match="not the folder of a sweep"):
        mb.sweep_status(tmp_path)
    assert (tmp_path / name).read_text() == "my notes"


def test_a_study_of_own_data_needs_no_disk_on_the_workers(tmp_path, ran):
    (tmp_path / "path.txt").write_text("a b\nb c\nc a\nc d\nd e\n")
    study = written(
        tmp_path, 'measurement = "search"\n[model]\nname = "planted-subgraph"\ndata = "path.txt"\nk = [3, 4]'
    )
    assert mb.sweep(study, tmp_path / "out").dataset["energy"].values.tolist() == [-3, -4]
    (tmp_path / "path.txt").write_text("a b\nb c\nc d\nd e\n")
    assert mb.sweep(study, tmp_path / "out").dataset["energy"].values.tolist() == [-2, -3]
    shutil.rmtree(tmp_path)
    assert cells.run_cell(ran[0]).finished


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_steps", "max_stpes", "options: unknown key 'max_stpes'; did you mean 'max_steps'"),
        ("[chain]", "[chian]", "unknown key 'chian'"),
        ("count", "cuont", "chain.beta: unknown key 'cuont'"),
        ("k = 5", "k = 5.5", "model.k: Input should be a valid integer"),
        ("k = 5", "k = [5, 25]", "at n = 20, k = 25, beta = 1.0: k must be less than n"),
        ("k = 5", "k = [5, 5]", "k has a value twice"),
        ("k = 5", "k = 5\nsigma = 1", "sparse-pca takes no sigma"),
        ("snr = 2", "", "sparse-pca needs snr"),
        ("target = 1", "target = 2", "target must be at most"),
        ("target = 1", "target = 1\nsteps = 5", "hitting_times takes no steps"),
        ("hitting_times", "hitting", "measurement must be one of"),
        ("instances = 3", "instances = 1e6\ntogether = ['n', 'beta']", "equally long"),
        ("count = 3", "count = 99999}\nradius = {from = 1, to = 99, count = 99", "the limit is 10,000,000"),
        ("2e4", "0", "options.max_steps: Input should be greater than 0"),
        ("2e4", "1e30", "options.max_steps: it must be at most"),
        ("target = 1", "target = 1\nwell = 1", "well reaches the target"),
        (", count = 3", "", "chain.beta.count: Field required"),
        ("instances = 3", "together = ['n', 'n']", "a key twice"),
        ("= 2e4", "2e4", "not valid TOML.*line 16"),
    ],
)
def test_a_study_is_checked_before_any_work(old, new, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        mb.sweep(written(tmp_path, STUDY.replace(old, new)), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_processes_give_the_same_bytes(tmp_path, serial):
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        mb.sweep(written(tmp_path), tmp_path, executor=executor)
    assert contents(tmp_path) == serial


@pytest.fixture(scope="module")
def long_serial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    mb.sweep(written(folder, LONG), folder, workers=1)
    return contents(folder)


def finished(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.zip")}


def wait_for(folder, count, process):
    deadline = time.monotonic() + 300
    while len(list(folder.rglob("*.zip"))) < count:
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.slow
def test_a_sweep_killed_at_twenty_moments(tmp_path, long_serial, seed):
    script = "import sys, mcmc_barriers as mb, mcmc_barriers.studies.sweeps.cells as cells\n"
    script += "cells.CHECKPOINT_WORK = 2e7; mb.sweep(*sys.argv[1:])"
    study, chance, kept = written(tmp_path, LONG), random.Random(seed), {}
    for _ in range(20):
        with subprocess.Popen([sys.executable, "-c", script, study, tmp_path]) as process:
            wait_for(tmp_path, len(kept) + chance.randint(1, 4), process)
            time.sleep(chance.uniform(0, 0.03))
            process.kill()
        assert kept.items() <= finished(tmp_path).items()
        kept = finished(tmp_path)
        assert mb.sweep_status(tmp_path).done == len(kept) < 360
    mb.sweep(study, tmp_path)
    assert kept.items() <= finished(tmp_path).items()
    assert contents(tmp_path) == long_serial


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker(tmp_path, long_serial):
    import psutil
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        command = ["sweep", written(tmp_path, LONG), "--out", tmp_path, "--scheduler", cluster.scheduler_address]
        with subprocess.Popen([sys.executable, "-m", "mcmc_barriers", *command]) as process:
            victim = next(iter(client.run(os.getpid).values()))
            wait_for(tmp_path, 30, process)
            psutil.Process(victim).kill()
            assert len(finished(tmp_path)) < 360
            assert process.wait(300) == 0
        pools = client.submit(lambda: (cells.run_cell, __import__("threadpoolctl").threadpool_info())[1]).result()
    assert contents(tmp_path) == long_serial
    assert max((pool["num_threads"] for pool in pools), default=math.inf) == 1


@pytest.mark.parametrize(
    ("chain", "together", "ticks"),
    [
        ({"rule": ["metropolis", "glauber"], "beta": [1, 2]}, ["rule", "beta"], ["glauber, 2", "metropolis, 1"]),
        ({"beta": [1, math.inf]}, [], ["1", "inf"]),
    ],
)
def test_a_curve_labels_infinite_values_and_keys_that_go_together(chain, together, ticks, tmp_path):
    model, options = {"name": "sparse-pca", "n": 20, "k": 3, "snr": 2}, {"steps": 100}
    study = {"measurement": "sample", "instances": 2, "together": together}
    figure = mb.sweep(study | {"model": model, "chain": chain, "options": options}, tmp_path).plot()
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ticks
    plt.close(figure)


@pytest.mark.slow
def test_a_sweep_stops_when_its_scheduler_dies_and_then_resumes(tmp_path):
    from distributed import Client, LocalCluster

    study = {
        "measurement": "hitting_times",
        "instances": 150,
        "model": {"name": "sparse-pca", "n": 30, "k": 4, "snr": 5},
        "chain": {"beta": 1.5},
        "options": {"target": 1, "max_steps": 1000},
    }
    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, timeout=1) as client:

        def close_the_scheduler():
            while not any(tmp_path.glob("cut/cells/*/*.zip")):
                time.sleep(0.01)
            cluster.sync(cluster.scheduler.close)

        threading.Thread(target=close_the_scheduler, daemon=True).start()
        with pytest.raises(OSError, match=r"the sweep stopped: its executor .* run it again"):
            mb.sweep(study, tmp_path / "cut", executor=client.get_executor(pure=False))
    status = mb.sweep_status(tmp_path / "cut")
    assert status.failed == 0
    assert 0 < status.done < 150
    assert mb.sweep(study, tmp_path / "cut").to_dict() == mb.sweep(study, tmp_path / "whole").to_dict()
