"""From a text file to rows of cells, and from cells to numbers."""

import csv
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mcmc_barriers.memory import require_memory
from mcmc_barriers.results.records import Array

_SEPARATORS = "\t", ";", "|", ",", " "
_SAMPLE_LINES = 60
_BYTES_IN_MEMORY = 25
"""For each byte of a file, while it is held as cells."""
_NUMBER = re.compile(r"[-+−]?((\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_COMMENT = re.compile(r"\s*([#%](\s|[#%]|$)|sep=.$)")
_WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_EMPTY_VALUE = '""'
MISSING = {"NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None"}


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_text(path: Path) -> str:
    require_memory(_BYTES_IN_MEMORY * path.stat().st_size, f"reading {path}", "save it as .npy")
    content = path.read_bytes()
    if "\0" in (text := content.decode(json.detect_encoding(content), "backslashreplace")):
        raise ValueError(f"{path} is not a text file; unpack it, or save it as CSV")
    return text


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]


def _numeric_share(lines: Sequence[str], separator: str) -> float:
    rows = _split(lines, separator)
    return sum(is_number(cell) for row in rows if len(row) > 1 for cell in row) / sum(map(len, rows))


def _separator(lines: Sequence[str]) -> str:
    """The first that cuts most of the last lines alike. Commas come late, since they can be decimal marks."""
    sample = lines[-_SAMPLE_LINES:]
    for separator in _SEPARATORS:
        widths = Counter(len(row) for row in _split(sample, separator) if len(row) > 1)
        if widths and widths.total() >= len(sample) / 2:
            spaced = separator == "," and _numeric_share(sample, " ") > max(_numeric_share(sample, ","), 0.5)
            return " " if spaced else separator
    return "\t"


def _heads(comment: str, line: str, separator: str) -> bool:
    """Whether a comment names the columns of the numbers below it, as NumPy writes them, or as "% fat" does."""
    (names,), (cells,) = _split([comment], separator), _split([line], separator)
    prose = separator == " " or "=" in comment
    return len(names) == len(cells) > 1 and all(map(is_number, cells)) and not (prose or any(map(is_number, names)))


def read_rows(path: Path) -> list[Row]:
    """The rows that have something in them, without comments or empty cells at their ends."""
    lines = read_text(path).splitlines()
    if _EMPTY_VALUE in lines:
        raise ValueError(f"{path}, line {lines.index(_EMPTY_VALUE) + 1}: the value is missing")
    numbered = [(at, line) for at, line in enumerate(lines, 1) if line.strip() and not _COMMENT.match(line)]
    try:
        separator = _separator([line for _, line in numbered])
        if numbered and (above := numbered[0][0] - 1):
            comment = lines[above - 1].lstrip("# ")
            numbered[:0] = [(above, comment)] * _heads(comment, numbered[0][1], separator)
        split = _split([line for _, line in numbered], separator)
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as a table: {error}") from error
    if len(split) != len(numbered):
        raise ValueError(f"{path} has a quotation mark that is not closed on its line")
    for cells in split:
        while cells and not cells[-1]:
            cells.pop()
    rows = [Row(at, cells) for (at, _), cells in zip(numbered, split, strict=True) if cells]
    if not rows:
        raise ValueError(f"{path} is empty")
    margin = min(next(at for at, cell in enumerate(row.cells) if cell) for row in rows)
    return [Row(row.line, row.cells[margin:]) for row in rows] if margin else rows


def to_numbers(path: Path, rows: Sequence[Row], columns: Sequence[str] | None = None) -> Array:
    """Rows of equal length. A comma is a decimal mark only where the table shows that it must be."""
    with_commas = [cell for row in rows for cell in row.cells if "," in cell]
    decimal_commas = bool(with_commas) and not any("." in cell for row in rows for cell in row.cells)
    if decimal_commas and all(map(_WITH_THOUSANDS.fullmatch, with_commas)):
        raise ValueError(f"{path}: the comma in {with_commas[0]!r} may mark decimals or thousands; use a decimal point")
    values = np.empty((len(rows), len(rows[0].cells)))
    for out, (line, cells) in zip(values, rows, strict=True):
        for at, cell in enumerate(cells):
            if "," in cell and (decimal_commas or _WITH_THOUSANDS.fullmatch(cell)):
                cell = cell.replace(",", "." * decimal_commas)
            try:
                out[at] = np.nan if "_" in cell else float(cell.replace("−", "-"))
            except ValueError:
                out[at] = np.nan
        if not (finite := np.isfinite(out)).all():
            at = int(finite.argmin())
            problem = f"has {cells[at]!r}, which is not a finite number" if cells[at] else "is empty"
            raise ValueError(f"{path}, line {line}: column {repr(columns[at]) if columns else at + 1} {problem}")
    return values
