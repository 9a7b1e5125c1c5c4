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


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_text(path: Path) -> str:
    require_memory(_BYTES_IN_MEMORY * path.stat().st_size, f"reading {path}", "save it as .npy")
    content = path.read_bytes()
    return content.decode(json.detect_encoding(content), "backslashreplace")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]


def _separator(lines: Sequence[str]) -> str:
    """The first that cuts most of the last lines alike. Commas come late, since they can be decimal marks."""
    sample = lines[-_SAMPLE_LINES:]
    for separator in _SEPARATORS:
        widths = Counter(len(row) for row in _split(sample, separator) if len(row) > 1)
        if widths and widths.total() >= len(sample) / 2:
            return separator
    return "\t"


def read_rows(path: Path) -> list[Row]:
    """The rows that have something in them, without comments or empty cells at their ends."""
    lines = enumerate(read_text(path).splitlines(), 1)
    numbered = [(at, line) for at, line in lines if line.strip() and not _COMMENT.match(line)]
    texts = [line for _, line in numbered]
    try:
        split = _split(texts, _separator(texts))
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as a table: {error}") from error
    if len(split) != len(texts):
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
