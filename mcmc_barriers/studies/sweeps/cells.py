"""Running one cell, on whichever worker. It needs no disk, and is safe to repeat."""

import functools
import os
import socket
from typing import Any, NamedTuple

import scipy.linalg  # noqa: F401  Its own thread pool must be loaded before it can be limited.
from threadpoolctl import threadpool_limits

from mcmc_barriers.arguments import MOST_STEPS
from mcmc_barriers.measure.engines import engine_for
from mcmc_barriers.results.archive import pack, unpack
from mcmc_barriers.studies.sweeps.grid import Point
from mcmc_barriers.studies.sweeps.measurements import MEASUREMENTS
from mcmc_barriers.version import __version__

CHECKPOINT_WORK = 3e10
"""About the most work that a killed run of hitting times loses."""

_GROWTH = 64
"""A frozen run is nearly free until it thaws, so its pace is trusted only so far."""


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
    version: str = __version__


class Outcome(NamedTuple):
    content: bytes = b""
    finished: bool = False
    error: str = ""


@functools.cache
def _keep_to_one_thread() -> None:
    threadpool_limits(1)


def _next_stage(task: Task, instance: Any, limit: int) -> dict[str, Any]:
    """Where the stages end changes nothing in the final result."""
    earlier = task.earlier and unpack(task.earlier)
    if earlier and earlier.version == __version__ and earlier.max_steps <= limit:
        more = task.stage_work / earlier.step_cost if earlier.step_cost else MOST_STEPS
        further = MOST_STEPS if not earlier.censored.any() else _GROWTH * earlier.max_steps
        return {"resume": earlier, "max_steps": min(limit, earlier.max_steps + 1 + int(min(more, further)))}
    chains = task.point.options["chains"]
    if limit * chains * 1e4 < task.stage_work or not task.point.chain:
        return {}
    return {
        "max_steps": min(
            limit, 1000 + int(task.stage_work / engine_for(instance, task.point.chain).work(chains, chains))
        )
    }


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
    if point.max_steps:
        options |= _next_stage(task, subject, point.max_steps)
    result = measurement.run(subject, *[point.chain] * measurement.has_chain, **options)
    return Outcome(
        pack(result, measurement.figures(result)), options.get("max_steps") == point.options.get("max_steps")
    )


def run_cell(task: Task) -> Outcome:
    if task.driver != process_name():
        _keep_to_one_thread()
    if task.version != __version__:
        return Outcome(error=f"a worker has mcmc-barriers {__version__}, and the sweep has {task.version}")
    try:
        return _measure(task)
    except Exception as error:
        return Outcome(error=str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}")
