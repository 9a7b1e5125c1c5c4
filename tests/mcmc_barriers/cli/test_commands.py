import json
import shlex
import subprocess
import sys

import pytest

import mcmc_barriers as mb
from mcmc_barriers.cli.commands import cli, main

PROBLEM = "sparse-pca --n 30 --k 4 --snr 5 --beta 1.5"
SCANNED = "sparse-pca --n 30 --k 4 --snr 5 --target 0.5 --instances 8 --budget 3e8 --seed 0"
SCAN = {"target": 0.5, "instances": 8, "budget": 3e8, "seed": 0}
MODEL, CHAIN = mb.SparsePCA(30, 4, 5.0), mb.Metropolis(1.5)


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["mcmc-barriers", *shlex.split(line)])
        try:
            main()
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


@pytest.mark.parametrize(
    ("line", "call"),
    [
        (
            f"compare {PROBLEM} --target 1 --instances 5 --seed 0",
            lambda: mb.compare(MODEL, CHAIN, target=1, instances=5, seed=0),
        ),
        (
            f"sample {PROBLEM} --steps 1e3 --instance-seed 4 --start planted --seed 1",
            lambda: mb.sample(MODEL.draw(4), CHAIN, steps=1000, start="planted", seed=1),
        ),
        (
            f"hit {PROBLEM} --rule glauber --target 0.5 --well 0.1 --instances 3 --seed 2",
            lambda: mb.hitting_times(MODEL, mb.Glauber(1.5), target=0.5, start=mb.Well(0.1), instances=3, seed=2),
        ),
        (
            f"rare {PROBLEM} --instance-seed 3 --target 0.5 --seed 1",
            lambda: mb.rare_hitting_time(MODEL.draw(3), CHAIN, target=0.5, seed=1),
        ),
        (f"scan {SCANNED} --bayes 0.2:0.4:2", lambda: mb.scan(MODEL, bayes=[0.2, 0.4], **SCAN)),
        (
            f"scan {SCANNED} --betas 1 --also-n 40",
            lambda: mb.scan_sizes([MODEL, mb.SparsePCA(40, 4, 5.0)], beta=1, **SCAN),
        ),
        (f"exact {PROBLEM} --instance-seed 3", lambda: mb.exact(MODEL.draw(3), CHAIN)),
        (f"profile {PROBLEM} --instance-seed 3 --seed 1", lambda: mb.free_energy(MODEL.draw(3), CHAIN, seed=1)),
        (
            "bound rademacher-tensor --n 100 --snr 9 --beta 2 --target 0.9 --D 20",
            lambda: mb.bounds(mb.RademacherTensor(100, 9.0), mb.Metropolis(2), target=0.9, D=20),
        ),
    ],
)
def test_commands_give_what_the_library_gives(run, line, call, tmp_path):
    expected = call()
    assert run(f"{line} --out results/run")[:2] == (0, f"{expected}\n")
    assert (tmp_path / "results/run.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(run("show results/run.nc --json --figure again.pdf")[1]) == expected.to_dict()
    assert (tmp_path / "again.pdf").read_bytes().startswith(b"%PDF")


def test_exact_prints_and_saves_what_was_asked(run):
    solved = mb.exact(mb.SparsePCA(10, 3, 2.0).draw(1), CHAIN)
    problem = "sparse-pca --n 10 --k 3 --snr 2 --beta 1.5 --instance-seed 1"
    output = run(f"exact {problem} --target 1 --start-overlap 0.4 --gap --out a")[1]
    assert f"{solved.mean_hitting_time(1, mb.AtOverlap(0.4)):.8g}" in output
    assert f"{solved.spectral_gap:.8g}" in output
    assert run("show a.nc")[1] == output


def test_files_are_kept_unless_asked_and_checked_before_the_work(run, tmp_path):
    (tmp_path / "run.png").write_text("mine")
    status, _, error = run(f"sample {PROBLEM} --steps 1e15 --out run")
    assert (status, (tmp_path / "run.png").read_text()) == (2, "mine")
    assert "--overwrite" in error
    assert run(f"sample {PROBLEM} --steps 10 --out run.nc --overwrite")[0] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run.nc", "run.png"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare sparse-pca --n 5 --k 5 --snr 1 --beta 1 --target 1", "k must be less than n"),
        ("compare sparse-pca --n 5 --snr 1 --beta 1 --target 1", "needs --k"),
        (f"compare {PROBLEM}", "--target"),
        (f"compare {PROBLEM} --target 1 --beta nan", "beta"),
        (f"compare {PROBLEM} --target 1 --beta inf", "beta must be finite"),
        (f"hit {PROBLEM} --target 1 --start planted --well 0.1", "only one of"),
        (f"sample {PROBLEM} --steps 1.5", "not a whole number"),
        (f"sample {PROBLEM} --steps nan", "not a whole number"),
        (f"bound {PROBLEM} --target 1 --figure a.doc", "must end in"),
        (f"scan {SCANNED} --betas 1:2", "is not a list"),
        (f"scan {SCANNED}", "exactly one of --betas and --bayes"),
        ("show missing.nc", "does not exist"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, line, message):
    status, output, error = run(line)
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert message in error


@pytest.mark.parametrize("name", cli.commands)
def test_help_explains_every_option(run, name):
    status, output, _ = run(f"{name} --help")
    assert status == 0
    assert f"mcmc-barriers {name} " in output.split("Example:")[1]
    assert all(
        getattr(parameter, "help", True)
        for parameter in cli.commands[name].params
        if parameter.param_type_name == "option"
    )


def test_the_module_runs():
    done = subprocess.run(
        [sys.executable, "-m", "mcmc_barriers", "--version"], capture_output=True, text=True, check=True
    )
    assert mb.__version__ in done.stdout
