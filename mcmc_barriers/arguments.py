"""Checks of users' arguments. Each names the argument, and returns it as a plain Python value."""

import math
import numbers
import secrets
from collections.abc import Iterable
from itertools import islice
from typing import Any, TypeVar

Kind = TypeVar("Kind")

MOST_STEPS = 2**62
MOST_FINITE_BETA = 1e12


def real(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if math.isnan(number):
        raise ValueError(f"{name} must be a number, not NaN")
    _within(name, number, least, most)
    return number


def whole(name: str, value: object, least: int = 1, most: int = MOST_STEPS) -> int:
    """An integer; a float such as 1e6 is welcome."""
    exact = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not exact and not real(name, value).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    number = int(value)  # type: ignore[call-overload]
    _within(name, number, least, most)
    return int(number)


def _within(name: str, number: float, least: float, most: float) -> None:
    if number < least:
        raise ValueError(f"{name} must be at least {least:,}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:,}, not {number}")


def flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def listed(name: str, values: Any, fewest: int, most: int) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, not {type(values).__name__}")
    items = list(islice(values, most + 1))
    if not fewest <= len(items) <= most:
        raise ValueError(
            f"{name} must have {fewest} to {most:,} entries, not {'more' if len(items) > most else len(items)}"
        )
    return items


def seed_or_fresh(seed: object) -> int:
    """The seed, or a new one short enough to type."""
    return secrets.randbits(48) if seed is None else whole("seed", seed, 0, 2**128)


def of_type(name: str, value: object, kind: type[Kind], example: str) -> Kind:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {example}, not {type(value).__name__}")
    return value
