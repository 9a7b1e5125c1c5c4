"""A sweep's folder. Every file appears whole or not at all, so any number of sweeps can share it."""

import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcmc_barriers.results import text
from mcmc_barriers.results.archive import Damaged, read_figures
from mcmc_barriers.results.files import replacing
from mcmc_barriers.results.records import PathName, Record
from mcmc_barriers.studies.sweeps.grid import Point

MOST_LISTED = 20
_OUTPUTS = "sweep.nc", "sweep.csv", "sweep.png"
_MANIFEST = "cells.txt"
_ABANDONED_SECONDS = 24 * 3600


def cell_pattern(point: Point) -> str:
    """Where a point's results lie in the folder, with {} for the instance."""
    return f"cells/{point.name}/{{}}{f'-{point.max_steps}' if point.max_steps else ''}.zip"


def failure_of(cell: Path) -> Path:
    return cell.with_suffix(".failed")


def checkpoint_of(cell: Path) -> Path:
    return cell.with_suffix(".checkpoint")


def journal_of(cell: Path) -> Path:
    return cell.with_suffix(".journal")


def write(path: Path, content: bytes) -> None:
    """A cell that a power cut damages is found and redone, so none waits for the disk."""
    with replacing(path, overwrite=True, durable=False) as temporary:
        temporary.write_bytes(content)


def read_if_there(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def figures_of(cell: Path) -> dict[str, Any] | None:
    """None if the cell is not there; `Damaged` if it is not whole."""
    return None if (content := read_if_there(cell)) is None else read_figures(content, cell)


def earlier_results(folder: Path, point: Point) -> dict[int, list[Path]]:
    """For each instance, its checkpoints and results that these runs can continue, the longest first."""
    found: list[tuple[int, int, Path]] = []
    for path in (folder / "cells" / point.name).glob("*-*.*") if point.max_steps else ():
        if (match := re.fullmatch(r"(\d+)-(\d+)\.(zip|checkpoint)", path.name)) and int(match[2]) <= (
            point.max_steps or 0
        ):
            found.append((int(match[2]), int(match[1]), path))
    by_instance: dict[int, list[Path]] = {}
    for _, index, path in sorted(found, reverse=True):
        by_instance.setdefault(index, []).append(path)
    return by_instance


def _read_manifest(folder: Path) -> list[tuple[str, int]] | None:
    """Each point's pattern and number of cells; None unless a sweep has run in the folder."""
    content = read_if_there(folder / _MANIFEST) if folder.is_dir() else None
    lines = [re.fullmatch(rb"(cells/\w+/\{\}(?:-\d+)?\.zip) (\d+)", line) for line in (content or b"").splitlines()]
    return [(line[1].decode(), int(line[2])) for line in lines if line] if lines and all(lines) else None


def prepare(folder: Path, points: Iterable[Point], cells_each: int) -> None:
    """Record which cells the study has. Going through the points checks them, before the folder is touched."""
    lines = "".join(f"{cell_pattern(point)} {cells_each}\n" for point in points)
    taken = [folder / name for name in (_MANIFEST, *_OUTPUTS) if (folder / name).exists()]
    if taken and not any(folder.glob("cells/*/*.zip")) and _read_manifest(folder) is None:
        raise FileExistsError(f"{taken[0]} is not from a sweep, which would replace it; choose another folder")
    write(folder / _MANIFEST, lines.encode())
    for root, _, names in os.walk(folder / "cells"):
        for path in (Path(root, name) for name in names if name.endswith(".tmp")):
            if (status := path.exists() and path.stat()) and time.time() - status.st_mtime > _ABANDONED_SECONDS:
                path.unlink(missing_ok=True)


@dataclass(frozen=True, repr=False)
class SweepStatus(Record):
    """Counts of cells. Those `left` include the `started`, which have a checkpoint, and the `damaged`."""

    done: int
    failed: int
    left: int
    started: int
    damaged: int
    problems: tuple[str, ...]
    """The first few failed or damaged cells, each with its cause."""

    def __repr__(self) -> str:
        detail = ", ".join(f"{getattr(self, name):,} {name}" for name in ("started", "damaged") if getattr(self, name))
        rows = [
            ("done", f"{self.done:,}"),
            ("failed", f"{self.failed:,}"),
            ("left", f"{self.left:,}" + f" ({detail})" * bool(detail)),
        ]
        return text.sections(text.table(rows), text.notes(self.problems))

    __str__ = __repr__


def sweep_status(out: PathName) -> SweepStatus:
    """What is done, failed and left of the study that last ran in this folder. It can be running."""
    folder, counts, problems = (
        Path(out).expanduser(),
        dict.fromkeys(("done", "failed", "left", "started", "damaged"), 0),
        list[str](),
    )
    if (manifest := _read_manifest(folder)) is None:
        raise ValueError(f"{folder} is not the folder of a sweep")
    for pattern, count in manifest:
        for cell in (folder / pattern.format(index) for index in range(count)):
            try:
                done, failure, damaged = figures_of(cell) is not None, read_if_there(failure_of(cell)), ""
            except Damaged as error:
                done, failure, damaged = False, None, str(error)
            counts["done" if done else "failed" if failure else "left"] += 1
            counts["damaged"] += bool(damaged)
            counts["started"] += not (done or failure) and (checkpoint_of(cell).exists() or journal_of(cell).exists())
            if not done and (damaged or failure) and len(problems) < MOST_LISTED:
                problems.append(failure.decode() if failure else damaged)
    return SweepStatus(**counts, problems=tuple(problems))
