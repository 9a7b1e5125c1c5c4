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


def _numbered(source: Source, pairs: pd.DataFrame, sizes: Sequence[int]) -> Graph:
    """The vertices that are named, or else `sizes` declares the numbers of vertices, from 1 or 0, and of edges."""
    if not (whole := pairs.map(lambda cell: bool(re.fullmatch(r"\d{1,18}", cell))).all(axis=1)).all():
        line = int(whole.idxmin())
        raise source.error(f"an edge must be two vertex numbers, not {' '.join(pairs.loc[line])!r}", line)
    ends = pairs.to_numpy().astype(np.int64)
    if not sizes:
        labels, places = np.unique(ends, return_inverse=True)
        return _graph(source, places, labels.tolist())
    (vertices, edges), first = sizes, int(ends.min(initial=1))
    if (beyond := ends.max(axis=1) - first >= vertices).any():
        raise source.error(f"the graph has only {vertices} vertices", pairs.index[beyond.argmax()])
    graph = _graph(source, ends - first, range(first, first + vertices))
    if edges not in (len(pairs), np.count_nonzero(graph[0]) // 2) and source.header is not False:
        raise source.error(
            f"it declares {edges:,} edges but lists {len(pairs):,}, so it may be cut short; "
            "if it is whole, correct that count, or for DIMACS give header=False (--no-header)"
        )
    return graph


def read_dimacs(source: Source, text: str) -> Graph | None:
    """None unless the text is in this format. After a p line, edges may go without their e."""
    text = re.sub('[,;"]', " ", text.casefold())
    declared = re.search(r"^ *p(?:[ \t]+[a-z]+)?[ \t]+(\d+)[ \t]+(\d+)\s*$", text, re.MULTILINE)
    rows = {at: line.split() for at, line in enumerate(text.splitlines(), 1) if line.split()}
    others = {at: cells for at, cells in rows.items() if cells[0] not in ("c", "n", "p") and cells[0][0] not in "#%"}
    surely = declared and re.search(r"p\s+[a-z]", declared[0])
    edge = re.compile(r"(e )?\d+ \S+" if surely else r"e \d+ \S+")
    edges = {at: cells[-2:] for at, cells in others.items() if edge.fullmatch(" ".join(cells))}
    if not surely and 2 * len(edges) <= len(others):
        return None
    if strays := [at for at in others.keys() - edges.keys() if at > next(iter(edges), 0) or others[at][0] == "e"]:
        raise source.error(f"{' '.join(rows[min(strays)])!r} is not a DIMACS line", min(strays))
    if not declared and any(cells[0] == "p" for cells in rows.values()):
        raise source.error("the p line must end in the numbers of vertices and of edges")
    source.leave_out("lines", (at for at in others if at not in edges))
    source.notes += ["DIMACS" + ", without the vertices' weights" * any(row[0] == "n" for row in rows.values())]
    pairs = pd.DataFrame(list(edges.values()), list(edges), range(2))
    return _numbered(source, pairs, list(map(int, declared.groups())) if declared else [])


def _edge_list(source: Source, text: str, separator: str) -> nx.MultiGraph:
    """NetworkX's own parser cuts names at a #, and fails on the NumPy numbers that its writer puts in."""
    graph = nx.MultiGraph()
    for at, line in enumerate(text.splitlines(), 1):
        ends, brace, attributes = line.partition(separator + "{")
        if brace and len(pair := ends.split(separator.strip(" ") or None)) == 2:
            graph.add_edges_from([(*pair, dict.fromkeys(re.findall(r"'([^']+)':", attributes)))])
        elif line.strip() and not line.startswith("#"):
            raise source.error("it is not a whole edge, with two vertices and their attributes", at)
    ordered = nx.MultiGraph()
    ordered.add_nodes_from(sorted(graph, key=lambda name: (len(name) * name.isdecimal(), name)))
    return nx.compose(ordered, graph)


def read_networkx(source: Source, text: str) -> Graph | None:
    """None unless the text is GraphML, GML or one of NetworkX's own edge lists."""
    if re.match(r"#.*\n# GMT ", text):
        raise source.error("it is an adjacency list; save the graph with write_edgelist or write_graphml")
    try:
        if "<graphml" in text:
            if len(re.findall(r"<graph\s", text)) > 1:
                raise source.error("it holds more than one graph")
            graph = nx.parse_graphml(text)
        elif opening := re.search(r"^\s*graph\s*\[", text, re.MULTILINE):
            # Files repeat edges without saying that they will.
            graph = nx.parse_gml(f"{text[: opening.end()]} multigraph 1 {text[opening.end() :]}", label=None)
        elif attributes := re.search(r"^[^#].*?([ \t,;|])\{.*\}\s*$", text, re.MULTILINE):
            graph = _edge_list(source, text, attributes[1])
        else:
            return None
    except (nx.NetworkXError, SyntaxError, TypeError, KeyError) as error:
        raise source.error(f"NetworkX cannot read it: {error}") from error
    source.leave_out("the edges'", sorted({key for *_, attributes in graph.edges(data=True) for key in attributes}))
    places = {vertex: at for at, vertex in enumerate(graph)}
    labels = (nx.get_node_attributes(graph, "label") or nx.get_node_attributes(graph, "name")).values()
    ends = np.array([(places[one], places[other]) for one, other in graph.edges()], int)
    return _graph(source, ends, list(labels if len(set(map(str, labels))) == len(graph) else graph))


def _as_integer(cell: str) -> str:
    """NumPy, pandas and R write some whole numbers as 1.000e+00, 1.0 or 1e+05."""
    is_whole = re.fullmatch(r"\d{1,15}(\.\d*)?([eE]\+(0?\d|1[0-4]))?", cell) and float(cell).is_integer()
    return str(int(float(cell))) if is_whole else cell


def _sizes(source: Source, sheet: pd.DataFrame) -> list[int]:
    """The first row, if it may hold the numbers of vertices and edges, also of a list that is doubled or cut short."""
    numbers, listed = sheet.iloc[:, :2].apply(pd.to_numeric, errors="coerce").to_numpy(float), len(sheet) - 1
    vertices, edges = numbers[0, 0], numbers[0, -1]
    plausible = source.header or edges in (listed, listed / 2) or edges > max(vertices, listed)
    return [int(vertices), int(edges)] if listed and plausible and edges >= 0 and vertices >= numbers[1:].max() else []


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
    sheet = sheet.map(lambda cell: cell if cell.isdecimal() else _as_integer(cell))
    sizes = _sizes(source, sheet)
    header = _has_header(source, sheet, separator, bool(sizes)) if source.header is None else source.header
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
        return _numbered(source, pairs, sizes if header else [])
    if (incomplete := pairs.isin(["", *MISSING]).any(axis=1)).any():
        raise source.error("an edge must be two vertices, and one is missing", int(incomplete.idxmax()))
    if (repeated := (pairs == ends).all(axis=1)).any() and header:
        raise source.error("the header is repeated", int(repeated.idxmax()))
    labels, places = np.unique(pairs.to_numpy(str), return_inverse=True)
    spellings: dict[str, str] = {}
    for label in labels.tolist():
        if (other := spellings.setdefault(normalize("NFKC", label).casefold(), label)) != label:
            raise source.error(f"{other!r} and {label!r} may be one vertex; spell them alike, or further apart")
    return _graph(source, places, labels.tolist())
