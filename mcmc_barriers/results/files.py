"""Writing a file so that it appears whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcmc_barriers.results.saveable import PathName


def require_writable(path: PathName, overwrite: bool, option: str = "overwrite=True") -> Path:
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder, not a file")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{target} exists; choose another name, or use {option} to replace it")
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"the folder {target.parent} is not writable")
    return target


@contextmanager
def replacing(path: PathName, overwrite: bool, *, durable: bool = True) -> Iterator[Path]:
    """Give a temporary path to write, and rename it to `path` once that has succeeded."""
    target = require_writable(path, overwrite)
    temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        temporary.replace(target if overwrite else require_writable(target, overwrite))
    finally:
        temporary.unlink(missing_ok=True)
