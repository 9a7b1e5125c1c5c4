"""What one step does: try one move, try several at once, or resample a member from all its places.

Each kind holds one thread's buffers.
"""

from typing import Any, NamedTuple

import numpy as np

from chains.compiled import Array, aligned_zeros, implements, inline, interface, subroutine
from chains.energies import commit, correction, foresee, gain, interaction, is_quadratic, survey
from chains.jumps import NEVER, pick_site, plan_jump, row_costs
from chains.lanes import WIDTH, Lanes, convert, count_from, least, load, padded, repeat, store, total, where
from chains.moves import BLOCK, NO_MOVE, Move, Swaps, apply, force, place, prepare, proposal_at, propose, vacate
from chains.randomness import Key, below, random_bits, uniform
from chains.rules import Rules, acceptance
from chains.space import Space


class Single(NamedTuple):
    thresholds: Array
    rates: Array
    """The acceptance of each move in one row of the neighbourhood."""
    row_sums: Array


class Several(NamedTuple):
    thresholds: Array
    seeds: Array
    parts: Array
    """For each of the moves: its row, its site, the site that undoes it, and the site without its sign."""


class Bath(NamedTuple):
    thresholds: Array
    seeds: Array
    costs: Array
    rates: Array


Step = Single | Several | Bath


def new_step(space: Space, radius: int, bath: bool) -> Step:
    thresholds, seeds = aligned_zeros(BLOCK, np.float64), aligned_zeros(BLOCK, np.uint64)
    if radius > 1:
        return Several(thresholds, seeds, aligned_zeros((radius, 4), np.int64))
    rates = aligned_zeros(padded(space.n), np.float32)
    if bath:
        return Bath(thresholds, seeds, aligned_zeros(len(rates), np.float64), rates)
    return Single(thresholds, rates, aligned_zeros(space.slots, np.float64))


@interface
def prepare_steps(step: Step, move: Move, at: int, bits: Lanes) -> None:
    """Turn random bits into the steps from `at` on."""


@interface
def attempt(step: Step, move: Move, energy: Any, rules: Rules, rung: int, matches: Any, at: Any, ahead: Any) -> Any:
    """Make the prepared step at this place. Give whether the state changed, the climb and the gain."""


@interface
def jump(step: Step, move: Move, energy: Any, rules: Rules, rung: int, matches: Any, key: Key, since: int) -> Any:
    """Prepare the next accepted move and give its step; or -1 if this energy cannot."""


@implements(prepare_steps, Bath)
def _keep_seeds(step: Bath, move: Move, at: int, bits: Lanes) -> None:
    store(step.seeds, at, bits)


@implements(prepare_steps, Several)
def _prepare_parts(step: Several, move: Move, at: int, bits: Lanes) -> None:
    """Each part has a block of its own. The first block is kept for parts that are drawn again or forced."""
    store(step.seeds, at, bits)
    for part in range(1, len(step.parts) + 1):
        prepare(move, part * BLOCK + at, random_bits(Key(np.uint64(part), np.uint64(0)), bits))


@implements(jump)
def _never_asked(
    step: Step, move: Move, energy: Any, rules: Rules, rung: int, matches: Any, key: Key, since: int
) -> Any:
    return NEVER


@implements(prepare_steps, Single)
def _prepare_moves(step: Single, move: Move, at: int, bits: Lanes) -> None:
    prepare(move, at, bits)


@implements(jump, Single)
def _jump(step: Single, move: Move, energy: Any, rules: Rules, rung: int, matches: Any, key: Key, since: int) -> Any:
    return plan_jump(move, energy, rules, rung, matches, step, key, since) if survey(energy, move) else -1


@inline
def _needed(step: Step, rules: Rules, rung: int, matches: Any, climb: Any, at: Any) -> Any:
    """The gain above which a proposal is accepted."""
    row = np.uint64(rung)
    return rules.tilts[row, np.uint64(matches + climb)] - rules.tilts[row, np.uint64(matches)] - step.thresholds[at]


