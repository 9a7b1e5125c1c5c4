"""From a sheet to a table of numbers: which cells are names, and which are data."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mcmc_barriers.models.contents.labelled import name_key
from mcmc_barriers.models.readers.sheets import VALUE, to_numbers
from mcmc_barriers.models.readers.source import Source, listing
from mcmc_barriers.results.records import Array

HEADER_OR_DATA = "give header=True or False (--header or --no-header)"
_SUMMARY = re.compile(r"(\w+ )?(totals?|sum|mean|average|avg|median|sd|std|stdev|variance|min|max|count)")
_ID = re.compile(r"(\w+ )?id|index|unnamed \d+|#")
_QUANTITY = re.compile(r"\W*\d[\d.,'’ \xa0\u202f]*\D*")
_SURELY_COUNTS = 5
_ROUNDING = 0.01
"""How far, in its column's standard deviations, a spreadsheet may have rounded a sum or a mean."""


def _are_whole(cells: Sequence[str]) -> bool:
    return all(cell.lstrip("-").isdecimal() for cell in cells)


def _counts(labels: Sequence[str]) -> bool:
    return any(list(labels) == [str(first + at) for at in range(len(labels))] for first in (0, 1))


def _could_be_names(labels: Sequence[str], data: Sequence[str]) -> bool:
    """Numbers could, if they count, or are distinct whole ones beside data that are not."""
    return _counts(labels) or (len(set(labels)) == len(labels) and _are_whole(labels) and not _are_whole(data))


def _are_words(labels: Sequence[str]) -> bool:
    """Distinct names, and not a feature such as 12% or 5 mg that must not be dropped for them."""
    quantities = sum(bool(_QUANTITY.fullmatch(label)) for label in labels)
    return len(set(labels)) == len(labels) > 2 * quantities and all(labels) and not any(map(VALUE.fullmatch, labels))


def _matrix_has_header(source: Source, sheet: pd.DataFrame) -> bool:
    (rows, width), top, left = sheet.shape, list(sheet.iloc[0]), list(sheet[0])
    if rows == 1:
        return False
    if not top[0] or any(cell and not VALUE.fullmatch(cell) for cell in top[width > 1 :]):
        return True
    if not VALUE.fullmatch(top[0]):
        return bool(VALUE.fullmatch(left[1])) or rows == width > 2
    inner = list(sheet.iloc[1, 1:])
    corner = rows == width > 2 and top == left and _could_be_names(top[1:], inner)
    if corner or (width == 1 and top == ["0"]):
        raise source.error(f"the first row may be a header or data; {HEADER_OR_DATA}", sheet.index[0])
    if not top[-1]:
        return (rows == width or top == ["0", ""]) and _could_be_names(top[:-1], inner)
    return rows == width + 1 > 2 and _could_be_names(top, inner)


def take_header(source: Source, sheet: pd.DataFrame, header: bool) -> pd.DataFrame:
    """The body under the header's names, or under numbers from 1. R writes no name above the row names."""
    if not header:
        source.notes.append("no header")
        return sheet.set_axis([str(1 + at) for at in sheet.columns], axis=1)
    names, body = list(sheet.iloc[0]), sheet.iloc[1:]
    if body.empty:
        raise source.error("it has a header and no rows")
    source.notes.append(f"the header on line {sheet.index[0]}")
    if not names[-1] and names[0]:
        left = list(body[0])
        numbered = len(names) > 2 and _are_whole(left) and len(set(left)) == len(left)
        if not (source.row_names or _are_words(left) or _counts(left) or numbered):
            advice = "give row_names=True or decimal=',' (--row-names or --decimal)"
            raise source.error(f"a name is missing: a column may name the rows, or commas may mark decimals; {advice}")
        names = ["", *names[:-1]]
    names[0] = names[0].replace("Unnamed: 0", "")
    if (repeated := pd.Index(names).duplicated()).any():
        name = names[repeated.argmax()]
        raise source.error(f"the name {name!r} is used {names.count(name)} times" if name else "a column has no name")
    return body.set_axis(names, axis=1)


