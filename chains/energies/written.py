"""An energy that a user has written as compiled functions."""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline, kernel, subroutine
from chains.energies import commit, gain, gains, reset
from chains.lanes import WIDTH, Lanes, load
from chains.moves import Flip, Flips, Swap, Swaps, copy_state

LARGEST = 2.0**60


class Written(NamedTuple):
    energy: Any
    """(state, data) -> H."""
    change: Any
    """(state, leaving, entering, data) -> ΔH, where a flip gives its site twice. Used only if `incremental`."""
    incremental: bool
    data: tuple[Any, ...]
    scale: float
    faults: Array
    """The first value that was not finite or was too large, if any. All threads share it."""
    state: Array
    level: Array
    """The value of the state and that of the latest proposal, unless `incremental`."""
    lanes: Array

    def scratch(self) -> "Written":
        """A copy for one thread, which shares the data."""
        buffers = aligned_zeros(len(self.state), self.state.dtype), aligned_zeros(2, np.int64)
        return Written(*self[:6], *buffers, aligned_zeros(WIDTH, np.float64))


@kernel
def fill_values(energy: Any, data: tuple[Any, ...], states: Array, out: Array) -> None:
    for row in range(len(states)):
        out[row] = -energy(states[row], data)


@kernel
def fill_changes(change: Any, data: tuple[Any, ...], states: Array, moves: Array, out: Array) -> None:
    for row in range(len(states)):
        out[row] = change(states[row], moves[row, 0], moves[row, -1], data)


@inline
def _units(written: Written, energy: float) -> Any:
    if abs(energy * written.scale) < LARGEST:
        return -np.int64(np.rint(energy * written.scale))
    written.faults[0] = energy
    return np.int64(0)


@subroutine
def _try(written: Written, slot: Any, new: Any, leaving: Any, entering: Any) -> Any:
    state = written.state
    if written.incremental:
        return _units(written, written.change(state, leaving, entering, written.data))
    old, state[slot] = state[slot], new
    written.level[1] = _units(written, written.energy(state, written.data))
    state[slot] = old
    return written.level[1] - written.level[0]


@inline
def _try_flip(written: Written, site: Any) -> Any:
    return _try(written, site, -np.int64(written.state[site]), site, site)


@inline
def _try_swap(written: Written, slot: Any, site: Any) -> Any:
    return _try(written, slot, site, np.int64(written.state[slot]), site)


@inline
def _keep(written: Written, slot: Any, new: Any) -> None:
    written.state[slot] = new
    if not written.incremental:
        written.level[0] = _units(written, written.energy(written.state, written.data))


@implements(reset, Written)
def _reset(written: Written, move: Any) -> Any:
    copy_state(move.state, written.state)
    written.level[0] = _units(written, written.energy(written.state, written.data))
    return written.level[0]


@implements(gain, Written, Flip)
def _flip_gain(written: Written, proposal: Flip) -> Any:
    return _try_flip(written, np.int64(proposal.site))


@implements(gain, Written, Swap)
def _swap_gain(written: Written, proposal: Swap) -> Any:
    return _try_swap(written, np.int64(proposal.slot), np.int64(proposal.entering))


@implements(commit, Written, Flip)
def _commit_flip(written: Written, proposal: Flip) -> None:
    _keep(written, proposal.site, proposal.change // 2)


@implements(commit, Written, Swap)
def _commit_swap(written: Written, proposal: Swap) -> None:
    _keep(written, proposal.slot, proposal.entering)


@implements(gains, Written, Flips)
def _flip_gains(written: Written, move: Flips, row: int, at: int) -> Lanes:
    for site in range(at, min(at + WIDTH, len(move.state))):
        written.lanes[site - at] = _try_flip(written, site)
    return load(written.lanes, 0)


@implements(gains, Written, Swaps)
def _swap_gains(written: Written, move: Swaps, row: int, at: int) -> Lanes:
    for site in range(at, min(at + WIDTH, len(move.worth))):
        free = not move.slot_after[site] and site != move.state[row]
        written.lanes[site - at] = _try_swap(written, np.int64(row), site) if free else 0
    return load(written.lanes, 0)
