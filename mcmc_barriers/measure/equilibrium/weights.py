"""Weights on the levels, by which the sampler's rungs differ from the Gibbs measure."""

import math
from typing import Protocol

import numpy as np

from mcmc_barriers.measure.equilibrium.ladders import Ladders, Samples
from mcmc_barriers.measure.equilibrium.reweighting import Draws, Reweighter
from mcmc_barriers.measure.equilibrium.temperatures import freezing_beta, residuals, spread_within_levels
from mcmc_barriers.measure.scatter import spread_states, uniform_states
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.proposals import log_climbs
from mcmc_barriers.results.records import Array

SURVEY_STATES = 512
"""Uniform states whose energies give the first guesses."""

NOTHING_JOINED = range(1)

_REWEIGHTING_WORK, _PASSES_OVER_SAMPLES = 60.0, 3
"""The work of a pass over one sample, and the passes besides one for each rung."""

_WIDE_LEVELS = 0.85
"""The quantile of the levels' spreads that sets the gaps between rungs. The very largest would be noisy."""

_WITHIN_REACH = 2
"""Uniform swaps soon find the levels with up to this many planted sites. Higher ones need boosted moves."""


class Weights(Protocol):
    """What the sampler asks of a measurement."""

    freezing: float
    """The beta at which the energies would freeze if they were independent."""
    boosted: bool
    """Whether half of the swaps should bring in a planted site."""
    flat: bool
    """Whether runs are meant to wander over all the levels that are allowed."""

    def first_states(self, count: int, seed: int) -> Array:
        """Compact states to start from."""

    def log_bias(self, beta: float) -> Array:
        """For a rung at this beta, by number of matches; -inf where chains may not go."""

    def learn(self, ladders: Ladders, samples: Samples) -> None:
        """Take note of the latest run."""

    def sees_every_level(self, samples: Samples) -> bool:
        """Whether the coldest rung has been wherever the next one's weights need it to have been."""

    def spread(self, samples: Samples) -> float:
        """The spread of the coldest rung's energy, as far as it limits the gap to the next."""


