"""Reading any saved result."""

from typing import Any

import mcmc_barriers.measure.trace  # Importing a result's class is what registers it.
import mcmc_barriers.studies.comparison_result
import mcmc_barriers.studies.scans  # noqa: F401
from mcmc_barriers.results.records import PathName
from mcmc_barriers.results.storage import read


def load(path: PathName) -> Any:
    """The result that `save` wrote to this file."""
    return read(path)
