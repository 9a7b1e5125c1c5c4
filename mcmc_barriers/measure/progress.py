"""A pool of threads with a progress bar for terminals and notebooks."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar

from numba.core import event
from tqdm import tqdm

from chains.pool import Pool
from mcmc_barriers import arguments, job
from mcmc_barriers.measure.journal import Unfinished, current

MOST_WORKERS = 1024
DELAY_SECONDS = 1.0
STOP: ContextVar[threading.Event] = ContextVar("STOP")
"""Ends the measurements on a thread that Ctrl-C does not reach."""


def require_workers(workers: int | None) -> int:
    return job.cores() if workers is None else arguments.whole("workers", workers, 1, MOST_WORKERS)


def wants_progress(progress: bool | None) -> bool:
    return (sys.stderr.isatty() or "ipykernel" in sys.modules) if progress is None else progress


def _stop_if_asked(pool: Pool) -> None:
    if STOP.get().is_set():
        raise CancelledError


def _refuse_new_work(pool: Pool) -> None:
    """A partial result must come at once."""
    raise Unfinished


class _Compilations(event.Listener):  # type: ignore[misc]
    open = 0

    def on_start(self, _: object) -> None:
        self.open += 1

    def on_end(self, _: object) -> None:
        self.open = max(0, self.open - 1)


@contextmanager
def working(label: str, workers: int | None, progress: bool | None, done: Callable[[Pool], float]) -> Iterator[Pool]:
    """`done` gives the finished share of the job from the pool's counts."""
    threads = require_workers(workers)
    if (journal := current()) and journal.reading:
        yield Pool(1, _refuse_new_work)
        return
    if not wants_progress(progress):
        yield Pool(threads, _stop_if_asked if STOP.get(None) else None)
        return
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with (
        tqdm(desc=label, total=1, bar_format=layout, delay=DELAY_SECONDS, miniters=0, smoothing=0, leave=False) as bar,
        event.install_listener("numba:compile", _Compilations()) as compilations,
    ):

        def tick(pool: Pool) -> None:
            bar.bar_format = "{desc}: compiling for this kind of run, {elapsed}" if compilations.open else layout
            bar.set_postfix_str(f"{pool.steps:.3g} steps", refresh=False)
            bar.update(max(0.0, min(done(pool), 0.999) - bar.n))

        yield Pool(threads, tick)
