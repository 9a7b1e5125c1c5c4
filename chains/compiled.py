"""How the engine's functions are compiled and dispatched."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload
from numpy.typing import DTypeLike, NDArray

from chains.cache import FreshCache

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_LINE = 64

# Without Numba's runtime a kernel cannot allocate, and pays for no reference counts.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_INLINE = {**_OPTIONS, "forceinline": True}
_IMPLEMENTATIONS: dict[object, dict[tuple[type, ...], Callable[..., Any]]] = {}


def inline(function: Function) -> Function:
    """Compile a helper into each of its callers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_INLINE)(function))


def merged(function: Function) -> Function:
    """Paste a helper into its caller before types are known. That compiles faster where its arguments are many."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a helper that is too rarely called to be worth inlining."""
    options = {**_OPTIONS, "forceinline": False}
    return cast(Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function))


def kernel(function: Function) -> Function:
    """Compile an entry point that releases the GIL and is cached on disk."""
    compiled: Any = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    compiled._cache = FreshCache(function)
    return cast(Function, compiled)


def interface(stub: Function) -> Function:
    """Declare a function whose body is chosen by the NamedTuple classes of its first arguments."""
    bodies = _IMPLEMENTATIONS[stub] = {}

    @functools.wraps(stub)
    def choose(*arguments: Any) -> Callable[..., Any] | None:
        classes: tuple[Any, ...] = tuple(getattr(argument, "instance_class", None) for argument in arguments)
        return next((bodies[classes[:size]] for size in (2, 1, 0) if classes[:size] in bodies), None)

    overload(stub, jit_options=_INLINE, strict=False)(choose)
    return stub


def implements(stub: object, *classes: type) -> Callable[[Function], Function]:
    """Give the body of an `interface` for first arguments of these classes, or for any if none is named."""

    def register(body: Function) -> Function:
        _IMPLEMENTATIONS[stub][classes] = body
        return body

    return register


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros on cache lines of their own: vector loads do not split and threads do not collide.

    A vector load may run past the last element, into more zeros.
    """
    size = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 3 * CACHE_LINE, np.uint8)

    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)
