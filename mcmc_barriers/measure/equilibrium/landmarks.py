"""The deep states of an instance that are known before any chain runs.

Drawn noise has a known law, which hides nothing but the planted state. Observed data and custom
energies can hide more: two columns may explain a response together while each alone is the worst
choice. So they are surveyed: by descents that hold strongly coupled sites in place, by rounding
leading eigenvectors, and by a hunt for a planted state. What the survey finds starts chains, aims
compound moves and tests results.
"""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from chains.pool import Pool
from chains.space import Space
from mcmc_barriers.measure.equilibrium import listing
from mcmc_barriers.measure.equilibrium.compound import CompoundMove, FlipCluster, StepTowards, ToggleGroup, TradeGroups
from mcmc_barriers.measure.equilibrium.couplings import (
    Coupling,
    coupling_table,
    grown_groups,
    leading_directions,
    strongest_couplings,
)
from mcmc_barriers.measure.equilibrium.descent import descend, descent_work, leaving_costs, slot_energies
from mcmc_barriers.measure.equilibrium.hunt import Hunt, hunt
from mcmc_barriers.measure.equilibrium.temperatures import robust_spread
from mcmc_barriers.measure.scatter import uniform_states
from mcmc_barriers.measure.streaming import enumeration_work
from mcmc_barriers.models.custom import CustomModel
from mcmc_barriers.models.gaussian import GaussianModel
from mcmc_barriers.models.instances import Instance, ObservedInstance
from mcmc_barriers.models.subgraph import PlantedSubgraph
from mcmc_barriers.results.records import Array

_EXTREME = 4.0
"""A coupling is extreme at this many times the spread of a move's change in energy. Gaussian noise has none."""

_EXTREME_NATS = 2.0
"""It must also be worth this much at the temperature in hand, which matters where the data have no noise."""

_GRIP = 2.0
"""A member is held by something extreme if leaving costs this many times that. Local minima of noise stay under it."""

_ORDINARY_WORK, _ORDINARY_DESCENTS = 3e8, 256
"""The most that is spent on descents where no coupling is extreme."""

_RANDOM_DESCENTS = 16

_RIVALS = 4
"""How many of the lowest states get compound moves, besides those that an extreme coupling holds together."""

_MOST_GUARDED = 64
"""With more groups than this, each one's compound move would come round too rarely."""

_NEEDLE = (
    "a custom energy can hide a deep state that no run comes near, and there are too many states to list; "
    "if no three or more sites matter only together, say so with needles=False"
)


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Compact `states` with their `energies`. Those that an extreme coupling holds together come first."""

    states: Array
    energies: Array
    moves: tuple[CompoundMove, ...] = ()
    guarded: bool = False
    """Whether some state, other than the reference, lies behind a barrier far taller than the noise makes."""
    off_the_levels: bool = False
    """Whether the planted state is not the one that levels are counted from, so that only compound moves lead to it."""
    tallest_barrier: float = 0.0
    """The largest typical cost of a single move out of a guarded support, or out of one of the lowest spin states."""
    doubt: str = ""
    """What could still be hidden; empty if nothing points to anything."""
    work: float = 0.0


def can_hide_states(instance: Instance) -> bool:
    model = instance.model
    return isinstance(model, CustomModel) or (isinstance(instance, ObservedInstance) and model.degree > 1)


def _canonical(instance: Instance, states: Array) -> Array:
    """The distinct states, lowest first. Where x and -x are one level, both are given."""
    space = instance.landscape.space
    if instance.model.levels.mirrored:
        states = np.vstack([states, -states if space.spins else states ^ 1])
    states = np.unique(states if space.spins else np.sort(states, axis=1), axis=0)
    return states[np.argsort(instance.landscape.energies(states), kind="stable")]


def _planted(instance: Instance) -> Array:
    """The planted state in a list of one, or of none if it is not among a chain's states."""
    space, model = instance.landscape.space, instance.model
    if instance.has_signal and model.levels is model.prior:
        return space.compact(space.planted[None])
    return np.zeros((0, space.slots), np.int8 if space.spins else np.int32)


