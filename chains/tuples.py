"""Listing, ranking and weighting tuples of indices. Every tuple is sorted, largest index first."""

import math

import numpy as np

from chains.compiled import Array


def multisets(symbols: int, size: int) -> Array:
    """All multisets over range(symbols), one a row, those with a smaller largest symbol first."""
    rows = np.zeros((1, 0), np.int32)
    counts = np.ones(max(symbols, 0), np.int64)
    for _ in range(size):
        ends = np.cumsum(counts)
        rest = np.arange(counts.sum()) - np.repeat(ends - counts, counts)
        rows = np.column_stack([np.repeat(np.arange(len(counts), dtype=np.int32), counts), rows[rest]])
        counts = ends
    return rows


def subsets(symbols: int, size: int) -> Array:
    """All subsets of range(symbols), in the order of `rank`."""
    return multisets(symbols - size + 1, size) + np.arange(size, dtype=np.int32)[::-1]


def with_repeats(symbols: int, size: int) -> Array:
    """The multisets that are not subsets: each comes from doubling its first repeated symbol."""
    shorter = multisets(symbols, size - 1)
    found = [np.zeros((0, size), np.int32)]
    for position in range(size - 1):
        if position:
            shorter = shorter[shorter[:, position - 1] != shorter[:, position]]
        found.append(np.insert(shorter, position, shorter[:, position], axis=1))
    return np.concatenate(found)


def run_lengths(rows: Array) -> Array:
    """For each entry, how many times its symbol has appeared in the row so far."""
    lengths = np.ones(rows.shape, np.int8)
    for position in range(1, rows.shape[1]):
        lengths[:, position] += lengths[:, position - 1] * (rows[:, position] == rows[:, position - 1])
    return lengths


def multiplicity(rows: Array) -> Array:
    """The number of distinct orderings of each row."""
    return np.asarray(math.factorial(rows.shape[1]) / run_lengths(rows).prod(axis=1, dtype=np.float64))


def surviving(rows: Array, spins: bool) -> Array:
    """Which entries remain of each row's monomial, given that x² is 1 for spins and x for supports."""
    lengths, kept = run_lengths(rows), np.ones(rows.shape, bool)
    kept[:, :-1] = lengths[:, 1:] == 1
    return kept & (lengths % 2 == 1) if spins else kept


def binomials(symbols: int, size: int) -> Array:
    """The table of C(i, j) for i <= symbols and j <= size."""
    table = np.zeros((symbols + 1, size + 1), np.int64)
    table[:, 0] = 1
    for column in range(1, size + 1):
        table[1:, column] = np.cumsum(table[:-1, column - 1])
    return table


def rank(rows: Array, kept: Array, table: Array) -> Array:
    """The position of each row's kept entries among the subsets of their size."""
    ranks, seen = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int8)
    for position in reversed(range(rows.shape[1])):
        seen += kept[:, position]
        ranks += kept[:, position] * table[rows[:, position], seen]
    return ranks


def sort_rows(rows: Array) -> Array:
    """Sort each row in place. Rows are so short that whole-column exchanges beat `np.sort`."""
    for last in range(1, rows.shape[1]):
        for position in range(last, 0, -1):
            left, right = rows[:, position - 1], rows[:, position]
            left[:], right[:] = np.maximum(left, right), np.minimum(left, right)
    return rows
