"""Telling when a user's function, or a constant that it reads, has changed."""

import dis
import functools
import hashlib
import sysconfig
from contextlib import suppress
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_ATTRIBUTES = "LOAD_ATTR", "LOAD_METHOD"
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@functools.lru_cache(maxsize=256)
def _global_paths(code: CodeType) -> list[list[str]]:
    """Each global that it reads, with the attributes that it goes on to take."""
    paths: list[list[str]] = []
    following = False
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            paths.append([])
        following = instruction.opname == "LOAD_GLOBAL" or (following and instruction.opname in _ATTRIBUTES)
        if following:
            paths[-1].append(instruction.argval)
    return paths + [path for one in code.co_consts if isinstance(one, CodeType) for path in _global_paths(one)]


def _read_by(function: FunctionType) -> tuple[Any, ...]:
    values = []
    for name, *attributes in _global_paths(function.__code__):
        value = function.__globals__.get(name)
        for attribute in attributes:
            value = vars(value).get(attribute) if isinstance(value, ModuleType) else value
        values.append(value)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable was never set.
            values.append(cell.cell_contents)
    return tuple(values)


def _describe(value: Any, seen: list[Any]) -> Any:
    match value:
        case None | int() | float() | complex() | str() | bytes() | np.generic() | np.dtype() | Enum():
            return repr(value)
        case np.ndarray() if value.dtype != object:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        case tuple():
            return [_describe(item, seen) for item in value]
        case frozenset():
            return sorted(repr(_describe(item, seen)) for item in value)
        case CodeType():
            return value.co_code, value.co_names, _describe(value.co_consts, seen)
        case functools.partial():
            return _describe((value.func, value.args, tuple(value.keywords.items())), seen)
        case FunctionType() if value in seen:
            return seen.index(value)
        case FunctionType() if not value.__code__.co_filename.startswith(_LIBRARIES):
            seen.append(value)
            defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).items())
            return _describe((value.__code__, defaults, _read_by(value)), seen)
    if callable(value) and (wrapped := getattr(value, "__wrapped__", None)):
        return _describe(wrapped, seen)
    return getattr(value if callable(value) else None, "__name__", type(value).__name__)


def fingerprint(*values: Any) -> str:
    """It covers what Numba would freeze: loaded code and constants, also in the user's functions that it calls.

    Other objects, such as lists and loggers, count only by their type, since merely using them can change them.
    """
    return hashlib.sha256(repr(_describe(values, [])).encode()).hexdigest()