def _table(source: Source, body: pd.DataFrame, row_names: bool, needed: Sequence[str] = ()) -> pd.DataFrame:
    """Numbers in the chosen columns, by the rows' names if they have them."""
    labels = body.iloc[:, 0] if row_names else None
    source.notes += [f"row names from {body.columns[0] or 'the first column'}"] * row_names
    columns = source.chosen(list(body.columns[row_names:]), needed)
    if "" in columns:
        raise source.error("a column has no name")
    return pd.DataFrame(to_numbers(source, body[columns]), labels, columns)


def read_matrix(source: Source, sheet: pd.DataFrame) -> pd.DataFrame:
    """In a square matrix, an axis without names takes those of the other. Any other has a RangeIndex."""
    header = _matrix_has_header(source, sheet) if source.header is None else source.header
    body = take_header(source, sheet, header)
    first, left = body.columns[0], list(body.iloc[:, 0])
    numbered = body.shape[1] == len(body) + 1 > 2 and (header or _could_be_names(left, list(body.iloc[0, 1:])))
    named = body.shape[1] > 1 and first not in source.ignore and (not first or _are_words(left) or numbered)
    named = named if source.row_names is None else source.row_names
    table = _table(source, body, named)
    if not header:
        return table.set_axis(table.index if len(table) == table.shape[1] else range(table.shape[1]), axis=1)
    return table.set_axis(table.columns) if table.shape == (len(table), len(table)) and not named else table


def _sums_up(values: Array) -> bool:
    """Whether the last row is the sum or the mean of the others."""
    above, last = values[:-1], values[-1]
    if len(above) < 2 or not above.std(axis=0).any():
        return False
    return any(np.all(abs(last - one) <= _ROUNDING * above.std(axis=0)) for one in (above.sum(0), above.mean(0)))


def _require_samples(source: Source, labels: pd.Series, values: Array) -> None:
    """A summary is known by its name, by its numbers, or by being last and the only row whose name has no number."""
    odd = labels.map(lambda label: bool(_SUMMARY.fullmatch(name_key(label))))
    odd.iloc[-1] |= _sums_up(values)
    if source.footer:
        odd = odd.iloc[-1:]  # The footer may have been counted too short.
    elif len(labels) > 2:
        odd.iloc[-1] |= labels.str.contains(r"\d").tolist() == [True] * (len(labels) - 1) + [False]
    if odd.any() and source.footer != 0:
        line = int(odd.idxmax())
        advice = "give footer=N (--footer N) to leave out the last N rows, notes included, or 0 to read them all"
        raise source.error(f"the row that begins with {labels[line]!r} may be a sample or a summary; {advice}", line)


def _require_feature(source: Source, name: str, cells: Sequence[str], after_names: bool) -> None:
    """A table that was read and saved again has its old row numbers after the new ones."""
    if (len(cells) >= _SURELY_COUNTS and _counts(cells)) or _ID.fullmatch(name_key(name)):
        advice = "ignore= or features= (--ignore or --features)"
        advice = advice if after_names else "row_names=True or False (--row-names or --no-row-names)"
        raise source.error(f"the column {name!r} may name the rows or be a feature; give {advice}")


def read_samples(source: Source, sheet: pd.DataFrame, response: str) -> tuple[pd.DataFrame, pd.Series]:
    """The features and the response."""
    body = take_header(source, sheet, source.header is not False)
    matches = [name for name in body.columns if name_key(name) == name_key(response)]
    if len(matches := [response] if response in matches else matches) != 1:
        raise source.error(f"no single column named {response!r} is there for the response: {listing(body.columns)}")
    spoken_for = set(body.columns if source.features else (*matches, *source.ignore))
    named, first = source.row_names, body.columns[0]
    if named is None:
        named = not first or (first not in spoken_for and _are_words(list(body[first])))
        if (column := body.columns[int(named)]) not in spoken_for:
            _require_feature(source, column, list(body[column]), after_names=named)
    table = _table(source, body, named, matches)
    _require_samples(source, body[first], table.to_numpy())
    return table.drop(columns=matches), table[matches[0]]
