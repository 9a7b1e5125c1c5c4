"""Random states that owe nothing to the energy."""

import numpy as np

from chains.randomness import derive_key, fill_uniform
from chains.space import Space
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.results.records import Array


def chain_uniforms(chains: int, seed: int, *purpose: int) -> Array:
    """A uniform number for each chain, which does not depend on how many others there are."""
    uniforms = np.empty(chains)
    fill_uniform(derive_key(seed, *purpose), uniforms)
    return uniforms


def choose(log_weights: Array, uniforms: Array) -> Array:
    """For each uniform number, an index with these weights."""
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.asarray(np.searchsorted(cumulative, uniforms * cumulative[-1]))


def uniform_states(space: Space, log_weights: Array, chains: int, seed: int) -> Array:
    """For each chain, a number of matches with these weights, and a uniform state that has it."""
    matches = choose(log_weights, chain_uniforms(chains, seed, Purpose.START, 0))
    return space.draw(derive_key(seed, Purpose.START, 1), matches)


def spread_states(space: Space, allowed: Array, chains: int, seed: int) -> Array:
    """Uniform states at numbers of matches that cover the allowed ones evenly."""
    matches = np.flatnonzero(allowed)
    places = np.linspace(0, len(matches) - 1, chains).round().astype(int)
    return space.draw(derive_key(seed, 0), matches[places])
