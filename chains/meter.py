"""The energies of recorded states from the unrounded data, for reporting.

A state that differs little from the one before it sums only the terms of the slots that differ.
Spins that are read from scratch are read together, so that each coefficient is fetched once.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, inline, kernel, subroutine
from chains.lanes import WIDE, WIDTH, convert, load, load_wide, repeat, store, total, where
from chains.sources import Source, code, entry, weighted
from chains.terms import Terms, address_terms, readdress_terms, slots_at, usable

RESTART = 256
"""Every so many draws start from scratch, so that rounding errors do not build up."""

_TERMS_PER_CHUNK = 5e7
_SIGN_BYTES = 2**20
_SHARED_FETCH = 0.1
"""The cost of a term whose coefficient is shared, against one whose coefficient is fetched."""


class Meter(NamedTuple):
    source: Source
    terms: Terms
    sites: Array
    partial: Array
    row: Array
    """The terms of one site, before the signs of the other sites."""


@inline
def _values(meter: Meter, at: int, site_code: Any) -> Any:
    address = load(meter.partial, at) + load(meter.terms.strides, at) * site_code
    return weighted(entry(meter.source, address), load(meter.terms.weights, at))


@subroutine
def _site_sum(meter: Meter, slot: Any, site: Any, limit: Any) -> Any:
    """The terms of a member in this slot, with the other slots below the limit."""
    site_code, sums = code(meter.source, np.uint64(site)), repeat(0.0)
    for at in range(0, meter.terms.ends[limit], WIDTH):
        sums += where(usable(meter.terms, at, slot, limit), _values(meter, at, site_code), 0.0)
    return total(sums)


@kernel
def _read_supports(meter: Meter, states: Array, fresh: Array, first: int, last: int, out: Array) -> None:
    terms, sites, size = meter.terms, meter.sites, states.shape[1]
    for draw in range(first, last):
        if fresh[draw]:
            address_terms(terms, meter.source, states[draw], meter.partial)
        value = 0.0 if fresh[draw] else out[draw - 1]
        for slot in range(size):
            old, new = sites[slot], states[draw, slot]
            if fresh[draw]:
                value += _site_sum(meter, slot, new, slot)
            elif old != new:
                value += _site_sum(meter, slot, new, size) - _site_sum(meter, slot, old, size)
                readdress_terms(terms, meter.source, slot, old, new, meter.partial)
            sites[slot] = new
        out[draw] = value


@subroutine
def _fill_row(meter: Meter, site: Any, limit: Any, even: Array) -> None:
    """Put the terms that hold the site an odd number of times in the row, and add the rest to `even`."""
    site_code, end = code(meter.source, np.uint64(site)), meter.terms.ends[limit]
    for at in range(0, end + -end % WIDE, WIDTH):
        values = where(usable(meter.terms, at, site, limit), _values(meter, at, site_code), 0.0)
        odd = load(meter.terms.copies, at) & 1 == 1
        store(meter.row, at, where(odd, values, 0.0))
        store(even, at, load(even, at) + where(odd, 0.0, values))


@inline
def _dot(row: Array, signs: Array, end: Any) -> Any:
    sums = convert(load_wide(signs, 0), np.float64) * 0.0
    for at in range(0, end, WIDE):
        values = load_wide(row, at)
        sums += where(load_wide(signs, at) < 0, 0.0 - values, values)
    return total(sums)


@subroutine
def _sign_terms(terms: Terms, state: Array, signs: Array) -> None:
    for term in range(terms.ends[-1]):
        signs[term] = 1
    for position in range(len(terms.slots)):
        for term in range(terms.ends[-1]):
            slot = terms.slots[position, term]
            signs[term] *= state[np.uint32(slot)] if slot >= 0 else 1


@kernel
def _read_fresh_spins(
    meter: Meter, states: Array, signs: Array, even: Array, first: int, last: int, out: Array
) -> None:
    """Add the terms whose largest site lies in this range."""
    terms = meter.terms
    if first == 0:
        address_terms(terms, meter.source, meter.sites, meter.partial)
        for draw in range(len(states)):
            _sign_terms(terms, states[draw], signs[draw])
    for site in range(first, last):
        _fill_row(meter, site, site, even)
        for draw in range(len(states)):
            out[draw] += states[draw, site] * _dot(meter.row, signs[draw], terms.ends[site])
    for draw in range(len(states) if last == states.shape[1] else 0):
        out[draw] += _dot(even, signs[draw], terms.ends[-1])


@kernel
def _read_changed_spins(
    meter: Meter, states: Array, fresh: Array, signs: Array, spare: Array, first: int, last: int, out: Array
) -> None:
    terms, n, signed = meter.terms, states.shape[1], False
    for draw in range(first, last):
        if fresh[draw]:
            signed = False
            continue
        out[draw] = out[draw - 1]
        for site in range(n):
            if states[draw, site] != states[draw - 1, site]:
                if not signed:
                    _sign_terms(terms, states[draw - 1], signs)
                    signed = True
                _fill_row(meter, site, n, spare)
                out[draw] += 2 * states[draw, site] * _dot(meter.row, signs, terms.ends[n])
                for position in range(len(terms.slots)):
                    for at in range(0, terms.ends[n], WIDTH):
                        store(
                            signs,
                            at,
                            where(slots_at(terms, position, at) == site, 0 - load(signs, at), load(signs, at)),
                        )


def _spans(costs: Array, check: Callable[[], None]) -> Iterator[tuple[int, int]]:
    """Cut items with these costs into chunks."""
    edges = np.flatnonzero(np.diff(np.cumsum(costs) // _TERMS_PER_CHUNK)) + 1
    for span in zip([0, *edges.tolist()], [*edges.tolist(), len(costs)], strict=True):
        check()
        yield span


def read(source: Source, terms: Terms, spins: bool, states: Array, check: Callable[[], None]) -> Array:
    """The sum of all terms at each of the (chain, draw) states. A value depends on its own chain only."""
    (chains, draws, size), length, order = states.shape, len(terms.weights), len(source.strides)
    scratch = aligned_zeros(length, np.uint64), aligned_zeros(length, np.float64)
    meter = Meter(source, terms, np.arange(size, dtype=np.int32), *scratch)
    changes = np.full((chains, draws), size)
    changes[:, 1:] = np.count_nonzero(states[:, 1:] != states[:, :-1], axis=2)
    changes[:, ::RESTART] = size
    # Reading from scratch fetches as many terms as size / order single sites do.
    worth = size / order * (_SHARED_FETCH if spins else 0.5)
    fresh, flat, out = changes.ravel() > worth, states.reshape(-1, size), np.zeros(chains * draws)
    costs = size + np.minimum(changes.ravel(), worth + 1) * length
    if not spins:
        for span in _spans(costs, check):
            _read_supports(meter, flat, fresh, *span, out)
        return out.reshape(chains, draws)

    indices, together = np.flatnonzero(fresh), max(16, _SIGN_BYTES // length)
    signs = aligned_zeros((min(together, len(indices)), length), np.int8)
    for batch in np.split(indices, range(together, len(indices), together)):
        values, even, chosen = np.zeros(len(batch)), aligned_zeros(length, np.float64), flat[batch]
        for span in _spans((terms.ends[:-1] + WIDE) * (1 + _SHARED_FETCH * len(batch)), check):
            _read_fresh_spins(meter, chosen, signs, even, *span, values)
        out[batch] = values
    for span in _spans(costs * ~fresh, check) if not fresh.all() else ():
        _read_changed_spins(meter, flat, fresh, signs[0], even, *span, out)
    return out.reshape(chains, draws)
