"""Edge lists: DIMACS, and bare pairs of numbers or names."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np

from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.readers.cells import MISSING, Row
from mcmc_barriers.models.readers.tables import name_key
from mcmc_barriers.models.subgraph import MOST_VERTICES
from mcmc_barriers.results.records import Array

Graph = tuple[Array, tuple[str, ...]]

_ENDS = {
    "source",
    "target",
    "from",
    "to",
    "src",
    "dst",
    "node1",
    "node2",
    "node 1",
    "node 2",
    "vertex1",
    "vertex2",
    "fromnodeid",
    "tonodeid",
}
_TOP = 20
"""A header is looked for in this many rows."""


def _graph(path: Path, ends: Array, names: list[str]) -> Graph:
    if (count := len(names)) > MOST_VERTICES:
        raise ValueError(f"{path} has {count:,} vertices, and the limit is {MOST_VERTICES:,}")
    require_memory(5 * count**2, f"the graph in {path}")
    adjacency = np.zeros((count, count), np.int8)
    adjacency[ends[:, 0], ends[:, 1]] = adjacency[ends[:, 1], ends[:, 0]] = 1
    np.fill_diagonal(adjacency, 0)
    return adjacency, tuple(names)


def _numbered(path: Path, pairs: list[Row], count: int | None) -> Graph:
    """Vertices count from 1, or from 0 if that appears, up to the declared count or else the largest."""
    if not pairs:
        raise ValueError(f"{path} has no edges")
    for line, cells in pairs:
        if len(cells) != 2 or not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
            raise ValueError(f"{path}, line {line}: an edge must be two vertex numbers, not {' '.join(cells)!r}")
    ends = np.array([[int(cell) for cell in row.cells] for row in pairs])
    first = min(int(ends.min()), 1)
    if count is None and ends.max() > MOST_VERTICES:
        # Such large numbers are labels, not places.
        labels, places = np.unique(ends, return_inverse=True)
        return _graph(path, places.reshape(-1, 2), list(map(str, labels)))
    count = int(ends.max()) + 1 - first if count is None else count
    if (beyond := ends.max(axis=1) - first >= count).any():
        raise ValueError(f"{path}, line {pairs[int(beyond.argmax())].line}: the graph has only {count} vertices")
    return _graph(path, ends - first, [str(first + at) for at in range(min(count, MOST_VERTICES + 1))])


def read_dimacs(path: Path, text: str) -> Graph | None:
    """None unless the text is in this format. Comments and vertex weights are ignored."""
    split = (line.casefold().replace(",", " ").replace(";", " ").replace('"', "").split() for line in text.splitlines())
    rows = [Row(at, cells) for at, cells in enumerate(split, 1) if cells]
    edges = [
        Row(line, cells[1:]) for line, cells in rows if cells[0] == "e" and len(cells) > 2 and cells[1].isdecimal()
    ]
    if not edges or 2 * len(edges) < sum(cells[0] not in ("c", "n", "p") for _, cells in rows):
        return None
    for line, cells in rows:
        if (
            line > edges[0].line
            and cells[0][0] not in "#%"
            and cells[0] not in ("c", "n", "p")
            and (cells[0] != "e" or len(cells) < 3 or not cells[1].isdecimal())
        ):
            raise ValueError(f"{path}, line {line}: {' '.join(cells)!r} is not a DIMACS line")
    sizes = next((cells[-2:] for _, cells in rows if cells[0] == "p" and len(cells) > 2), None)
    if sizes and not all(map(str.isdecimal, sizes)):
        raise ValueError(f"{path}: the p line must end in the numbers of vertices and of edges")
    graph = _numbered(path, edges, int(sizes[0]) if sizes else None)
    # Files count an edge once or twice, and list it once or twice.
    if sizes and int(sizes[1]) not in (len(edges), twice := int(graph[0].sum()), twice // 2):
        raise ValueError(f"{path} declares {int(sizes[1]):,} edges but lists {len(edges):,}; it may be cut short")
    return graph


def _doubtful(path: Path, row: Row, other: str) -> ValueError:
    return ValueError(
        f"{path}, line {row.line}: {' '.join(row.cells)!r} may be an edge or {other}; "
        "write the header 'source target', with the file's separator, just above the first edge"
    )


def _numbered_pairs(path: Path, above: list[Row], pairs: list[Row]) -> Graph:
    """`above` are the rows before the first pair of numbers."""
    if above and len((last := above[-1]).cells) <= 2 and (last.cells[0][:1].isdecimal() or last.cells[0] in MISSING):
        raise _doubtful(path, last, "a title")
    graph, (first, *rest) = _numbered(path, pairs, None), pairs
    if rest and not (above and len(above[-1].cells) == 2):
        others = {int(cell) for row in rest for cell in row.cells}
        if first.cells == ["0", "1"] and 0 not in others:
            raise _doubtful(path, first, "a header")
        if int(first.cells[0]) >= max(others) and int(first.cells[1]) == len(rest):
            raise _doubtful(path, first, "the numbers of vertices and edges")
    return graph


def read_pairs(path: Path, rows: list[Row]) -> Graph:
    """Titles, and a header such as "source,target", are left out."""
    headers = (
        at for at, row in enumerate(rows[:_TOP]) if len(row.cells) == 2 and set(map(name_key, row.cells)) <= _ENDS
    )
    header = next(headers, None)
    whole = [all(map(str.isdecimal, row.cells)) for row in rows]
    numbered = 2 * sum(whole) >= len(rows)
    starts = (at for at, row in enumerate(rows) if (whole[at] if numbered else len(row.cells) == 2))
    first = next(starts, 0) if header is None else header + 1
    pairs = rows[first:]
    if numbered:
        return _numbered_pairs(path, rows[:first], pairs)
    for line, cells in pairs:
        if len(cells) != 2 or not all(cells) or not MISSING.isdisjoint(cells):
            raise ValueError(f"{path}, line {line}: an edge must be two vertices, not {' '.join(cells)!r}")
    if not pairs:
        raise ValueError(f"{path} has no edges")
    labels, places = np.unique([row.cells for row in pairs], return_inverse=True)
    if header is None and len(pairs) > 1 and np.isin(places.ravel(), places.ravel()[:2]).sum() == 2:
        raise _doubtful(path, pairs[0], "a header")
    spellings: dict[str, str] = {}
    for label in labels.tolist():
        if (other := spellings.setdefault(re.sub(r"\.0*$", "", normalize("NFKC", label).casefold()), label)) != label:
            raise ValueError(f"{path}: {other!r} and {label!r} may be one vertex; spell them alike, or further apart")
    return _graph(path, places.reshape(-1, 2), labels.tolist())
