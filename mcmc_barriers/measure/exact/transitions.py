"""A chain's transition probabilities on all the states of an instance."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from chains.enumeration import Enumeration
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.models.proposals import add_pair_flows
from mcmc_barriers.results.records import Array

MOST_MOVES = 2**26
"""States times neighbours, for anything that needs the transition matrix."""
MOST_MOVES_FOR_FLOWS = 2**29
_MOVES_AT_ONCE = 2**20
_TIE = 1e-13


class NotCertified(ValueError):
    """An exact answer whose digits cannot be vouched for."""


def degree(states: Enumeration, model: Model, chain: Chain) -> int:
    """How many other states one step can lead to."""
    reversals = model.squared_norm * (model.signed and chain.resamples(model))
    return reversals + sum(states.degree(moves) for moves in range(1, chain.radius + 1))


def require_moves(states: int, neighbours: int, limit: int, purpose: str) -> None:
    if (moves := states * neighbours) > limit:
        raise ValueError(
            f"{states:,} states with {neighbours:,} neighbours each make {moves:.3g} moves, "
            f"and the limit for {purpose} is 2^{limit.bit_length() - 1}"
        )


class Transitions:
    """`energies` and `levels`, which index the model's levels, are by state."""

    def __init__(self, states: Enumeration, model: Model, chain: Chain) -> None:
        self._states, self._model, self._chain = states, model, chain
        self.energies, matches = map(np.concatenate, zip(*map(states.energies, states.blocks), strict=True))
        self.levels = model.levels.of_matches[matches]
        self.tie = _TIE * np.abs(self.energies).max()

    def _untied(self, changes: Array) -> Array:
        """Energies that are equal can differ in their last bits, which an infinite beta would notice."""
        return np.where(np.abs(changes) <= self.tie, 0, changes)

    def _resamplings(self, block: range) -> tuple[Array, Array]:
        states, size, sources = self._states, self._model.squared_norm, np.array(block, np.int32)[:, None, None]
        targets = states.neighbours(block)
        # By (state, member that is dropped, its replacement).
        targets = (
            targets.reshape(len(block), -1, size).swapaxes(1, 2)
            if states.complement
            else targets.reshape(len(block), size, -1)
        )
        if self._model.signed:
            targets = np.concatenate([targets, sources ^ (1 << np.arange(size, dtype=np.int32))[:, None]], axis=2)
        energies = self.energies[np.concatenate([targets, np.repeat(sources, size, axis=1)], axis=2)]
        log_weights = -self._chain.scaled(self._untied(energies - energies.min(axis=2, keepdims=True)))
        log_rates = log_softmax(log_weights, axis=2)[..., :-1] - np.log(size)
        return targets.reshape(len(block), -1), log_rates.reshape(len(block), -1)

    def _moves(self, block: range) -> tuple[Array, Array]:
        """Each state's neighbours, and the log chance of a step to each."""
        if self._chain.resamples(self._model):
            return self._resamplings(block)
        radius = self._chain.radius
        shells = [self._states.neighbours(block, moves) for moves in range(1, radius + 1)]
        targets, sizes = np.hstack(shells), np.array([shell.shape[1] for shell in shells])
        changes = self._untied(self.energies[targets] - self.energies[block.start : block.stop, None])
        return targets, self._chain.log_acceptance(changes) - np.repeat(np.log(radius * sizes), sizes)

    def _blocks(self) -> list[range]:
        count, rows = self._states.count, max(1, _MOVES_AT_ONCE // degree(self._states, self._model, self._chain))
        return [range(first, min(first + rows, count)) for first in range(0, count, rows)]

    @cached_property
    def log_gibbs(self) -> Array:
        log_weights = -self._chain.scaled(self.energies - self.energies.min())
        return log_weights - log_sum(log_weights)

    @cached_property
    def _all_moves(self) -> tuple[Array, Array]:
        targets, log_rates = map(np.concatenate, zip(*map(self._moves, self._blocks()), strict=True))
        return targets, np.exp(log_rates, out=log_rates)

    @property
    def neighbours(self) -> Array:
        return self._all_moves[0]

    @property
    def rates(self) -> Array:
        """The chance of one step from each state to each of its neighbours."""
        return self._all_moves[1]

    def matrix(self, values: Array) -> sparse.csr_array:
        """A sparse matrix with these values on the moves, and an empty diagonal."""
        count, width = self.neighbours.shape
        starts = np.arange(count + 1, dtype=np.int32) * width
        return sparse.csr_array((values.ravel(), self.neighbours.ravel(), starts), (count, count))

    def log_pair_flows(self) -> Array:
        """The log of the stationary flow from each level to each of those that one move can reach above it."""
        flows = np.full((len(self._model.levels), self._chain.reach(self._model)), -np.inf)
        for block in self._blocks():
            targets, log_rates = self._moves(block)
            own = slice(block.start, block.stop)
            climbs = self.levels[targets] - self.levels[own, None]
            rows, columns = np.nonzero(climbs > 0)
            log_flows = self.log_gibbs[own][rows] + log_rates[rows, columns]
            add_pair_flows(flows, self.levels[own][rows], climbs[rows, columns], log_flows)
        return flows
