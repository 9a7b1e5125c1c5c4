import json
import math
import re
import shutil
import subprocess
import sys
from dataclasses import field, make_dataclass
from pathlib import Path

import pandas as pd
import pytest

import mcmc_barriers as mb
from mcmc_barriers.cli.commands import cli
from mcmc_barriers.models.declaration import collect_parameters, declared_models, meaning
from mcmc_barriers.studies.sweeps.grid import Grid

ROOT = Path(__file__).parents[3]

USE_THE_NEW_MODEL = """
import numpy as np
import mcmc_barriers as mb
from mcmc_barriers.cli.commands import cli

np.save("y.npy", [0.5, 3.0, -1.0, 2.0, 0.0, 1.0])
cli("exact noisy-support --data y.npy --k 1 --noise 0.5 --bayes 1 --json".split(), standalone_mode=False)
cli("hit --help".split(), standalone_mode=False)
model = {"name": "noisy-support", "n": 50, "k": 5, "noise": [0.5, 2]}
mb.sweep({"measurement": "criteria", "model": model, "options": {"D": 4}}, "out", workers=1)
"""


@pytest.mark.slow
def test_the_manuals_new_model_runs_in_the_command_and_in_a_sweep(tmp_path):
    shutil.copytree(ROOT / "mcmc_barriers", tmp_path / "mcmc_barriers")
    (tmp_path / "chains").symlink_to(ROOT / "chains")
    manual = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"```py\n# (\S+)\n(.*?)```", manual, re.S):
        with (tmp_path / name).open("a", encoding="utf-8") as file:
            file.write(text)
    done = subprocess.run([sys.executable, "-c", USE_THE_NEW_MODEL], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    solved, usage = done.stdout.split("\n", 1)
    expected = math.log(sum(math.exp(y / 0.5) for y in (0.5, 3, -1, 2, 0, 1)))
    assert json.loads(solved)["sums"]["log_partition"] == pytest.approx(expected)
    assert "--noise FLOAT Noise on each site of a noisy support. [default: 1]" in " ".join(usage.split())
    same = [mb.log_fp(mb.SparseSupport(50, 5, 5**0.5 / noise), 4) for noise in (0.5, 2)]
    assert pd.read_csv(tmp_path / "out/sweep.csv", comment="#")["log_fp"].tolist() == pytest.approx(same)


@pytest.mark.parametrize("name", cli.commands)
def test_no_parameter_of_a_model_hides_another_option(name):
    options = [option.name for option in cli.commands[name].params]
    assert len(set(options)) == len(options)


def test_every_declared_model_is_public():
    for declaration in declared_models().values():
        assert issubclass(getattr(mb, declaration.__name__.removesuffix("Parameters")), declaration)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (("rate", float, field()), "needs field"),
        (("rate", list[float], field(metadata=meaning("Rates."))), "must be an int, a float"),
        (("wide", bool, field(default=True, metadata=meaning("A flag."))), "must default to False"),
        (("samples", float, field(metadata=meaning("Samples."))), "type that it has in sparse-regression"),
    ],
)
def test_a_faulty_declaration_is_an_error(declared, message):
    with pytest.raises(TypeError, match=message):
        collect_parameters(declared_models() | {"new": make_dataclass("NewParameters", [declared])})


def test_help_loads_no_numpy():
    code = """
import sys
from mcmc_barriers.cli.commands import cli
cli(["compare", "--help"], standalone_mode=False)
assert "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT, capture_output=True)


@pytest.mark.parametrize("case", json.loads((ROOT / "tests/reference/cells.json").read_text()))
def test_sweeps_keep_the_axes_names_and_seeds_of_the_first_release(case):
    grid = Grid(case["study"])
    last = list(grid.points())[-1]
    assert [list(grid.axes), last.name, last.instance_seed(1), last.run_seed(1)] == case["released"]
