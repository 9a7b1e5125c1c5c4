"""Moves of several sites at once, which step over a barrier that single moves would have to climb.

Each proposes for a whole array of compact states, and gives the log of the ratio of the chance of
proposing the way back to that of proposing the way there. It is -inf where there is no proposal.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from chains.landscapes.base import Landscape
from chains.space import Space
from mcmc_barriers.results.records import Array

_CALL_WORK, _SLOT_WORK = 3e5, 30.0
"""NumPy's work on one batch of proposals, and on each slot of a proposal."""


class CompoundMove(Protocol):
    is_random: ClassVar[bool]
    """Whether a state can have different proposals, so that trying again is worthwhile."""

    def propose(self, space: Space, states: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """A proposal for each state, and its log proposal ratio."""


def repeats_an_entry(space: Space, states: Array) -> Array:
    """Which supports list a site twice, with either sign."""
    entries = np.sort(states >> space.signed, axis=-1)
    return np.asarray((entries[..., 1:] == entries[..., :-1]).any(axis=-1))


def _replace_if_held(states: Array, proposals: Array, leaving: Array, entering: Array) -> Array:
    """In the proposals of the states that hold all of `leaving`, put `entering` in their place. Say which did."""
    held = np.isin(states, leaving)
    holds_all = held.sum(axis=1) == len(leaving)
    proposals[held & holds_all[:, None]] = np.broadcast_to(entering, (len(states), len(leaving)))[holds_all].ravel()
    return np.asarray(holds_all)


def _random_sites(space: Space, count: int, size: int, random: np.random.Generator) -> tuple[Array, Array]:
    """For each row, the chance that a site is a planted one, and `size` sites.

    Half of the rows aim at planted sites, so that a move also joins levels that lie far apart.
    """
    aim = np.maximum(random.uniform(-1, 1, (count, 1)), 0)
    planted = random.choice(space.planted_sites, (count, size))
    anywhere = random.integers(space.n, size=(count, size))
    return aim, np.where(random.random((count, size)) < aim, planted, anywhere)


def _log_chances(space: Space, aim: Array, sites: Array) -> Array:
    """That `_random_sites` with this aim draws each row of sites, in its order."""
    chances = (1 - aim) / space.n + aim * np.isin(sites, space.planted_sites) / len(space.planted_sites)
    return np.asarray(np.log(chances).sum(axis=1))


def _any_of(mask: Array, random: np.random.Generator) -> Array:
    """For each row, a uniform column among those that are true."""
    return np.asarray((mask * (1 + random.random(mask.shape))).argmax(axis=1))


@dataclass(frozen=True)
class FlipCluster:
    """Flip these spins together."""

    sites: tuple[int, ...]
    is_random: ClassVar[bool] = False

    def propose(self, space: Space, states: Array, random: np.random.Generator) -> tuple[Array, Array]:
        proposals = states.copy()
        proposals[:, self.sites] *= -1
        return proposals, np.zeros(len(states))


@dataclass(frozen=True)
class TradeGroups:
    """A support that holds all of one group takes the other in its place. The groups have no site in common."""

    first: tuple[int, ...]
    second: tuple[int, ...]
    is_random: ClassVar[bool] = False

    def propose(self, space: Space, states: Array, random: np.random.Generator) -> tuple[Array, Array]:
        first, second = np.array(self.first), np.array(self.second)
        proposals = states.copy()
        held_first = _replace_if_held(states, proposals, first, second)
        held_second = _replace_if_held(states, proposals, second, first)
        possible = (held_first != held_second) & ~repeats_an_entry(space, proposals)
        return proposals, np.where(possible, 0.0, -np.inf)


@dataclass(frozen=True)
class ToggleGroup:
    """A support that holds the whole group gives it up for random sites. One that holds none of it takes it in."""

    sites: tuple[int, ...]
    is_random: ClassVar[bool] = True

    def propose(self, space: Space, states: Array, random: np.random.Generator) -> tuple[Array, Array]:
        group = np.array(self.sites)
        count, size = len(states), len(group)
        aim, drawn = _random_sites(space, count, size, random)

        proposals = states.copy()
        gives_up = _replace_if_held(states, proposals, group, drawn)
        slots = np.argsort(random.random(states.shape), axis=1)[:, :size]
        takes_in = np.flatnonzero(~gives_up)
        proposals[takes_in[:, None], slots[takes_in]] = group

        others = np.where(gives_up[:, None], drawn, np.take_along_axis(states, slots, axis=1))
        log_giving_up = _log_chances(space, aim, others) + math.lgamma(size + 1)
        log_taking_in = -math.log(math.comb(space.slots, size))
        log_ratios = np.where(gives_up, 1, -1) * (log_taking_in - log_giving_up)

        touches_group = np.isin(others >> space.signed, group >> space.signed).any(axis=1)
        possible = ~touches_group & ~repeats_an_entry(space, proposals)
        return proposals, np.where(possible, log_ratios, -np.inf)


@dataclass(frozen=True)
class StepTowards:
    """Swap one member towards this support or away from it. Uniform swaps would rarely find a missing site."""

    sites: tuple[int, ...]
    is_random: ClassVar[bool] = True

    def propose(self, space: Space, states: Array, random: np.random.Generator) -> tuple[Array, Array]:
        goal, rows = np.array(self.sites), np.arange(len(states))
        shared = states[:, :, None] == goal
        held, missing = shared.any(axis=2), ~shared.any(axis=1)
        towards = random.random(len(states)) < 1 / 2
        aim, drawn = _random_sites(space, len(states), 1, random)
        slots = _any_of(held != towards[:, None], random)
        proposals = states.copy()
        proposals[rows, slots] = np.where(towards, goal[_any_of(missing, random)], drawn[:, 0])

        # Of the two states, the further one lacks `gap` of the goal's sites, and has the stranger in place of one.
        gap = missing.sum(axis=1) + ~towards
        stranger = np.where(towards, states[rows, slots], drawn[:, 0])
        possible = (gap >= 1) & (gap <= space.slots) & ~np.isin(stranger, goal) & ~repeats_an_entry(space, proposals)
        gap = np.clip(gap, 1, space.slots)
        log_away = _log_chances(space, aim, stranger[:, None]) - np.log(space.slots - gap + 1)
        log_towards = -2 * np.log(gap)
        return proposals, np.where(possible, np.where(towards, 1, -1) * (log_away - log_towards), -np.inf)


def _attempt(
    move: CompoundMove,
    landscape: Landscape,
    states: Array,
    betas: Array,
    log_bias: Array,
    tries: int,
    random: np.random.Generator,
) -> tuple[Array, Array]:
    """By (state, try): a proposal, and whether the rule accepts it. Each state has its own beta and row of bias."""
    space = landscape.space
    proposals, log_odds = move.propose(space, np.repeat(states, tries, axis=0), random)
    possible = np.flatnonzero(log_odds > -np.inf)
    rows, new = possible // tries, proposals[possible]
    log_odds[possible] -= betas[rows] * (landscape.energies(new) - landscape.energies(states)[rows])
    log_odds[possible] += log_bias[rows, space.matches(new)] - log_bias[rows, space.matches(states)[rows]]
    accepted = random.standard_exponential(len(log_odds)) > -log_odds
    return proposals.reshape(len(states), tries, -1), accepted.reshape(len(states), tries)


def make_steps(
    move: CompoundMove,
    landscape: Landscape,
    states: Array,
    betas: Array,
    log_bias: Array,
    steps: int,
    random: np.random.Generator,
) -> tuple[Array, float]:
    """Give every state this many Metropolis-Hastings steps, in place. Return which ones moved, and the work.

    Most steps are rejections, so all that remain are proposed at once. Those after an accepted one are made again.
    """
    left = np.full(len(states), steps if move.is_random else 1)
    moved, work = np.zeros(len(states), bool), 0.0
    while len(rows := np.flatnonzero(left)):
        tries = int(left.max())
        proposals, accepted = _attempt(move, landscape, states[rows], betas[rows], log_bias[rows], tries, random)
        work += _CALL_WORK + len(rows) * (tries + 1) * (landscape.reading_work + _SLOT_WORK * landscape.space.slots)
        first = accepted.argmax(axis=1)
        moves = accepted.any(axis=1) & (first < left[rows])
        states[rows[moves]] = proposals[moves, first[moves]]
        moved[rows[moves]] = True
        left[rows] = np.where(moves, left[rows] - first - 1, 0)
    return moved, work
