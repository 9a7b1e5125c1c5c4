"""Telling when a user's function, or anything that it reads, has changed."""

import functools
import hashlib
import sysconfig
from collections.abc import Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for one in code.co_consts if isinstance(one, CodeType) for name in _names(one))]


def _read_by(function: FunctionType) -> dict[str, Any]:
    """Its globals and enclosed variables, and the attributes that it may take from any modules among them."""
    code, names = function.__code__, _names(function.__code__)
    read = {name: function.__globals__[name] for name in names if name in function.__globals__}
    read |= {name: cell.cell_contents for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)}
    modules = {key: vars(value) for key, value in read.items() if isinstance(value, ModuleType)}
    return read | {f"{key}.{name}": held[name] for key, held in modules.items() for name in names if name in held}


@functools.cache
def _of_jitted(dispatcher: Any) -> list[str]:
    """A place for its first description, since Numba reads such a function's globals only once."""
    return []


def _describe(value: Any, within: tuple[int, ...]) -> Any:
    if id(value) in within:
        return "itself"
    describe = functools.partial(_describe, within=(*within, id(value)))
    match value:
        case None | bool() | int() | float() | complex() | str() | bytes() | range() | np.generic():
            return repr(value)
        case np.ndarray() if value.dtype != object:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        case tuple() | list():
            return list(map(describe, value))
        case set() | frozenset():
            return sorted(repr(describe(item)) for item in value)
        case Mapping():
            return [describe(pair) for pair in value.items()]
        case CodeType():
            return value.co_code, value.co_names, describe(value.co_consts)
        case FunctionType() if not value.__code__.co_filename.startswith(_LIBRARIES):
            return describe((value.__code__, value.__defaults__, value.__kwdefaults__, _read_by(value)))
        case functools.partial():
            return describe((value.func, value.args, value.keywords))
        case MethodType():
            return describe((value.__func__, value.__self__))
        case object(py_func=function):
            if not (first := _of_jitted(value)):
                first.append(repr(describe(function)))
            return first[0]
        case object(__name__=name):
            return name
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype != object:
        return describe(array)
    public = {name: item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return type(value).__name__, describe(public), describe(vars(type(value)).get("__call__"))


def fingerprint(*values: Any) -> str:
    """It follows the code as loaded, into the user's own functions but not into installed libraries."""
    return hashlib.sha256(repr(_describe(values, ())).encode()).hexdigest()
