"""State spaces, their compact states, and uniform draws at a given number of matches."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chains.compiled import Array, aligned_zeros, inline, kernel
from chains.moves import Move, flips, swaps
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


@dataclass(frozen=True, eq=False)
class Space:
    """Spins or supports, seen from a planted state: int8 signs, or zeros and ones."""

    planted: Array
    spins: bool

    @property
    def n(self) -> int:
        return len(self.planted)

    @cached_property
    def slots(self) -> int:
        """The length of a compact state, and the most matches that one can have."""
        return int(np.count_nonzero(self.planted))

    @cached_property
    def _loadable(self) -> Array:
        planted = aligned_zeros(self.n, np.int8)
        planted[:] = self.planted
        return planted

    @cached_property
    def planted_sites(self) -> Array:
        return np.flatnonzero(self.planted).astype(np.int32)

    @property
    def neighbours(self) -> int:
        return self.n if self.spins else self.slots * (self.n - self.slots)

    @property
    def boost(self) -> float:
        """The log of how much likelier a boosted move is to bring in a planted site than another."""
        return 0.0 if self.spins else math.log(self.n / self.slots)

    def new_move(self, boosted: bool) -> Move:
        return flips(self._loadable) if self.spins else swaps(self._loadable, self.planted_sites, boosted)

    def compact(self, states: Array) -> Array:
        """Rows of length n in the form that moves use."""
        if self.spins:
            return np.array(states, np.int8, order="C")
        return np.nonzero(states)[1].astype(np.int32).reshape(len(states), self.slots)

    def matches(self, states: Array) -> Array:
        counts: Array = (states == self.planted if self.spins else self.planted[states]).sum(axis=-1)
        return counts

    def draw(self, family: Key, matches: Array) -> Array:
        """For each chain, a uniform compact state among those with its number of matches."""
        taken, counts = np.zeros(self.n, bool), matches.astype(np.int64)
        inside, outside = (np.flatnonzero(mask).astype(np.int32) for mask in (self.planted, self.planted == 0))
        if self.spins:
            states = np.tile(-self.planted, (len(counts), 1))
            _flip_subsets(family, inside, np.empty_like(inside), counts, taken, states)
        else:
            states = np.empty((len(counts), self.slots), np.int32)
            _draw_supports(family, inside, outside, counts, taken, states)
        return states
