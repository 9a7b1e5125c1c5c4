"""Every state of a small landscape in a fixed order, a block at a time, with unrounded energies.

A state is a subset of the sites: the plus spins, the members, or the non-members where those are
fewer. Minus the energy is a polynomial in that subset's indicator. Fixing its largest site leaves a
polynomial on the sites below, so a stack of such polynomials gives each state in a few additions.
"""

import itertools
import math
from functools import cached_property
from typing import Any

import numpy as np

from chains import tuples
from chains.compiled import Array, inline, kernel
from chains.landscapes.base import Landscape
from chains.sources import look_up

BLOCK = 2**18
ANY_SIZE = -1
MOST_TUPLES = 2**24


@inline
def _unrank(index: Any, size: int, table: Array, chosen: Array) -> Any:
    """Fill in a subset's sites, largest first, and return how many there are."""
    count = 0
    for site in range(len(table) - 2, -1, -1):
        worth = 1 << site if size == ANY_SIZE else table[site, size - count]
        if count != size and index >= worth:
            index -= worth
            chosen[count] = site
            count += 1
    return count


@kernel
def _fill_energies(
    stack: Array, starts: Array, table: Array, size: int, climbs: Array, first: int,
    chosen: Array, levels: Array, values: Array, matches: Array,
) -> None:  # fmt: skip
    """`stack[0]` is the polynomial, by degree from `starts`, and `levels[0]` the empty set's matches."""
    count, known, order = _unrank(first, size, table, chosen), 0, len(starts) - 2
    for state in range(len(values)):
        for depth in range(known, count):
            site, old, new = chosen[depth], stack[depth], stack[depth + 1]
            for degree in range(min(order, site if size == ANY_SIZE else size - depth - 1) + 1):
                start, linked = np.uint64(starts[degree]), np.uint64(starts[degree + 1] + table[site, degree + 1])
                for at in range(np.uint64(table[site, degree])):
                    new[start + at] = old[start + at] + old[linked + at] if degree < order else old[start + at]
            levels[depth + 1] = levels[depth] + climbs[site]
        values[state], matches[state] = stack[count, 0], levels[count]
        # The next subset carries the run of consecutive sites at the bottom, as in counting.
        lowest, run = 0 if size == ANY_SIZE else chosen[count - 1], 0
        while run < count and chosen[count - 1 - run] == lowest + run:
            run += 1
        known = count - run
        chosen[known] = lowest + run
        count = known + 1 if size == ANY_SIZE else count
        for depth in range(known + 1, count):
            chosen[depth] = count - 1 - depth


@kernel
def _fill_subsets(indices: Array, size: int, table: Array, out: Array) -> None:
    for row in range(len(indices)):
        _unrank(indices[row], size, table, out[row])


@kernel
def _fill_neighbours(
    subsets: Array, signs: Array, signed: int, table: Array, removed: Array, added: Array, free: Array, out: Array
) -> None:
    """Swap each row of `removed` slots for each row of `added` places among the free sites, with all signs."""
    (_, size), count = subsets.shape, removed.shape[1]
    for row in range(len(subsets)):
        chosen, filled, slot = subsets[row], 0, size - 1
        for site in range(len(table) - 1):
            if slot >= 0 and chosen[slot] == site:
                slot -= 1
            else:
                free[site - (size - 1 - slot)] = site
        for leaving in removed:
            for entering in added:
                for new_signs in range(1 << count * signed):
                    rank = bits = slot = taken = 0
                    skipped = count - 1
                    for position in range(size):
                        while skipped >= 0 and slot == leaving[skipped]:
                            slot, skipped = slot + 1, skipped - 1
                        if taken < count and (slot == size or free[entering[taken]] > chosen[slot]):
                            site, sign, taken = free[entering[taken]], new_signs >> taken, taken + 1
                        else:
                            site, sign, slot = chosen[slot], signs[row] >> slot, slot + 1
                        rank, bits = rank + table[site, size - position], bits | (sign & signed) << position
                    out[row, filled] = rank << size * signed | bits
                    filled += 1


@kernel
def add_masses(energies: Array, matches: Array, beta: float, lowest: Array, sums: Array) -> None:
    """By matches: the least energy, and the sums of w and w · e, for e the excess over it and w = exp(-beta e)."""
    for state in range(len(energies)):
        lowest[matches[state]] = min(lowest[matches[state]], energies[state])
    for state in range(len(energies)):
        excess = energies[state] - lowest[matches[state]]
        weight = math.exp(-beta * excess)
        sums[0, matches[state]] += weight
        sums[1, matches[state]] += weight * excess


