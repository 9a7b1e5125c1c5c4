"""A disk cache for compiled code that is never stale, is safe to share, and is never a cause of failure.

Numba's own cache notices edits only in the entry point's file, trusts its files to be whole, and reads
only folders that it can write. Here each variant is one file with a checksum, named after all that its
code depends on. Whatever cannot be read is compiled again, and whatever cannot be written stays in memory.
"""

import contextlib
import hashlib
import inspect
import pickle
import secrets
import sys
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.compiler import CompileResult

_NAME_DIGITS = 16
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_NAME_DIGITS]


_SOURCES = _short_digest(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


def _read(path: Path) -> bytes | None:
    """What `_write` put there, or None if that is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
    try:
        temporary.write_bytes(hashlib.sha256(content).digest() + content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _remove_outdated(folder: Path) -> None:
    """Each folder serves one installation, so code that was compiled from other sources is of no more use."""
    for path in folder.glob("*.nb[ci]*"):
        if _SOURCES not in path.name:
            path.unlink(missing_ok=True)


class FreshCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        self._function = function

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        """Where a variant may lie: under NUMBA_CACHE_DIR, beside the sources, or in the user's cache."""
        function = self._function
        depends_on = function.__module__, signature, codegen.magic_tuple(), numba.__version__, sys.version_info[:2]
        name = f"{function.__name__}-{_SOURCES}-{_short_digest(repr(depends_on).encode())}.nbc"
        locators = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        if numba.config.CACHE_DIR:
            locators.insert(0, caching.UserProvidedCacheLocator)
        source = inspect.getfile(function)
        return [Path(locator(function, source).get_cache_path(), name) for locator in locators]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for path in self._paths(sig, target_context.codegen()):
            if content := _read(path):
                signature, reduced = pickle.loads(content)
                # Two types can print alike.
                if signature == sig:
                    return CompileResult._rebuild(target_context, *reduced)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return  # The code holds addresses in this process.
        content = serialize.dumps((sig, cres._reduce()))
        for path in self._paths(sig, cres.codegen):
            with contextlib.suppress(OSError):
                _remove_outdated(path.parent)
            with contextlib.suppress(OSError):
                _write(path, content)
                return
