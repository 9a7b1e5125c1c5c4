"""Graphs from lists of edges: DIMACS, NetworkX's formats, and pairs of numbers or names."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import networkx as nx
import numpy as np
import pandas as pd

from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.contents.labelled import name_key
from mcmc_barriers.models.readers.sheets import END, MISSING, VALUE, names_two_ends
from mcmc_barriers.models.readers.source import Source
from mcmc_barriers.models.readers.tables import HEADER_OR_DATA, take_header
from mcmc_barriers.models.subgraph import MOST_VERTICES
from mcmc_barriers.results.records import Array

Graph = tuple[Array, tuple[str, ...]]


def _graph(source: Source, ends: Array, names: Sequence[object]) -> Graph:
    """`ends` are places among the names."""
    if (count := len(names)) > MOST_VERTICES:
        raise source.error(f"it has {count:,} vertices, and the limit is {MOST_VERTICES:,}")
    require_memory(5 * count**2, f"the graph in {source.path}")
    adjacency, (first, second) = np.zeros((count, count), np.int8), ends.reshape(-1, 2).T
    adjacency[first, second] = adjacency[second, first] = first != second
    loops = int((first == second).sum())
    repeats = len(first) - loops - np.count_nonzero(adjacency) // 2
    source.notes += [f"without {many:,} {what}" for what, many in (("loops", loops), ("repeats", repeats)) if many]
    return adjacency, tuple(map(str, names))


def _numbered(source: Source, pairs: pd.DataFrame, count: int | None) -> Graph:
    """The vertices that are named, or the declared count of them from 1, or from 0 if that appears."""
    if not (whole := pairs.map(lambda cell: bool(re.fullmatch(r"\d{1,18}", cell))).all(axis=1)).all():
        line = int(whole.idxmin())
        raise source.error(f"an edge must be two vertex numbers, not {' '.join(pairs.loc[line])!r}", line)
    ends = pairs.to_numpy().astype(np.int64)
    if count is None:
        labels, places = np.unique(ends, return_inverse=True)
        return _graph(source, places, labels.tolist())
    first = int(ends.min(initial=1))
    if (beyond := ends.max(axis=1) - first >= count).any():
        raise source.error(f"the graph has only {count} vertices", pairs.index[beyond.argmax()])
    return _graph(source, ends - first, range(first, first + count))


def read_dimacs(source: Source, text: str) -> Graph | None:
    """None unless the text is in this format."""
    lines = re.sub('[,;"]', " ", text.casefold()).splitlines()
    rows = {at: line.split() for at, line in enumerate(lines, 1) if line.split()}
    others = {at: cells for at, cells in rows.items() if cells[0] not in ("c", "n", "p") and cells[0][0] not in "#%"}
    edges = {at: cells[1:] for at, cells in others.items() if re.fullmatch(r"e \d+ \S+", " ".join(cells))}
    if not edges or 2 * len(edges) <= len(others):
        return None
    if strays := [at for at in others.keys() - edges.keys() if at > next(iter(edges)) or others[at][0] == "e"]:
        raise source.error(f"{' '.join(rows[min(strays)])!r} is not a DIMACS line", min(strays))
    source.leave_out("lines", (at for at in others if at not in edges))
    source.notes += ["DIMACS" + ", without the vertices' weights" * any(row[0] == "n" for row in rows.values())]
    sizes = next((cells[-2:] for cells in rows.values() if cells[0] == "p"), None)
    if sizes and not all(map(str.isdecimal, sizes)):
        raise source.error("the p line must end in the numbers of vertices and of edges")
    graph = _numbered(source, pd.DataFrame(list(edges.values()), list(edges)), int(sizes[0]) if sizes else None)
    if sizes and int(sizes[1]) not in (len(edges), np.count_nonzero(graph[0]) // 2) and source.header is not False:
        raise source.error(
            f"it declares {int(sizes[1]):,} edges but lists {len(edges):,}, so it may be cut short; "
            "if it is whole, give header=False (--no-header) to disregard that count"
        )
    return graph


def read_networkx(source: Source, text: str) -> Graph | None:
    """None unless the text is GraphML, GML or one of NetworkX's own edge lists."""
    try:
        if "<graphml" in text:
            graph = nx.parse_graphml(text)
        elif opening := re.search(r"^\s*graph\s*\[", text, re.MULTILINE):
            # Files repeat edges without saying that they will.
            graph = nx.parse_gml(f"{text[: opening.end()]} multigraph 1 {text[opening.end() :]}", label=None)
        elif re.search(r"^\s*\S+\s+\S+\s+\{.*\}\s*$", text, re.MULTILINE):
            graph = nx.parse_edgelist(text.splitlines(), create_using=nx.MultiGraph)
            if graph.number_of_edges() != len(re.findall(r"^\s*[^#\s]", text, re.MULTILINE)):
                raise nx.NetworkXError("a line is not a whole edge")
        else:
            return None
    except (nx.NetworkXError, SyntaxError, TypeError, KeyError) as error:
        raise source.error(f"NetworkX cannot read it: {error}") from error
    source.leave_out("the edges'", sorted({key for *_, attributes in graph.edges(data=True) for key in attributes}))
    places, labels = {vertex: at for at, vertex in enumerate(graph)}, nx.get_node_attributes(graph, "label").values()
    ends = np.array([(places[one], places[other]) for one, other in graph.edges()], int)
    return _graph(source, ends, list(labels if len(set(map(str, labels))) == len(graph) else graph))


