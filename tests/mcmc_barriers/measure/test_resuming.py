import io
import os
import pickle
import random
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcmc_barriers as mb
from chains.pool import Pool
from mcmc_barriers.measure import passages
from mcmc_barriers.measure.journal import Journal, keeping
from mcmc_barriers.measure.subjects import Ensemble
from mcmc_barriers.results.archive import pack

MODEL, CHAIN = mb.SparsePCA(30, 4, 5.0), mb.Metropolis(1.5)
COMMON = {"seed": 3, "workers": 1}
LARGER = mb.SparsePCA(60, 6, 4.0)


def calling(function, *positional, **keywords):
    return lambda **more: function(*positional, **keywords | COMMON | more)


CALLS = {
    "exact": calling(mb.exact, mb.SparsePCA(12, 3, 4.0), CHAIN, instances=6),
    "hit": calling(mb.hitting_times, MODEL, CHAIN, target=1, instances=8, max_steps=10**9),
    "hit on a budget": calling(mb.hitting_times, LARGER, CHAIN, target=1, instances=4, budget=1e8),
    "hit by tempering": calling(mb.hitting_times, MODEL, mb.Tempering(CHAIN), target=1, instances=5, max_steps=500),
    "sample": calling(mb.sample, MODEL, CHAIN, steps=2000, instances=5),
    "profile": calling(mb.free_energy, MODEL, CHAIN, instances=4, accuracy=0.5),
    "rare": calling(mb.rare_hitting_time, mb.SparsePCA(12, 3, 4.0), CHAIN, target=1, instances=4),
    "mmse": calling(mb.mmse, mb.SparseRegression(12, 3, 5, 1.0), instances=5),
    "compare": calling(mb.compare, mb.SparsePCA(14, 3, 4.0), CHAIN, target=1, instances=5, budget=1e9),
    "censored compare": calling(mb.compare, LARGER, CHAIN, target=1, instances=3, max_steps=300, budget=1e9),
    "chance": calling(mb.hitting_probability, MODEL, CHAIN, target=1, steps=100, instances=5, budget=1e9),
    "scan": calling(mb.scan, MODEL, betas=[1, 2], target=1, instances=3, budget=1e8),
}


def bits(result):
    return pack(result, {})


@pytest.fixture
def writes(monkeypatch):
    """The pieces of work that were done. A signal is sent after `writes.last` of them."""

    class Writes(list):
        last, signal = None, signal.SIGINT

    done, write = Writes(), Journal.write

    def counted(journal, stage, index, value):
        write(journal, stage, index, value)
        if stage >= 0:
            done.append((stage, index))
            if len(done) == done.last:
                signal.raise_signal(done.signal)

    monkeypatch.setattr(Journal, "write", counted)
    return done


def interrupt(call, writes, pieces, **more):
    writes.last = len(writes) + pieces
    with pytest.raises(mb.Interrupted) as caught:
        call(**more)
    return caught.value


@pytest.mark.parametrize("name", CALLS)
def test_a_run_that_is_interrupted_again_and_again_repeats_nothing_and_ends_with_the_same_bits(name, writes, tmp_path):
    path, result, partials = tmp_path / "run.journal", None, []
    while result is None:
        writes.last = len(writes) + 2 + len(writes) // 3
        try:
            result = CALLS[name](checkpoint=path)
        except mb.Interrupted as stop:
            if stop.partial:
                partials.append((str(stop.partial), str(mb.load(tmp_path / "run.partial.nc"))))
    assert partials or name == "scan"
    assert all(shown == saved and shown.startswith("PARTIAL") for shown, saved in partials)
    assert len(set(writes)) == len(writes)
    assert bits(result) == bits(CALLS[name]())
    assert not result.partial
    assert os.listdir(tmp_path) == ["run.journal"]


def test_sigterm_leaves_the_result_of_the_first_instances(writes, tmp_path):
    writes.signal = signal.SIGTERM
    stop = interrupt(CALLS["exact"], writes, 4, checkpoint=tmp_path / "run")
    assert stop.signal == signal.SIGTERM
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert "the first 4 of 6 instances (partial)" in str(stop.partial)
    assert stop.partial.stderr.tolist() == CALLS["exact"](instances=4).stderr.tolist()


