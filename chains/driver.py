"""The driver: run chains up to a step, record them on the way, and stop those that hit a target."""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, inline, kernel, merged, subroutine
from chains.energies import foresee, gain, reset, transfer
from chains.lanes import WIDTH, count_from, load, reinterpret, store
from chains.moves import BLOCK, Move, aim, copy_state, enter
from chains.randomness import Key, chain_key, random_bits, uniform
from chains.rules import Rules, prepare_thresholds
from chains.runs import ACCEPTED, JUMPS, PROPOSALS, RESETS, TURNS, WALKER, Log, Runs
from chains.steps import Step, attempt, jump, prepare_steps
from chains.tempering import exchange


class Schedule(NamedTuple):
    """The temperatures change after every `turn` steps, up to `turns` times.

    With several replicas, consecutive chains form a ladder and exchange states. With one, a chain
    goes on to the next rung.
    """

    turn: int = 1
    turns: int = 0
    replicas: int = 1


class Job(NamedTuple):
    last: int
    """One past the last chain to run."""
    until: int
    goal: Array
    """For each number of matches, the tracked value from which a chain stops."""
    schedule: Schedule
    least_matches: int
    most_matches: int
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


@merged
def _record(move: Move, energy: Any, log: Log, runs: Runs, job: Job, chain: int, draw: int) -> None:
    row, matches = chain - log.first, runs.matches[chain]
    log.matches[row, draw] = matches
    if len(log.tracked):
        log.tracked[row, draw] = runs.tracked[chain]
    if len(log.walkers):
        log.walkers[row, draw] = runs.ladder[chain, WALKER]
    if len(log.states):
        copy_state(move.state, log.states[row, draw])
    for side in range(2 if len(log.probes) else 0):
        if matches != (job.most_matches if side else job.least_matches):
            key, counter = chain_key(runs.key, -1 - chain), 4 * log.steps[draw] + 2 * side
            probe = aim(move, 2 * side - 1, uniform(key, counter), uniform(key, counter + 1))
            foresee(energy, move, probe, 0)
            log.probes[row, draw, side] = gain(energy, probe)


@inline
def _prepare_block(move: Move, rules: Rules, rung: int, step: Step, key: Key, clock: int, length: int) -> None:
    # In short loops, the processor overlaps several rounds of these long chains of arithmetic.
    for at in range(0, length, WIDTH):
        prepare_steps(step, move, at, random_bits(key, count_from(np.uint64(clock + at)) * 2))
    for at in range(0, length, WIDTH):
        bits = random_bits(key, count_from(np.uint64(clock + at)) * 2 + 1)
        store(step.thresholds, at, reinterpret(bits, np.float64))
    for at in range(0, length, WIDTH):
        prepare_thresholds(rules, rung, reinterpret(load(step.thresholds, at), np.uint64), step.thresholds, at)


@subroutine
def _keep_best(state: Array, runs: Runs, chain: int, depth: float) -> None:
    runs.best[chain] = depth
    copy_state(state, runs.best_states[chain])


@merged
def _walk(
    step: Step, move: Move, energy: Any, rules: Rules, rung: int, goal: Array, first: int, last: int,
    runs: Runs, chain: int,
) -> Any:  # fmt: skip
    """Make prepared steps, up to a hit. Return where it stopped, and the end of the last accepted one."""
    matches, tracked, moves = runs.matches[chain], runs.tracked[chain], 0
    at, moved, keeps_best = np.uint64(first), np.uint64(0), len(runs.best_states) > 0
    # Fetching for the next proposal wastes bandwidth unless it is likely to be accepted.
    ahead = np.uint64(5 * runs.counts[chain, ACCEPTED] > runs.counts[chain, PROPOSALS])
    while at < np.uint64(last):
        accepted, climb, change = attempt(step, move, energy, rules, rung, matches, at, ahead)
        at += np.uint64(1)
        if accepted:
            matches, tracked, moves, moved = matches + climb, tracked + change, moves + 1, at
            if keeps_best and tracked - rules.tilts[rung, matches] > runs.best[chain]:
                _keep_best(move.state, runs, chain, tracked - rules.tilts[rung, matches])
            if tracked >= goal[np.uint64(matches)]:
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


