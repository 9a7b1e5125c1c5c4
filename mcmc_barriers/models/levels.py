"""The levels of overlap with a planted state, and their law under a uniform prior."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.results.records import Array

SAME_OVERLAP = 1e-9
"""A threshold this close to an attained overlap, in relative terms, equals it."""


def log_sum(values: Array) -> float:
    """log(sum(exp(values))), without the cost of importing SciPy."""
    peak = float(values.max(initial=-np.inf))
    return peak + float(np.log(np.exp(values - peak).sum())) if np.isfinite(peak) else peak


def log_sums(groups: Array, values: Array, count: int) -> Array:
    """`log_sum` within each of `count` groups; -inf for an empty one."""
    peaks = np.full(count, -np.inf)
    np.maximum.at(peaks, groups, values)
    peaks[np.isinf(peaks)] = 0
    return np.asarray(peaks + _log(np.bincount(groups, np.exp(values - peaks[groups]), count)))


@dataclass(frozen=True, eq=False)
class Levels:
    """The distinct levels, in ascending order. Methods take and give indices into them.

    The engine sorts states by their matches: the sites that agree with the planted state, or for
    signed supports a + (most + 1) b, with a members of the right sign and b of the wrong one.
    """

    levels: Array
    overlaps: Array
    log_probs: Array
    of_matches: Array
    """The level of each number of matches."""
    log_by_matches: Array
    """The law of the matches."""
    products: Array
    """<x, x*> at each number of matches. It is negative where a level's mirror image lies."""

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def mirrored(self) -> bool:
        """Whether x and -x are one level."""
        return bool(self.products.min() < 0 <= self.levels[0])

    def lowest(self, count: int) -> "Levels":
        """The first levels alone. Higher numbers of matches have no mass."""
        inside = self.of_matches < count
        return Levels(
            self.levels[:count], self.overlaps[:count], self.log_probs[:count],
            np.where(inside, self.of_matches, 0), np.where(inside, self.log_by_matches, -np.inf), self.products,
        )  # fmt: skip

    def joined(self, span: range) -> "Levels":
        """These levels as one, which is named for their top, and then the levels above. Lower ones have no mass."""
        top, inside = span[-1], self.of_matches >= span[0]
        log_probs = np.append(log_sum(self.log_probs[span[0] : top + 1]), self.log_probs[top + 1 :])
        of_matches = np.maximum(self.of_matches - top, 0)
        log_by_matches = np.where(inside, self.log_by_matches, -np.inf)
        return Levels(self.levels[top:], self.overlaps[top:], log_probs, of_matches, log_by_matches, self.products)

    def describe(self, index: int) -> str:
        return f"overlap {self.overlaps[index]:.4g} (level {self.levels[index]})"

    def first_reaching(self, target: float) -> int:
        target = arguments.real("target", target, -1, 1 + SAME_OVERLAP)
        if target > self.overlaps[-1] * (1 + SAME_OVERLAP):
            raise ValueError(f"target {target:g} cannot be reached: the highest is {self.describe(len(self) - 1)}")
        return min(int(np.searchsorted(self.overlaps, target - SAME_OVERLAP * abs(target))), len(self) - 1)

    def within(self, max_overlap: float) -> range:
        """The levels of the well |overlap| <= max_overlap."""
        sizes = np.abs(self.overlaps)
        inside = np.flatnonzero(sizes <= arguments.real("well", max_overlap, 0) * (1 + SAME_OVERLAP))
        if not len(inside):
            raise ValueError(f"well {max_overlap:g} is empty: no overlap is smaller in size than {sizes.min():.4g}")
        return range(int(inside[0]), int(inside[-1]) + 1)

    def matches_in(self, levels: range) -> Array:
        """Which numbers of matches belong to these levels."""
        return np.asarray(
            (self.of_matches >= levels[0]) & (self.of_matches <= levels[-1]) & (self.log_by_matches > -np.inf)
        )

    def passage(self, max_overlap: float, target: float) -> tuple[range, int]:
        """A well's levels and a target's first level, which must lie above them."""
        first, well = self.first_reaching(target), self.within(max_overlap)
        if well[-1] >= first:
            raise ValueError(
                f"well reaches the target: it ends at {self.describe(well[-1])}, "
                f"and the target begins at {self.describe(first)}"
            )
        return well, first

    def target_row(self, target: float) -> tuple[str, str]:
        return "target", f"from {self.describe(self.first_reaching(target))}"

    def passage_rows(self, max_overlap: float, target: float) -> list[tuple[str, str]]:
        well, _ = self.passage(max_overlap, target)
        return [("well", f"up to {self.describe(well[-1])}"), self.target_row(target)]

    @cached_property
    def by_size(self) -> tuple[Array, Array, int]:
        """The distinct |overlap|, their log probabilities, and the index of the first among the levels."""
        first = int(np.searchsorted(self.levels, 0))
        # Negative overlaps come only from signs, whose law is symmetric.
        mirrored = np.log(2) * (self.levels[first:] > 0) if first else 0.0
        return self.overlaps[first:], self.log_probs[first:] + mirrored, first