def _has_header(source: Source, sheet: pd.DataFrame, separator: str, sizes: bool) -> bool:
    top, below = list(sheet.iloc[0]), sheet.iloc[1:, :2].to_numpy()
    if not top[0] or names_two_ends(top):
        return True
    unseen = len(below) > 0 and len(top) > 1 and not np.isin(top[:2], below).any()
    words = not any(cell[:1].isdecimal() or cell in MISSING for cell in top)
    if unseen and words and 2 * sum(map(str.isdecimal, below.flat)) > below.size:
        return True
    by_pandas = top == list(map(str, range(len(top)))) and len(below) > 0 and (separator != " " or "0" not in below)
    if by_pandas or sizes or (unseen and not all(map(str.isdecimal, top[:2]))):
        other = "the numbers of vertices and edges" if sizes else "a header"
        raise source.error(f"{' '.join(top)!r} may be an edge or {other}; {HEADER_OR_DATA}", sheet.index[0])
    return False


def read_pairs(source: Source, sheet: pd.DataFrame, separator: str) -> Graph:
    if sheet.shape[1] == 2 and len(sheet) > 1 and not sheet.iat[0, 1] and not VALUE.fullmatch(sheet.iat[0, 0]):
        source.leave_out("the title on line", sheet.index[:1])
        sheet = sheet.iloc[1:]
    numbers = sheet.iloc[:, :2].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    sizes = len(sheet) > 1 and numbers[0, 0] >= numbers[1:].max() and numbers[0, -1] == len(sheet) - 1
    header = _has_header(source, sheet, separator, sizes) if source.header is None else source.header
    body = take_header(source, sheet.iloc[1:], False) if header and sizes else take_header(source, sheet, header)
    columns = source.chosen([name for name in body.columns if name])
    ends = [name for name in columns if END.fullmatch(name_key(name))]
    if len(ends := ends if len(ends) == 2 else columns[:2]) < 2:
        raise source.error("an edge must be two vertices, but there is one column")
    for name in (name for name in columns if name not in ends):
        if (weighted := pd.to_numeric(body[name], errors="coerce") != 1).any():
            problem = f"an edge must be two vertices, with no weight but 1; to leave out column {name!r}"
            raise source.error(f"{problem}, give ignore= (--ignore)", int(weighted.idxmax()))
        source.notes.append(f"with ones in {name}")
    pairs = body[ends]
    if 2 * pairs.map(str.isdecimal).all(axis=1).sum() >= len(pairs):
        return _numbered(source, pairs, int(numbers[0, 0]) if header and sizes else None)
    if (incomplete := pairs.isin(["", *MISSING]).any(axis=1)).any():
        raise source.error("an edge must be two vertices, and one is missing", int(incomplete.idxmax()))
    labels, places = np.unique(pairs.to_numpy(str), return_inverse=True)
    spellings: dict[str, str] = {}
    for label in labels.tolist():
        if (other := spellings.setdefault(re.sub(r"\.0*$", "", normalize("NFKC", label).casefold()), label)) != label:
            raise source.error(f"{other!r} and {label!r} may be one vertex; spell them alike, or further apart")
    return _graph(source, places, labels.tolist())
