"""Whether chains that agree with each other have missed a part of the Gibbs measure.

Chains that sit in one well pass every test that looks at their draws. So the same chain is also
started from elsewhere: the planted state, the deepest states that are known, and a uniform state. A
witness that soon joins the others shows that its start holds no weight that they could not reach.
"""

import numpy as np

from chains.pool import Pool
from chains.randomness import derive_key
from chains.runs import Runs
from mcmc_barriers.measure.engines import engine_for, sweep_length
from mcmc_barriers.measure.equilibrium.landmarks import find_landmarks
from mcmc_barriers.measure.scatter import uniform_states
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.models.levels import log_sum
from mcmc_barriers.models.schedules import Annealing
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.results.records import Array

_RUN_SHARE, _CHEAP_STEPS = 1 / 16, 200_000
"""Chains that count as mixed forget their state a dozen times in this share of their run. Short runs can spare more."""

_SURVEY_SHARE, _LEAST_SURVEY = 1 / 16, 1e8
"""Of the work of the chains, and at least a tenth of a second."""

_DEEP_STATES = 4
_FIRST_SWEEPS, _DRAWS = 16, 16
"""Witnesses run in doubling stages, each with this many draws, and stop when they have joined."""

_OUTER_SHARE = 0.02
"""A witness has joined when a draw of it lies among the chains' own, less this share at each end."""

_ROUNDING = 1e-9
_NEGLIGIBLE_NATS = 7.0


def _starts(
    instance: Instance, beta: float, typical_energy: float, work: float, from_uniform: bool, seed: int, pool: Pool
) -> list[tuple[str, Array]]:
    """Each witness's name and its state."""
    space, levels = instance.landscape.space, instance.model.levels
    starts = []
    if instance.has_signal:
        top = np.where(levels.of_matches == len(levels) - 1, levels.log_by_matches, -np.inf)
        starts.append(("the planted or reference state", uniform_states(space, top, 1, seed)[0]))
    known = find_landmarks(instance, beta, max(_SURVEY_SHARE * work, _LEAST_SURVEY), pool, blind=True)
    lowest = np.argsort(known.energies, kind="stable")[:_DEEP_STATES]
    # A state that is no deeper than the chains' own cannot hold more than they do.
    starts += [("a deep state", known.states[at]) for at in lowest if known.energies[at] < typical_energy]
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


def contradiction(
    instance: Instance, chain: Sampler, late: dict[str, Array], steps: int, from_uniform: bool, seed: int, pool: Pool
) -> str:
    """What shows that chains with these late draws of "energy" and "overlap" have not mixed; empty if nothing does."""
    chain = chain.local if isinstance(chain, Annealing) else chain
    engine, levels = engine_for(instance, chain), instance.model.levels
    work = len(late["energy"]) * engine.work(steps, steps / 2)
    horizon = int(max(_RUN_SHARE * steps, min(steps / 2, _CHEAP_STEPS))) // engine.replicas + 1
    starts = _starts(instance, chain.local.beta, float(np.median(late["energy"])), work, from_uniform, seed, pool)
    for index, (name, state) in enumerate(starts):
        runs = Runs.start(derive_key(seed, Purpose.WITNESS, index), np.tile(state, (engine.replicas, 1)))
        begun, joined = 0, False
        while not joined and begun < horizon:
            until = min(max(2 * begun, _FIRST_SWEEPS * sweep_length(instance)), horizon)
            due = np.unique(np.linspace(begun + 1, until, _DRAWS).astype(np.int64))
            matches, energies = engine.trace(runs, due, until, pool)
            at = levels.of_matches[matches]
            inside = _among(energies, late["energy"])
            if instance.has_signal:
                inside &= _among(levels.overlaps[at], late["overlap"])
            begun, joined = until, bool(inside.any())
        if not joined and not _is_outweighed(instance, chain.local.beta, at, energies, late["energy"].min()):
            overlap = f"overlap {levels.overlaps[at].mean():.3g} and " * instance.has_signal
            return (
                f"The chains are metastable: one from {name} stayed at {overlap}energy {energies.mean():.4g} "
                f"for {horizon * engine.replicas:,} steps without joining them, so these may not be Gibbs averages."
            )
    return ""
