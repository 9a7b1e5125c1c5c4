"""The sites that an instance's data bind most strongly, and the directions that the data favour as a whole.

Both are read from the data where those are a tensor, a design or a graph. A custom energy shows no
data, so it is asked for its value with every pair of sites.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chains.couplings import GivenTensor
from chains.landscapes.base import Landscape
from chains.landscapes.graph import Graph
from chains.landscapes.polynomial import Polynomial
from chains.landscapes.regression import Regression
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import Array

_ENTRY_WORK = 30.0
"""NumPy's work on one entry of a table, over all the passes that are made."""

_ENTRIES_AT_ONCE, _KEPT_ROWS = 2**21, 256

_DIRECTIONS, _SPARE_DIRECTIONS, _POWER_STEPS = 3, 5, 12
"""With these spare vectors and steps, subspace iteration separates an eigenvalue that stands a fifth above the rest."""


class Coupling(NamedTuple):
    strength: float
    """How far it lowers the energy of a support that holds all of its sites."""
    sites: tuple[int, ...]
    """In the numbering of compact states, which includes their signs."""


class Table(NamedTuple):
    """How far each tuple of sites lowers the energy: `scale` times its entry."""

    rows: Callable[[slice], Array]
    """A copy of the entries whose first site is in the slice."""
    order: int
    scale: float
    work: float
    has_directions: bool = True


def _paired_supports(landscape: Landscape, site: int) -> Array:
    """Minus the energy of the supports that hold this site, each other one in turn, and the first sites as filling."""
    size, n = landscape.space.slots, landscape.space.n
    spare = np.delete(np.arange(size), site) if site < size else np.arange(size - 1)
    filling, stand_in = spare[: size - 2], spare[-1]
    states = np.empty((n, size), np.int32)
    states[:, :-2] = filling
    states[:, -2] = site
    states[:, -1] = np.arange(n)
    # A site that the support already holds cannot be added. Its entry is that of the whole filling.
    states[[*filling, site], -1] = stand_in
    return -landscape.energies(states)


def _paired_flips(landscape: Landscape, site: int) -> Array:
    """The coupling of this spin to each other one, from the energies of flipping either and both."""
    n = landscape.space.n
    one_flip = (1 - 2 * np.eye(n)).astype(np.int8)
    both_flips = one_flip.copy()
    both_flips[:, site] *= -1
    change = landscape.energies(one_flip) - landscape.energies(both_flips)
    return np.asarray((change + change[site]) / 4)


def _probed_table(landscape: Landscape) -> Table:
    space = landscape.space
    probe = _paired_flips if space.spins else _paired_supports

    def rows(sites: slice) -> Array:
        return np.array([probe(landscape, site) for site in range(space.n)[sites]])

    return Table(rows, 2, 1.0, 2 * space.n**2 * (landscape.reading_work + _ENTRY_WORK))


def coupling_table(instance: Instance) -> Table:
    """For observed data or a custom energy. Nothing is computed until its rows are asked for."""
    landscape, n = instance.landscape, instance.model.n
    if isinstance(landscape, Graph):
        return Table(lambda sites: instance.data[sites].astype(np.float32), 2, 1.0, _ENTRY_WORK * n**2)
    if isinstance(landscape, Polynomial) and isinstance(tensor := landscape.tensor, GivenTensor):
        work = _ENTRY_WORK * n**tensor.order
        return Table(lambda sites: tensor.coefficients[sites].copy(), tensor.order, landscape.unit, work)
    if isinstance(landscape, Regression):
        # A product of two columns costs about what one member adds to an energy. X'X says nothing of y.
        work = n**2 * (_ENTRY_WORK + 2 * landscape.reading_work / landscape.space.slots)
        return Table(landscape.attractions, 2, 1.0, work, has_directions=False)
    return _probed_table(landscape)


