"""The readers that users call."""

import io
import logging
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.io

from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.contents.labelled import dense, unlabelled, unlabelled_design
from mcmc_barriers.models.readers import edges, tables
from mcmc_barriers.models.readers.sheets import names_two_ends, read_sheet
from mcmc_barriers.models.readers.source import Source, listing
from mcmc_barriers.results.records import Array, PathName


class Data(NamedTuple):
    """What a file holds, in the order of `observe`: `model.observe(*read_tensor(path))`."""

    data: Any
    signal: Array | None = None
    names: tuple[str, ...] | None = None

    @property
    def n(self) -> int:
        """The number of sites."""
        return int((self.data[0] if isinstance(self.data, tuple) else self.data).shape[-1])


def _matrix_market(source: Source, numbered: bool) -> dict[str, Any]:
    """SciPy alone would read 1,5 as 1, and take the missing end of a symmetric array for zeros."""
    content = re.sub(r"^\W*", "%%", source.text()).encode()
    try:
        rows, _, _, form, field, symmetry = scipy.io.mminfo(io.BytesIO(content))
        numbers = np.array(re.sub(rb"%.*", b"", content).split(), int if field == "integer" else float)
        matrix = scipy.io.mmread(io.BytesIO(content))
    except (ValueError, OverflowError) as error:
        raise source.error(f"it is not valid Matrix Market ({error})") from error
    triangle = math.comb(rows + (symmetry != "skew-symmetric"), 2)
    if form == "array" and symmetry != "general" and len(numbers[2:]) < triangle:
        raise source.error("it is cut short")
    if form != "array" and matrix.nnz != matrix.tocsr().nnz:
        raise source.error("an entry is listed twice")
    return {"data": np.squeeze(dense(matrix))} | ({"names": 1 + np.arange(rows)} if numbered else {})


def _arrays(source: Source, numbered: bool = False) -> dict[str, Any] | None:
    """What a NumPy, MATLAB or Matrix Market file holds, by name; None for any other file.

    With `numbered`, Matrix Market's rows are named as it counts them, from 1.
    """
    is_numpy = not {".npy", ".npz"}.isdisjoint(map(str.lower, source.path.suffixes))
    with source.opened() as file:
        if re.match(rb"\W*MatrixMarket", file.peek(1)):
            return _matrix_market(source, numbered)
        if not (is_matlab := re.match(rb"MATLAB \S+ MAT-file", file.peek(1))) and not is_numpy:
            return None
        require_memory(file.seek(0, io.SEEK_END), f"reading {source.path}")
        file.seek(0)
        try:
            if is_matlab:
                found = scipy.io.loadmat(file, squeeze_me=True)
                return {name: array for name, array in found.items() if not name.startswith("__")}
            if isinstance(found := np.load(file), np.ndarray):
                return {"data": found}
            file.seek(0)
            return {"data": scipy.sparse.load_npz(file)} if {"format", "shape"} < set(found) else dict(found)
        except Exception as error:  # Each library has its own ways to fail on a damaged file.
            raise source.error(f"it is damaged, of MATLAB's -v7.3, or holds Python objects ({error})") from error


def _from_arrays(source: Source, found: dict[str, Any], response: str | None = None) -> Data:
    """One array, or X and the response, beside which a file may hold `signal` and `names`."""
    arrays = {name: dense(found[name]) for name in source.chosen(list(found))}

    def take(wanted: str) -> Any:
        alike = (name for name in arrays if name.casefold() == wanted.casefold())
        return arrays.pop(wanted if wanted in arrays else next(alike, ""), None)

    signal, names = take("signal"), take("names")
    if response:
        data: Any = take("X"), np.squeeze(take(response))
        if (np.ndim(data[0]), data[1].ndim) != (2, 1):
            raise source.error(f"it must hold a matrix X and a vector {response}, but holds {listing(found)}")
    elif len(arrays) != 1 or not np.ndim(data := arrays.popitem()[1]):
        raise source.error(f"it must hold one array of data, but holds {listing(found)}; give features= (--features)")
    source.leave_out("arrays", arrays)
    if names is not None:
        names = tuple(name.decode() if isinstance(name, bytes) else str(name).strip() for name in np.ravel(names))
        if len(set(names)) < len(names):
            raise source.error("a name is used twice")
    return Data(data, signal, names)