def test_instances_that_finished_out_of_turn_are_left_out_of_a_partial_result():
    file, ensemble = io.BytesIO(), Ensemble(MODEL, 9, 0, 0)
    (journal := Journal(file)).begin("a call")
    for index in 0, 2, 1, 4, 7:
        journal.write(0, index, index**2)
    with keeping(Journal(file, reading=True)):
        assert ensemble.map(pytest.fail, Pool(), 0) == [0, 1, 4]
    assert (ensemble.subject.instances, ensemble.subject.planned) == (3, 9)


@given(st.integers(0, 400), st.booleans())
def test_a_journal_that_is_cut_or_damaged_anywhere_gives_no_wrong_value(place, cut):
    (journal := Journal(file := io.BytesIO())).begin("a call")
    ends = []
    for index in range(10):
        journal.write(0, index, index**2)
        ends.append(file.tell())
    content, place = bytearray(file.getvalue()), place if cut else max(place, 30)
    content[place:] = b"" if cut else bytes([content[place] ^ 1]) + content[place + 1 :]
    journal = Journal(io.BytesIO(content))
    found = [journal.read(0, index) for index in range(10) if journal.holds(0, index)]
    assert found == [index**2 for index, end in enumerate(ends) if end <= place]


def test_a_checkpoint_serves_only_its_own_call(writes, tmp_path):
    call, path = CALLS["exact"], tmp_path / "run"
    with pytest.raises(ValueError, match="instances must be"):
        call(checkpoint=path, instances=0)
    seed = interrupt(call, writes, 3, checkpoint=path, seed=None).partial.seed
    for name, value in ("instances", 7), ("seed", seed + 1):
        with pytest.raises(ValueError, match=f"a call with another {name}"):
            call(checkpoint=path, **{"seed": seed, name: value})
    assert bits(call(checkpoint=path, seed=None, instances=6.0, workers=2)) == bits(call(seed=seed))
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="is not a checkpoint"):
        call(checkpoint=notes)
    assert notes.read_text() == "mine"


def test_two_jobs_that_are_given_one_checkpoint_never_take_each_others_work(monkeypatch, tmp_path):
    call, path, begin = CALLS["hit"], tmp_path / "run", Journal.begin
    other = calling(mb.hitting_times, MODEL, mb.Metropolis(0.5), target=1, instances=8, max_steps=10**9)

    def overtaken(journal, about):
        begin(journal, about)
        monkeypatch.undo()
        other(checkpoint=path)

    monkeypatch.setattr(Journal, "begin", overtaken)
    assert bits(call(checkpoint=path)) == bits(call())
    assert bits(other(checkpoint=path)) == bits(other())
    with pytest.raises(ValueError, match="another chain"):
        call(checkpoint=path)


def test_a_checkpoint_tells_tables_of_starts_apart(tmp_path):
    starts = pd.DataFrame([np.roll(MODEL.draw(0).signal, shift) for shift in (1, 2)])
    call = calling(mb.hitting_times, MODEL.draw(0), CHAIN, target=1, max_steps=100, checkpoint=tmp_path / "run")
    call(start=starts)
    with pytest.raises(ValueError, match="another start"):
        call(start=starts[::-1])


def test_a_journal_builds_nothing_but_data():
    (journal := Journal(file := io.BytesIO())).begin("a call")
    journal.write(0, 0, pickle.loads)
    with pytest.raises(ValueError, match="not data"):
        Journal(file).read(0, 0)


