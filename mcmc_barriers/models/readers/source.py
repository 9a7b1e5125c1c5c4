"""A file that is being read: its bytes, what the user says of its layout, and what was left out."""

import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcmc_barriers.arguments import listed, whole
from mcmc_barriers.memory import require_memory

_GZIP = b"\x1f\x8b"
_BYTES_IN_MEMORY = 40
"""For each byte of a text, while it is held as cells."""
_MOST_LISTED = 8


def listing(items: Iterable[object]) -> str:
    shown = list(map(str, items))
    return ", ".join(shown[:_MOST_LISTED]) + f", ... ({len(shown):,} in all)" * (len(shown) > _MOST_LISTED)


@dataclass
class Source:
    """The options are those of `read_tensor`. None leaves a question to the file."""

    path: Path
    header: bool | None = None
    row_names: bool | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    footer: int | None = None
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.features = None if self.features is None else list(map(str, listed("features", self.features, 1, 10**7)))
        self.ignore = list(map(str, listed("ignore", self.ignore, 0, 10**7)))
        self.footer = self.footer and whole("footer", self.footer)
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """Its bytes, unpacked if it is gzipped."""
        with self.path.open("rb") as file:
            try:
                yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise self.error(f"it is damaged or cut short ({error})") from error

    def text(self) -> str:
        with self.opened() as file:
            require_memory(_BYTES_IN_MEMORY * file.seek(0, io.SEEK_END), f"reading {self.path}", "save it as .npy")
            file.seek(0)
            content: bytes = file.read()
        if "\0" in (text := content.decode(json.detect_encoding(content), "backslashreplace")):
            raise self.error("it is not a text file; unpack it, or save it as CSV")
        return text

    def error(self, problem: str, line: int | None = None) -> ValueError:
        so_far = f" (having skipped {'; '.join(self.skipped)})" * bool(self.skipped)
        return ValueError(f"{self.path}{f', line {line}' if line else ''}: {problem}{so_far}")

    def note(self, what: str, items: Iterable[object]) -> None:
        if shown := listing(items):
            self.notes.append(f"{what} {shown}")

    def leave_out(self, what: str, items: Iterable[object]) -> None:
        if shown := listing(items):
            self.skipped.append(f"{what} {shown}")

    def chosen(self, names: Sequence[str], needed: Sequence[str] = ()) -> list[str]:
        """Those of a file's columns or arrays that the options keep."""
        if unknown := [name for name in (*(self.features or ()), *self.ignore) if name not in names]:
            raise self.error(f"it has no {unknown[0]!r}, but only {listing(names)}")
        wanted = dict.fromkeys([*(names if self.features is None else self.features), *needed])
        kept = [name for name in wanted if name not in self.ignore or name in needed]
        self.note("without", sorted(set(names).difference(kept)))
        return kept
