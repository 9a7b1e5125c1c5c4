"""The parameters of a planted subgraph."""

from dataclasses import field

from mcmc_barriers.models.declaration import CHAIN_SIZE, PLANTED_SIZE, SITES, Parameters, declared, meaning


@declared
class PlantedSubgraphParameters(Parameters):
    command_name = "planted-subgraph"
    reader_name = "read_graph"

    n: int = field(metadata=SITES)
    k: int = field(metadata=PLANTED_SIZE)
    p: float = field(default=1.0, metadata=meaning("Edge density inside a planted subgraph."))
    q: float = field(default=0.5, metadata=meaning("Edge density outside a planted subgraph."))
    k_chain: int | None = field(default=None, kw_only=True, metadata=CHAIN_SIZE)