def _from_table(source: Source, table: Any) -> Data:
    try:
        data, names = unlabelled(table)
    except ValueError as error:
        raise source.error(f"{error}; the options header, row_names, ignore and decimal may help") from error
    return Data(data, None, names)


def _reported(source: Source, found: Data, sizes: str) -> Data:
    """One line to the log, which is a warning, and so is seen by default, if anything was skipped unasked."""
    parts = [sizes, *source.notes, *(f"skipped {what}" for what in source.skipped)]
    level = logging.WARNING if source.skipped else logging.INFO
    logging.getLogger("mcmc_barriers").log(level, "Read %s: %s.", source.path, "; ".join(parts))
    return found


def read_tensor(path: PathName, **layout: Any) -> Data:
    """Y for a Gaussian model: an array in a NumPy, MATLAB or Matrix Market file, or a matrix or a vector as text.

    Parameters
    ----------
    header, row_names : bool, optional
        Whether the first row, and the first column, hold names.
    features, ignore : list of str, optional
        The columns or arrays to read, or to leave out. Columns without names count from 1.
    footer : int, optional
        How many rows at the bottom are not part of the table.
    decimal : {".", ","}, optional

    Examples
    --------
    >>> found = read_tensor("correlations.csv")  # doctest: +SKIP
    >>> instance = SparsePCA(found.n, 5, 0).observe(*found)  # doctest: +SKIP
    """
    source = Source(Path(path).expanduser(), **layout)
    if (arrays := _arrays(source)) is None:
        found = _from_table(source, tables.read_matrix(source, read_sheet(source, source.text())[0]))
    else:
        found = _from_arrays(source, arrays)
    return _reported(source, found, f"{' × '.join(f'{size:,}' for size in found.data.shape)} entries")


def read_regression(path: PathName, response: str = "y", **layout: Any) -> Data:
    """(X, y) from a table with a column named `response`, or from .npz or .mat. The options are `read_tensor`'s."""
    source = Source(Path(path).expanduser(), **layout)
    if (arrays := _arrays(source)) is None:
        sheet, _ = read_sheet(source, source.text(), response)
        data, names = unlabelled_design(tables.read_samples(source, sheet, response))
        found = Data(data, None, names)
    else:
        found = _from_arrays(source, arrays, response)
    return _reported(source, found, f"{len(found.data[1]):,} samples of {found.n:,} features")


def _is_binary(sheet: Any) -> bool:
    """Apart from any names. That tells a small adjacency matrix from a short list of weighted edges."""
    return all(re.fullmatch(r"[01]([.,]0*)?([eE]\+0+)?", cell) for cell in sheet.iloc[1:, 1:].to_numpy().flat)


def _graph(source: Source) -> Data:
    if (arrays := _arrays(source, numbered=True)) is not None:
        return _from_arrays(source, arrays)
    text = source.text()
    if (graph := edges.read_networkx(source, text) or edges.read_dimacs(source, text)) is None:
        sheet, separator = read_sheet(source, text)
        rows, width = sheet.shape
        if not names_two_ends(sheet.iloc[0]) and width > 2 and rows < 2 * width and (width > 4 or _is_binary(sheet)):
            return _from_table(source, tables.read_matrix(source, sheet))
        graph = edges.read_pairs(source, sheet, separator)
    return Data(graph[0], None, graph[1])


def read_graph(path: PathName, **layout: Any) -> Data:
    """An adjacency matrix from DIMACS, GML, GraphML, a list of edges, or a matrix. The options are `read_tensor`'s."""
    found = _graph(source := Source(Path(path).expanduser(), **layout))
    if found.data.shape != (found.n, found.n):
        raise source.error(f"an adjacency matrix must be square, but its shape is {found.data.shape}")
    count = np.count_nonzero(np.triu(np.logical_or(found.data, found.data.T), 1))
    return _reported(source, found, f"{found.n:,} vertices and {count:,} edges")
