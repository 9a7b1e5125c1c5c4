"""Tables of numbers, with or without names on their rows and columns."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mcmc_barriers.models.readers.cells import Row, is_number, read_rows, to_numbers
from mcmc_barriers.results.records import Array

_SUMMARIES = {"total", "totals", "sum", "mean", "average", "grand total"}


class Table(NamedTuple):
    values: Array
    columns: list[str] | None
    rows: list[str] | None


def name_key(name: str) -> str:
    """Programs change the case and the punctuation of names, so neither tells two apart."""
    return re.sub(r"[\W_]+", " ", name.casefold()).strip() or name


def require_distinct(path: Path, names: list[str]) -> tuple[str, ...]:
    for name, count in Counter(names).items():
        if count > 1 or not name:
            raise ValueError(
                f"{path}: {f'the name {name!r} is used {count} times' if name else 'a column has no name'}"
            )
    return tuple(names)


def _has_numbers(row: Row, width: int) -> bool:
    return 2 * sum(map(is_number, row.cells)) >= max(1, width - 1)


def read_table(path: Path, square: bool) -> Table:
    """Titles above the table and notes below it are left out. `square` lets numbers be names, where they must be."""
    rows = read_rows(path)
    widths = Counter(len(row.cells) for row in rows if any(map(is_number, row.cells)))
    width = max(widths, key=lambda one: (widths[one], one), default=0)
    if not (
        numeric := [at for at, row in enumerate(rows) if _has_numbers(row, width) and len(row.cells) > (width > 2)]
    ):
        raise ValueError(f"{path} has no rows of numbers")
    first, last = numeric[0], numeric[-1]
    while last + 1 < len(rows) and (
        any(map(is_number, rows[last + 1].cells)) or len(rows[last + 1].cells) == width > 1
    ):
        last += 1
    while first and any(map(is_number, rows[first - 1].cells[1:])) and len(rows[first - 1].cells) >= width - 1:
        first -= 1
    header = rows[first - 1].cells if first and len(rows[first - 1].cells) >= max(width - 1, 1) else None
    body = rows[first : last + 1]
    if header is None and len(body) > 1 and (not body[0].cells[0] or len(body[0].cells) == width - 1):
        header, body = body[0].cells, body[1:]
    elif header is None and square and width > 1 and len(body) > 2:
        # A first row of names that are numbers, or that start with one label.
        labelled = not is_number(body[0].cells[0]) and is_number(body[1].cells[0])
        if (
            labelled
            or (len(body) == width + 1 and is_number(body[1].cells[0]))
            or (len(body) == width and not is_number(body[0].cells[0]))
        ):
            header, body = body[0].cells, body[1:]
    width = max(width, len(header or ()))
    for line, cells in body:
        if len(cells) != width:
            raise ValueError(f"{path}, line {line}: it has {len(cells)} cells, and the table has {width} columns")
        if name_key(cells[0]) in _SUMMARIES and not square:
            raise ValueError(f"{path}, line {line}: a row named {cells[0]!r} is not a sample; remove it")
    unnamed = header is not None and (len(header) < width or not header[0])
    worded = 2 * sum(not is_number(row.cells[0]) for row in body) > len(body)
    if width > 1 and (unnamed or worded or (square and width == len(body) + 1 and len(body) > 1)):
        labels, body = [row.cells[0] for row in body], [Row(row.line, row.cells[1:]) for row in body]
        header = header and header[len(header) - width + 1 :]
        return Table(to_numbers(path, body, header), header, labels)
    return Table(to_numbers(path, body, header), header, None)


def _counts(labels: list[str]) -> bool:
    return any(labels == [str(first + at) for at in range(len(labels))] for first in (0, 1))


def read_square(path: Path, table: Table) -> tuple[Array, tuple[str, ...] | None]:
    """The matrix with its rows in the order of its columns, and their names."""
    values, columns, rows = table
    if values.shape[0] != values.shape[1]:
        raise ValueError(
            f"{path} has {values.shape[0]} rows and {values.shape[1]} columns of numbers, so it is not square"
        )
    if columns and rows and rows != columns:
        places = {name_key(name): at for at, name in enumerate(rows)}
        if len(places) == len(rows) and set(places) == set(map(name_key, columns)):
            values = values[np.array([places[name_key(name)] for name in columns])]
        elif not _counts(rows):
            odd = next((name for name in columns if name_key(name) not in places), columns[0])
            raise ValueError(f"{path}: the rows and the columns have different names; no single row is named {odd!r}")
    names = columns or rows
    return values, require_distinct(path, names) if names else None
