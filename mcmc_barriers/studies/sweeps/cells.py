"""Running one cell, on whichever worker. It needs no disk, and is safe to repeat."""

import functools
import io
import os
import socket
from typing import Any, NamedTuple

import scipy.linalg  # noqa: F401  Its own thread pool must be loaded before it can be limited.
from threadpoolctl import threadpool_limits

from mcmc_barriers.measure.checkpoints import STAGE_WORK, next_pause
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.measure.journal import Journal, Paused, keeping
from mcmc_barriers.measure.sampling import DEFAULT_CHAINS
from mcmc_barriers.results.archive import pack, unpack
from mcmc_barriers.studies.sweeps.grid import Point
from mcmc_barriers.studies.sweeps.measurements import MEASUREMENTS
from mcmc_barriers.version import __version__

CHECKPOINT_WORK = STAGE_WORK
"""About the most work that a killed trace or run of hitting times loses."""

PAUSE_SECONDS = 60.0
"""How often any other cell hands back its journal."""


def process_name() -> str:
    return f"{socket.gethostname()} {os.getpid()}"


class Task(NamedTuple):
    point: Point
    instance: int
    earlier: bytes | None
    """A result for the same cell with fewer steps."""
    threads: int
    driver: str
    stage_work: float
    pause_seconds: float
    journal: bytes = b""
    """What an earlier turn at this cell finished."""
    version: str = __version__


class Outcome(NamedTuple):
    content: bytes = b""
    finished: bool = False
    error: str = ""
    journal: bytes = b""


@functools.cache
def _keep_to_one_thread() -> None:
    threadpool_limits(1)


def _first_pause(task: Task, instance: Any, limit: int) -> int:
    chains = task.point.options.get("chains", DEFAULT_CHAINS)
    if limit * chains * 1e4 < task.stage_work or not task.point.chain:
        return limit
    return min(limit, 1000 + int(task.stage_work / engine_for(instance, task.point.chain).work(chains, chains)))


def _stage(task: Task, instance: Any) -> dict[str, Any]:
    """The options that make a long run pause. Where it does changes none of its steps."""
    point = task.point
    earlier: Any = task.earlier and unpack(task.earlier)
    usable = earlier and earlier.version == __version__
    if point.measurement == "sample":
        steps = point.options["steps"]
        if not usable:
            return {"pause": _first_pause(task, instance, steps)}
        work = engine_for(instance, earlier.chain).work_of(earlier.checkpoint.counts[0])
        return {"resume": earlier, "pause": next_pause(earlier.steps, work / earlier.steps, task.stage_work, steps)}
    if not point.max_steps:
        return {}
    if not usable or earlier.max_steps > point.max_steps:
        return {"max_steps": _first_pause(task, instance, point.max_steps)}
    step_cost = earlier.step_cost * earlier.censored.any()
    return {"resume": earlier, "max_steps": next_pause(earlier.max_steps, step_cost, task.stage_work, point.max_steps)}


def _journal(task: Task, file: io.BytesIO) -> Journal | None:
    """Traces and hitting times need none: they pause as results, which a larger `max_steps` can also take up."""
    if task.point.measurement == "sample" or task.point.max_steps:
        return None
    try:
        journal = Journal(file, seconds=task.pause_seconds)
    except ValueError:
        file.truncate(0)  # It is damaged from its first byte.
        journal = Journal(file, seconds=task.pause_seconds)
    if journal.call != __version__:
        journal.begin(__version__)
    return journal


def _measure(task: Task) -> Outcome:
    point, index, measurement = task.point, task.instance, MEASUREMENTS[task.point.measurement]
    subject, options = point.observed or point.model, dict(point.options)
    if measurement.subject == "instance":
        subject = point.observed or point.model.draw(point.instance_seed(index))
    if measurement.subject == "one":
        options["instances"] = 1
    if measurement.subject != "model":
        # A measurement that draws its own instances must draw the same ones at every temperature.
        seed = point.run_seed(index) if measurement.subject == "instance" else point.instance_seed(index)
        options |= {"seed": seed, "progress": False} | (
            {} if measurement.name == "exact" else {"workers": task.threads}
        )
    options |= _stage(task, subject)
    file = io.BytesIO(task.journal)
    try:
        with keeping(_journal(task, file)):
            result = measurement.run(subject, *[point.chain] * measurement.has_chain, **options)
    except Paused:
        return Outcome(journal=file.getvalue())
    paused = point.measurement == "sample" and result.checkpoint is not None
    finished = not paused and options.get("max_steps") == point.options.get("max_steps")
    return Outcome(pack(result, measurement.figures(result) if finished else {}), finished)


def run_cell(task: Task) -> Outcome:
    if task.driver != process_name():
        _keep_to_one_thread()
    if task.version != __version__:
        return Outcome(error=f"a worker has mcmc-barriers {__version__}, and the sweep has {task.version}")
    try:
        return _measure(task)
    except Exception as error:
        return Outcome(error=str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}")
