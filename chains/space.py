"""State spaces, their compact states, and uniform draws at a given number of matches."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chains.compiled import Array, aligned_zeros, inline, kernel
from chains.lanes import WIDTH
from chains.moves import BLOCK, Move, flips, swaps
from chains.randomness import Key, below, chain_key, random_bits


@inline
def _choose(key: Key, counter: int, pool: Array, taken: Array, out: Array) -> None:
    """Fill `out` with distinct members of the pool, by Floyd's algorithm."""
    for filled in range(len(out)):
        last = len(pool) - len(out) + filled
        site: Any = pool[below(random_bits(key, np.uint64(counter + filled)), last + 1)]
        out[filled] = pool[last] if taken[site] else site
        taken[out[filled]] = True
    for site in out:
        taken[site] = False


@kernel
def _draw_supports(family: Key, inside: Array, outside: Array, matches: Array, taken: Array, out: Array) -> None:
    for chain in range(len(out)):
        key, count = chain_key(family, chain), matches[chain]
        _choose(key, 0, inside, taken, out[chain, :count])
        _choose(key, count, outside, taken, out[chain, count:])


@kernel
def _flip_subsets(family: Key, sites: Array, chosen: Array, counts: Array, taken: Array, out: Array) -> None:
    for chain in range(len(out)):
        _choose(chain_key(family, chain), 0, sites, taken, chosen[: counts[chain]])
        for site in chosen[: counts[chain]]:
            out[chain, site] = -out[chain, site]


@kernel
def _sign_supports(family: Key, planted: Array, wrong: Array, states: Array) -> None:
    """Give this many uniform planted members the wrong sign, and the other members uniform signs."""
    for chain in range(len(states)):
        key, shared = chain_key(family, -1 - chain), 0
        for site in states[chain]:
            shared += planted[site] != 0
        left = wrong[chain]
        for slot in range(states.shape[1]):
            site, bits = states[chain, slot], random_bits(key, np.uint64(slot))
            negative = bits >> np.uint64(63) != 0
            if planted[site]:
                opposed = np.int64(below(bits, shared)) < left
                negative, left, shared = opposed != (planted[site] < 0), left - opposed, shared - 1
            states[chain, slot] = 2 * site + negative


@dataclass(frozen=True, eq=False)
class Space:
    """Spins, or supports with `slots` members, seen from a planted vector of int8."""

    planted: Array
    spins: bool
    slots: int
    """The length of a compact state."""
    signed: bool = False

    @property
    def n(self) -> int:
        """The number of sites. With signs, each entry of a vector has two."""
        return self.entries << self.signed

    @property
    def entries(self) -> int:
        return len(self.planted)

    @cached_property
    def most_shared(self) -> int:
        return min(self.slots, int(np.count_nonzero(self.planted)))

    @property
    def least_shared(self) -> int:
        return 0 if self.spins else max(0, self.slots - (self.n - len(self.planted_sites) >> self.signed))

    @property
    def match_count(self) -> int:
        return int((self.most_shared + 1) ** (1 + self.signed))

    def shared(self, matches: Array) -> tuple[Array, Array]:
        """How many planted entries a support has, and how many of those have the wrong sign."""
        wrong, right = np.divmod(matches, self.most_shared + 1)
        return right + wrong, wrong

    @cached_property
    def _worth(self) -> Array:
        worth = aligned_zeros(self.n, np.int8 if self.spins else np.int16)
        if self.signed:
            worth[:] = np.array([0, 1, self.most_shared + 1])[np.outer(self.planted, [1, -1]).ravel()]
        else:
            worth[:] = self.planted
        return worth

    @cached_property
    def planted_sites(self) -> Array:
        return np.flatnonzero(self._worth).astype(np.int32)

    @property
    def free_sites(self) -> int:
        return self.n - (self.slots << self.signed)

    @property
    def neighbours(self) -> int:
        return self.n if self.spins else self.slots * self.free_sites

    @property
    def boost(self) -> float:
        """The log of how much likelier a boosted move is to bring in a planted site than another."""
        return 0.0 if self.spins else math.log1p(self.free_sites / len(self.planted_sites))

    def new_move(self, boosted: bool, blocks: int) -> Move:
        """With room for this many blocks of proposals, and for a look past their end."""
        room = blocks * BLOCK + WIDTH
        if self.spins:
            return flips(self._worth, room)
        wrong = self.most_shared + 1 if self.signed else 1
        return swaps(self._worth, self.planted_sites, self.slots, wrong, int(self.signed), boosted, room)

    def compact(self, states: Array) -> Array:
        """Rows of the planted vector's length in the form that moves use."""
        if self.spins:
            return np.array(states, np.int8, order="C")
        rows, entries = np.nonzero(states)
        sites = (entries << self.signed) + (states[rows, entries] < 0)
        return np.asarray(sites, np.int32).reshape(len(states), self.slots)

    def matches(self, states: Array) -> Array:
        counts: Array = (states == self.planted if self.spins else self._worth[states]).sum(axis=-1)
        return counts

    def draw(self, family: Key, matches: Array) -> Array:
        """For each chain, a uniform compact state among those with its number of matches."""
        taken, (counts, wrong) = np.zeros(len(self.planted), bool), self.shared(matches.astype(np.int64))
        inside, outside = (np.flatnonzero(mask).astype(np.int32) for mask in (self.planted, self.planted == 0))
        if self.spins:
            states = np.tile(-self.planted, (len(counts), 1))
            _flip_subsets(family, inside, np.empty_like(inside), counts, taken, states)
            return states
        states = np.empty((len(counts), self.slots), np.int32)
        _draw_supports(family, inside, outside, counts, taken, states)
        if self.signed:
            _sign_supports(family, self.planted, wrong, states)
        return states
