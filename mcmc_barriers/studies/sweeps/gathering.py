"""From a folder's cells to one labelled dataset."""

from pathlib import Path

import numpy as np
import xarray as xr

from mcmc_barriers.studies.sweeps import folder
from mcmc_barriers.studies.sweeps.grid import Grid
from mcmc_barriers.studies.sweeps.measurements import bounds_beside
from mcmc_barriers.studies.sweeps.result import Sweep


def gather(grid: Grid, out: Path) -> Sweep:
    """A point with a failed cell gets no figures, since the instances that fail are not typical."""
    count, numbers, notes = len(grid) // grid.cells_each, dict[str, np.ndarray](), dict[int, str]()
    done, patterns, failures = np.zeros(count, np.int64), [], list[str]()
    for at, point in enumerate(grid.points()):
        patterns.append(folder.cell_pattern(point))
        each = []
        for path in (out / patterns[-1].format(index) for index in range(grid.cells_each)):
            if (figures := folder.figures_of(path)) is not None:
                each.append(figures)
            elif len(failures) < folder.MOST_LISTED:
                failures.append(
                    (folder.read_if_there(folder.failure_of(path)) or f"{path} is missing".encode()).decode()
                )
        done[at] = len(each)
        if len(each) < grid.cells_each:
            notes[at] = f"{grid.cells_each - len(each)} of {grid.cells_each} cells failed"
            continue
        pooled = grid.measurement.pool(point.model, each)
        if "n" in grid.axes or len(grid.followers.get("n", ())) > 1:
            pooled |= bounds_beside(point.measurement, point.model, point.chain, point.options)
        for name, estimate in pooled.items():
            if name not in numbers:
                numbers[name] = np.full((3, count), np.nan)
            numbers[name][:, at] = estimate.value, estimate.low, estimate.high
        notes[at] = "; ".join(
            f"{', '.join(name for name in pooled if pooled[name].note == note)}: {note}"
            for note in dict.fromkeys(estimate.note for estimate in pooled.values() if estimate.note)
        )
    columns = {
        name + end: row for name, rows in numbers.items() for end, row in zip(("", "_low", "_high"), rows, strict=True)
    }
    columns |= {"cells_done": done, "note": np.array(list(notes.values())), "cells": np.array(patterns)}
    followers = {key: (grid.study.together[0], values) for key, values in grid.followers.items() if len(values) > 1}
    dataset = xr.Dataset(
        {name: (tuple(grid.axes), values.reshape(grid.shape)) for name, values in columns.items()},
        grid.axes | followers,
    )
    return Sweep(
        title=grid.title, seed=grid.study.seed, instances=grid.instances, figures=tuple(numbers), axes=tuple(grid.axes),
        failed=len(grid) - int(done.sum()), failures=tuple(failures), dataset=dataset,
    )  # fmt: skip
