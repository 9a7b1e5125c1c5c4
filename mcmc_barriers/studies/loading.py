"""Reading any saved result."""

import importlib
from typing import Any

from mcmc_barriers.results.records import PathName
from mcmc_barriers.results.storage import read


def load(path: PathName) -> Any:
    """The result that `save` wrote to this file."""
    # Importing a result's class is what registers it.
    package = importlib.import_module("mcmc_barriers")
    for name in package.__all__:
        getattr(package, name)
    return read(path)