@merged
def _run_chain(
    move: Move, energy: Any, rules: Rules, step: Step, runs: Runs, log: Log, job: Job,
    cursor: Array, rung: int, since: int, until: int, allowance: float,
) -> Any:  # fmt: skip
    """Run the loaded chain at a rung that it has had `since` some step, and return whether it is done."""
    chain = cursor[CHAIN]
    key, counts = chain_key(runs.key, chain), runs.counts[chain]
    clock = began = base = ready = runs.clock[chain]
    draw = _first_from(log.steps, clock) if chain - log.first < len(log.matches) else len(log.steps)
    allowance += _price(job.prices, counts)
    jumping, may_pause, done = False, False, True
    while True:
        if draw < len(log.steps) and log.steps[draw] == clock:
            if log.matches[chain - log.first, draw] < 0:
                _record(move, energy, log, runs, job, chain, draw)
            draw += 1
            allowance -= len(move.state)
        # Pausing only at block ends and after jumps makes the place independent of the chunks.
        if runs.stopped[chain] or clock >= until or (may_pause and _over_limit(job, counts)):
            break
        if clock > began and _price(job.prices, counts) >= allowance:
            done = False
            break
        end = min(until, log.steps[draw]) if draw < len(log.steps) else until
        calm = max(runs.last_move[chain], since)
        waiting = _patience(job, calm, counts) - (clock - calm)
        if waiting <= 0 and not jumping:
            base = jump(step, move, energy, rules, rung, runs.matches[chain], key, clock + waiting)
            if base < 0:
                cursor[STALLED], done = True, False
                break
            jumping, allowance = True, allowance - job.prices[JUMPS]
        if jumping and base >= end:
            clock, may_pause = end, False
            continue
        if jumping:
            clock, end, ready = base, base + 1, base + 1
            counts[JUMPS] += 1
        else:
            if clock >= ready:
                base, ready = clock, min((clock | (job.block - 1)) + 1, until)
                _prepare_block(move, rules, rung, step, key, base, ready - base)
            end = clock + min(min(end, ready) - clock, waiting)
        stop, moved = _walk(step, move, energy, rules, rung, job.goal, clock - base, end - base, runs, chain)
        if moved:
            runs.last_move[chain] = base + moved
        clock = base + stop
        jumping, may_pause = False, jumping or clock % BLOCK == 0
    runs.clock[chain] = clock
    cursor[STEPS] += min(clock - began, 2**62 - cursor[STEPS])
    return done


@subroutine
def _next_stretch(rules: Rules, runs: Runs, job: Job, cursor: Array) -> Any:
    """The chain's rung, and the steps between which it keeps that. It begins a turn if one is due.

    The rung is -1 if the chain's ladder has stopped.
    """
    (turn, turns, replicas), chain = job.schedule, cursor[CHAIN]
    first = chain - chain % replicas
    if chain == first:
        for replica in range(first, first + replicas):
            if runs.stopped[replica]:
                return -1, 0, 0
        due = min(runs.clock[first] // turn, turns)
        if due > runs.ladder[first, TURNS] and runs.clock[first] < job.until:
            runs.ladder[first, TURNS] = due
            if replicas > 1:
                exchange(rules, runs, first, due)
    made = runs.ladder[first, TURNS]
    until = job.until if made == turns else min(job.until, (made + 1) * turn)
    return chain - first if replicas > 1 else made, made * turn, until


@kernel
def advance(
    move: Move, energy: Any, rules: Rules, step: Step, runs: Runs, log: Log, job: Job,
    parking: Array, cursor: Array, tally: Array, allowance: float,
) -> None:  # fmt: skip
    """Run chains in turn from `cursor[CHAIN]`, until they are done or the allowance of work is spent.

    `cursor[LOADED]` says that the move and the energy already hold that chain. `tally` starts at
    zero and gains the counts.
    """
    left, replicas = allowance, job.schedule.replicas
    while cursor[CHAIN] < job.last and left > 0:
        chain, (rung, since, until) = cursor[CHAIN], _next_stretch(rules, runs, job, cursor)
        if rung < 0:
            cursor[CHAIN], cursor[LOADED] = chain + replicas, False
            continue
        walker = runs.ladder[chain, WALKER]
        if not cursor[LOADED]:
            matches, parked = enter(move, runs.states[chain]), transfer(energy, parking, walker, False)
            tracked = runs.tracked[chain] if parked else reset(energy, move)
            runs.matches[chain], runs.tracked[chain], runs.stopped[chain] = (
                matches,
                tracked,
                tracked >= job.goal[matches],
            )
            if tracked - rules.tilts[rung, matches] > runs.best[chain]:
                _keep_best(move.state, runs, chain, tracked - rules.tilts[rung, matches])
            tally[RESETS] += 1
        for kind in range(RESETS):
            tally[kind] -= runs.counts[chain, kind]
        done = _run_chain(move, energy, rules, step, runs, log, job, cursor, rung, since, until, left)
        for kind in range(RESETS):
            tally[kind] += runs.counts[chain, kind]
        copy_state(move.state, runs.states[chain])
        cursor[HITS] += runs.stopped[chain]
        if not done:
            cursor[LOADED] = True
            break
        transfer(energy, parking, walker, True)
        # After its last replica, a ladder comes round again for its next turn.
        again = (chain + 1) % replicas == 0 and until < job.until and (runs.clock[chain] == until or replicas > 1)
        cursor[CHAIN], cursor[LOADED] = chain + 1 - replicas * again, again and replicas == 1
        left = allowance - _price(job.prices, tally) - tally[RESETS] * job.prices[RESETS]
