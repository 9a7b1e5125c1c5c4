"""The readers that users call."""

import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mcmc_barriers.models.readers.cells import read_rows, read_text
from mcmc_barriers.models.readers.edges import read_dimacs, read_pairs
from mcmc_barriers.models.readers.tables import name_key, read_square, read_table, require_distinct
from mcmc_barriers.results.records import Array, PathName

_LISTED_NAMES = 12
_SURELY_COUNTS = 5


class Data(NamedTuple):
    """What a file holds, in the order of `observe`: `model.observe(*read_tensor(path))`."""

    data: Any
    signal: Array | None = None
    names: tuple[str, ...] | None = None

    @property
    def n(self) -> int:
        """The number of sites."""
        return int((self.data[0] if isinstance(self.data, tuple) else self.data).shape[-1])


def _is_numpy(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def _read_numpy(path: Path, regression: bool) -> Data:
    """One array, or X and y, beside which an archive may hold `signal` and `names`."""
    with path.open("rb") as file:
        try:
            loaded = np.load(file)
            arrays = {"data": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, tokenize.TokenError) as error:
            raise ValueError(f"{path} is damaged, or holds Python objects and not numbers") from error
    arrays = {name.casefold(): array for name, array in arrays.items()}
    signal, names = arrays.pop("signal", None), arrays.pop("names", None)
    if regression and not ({"x", "y"} <= set(arrays) and arrays["x"].ndim == 2):
        raise ValueError(f"{path} must be an .npz file with a matrix X and a vector y, but holds {list(arrays)}")
    if not regression and (len(arrays) != 1 or not next(iter(arrays.values())).ndim):
        raise ValueError(f"{path} must hold one array of data beside any signal and names, but holds {list(arrays)}")
    data = (arrays["x"], arrays["y"].ravel()) if regression else next(iter(arrays.values()))
    if names is not None and names.dtype.kind == "S":
        names = np.strings.decode(names)
    return Data(data, signal, None if names is None else require_distinct(path, list(map(str, names.ravel()))))


def read_tensor(path: PathName) -> Data:
    """Y for a Gaussian model: any array in .npy or .npz, or a square matrix or a vector in CSV or TSV."""
    if _is_numpy(path := Path(path).expanduser()):
        return _read_numpy(path, False)
    table = read_table(path, square=True)
    if 1 in table.values.shape:
        names = table.columns if len(table.values) == 1 else table.rows
        return Data(table.values.ravel(), None, require_distinct(path, names) if names else None)
    values, labels = read_square(path, table)
    return Data(values, None, labels)


def read_regression(path: PathName, response: str = "y") -> Data:
    """(X, y) from a table with a row for each sample and a column named `response`, or from .npz."""
    if _is_numpy(path := Path(path).expanduser()):
        return _read_numpy(path, True)
    values, columns, _ = read_table(path, square=False)
    if columns is None:
        raise ValueError(f"{path} needs a header, with the response {response!r} among its names")
    require_distinct(path, columns)
    places = [at for at, name in enumerate(columns) if name_key(name) == name_key(response)]
    if len(places := [columns.index(response)] if response in columns else places) != 1:
        shown = ", ".join(columns[:_LISTED_NAMES]) + ", ..." * (len(columns) > _LISTED_NAMES)
        raise ValueError(f"{path} has no single column named {response!r} for the response; its numbers are in {shown}")
    if places[0] and len(values) >= _SURELY_COUNTS and values[0, 0] in (0, 1) and (np.diff(values[:, 0]) == 1).all():
        raise ValueError(
            f"{path}: the first column, {columns[0]!r}, counts the rows; remove it, or move it right if it is a feature"
        )
    features = tuple(columns[: places[0]] + columns[places[0] + 1 :])
    return Data((np.delete(values, places[0], axis=1), values[:, places[0]].copy()), None, features)


def read_graph(path: PathName) -> Data:
    """An adjacency matrix from a DIMACS file, a list of pairs, or a matrix in any form that `read_tensor` takes."""
    if _is_numpy(path := Path(path).expanduser()):
        return _read_numpy(path, False)
    if (graph := read_dimacs(path, read_text(path))) is None:
        rows = read_rows(path)
        width = int(np.median([len(row.cells) for row in rows]))
        if width > 2 and len(rows) < 2 * width:
            return read_tensor(path)
        graph = read_pairs(path, rows)
    return Data(graph[0], None, graph[1])
