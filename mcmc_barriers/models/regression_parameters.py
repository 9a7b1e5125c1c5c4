"""The parameters of sparse linear regression."""

from dataclasses import field

from mcmc_barriers.models.declaration import CHAIN_SIZE, PLANTED_SIZE, SITES, Parameters, declared, meaning


@declared
class SparseRegressionParameters(Parameters):
    command_name = "sparse-regression"
    reader_name = "read_regression"

    n: int = field(metadata=SITES)
    k: int = field(metadata=PLANTED_SIZE)
    samples: int = field(metadata=meaning("Number of samples in a regression."))
    sigma: float = field(metadata=meaning("Noise level of a regression."))
    k_chain: int | None = field(default=None, kw_only=True, metadata=CHAIN_SIZE)
