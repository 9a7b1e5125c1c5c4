"""A dense subgraph, or a clique, planted in a random graph."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Content, SupportModel
from mcmc_barriers.models.contents.labelled import Names, unlabelled
from mcmc_barriers.models.subgraph_parameters import PlantedSubgraphParameters
from mcmc_barriers.results.records import Array

if TYPE_CHECKING:
    from chains.space import Space

MOST_VERTICES = 2**17
LEAST_DENSITY = 1e-6


@dataclass(frozen=True)
class PlantedSubgraph(PlantedSubgraphParameters, SupportModel):
    """A dense subgraph, or a clique, planted in a random graph.

    Edges appear independently, with chance p among k planted vertices and q elsewhere. H(x) is minus the number of
    edges inside x, so the Bayes beta is log(p (1 - q) / (q (1 - p))). The data are the adjacency matrix. Under the
    null every edge has chance q. The overlap is <x, x*>/(|x| |x*|).

    Parameters
    ----------
    n, k : int
        The number of vertices, and how many of them are planted.
    p : float, default 1
        The edge density among the planted vertices, at least q. At 1 they are a clique.
    q : float, default 0.5
        The edge density elsewhere.
    k_chain : int, optional
        The size of the supports that chains visit; k by default.

    Examples
    --------
    >>> import mcmc_barriers as mb
    >>> clique = mb.PlantedSubgraph(n=50, k=6).draw(seed=0)
    >>> clique.energy(clique.signal)
    -15.0
    """

    order = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        arguments.whole("n", self.n, 2, MOST_VERTICES)
        object.__setattr__(self, "p", arguments.real("p", self.p, 0, 1))
        object.__setattr__(self, "q", arguments.real("q", self.q, LEAST_DENSITY, 1 - LEAST_DENSITY))
        if self.p < self.q:
            raise ValueError(f"p must be at least q, but p = {self.p:g} and q = {self.q:g}")

    @property
    def bayes_beta(self) -> float:
        return math.inf if self.p == 1 else math.log(self.p * (1 - self.q) / (self.q * (1 - self.p)))

    @property
    def degree(self) -> int:
        return 2

    @property
    def log_kernel(self) -> Array:
        shared = self.prior.levels
        return np.asarray(shared * (shared - 1) / 2 * math.log1p((self.p - self.q) ** 2 / (self.q * (1 - self.q))))

    def _drawn(self, space: "Space", seed: int, null: bool) -> Content:
        from mcmc_barriers.models.subgraph_data import drawn

        return drawn(self, space, seed, self.q if null else self.p)

    def _unlabelled(self, data: Any) -> tuple[Any, Names]:
        return unlabelled(data, weighted=False)

    def _observed(self, space: "Space", data: Any) -> Content:
        from mcmc_barriers.models.subgraph_data import observed

        return observed(self, space, data)
