"""The adjacency matrix of a graph."""

from typing import Any

import numpy as np

from chains.landscapes.graph import Graph, draw_graph, empty_graph
from chains.randomness import derive_key
from chains.space import Space
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.base import Content
from mcmc_barriers.models.contents.arrays import read_only, require_entries, shaped
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.models.subgraph_parameters import PlantedSubgraphParameters
from mcmc_barriers.results.records import Array


def _content(space: Space, rows: Array) -> Content:
    def data() -> Array:
        require_memory(space.n**2, f"data, a matrix of shape {space.n, space.n},", "chains do not need it")
        return read_only(np.unpackbits(rows.view(np.uint8), axis=1, count=space.n, bitorder="little").view(np.int8))

    return Content(Graph(space, rows), data)


def drawn(model: PlantedSubgraphParameters, space: Space, seed: int, inside: float) -> Content:
    require_memory(model.n**2 // 8, f"the graph of {model}")
    return _content(space, draw_graph(space, derive_key(seed, Purpose.NOISE), inside, model.q))


def observed(model: PlantedSubgraphParameters, space: Space, data: Any) -> Content:
    """A symmetric or a triangular matrix. Its diagonal is ignored."""
    require_memory(4 * model.n**2, f"working copies of {model}")
    given = shaped("data", data, (model.n, model.n), model)
    edges = given == 1
    require_entries("data", given, edges | (given == 0), "an adjacency matrix of zeros and ones")
    if np.triu(edges, 1).any() and np.tril(edges, -1).any():
        require_entries("data", given, edges == edges.T, "symmetric or triangular")
    edges = edges | edges.T
    np.fill_diagonal(edges, False)
    rows, packed = empty_graph(model.n), np.packbits(edges, axis=1, bitorder="little")
    rows.view(np.uint8)[:, : packed.shape[1]] = packed
    return _content(space, rows)
