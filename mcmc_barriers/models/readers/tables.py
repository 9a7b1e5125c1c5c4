"""Tables of numbers, with or without names on their rows and columns."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mcmc_barriers.models.readers.cells import MISSING, Row, is_number, read_rows, to_numbers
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


def _counts(labels: Sequence[str]) -> bool:
    return any(list(labels) == [str(first + at) for at in range(len(labels))] for first in (0, 1))


def _are_words(labels: Sequence[str]) -> bool:
    """Names, and not a feature such as TRUE or 12% that must not be dropped for one."""
    return len(set(labels)) == len(labels) and not any(
        is_number(label.strip("%$€£¥<>~ ") or "0") or label in MISSING for label in labels
    )


def _are_labels(labels: Sequence[str], others: Sequence[str]) -> bool:
    """Numbers are names only if they count, or are distinct whole ones beside others that are not."""
    numbers = list(filter(is_number, labels))
    whole = len(set(labels)) == len(labels) and all(map(str.isdecimal, numbers))
    return _counts(labels) or (
        whole and (len(numbers) < len(labels) or not all(cell.lstrip("-").isdecimal() for cell in others))
    )


def _extent(path: Path, rows: list[Row], width: int) -> tuple[int, int]:
    """The first and the last row of the table's body. Doubtful rows are taken in, so that they are refused."""
    numeric = [
        at
        for at, row in enumerate(rows)
        if (_has_numbers(row, width) and len(row.cells) > (width > 2)) or (width == 1 and row.cells[0] in MISSING)
    ]
    if not numeric:
        raise ValueError(f"{path} has no rows of numbers")
    first, last = numeric[0], numeric[-1]
    while last + 1 < len(rows) and (
        any(map(is_number, rows[last + 1].cells)) or len(rows[last + 1].cells) == width > 1
    ):
        last += 1
    while first and any(map(is_number, rows[first - 1].cells[1:])) and len(rows[first - 1].cells) >= width - 1:
        first -= 1
    return first, last


def _begins_with_header(body: list[Row], width: int, square: bool) -> bool:
    """For a first row that has numbers in it."""
    top, second = body[0].cells, body[1].cells
    if not top[0] or len(top) == width - 1:
        return True
    if not square:
        return not all(map(is_number, top[1:]))
    if width == 1 or len(body) == 2:
        return False
    if is_number(top[0]):
        return len(body) == width + 1 and _are_labels(top, second)
    return is_number(second[0]) or len(body) == width


def read_table(path: Path, square: bool) -> Table:
    """Titles above the table and notes below it are left out. `square` lets numbers be names, where they must be."""
    rows = read_rows(path)
    widths = Counter(len(row.cells) for row in rows if any(map(is_number, row.cells)))
    width = max(widths, key=lambda one: (widths[one], one), default=0)
    first, last = _extent(path, rows, width)
    header = rows[first - 1].cells if first and len(rows[first - 1].cells) >= max(width - 1, 1) else None
    body = rows[first : last + 1]
    if header is None and len(body) > 1 and _begins_with_header(body, width, square):
        header, body = body[0].cells, body[1:]
    width = max(width, len(header or ()))
    for line, cells in body:
        if len(cells) != width:
            raise ValueError(f"{path}, line {line}: it has {len(cells)} cells, and the table has {width} columns")
        if name_key(cells[0]) in _SUMMARIES and not square:
            raise ValueError(f"{path}, line {line}: a row named {cells[0]!r} is not a sample; remove it")
    labels = [row.cells[0] for row in body]
    if width == 1 and header is None and labels[0] == "0" and labels[1:] and all("." in cell for cell in labels[1:]):
        raise ValueError(f"{path}, line {body[0].line}: 0 may be a header or a value; write a name, or 0.0")
    if width == 2 and header and len(header) == 1 and all(map(is_number, labels)) and not _counts(labels):
        raise ValueError(f"{path} has one name above two columns; a single column needs decimal points, not commas")
    unnamed = header is not None and (len(header) < width or header[0] in ("", "Unnamed: 0"))
    one_wider = square and width == len(body) + 1 > 2
    if width > 1 and (
        unnamed or _are_words(labels) or (one_wider and (header is not None or _are_labels(labels, body[0].cells[1:])))
    ):
        header = header and header[len(header) - width + 1 :]
        return Table(to_numbers(path, [Row(row.line, row.cells[1:]) for row in body], header), header, labels)
    if width > 1 and (
        repeated := [name for name, count in Counter(labels).items() if count > 1 and name[:1].isalpha()]
    ):
        raise ValueError(
            f"{path}: the first column has {repeated[0]!r} more than once, so it is neither row names nor numbers"
        )
    return Table(to_numbers(path, body, header), header, None)


def read_square(path: Path, table: Table) -> tuple[Array, tuple[str, ...] | None]:
    """The matrix with its rows in the order of its columns, and their names."""
    values, columns, rows = table
    if values.shape[0] != values.shape[1]:
        raise ValueError(
            f"{path} has {values.shape[0]} rows and {values.shape[1]} columns of numbers, so it is not square"
            + "; a single column needs decimal points, not commas" * (values.shape[1] == 2)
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
