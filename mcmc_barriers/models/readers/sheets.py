"""From text to a sheet: a table of text cells by line number, without comments, titles or notes."""

import io
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mcmc_barriers.models.contents.labelled import name_key
from mcmc_barriers.models.readers.source import Source
from mcmc_barriers.results.records import Array

MISSING = "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None"
VALUE = re.compile(rf"[-+−]?((\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[iI]nf)|{'|'.join(MISSING)}")
"""What stands in a number's place."""
END = re.compile(r"(source|target|from|to|src|dst)( ?node ?(id)?)?|(node|vertex) ?[12]")
"""The usual names of an edge's ends."""
_COMMENT = re.compile(r"\s*([#%](\s|[#%]|$)|sep=.$)")
_SAMPLE_LINES = 60
_stripped = np.vectorize(str.strip, otypes=[object])
_values = np.vectorize(lambda cell: bool(VALUE.fullmatch(cell)), otypes=[bool])


def _trimmed(sheet: pd.DataFrame) -> pd.DataFrame:
    sheet = sheet.loc[:, (sheet != "").any()]
    return sheet.set_axis(range(sheet.shape[1]), axis=1)


def _cells(source: Source, lines: dict[int, str], separator: str) -> pd.DataFrame:
    width = max(len(line.split(separator.strip(" ") or None)) for line in lines.values())
    try:
        sheet = pd.read_csv(
            io.StringIO("\n".join(lines.values())), sep=separator.replace(" ", r"\s+"), names=range(width),
            index_col=False, dtype=object, na_filter=False, skipinitialspace=True,
        )  # fmt: skip
        return _trimmed(pd.DataFrame(_stripped(sheet.to_numpy()), list(lines), dtype=object))
    except ValueError as error:
        raise source.error("it has a quotation mark that is not closed on its line") from error


def _separator(source: Source, lines: list[str]) -> str:
    """The one that cuts most lines, and leaves the most numbers. Commas come late, as they can mark decimals."""
    sample, scores = [re.sub(r'"[^"]*"', "0", line).strip(" ") for line in lines[-_SAMPLE_LINES:]], {}
    bare_commas = source.decimal == "," and not any(re.search(r'\d,\d+"', line) for line in lines)
    for separator in "\t;| " if bare_commas else "\t;|, ":
        if 2 * sum(separator in line for line in sample) >= len(sample):
            cells = [cell.strip() for line in sample for cell in line.split(separator) if cell]
            scores[separator] = max(0.5, _values(cells).mean())
    return max(scores, key=scores.__getitem__, default="\t")


