"""The manual's examples run as written."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import mcmc_barriers as mb
from mcmc_barriers.cli.commands import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def with_blocks(*languages):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if any(blocks(page, one) for one in languages)], ids=lambda page: page.name
    )


@pytest.fixture
def with_files(page, tmp_path, monkeypatch):
    """A block whose first line is a comment with a file name is that file."""
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "(?:toml|csv|text)"):
        if named := re.match(r"# (\S+\.\w+)\n", block):
            Path(named[1]).write_text(block, encoding="utf-8")
    yield
    plt.close("all")


@pytest.mark.slow
@with_blocks("python", "sh")
def test_every_example_runs(page, with_files):
    """Commands that install, test or need a cluster are left to `.ci/run` and to the test on Dask."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    for line in lines:
        if line.startswith("mcmc-barriers") and "--scheduler" not in line:
            assert not cli(shlex.split(line, comments=True)[1:], standalone_mode=False)
    source = Path("examples.py")
    source.write_text("\n".join(block for block in blocks(page, "python") if "jobqueue" not in block), encoding="utf-8")
    runpy.run_path(str(source))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_public_function_and_subcommand_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    names = [name for name in mb.__all__ if name[0].islower()] + list(cli.commands)
    assert [name for name in names if not re.search(rf"[`.]{name}\b", manual)] == []


def script(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
def test_the_benchmark_runs():
    assert "| order 2, n = 256" in script("experiments/benchmark.py", "--quick")


@pytest.mark.slow
def test_the_coverage_study_runs():
    assert "| Frozen | 1 |" in script("experiments/splitting_coverage.py", "--count", "2")
    assert "| Flow alone | β < 3 |" in script("experiments/rare_coverage.py", "--count", "3")


@pytest.mark.slow
def test_the_experiments_run_and_each_has_its_figure_in_the_manual(tmp_path):
    script("experiments/run.py", "--quick", "--out", tmp_path)
    figures = sorted(path.name for path in tmp_path.glob("*.png"))
    assert len(figures) == 8
    assert figures == sorted(path.name for path in (ROOT / "docs/experiments").glob("*.png"))
