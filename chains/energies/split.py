"""Fields from the high byte of each 16-bit coupling, for warm chains on many sites.

Following a move is limited by memory traffic, and the high bytes are half of it. They settle most
proposals by themselves. A proposal that falls within a margin of its threshold gets its low bytes
added. On supports the margin is the most that they can add. On spins it is five standard
deviations, so all but a few decisions in 10⁸ are those of the full 16 bits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline, subroutine
from chains.energies import commit, correction, gain, gains, interaction, is_quadratic, reset, survey
from chains.energies.fields import Fields, coupling, follow_site
from chains.lanes import WIDE, Lanes, convert, load_wide, rarely, total, unpack, where
from chains.moves import Flip, Flips, Swap, Swaps
from chains.space import Space

SITES = {2: range(512, 255 * WIDE + 1), 3: range(48, 257)}
"""By order, the sizes at which it pays and a lane's sum of low bytes cannot overflow 16 bits."""

_BYTE = 256
_DEVIATIONS = 5
_EIGENVALUE_ROOM = 1.3
_ENTRIES_AT_ONCE = 2**17


class Split(NamedTuple):
    high: Fields
    low: Fields
    """Brought up to date only for a survey."""
    surveyed: Array
    """The spins that the low fields belong to."""
    margin: float

    def scratch(self) -> "Split":
        """A copy for one thread, which shares all that is constant."""
        low = self.low.scratch()
        low.fields[:] = low.at_zero
        return Split(self.high.scratch(), low, aligned_zeros(len(self.high.slabs), np.int8), self.margin)


def margin(space: Space, order: int) -> float:
    terms = math.comb(space.n, order - 1)
    return _DEVIATIONS * 2 * _BYTE * math.sqrt(terms / 12) if space.spins else _BYTE * (space.slots + 1.0)


def split(whole: Fields, space: Space) -> Split:
    """For drawn noise only: its low bytes are independent, and no coefficient is near the limit."""
    n, width = whole.slabs.shape
    high, low, widest = aligned_zeros((n, width), np.int8), aligned_zeros((n, width), np.int8), 0
    for first in range(0, n, rows := 1 + _ENTRIES_AT_ONCE // width):
        part = slice(first, first + rows)
        high[part], low[part] = (whole.slabs[part] + _BYTE // 2) >> 8, whole.slabs[part]
        widest = max(widest, int(np.abs(high[part]).sum(axis=1, dtype=np.int32).max()))
    widest = widest if space.spins else (space.slots + 1) * _BYTE // 2
    at_zero = (whole.at_zero + _BYTE // 2) >> 8
    if len(whole.kind) == 3:
        # A site's field is a quadratic form in n signs, which its random matrix's largest eigenvalue bounds.
        widest = int(_EIGENVALUE_ROOM * float(high[0].std()) * n**1.5 + np.abs(at_zero).max())
    narrow = at_zero.astype(np.int16 if widest <= np.iinfo(np.int16).max else np.int32)
    rest = whole._replace(slabs=low, at_zero=whole.at_zero - _BYTE * at_zero)
    return Split(whole._replace(slabs=high, at_zero=narrow), rest, low[0, :0], margin(space, len(whole.kind)))


@implements(reset, Split)
def _reset(energy: Split, move: Any) -> Any:
    return _BYTE * (reset(energy.high, move) - energy.high.constant) + energy.high.constant


@implements(gain, Split)
def _gain(energy: Split, proposal: Any) -> Any:
    return _BYTE * gain(energy.high, proposal)


@implements(commit, Split)
def _commit(energy: Split, proposal: Any) -> None:
    commit(energy.high, proposal)


@subroutine
def _pair_terms(slab: Array, spins: Array) -> Any:
    """A slab lists the pairs of sites row by row, each row up to the diagonal."""
    field = 0
    for at in range(0, len(spins), WIDE):
        columns = convert(load_wide(spins, at), np.int16)
        sums, start = columns * 0, at * (at - 1) // 2 + at
        for row in range(at, len(spins)):
            couplings = load_wide(slab, start)
            if row - at < WIDE:
                couplings = where(unpack((np.uint64(1) << np.uint64(row - at)) - np.uint64(1)), couplings, 0)
            sums, start = sums + convert(couplings, np.int16) * spins[row], start + row
        field += total(convert(sums, np.int32) * convert(columns, np.int32))
    return field


@inline
def _low_field(energy: Split, spins: Array, site: Any) -> Any:
    if len(energy.low.kind) == 3:
        return energy.low.at_zero[site] + _pair_terms(energy.low.slabs[site], spins)
    slabs = energy.low.slabs
    sums = convert(load_wide(spins, 0), np.int16) * 0
    for at in range(0, slabs.shape[1], WIDE):
        sums += convert(load_wide(slabs, site * slabs.shape[1] + at), np.int16) * convert(
            load_wide(spins, at), np.int16
        )
    return total(convert(sums, np.int32))


@implements(correction, Split, Flips)
def _correction(energy: Split, move: Flips, proposal: Flip, slack: float) -> Any:
    return proposal.change * _low_field(energy, move.state, proposal.site) if rarely(abs(slack) < energy.margin) else 0


@implements(survey, Split, Flips)
def _survey(energy: Split, move: Flips) -> Any:
    for site in range(len(move.state)):
        if move.state[site] != energy.surveyed[site]:
            follow_site(energy.low, site, move.state[site] - energy.surveyed[site], site, site)
            energy.surveyed[site] = move.state[site]
    return True


@implements(correction, Split, Swaps)
def _swap_correction(energy: Split, move: Swaps, proposal: Swap, slack: float) -> Any:
    if abs(slack) > energy.margin:
        return 0
    low, entering, leaving = energy.low, proposal.entering, proposal.leaving
    change = np.int64(low.at_zero[entering]) - low.at_zero[leaving] - coupling(low, leaving, entering)
    for slot in range(len(move.state)):
        member = np.uint32(move.state[slot])
        change += coupling(low, entering, member) - coupling(low, leaving, member)
    return change


@implements(survey, Split, Swaps)
def _survey_support(energy: Split, move: Swaps) -> Any:
    reset(energy.low, move)
    return True


@implements(gains, Split)
def _gains(energy: Split, move: Any, row: int, at: int) -> Lanes:
    return gains(energy.high, move, row, at) * _BYTE + gains(energy.low, move, row, at)


@implements(is_quadratic, Split)
def _is_quadratic(energy: Split) -> Any:
    return is_quadratic(energy.high)


@implements(interaction, Split)
def _interaction(energy: Split, first: Any, second: Any) -> Any:
    return _BYTE * interaction(energy.high, first, second) + interaction(energy.low, first, second)
