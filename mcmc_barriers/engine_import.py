"""Finding the engine, the package `chains`, even where a user has a module of that name.

A user's own chains.py comes first on Python's path, and must stay theirs. The engine is then loaded from
its folder under a private name, and import statements in this library, and nowhere else, are sent there.
"""

import builtins
import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_NAME, _PRIVATE_NAME = "chains", "_mcmc_barriers_chains"
_ENGINE = os.path.join(os.path.dirname(os.path.dirname(__file__)), _NAME, "__init__.py")


def _redirected_import(name: str, *arguments: object, **keywords: object) -> ModuleType:
    if name.partition(".")[0] == _NAME:
        name = name.replace(_NAME, _PRIVATE_NAME, 1)
    return builtins.__import__(name, *arguments, **keywords)  # type: ignore[arg-type]


class _RedirectingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # An import statement calls the `__import__` among its own module's built-in names.
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _redirected_import}
        super().exec_module(module)


class _LibraryFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name == _PRIVATE_NAME:
            return importlib.util.spec_from_file_location(name, _ENGINE)
        if not name.startswith((f"{__package__}.", f"{_PRIVATE_NAME}.")):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _RedirectingLoader(name, spec.origin)
        return spec


def _name_is_ours() -> bool:
    if _NAME in sys.modules:
        origin = getattr(sys.modules[_NAME], "__file__", None)
    else:
        origin = getattr(importlib.util.find_spec(_NAME), "origin", None)
    return origin is not None and os.path.realpath(origin) == os.path.realpath(_ENGINE)


def secure_the_engine() -> None:
    """Settle what `chains` means inside this library, whatever happens to the path later. It loads no Numba."""
    if _name_is_ours():
        importlib.import_module(_NAME)
    else:
        sys.meta_path.insert(0, _LibraryFinder())
