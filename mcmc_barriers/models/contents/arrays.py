"""Checks of users' arrays."""

import numpy as np
from numpy.typing import ArrayLike

from mcmc_barriers.results.records import Array

LARGEST_ENTRY = 1e100


def numbers(name: str, values: ArrayLike) -> Array:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: its rows differ in length") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be an array of real numbers, not {type(values).__name__} of {array.dtype}")
    return array


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...], model: object) -> Array:
    if (array := numbers(name, values)).shape != shape:
        raise ValueError(f"{name} must have shape {shape} for {model}, not {array.shape}")
    return array


def require_entries(name: str, array: Array, usable: Array, what: str) -> None:
    if not usable.all():
        place = tuple(map(int, np.unravel_index(usable.argmin(), array.shape)))
        raise ValueError(f"{name} must be {what}, but entry {place} is {array[place]}")


def finite_copy(name: str, array: Array) -> Array:
    copy = np.array(array, np.float64, order="C")
    usable = (copy <= LARGEST_ENTRY) & (copy >= -LARGEST_ENTRY)
    require_entries(name, copy, usable, f"finite and at most {LARGEST_ENTRY:g} in size")
    return read_only(copy)


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
