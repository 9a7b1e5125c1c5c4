"""Moves: flip one spin, or swap a member of a support for a non-member.

A move holds the state of the chain that it is running and a block of prepared proposals. Spins are
int8 signs, and a support is the int32 list of its members. A signed support has twin sites, one for
each sign. `matches` counts the sites at which spins agree with the planted state, or sums the worth
of a support's members.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline, interface
from chains.lanes import WIDTH, Lanes, convert, count_from, gather, load, prefetch, rarely, store, where
from chains.randomness import below

BLOCK = 256
"""The most proposals that are prepared at once."""


_CACHED_SITES = 2**16

NO_MOVE = 2**30
"""The climb of a proposal that cannot be made."""


class Flips(NamedTuple):
    state: Array
    planted: Array
    sites: Array


class Swaps(NamedTuple):
    state: Array
    worth: Array
    """For each site: 1 if it is planted, `wrong` if its twin is, and otherwise 0."""
    planted_sites: Array
    """Those with a worth."""
    wrong: int
    twin: int
    """What turns a site into its twin by exclusive or: 1 if there are signs, and otherwise 0."""
    boosted: bool
    """Whether half of the proposals bring in a planted site, so that high levels are easy to reach."""
    slot_after: Array
    """Zero for a free site. For a member or its twin, one more than the slot, which is doubled like a site."""
    slots: Array
    places: Array
    aimed: Array
    """Which proposals name a planted site."""


class Flip(NamedTuple):
    climb: Any
    """The change in matches."""
    site: Any
    change: Any
    upcoming: Any
    """The site that the next proposal probably needs, as a hint for fetching."""


class Swap(NamedTuple):
    climb: Any
    slot: Any
    leaving: Any
    entering: Any
    upcoming: Any


Move = Flips | Swaps
Proposal = Flip | Swap


def flips(planted: Array, room: int) -> Flips:
    return Flips(aligned_zeros(len(planted), np.int8), planted, aligned_zeros(room, np.uint32))


def swaps(worth: Array, planted_sites: Array, size: int, wrong: int, twin: int, boosted: bool, room: int) -> Swaps:
    buffers = (aligned_zeros(length, np.uint32) for length in (len(worth), room, room, room))
    return Swaps(aligned_zeros(size, np.int32), worth, planted_sites, wrong, twin, boosted, *buffers)


@interface
def enter(move: Move, state: Array) -> Any:
    """Take on a state, and return its matches."""


@interface
def prepare(move: Move, at: int, bits: Lanes) -> None:
    """Turn random bits into the proposals from `at` on, in a form that suits any state."""


@interface
def propose(move: Move, at: Any, ahead: Any) -> Any:
    """The prepared proposal at this place in the block, for the current state.

    Its hint is for the proposal `ahead` places on.
    """


@interface
def apply(move: Move, proposal: Proposal) -> None:
    """Make the move."""


@interface
def aim(move: Move, direction: int, first: float, second: float) -> Any:
    """From two uniform numbers, a uniform proposal among those that climb by `direction`, 1 or -1.

    It does not serve signed supports.
    """


@interface
def neighbourhood(move: Move) -> Any:
    """How many rows of n places hold the moves from a state, and how many moves there are."""


@interface
def climbs(move: Move, row: int, at: int) -> Lanes:
    """The climbs of the moves at these places in a row."""


@interface
def possible_climbs(move: Move, row: int) -> Any:
    """Three numbers, among which is the climb of every move in a row."""


@interface
def force(move: Move, row: int, site: int) -> None:
    """Make the move at this place the first prepared proposal."""


@interface
def place(move: Move, proposal: Proposal) -> Any:
    """Its row, its site, the site that would undo it, and a number that its site shares only with a twin."""


@inline
def proposal_at(move: Move, row: Any, site: Any) -> Any:
    force(move, row, site)
    return propose(move, np.uint64(0), np.uint64(0))


@inline
def _pick(uniform: float, count: Any) -> Any:
    return np.int64(uniform * count)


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
def _propose_flip(move: Flips, at: Any, ahead: Any) -> Any:
    site = move.sites[at]
    spin = np.int64(move.state[site])
    return Flip(2 * (spin != move.planted[site]) - 1, site, -2 * spin, move.sites[at + ahead])


@implements(apply, Flips)
def _apply_flip(move: Flips, proposal: Flip) -> None:
    move.state[proposal.site] += proposal.change


@implements(aim, Flips)
def _aim_flip(move: Flips, direction: int, first: float, second: float) -> Any:
    suitable = 0
    for site in range(len(move.state)):
        suitable += move.state[site] * move.planted[site] != direction
    skip, site = _pick(first, suitable), -1
    while skip >= 0:
        site += 1
        skip -= move.state[site] * move.planted[site] != direction
    return Flip(direction, site, -2 * move.state[site], site)


@implements(neighbourhood, Flips)
def _flip_neighbourhood(move: Flips) -> Any:
    return 1, len(move.state)


@implements(climbs, Flips)
def _flip_climbs(move: Flips, row: int, at: int) -> Lanes:
    climb = convert(0 - load(move.state, at) * load(move.planted, at), np.int32)
    return where(count_from(np.int32(at)) < len(move.state), climb, NO_MOVE)


@implements(force, Flips)
def _force_flip(move: Flips, row: int, site: int) -> None:
    move.sites[0] = site


@implements(possible_climbs, Flips)
def _possible_flip_climbs(move: Flips, row: int) -> Any:
    return -1, 1, 1


@implements(place, Flips)
def _flip_place(move: Flips, proposal: Flip) -> Any:
    site = np.int64(proposal.site)
    return site, site, site, site


@inline
def vacate(move: Swaps, site: Any) -> None:
    move.slot_after[site] = move.slot_after[np.uint32(site ^ move.twin)] = 0


@inline
def _occupy(move: Swaps, slot: Any, site: Any) -> None:
    for one in np.uint32(site), np.uint32(site ^ move.twin):
        move.slot_after[one] = (np.int64(slot) << move.twin) + (one & move.twin) + 1


@implements(enter, Swaps)
def _enter_support(move: Swaps, state: Array) -> Any:
    for site in move.state:
        vacate(move, site)
    copy_state(state, move.state)
    matches = 0
    for slot in range(len(state)):
        _occupy(move, slot, state[slot])
        matches += move.worth[state[slot]]
    return matches


@implements(prepare, Swaps)
def _prepare_swaps(move: Swaps, at: int, bits: Lanes) -> None:
    size = len(move.state)
    taken = size << move.twin
    store(move.slots, at, convert(below(bits, size), np.uint32))
    bits = bits * size
    if move.boosted:
        aimed, bits = convert(bits >> 63, np.uint32), bits << 1
        planted = convert(gather(move.planted_sites, below(bits, len(move.planted_sites))), np.uint32)
        store(move.aimed, at, aimed)
    places = convert(below(bits, len(move.worth) - taken) + taken, np.uint32)
    store(move.places, at, where(aimed == 1, planted, places) if move.boosted else places)


@implements(propose, Swaps)
def _propose_swap(move: Swaps, at: Any, ahead: Any) -> Any:
    slot, entering = move.slots[at], move.places[at]
    if rarely(len(move.worth) > _CACHED_SITES):
        prefetch(move.slot_after, move.places[at + np.uint64(WIDTH)])
        prefetch(move.worth, move.places[at + np.uint64(WIDTH)])
    # Reading a member's slot as a site, until that is no member, maps range(k, n) one to one onto
    # the non-members. So the k members are the whole state, however large n is.
    leaving = np.uint32(move.state[slot])
    while rarely(move.slot_after[entering] != 0):
        if move.aimed[at]:
            return Swap(np.int64(NO_MOVE), slot, leaving, leaving, leaving)
        entering = np.uint32(move.slot_after[entering] - 1)
    return Swap(np.int64(move.worth[entering]) - move.worth[leaving], slot, leaving, entering, move.places[at + ahead])


@implements(apply, Swaps)
def _apply_swap(move: Swaps, proposal: Swap) -> None:
    move.state[proposal.slot] = proposal.entering
    vacate(move, proposal.leaving)
    _occupy(move, proposal.slot, proposal.entering)


@implements(aim, Swaps)
def _aim_swap(move: Swaps, direction: int, first: float, second: float) -> Any:
    size, matches = len(move.state), 0
    for site in move.state:
        matches += move.worth[site]
    skip, slot = _pick(first, size - matches if direction > 0 else matches), -1
    while skip >= 0:
        slot += 1
        skip -= move.worth[move.state[slot]] == (direction < 0)
    if direction > 0:
        skip, at = _pick(second, len(move.planted_sites) - matches), -1
        while skip >= 0:
            at += 1
            skip -= move.slot_after[move.planted_sites[at]] == 0
        entering = np.int64(move.planted_sites[at])
    else:
        # Step over the few sites that are members or planted, until the count below stops changing.
        skip = entering = _pick(second, len(move.worth) - size - len(move.planted_sites) + matches)
        previous = -1
        while entering != previous:
            previous, entering = entering, skip
            for site in move.planted_sites:
                entering += site <= previous
            for site in move.state:
                entering += site <= previous and not move.worth[site]
    return Swap(direction, slot, move.state[slot], entering, entering)


@implements(neighbourhood, Swaps)
def _swap_neighbourhood(move: Swaps) -> Any:
    size = len(move.state)
    return size, size * (len(move.worth) - (size << move.twin))


@implements(climbs, Swaps)
def _swap_climbs(move: Swaps, row: int, at: int) -> Lanes:
    free = (load(move.slot_after, at) == 0) & (count_from(np.int32(at)) < len(move.worth))
    return where(free, convert(load(move.worth, at), np.int32) - move.worth[move.state[row]], NO_MOVE)


@implements(force, Swaps)
def _force_swap(move: Swaps, row: int, site: int) -> None:
    move.slots[0], move.places[0] = row, site


@implements(possible_climbs, Swaps)
def _possible_swap_climbs(move: Swaps, row: int) -> Any:
    lost = np.int64(move.worth[move.state[row]])
    return -lost, 1 - lost, move.wrong - lost


@implements(place, Swaps)
def _swap_place(move: Swaps, proposal: Swap) -> Any:
    entering = np.int64(proposal.entering)
    return np.int64(proposal.slot), entering, np.int64(proposal.leaving), entering | move.twin
