import io
import os
import pickle
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcmc_barriers as mb
from chains.pool import Pool
from mcmc_barriers.measure.journal import Journal, keeping
from mcmc_barriers.measure.subjects import Ensemble
from mcmc_barriers.results.archive import pack

MODEL, CHAIN = mb.SparsePCA(30, 4, 5.0), mb.Metropolis(1.5)
COMMON = {"seed": 3, "workers": 1}
CALLS = {
    "exact": lambda **more: mb.exact(mb.SparsePCA(12, 3, 4.0), CHAIN, **{"instances": 6} | COMMON | more),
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
    assert partials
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
