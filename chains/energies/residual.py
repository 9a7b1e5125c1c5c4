"""A regression's energy on supports, which keeps the residual and nothing of size n².

The columns and the response lie on a grid on which their sums are exact. So the residual, and the
integer that its squared length is rounded to, depend on the state alone and never drift.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import CACHE_LINE, Array, aligned_zeros, implements, inline, kernel, subroutine
from chains.energies import commit, foresee, gain, gains, reset, survey
from chains.lanes import WIDTH, Lanes, convert, fma, load, prefetch, repeat, store, total
from chains.moves import Swap, Swaps

_BYTES_AHEAD = 4096
_ROW, _LEVEL, _TRIED, _LEAVING, _ENTERING = range(5)


class Residual(NamedTuple):
    columns: Array
    """(site, sample), padded with zeros to whole vectors."""
    response: Array
    scale: float
    alone: Array
    """What each site would take off the squared residual of the empty support."""
    residuals: Array
    """The state's, and that of the latest proposal."""
    held: Array
    """Which of those is the state's; its value; and the latest proposal's value and sites."""
    surveyed: Array
    """The member that each row of `products` belongs to."""
    products: Array
    """(slot, site): twice the inner product of their columns. The last row is `alone` less the others."""

    def scratch(self) -> "Residual":
        """A copy for one thread, which shares the data."""
        size = len(self.surveyed)
        return self._replace(
            residuals=aligned_zeros((2, len(self.response)), np.float64),
            held=aligned_zeros(_ENTERING + 1, np.int64),
            surveyed=np.full(size, -1, np.int32),
            products=aligned_zeros((size + 1, len(self.alone)), np.float64),
        )


@inline
def _column(columns: Array, site: Any, at: int) -> Lanes:
    return load(columns, np.int64(site) * columns.shape[1] + at)


@subroutine
def _fill_residual(columns: Array, response: Array, members: Array, residual: Array) -> Any:
    """Also give its squared length."""
    squares = repeat(0.0)
    for at in range(0, len(response), WIDTH):
        left = load(response, at)
        for member in members:
            left -= convert(_column(columns, member, at), np.float64)
        store(residual, at, left)
        squares = fma(left, left, squares)
    return total(squares)


@kernel
def fill_values(columns: Array, response: Array, residual: Array, states: Array, out: Array) -> None:
    for row in range(len(states)):
        out[row] = -_fill_residual(columns, response, states[row], residual)


@kernel
def fill_alone(columns: Array, response: Array, out: Array) -> None:
    for site in range(len(columns)):
        sums = repeat(0.0)
        for at in range(0, len(response), WIDTH):
            column = convert(_column(columns, site, at), np.float64)
            sums = fma(column, load(response, at) * 2.0 - column, sums)
        out[site] = total(sums)


@implements(reset, Residual)
def _reset(energy: Residual, move: Swaps) -> Any:
    squares, held = _fill_residual(energy.columns, energy.response, move.state, energy.residuals[0]), energy.held
    held[_ROW], held[_LEVEL], held[_LEAVING] = 0, -np.int64(squares * energy.scale), -1
    return held[_LEVEL]


@implements(foresee, Residual)
def _foresee(energy: Residual, move: Swaps, proposal: Swap, at: Any) -> None:
    width = energy.columns.strides[0]
    later = np.int64(move.places[np.int64(at) + min(1 + _BYTES_AHEAD // width, WIDTH - 1)]) * energy.columns.shape[1]
    for line in range(0, min(width, _BYTES_AHEAD) + 1, CACHE_LINE):
        prefetch(energy.columns, later + line // energy.columns.itemsize)


@implements(gain, Residual)
def _gain(energy: Residual, proposal: Swap) -> Any:
    squares, columns, held = repeat(0.0), energy.columns, energy.held
    now, tried = energy.residuals[held[_ROW]], energy.residuals[1 - held[_ROW]]
    for at in range(0, len(now), WIDTH):
        change = _column(columns, proposal.leaving, at) - _column(columns, proposal.entering, at)
        left = load(now, at) + convert(change, np.float64)
        store(tried, at, left)
        squares = fma(left, left, squares)
    held[_TRIED], held[_LEAVING], held[_ENTERING] = (
        -np.int64(total(squares) * energy.scale),
        proposal.leaving,
        proposal.entering,
    )
    return held[_TRIED] - held[_LEVEL]


@implements(commit, Residual)
def _commit(energy: Residual, proposal: Swap) -> None:
    held = energy.held
    if held[_LEAVING] != proposal.leaving or held[_ENTERING] != proposal.entering:
        gain(energy, proposal)
    held[_ROW], held[_LEVEL], held[_LEAVING] = 1 - held[_ROW], held[_TRIED], -1


@subroutine
def _fill_products(columns: Array, member: Any, out: Array) -> None:
    for site in range(len(columns)):
        sums = repeat(0.0)
        for at in range(0, columns.shape[1], WIDTH):
            own, other = _column(columns, member, at), _column(columns, site, at)
            sums = fma(convert(own, np.float64), convert(other, np.float64), sums)
        out[site] = 2 * total(sums)


@implements(survey, Residual)
def _survey(energy: Residual, move: Swaps) -> Any:
    size, width, changed = len(move.state), len(energy.alone), False
    for slot in range(size):
        if energy.surveyed[slot] != move.state[slot]:
            _fill_products(energy.columns, move.state[slot], energy.products[slot])
            energy.surveyed[slot], changed = move.state[slot], True
    for at in range(0, width if changed else 0, WIDTH):
        worth = load(energy.alone, at)
        for slot in range(size):
            worth -= load(energy.products, slot * width + at)
        store(energy.products, size * width + at, worth)
    return True


@implements(gains, Residual)
def _gains(energy: Residual, move: Swaps, row: int, at: int) -> Lanes:
    products, size, width, leaving = energy.products, len(move.state), len(energy.alone), move.state[row]
    worth = load(products, size * width + at) + load(products, row * width + at)
    return (worth - (products[size, leaving] + products[row, leaving])) * energy.scale
