"""What a measurement has finished, kept in a file as it goes.

A seed fixes all that a measurement does, so it goes on by running again from the top. Each piece of work that
it meets is either found in the journal, or is done and added. Pieces are numbered in the order in which they
are met: by a stage, and within the stage by an instance.
"""

import dataclasses
import io
import math
import pickle
import struct
import sys
import threading
import time
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, Any, TypeVar

from chains.runs import Runs

Value = TypeVar("Value")

_SIGNATURE = b"mcmc-barriers journal\n"
_HEAD = struct.Struct("<IqqQ")
"""An entry's call, stage, instance and length. Its content follows, and then a CRC-32 of both."""
_CHECKSUM = struct.Struct("<I")
_ABOUT_THE_CALL = -1

_PACKAGES = __name__.partition(".")[0], Runs.__module__.partition(".")[0]
_NUMPY_PARTS = "ndarray", "dtype", "_reconstruct", "scalar"
_PROTOCOL = 4

_CURRENT: ContextVar["Journal | None"] = ContextVar("journal", default=None)


class Unfinished(Exception):
    """A journal that is only being read lacks a piece of work."""


class Paused(Exception):
    """A journal's time is up. All that was begun is in it."""


class _DataOnly(pickle.Unpickler):
    """It builds arrays and this library's records and named tuples, so a file cannot make it run other code."""

    def find_class(self, module: str, name: str) -> Any:
        package, found = module.partition(".")[0], getattr(sys.modules.get(module), name, None)
        is_data = isinstance(found, type) and (issubclass(found, tuple) or dataclasses.is_dataclass(found))
        if (package == "numpy" and name in _NUMPY_PARTS) or (package in _PACKAGES and is_data):
            return super().find_class(module, name)
        raise ValueError(f"the checkpoint holds {module}.{name}, which is not data; delete it to start again")


class Journal:
    """Entries are only ever appended, so a kill can damage only the last, which is then dropped.

    Each is marked with its call. Two jobs that are given one file both write to it, and neither must take
    the other's work for its own.

    Parameters
    ----------
    file
        Open to read and append.
    reading
        Do no new work. That is how a partial result is made.
    seconds
        Raise `Paused` once new work has gone on for this long. Where that happens changes no result.
    """

    def __init__(self, file: IO[bytes], *, reading: bool = False, seconds: float = math.inf) -> None:
        self.reading = reading
        self._file = file
        self._seconds = seconds
        self._deadline: float | None = None
        self._lock = threading.Lock()
        self._writable = not reading
        self._stages = 0
        self._mark = 0
        self._places: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._scan()
        self.has_work = any(stage != _ABOUT_THE_CALL for stage in self._places)

    def _scan(self) -> None:
        size = self._file.seek(0, io.SEEK_END)
        self._file.seek(0)
        signature = self._file.read(len(_SIGNATURE))
        if not _SIGNATURE.startswith(signature):
            raise ValueError(f"{getattr(self._file, 'name', 'it')} is not a checkpoint; choose another name")
        end = len(signature) * (signature == _SIGNATURE)
        while end and len(head := self._file.read(_HEAD.size)) == _HEAD.size:
            mark, stage, index, length = _HEAD.unpack(head)
            content = self._file.read(min(length, size))
            if self._file.read(_CHECKSUM.size) != _CHECKSUM.pack(zlib.crc32(head + content)):
                break
            if stage == _ABOUT_THE_CALL and not self._places:
                self._mark = mark
            if mark == self._mark:
                self._places[stage][index] = end
            end = self._file.tell()
        if end < size and not self.reading:
            self._file.truncate(end)

    @property
    def call(self) -> Any:
        """What `begin` was given; None before that."""
        return self.read(_ABOUT_THE_CALL, 0) if self.holds(_ABOUT_THE_CALL, 0) else None

    def begin(self, call: Any) -> None:
        """Empty the journal, and record what it is for."""
        self._file.truncate(0)
        self._places.clear()
        self._mark = zlib.crc32(pickle.dumps(call, _PROTOCOL))
        self._append(_SIGNATURE)
        self.write(_ABOUT_THE_CALL, 0, call)
        self.has_work = False

    def next_stage(self) -> int:
        self._places.pop(self._stages - 1, None)
        self._stages += 1
        return self._stages - 1

    def holds(self, stage: int, index: int) -> bool:
        """Whether it was there when the journal was opened."""
        return index in self._places.get(stage, ())

    def read(self, stage: int, index: int) -> Any:
        with self._lock:
            self._file.seek(self._places[stage][index])
            *_, length = _HEAD.unpack(self._file.read(_HEAD.size))
            return _DataOnly(io.BytesIO(self._file.read(length))).load()

    def write(self, stage: int, index: int, value: Any) -> None:
        content = pickle.dumps(value, _PROTOCOL)
        entry = _HEAD.pack(self._mark, stage, index, len(content)) + content
        self._append(entry + _CHECKSUM.pack(zlib.crc32(entry)))
        self.has_work = True

    def _append(self, content: bytes) -> None:
        with self._lock:
            if not self._writable:
                return
            try:
                self._file.seek(0, io.SEEK_END)
                self._file.write(content)
                self._file.flush()
            except OSError as error:
                self._writable = False
                warnings.warn(f"the run goes on, but no more of it can be kept: {error}", stacklevel=1)

    def stop_writing(self) -> None:
        """Threads can outlive an interrupted measurement, and its file."""
        with self._lock:
            self._writable = False

    def time_is_up(self) -> bool:
        """Ask before each new piece of work. The first one is always allowed."""
        if self._deadline is None:
            self._deadline = time.monotonic() + self._seconds
            return False
        return time.monotonic() >= self._deadline


def current() -> Journal | None:
    """The journal of the measurement on this thread. Inside a piece of work there is none."""
    return _CURRENT.get()


@contextmanager
def keeping(journal: Journal | None) -> Iterator[None]:
    token = _CURRENT.set(journal)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def kept(work: Callable[[], Value]) -> Value:
    """The value of one piece of work, which is not done again when its measurement goes on.

    It must act only through its value, which is made of numbers, text, arrays, tuples and records.
    """
    journal = current()
    if journal is None:
        return work()
    stage = journal.next_stage()
    if journal.holds(stage, 0):
        found: Value = journal.read(stage, 0)
        return found
    if journal.reading:
        raise Unfinished
    if journal.time_is_up():
        raise Paused
    with keeping(None):
        value = work()
    journal.write(stage, 0, value)
    return value
