"""Moves: flip one spin, or swap a member of a support for a non-member.

A move holds the state of the chain that it is running and a block of prepared proposals. Spins are
int8 signs, and a support is the int32 list of its members. `matches` counts the sites at which
spins agree with the planted state, or the members that a support shares with it.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline, interface
from chains.lanes import Lanes, convert, store
from chains.randomness import below

BLOCK = 256
"""The most proposals that are prepared at once."""


class Flips(NamedTuple):
    state: Array
    planted: Array
    sites: Array


class Swaps(NamedTuple):
    state: Array
    planted: Array
    slot_after: Array
    """For each site, one more than its slot, or zero for a non-member."""
    slots: Array
    places: Array


class Flip(NamedTuple):
    climb: Any
    """The change in matches."""
    site: Any
    change: Any


class Swap(NamedTuple):
    climb: Any
    slot: Any
    leaving: Any
    entering: Any


Move = Flips | Swaps
Proposal = Flip | Swap


def flips(planted: Array) -> Flips:
    return Flips(aligned_zeros(len(planted), np.int8), planted, aligned_zeros(BLOCK, np.uint32))


def swaps(planted: Array, size: int) -> Swaps:
    buffers = (aligned_zeros(length, np.uint32) for length in (len(planted), BLOCK, BLOCK))
    return Swaps(aligned_zeros(size, np.int32), planted, *buffers)


@interface
def enter(move: Move, state: Array) -> Any:
    """Take on a state, and return its matches."""


@interface
def prepare(move: Move, at: int, bits: Lanes) -> None:
    """Turn random bits into the proposals from `at` on, in a form that suits any state."""


@interface
def propose(move: Move, at: Any) -> Any:
    """The prepared proposal at this place in the block, for the current state."""


@interface
def apply(move: Move, proposal: Proposal) -> None:
    """Make the move."""


@inline
def copy_state(source: Array, target: Array) -> None:
    for slot in range(len(source)):
        target[slot] = source[slot]


@implements(enter, Flips)
def _enter_spins(move: Flips, state: Array) -> Any:
    copy_state(state, move.state)
    matches = 0
    for site in range(len(state)):
        matches += state[site] == move.planted[site]
    return matches


@implements(prepare, Flips)
def _prepare_flips(move: Flips, at: int, bits: Lanes) -> None:
    store(move.sites, at, convert(below(bits, len(move.state)), np.uint32))


@implements(propose, Flips)
def _propose_flip(move: Flips, at: Any) -> Any:
    site = move.sites[at]
    spin = np.int64(move.state[site])
    return Flip(-spin * move.planted[site], site, -2 * spin)


@implements(apply, Flips)
def _apply_flip(move: Flips, proposal: Flip) -> None:
    move.state[proposal.site] += proposal.change


@implements(enter, Swaps)
def _enter_support(move: Swaps, state: Array) -> Any:
    for site in move.state:
        move.slot_after[site] = 0
    copy_state(state, move.state)
    matches = 0
    for slot in range(len(state)):
        move.slot_after[state[slot]] = slot + 1
        matches += move.planted[state[slot]]
    return matches


@implements(prepare, Swaps)
def _prepare_swaps(move: Swaps, at: int, bits: Lanes) -> None:
    size = len(move.state)
    store(move.slots, at, convert(below(bits, size), np.uint32))
    store(move.places, at, convert(below(bits * size, len(move.planted) - size) + size, np.uint32))


@implements(propose, Swaps)
def _propose_swap(move: Swaps, at: Any) -> Any:
    slot, entering = move.slots[at], move.places[at]
    # Reading a member's slot as a site, until that is no member, maps range(k, n) one to one onto
    # the non-members. So the k members are the whole state, however large n is.
    while move.slot_after[entering]:
        entering = np.uint32(move.slot_after[entering] - 1)
    leaving = np.uint32(move.state[slot])
    return Swap(move.planted[entering] - move.planted[leaving], slot, leaving, entering)


@implements(apply, Swaps)
def _apply_swap(move: Swaps, proposal: Swap) -> None:
    move.state[proposal.slot] = proposal.entering
    move.slot_after[proposal.leaving] = 0
    move.slot_after[proposal.entering] = proposal.slot + 1
