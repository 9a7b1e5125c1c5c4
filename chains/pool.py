"""Threads that share out work, count it, and stop promptly on Ctrl-C."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

_TICK_SECONDS = 0.1


class Pool:
    """Runs the outermost `map` that has several items on threads, and any inside it in turn."""

    def __init__(self, workers: int = 1, tick: Callable[["Pool"], None] | None = None) -> None:
        self.steps = self.hits = 0
        self.work = 0.0
        self._workers, self._tick = workers, tick
        self._owner = threading.get_ident()
        self._lock, self._cancelled = threading.Lock(), threading.Event()

    @property
    def workers(self) -> int:
        """How many threads a `map` from the calling thread would use."""
        return self._workers if threading.get_ident() == self._owner else 1

    def count(self, *, steps: int = 0, hits: int = 0, work: float = 0.0) -> None:
        """Add to the totals that progress is drawn from. Results never depend on them."""
        with self._lock:
            self.steps, self.hits, self.work = self.steps + steps, self.hits + hits, self.work + work

    def check(self) -> None:
        """Call between chunks of work: shows progress, or raises if the run was interrupted."""
        if self._cancelled.is_set():
            raise CancelledError
        if self._tick and threading.get_ident() == self._owner:
            self._tick(self)

    def map(self, function: Callable[[Item], Value], items: Iterable[Item], most: int | None = None) -> list[Value]:
        """The function's values in order, with at most `most` calls under way at once."""
        listed = list(items)
        threads = min(self.workers, len(listed), most or len(listed))
        if threads <= 1:
            return [function(item) for item in listed]
        values: dict[int, Value] = {}
        queue = iter(range(len(listed)))

        def serve() -> None:
            for index in queue:
                self.check()
                values[index] = function(listed[index])

        executor = ThreadPoolExecutor(threads)
        try:
            pending = {executor.submit(serve) for _ in range(threads)}
            while pending:
                finished, pending = wait(pending, _TICK_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                self.check()
        except BaseException:
            self._cancelled.set()
            raise
        finally:
            executor.shutdown(wait=False)
        return [values[index] for index in range(len(listed))]
