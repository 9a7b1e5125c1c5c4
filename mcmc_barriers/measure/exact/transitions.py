"""A chain's transition probabilities on all the states of an instance."""

from functools import cached_property

import numpy as np
from scipy import sparse

from chains.enumeration import Enumeration
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.levels import Levels, log_sum, log_sums
from mcmc_barriers.results.records import Array

MOST_MOVES = 2**26
"""States times neighbours, for anything that needs the transition matrix."""
MOST_MOVES_FOR_FLOWS = 2**29
_MOVES_AT_ONCE = 2**20
_TIE = 1e-13


class NotCertified(ValueError):
    """An exact answer whose digits cannot be vouched for."""


def require_moves(states: Enumeration, limit: int, purpose: str) -> None:
    if (moves := states.count * states.space.neighbours) > limit:
        raise ValueError(
            f"{states.count:,} states with {states.space.neighbours:,} neighbours each make {moves:.3g} moves, "
            f"and the limit for {purpose} is 2^{limit.bit_length() - 1}"
        )


class Transitions:
    """`energies` and `levels`, which index the model's levels, are by state."""

    def __init__(self, states: Enumeration, levels: Levels, chain: Chain) -> None:
        self._states, self._chain, self._level_count = states, chain, len(levels)
        self.energies, matches = map(np.concatenate, zip(*map(states.energies, states.blocks), strict=True))
        self.levels = levels.of_matches[matches]
        self.tie = _TIE * np.abs(self.energies).max()

    def _log_rates(self, sources: Array, targets: Array) -> Array:
        changes = self.energies[targets] - self.energies[sources]
        # Energies that are equal can differ in their last bits, which an infinite beta would notice.
        changes[np.abs(changes) <= self.tie] = 0
        return np.asarray(self._chain.log_acceptance(changes) - np.log(self._states.space.neighbours))

    @cached_property
    def log_gibbs(self) -> Array:
        log_weights = -self._chain.scaled(self.energies - self.energies.min())
        return log_weights - log_sum(log_weights)

    @cached_property
    def neighbours(self) -> Array:
        return self._states.neighbours(range(self._states.count))

    @cached_property
    def rates(self) -> Array:
        """The chance of one step from each state to each of its neighbours."""
        return np.exp(self._log_rates(np.arange(len(self.energies))[:, None], self.neighbours))

    def matrix(self, values: Array) -> sparse.csr_array:
        """A sparse matrix with these values on the moves, and an empty diagonal."""
        count, degree = self.neighbours.shape
        return sparse.csr_array(
            (values.ravel(), self.neighbours.ravel(), np.arange(count + 1, dtype=np.int32) * degree), (count, count)
        )

    def log_flows(self) -> Array:
        """The log of the stationary flow from each level to the next."""
        flows, rows = np.full(self._level_count, -np.inf), max(1, _MOVES_AT_ONCE // self._states.space.neighbours)
        for first in range(0, self._states.count, rows):
            targets = self._states.neighbours(block := range(first, min(first + rows, self._states.count)))
            sources, columns = np.nonzero(self.levels[targets] > self.levels[block.start : block.stop, None])
            targets, sources = targets[sources, columns], sources + first
            terms = self.log_gibbs[sources] + self._log_rates(sources, targets)
            flows = np.logaddexp(flows, log_sums(self.levels[sources], terms, self._level_count))
        return flows[:-1]