def _rounded(space: Space, directions: Array) -> Array:
    """The states nearest to these vectors and to their opposites."""
    both = np.vstack([directions, -directions])
    if space.spins:
        return np.where(both > 0, 1, -1).astype(np.int8)
    entries = np.argsort(-(np.abs(both) if space.signed else both), axis=1, kind="stable")[:, : space.slots]
    negative = space.signed & (np.take_along_axis(both, entries, axis=1) < 0)
    return np.asarray((entries << space.signed) + negative, np.int32)


def _random_states(instance: Instance, count: int) -> Array:
    return uniform_states(instance.landscape.space, instance.model.levels.log_by_matches, count, 0)


def _move_spread(instance: Instance) -> float:
    """The spread of a swap's change in energy, whatever outliers there are."""
    energies = slot_energies(instance.landscape, _random_states(instance, _RANDOM_DESCENTS), 0)[1]
    return float(np.sqrt(2) * np.median([robust_spread(row) for row in energies]))


def _around(instance: Instance, couplings: list[Coupling]) -> Array:
    """For each coupling, a random support that begins with its sites."""
    space = instance.landscape.space
    states = _random_states(instance, len(couplings))
    for state, coupling in zip(states, couplings, strict=True):
        sites = np.array(coupling.sites)
        others = state[~np.isin(state >> space.signed, sites >> space.signed)]
        state[:] = np.concatenate([sites, others])[: space.slots]
    return states


def _tightly_held(state: Array, costs: Array) -> tuple[int, ...]:
    """The members that hold each other in a support much more tightly than the rest."""
    order = np.argsort(-costs, kind="stable")
    count = 1 + int(np.diff(costs[order]).argmin()) if len(state) > 1 else 1
    return tuple(sorted(state[order[:count]].tolist()))


def _between(space: Space, first: Array, second: Array) -> CompoundMove:
    """The move that turns either state into the other."""
    if space.spins:
        return FlipCluster(tuple(np.flatnonzero(first != second).tolist()))
    return TradeGroups(tuple(np.setdiff1d(first, second).tolist()), tuple(np.setdiff1d(second, first).tolist()))


def _with_moves(instance: Instance, states: Array, extreme: list[Coupling], threshold: float) -> Landmarks:
    """From distinct states, lowest first, and the couplings above `threshold` that may hold them together."""
    space = instance.landscape.space
    reference = set(_planted(instance).ravel().tolist())
    costs = leaving_costs(instance.landscape, states)
    guards: dict[tuple[int, ...], int] = {}
    for index, state in enumerate([] if space.spins else states):
        members = set(state.tolist())
        # An extreme coupling can be masked by a larger one, but the cost of breaking it cannot.
        gripped = tuple(state[costs[index] > _GRIP * threshold].tolist())
        guard = gripped or next((one.sites for one in extreme if members.issuperset(one.sites)), ())
        if len(guard) > 1:
            guards.setdefault(guard, index)
    rivals = range(min(_RIVALS, len(states)))
    aimed_at = list(dict.fromkeys([*list(guards.values())[:_MOST_GUARDED], *rivals]))
    energies = instance.landscape.energies(states)

    moves = [_between(space, states[first], states[second]) for first, second in itertools.combinations(rivals, 2)]
    for index in [] if space.spins else aimed_at:
        groups = _tightly_held(states[index], costs[index]), tuple(states[index].tolist())
        moves += [ToggleGroup(group) for group in groups if len(group) > 1]
    order = list(dict.fromkeys([*aimed_at, *range(len(states))]))
    crowded = f"extreme couplings hold {len(guards)} deep states together, and at most {_MOST_GUARDED} can be followed"
    return Landmarks(
        states=states[order],
        energies=energies[order],
        moves=tuple(dict.fromkeys(moves)),
        guarded=any(not reference.issuperset(sites) for sites in guards),
        tallest_barrier=float(costs[aimed_at if space.spins else list(guards.values())].max(initial=0)),
        doubt=crowded if len(guards) > _MOST_GUARDED else "",
    )


def _alone(instance: Instance, states: Array) -> Landmarks:
    return Landmarks(states, instance.landscape.energies(states))


def from_another_reference(instance: Instance, earlier: Landmarks) -> Landmarks:
    """For the same data as `earlier` was found on, with levels that are counted from another state."""
    states = _canonical(instance, earlier.states)
    lowest = [] if instance.model.spins else map(tuple, states[:_RIVALS].tolist())
    into_them = [move for state in lowest for move in (ToggleGroup(state), StepTowards(state))]
    moves = tuple(dict.fromkeys([*into_them, *earlier.moves]))
    return replace(
        earlier, states=states, energies=instance.landscape.energies(states), moves=moves, off_the_levels=True
    )


