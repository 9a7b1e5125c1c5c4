"""What the ways of running a chain cost, from the problem's shape alone.

A unit of work is about a nanosecond on one core of a recent server. Budgets, chunks and the choice
of energy all use these prices, so none of them depends on a clock.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array
from chains.runs import ACCEPTED, JUMPS, PROPOSALS
from chains.space import Space

CANNOT_JUMP = 1e30
NEAR_BYTES = 2**24
"""Tables up to this size are priced as if they stay in cache."""


class Needs(NamedTuple):
    beta: float
    fine: bool
    """Whether tracked values must have the couplings' full precision."""
    radius: int
    bath: bool
    forced: str | None


class Method(NamedTuple):
    """An energy that can run a landscape."""

    name: str
    prices: Array
    """The work of a proposal, an accepted move, a jump and a reset."""
    build_work: float
    shared_bytes: int
    thread_bytes: int
    build: Callable[[Callable[[], None]], Any]
    quadratic: bool = False
    weighing: float = 0.5
    """The work for each site of weighing a row of moves."""


def jump_price(space: Space) -> float:
    return 200 + 0.35 * (space.neighbours + space.n)


def step_prices(method: Method, space: Space, needs: Needs) -> Array:
    """The method's prices for steps that make several moves, or that weigh a whole row of them."""
    prices, parts = np.array(method.prices, float), (needs.radius + 1) / 2
    if needs.bath:
        prices[PROPOSALS] = 60 + space.n * method.weighing
    elif needs.radius > 1:
        undone = parts**2 if method.quadratic else 2 * (parts - 1) * prices[ACCEPTED]
        prices[PROPOSALS] = 15 + parts * (5 + prices[PROPOSALS]) + undone
        prices[ACCEPTED] *= parts if method.quadratic else 1
    if needs.bath or needs.radius > 1:
        prices[JUMPS] = CANNOT_JUMP
    return prices
