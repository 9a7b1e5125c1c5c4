"""Multistate reweighting of ladders' samples to any beta, with errors from the spread among ladders.

The estimator is that of Shirts and Chodera, "Statistically optimal analysis of samples from
multiple equilibrium states". Leaving out one ladder is worked out to first order, so the equations
are solved only once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mcmc_barriers.models.levels import log_sums
from mcmc_barriers.results.records import Array, Record, array

_ITERATIONS = 60
_CONVERGED = 1e-7


@dataclass(frozen=True, eq=False)
class Draws(Record):
    """What rung j sampled is exp(-betas[j] · energy + log_bias[j, level]). Levels are indices."""

    betas: Array = array("rung")
    log_bias: Array = array("rung", "level")
    levels: Array = array("ladder", "rung", "draw")
    energies: Array = array("ladder", "rung", "draw")
    changes: Array = array("ladder", "rung", "draw", "direction")


class Totals(NamedTuple):
    """A weighted sum at each level."""

    logs: Array
    replicates: Array
    """(ladder, level): the logs without that ladder."""
    drifts: Array
    """(ladder, level): the ladder's effect on the logs in its second half, less that in its first."""
    ladders: Array
    """The effective share of the ladders that contribute."""
    samples: Array
    """The effective number of samples."""


def _first_constants(log_weights: Array) -> Array:
    """From weights by (rung that weighs, ladder, rung that drew, draw): constants that put neighbours on a par.

    The equations converge slowly from far away, and the rungs' weights can differ by thousands of nats.
    """
    steps = [
        np.median(log_weights[rung, :, rung : rung + 2] - log_weights[rung + 1, :, rung : rung + 2])
        for rung in range(len(log_weights) - 1)
    ]
    return np.append(0, np.cumsum(steps))


class Reweighter:
    def __init__(self, draws: Draws) -> None:
        self._ladders, rungs, length = draws.levels.shape
        self._levels, self._count = draws.levels.ravel().astype(np.intp), draws.log_bias.shape[1]
        self._energies = draws.energies.ravel() - draws.energies[0, -1, 0]
        halves = 2 * np.arange(self._ladders)[:, None, None] + (np.arange(length) >= length // 2)
        self._halves = np.broadcast_to(halves, draws.levels.shape).ravel()
        log_weights = draws.log_bias[:, self._levels] - draws.betas[:, None] * self._energies
        self._normalise(log_weights, _first_constants(log_weights.reshape(rungs, *draws.levels.shape)))
        sums = np.array([np.bincount(self._halves, row) for row in self._shares])
        self._responses = np.linalg.lstsq(self._hessian(), sums - sums.sum(axis=0) / rungs, rcond=1e-12)[0]

    def _hessian(self) -> Array:
        return np.asarray(np.diag(self._shares.sum(axis=1)) - np.einsum("in,jn->ij", self._shares, self._shares))

    def _normalise(self, log_weights: Array, constants: Array) -> None:
        """Find each rung's constant, so that the rungs' shares of the samples sum equally."""
        rungs, size = log_weights.shape
        for _ in range(_ITERATIONS):
            self._shares = log_weights + constants[:, None]
            peaks = self._shares.max(axis=0)
            np.exp(np.maximum(self._shares - peaks, -300), out=self._shares)
            sums = self._shares.sum(axis=0)
            self._shares /= sums
            self._log_mixture, ratios = peaks + np.log(sums), self._shares.mean(axis=1) * rungs
            if (error := np.abs(np.log(ratios)).max()) < _CONVERGED:
                break
            newton = np.linalg.lstsq(self._hessian(), (1 - ratios) * size / rungs, rcond=1e-12)[0]
            constants += newton / max(1.0, np.abs(newton).max()) if error < 1 else -np.log(ratios)
        self.converged = bool(error < 100 * _CONVERGED)

    def log_masses(self, beta: float) -> Array:
        """log Σ exp(-beta H) at each level, up to one constant for all levels and betas."""
        return log_sums(self._levels, -beta * self._energies - self._log_mixture, self._count)

    def totals(self, beta: float, log_factors: Array | float = 0.0) -> Totals:
        """The sums of exp(-beta H) times a factor for each sample."""
        log_weights = np.ravel(log_factors) - beta * self._energies - self._log_mixture
        logs = log_sums(self._levels, log_weights, self._count)
        weights = np.exp(log_weights - np.where(logs > -np.inf, logs, 0)[self._levels])
        units = 2 * self._ladders
        shares = np.bincount(self._halves * self._count + self._levels, weights, units * self._count).reshape(units, -1)
        by_rung = np.array([np.bincount(self._levels, weights * row, self._count) for row in self._shares])
        effects = (shares + self._responses.T @ by_rung).reshape(self._ladders, 2, -1)
        whole, tiny = effects.sum(axis=1), np.finfo(float).tiny
        concentration = (shares.reshape(effects.shape).sum(axis=1) ** 2).sum(axis=0)
        return Totals(
            logs,
            logs - (whole - whole.mean(axis=0)) * self._ladders / (self._ladders - 1),
            effects[:, 1] - effects[:, 0],
            (concentration > 0) / (self._ladders * concentration + tiny),
            (concentration > 0) / (np.bincount(self._levels, weights**2, self._count) + tiny),
        )


def jackknife_error(replicates: Array) -> Array:
    # Equal replicates must give exactly zero, whatever the rounding of their mean.
    with np.errstate(invalid="ignore"):
        shifted = replicates - replicates[0]
    return np.asarray(np.sqrt((len(replicates) - 1) * shifted.var(axis=0)))
