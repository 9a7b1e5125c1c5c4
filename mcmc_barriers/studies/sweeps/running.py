"""`sweep`: run the cells that a folder lacks, and gather them all."""

import queue
import threading
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from mcmc_barriers import arguments
from mcmc_barriers.measure.progress import DELAY_SECONDS, STOP, require_workers, wants_progress
from mcmc_barriers.results.archive import Damaged, read_figures
from mcmc_barriers.results.records import PathName
from mcmc_barriers.studies.sweeps import cells, folder
from mcmc_barriers.studies.sweeps.cells import Outcome, Task, process_name, run_cell
from mcmc_barriers.studies.sweeps.gathering import gather
from mcmc_barriers.studies.sweeps.grid import Grid
from mcmc_barriers.studies.sweeps.result import Sweep

_QUEUED_ELSEWHERE = 1024
"""How many cells are handed at once to an executor of unknown size."""


def _intact(path: Path) -> bytes | None:
    try:
        return (
            content
            if (content := folder.read_if_there(path)) is not None and read_figures(content, path) is not None
            else None
        )
    except Damaged as error:
        warnings.warn(f"{error}; it is being redone", stacklevel=1)
        path.unlink(missing_ok=True)
        return None


class _Runner:
    """Only this thread writes to the folder, so workers need no disk."""

    def __init__(self, grid: Grid, out: Path, executor: Executor, threads: int, bar: Any) -> None:
        self._grid, self._out, self._executor, self._threads, self._bar = grid, out, executor, threads, bar
        self._finished: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
        self.running: dict[Future[Outcome], Task] = {}

    def _path(self, task: Task) -> Path:
        return self._out / folder.cell_pattern(task.point).format(task.instance)

    def _missing(self) -> Iterator[Task]:
        """Each cell is looked for at the last moment, since another sweep may have done it."""
        driver = process_name()
        for point in self._grid.points():
            earlier = folder.earlier_results(self._out, point)
            for index in range(self._grid.cells_each):
                task = Task(point, index, None, self._threads, driver, cells.CHECKPOINT_WORK, cells.PAUSE_SECONDS)
                if _intact(self._path(task)):
                    self._bar.update()
                else:
                    paths = earlier.get(index, [folder.checkpoint_of(self._path(task))])
                    journal = folder.read_if_there(folder.journal_of(self._path(task))) or b""
                    yield task._replace(earlier=next(filter(None, map(_intact, paths)), None), journal=journal)

    def _submit(self, task: Task) -> None:
        try:
            future = self._executor.submit(run_cell, task)
        except Exception as error:
            raise BrokenExecutor(f"its executor takes no more cells ({error})") from error
        self.running[future] = task._replace(earlier=None, journal=b"")
        future.add_done_callback(self._finished.put)

    def _collect(self) -> None:
        future = self._finished.get()
        task = self.running.pop(future)
        path = self._path(task)
        try:
            outcome = future.result()
        except BrokenExecutor:
            raise
        except CancelledError as error:
            # Dask cancels every future when it loses its scheduler. That is no fault of the cells.
            raise BrokenExecutor("its executor cancelled the cells, as Dask does when its scheduler dies") from error
        except Exception as error:
            outcome = Outcome(error=f"its worker failed: {type(error).__name__}: {error}")
        if outcome.error:
            point = task.point
            where = f"{point.chain} on " * bool(point.chain) + f"{point.model}, instance {task.instance}"
            folder.write(folder.failure_of(path), f"{where}: {outcome.error}".encode())
        elif outcome.finished:
            folder.write(path, outcome.content)
            for outdated in folder.failure_of(path), folder.checkpoint_of(path), folder.journal_of(path):
                outdated.unlink(missing_ok=True)
        elif outcome.journal:
            folder.write(folder.journal_of(path), outcome.journal)
            self._submit(task._replace(journal=outcome.journal))
            return
        else:
            folder.write(folder.checkpoint_of(path), outcome.content)
            self._submit(task._replace(earlier=outcome.content))
            return
        self._bar.update()

    def run(self, at_once: int) -> None:
        for task in self._missing():
            self._submit(task)
            while len(self.running) >= at_once or not self._finished.empty():
                self._collect()
        while self.running:
            self._collect()


def sweep(
    study: PathName | Mapping[str, Any],
    out: PathName,
    *,
    executor: Executor | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Sweep:
    """Run a measurement over a grid, keeping each finished cell in the folder `out`. Call it again to resume.

    Parameters
    ----------
    study
        A TOML file, or a mapping of the same form; docs/sweeps.md describes it.
    executor
        Any `concurrent.futures` executor, whose workers then use one thread each. The default is
        `workers` threads on this machine. The results are the same.
    """
    grid, path, cores = Grid(study), Path(out).expanduser(), require_workers(workers)
    folder.prepare(path, grid.points(), grid.cells_each)
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        hidden = not wants_progress(progress)
        bar = stack.enter_context(
            tqdm(desc="sweep", total=len(grid), unit=" cells", delay=DELAY_SECONDS, disable=hidden, leave=False)
        )
        if executor is None:
            stop = threading.Event()
            own = ThreadPoolExecutor(cores, initializer=STOP.set, initargs=(stop,))
            stack.callback(own.shutdown, wait=False, cancel_futures=True)
            stack.callback(stop.set)
            runner, at_once = _Runner(grid, path, own, max(1, cores // len(grid)), bar), 2 * cores
        else:
            given = arguments.of_type("executor", executor, Executor, "a concurrent.futures executor")
            runner, at_once = _Runner(grid, path, given, 1, bar), _QUEUED_ELSEWHERE
        stack.callback(lambda: [future.cancel() for future in runner.running])
        try:
            runner.run(at_once)
        except (OSError, BrokenExecutor) as error:
            raise OSError(
                f"the sweep stopped: {error}. Its finished cells are kept in {path}; run it again to go on"
            ) from error
    result = gather(grid, path)
    result.save(path / "sweep.nc", overwrite=True)
    result.save_table(path / "sweep.csv", overwrite=True)
    return result
