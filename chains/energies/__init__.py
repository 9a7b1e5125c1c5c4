"""Energies: what a move gains, and how to follow a move that is accepted.

A gain is minus a change in energy, in integer units, so sums of gains never drift. All the
energies of one landscape give the same integers, so the choice among them affects only speed.
"""

from typing import Any

from chains.compiled import implements, interface
from chains.lanes import Lanes, repeat


@interface
def reset(energy: Any, move: Any) -> Any:
    """Follow the state that the move has just entered, and return minus its energy."""


@interface
def foresee(energy: Any, move: Any, proposal: Any, at: Any) -> None:
    """Get ready for `gain`, knowing that the prepared proposals after place `at` come next."""


@interface
def gain(energy: Any, proposal: Any) -> Any:
    """How much the proposal would lower the energy."""


@interface
def commit(energy: Any, proposal: Any) -> None:
    """Follow an accepted proposal."""


@interface
def correction(energy: Any, move: Any, proposal: Any, slack: float) -> Any:
    """What `gain` left out, if that could outweigh the `slack` by which it decided."""


@interface
def survey(energy: Any, move: Any) -> Any:
    """Get ready for `gains`, and return whether this energy can give them."""


@interface
def gains(energy: Any, move: Any, row: int, at: int) -> Lanes:
    """The gains of the moves at these places in a row of the neighbourhood, as float64."""


@interface
def is_quadratic(energy: Any) -> Any:
    """Whether the gain of several moves is the sum of their gains and of their pairs' `interaction`."""


@interface
def interaction(energy: Any, first: Any, second: Any) -> Any:
    """What two disjoint proposals gain together beyond their separate gains."""


@interface
def transfer(energy: Any, parking: Any, walker: int, park: bool) -> Any:
    """Copy all that it keeps about the state to or from a walker's parking, and return whether it could."""


@implements(transfer)
def _must_be_reset(energy: Any, parking: Any, walker: int, park: bool) -> Any:
    return False


@implements(is_quadratic)
def _of_any_degree(energy: Any) -> Any:
    return False


@implements(interaction)
def _never_paired(energy: Any, first: Any, second: Any) -> Any:
    return 0


@implements(foresee)
def _nothing_to_foresee(energy: Any, move: Any, proposal: Any, at: Any) -> None:
    pass


@implements(correction)
def _nothing_left_out(energy: Any, move: Any, proposal: Any, slack: float) -> Any:
    return 0


@implements(survey)
def _always_ready(energy: Any, move: Any) -> Any:
    return True


@implements(gains)
def _never_asked(energy: Any, move: Any, row: int, at: int) -> Lanes:
    return repeat(0.0)
