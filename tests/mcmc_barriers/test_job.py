import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import mcmc_barriers as mb
from mcmc_barriers import job
from mcmc_barriers.measure.engines import engine_for

ROOT = Path(mb.__file__).parents[1]
MB = 10**6
SLURM_STEP = "system.slice/slurmstepd.scope/job_7/step_0/task_0"
GROUPS = {
    "container, v2": (
        "0::/",
        {
            "memory.max": 600 * MB,
            "memory.current": 300 * MB,
            "memory.stat": f"anon {100 * MB}\nactive_file {50 * MB}\ninactive_file {150 * MB}",
            "cpu.max": "250000 100000",
        },
    ),
    "Slurm, v2": (
        f"0::/{SLURM_STEP}",
        {
            f"{SLURM_STEP}/memory.max": "max",
            f"{SLURM_STEP}/memory.current": 100 * MB,
            f"{SLURM_STEP}/cpu.max": "max 100000",
            "system.slice/slurmstepd.scope/job_7/memory.max": 600 * MB,
            "system.slice/slurmstepd.scope/job_7/memory.current": 100 * MB,
            "system.slice/slurmstepd.scope/job_7/cpu.max": "300000 100000",
        },
    ),
    "container, v1": (
        "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/docker/abc",
        {
            "memory/memory.limit_in_bytes": 600 * MB,
            "memory/memory.usage_in_bytes": 400 * MB,
            "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {300 * MB}",
            "cpu,cpuacct/cpu.cfs_quota_us": 300000,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
        },
    ),
}


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A machine of 64 cores, whose control groups are in the folder that this gives."""
    monkeypatch.setattr(job, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(job, "_CGROUPS", tmp_path)
    monkeypatch.setattr(job, "_control_groups", job._control_groups.__wrapped__)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(64), raising=False)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    return tmp_path


def draw_a_gigabyte():
    return mb.SparseRegression(500_000, 5, 1000, 1.0).draw(0)


@pytest.mark.parametrize("kind", GROUPS)
def test_memory_and_cores_are_those_of_the_control_group(host, kind):
    assert job.cores() == 64
    membership, files = GROUPS[kind]
    for name, content in ({"membership": membership} | files).items():
        (host / name).parent.mkdir(parents=True, exist_ok=True)
        (host / name).write_text(f"{content}\n")
    assert (job.free_memory(), job.cores()) == (500 * MB, 3)
    with pytest.raises(ValueError, match=r"would take 1\.0\d GB of memory, and 0\.5 GB is available"):
        draw_a_gigabyte()


@pytest.mark.parametrize("memory", [{"SLURM_MEM_PER_NODE": "600"}, {"SLURM_MEM_PER_CPU": "150"}])
def test_memory_and_cores_are_those_that_slurm_granted(host, monkeypatch, memory):
    for name, value in (memory | {"SLURM_CPUS_ON_NODE": "4"}).items():
        monkeypatch.setenv(name, value)
    assert job.cores() == 4
    assert job.free_memory() == pytest.approx(max(0, 600 * 2**20 - psutil.Process().memory_info().rss), abs=5 * MB)
    with pytest.raises(ValueError, match=r"would take 1\.0\d GB"):
        draw_a_gigabyte()


@pytest.mark.slow
def test_a_dask_worker_refuses_what_its_nanny_would_kill_it_for():
    from distributed import Client

    model = mb.SparseRegression(500_000, 5, 1000, 1.0)
    with (
        Client(n_workers=1, threads_per_worker=1, memory_limit="600MB", dashboard_address=None) as client,
        pytest.raises(ValueError, match=r"would take 1\.0\d GB"),
    ):
        client.submit(model.draw, 0).result()


@pytest.mark.slow
def test_a_table_that_does_not_fit_is_left_out_and_changes_nothing(monkeypatch):
    def run():
        instance, chain = mb.SparsePCA(6000, 300, 1.0).draw(0), mb.Metropolis(20.0)
        trace = mb.sample(instance, chain, steps=3 * 10**6, chains=1, draws=10, seed=0, workers=1)
        return trace.final_compact, engine_for(instance, chain).most_bytes, len(instance.landscape._tables)

    states, most_bytes, tables = run()
    monkeypatch.setattr(job, "free_memory", lambda: most_bytes // 2)
    cramped_states, _, cramped_tables = run()
    assert (tables, cramped_tables) == (2, 1)
    assert np.array_equal(states, cramped_states)


def python(script, folder, **environment):
    done = subprocess.run(
        [sys.executable, *script],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "imports"),
    [
        ("chains.py", "import chains\nimport mcmc_barriers as mb"),
        ("chains/__init__.py", "import mcmc_barriers as mb\nimport chains"),
    ],
)
def test_a_users_own_module_named_chains_and_the_library_both_work(tmp_path, name, imports):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("print('mine')\nLENGTH = 100\n")
    call = "mb.sample(mb.SparsePCA(30, 4, 5.0).draw(0), mb.Metropolis(1.5), steps={}, seed=0).final_compact.tolist()"
    (tmp_path / "script.py").write_text(f"{imports}\nprint({call.format('chains.LENGTH')})\n")
    assert python(["script.py"], tmp_path) == f"mine\n{eval(call.format(100))}\n"


def test_a_script_may_itself_be_named_chains(tmp_path):
    (tmp_path / "chains.py").write_text(
        "import mcmc_barriers as mb\nprint(mb.SparsePCA(30, 4, 5.0).draw(0).signal.sum())"
    )
    assert python(["chains.py"], tmp_path) == "4\n"


@pytest.mark.slow
def test_a_summary_needs_no_writable_home(tmp_path):
    blocked = tmp_path / "file"
    blocked.touch()
    line = "sample sparse-pca --n 30 --k 4 --snr 5 --beta 1.5 --steps 1e4 --instance-seed 0 --summary --out run"
    printed = python(["-m", "mcmc_barriers", *line.split()], tmp_path, XDG_CACHE_HOME=str(blocked))
    assert "Verdict" in printed
    assert str(mb.load(tmp_path / "run.nc")) in printed


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_every_kind_of_result_prints_legibly_in_a_narrow_encoding(monkeypatch, encoding):
    results = [mb.load(path) for path in sorted((ROOT / "tests/mcmc_barriers/results/format_1").iterdir())]
    assert "Pr(τ ≤ " in "".join(map(str, results))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    for result in results:
        print(result, repr(result))
    printed = sys.stdout.buffer.getvalue().decode(encoding)
    assert "Pr(tau <= " in printed
    assert "?" not in printed
    assert "\\" not in printed


@pytest.mark.parametrize("observed", [False, True])
def test_an_exact_result_pickles_whatever_it_has_been_asked(observed):
    instance = mb.SparsePCA(10, 3, 4.0).draw(0)
    if observed:
        instance = instance.model.observe(instance.data, instance.signal)
    result = mb.exact(instance, mb.Metropolis(1.0))
    answers = result.spectral_gap, result.mean_hitting_time(1.0), result.log_partition
    copy = pickle.loads(pickle.dumps(result))
    assert str(copy) == str(result)
    assert (copy.spectral_gap, copy.mean_hitting_time(1.0), copy.log_partition) == answers