def test_a_full_disk_does_not_stop_the_run(tmp_path):
    resource, expected = pytest.importorskip("resource"), bits(CALLS["exact"]())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1200, limits[1]))
    try:
        with pytest.warns(UserWarning, match="no more of it can be kept"):
            result = CALLS["exact"](checkpoint=tmp_path / "run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert bits(result) == expected == bits(CALLS["exact"](checkpoint=tmp_path / "run"))


def test_partial_hitting_times_are_of_the_first_instances_and_do_not_bound_the_mean(writes, tmp_path):
    call = calling(mb.hitting_times, MODEL, mb.Metropolis(0.2), target=0.5, max_steps=10**9)
    partial, first = interrupt(call, writes, 50, instances=60, checkpoint=tmp_path / "run").partial, call(instances=50)
    assert np.array_equal(partial.steps, first.steps)
    assert partial.median() == first.median()
    assert first.mean().high < partial.mean().high == np.inf


@pytest.mark.parametrize(("subject", "instances"), [(LARGER, 4), (LARGER.draw(0), None)])
@pytest.mark.parametrize("chain", [CHAIN, mb.Tempering(CHAIN)])
def test_long_runs_are_kept_on_their_way(subject, instances, chain, writes, monkeypatch, tmp_path):
    monkeypatch.setattr(passages, "STAGE_WORK", 1e6)
    monkeypatch.setattr(passages, "_STAGE_OVER_SETUP", 0)
    call = calling(mb.hitting_times, subject, chain, target=1, instances=instances, chains=4, max_steps=60_000)
    partial = interrupt(call, writes, 6 if instances else 3, checkpoint=tmp_path / "run").partial
    assert 0 < partial.max_steps < 60_000
    assert np.array_equal(partial.steps, call(max_steps=partial.max_steps).steps)
    assert bits(call(checkpoint=tmp_path / "run")) == bits(call())


def test_a_comparison_in_a_sweep_goes_on_from_its_journal(writes, monkeypatch, tmp_path):
    from mcmc_barriers.studies.sweeps import cells, folder

    study = {
        "measurement": "compare",
        "instances": 4,
        "model": {"name": "sparse-pca", "n": 14, "k": 3, "snr": 4},
        "chain": {"beta": 1.5},
        "options": {"target": 1, "budget": 1e9},
    }
    mb.sweep(study, tmp_path / "whole", workers=1)
    pieces, write = len(writes), folder.write

    def fail_later(path, content):
        write(path, content)
        if len(writes) == pieces + 6 and path.suffix == ".journal":
            raise OSError("the job ended")

    monkeypatch.setattr(cells, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(folder, "write", fail_later)
    with pytest.raises(OSError, match="the job ended"):
        mb.sweep(study, tmp_path / "cut", workers=1)
    assert mb.sweep_status(tmp_path / "cut").started == 1
    mb.sweep(study, tmp_path / "cut", workers=1)
    assert len(writes) == 2 * pieces
    (whole,), (cut,) = (tmp_path.glob(f"{name}/cells/*/*") for name in ("whole", "cut"))
    assert cut.read_bytes() == whole.read_bytes()


def test_an_instance_takes_little_more_memory_than_its_results():
    def peak(instances):
        tracemalloc.start()
        CALLS["hit"](instances=instances, max_steps=10)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(2)
    assert (peak(300) - peak(100)) / 200 < 2000


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "compare sparse-pca --n 40 --k 5 --snr 6 --beta 1.5 --target 0.6 --instances 150 --budget 3e9",
        "profile sparse-pca --n 40 --k 5 --snr 6 --beta 1.5 --instances 150 --accuracy 0.4",
    ],
    ids=["compare", "profile"],
)
def test_a_command_that_is_killed_at_ten_random_moments_ends_with_the_same_bits(line, seed, tmp_path):
    def start(name):
        command = [sys.executable, "-m", "mcmc_barriers", *line.split(), "--seed", "1", "--workers", "2", "--out", name]
        environment = os.environ | {"PYTHONPATH": str(Path(mb.__file__).parents[1])}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)

    def journal_size(name):
        return sum(path.stat().st_size for path in tmp_path.glob(f"{name}.journal"))

    chance, length = random.Random(seed), 0
    with start("whole") as whole:
        while not (tmp_path / "whole.nc").exists() and whole.poll() is None:
            with suppress(FileNotFoundError):
                length = max(length, journal_size("whole"))
            time.sleep(0.005)
        expected = whole.communicate()[0]
    # Each moment is a random share of the work, and falls wherever the threads then are.
    stops = [signal.SIGKILL] * 8 + [signal.SIGINT, signal.SIGTERM]
    for share, stop in zip(sorted(chance.uniform(0.05, 0.8) for _ in stops), stops, strict=True):
        goal = max(share * length, journal_size("cut") + 1)
        with start("cut") as cut:
            while journal_size("cut") < goal and cut.poll() is None:
                time.sleep(0.001)
            cut.send_signal(stop)
            printed = cut.communicate()[0]
        assert cut.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    assert printed.startswith("PARTIAL")
    assert printed == f"{mb.load(tmp_path / 'cut.partial.nc')}\n"
    with start("cut") as cut:
        assert cut.communicate()[0] == expected
    assert bits(mb.load(tmp_path / "cut.nc")) == bits(mb.load(tmp_path / "whole.nc"))
    assert sorted(path.name for path in tmp_path.glob("cut*")) == ["cut.nc", "cut.png"]
