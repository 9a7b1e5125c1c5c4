"""An energy on the supports of a graph that keeps each vertex's number of edges to the members."""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline
from chains.energies import commit, gain, gains, interaction, is_quadratic, reset, transfer
from chains.lanes import WIDE, WIDTH, Lanes, convert, load, load_wide, prefetch, store, unpack, where
from chains.moves import Swap, Swaps
from chains.tempering import transfer_array

_WORDS_IN_A_LINE = 8


class Degrees(NamedTuple):
    rows: Array
    """The adjacency matrix, 64 entries to a word."""
    degrees: Array

    def scratch(self) -> "Degrees":
        """A copy for one thread, which shares the graph."""
        return Degrees(self.rows, aligned_zeros(self.rows.shape[1] * WIDE, self.degrees.dtype))


@inline
def _edge(energy: Degrees, first: Any, second: Any) -> Any:
    return np.int64(energy.rows[first, np.uint64(second) >> np.uint64(6)] >> (np.uint64(second) & np.uint64(63))) & 1


@inline
def _add(degrees: Lanes, word: Any, change: int) -> Lanes:
    return where(unpack(word), degrees + change, degrees)


@implements(reset, Degrees)
def _reset(energy: Degrees, move: Swaps) -> Any:
    degrees, edges = energy.degrees, 0
    for site in range(len(degrees)):
        degrees[site] = 0
    for member in move.state:
        edges += degrees[member]
        for word in range(energy.rows.shape[1]):
            store(degrees, word * WIDE, _add(load_wide(degrees, word * WIDE), energy.rows[member, word], 1))
    return edges


@implements(gain, Degrees)
def _gain(energy: Degrees, proposal: Swap) -> Any:
    change = np.int64(energy.degrees[proposal.entering]) - np.int64(energy.degrees[proposal.leaving])
    return change - _edge(energy, proposal.leaving, proposal.entering)


@implements(commit, Degrees)
def _commit(energy: Degrees, proposal: Swap) -> None:
    entering, leaving = energy.rows[proposal.entering], energy.rows[proposal.leaving]
    for word in range(0, len(entering), _WORDS_IN_A_LINE):
        prefetch(energy.rows, np.int64(proposal.upcoming) * len(entering) + word)
    for word in range(len(entering)):
        degrees = _add(load_wide(energy.degrees, word * WIDE), entering[word], 1)
        store(energy.degrees, word * WIDE, _add(degrees, leaving[word], -1))


@implements(gains, Degrees)
def _gains(energy: Degrees, move: Swaps, row: int, at: int) -> Lanes:
    leaving = move.state[row]
    joined = np.uint16(energy.rows[leaving, at // WIDE] >> np.uint64(at % WIDE // WIDTH * WIDTH))
    degrees = _add(convert(load(energy.degrees, at), np.int32), joined, -1)
    return convert(degrees - energy.degrees[leaving], np.float64)


@implements(transfer, Degrees)
def _transfer(energy: Degrees, parking: Array, walker: int, park: bool) -> Any:
    return transfer_array(energy.degrees, parking, walker, park)


@implements(is_quadratic, Degrees)
def _is_quadratic(energy: Degrees) -> Any:
    return True


@implements(interaction, Degrees)
def _interaction(energy: Degrees, first: Swap, second: Swap) -> Any:
    alike = _edge(energy, first.entering, second.entering) + _edge(energy, first.leaving, second.leaving)
    return alike - _edge(energy, first.leaving, second.entering) - _edge(energy, second.leaving, first.entering)
