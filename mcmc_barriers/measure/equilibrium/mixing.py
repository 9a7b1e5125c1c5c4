"""Whether independent chains agree, and whether they forget their states."""

import numpy as np

from chains.space import Space
from mcmc_barriers.results.records import Array


def disagreement(values: Array) -> float:
    """The share of the variance of a (chain, draw) array that lies between halves of chains.

    It is about one over the effective sample size of half a chain: near 0 for chains that mix, and
    near 1 for chains that are stuck apart or still drifting.
    """
    half = values.shape[1] // 2
    halves = np.concatenate([values[:, :half], values[:, -half:]]) - values[0, 0]
    spread = halves.var()
    return float(halves.mean(axis=1).var() / spread) if spread > 0 else 0.0


def _similarity(space: Space, first: Array, second: Array, unsigned: bool) -> Array:
    if space.spins:
        products: Array = 2 * (first == second).mean(axis=-1) - 1
        return np.abs(products) if unsigned else products

    def share(other: Array) -> Array:
        merged = np.sort(np.concatenate([first, other], axis=-1))
        return np.asarray((merged[..., 1:] == merged[..., :-1]).sum(axis=-1) / space.slots)

    shared: Array = np.maximum(share(second), share(second ^ 1)) if space.signed and unsigned else share(second)
    return shared


def memory(space: Space, states: Array, lag: int, unsigned: bool) -> float:
    """How much more a chain resembles itself `lag` draws earlier than it does another chain.

    `states` are compact, by (chain, draw). The result is 0 for no memory and 1 for chains frozen
    apart. With `unsigned`, x and -x count as one state.
    """
    earlier, later = states[:, :-lag], states[:, lag:]
    own = _similarity(space, earlier, later, unsigned).mean()
    others = _similarity(space, np.roll(earlier, 1, axis=0), later, unsigned).mean()
    return float((own - others) / (1 - others)) if others < 1 else 0.0