class NoWeights:
    """For a search, which may know nothing of the planted state."""

    boosted = flat = False

    def __init__(self, instance: Instance, seed: int) -> None:
        self._instance = instance
        energies = instance.landscape.energies(self.first_states(SURVEY_STATES // 2, seed))
        self.freezing = freezing_beta(instance, float(energies.std()))

    def first_states(self, count: int, seed: int) -> Array:
        return uniform_states(self._instance.landscape.space, self._instance.model.levels.log_by_matches, count, seed)

    def log_bias(self, beta: float) -> Array:
        return np.zeros(self._instance.landscape.space.match_count)

    def learn(self, ladders: Ladders, samples: Samples) -> None:
        pass

    def sees_every_level(self, samples: Samples) -> bool:
        return True

    def spread(self, samples: Samples) -> float:
        # Ladders that sit in different valleys must not pass for one that is still warm.
        return float(np.sqrt(samples.energies[:, -1].var(axis=1).mean()))


class Walls:
    """The Gibbs measure at `beta` on some levels. `walls` is its log bias, by number of matches."""

    flat = False

    def __init__(self, instance: Instance, beta: float, walls: Array, seed: int) -> None:
        self._instance, self._beta, self._walls = instance, beta, walls
        space = instance.landscape.space
        states = self.first_states(SURVEY_STATES // 4, seed)
        spread = spread_within_levels(space.matches(states), instance.landscape.energies(states))
        self.freezing = freezing_beta(instance, spread)
        most_planted = space.shared(np.flatnonzero(walls > -np.inf))[0].max()
        self.boosted = bool(most_planted > _WITHIN_REACH or beta < self.freezing)

    def first_states(self, count: int, seed: int) -> Array:
        return spread_states(self._instance.landscape.space, self._walls > -np.inf, count, seed)

    def log_bias(self, beta: float) -> Array:
        # Hot rungs keep the signal at the strength that it has where the noise freezes, so that they
        # spend their time at the levels that the coldest needs.
        signal = self._instance.landscape.by_matches
        extra_beta = max(min(self._beta, self.freezing) - beta, 0)
        return np.asarray(self._walls - extra_beta * (signal - signal[0]))

    def learn(self, ladders: Ladders, samples: Samples) -> None:
        pass

    def sees_every_level(self, samples: Samples) -> bool:
        return True

    def spread(self, samples: Samples) -> float:
        return spread_within_levels(samples.matches[:, -1], samples.energies[:, -1])


def sample_work(rungs: int) -> float:
    """The work of reweighting one sample."""
    return _REWEIGHTING_WORK * (_PASSES_OVER_SAMPLES + rungs)


def _log_shares(instance: Instance) -> Array:
    """How to share the time among levels. Errors are least with more where moves across are rarely proposed."""
    up, down = log_climbs(instance.model)
    slowest = np.minimum(up + instance.landscape.space.boost, down)
    return np.asarray(-np.minimum(np.append(slowest, slowest[-1]), np.append(slowest[0], slowest)) / 2)


class FlatWeights:
    """Weights that give each of the lowest `count` levels its share of the time, learnt from each run for the next.

    The `joined` levels count as one, and any below them are left out. `draws` and `reweighter` are
    those of the latest run.
    """

    boosted = flat = True
    draws: Draws
    reweighter: Reweighter

    def __init__(self, instance: Instance, count: int, seed: int, joined: range = NOTHING_JOINED) -> None:
        self._instance = instance
        every = instance.model.levels
        self.levels = every.lowest(count).joined(joined)
        # Where x and -x are one level, half of the space is enough. Level 0 is its own mirror image.
        self._allowed = (self.levels.log_by_matches > -np.inf) & ((every.products >= 0) | (not every.mirrored))
        self._log_copies = math.log(2) * (every.mirrored & (every.products > 0))
        allowed = np.flatnonzero(self._allowed)
        self._example_matches = allowed[np.unique(self.levels.of_matches[allowed], return_index=True)[1]]
        self.log_shares = _log_shares(instance)[joined[-1] : count]
        self._mean_energies, self._spread = self._survey(seed)
        self.freezing = freezing_beta(instance, self._spread)
        self._has_learnt = False

    def _survey(self, seed: int) -> tuple[Array, float]:
        """From uniform states: each level's mean energy, less a typical one, and the spread about the mean."""
        landscape, levels = self._instance.landscape, self.levels
        states = self.first_states(SURVEY_STATES, seed + 1)
        at = levels.of_matches[landscape.space.matches(states)]
        energies = landscape.energies(states)
        energies -= np.median(energies)
        # The mean energy at a level is a polynomial in the level, of the model's order.
        degree = min(self._instance.model.degree, len(levels) - 1)
        basis = np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, len(levels)), degree)
        means = basis @ np.linalg.lstsq(basis[at], energies)[0]
        # The noise has this share of its variance left at a level.
        noise_share = np.mean(1 - levels.overlaps[at] ** 2) + np.finfo(float).eps
        return means, float(np.sqrt(np.mean((energies - means[at]) ** 2) / noise_share))

    def first_states(self, count: int, seed: int) -> Array:
        return spread_states(self._instance.landscape.space, self._allowed, count, seed)

    def _first_guess(self, beta: float) -> Array:
        """From the first two cumulants of each level's energy."""
        variances = self._spread**2 * (1 - self.levels.overlaps**2)
        log_masses = self.levels.log_probs - beta * self._mean_energies + beta**2 * variances / 2
        return np.asarray(self.log_shares - log_masses)

    def _learnt(self, beta: float) -> Array:
        """Levels that the latest run did not see follow their neighbours, and get a push of one nat."""
        nearest = int(np.abs(self.draws.betas - beta).argmin())
        previous = self.draws.log_bias[nearest] + (beta - self.draws.betas[nearest]) * self._mean_energies
        log_masses = self.reweighter.log_masses(beta)
        seen = np.flatnonzero(log_masses > -np.inf)
        change = np.interp(np.arange(len(log_masses)), seen, (self.log_shares - log_masses - previous)[seen])
        return np.asarray(previous + change + np.isinf(log_masses))

    def log_bias(self, beta: float) -> Array:
        # Samples say little of a temperature far above their own, and the first guess is good there.
        is_covered = self._has_learnt and beta >= self.draws.betas[0]
        by_level = self._learnt(beta) if is_covered else self._first_guess(beta)
        return np.where(self._allowed, by_level[self.levels.of_matches] + self._log_copies, -np.inf)

    def learn(self, ladders: Ladders, samples: Samples) -> None:
        self.draws = Draws(
            betas=ladders.betas,
            log_bias=(ladders.log_bias - self._log_copies)[:, self._example_matches],
            levels=self.levels.of_matches[samples.matches].astype(np.int16),
            energies=samples.energies,
            changes=samples.changes.astype(np.float32),
        )
        self.reweighter = Reweighter(self.draws)
        self._has_learnt = True
        ladders.work += samples.matches.size * sample_work(len(ladders.betas))

    def sees_every_level(self, samples: Samples) -> bool:
        return len(np.unique(self.draws.levels[:, -1])) == len(self.levels)

    def spread(self, samples: Samples) -> float:
        # Every level must exchange, and the levels near the planted state have little spread of their own.
        matches = samples.matches[:, -1]
        at = self.levels.of_matches[matches].ravel()
        squares = np.bincount(at, residuals(matches, samples.energies[:, -1]).ravel() ** 2)
        variances = squares / np.maximum(np.bincount(at), 1)
        return float(np.sqrt(np.quantile(variances, _WIDE_LEVELS)))
