import os
import shutil
import subprocess
import sys
from pathlib import Path

import chains

SCRIPT = """
import numpy as np
from chains.randomness import derive_key, fill_uniform
from chains.space import Space, _flip_subsets
print(Space(np.ones(40, np.int8), True, 40).draw(derive_key(0), np.array([20])).tolist())
print(sum(_flip_subsets.stats.cache_hits.values()))
"""


def run(folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=folder,
        env=inherited | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    state, hits = done.stdout.splitlines()
    return state, int(hits)


def copy_engine(folder):
    return shutil.copytree(
        Path(chains.__file__).parent, folder / "chains", ignore=shutil.ignore_patterns("__pycache__")
    )


def test_an_edit_to_a_callee_in_another_file_retires_cached_code(tmp_path):
    callee = copy_engine(tmp_path) / "randomness.py"
    state, hits = run(tmp_path)
    assert hits == 0
    assert run(tmp_path) == (state, 1)
    callee.write_text(callee.read_text().replace("np.uint64(27)", "np.uint64(26) + np.uint64(0)"))
    edited, hits = run(tmp_path)
    assert hits == 0
    assert edited != state


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    # A plain file in place of each folder blocks root too.
    blocked = copy_engine(tmp_path) / "__pycache__"
    blocked.touch()
    assert [run(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))[1] for _ in range(2)] == [0, 0]
