"""The parameters of the Gaussian additive models."""

from dataclasses import field

from mcmc_barriers.models.declaration import CHAIN_SIZE, PLANTED_SIZE, SITES, Parameters, declared, meaning

_SNR = meaning("Signal strength λ of a Gaussian model, which is also its Bayes β.")
_ORDER = meaning("Order of the tensor.")


@declared
class SparsePCAParameters(Parameters):
    command_name = "sparse-pca"
    reader_name = "read_tensor"

    n: int = field(metadata=SITES)
    k: int = field(metadata=PLANTED_SIZE)
    snr: float = field(metadata=_SNR)
    order: int = field(default=2, metadata=_ORDER)
    signed: bool = field(default=False, metadata=meaning("Give the members of sparse-pca signs."))
    k_chain: int | None = field(default=None, kw_only=True, metadata=CHAIN_SIZE)


@declared
class SparseSupportParameters(Parameters):
    command_name = "sparse-support"
    reader_name = "read_tensor"

    n: int = field(metadata=SITES)
    k: int = field(metadata=PLANTED_SIZE)
    snr: float = field(metadata=_SNR)
    k_chain: int | None = field(default=None, kw_only=True, metadata=CHAIN_SIZE)


@declared
class RademacherTensorParameters(Parameters):
    command_name = "rademacher-tensor"
    reader_name = "read_tensor"

    n: int = field(metadata=SITES)
    snr: float = field(metadata=_SNR)
    order: int = field(default=3, metadata=_ORDER)
