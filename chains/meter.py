"""The energy of a state from the unrounded data, for reporting.

A meter remembers the last state that it read, and sums only the terms of the slots that differ. It
starts over often enough that rounding errors do not build up.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, inline, kernel, subroutine
from chains.lanes import WIDTH, load, repeat, store, total, where
from chains.sources import Source, code, entry, weighted
from chains.terms import Terms, address_terms, readdress_terms, slots_at, usable

_SWEEPS_BETWEEN_RESTARTS = 4
_OWNER, _CHANGES, _VALUE = range(3)


class Meter(NamedTuple):
    source: Source
    terms: Terms
    spins: bool
    sites: Array
    signs: Array
    partial: Array
    signed_weights: Array
    memory: Array
    """The chain last read, the slots changed since a restart, and the last value."""


def make_meter(source: Source, terms: Terms, spins: bool) -> Meter:
    slots, length = len(terms.ends) - 1, len(terms.weights)
    memory = aligned_zeros(3, np.float64)
    memory[_OWNER] = -1
    scratch = aligned_zeros(length, np.uint64), aligned_zeros(length, np.float64)
    return Meter(source, terms, spins, np.arange(slots, dtype=np.int32), np.ones(slots, np.int8), *scratch, memory)


@subroutine
def _site_sum(meter: Meter, slot: int, site: Any, limit: int, odd: float, even: float) -> Any:
    """The terms of a site in this slot, scaled by whether they hold it an odd or even number of times."""
    terms, site_code, sums = meter.terms, code(meter.source, site), repeat(0.0)
    for at in range(0, terms.ends[limit], WIDTH):
        address = load(meter.partial, at) + load(terms.strides, at) * site_code
        weight = load(meter.signed_weights, at) * where(load(terms.copies, at) & 1 == 1, repeat(odd), even)
        sums += where(usable(terms, at, slot, limit), weighted(entry(meter.source, address), weight), 0.0)
    return total(sums)


@inline
def _restart(meter: Meter, state: Array) -> float:
    terms, held = meter.terms, len(state)
    for slot in range(held):
        if meter.spins:
            meter.signs[slot] = state[slot]
        else:
            meter.sites[slot] = state[slot]
    address_terms(terms, meter.source, meter.sites, meter.partial)
    for term in range(terms.ends[-1]):
        sign = 1
        for position in range(len(meter.source.strides) - terms.copies[term]):
            sign *= meter.signs[terms.slots[position, term]]
        meter.signed_weights[term] = sign * terms.weights[term]
    value = 0.0
    for slot in range(held):
        value += _site_sum(meter, slot, np.int64(meter.sites[slot]), slot, float(meter.signs[slot]), 1.0)
    return value


@inline
def _flip(meter: Meter, slot: int) -> Any:
    change = _site_sum(meter, slot, slot, len(meter.sites), -2.0 * meter.signs[slot], 0.0)
    meter.signs[slot] = -meter.signs[slot]
    for position in range(len(meter.terms.slots)):
        for at in range(0, len(meter.partial), WIDTH):
            weight = load(meter.signed_weights, at)
            store(meter.signed_weights, at, where(slots_at(meter.terms, position, at) == slot, 0.0 - weight, weight))
    return change


@inline
def _replace(meter: Meter, slot: int, site: Any) -> Any:
    old, held, one = np.int64(meter.sites[slot]), len(meter.sites), np.float64(1)
    change = _site_sum(meter, slot, site, held, one, one) - _site_sum(meter, slot, old, held, one, one)
    readdress_terms(meter.terms, meter.source, slot, old, site, meter.partial)
    meter.sites[slot] = site
    return change


@inline
def _differs(meter: Meter, state: Array, slot: int) -> Any:
    return state[slot] != (meter.signs[slot] if meter.spins else meter.sites[slot])


@subroutine
def read(meter: Meter, chain: int, state: Array) -> Any:
    """The sum of all the state's terms. The result depends only on this chain's states so far."""
    memory, held, changes = meter.memory, len(state), 0
    for slot in range(held):
        changes += _differs(meter, state, slot)
    memory[_CHANGES] += changes
    # A restart costs as much as held / order single-site sums. At order 1 a slot has one term.
    sums = changes * (1 if meter.spins else 2) * len(meter.source.strides)
    if memory[_OWNER] != chain or sums > held or memory[_CHANGES] > _SWEEPS_BETWEEN_RESTARTS * held:
        memory[_OWNER], memory[_CHANGES], memory[_VALUE] = chain, 0, _restart(meter, state)
    elif changes:
        for slot in range(held):
            if _differs(meter, state, slot):
                memory[_VALUE] += _flip(meter, slot) if meter.spins else _replace(meter, slot, np.int64(state[slot]))
    return memory[_VALUE]


@kernel
def read_each(meter: Meter, states: Array, out: Array) -> None:
    """Read unrelated states, each from scratch."""
    for row in range(len(states)):
        meter.memory[_OWNER] = -1
        out[row] = read(meter, row, states[row])
