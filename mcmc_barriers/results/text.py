"""Numbers and tables as plain text."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mcmc_barriers.results.symbols import printable

LINE_WIDTH = 100


def number(value: float) -> str:
    """Three significant figures, or every digit of a count under ten million."""
    if 1000 <= abs(value) < 1e7 or (abs(value) < 1000 and value == round(value)):
        return f"{round(value):,}"
    return f"{value:.3g}"


def from_log(logarithm: float) -> str:
    """exp(logarithm), also where that is past the range of a float."""
    if abs(logarithm) < 700 or not math.isfinite(logarithm):
        return number(math.exp(logarithm))
    return f"10^{logarithm / math.log(10):.6g}"


def table(rows: Iterable[Sequence[str]]) -> str:
    """Left-aligned columns. The last one wraps."""
    listed = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*listed, strict=True)][:-1]
    lines = []
    for *cells, last in listed:
        start = "".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        wrapped = textwrap.wrap(last, max(LINE_WIDTH - len(start), 40), break_on_hyphens=False) or [""]
        lines.append((start + ("\n" + " " * len(start)).join(wrapped)).rstrip())
    return "\n".join(lines)


def status(reason: str) -> str:
    """Of a result that rests on sampled profiles."""
    return f"NOT RELIABLE: {reason}. A larger budget for each instance may help" if reason else "reliable"


def sections(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def notes(lines: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(line, LINE_WIDTH, subsequent_indent="  ") for line in lines if line)


def _cell(column: Any, at: int, style: str) -> str:
    return "" if at >= len(column) else "unknown" if math.isnan(column[at]) else format(column[at], style)


def columns(named: Mapping[str, Any], style: str | Sequence[str] = ".6g", what: str = "rows", most: int = 21) -> str:
    """A table of all the rows, or of an even spread of them."""
    count, styles = len(next(iter(named.values()))), [style] * len(named) if isinstance(style, str) else style
    shown = sorted({round(row * (count - 1) / (most - 1)) for row in range(most)})
    rows = [[_cell(column, at, one) for column, one in zip(named.values(), styles, strict=True)] for at in shown]
    return table([list(named), *rows]) + f"\n({len(shown)} of {count:,} {what} shown)" * (len(shown) < count)


def by_level(curve: Any, named: Mapping[str, Any], style: str = ".6g") -> str:
    return columns(
        {"level": curve.levels, "overlap": curve.overlaps, **named}, ["d", ".4g", *[style] * len(named)], "levels"
    )
