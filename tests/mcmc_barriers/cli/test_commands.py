import json
import shlex
import subprocess
import sys

import pytest

import mcmc_barriers as mb
from mcmc_barriers.cli.commands import cli, main

PROBLEM = "sparse-pca --n 30 --k 4 --snr 5 --beta 1.5"
SCANNED = "sparse-pca --n 30 --k 4 --snr 5 --target 0.5 --instances 8 --budget 3e8 --seed 0"
REGRESSION, LINEAR = "sparse-regression --n 12 --k 3 --samples 5 --sigma 1", mb.SparseRegression(12, 3, 5, 1.0)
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
            f"probability {PROBLEM} --instance-seed 3 --target 0.5 --steps 20 --seed 1",
            lambda: mb.hitting_probability(MODEL.draw(3), CHAIN, target=0.5, steps=20, seed=1),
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
        (
            "hit SparsePCA --n 30 --k 4 --k-chain 6 --snr 5 --bayes 0.3 --radius 2 --anneal-steps 500 --target 0.3 "
            "--instances 2 --seed 0",
            lambda: mb.hitting_times(
                mb.SparsePCA(30, 4, 5.0, k_chain=6),
                mb.Annealing(mb.Metropolis(1.5, 2), 500),
                target=0.3,
                instances=2,
                seed=0,
            ),
        ),
        (
            "sample planted-subgraph --n 30 --k 4 --beta 1 --tempering --steps 1e4 --instance-seed 1 --null --seed 0",
            lambda: mb.sample(
                mb.PlantedSubgraph(30, 4).draw(1, null=True), mb.Tempering(mb.Metropolis(1)), steps=10**4, seed=0
            ),
        ),
        (f"criteria {REGRESSION} --degrees 2,6", lambda: mb.criteria(LINEAR, [2, 6])),
        (f"search {REGRESSION} --instance-seed 1 --seed 0", lambda: mb.search(LINEAR.draw(1), seed=0)),
        (f"posterior {REGRESSION} --instance-seed 1 --seed 0", lambda: mb.posterior_mean(LINEAR.draw(1), seed=0)),
        (f"mmse {REGRESSION} --instances 3 --seed 0", lambda: mb.mmse(LINEAR, instances=3, seed=0)),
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


def test_own_data_give_their_best_state_by_name(run, tmp_path):
    (tmp_path / "table.csv").write_text("Yield,a,b,c,d\n3,1,0,2,5\n1,0,7,1,1\n-1,1,1,-2,0\n")
    problem = "sparse-regression --data table.csv --response yield --k 2 --sigma 1"
    assert json.loads(run(f"search {problem} --json")[1])["best"]["names"] == ["a", "c"]
    assert "its members    a, c" in run(f"hit {problem} --beta 0.1 --target-energy 0 --chains 2")[1]
    assert "its overlap    0.5" in run(f"sample {problem} --beta 0.1 --steps 1000 --reference A,b --summary")[1]
    assert "'z', which is not a site" in run(f"hit {problem} --beta 1 --target 1 --reference a,z")[2]


def test_a_sweep_and_its_status(run, tmp_path):
    study = 'measurement = "exact"\ninstances = 2\nchain.beta = 1\n[model]\nname = "rademacher-tensor"\nsnr = 1\nn = '
    (tmp_path / "good.toml").write_text(study + "[5, 6]")
    (tmp_path / "bad.toml").write_text(study + "[5, 60]")
    assert [run(f"sweep {name}.toml --out grid")[0] for name in ("good", "bad")] == [0, 1]
    assert {"sweep.csv", "sweep.nc", "sweep.png"} < {path.name for path in (tmp_path / "grid").iterdir()}
    assert run("status grid")[1].split()[:6] == ["done", "2", "failed", "2", "left", "0"]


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
        (f"compare {PROBLEM} --target 1 --start well --beta inf", "beta must be finite"),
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


def test_a_result_is_saved_and_printed_though_its_summary_and_its_figure_fail(run, monkeypatch, tmp_path):
    def fail(_):
        assert (tmp_path / "kept.nc").exists()
        raise OSError("no space left")

    monkeypatch.setattr(mb.Trace, "summary", fail)
    monkeypatch.setattr(mb.Trace, "plot", fail)
    status, out, err = run(f"sample {PROBLEM} --steps 1e3 --instance-seed 4 --seed 1 --summary --out kept")
    assert (status, out) == (2, f"{mb.load('kept.nc')}\n")
    assert "no space left" in err


def test_the_command_says_what_it_read(run, tmp_path):
    (tmp_path / "t.csv").write_text("id,a,sex,b,c,y\n1,1,f,0,0,1\n2,0,m,1,0,0\n3,0,f,0,1,0\n9,1,,1,1,1\n")
    line = "search sparse-regression --data t.csv --k 1 --sigma 1 --row-names --ignore sex --footer 1"
    status, _, err = run(line)
    parts = "3 samples of 3 features; the header on line 1; row names from id; without sex; skipped lines 5"
    assert (status, err) == (0, f"Read t.csv: {parts}.\n")
