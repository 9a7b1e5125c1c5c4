"""The driver: run chains up to a step, record them on the way, and stop those that hit a target."""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, inline, kernel
from chains.energies import commit, gain, reset
from chains.lanes import WIDTH, count_from
from chains.meter import Meter, read
from chains.moves import Move, apply, copy_state, enter, prepare, propose
from chains.randomness import Key, chain_key, random_bits
from chains.rules import Rule, accepts, prepare_thresholds


class Runs(NamedTuple):
    """The whole state of a set of chains. Their random numbers follow from the key and the clock."""

    key: Key
    states: Array
    clock: Array
    accepted: Array
    last_move: Array
    """The step of the latest accepted move."""
    stopped: Array

    @staticmethod
    def start(key: Key, states: Array) -> "Runs":
        counters = (np.zeros(len(states), np.int64) for _ in range(3))
        return Runs(key, states, *counters, np.zeros(len(states), bool))  # type: ignore[call-arg]


class Log(NamedTuple):
    """Records at ascending steps, as (chain, draw) arrays. Each covers as many chains as it has rows."""

    steps: Array
    matches: Array
    tracked: Array
    """Minus the couplings' energy, in their integer units."""
    exact: Array
    """The same from the unrounded data."""
    states: Array


class Job(NamedTuple):
    last: int
    """One past the last chain to run."""
    until: int
    goal: Array
    """For each number of matches, the tracked value from which a chain stops."""
    block: int
    """How many proposals to prepare at once."""
    costs: Array
    """The work of a proposal, an accepted move, a reset and an exact reading."""


PROPOSALS, ACCEPTED, RESETS, READINGS, HITS = range(5)
CHAIN, LOADED, _MATCHES, _TRACKED = range(4)


@inline
def _prepare_block(move: Move, rule: Rule, key: Key, clock: int, length: int) -> None:
    for at in range(0, length, WIDTH):
        counter = count_from(np.uint64(clock + at)) * 2
        prepare(move, at, random_bits(key, counter))
        prepare_thresholds(rule, at, random_bits(key, counter + 1))


@inline
def _record(log: Log, meter: Meter, chain: int, draw: int, state: Array, matches: int, tracked: int) -> None:
    log.matches[chain, draw] = matches
    if chain < len(log.tracked):
        log.tracked[chain, draw] = tracked
    if chain < len(log.exact):
        log.exact[chain, draw] = read(meter, chain, state)
    if chain < len(log.states):
        copy_state(state, log.states[chain, draw])


@inline
def _first_from(steps: Array, clock: int) -> int:
    low, high = 0, len(steps)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if steps[middle] < clock else (low, middle)
    return low


@kernel
def advance(
    move: Move, energy: Any, rule: Rule, meter: Meter, runs: Runs, log: Log, job: Job,
    cursor: Array, tally: Array, allowance: float,
) -> None:  # fmt: skip
    """Run chains in turn from `cursor[CHAIN]`, until they are done or the allowance of work is spent.

    `cursor[LOADED]` says that the move and the energy already hold that chain. `tally` gains the
    counts that `job.costs` prices.
    """
    work = 0.0
    while cursor[CHAIN] < job.last and work < allowance:
        chain = cursor[CHAIN]
        if runs.stopped[chain]:
            cursor[CHAIN] += 1
            continue
        if not cursor[LOADED]:
            cursor[_MATCHES] = enter(move, runs.states[chain])
            cursor[_TRACKED] = reset(energy, move)
            tally[RESETS] += 1
            work += job.costs[RESETS]
        matches, tracked = cursor[_MATCHES], cursor[_TRACKED]
        key, clock, last_move = chain_key(runs.key, chain), runs.clock[chain], runs.last_move[chain]
        draw = _first_from(log.steps, clock) if chain < len(log.matches) else len(log.steps)
        hit, tilt = tracked >= job.goal[matches], rule.tilt[matches]
        began, moves, base, ready = clock, 0, clock, clock
        while True:
            if draw < len(log.steps) and log.steps[draw] == clock:
                _record(log, meter, chain, draw, move.state, matches, tracked)
                draw += 1
                if chain < len(log.exact):
                    tally[READINGS] += 1
                    work += job.costs[READINGS]
            spent = (clock - began) * job.costs[PROPOSALS] + moves * job.costs[ACCEPTED]
            if hit or clock >= job.until or (work + spent >= allowance and clock > began):
                break
            if clock == ready:
                base, ready = clock, clock + min(job.block, job.until - clock)
                _prepare_block(move, rule, key, base, ready - base)
            end = min(ready, log.steps[draw]) if draw < len(log.steps) else ready
            at, stop = np.uint64(clock - base), np.uint64(end - base)
            while at < stop:
                proposal = propose(move, at)
                change = gain(energy, proposal)
                accepted = accepts(rule, at, change, tilt, matches + proposal.climb)
                at += np.uint64(1)
                if accepted:
                    commit(energy, proposal)
                    apply(move, proposal)
                    matches, tracked, moves = matches + proposal.climb, tracked + change, moves + 1
                    tilt, last_move = rule.tilt[np.uint64(matches)], base + np.int64(at)
                    if tracked >= job.goal[np.uint64(matches)]:
                        hit = True
                        break
            clock = base + np.int64(at)
        work += spent
        tally[PROPOSALS] += clock - began
        tally[ACCEPTED] += moves
        tally[HITS] += hit
        copy_state(move.state, runs.states[chain])
        runs.clock[chain], runs.last_move[chain], runs.stopped[chain] = clock, last_move, hit
        runs.accepted[chain] += moves
        cursor[_MATCHES], cursor[_TRACKED] = matches, tracked
        cursor[LOADED] = not hit and clock < job.until
        cursor[CHAIN] += not cursor[LOADED]
