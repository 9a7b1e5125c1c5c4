"""Whether chains that agree with each other have missed a part of the Gibbs measure.

Chains that sit in one well pass every test that looks at their draws. So the same chain is also
started from elsewhere: the planted state, the deepest states that are known, and a uniform state. A
witness that soon joins the others shows that its start holds no weight that they could not reach.
To join, it must give up each part of its start that most of the others lack, and then look like them.
"""

from typing import NamedTuple

import numpy as np

from chains.engine import Engine
from chains.pool import Pool
from chains.randomness import Key, derive_key
from chains.runs import Log, Runs
from chains.space import Space
from mcmc_barriers.measure.budget import SURVEY_SHARE
from mcmc_barriers.measure.engines import engine_for, sweep_length
from mcmc_barriers.measure.equilibrium.landmarks import Landmarks, find_landmarks
from mcmc_barriers.measure.scatter import uniform_states
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.models.schedules import Annealing
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.results.records import Array

_RUN_SHARE, _LEAST_SWEEPS = 1 / 16, 256
"""Chains that count as mixed forget their state a dozen times in this share of their run. A short run gives more."""

_DEEP_STATES = 12
"""Those that extreme couplings hold together come first, and then the lowest."""

_FIRST_SWEEPS, _DRAWS = 16, 16
"""Witnesses run in doubling stages, each with this many draws, and stop when they have joined."""

_OUTER_SHARE = 0.02
"""A draw lies among the chains' own if it does so without this share at each end."""

_ROUNDING = 1e-9
_NEGLIGIBLE_NATS = 7.0


def _starts(
    instance: Instance, known: Landmarks, typical_energy: float, from_uniform: bool, seed: int
) -> list[tuple[str, Array]]:
    """Each witness's name and its state."""
    space, levels = instance.landscape.space, instance.model.levels
    starts = []
    if instance.has_signal:
        top = np.where(levels.of_matches == len(levels) - 1, levels.log_by_matches, -np.inf)
        starts.append(("the planted or reference state", uniform_states(space, top, 1, seed)[0]))
    # A state that is no deeper than the chains' own cannot hold more than they do.
    starts += [("a deep state", state) for state in known.states[known.energies < typical_energy][:_DEEP_STATES]]
    if not from_uniform:
        starts.append(("a uniform state", uniform_states(space, levels.log_by_matches, 1, seed)[0]))
    return starts


def _among(values: Array, others: Array) -> Array:
    low, high = np.quantile(others, [_OUTER_SHARE, 1 - _OUTER_SHARE])
    slack = _ROUNDING * max(abs(low), abs(high))
    return np.asarray((values >= low - slack) & (values <= high + slack))


def _is_outweighed(instance: Instance, beta: float, at: Array, energies: Array, least_energy: float) -> bool:
    """Whether all the states at a witness's levels, were they as deep as it is, would weigh less than one draw."""
    levels = instance.model.levels
    log_share = log_sum(levels.log_probs[at.min() : at.max() + 1]) if instance.has_signal else 0.0
    gap = float(energies.mean()) - least_energy
    return gap > 0 and beta * gap > instance.model.log_states + log_share + _NEGLIGIBLE_NATS


def _holds(space: Space, states: Array, start: Array) -> Array:
    """By (state, slot of `start`): whether the state has that member, or that spin."""
    return states == start if space.spins else np.array([np.isin(start, state) for state in states])


def _unusual_parts(instance: Instance, start: Array, final_states: Array) -> Array:
    """Which slots of the start most of the chains lack. Where x and -x are one level, the nearer of the two counts."""
    space = instance.landscape.space
    held = _holds(space, final_states, start)
    if instance.model.levels.mirrored:
        opposite = _holds(space, -final_states if space.spins else final_states ^ 1, start)
        held = np.where(held.sum(axis=1, keepdims=True) >= opposite.sum(axis=1, keepdims=True), held, opposite)
    return np.asarray(held.mean(axis=0) < 1 / 2)


class Chains(NamedTuple):
    """What a trace has on one instance."""

    sampler: Sampler
    steps: int
    late: dict[str, Array]
    """The "energy" and any "overlap" in the second half, by (chain, draw)."""
    final_states: Array
    from_uniform: bool


def _apart(instance: Instance, chains: Chains, engine: Engine, start: Array, horizon: int, key: Key, pool: Pool) -> str:
    """Where a witness from this start stayed; empty if it joined the chains, or could not have outweighed them."""
    space, levels, late = instance.landscape.space, instance.model.levels, chains.late
    runs = Runs.start(key, np.tile(start, (engine.replicas, 1)))
    still_held = _unusual_parts(instance, start, chains.final_states)
    begun = 0
    while begun < horizon:
        until = min(max(2 * begun, _FIRST_SWEEPS * sweep_length(instance)), horizon)
        log = Log.empty(
            space, np.unique(np.linspace(begun + 1, until, _DRAWS).astype(int)), len(runs.clock), ["states"]
        )
        engine.advance(runs, until, pool, log=log)
        begun = until
        states, at = log.states[-1], levels.of_matches[log.matches[-1]]
        energies = instance.landscape.energies(states)
        still_held &= _holds(space, states, start).all(axis=0)
        is_alike = _among(energies, late["energy"])
        if instance.has_signal:
            is_alike &= _among(levels.overlaps[at], late["overlap"])
        if is_alike.any() and not still_held.any():
            return ""
    if _is_outweighed(instance, chains.sampler.local.beta, at, energies, late["energy"].min()):
        return ""
    overlap = f"overlap {levels.overlaps[at].mean():.3g} and " if instance.has_signal else ""
    return f"{overlap}energy {energies.mean():.4g}"


def contradiction(instance: Instance, chains: Chains, budget: float, seed: int, pool: Pool) -> str:
    """What shows that these chains have not mixed, or leaves that open; empty if nothing does."""
    sampler, steps = chains.sampler, chains.steps
    engine = engine_for(instance, sampler.local if isinstance(sampler, Annealing) else sampler)
    known = find_landmarks(instance, sampler.local.beta, SURVEY_SHARE * budget, pool, blind=True)
    horizon = int(max(_RUN_SHARE * steps, min(steps / 2, _LEAST_SWEEPS * sweep_length(instance))))
    typical_energy = float(np.median(chains.late["energy"]))
    starts = _starts(instance, known, typical_energy, chains.from_uniform, seed)
    for index, (name, start) in enumerate(starts):
        key = derive_key(seed, Purpose.WITNESS, index)
        if place := _apart(instance, chains, engine, start, max(horizon // engine.replicas, 1), key, pool):
            return (
                f"The chains are metastable: one from {name} stayed at {place} for {horizon:,} steps "
                "without joining them, so these may not be Gibbs averages."
            )
    return f"The chains agree, but these may not be Gibbs averages: {known.doubt}." if known.doubt else ""