def _without_fields(table: Table, sites: slice) -> Array:
    """Rows of the table, flattened, in which the entry of a site with itself alone is replaced by the row's mean."""
    rows = table.rows(sites)
    n = rows.shape[1]
    rows = rows.reshape(len(rows), -1)
    own = np.arange(len(rows)), np.ravel_multi_index([np.arange(n)[sites]] * (table.order - 1), [n] * (table.order - 1))
    rows[own] = 0
    rows[own] = rows.sum(axis=1) / (rows.shape[1] - 1)
    return rows


def _blocks(table: Table, n: int) -> list[slice]:
    step = max(1, _ENTRIES_AT_ONCE // n ** (table.order - 1))
    return [slice(first, first + step) for first in range(0, n, step)]


def _signed_sites(entries: Array, negative: bool) -> tuple[int, ...]:
    """The sites of these entries, with signs whose product is negative or positive."""
    distinct, counts = np.unique(entries, return_counts=True)
    sites = 2 * distinct
    sites[(counts % 2).argmax()] += negative
    return tuple(sites.tolist())


def strongest_couplings(instance: Instance, table: Table) -> list[Coupling]:
    """On supports: each site's strongest coupling, in descending order and without repeats."""
    n, signed = instance.model.n, instance.model.signed
    # What a site adds to all of its pairs alike acts as a field, and binds it to nothing.
    additive = table.order == 2 and not signed
    means = np.zeros(n)
    if additive:
        means = np.concatenate([_without_fields(table, sites).mean(axis=1) for sites in _blocks(table, n)])
    found = {}
    for sites in _blocks(table, n):
        rows = _without_fields(table, sites)
        if additive:
            rows -= means[sites, None] + means - means.mean()
        for site, row in zip(range(n)[sites], rows, strict=True):
            best = int((np.abs(row) if signed else row).argmax())
            entries = np.array([site, *np.unravel_index(best, [n] * (table.order - 1))])
            members = _signed_sites(entries, row[best] < 0) if signed else tuple(np.unique(entries).tolist())
            found[members] = Coupling(table.scale * abs(float(row[best])), members)
    possible = [coupling for coupling in found.values() if 1 < len(coupling.sites) <= instance.model.squared_norm]
    return sorted(possible, reverse=True)


def grown_groups(instance: Instance, table: Table, pairs: list[Coupling], least: float) -> list[Coupling]:
    """Larger groups, from adding to each pair the site that it attracts most, while that is by more than `least`.

    What a site costs by itself is ignored: a group can be uphill all the way until its last member comes.
    """
    if table.order != 2 or instance.model.signed:
        return []

    @functools.lru_cache(maxsize=_KEPT_ROWS)
    def attraction(site: int) -> Array:
        row = _without_fields(table, slice(site, site + 1))[0]
        return np.asarray(table.scale * (row - np.median(row)))

    groups: dict[tuple[int, ...], Coupling] = {}
    for pair in pairs:
        sites = pair.sites
        while len(sites) < instance.model.squared_norm:
            pull = np.sum([attraction(site) for site in sites], axis=0)
            pull[list(sites)] = -np.inf
            sites = tuple(sorted((*sites, int(pull.argmax()))))
            if pull.max() <= least or sites in groups:
                break
            groups[sites] = Coupling(float(pull.max()), sites)
    return list(groups.values())


def leading_directions(instance: Instance, table: Table) -> Array:
    """By (direction, entry): the leading singular vectors of the table, unfolded into a matrix."""
    n = instance.model.n
    if not table.has_directions:
        return np.zeros((0, n))
    matrix = _without_fields(table, slice(n))
    if not instance.model.spins and not instance.model.signed:
        matrix -= matrix.mean()
    matrix /= max(matrix.max(), -matrix.min()) or 1
    basis = np.random.default_rng(0).standard_normal((n, min(n, _DIRECTIONS + _SPARE_DIRECTIONS))).astype(matrix.dtype)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    rotation = np.linalg.svd(matrix.T @ basis, full_matrices=False)[2]
    return np.asarray((rotation @ basis.T)[:_DIRECTIONS])
