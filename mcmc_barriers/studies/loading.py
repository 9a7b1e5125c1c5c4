"""Reading any saved result."""

import importlib
from pathlib import Path
from typing import Any

from mcmc_barriers.results.archive import unpack
from mcmc_barriers.results.records import PathName
from mcmc_barriers.results.storage import read


def load(path: PathName) -> Any:
    """The result that `save` wrote to this file, or that a cell of a sweep holds."""
    # Importing a result's class is what registers it.
    package = importlib.import_module("mcmc_barriers")
    for name in package.__all__:
        getattr(package, name)
    file = Path(path).expanduser()
    return unpack(file.read_bytes(), path) if file.suffix in (".zip", ".checkpoint") else read(path)
