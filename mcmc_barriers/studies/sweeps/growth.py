"""A sweep over n as the time against the size, beside the bounds that cover each point's start."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmc_barriers.results.records import Array
from mcmc_barriers.theory.franz_parisi import FPBound
from mcmc_barriers.theory.proposal import ProposalBound
from mcmc_barriers.theory.symmetry import SymmetryBound
from mcmc_barriers.theory.uniform_start import UniformStartBound

if TYPE_CHECKING:
    from mcmc_barriers.figures.growth import Growth

GROWTH = "growth"


def size_axis(dataset: Any) -> str | None:
    """The axis along which n varies, if the dataset has bounds to draw along it."""
    if "n" not in dataset.coords or not dataset["n"].dims or "symmetry_log_median" not in dataset:
        return None
    return str(dataset["n"].dims[0])


def _growth(line: Any) -> "Growth":
    from mcmc_barriers.figures.growth import Growth, log_steps

    def column(name: str) -> Array:
        return np.asarray(line[name].values if name in line else np.full(line["n"].size, np.nan))

    def estimates(name: str) -> Array:
        return np.array([column(name + end) for end in ("", "_low", "_high")])

    # A sweep of bounds alone names no start, and shows those of both.
    from_well, from_uniform = column("from_well") != 0, column("from_uniform") != 0
    uniform_proposal = np.where(from_uniform, column("uniform_proposal_log_median"), np.nan)
    least_medians = {
        FPBound.name: np.where(from_well, column("fp_log_median"), np.nan),
        SymmetryBound.name: np.where(from_well, column("symmetry_log_median"), np.nan),
        UniformStartBound.name: np.where(from_uniform, column("uniform_start_log_median"), np.nan),
        ProposalBound.name: np.where(from_well, column("proposal_log_median"), uniform_proposal),
    }
    rare_means = estimates("log_mean" if "log_mean" in line else "log_rare_mean")
    return Growth(column("n"), log_steps(estimates("median")), rare_means, least_medians)


def _starts(line: Any) -> str:
    """Where the default start of `compare` changes along the line, the times are not of one kind."""
    if "from_well" not in line or len({*line["from_well"].values.tolist()} & {0, 1}) < 2:
        return ""
    sizes = ", ".join(f"{size:,}" for size in line["n"].values[line["from_well"].values == 0])
    return f"from the well, but uniform at n = {sizes}"


def lines(dataset: Any, along: str, most: int) -> tuple[list[tuple[str, "Growth"]], int]:
    """A title and a `Growth` for the first `most` values of the other axes, and how many there are in all."""
    others = [key for key in dataset.sizes if key != along]
    found = []
    for choice in itertools.islice(itertools.product(*(dataset[key].values.tolist() for key in others)), most):
        fixed = dict(zip(others, choice, strict=True))
        line = dataset.sel(fixed)
        parts = [*(f"{key} = {value}" for key, value in fixed.items()), _starts(line)]
        found.append((", ".join(filter(None, parts)), _growth(line)))
    return found, int(np.prod([dataset.sizes[key] for key in others]))
