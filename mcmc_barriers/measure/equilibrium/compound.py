"""Moves of several sites at once, which step over a barrier that single moves would have to climb.

Each proposes for a whole array of compact states, and gives the log of the ratio of the chance of
proposing the way back to that of proposing the way there. It is -inf where there is no proposal.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from chains.landscapes.base import Landscape
from chains.space import Space
from mcmc_barriers.results.records import Array


class CompoundMove(Protocol):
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


@dataclass(frozen=True)
class FlipCluster:
    """Flip these spins together."""

    sites: tuple[int, ...]

    def propose(self, space: Space, states: Array, random: np.random.Generator) -> tuple[Array, Array]:
        proposals = states.copy()
        proposals[:, self.sites] *= -1
        return proposals, np.zeros(len(states))


@dataclass(frozen=True)
class TradeGroups:
    """A support that holds all of one group takes the other in its place. The groups have no site in common."""

    first: tuple[int, ...]
    second: tuple[int, ...]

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

    def propose(self, space: Space, states: Array, random: np.random.Generator) -> tuple[Array, Array]:
        group = np.array(self.sites)
        count, size = len(states), len(group)
        # Random sites are sometimes planted ones, so that the move also joins levels that lie far apart.
        aim = np.maximum(random.uniform(-1, 1, (count, 1)), 0)
        planted = random.choice(space.planted_sites, (count, size))
        anywhere = random.integers(space.n, size=(count, size))
        drawn = np.where(random.random((count, size)) < aim, planted, anywhere)

        proposals = states.copy()
        gives_up = _replace_if_held(states, proposals, group, drawn)
        slots = np.argsort(random.random(states.shape), axis=1)[:, :size]
        takes_in = np.flatnonzero(~gives_up)
        proposals[takes_in[:, None], slots[takes_in]] = group

        others = np.where(gives_up[:, None], drawn, np.take_along_axis(states, slots, axis=1))
        chances = (1 - aim) / space.n + aim * np.isin(others, space.planted_sites) / len(space.planted_sites)
        log_giving_up = np.log(chances).sum(axis=1) + math.lgamma(size + 1)
        log_taking_in = -math.log(math.comb(space.slots, size))
        log_ratios = np.where(gives_up, 1, -1) * (log_taking_in - log_giving_up)

        touches_group = np.isin(others >> space.signed, group >> space.signed).any(axis=1)
        possible = ~touches_group & ~repeats_an_entry(space, proposals)
        return proposals, np.where(possible, log_ratios, -np.inf)


def try_move(
    move: CompoundMove, landscape: Landscape, states: Array, betas: Array, log_bias: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """One Metropolis-Hastings step of every replica, in place. Give those that moved, and their new energies.

    Row i of `states` is at rung i modulo the number of rungs, and `log_bias` is by (rung, matches).
    """
    space = landscape.space
    proposals, log_ratios = move.propose(space, states, random)
    rows = np.flatnonzero(log_ratios > -np.inf)
    rungs = rows % len(betas)
    old, new = states[rows], proposals[rows]
    energies = landscape.energies(new)
    log_odds = log_ratios[rows] - betas[rungs] * (energies - landscape.energies(old))
    log_odds += log_bias[rungs, space.matches(new)] - log_bias[rungs, space.matches(old)]
    accepted = random.standard_exponential(len(rows)) > -log_odds
    states[rows[accepted]] = new[accepted]
    return rows[accepted], energies[accepted]
