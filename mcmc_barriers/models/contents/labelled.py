"""From pandas tables, SciPy's sparse matrices and NetworkX graphs to plain arrays and the names of their sites."""

import math
import re
import sys
from typing import Any

import numpy as np

from mcmc_barriers.memory import require_memory
from mcmc_barriers.results.records import Array

Names = tuple[str, ...] | None


def _is_a(value: object, library: str, kind: str) -> bool:
    """Nothing is imported, since an object of a library that is not loaded cannot exist."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], kind))


def name_key(name: str) -> str:
    """Programs change the case and the punctuation of names, so neither tells two apart."""
    return re.sub(r"[\W_]+", " ", name.casefold()).strip() or name


def dense(matrix: Any) -> Any:
    if not hasattr(matrix, "toarray"):
        return matrix
    require_memory(matrix.dtype.itemsize * math.prod(matrix.shape), f"a dense matrix of shape {matrix.shape}")
    return matrix.toarray()


def _names(labels: Any) -> Names:
    """None for pandas' default labels."""
    if _is_a(labels, "pandas", "RangeIndex") and labels.start == 0 and labels.step == 1:
        return None
    seen: set[str] = set()
    for name in (names := tuple(map(str, labels))):
        if name in seen:
            raise ValueError(f"the name {name!r} is used {names.count(name)} times")
        seen.add(name)
    return names


def _numbers(table: Any) -> Array:
    for name, kind in table.dtypes.items() if table.ndim == 2 else [(table.name, table.dtype)]:
        if kind.kind not in "biuf":
            raise TypeError(f"column {name!r} must hold numbers, not {kind}; leave it out")
    return np.asarray(table.to_numpy(float, na_value=np.nan))


def _require_one_order(names: Names, what: str) -> None:
    """Beside an axis that has no names, shuffled numbers may be its places, or mere names."""
    labels = list(names or ())
    for first in 0, 1:
        counts = [str(first + at) for at in range(len(labels))]
        if labels != counts and set(labels) == set(counts):
            raise ValueError(
                f"{what} may be matched by position or by number, since only one of them has labels, and those "
                f"are out of order ({', '.join(labels[:5])}, ...); give both the labels as a pandas index"
            )


def _in_order(values: Array, own: Names, wanted: Names, what: str) -> Array:
    """The rows in the order of the wanted names. Rows that only count are in that order already."""
    if not own or not wanted:
        _require_one_order(own or wanted, what)
        return values
    if own == wanted:
        return values
    places = {name_key(name): at for at, name in enumerate(own)}
    if len(places) == len(own) == len(wanted) and set(places) == set(map(name_key, wanted)):
        return values[[places[name_key(name)] for name in wanted]]
    if own in [tuple(str(first + at) for at in range(len(own))) for first in (0, 1)]:
        return values
    odd = next((name for name in wanted if name_key(name) not in places), wanted[0])
    raise ValueError(f"{what} have different names; no single row is named {odd!r}")


def _matrix(table: Any) -> tuple[Array, Names]:
    values, rows = _numbers(table), _names(table.index)
    if table.ndim == 1 or table.shape[1] == 1:
        return values.ravel(), rows
    columns = _names(table.columns)
    if len(table) == 1:
        return values.ravel(), columns
    if table.shape[0] != table.shape[1]:
        raise ValueError("the table has {} rows and {} columns of numbers, so it is not square".format(*table.shape))
    return _in_order(values, rows, columns, "the rows and the columns"), columns or rows


def unlabelled_design(data: Any) -> tuple[Any, Names]:
    """The pair (X, y) and the features' names, from such a pair or from one table with a column y."""
    if _is_a(data, "pandas", "DataFrame") and "y" in data:
        data = data.drop(columns="y"), data["y"]
    if not isinstance(data, tuple | list) or len(data) != 2:
        return data, None
    design, response = data
    if not _is_a(design, "pandas", "DataFrame"):
        return (dense(design), response), None
    if _is_a(response, "pandas", "Series") or _is_a(response, "pandas", "DataFrame"):
        if not response.index.equals(design.index):
            if not (design.index.is_unique and response.index.sort_values().equals(design.index.sort_values())):
                raise ValueError("X and y must have the same index; to pair them by position, pass y.to_numpy()")
            response = response.loc[design.index]
        response = _numbers(response).ravel()
    return (_numbers(design), response), _names(design.columns)


def unlabelled(data: Any, *, weighted: bool = True) -> tuple[Any, Names]:
    """Plain data, and any names that came with them. A graph's entries are its weights if `weighted`, or else 1."""
    if _is_a(data, "pandas", "DataFrame") or _is_a(data, "pandas", "Series"):
        return _matrix(data)
    if _is_a(data, "networkx", "Graph"):
        to_matrix = sys.modules["networkx"].to_scipy_sparse_array
        matrix = to_matrix(data) if weighted else to_matrix(data.to_undirected(as_view=True), weight=None) > 0
        return dense(matrix), _names(data)
    return dense(data), None


def on_sites(state: Any, names: Names) -> Any:
    """A state that is a pandas Series is put in the order of the sites' names."""
    if not _is_a(state, "pandas", "Series"):
        return state
    return _in_order(_numbers(state), _names(state.index), names, "the state and the data")


def signal_on_sites(signal: Any, own: Names, given: Names) -> Any:
    """`own` are the names that came with the data, and `given` are those that the user has listed."""
    if signal is not None and not _is_a(signal, "pandas", "Series"):
        _require_one_order(own, "the signal and the data")
    return on_sites(signal, own or given)
