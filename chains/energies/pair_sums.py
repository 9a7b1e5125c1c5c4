"""An order-2 energy on supports that stores nothing of size n, and looks ahead to stay fast.

One coefficient takes long to compute, but many at once take little longer. So it works out a
window of upcoming sites together: their terms with every member, and with each other, in case one
of them becomes a member before the next is proposed.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline, subroutine
from chains.couplings import Couplings
from chains.energies import commit, foresee, gain, reset, survey
from chains.lanes import WIDE, WIDTH, convert, gather_evenly, load, padded, store, stretch, tile
from chains.moves import Swap, Swaps
from chains.sources import Source, code, entry, rounded

MOST_MEMBERS = 2048
_ROWS_AT_ONCE = WIDE // WIDTH


class PairSums(NamedTuple):
    source: Source
    pair_weight: Any
    own_weight: Any
    size: int
    pairs: Array
    """By slots. A term is the sum of an entry and its mirror image, so a new member writes only its own row."""
    held: Array
    """The sum of each member's terms."""
    own: Array
    """The window's terms with themselves."""
    codes: Array
    """Of the members, and then of the window's sites."""
    cross: Array
    """(code, window): the window's terms with each of those."""
    offered: Array
    """For each site in the window, the sum of its terms with the members and itself."""
    window: Array
    cursor: Array
    """The place in the block at which the window begins, and the place in the window now in use."""

    def scratch(self) -> "PairSums":
        """A copy for one thread."""
        size, rows = padded(self.size), padded(padded(self.size) + WIDTH, _ROWS_AT_ONCE)
        sums = np.int32 if self.pair_weight.dtype == np.float32 else np.int64
        shapes: Any = (size, size), size, WIDTH, rows, (rows, WIDTH), WIDTH, WIDTH, 2
        dtypes = sums, sums, sums, np.uint64, sums, sums, np.uint32, np.int64
        return PairSums(*self[:4], *map(aligned_zeros, shapes, dtypes))


def build_pair_sums(couplings: Couplings, size: int) -> PairSums:
    pair, own = couplings.weights(np.array([[1, 0], [0, 0]]))
    return PairSums(couplings.source, pair, own, size, *np.zeros((8, 0)))


@subroutine
def _fill_window(source: Source, weight: Any, codes: Array, size: int, last: Any, cross: Array) -> None:
    for row in range(0, size + WIDTH, _ROWS_AT_ONCE):
        store(cross, row * WIDTH, rounded(entry(source, stretch(load(codes, row)) + tile(last)), weight))


@inline
def _open_window(energy: PairSums) -> None:
    source, size = energy.source, energy.size
    codes = code(source, convert(load(energy.window, 0), np.uint64))
    store(energy.codes, size, codes)
    last = codes * source.strides[1]
    sums = rounded(entry(source, last + codes), energy.own_weight)
    store(energy.own, 0, sums)
    _fill_window(source, energy.pair_weight, energy.codes, size, last, energy.cross)
    for slot in range(size):
        sums += load(energy.cross, slot * WIDTH)
    store(energy.offered, 0, sums)


@implements(reset, PairSums)
def _reset(energy: PairSums, move: Swaps) -> Any:
    size, level = energy.size, 0
    for slot in range(size):
        energy.codes[slot] = code(energy.source, np.uint64(move.state[slot]))
    for slot in range(size):
        place = slot % WIDTH
        if place == 0:
            store(energy.window, 0, convert(load(move.state, slot), np.uint32))
            _open_window(energy)
        for other in range(size):
            energy.pairs[slot, other] = energy.cross[other, place] * (other < slot)
        energy.held[slot] = energy.offered[place] - energy.cross[slot, place]
        level += np.int64(energy.held[slot]) + energy.own[place]
    return level // 2


@implements(foresee, PairSums)
def _foresee(energy: PairSums, move: Swaps, proposal: Swap, at: Any) -> None:
    place = np.uint64(np.int64(at) - energy.cursor[0])
    if place >= WIDTH or energy.window[place] != proposal.entering:
        store(energy.window, 0, load(move.places, at))
        energy.window[0], energy.cursor[0], place = proposal.entering, at, np.uint64(0)
        _open_window(energy)
    energy.cursor[1] = place


@implements(gain, PairSums)
def _gain(energy: PairSums, proposal: Swap) -> Any:
    place = np.uint64(energy.cursor[1])
    return np.int64(energy.offered[place]) - energy.cross[proposal.slot, place] - energy.held[proposal.slot]


@inline
def _row(energy: PairSums, row: Any) -> Any:
    return load(energy.cross, np.int64(row) * WIDTH)


@implements(commit, PairSums)
def _commit(energy: PairSums, proposal: Swap) -> None:
    place, slot, pairs, cross = np.uint64(energy.cursor[1]), proposal.slot, energy.pairs, energy.cross
    held = energy.offered[place] - cross[slot, place]
    width = pairs.shape[1]
    for at in range(0, energy.size, WIDTH):
        terms = gather_evenly(cross, at * WIDTH + np.int64(place), WIDTH)
        row = terms - gather_evenly(pairs, at * width + slot, width)
        store(energy.held, at, load(energy.held, at) + row - load(pairs, slot * width + at))
        store(pairs, slot * width + at, row)
    energy.held[slot] = held
    joined = energy.size + np.int64(place)
    store(energy.offered, 0, load(energy.offered, 0) + _row(energy, joined) - _row(energy, slot))
    store(cross, slot * WIDTH, _row(energy, joined))
    energy.codes[slot] = energy.codes[joined]


@implements(survey, PairSums)
def _survey(energy: PairSums, move: Swaps) -> Any:
    return False
