"""Energies: what a move gains, and how to follow a move that is accepted.

A gain is minus a change in energy, in integer units, so sums of gains never drift. Every energy
built on the same `Couplings` gives the same integers, so the choice among them affects only speed.
"""

from typing import Any

from chains.compiled import interface


@interface
def reset(energy: Any, move: Any) -> Any:
    """Follow the state that the move has just entered, and return minus its energy."""


@interface
def gain(energy: Any, proposal: Any) -> Any:
    """How much the proposal would lower the energy."""


@interface
def commit(energy: Any, proposal: Any) -> None:
    """Follow an accepted proposal."""
