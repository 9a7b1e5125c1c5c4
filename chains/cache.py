"""A disk cache for compiled code that is never stale and is safe to share between processes.

Numba's own cache notices edits only in the entry point's file, and numbers a function's variants in
one index, so two processes can give different variants one number. It names its files after the
function. Here each variant gets a name of its own, from all that its code depends on.
"""

import hashlib
import types
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache

_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


class FreshCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        self._function = function

    def _variant(self, signature: Any, codegen: Any) -> Any:
        digest = _SOURCES.copy()
        digest.update(repr((signature, codegen.magic_tuple(), numba.__version__)).encode())
        named = types.FunctionType(self._function.__code__, self._function.__globals__)
        named.__qualname__ += f"-{digest.hexdigest()[:20]}"
        try:
            return FunctionCache(named)
        except RuntimeError:
            return NullCache()  # No folder is writable, so each process compiles afresh.

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        return self._variant(sig, target_context.codegen()).load_overload(sig, target_context)

    def save_overload(self, sig: Any, cres: Any) -> None:
        self._variant(sig, cres.codegen).save_overload(sig, cres)