def _data_in_comments(comments: dict[int, str], sheet: pd.DataFrame, separator: str, response: str) -> dict[int, str]:
    """A header as NumPy writes it, just above the numbers, and rows whose names begin as comments do."""
    found: dict[int, str] = {}
    named = not _values(sheet.iloc[len(sheet) // 2 :, 0]).any()
    heading = _values(sheet.iloc[0]).all()
    for line, comment in comments.items():
        rest = _values([cell.strip() for cell in comment.split(separator)[1:] if cell.strip()])
        names = comment.lstrip("# ").split(separator)
        prose = "=" in comment or (separator == " " and response not in comment.split())
        if heading and line == sheet.index[0] - 1 and len(names) == sheet.shape[1] > 1 and not prose:
            found |= {} if rest.any() else {line: comment.lstrip("# ")}
        elif named and len(rest) and rest.all():
            found[line] = comment
    return found


def names_two_ends(row: Iterable[str]) -> bool:
    return sum(bool(END.fullmatch(name_key(cell))) for cell in row) == 2


def _first_row(sheet: pd.DataFrame, values: Array, width: int) -> int:
    """The header, or else the first row of data."""
    for at, row in enumerate(sheet.to_numpy()[:_SAMPLE_LINES]):
        if names_two_ends(row) and not values[at].any():
            return at
    cells, numeric = (sheet.to_numpy() != "").sum(axis=1), values.sum(axis=1) > 0
    if 2 * numeric.sum() < len(sheet):
        return int((cells == width).argmax())
    # A title can have a year in it, but then a header follows.
    wide = cells >= width - 1
    first = int((numeric & (values[:, 0] | (wide & np.append(numeric[1:], True)))).argmax())
    if wide[:first].any() and (sheet.iat[first, 0] or not wide[first]):
        first = int(np.flatnonzero(wide[:first])[-1])
    # A row with a slip in it can pass for a header, and must not turn the real one into a title.
    while first and cells[first - 1] == width and sheet.index[first - 1] == sheet.index[first] - 1:
        first -= 1
    return first


def _without_titles_and_notes(sheet: pd.DataFrame, footer: int | None) -> pd.DataFrame:
    """Notes hold no number, and follow an empty line or a label such as "Source:". Doubtful rows are kept."""
    values = _values(sheet)
    width = int(np.bincount((sheet != "").sum(axis=1), 1 + values.sum(axis=1)).argmax())
    first, end = _first_row(sheet, values, width), max(0, len(sheet) - (footer or 0))
    for at in range(end - 1, first, -1):
        cells = list(filter(None, sheet.iloc[at]))
        labelled = cells[0].endswith(":") or (len(cells) == 1 and ": " in cells[0])
        if values[at].any() or (len(cells) == width > 1 and not labelled):
            break
        if labelled or sheet.index[at] > sheet.index[at - 1] + 1:
            end = at
    return _trimmed(sheet.iloc[first:end])


def read_sheet(source: Source, text: str, response: str = "") -> tuple[pd.DataFrame, str]:
    """The sheet, and its separator. The name of a response tells a header from a comment in prose."""
    lines = dict(enumerate(text.splitlines(), 1))
    comments = {at: lines.pop(at) for at, line in list(lines.items()) if _COMMENT.match(line)}
    if empty := [at for at, line in lines.items() if line == '""']:
        raise source.error("the value is missing", empty[0])
    blank = {at: lines.pop(at) for at, line in list(lines.items()) if not re.search(r'[^\s;|,"]', line)}
    if not lines:
        raise source.error("it is empty")
    separator = _separator(source, list(lines.values()))
    sheet = _cells(source, lines, separator)
    if restored := _data_in_comments(comments, sheet, separator, response):
        sheet = _cells(source, dict(sorted((lines | restored).items())), separator)
    source.note("without comments on lines", sorted(comments.keys() - restored.keys()))
    if (kept := _without_titles_and_notes(sheet, source.footer)).empty:
        raise source.error("no rows are left")
    # An empty row may be a sample, or an entry of a vector, of which all is missing.
    holes = [at for at, line in blank.items() if at > kept.index[0] and (line or at < kept.index[-1])]
    source.leave_out("lines", sheet.index.difference(kept.index).union(holes))
    return kept, separator


def to_numbers(source: Source, body: pd.DataFrame) -> Array:
    """A comma is a decimal mark only where the table shows that it must be."""
    cells = pd.Series(body.to_numpy().ravel(), dtype=object).str.replace("−", "-")
    commas, thousands = cells.str.contains(","), cells.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
    if source.decimal == "," or (not source.decimal and commas.any() and not cells.str.contains(r"\.").any()):
        if not source.decimal and thousands[commas].all():
            problem = f"the comma in {cells[commas].iloc[0]!r} may mark decimals or thousands"
            raise source.error(f"{problem}; give decimal= (--decimal)")
        cells = cells.str.translate(str.maketrans(",.", ".,"))
    else:
        cells[thousands] = cells[thousands].str.replace(",", "")
    if not (finite := np.isfinite(pd.to_numeric(cells, errors="coerce").to_numpy(float)).reshape(body.shape)).all():
        row, column = np.argwhere(~finite)[0]
        cell, name = body.iat[row, column], body.columns[column]
        problem = f"has {cell!r}, which is not a finite number" if cell else "is empty"
        options = "the options ignore, row_names, footer and decimal may help"
        advice = "missing values cannot be used" if cell in ("", *MISSING) else options
        raise source.error(f"column {name!r} {problem}; {advice}", body.index[row])
    # pandas' own conversion can be off in the last digit.
    return np.asarray(cells.to_numpy(object).astype(float).reshape(body.shape))
