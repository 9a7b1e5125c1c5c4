"""The manual's examples run as written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from mcmc_barriers.cli.commands import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def test_library_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/library.md", "python")), {})
    plt.close("all")
    assert (tmp_path / "comparison.pdf").exists()


def test_command_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in blocks("docs/command.md", "sh")[0].splitlines():
        cli(shlex.split(line)[1:], standalone_mode=False)
    plt.close("all")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["times.nc", "times.pdf", "times.png"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_benchmark_runs():
    done = subprocess.run(
        [sys.executable, ROOT / "experiments/benchmark.py", "--quick"], capture_output=True, text=True, check=True
    )
    assert "| order 2, n = 256" in done.stdout
