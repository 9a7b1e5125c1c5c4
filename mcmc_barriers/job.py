"""The memory and the cores of this job, which on a cluster or in a container are fewer than the host's."""

import functools
import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MEBIBYTE = 2**20
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)
"""In cgroups v2 and v1: the limit, the use, and the parts of that use that are only cached files."""


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


@functools.cache
def _control_groups(controller: str) -> list[Path]:
    """The folders of this process's Linux control group and of its ancestors, any of which can set a limit.

    Slurm sets its limits a few levels up. A container sees its own group as the root.
    """
    folders = []
    for line in _words(_MEMBERSHIP):
        with suppress(ValueError):
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = PurePosixPath(name).relative_to("/")
                folders += [_CGROUPS / controllers / level for level in (group, *group.parents)]
    return folders


def _left_by_control_groups() -> Iterator[int]:
    for folder in _control_groups("memory"):
        for limit_file, use_file, cached in _MEMORY_FILES:
            # A file is missing, or says "max", where there is no limit.
            with suppress(ValueError):
                limit, used = map(int, _words(folder / limit_file) + _words(folder / use_file))
                words = _words(folder / "memory.stat")
                details = dict(zip(words[::2], words[1::2], strict=True))
                yield limit - used + sum(int(details.get(name, 0)) for name in cached)


def _slurm(name: str) -> int:
    """Zero where it is not set, which to Slurm also means no limit."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


def _dask_memory() -> int:
    """Zero outside a task on a Dask worker."""
    with suppress(KeyError, ValueError):
        return int(sys.modules["distributed"].get_worker().memory_manager.memory_limit or 0)
    return 0


def _left_by_supervisors() -> Iterator[int]:
    """Dask, and Slurm on some clusters, watch a process's size and kill it past their limit."""
    slurm = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    for limit in filter(None, (slurm * _MEBIBYTE, _dask_memory())):
        yield limit - psutil.Process().memory_info().rss


def free_memory() -> int:
    """The bytes that this process can still take without being killed."""
    return max(0, min([psutil.virtual_memory().available, *_left_by_control_groups(), *_left_by_supervisors()]))


def _core_quotas() -> Iterator[int]:
    for folder in _control_groups("cpu"):
        words = _words(folder / "cpu.max") or _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        # The quota is "max" or -1 where there is none.
        if len(words) == 2 and words[0].isdecimal():
            yield math.ceil(int(words[0]) / int(words[1]))


def cores() -> int:
    """How many threads this process can keep busy."""
    process = psutil.Process()
    # macOS has no affinity mask.
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    granted = _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE") or allowed
    return min(allowed, granted, *_core_quotas())
