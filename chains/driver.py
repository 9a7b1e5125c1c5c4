"""The driver: run chains up to a step, record them on the way, and stop those that hit a target."""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, inline, kernel
from chains.energies import commit, correction, foresee, gain, reset, survey
from chains.jumps import Workspace, plan_jump
from chains.lanes import WIDTH, count_from
from chains.moves import BLOCK, NO_MOVE, Move, aim, apply, copy_state, enter, prepare, propose
from chains.randomness import Key, chain_key, random_bits, uniform
from chains.rules import Rules, prepare_thresholds
from chains.runs import ACCEPTED, JUMPS, PROPOSALS, RESETS, Log, Runs


class Job(NamedTuple):
    last: int
    """One past the last chain to run."""
    until: int
    goal: Array
    """For each number of matches, the tracked value from which a chain stops."""
    least_matches: int
    long_wait: int
    """The mean wait between moves from which jumps pay."""
    least_patience: int
    block: int
    """How many proposals to prepare at once; a power of two."""
    prices: Array
    """The work of each kind of count with this energy."""
    all_prices: Array
    """The same for every energy. A chain pauses once the least of its totals passes `work_limit`."""
    work_limit: float


CHAIN, LOADED, STALLED, HITS, STEPS = range(5)
"""The places in a cursor. A stalled chain needs to jump, and its energy cannot."""


@inline
def _record(move: Move, energy: Any, log: Log, runs: Runs, job: Job, chain: int, draw: int) -> None:
    row, matches = chain - log.first, runs.matches[chain]
    log.matches[row, draw] = matches
    if len(log.tracked):
        log.tracked[row, draw] = runs.tracked[chain]
    if len(log.states):
        copy_state(move.state, log.states[row, draw])
    for side in range(2 if len(log.probes) else 0):
        if matches != (len(move.state) if side else job.least_matches):
            key, counter = chain_key(runs.key, -1 - chain), 4 * log.steps[draw] + 2 * side
            probe = aim(move, 2 * side - 1, uniform(key, counter), uniform(key, counter + 1))
            foresee(energy, move, probe, 0)
            log.probes[row, draw, side] = gain(energy, probe)


@inline
def _prepare_block(move: Move, rules: Rules, rung: int, work: Workspace, key: Key, clock: int, length: int) -> None:
    for at in range(0, length, WIDTH):
        counter = count_from(np.uint64(clock + at)) * 2
        prepare(move, at, random_bits(key, counter))
        prepare_thresholds(rules, rung, random_bits(key, counter + 1), work.thresholds, at)


@inline
def _walk(
    move: Move, energy: Any, tilts: Array, thresholds: Array, goal: Array, first: int, last: int, runs: Runs, chain: int
) -> Any:
    """Try prepared proposals, up to a hit. Return where it stopped, and the end of the last accepted one."""
    matches, tracked, moves = runs.matches[chain], runs.tracked[chain], 0
    at, moved, tilt = np.uint64(first), np.uint64(0), tilts[matches]
    # Fetching for the next proposal wastes bandwidth unless it is likely to be accepted.
    ahead = np.uint64(5 * runs.counts[chain, ACCEPTED] > runs.counts[chain, PROPOSALS])
    while at < np.uint64(last):
        proposal, threshold = propose(move, at, ahead), thresholds[at]
        at += np.uint64(1)
        if proposal.climb == NO_MOVE:
            continue
        foresee(energy, move, proposal, at - np.uint64(1))
        new_matches, change = np.uint64(matches + proposal.climb), gain(energy, proposal)
        needed = tilts[new_matches] - tilt - threshold
        if change + correction(energy, move, proposal, change - needed) > needed:
            commit(energy, proposal)
            apply(move, proposal)
            matches, tracked, tilt = matches + proposal.climb, tracked + change, tilts[new_matches]
            moves, moved = moves + 1, at
            if tracked >= goal[new_matches]:
                runs.stopped[chain] = True
                break
    runs.matches[chain], runs.tracked[chain] = matches, tracked
    runs.counts[chain, PROPOSALS] += np.int64(at) - first
    runs.counts[chain, ACCEPTED] += moves
    return np.int64(at), np.int64(moved)


@inline
def _price(prices: Array, counts: Array) -> Any:
    return prices[PROPOSALS] * counts[PROPOSALS] + prices[ACCEPTED] * counts[ACCEPTED] + prices[JUMPS] * counts[JUMPS]


