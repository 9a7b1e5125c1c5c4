import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numba
import pytest

import chains
from chains.cache import FreshCache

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
    kept = list(tmp_path.glob("chains/__pycache__/_flip_subsets*"))
    assert len(kept) == 1, "the variant from the older sources must go"


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    # A plain file in place of each folder blocks root too.
    blocked = copy_engine(tmp_path) / "__pycache__"
    blocked.touch()
    assert [run(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))[1] for _ in range(2)] == [0, 0]


def doubled(x):
    return 2 * x


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The places of the cache, in the order in which they are tried."""
    found = [tmp_path / "installed", tmp_path / "home"]
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    for locator, folder in zip(("InTreeCacheLocator", "UserWideCacheLocator"), found, strict=True):
        monkeypatch.setattr(f"numba.core.caching.{locator}.get_cache_path", lambda _, folder=folder: str(folder))
    return found


def is_loaded():
    """Whether a new process would find the compiled code."""
    compiled = numba.njit(doubled)
    compiled._cache = FreshCache(doubled)
    assert compiled(21) == 42
    return bool(compiled.stats.cache_hits)


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda whole: whole[: len(whole) // 2], lambda whole: whole[:900] + bytes(64) + whole[964:]],
    ids=["emptied", "cut", "overwritten"],
)
def test_damaged_code_is_compiled_again_and_replaced(folders, damage):
    assert [is_loaded(), is_loaded()] == [False, True]
    (file,) = folders[0].iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [is_loaded(), is_loaded()] == [False, True]


def test_a_cache_that_was_filled_at_install_time_is_read_though_nothing_can_be_written(folders):
    assert not is_loaded()
    with mock.patch("os.open", side_effect=PermissionError), mock.patch("os.mkdir", side_effect=PermissionError):
        assert is_loaded()


def test_the_home_folder_serves_where_the_installation_is_read_only(folders):
    folders[0].touch()
    assert [is_loaded(), is_loaded()] == [False, True]
    assert len(list(folders[1].iterdir())) == 1


def test_a_full_disk_leaves_no_part_of_a_file(folders):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (512, limits[1]))
    try:
        loaded = [is_loaded(), is_loaded()]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert loaded == [False, False]
    assert not [file for folder in folders for file in folder.iterdir()]
