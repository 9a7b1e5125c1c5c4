"""Checks of users' arguments. Each names the argument, and returns it as a plain Python value."""

import math
import numbers
import secrets
from typing import TypeVar

Kind = TypeVar("Kind")

MOST_STEPS = 2**62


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
        raise ValueError(f"{name} must be at least {least:.19g}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:.19g}, not {number}")


def seed_or_fresh(seed: object) -> int:
    """The seed, or a new one short enough to type."""
    return secrets.randbits(48) if seed is None else whole("seed", seed, 0, 2**128)


def of_type(name: str, value: object, kind: type[Kind], example: str) -> Kind:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {example}, not {type(value).__name__}")
    return value