@inline
def _over_limit(job: Job, counts: Array) -> Any:
    over = True
    for energy in range(len(job.all_prices)):
        over &= _price(job.all_prices[energy], counts) > job.work_limit
    return over


@inline
def _patience(job: Job, last_move: int, counts: Array) -> Any:
    """How many rejections in a row lead to a jump: few for a chain that has been slow so far."""
    slow = last_move > float(job.long_wait) * counts[ACCEPTED]
    return job.least_patience + (0 if slow else 3 * job.long_wait)


@inline
def _first_from(steps: Array, clock: int) -> int:
    low, high = 0, len(steps)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if steps[middle] < clock else (low, middle)
    return low


@inline
def _run_chain(
    move: Move, energy: Any, rules: Rules, work: Workspace, runs: Runs, log: Log, job: Job,
    cursor: Array, tally: Array, allowance: float,
) -> Any:  # fmt: skip
    """Run the loaded chain, and return whether it is done."""
    chain = cursor[CHAIN]
    key, rung, counts = chain_key(runs.key, chain), runs.rung[chain], runs.counts[chain]
    clock = began = base = ready = runs.clock[chain]
    draw = _first_from(log.steps, clock) if chain - log.first < len(log.matches) else len(log.steps)
    allowance += _price(job.prices, counts)
    jumping, may_pause, done = False, False, True
    while True:
        if draw < len(log.steps) and log.steps[draw] == clock:
            _record(move, energy, log, runs, job, chain, draw)
            draw += 1
            allowance -= len(move.state)
        # Pausing only at block ends and after jumps makes the place independent of the chunks.
        if runs.stopped[chain] or clock >= job.until or (may_pause and _over_limit(job, counts)):
            break
        if clock > began and _price(job.prices, counts) >= allowance:
            done = False
            break
        end = min(job.until, log.steps[draw]) if draw < len(log.steps) else job.until
        waiting = _patience(job, runs.last_move[chain], counts) - (clock - runs.last_move[chain])
        if waiting <= 0 and not jumping:
            if not survey(energy, move):
                cursor[STALLED], done = True, False
                break
            base = plan_jump(move, energy, rules, rung, runs.matches[chain], work, key, clock + waiting)
            jumping, allowance = True, allowance - job.prices[JUMPS]
        if jumping and base >= end:
            clock, may_pause = end, False
            continue
        if jumping:
            clock, end, ready = base, base + 1, base + 1
            counts[JUMPS] += 1
        else:
            if clock >= ready:
                base, ready = clock, min((clock | (job.block - 1)) + 1, job.until)
                _prepare_block(move, rules, rung, work, key, base, ready - base)
            end = clock + min(min(end, ready) - clock, waiting)
        stop, moved = _walk(
            move, energy, rules.tilts[rung], work.thresholds, job.goal, clock - base, end - base, runs, chain
        )
        if moved:
            runs.last_move[chain] = base + moved
        clock = base + stop
        jumping, may_pause = False, jumping or clock % BLOCK == 0
    runs.clock[chain] = clock
    cursor[STEPS] += min(clock - began, 2**62 - cursor[STEPS])
    return done


@kernel
def advance(
    move: Move, energy: Any, rules: Rules, work: Workspace, runs: Runs, log: Log, job: Job,
    cursor: Array, tally: Array, allowance: float,
) -> None:  # fmt: skip
    """Run chains in turn from `cursor[CHAIN]`, until they are done or the allowance of work is spent.

    `cursor[LOADED]` says that the move and the energy already hold that chain. `tally` starts at
    zero and gains the counts.
    """
    left = allowance
    while cursor[CHAIN] < job.last and left > 0 and not cursor[STALLED]:
        chain, done = cursor[CHAIN], True
        if not runs.stopped[chain]:
            if not cursor[LOADED]:
                runs.matches[chain] = enter(move, runs.states[chain])
                runs.tracked[chain] = reset(energy, move)
                runs.stopped[chain] = runs.tracked[chain] >= job.goal[runs.matches[chain]]
                tally[RESETS] += 1
            for kind in range(RESETS):
                tally[kind] -= runs.counts[chain, kind]
            done = _run_chain(move, energy, rules, work, runs, log, job, cursor, tally, left)
            for kind in range(RESETS):
                tally[kind] += runs.counts[chain, kind]
            copy_state(move.state, runs.states[chain])
            cursor[HITS] += runs.stopped[chain]
        cursor[CHAIN], cursor[LOADED] = chain + done, not done
        left = allowance - _price(job.prices, tally) - tally[RESETS] * job.prices[RESETS]
        if not done:
            break