def _unexplored(couplings: list[Coupling], states: Array) -> list[Coupling]:
    """Those that lie in none of these supports."""
    supports = [set(state) for state in states.tolist()]
    return [one for one in couplings if not any(members.issuperset(one.sites) for members in supports)]


def _hunt(instance: Instance, beta: float, couplings: list[Coupling], allowance: float, pool: Pool) -> Hunt:
    """A warm regression has no barrier before its solution, and a custom energy has no known shape."""
    model = instance.model
    if not isinstance(model, GaussianModel | PlantedSubgraph):
        return Hunt(_planted(instance)[:0])
    # A support is at most as deep as if all its tuples had the strongest coupling.
    tuples = math.comb(model.squared_norm + model.degree - 1, model.degree)
    return hunt(instance, beta, couplings[0].strength * tuples if couplings else math.inf, allowance, pool)


def _survey(instance: Instance, beta: float, allowance: float, pool: Pool, planted: Array) -> Landmarks:
    landscape, space = instance.landscape, instance.landscape.space
    table = coupling_table(instance)
    if table.work > allowance:
        doubt = f"the budget is too small to look for hidden states, which takes {table.work:.0e} units of work here"
        return replace(_alone(instance, planted), doubt=doubt)
    couplings = [] if space.spins or space.slots == 1 else strongest_couplings(instance, table)
    threshold = max(_EXTREME * _move_spread(instance), _EXTREME_NATS / beta) if couplings and beta else math.inf
    extreme = [one for one in couplings if one.strength > threshold]
    hunted = _hunt(instance, beta, couplings, allowance, pool)

    work_each = descent_work(landscape)
    ordinary = min(_ORDINARY_DESCENTS, int(min(allowance, _ORDINARY_WORK) / work_each))
    guesses = np.vstack([_rounded(space, leading_directions(instance, table)), planted])
    unpinned = np.vstack([guesses, _random_states(instance, _RANDOM_DESCENTS)])[: ordinary // 2]
    found = [descend(landscape, unpinned, np.zeros(len(unpinned), int), pool), guesses[len(unpinned) :]]

    pairs = _unexplored(extreme, planted)
    # A site's strongest partner may be a decoy, so each is also held by itself.
    alone = {site: Coupling(one.strength, (site,)) for one in pairs for site in one.sites}
    urgent = [*pairs, *alone.values(), *grown_groups(instance, table, pairs[: int(allowance / work_each)], threshold)]
    seeds = urgent + _unexplored(couplings[len(extreme) :], planted)
    count = max(ordinary - len(unpinned), min(len(urgent), int(allowance / work_each)))
    pinned = np.array([len(one.sites) for one in seeds[:count]], int)
    found.append(descend(landscape, _around(instance, seeds[:count]), pinned, pool))

    states = _canonical(instance, np.vstack([*found, planted, hunted.states]))
    landmarks = _with_moves(instance, states, extreme, threshold) if len(states) else _alone(instance, planted)
    left = len(_unexplored(urgent[count:], states))
    doubt = f"the budget is too small to follow up {left} extreme couplings, which could hide states" if left else ""
    work = table.work + hunted.work + work_each * (len(unpinned) + len(pinned))
    return replace(landmarks, doubt=landmarks.doubt or doubt or hunted.doubt, work=work)


def find_landmarks(instance: Instance, beta: float, allowance: float, pool: Pool, *, blind: bool = False) -> Landmarks:
    """What is known of an instance's deep states, after at most about twice `allowance` of work.

    The survey does not depend on any seed. If it is `blind`, it does not begin from the planted state.
    """
    starts = _planted(instance)[: 0 if blind else 1]
    if not can_hide_states(instance):
        return _alone(instance, starts)
    model = instance.model
    if not (isinstance(model, CustomModel) and model.needles):
        return _survey(instance, beta, allowance, pool, starts)
    if not listing.is_affordable(instance, allowance):
        return replace(_survey(instance, beta, allowance, pool, starts), doubt=_NEEDLE)
    found = _survey(instance, beta, allowance, pool, np.vstack([starts, listing.lowest_state(instance, pool)]))
    return replace(found, doubt="", work=found.work + enumeration_work(instance))