@implements(attempt, Single)
def _try_one(step: Single, move: Move, energy: Any, rules: Rules, rung: int, matches: Any, at: Any, ahead: Any) -> Any:
    proposal = propose(move, at, ahead)
    if proposal.climb == NO_MOVE:
        return False, 0, 0
    foresee(energy, move, proposal, at)
    change, needed = gain(energy, proposal), _needed(step, rules, rung, matches, proposal.climb, at)
    if change + correction(energy, move, proposal, change - needed) > needed:
        commit(energy, proposal)
        apply(move, proposal)
        return True, proposal.climb, change
    return False, 0, 0


@subroutine
def _prepare_again(move: Move, seed: Any, tries: int) -> None:
    prepare(move, 0, random_bits(Key(seed, seed), count_from(np.uint64(tries * WIDTH))))


@inline
def _choose_parts(step: Several, move: Move, at: Any) -> Any:
    """Uniform disjoint moves, by drawing again those that clash. Give how many, and their climb."""
    parts, count = step.parts, 1 + np.int64(below(step.seeds[at], len(step.parts)))
    found, again, climb, clashes = 0, 0, 0, False
    while found < count:
        if clashes:
            _prepare_again(move, step.seeds[at], again)
            again += 1
        part = propose(move, np.uint64(0 if clashes else (found + 1) * BLOCK + np.int64(at)), np.uint64(0))
        parts[found, 0], parts[found, 1], parts[found, 2], parts[found, 3] = place(move, part)
        clashes = False
        for earlier in range(found):
            clashes |= (parts[earlier, 0] == parts[found, 0]) | (parts[earlier, 3] == parts[found, 3])
        if not clashes:
            found, climb = found + 1, climb + part.climb
    return count, climb


@implements(attempt, Several)
def _try_several(
    step: Several, move: Move, energy: Any, rules: Rules, rung: int, matches: Any, at: Any, ahead: Any
) -> Any:
    parts, (count, climb) = step.parts, _choose_parts(step, move, at)
    change = made = 0
    for index in range(count):
        part = proposal_at(move, parts[index, 0], parts[index, 1])
        change += gain(energy, part)
        if is_quadratic(energy):
            for earlier in range(index):
                change += interaction(energy, part, proposal_at(move, parts[earlier, 0], parts[earlier, 1]))
        elif index < count - 1:
            # The next part's gain depends on this one, so it is made, and undone if need be.
            commit(energy, part)
            apply(move, part)
            made += 1
    slack = excess = change - _needed(step, rules, rung, matches, climb, at)
    for index in range(count if is_quadratic(energy) else 0):
        excess += correction(energy, move, proposal_at(move, parts[index, 0], parts[index, 1]), slack / count)
    accepted = excess > 0
    for index in range(made if accepted else 0, count if accepted else made):
        force(move, parts[index, 0], parts[index, 1 if accepted else 2])
        upcoming = (index + 2) * BLOCK if index + 1 < count else BLOCK + np.int64(ahead)
        part = propose(move, np.uint64(0), np.uint64(upcoming) + at)
        commit(energy, part)
        apply(move, part)
    return accepted, climb, change


@implements(attempt, Bath)
def _resample(step: Bath, move: Swaps, energy: Any, rules: Rules, rung: int, matches: Any, at: Any, ahead: Any) -> Any:
    seed = step.seeds[at]
    row: Any = np.int64(below(seed, len(move.state)))
    lowest, sums = repeat(np.inf), repeat(0.0)
    survey(energy, move)
    vacate(move, move.state[row])
    for first in range(0, len(step.costs), WIDTH):
        costs = row_costs(move, energy, rules, rung, matches, row, first)
        store(step.costs, first, costs)
        lowest = where(costs < lowest, costs, lowest)
    best = least(lowest)
    # Weights relative to the best place are Metropolis acceptances of moves from there.
    for first in range(0, len(step.costs), WIDTH):
        rates = acceptance(rules, rung, load(step.costs, first) - best)
        store(step.rates, first, rates)
        sums += convert(rates, np.float64)
    proposal = proposal_at(move, row, pick_site(step.rates, uniform(Key(seed, seed), 0) * total(sums)))
    moved, change = proposal.entering != proposal.leaving, 0
    if moved:
        change = gain(energy, proposal)
        commit(energy, proposal)
    apply(move, proposal)
    return moved, proposal.climb, change