class Enumeration:
    """A signed state's index ends in a bit for each member's sign."""

    def __init__(self, landscape: Landscape) -> None:
        space = self.space = landscape.space
        self.landscape, self._form, self._n = (
            landscape,
            None if space.signed else landscape.polynomial(),
            len(space.planted),
        )
        self._sign_bits, order = space.slots * space.signed, self._form.tensor.order if self._form else 0
        self.count = 2**space.n if space.spins else math.comb(self._n, space.slots) << self._sign_bits
        self.complement = not space.spins and not space.signed and 2 * space.slots > space.n
        self._size = ANY_SIZE if space.spins else space.n - space.slots if self.complement else space.slots
        self._deepest = space.n if space.spins else self._size
        self._table = tuples.binomials(self._n, max(order, self._size) + 1)
        # x = shift + scale * indicator
        self._shift, self._scale = (-1, 2) if space.spins else (1, -1) if self.complement else (0, 1)
        self.tuples = math.comb(space.n + order - 1, order)
        self.direct = not self._form or (not self._shift and self.tuples > min(MOST_TUPLES, 4 * self.count))
        """Whether to read each state by itself, as there is no polynomial or it has too many coefficients."""

    @property
    def blocks(self) -> list[range]:
        return [range(first, min(first + BLOCK, self.count)) for first in range(0, self.count, BLOCK)]

    @cached_property
    def _polynomial(self) -> tuple[Array, Array]:
        assert self._form
        n, tensor = self.space.n, self._form.tensor
        starts = np.append(0, np.cumsum(self._table[n, : tensor.order + 1]))

        def add(out: Array, rows: Array, kept: Array, values: Array) -> None:
            np.add.at(out, starts[kept.sum(axis=1)] + tuples.rank(rows, kept, self._table), values)

        rows, in_x = tuples.multisets(n, tensor.order), np.zeros(starts[-1])
        add(
            in_x,
            rows,
            tuples.surviving(rows, self.space.spins),
            look_up(tensor.source, rows, tensor.source.weights(rows))[0],
        )
        if not self._shift:
            return in_x, starts
        substituted = np.zeros(starts[-1])
        for degree in range(min(tensor.order, n) + 1):
            rows, values = tuples.subsets(n, degree), in_x[starts[degree] : starts[degree + 1]]
            for kept in itertools.product((False, True), repeat=degree) if values.any() else ():
                factor = self._scale ** sum(kept) * self._shift ** (degree - sum(kept))
                add(substituted, rows, np.broadcast_to(np.array(kept, bool), rows.shape), factor * values)
        return substituted, starts

    def energies(self, block: range) -> tuple[Array, Array]:
        """The energies and the matches of the states in a block."""
        if self.direct or not self._form:
            states = self.states(np.arange(block.start, block.stop))
            return self.landscape.energies(states), self.space.matches(states).astype(np.int32)
        (coefficients, starts), planted = self._polynomial, self.space.planted.astype(np.int64)
        stack, levels = np.empty((self._deepest + 1, len(coefficients))), np.empty(self._deepest + 1, np.int64)
        stack[0], levels[0] = coefficients, (planted == self._shift).sum() if self._shift else 0
        values, matches = np.empty(len(block)), np.empty(len(block), np.int32)
        climbs, chosen = -planted if self.complement else planted, np.zeros(self._deepest + 1, np.int64)
        _fill_energies(stack, starts, self._table, self._size, climbs, block.start, chosen, levels, values, matches)
        return self._form.energy(matches, values), matches

    def _subsets(self, indices: Array) -> Array:
        subsets = np.empty((len(indices), self._size), np.int32)
        _fill_subsets(indices.astype(np.int64) >> self._sign_bits, self._size, self._table, subsets)
        return subsets

    def states(self, indices: Array) -> Array:
        """The compact states with these indices."""
        if self.space.spins:
            return (2 * (indices[:, None] >> np.arange(self.space.n) & 1) - 1).astype(np.int8)
        if self.space.signed:
            return np.asarray(2 * self._subsets(indices) + (indices[:, None] >> np.arange(self._size) & 1), np.int32)
        if not self.complement:
            return self._subsets(indices)
        dense = np.ones((len(indices), self.space.n), np.int8)
        np.put_along_axis(dense, self._subsets(indices), 0, axis=1)
        return self.space.compact(dense)

    def indices(self, dense: Array) -> Array:
        """The indices of rows of length n."""
        chosen = dense != self._shift
        if self.space.spins:
            return np.asarray(chosen @ (1 << np.arange(self.space.n)))
        rows = np.nonzero(chosen)[1].reshape(len(dense), -1)[:, ::-1]
        signs = (np.take_along_axis(dense, rows, axis=1) < 0) @ (1 << np.arange(self._size))
        return np.asarray(tuples.rank(rows, np.ones(rows.shape, bool), self._table) << self._sign_bits | signs)

    def degree(self, moves: int) -> int:
        """How many states lie exactly this many flips or swaps from any one."""
        if self.space.spins:
            return math.comb(self._n, moves)
        return math.comb(self._size, moves) * math.comb(self._n - self._size, moves) << moves * self.space.signed

    def neighbours(self, block: range, moves: int = 1) -> Array:
        """For each state, the indices of those. Single swaps come by the site that leaves the subset."""
        indices = np.arange(block.start, block.stop, dtype=np.int32)
        if self.space.spins:
            return np.asarray(indices[:, None] ^ (1 << tuples.subsets(self._n, moves)).sum(axis=1, dtype=np.int32))
        out, free = np.empty((len(indices), self.degree(moves)), np.int32), np.empty(self._n - self._size, np.int32)
        removed, added = (np.ascontiguousarray(tuples.subsets(count, moves)) for count in (self._size, len(free)))
        _fill_neighbours(
            self._subsets(indices), indices, int(self.space.signed), self._table, removed, added, free, out
        )
        return out
