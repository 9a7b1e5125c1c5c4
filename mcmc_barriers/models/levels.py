"""The levels of overlap with a planted state, and their law under a uniform prior."""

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

    `log_up` is the log chance that one proposal climbs a level. `of_matches` maps the number of
    sites shared with the planted state to a level, and `log_by_matches` is that number's law.
    """

    levels: Array
    overlaps: Array
    log_probs: Array
    log_up: Array
    of_matches: Array
    log_by_matches: Array

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def log_down(self) -> Array:
        """For each cut between levels, the log chance that a proposal from above goes down across it."""
        return np.asarray(self.log_up[:-1] - np.diff(self.log_probs))

    def lowest(self, count: int) -> "Levels":
        """The first levels alone. Higher numbers of matches have no mass."""
        kept = (array[:count] for array in (self.levels, self.overlaps, self.log_probs, self.log_up))
        inside = self.of_matches < count
        return Levels(*kept, np.where(inside, self.of_matches, 0), np.where(inside, self.log_by_matches, -np.inf))  # type: ignore[call-arg]

    def describe(self, index: int) -> str:
        return f"overlap {self.overlaps[index]:.4g} (level {self.levels[index]})"

    def first_reaching(self, target: float) -> int:
        target = arguments.real("target", target, -1, 1 + SAME_OVERLAP)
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

    def passage_rows(self, max_overlap: float, target: float) -> list[tuple[str, str]]:
        well, first = self.passage(max_overlap, target)
        return [("well", f"up to {self.describe(well[-1])}"), ("target", f"from {self.describe(first)}")]

    @cached_property
    def by_size(self) -> tuple[Array, Array, int]:
        """The distinct |overlap|, their log probabilities, and the index of the first among the levels."""
        first = int(np.searchsorted(self.levels, 0))
        # Negative overlaps come only from spins, whose law is symmetric.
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


def support_levels(n: int, k: int, order: int) -> Levels:
    least = max(0, 2 * k - n)
    levels = np.arange(least, k + 1)
    up, down = (k - levels) ** 2 / (k * (n - k)), levels * (n - 2 * k + levels) / (k * (n - k))
    law = _stationary(up, down)
    of_matches = np.maximum(np.arange(k + 1) - least, 0)
    return Levels(
        levels, (levels / k) ** order, law, _log(up), of_matches, np.concatenate([np.full(least, -np.inf), law])
    )


def spin_levels(n: int, order: int) -> Levels:
    matches = np.arange(n + 1)
    levels, up = 2 * matches - n, (n - matches) / n
    law = by_matches = _stationary(up, matches / n)
    of_matches = matches
    if order % 2 == 0:
        of_matches, half = np.abs(levels) // 2, slice((n + 1) // 2, None)
        levels, up = levels[half], np.where(levels[half] == 0, 1.0, up[half])
        law = law[half] + np.log(2) * (levels > 0)
    overlaps = np.sign(levels) * (np.abs(levels) / n) ** order
    return Levels(levels, overlaps, law, _log(up), of_matches, by_matches)