def _stationary(up: Array, down: Array) -> Array:
    """The log law of a birth-and-death chain, summed outward from its mode to keep its digits."""
    ratios = np.log(up[:-1] / down[1:])
    mode = int((ratios > 0).sum())
    weights = np.concatenate([-np.cumsum(ratios[:mode][::-1])[::-1], [0], np.cumsum(ratios[mode:])])
    return np.asarray(weights - log_sum(weights))


def _log(values: Array) -> Array:
    return np.log(values, out=np.full(len(values), -np.inf), where=values > 0)


def _merge(products: Array, log_by_matches: Array, norms: float, order: int) -> Levels:
    possible = log_by_matches > -np.inf
    signed = np.where(possible, products, products[possible][0])
    keys = np.abs(signed) if order % 2 == 0 else signed
    # Counting is much faster than sorting, at millions of levels.
    present = np.bincount(keys - keys.min()) > 0
    levels, of_matches = np.flatnonzero(present) + keys.min(), (np.cumsum(present) - 1)[keys - keys.min()]
    overlaps = np.sign(levels) * (np.abs(levels) / norms) ** order
    return Levels(
        levels, overlaps, log_sums(of_matches, log_by_matches, len(levels)), of_matches, log_by_matches, signed
    )


def _shared_law(n: int, k: int, size: int) -> Array:
    """The log law of how many of k planted sites a uniform support of this size holds."""
    least = max(0, k + size - n)
    shared = np.arange(least, min(k, size) + 1, dtype=float)
    law = _stationary((size - shared) * (k - shared), shared * (n - size - k + shared))
    return np.concatenate([np.full(least, -np.inf), law])


def support_levels(n: int, k: int, size: int, order: int) -> Levels:
    law = _shared_law(n, k, size)
    return _merge(np.arange(len(law)), law, math.sqrt(k * size), order)


def signed_levels(n: int, k: int, size: int, order: int) -> Levels:
    shared = _shared_law(n, k, size)
    wrong, right = np.divmod(np.arange(len(shared) ** 2), len(shared))
    both = np.minimum(right + wrong, len(shared) - 1)
    log_factorials = np.append(0, np.cumsum(np.log(np.arange(1, len(shared)))))
    signs = log_factorials[both] - log_factorials[right] - log_factorials[wrong] - both * math.log(2)
    law = np.where(both == right + wrong, shared[both] + signs, -np.inf)
    return _merge(right - wrong, law, math.sqrt(k * size), order)


def spin_levels(n: int, order: int) -> Levels:
    matches = np.arange(n + 1)
    return _merge(2 * matches - n, _stationary(n - matches, matches), n, order)
