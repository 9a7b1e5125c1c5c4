"""The data and the functions of a custom model, and the checks that those agree with each other."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numba.core.errors import NumbaError

from chains.landscapes.custom import Custom
from chains.randomness import derive_key
from chains.space import Space
from mcmc_barriers.models.base import Content
from mcmc_barriers.models.contents.arrays import numbers, read_only
from mcmc_barriers.models.fingerprints import fingerprint
from mcmc_barriers.models.seeds import Purpose, generator
from mcmc_barriers.results.records import Array

if TYPE_CHECKING:
    from mcmc_barriers.models.custom import CustomModel

CHECKED_MOVES = 64
_TOLERANCE = 1e-9


def example_states(space: Space, count: int, seed: int) -> Array:
    """Uniform states at all numbers of matches."""
    return space.draw(derive_key(seed), np.linspace(space.least_shared, space.most_shared, count).round().astype(int))


def _moved(space: Space, states: Array, random: np.random.Generator) -> tuple[Array, list[tuple[int, ...]]]:
    """Each state after a uniform move, and the arguments that name that move."""
    after = states.copy()
    moves: list[tuple[int, ...]] = []
    for state in after:
        slot = int(random.integers(space.slots))
        while not space.spins and (site := int(random.integers(space.n))) in state:
            pass
        moves.append((slot,) if space.spins else (int(state[slot]), site))
        state[slot] = -state[slot] if space.spins else site
    return after, moves


def _at_the_ends(space: Space, example: Array) -> list[tuple[Array, tuple[int, ...]]]:
    """States and moves that touch the first site and the last."""
    last, first = space.n - 1, np.arange(space.slots, dtype=example.dtype)
    return [(example, (0,)), (example, (last,))] if space.spins else [(first, (0, last)), (last - first, (last, 0))]


def check(model: "CustomModel", landscape: Custom, states: Array) -> float:
    """Raise unless the functions are consistent at these states. Give the largest error of `change`."""
    space, random = landscape.space, np.random.default_rng(0)
    (after, moves), energies = _moved(space, states, random), landscape.energies(states)
    tolerance = _TOLERANCE * np.abs(energies).max()
    twins = -states if model.levels.mirrored else states if space.spins else random.permuted(states, axis=1)
    if np.abs(landscape.energies(twins) - energies).max() > tolerance:
        kept = "under x → -x, as order=2 says" if space.spins else "when the members come in another order"
        raise ValueError(f"energy must give the same value each time, and {kept}; compute it in float64")
    if model.change is None:
        return 0.0
    true, claimed = landscape.energies(after) - energies, landscape.changes(states, moves)
    if not (errors := np.abs(claimed - true)).max() <= tolerance:
        at = int(errors.argmax())
        raise ValueError(
            f"change disagrees with energy: for the move {moves[at]} from the state {states[at]}, "
            f"it gives {claimed[at]:.10g}, and the energies differ by {true[at]:.10g}"
        )
    return float(errors.max())


def observed(model: "CustomModel", space: Space, data: Any) -> Content:
    if isinstance(model.energy, str) or isinstance(model.change, str):
        raise ValueError("this model was loaded from a file, which holds only the names of its functions")
    parts = data if isinstance(data, tuple) else (data,)
    arrays = tuple(read_only(np.array(numbers("data", part), order="C", ndmin=1)) for part in parts)
    states = example_states(space, CHECKED_MOVES, 0)
    # Compiled code checks no index, so the first calls are in plain Python, with its ordinary errors.
    for state, move in _at_the_ends(space, states[0]):
        for function, extra in (model.energy, ()), (model.change, move):
            if function:
                getattr(function, "py_func", function)(read_only(state), *extra, *arrays)
    code = fingerprint(model.energy, model.change)
    try:
        landscape = Custom(space, model.energy, model.change, code, arrays, states, model.cost)
    except NumbaError as error:
        raise TypeError(f"Numba cannot compile energy or change to return a number: {error}") from error
    check(model, landscape, states)
    # Single precision hides most of the differences in rounding between processors.
    with np.errstate(over="ignore"):
        outcome = tuple(part.astype(np.float32) for part in (landscape.values(states), *arrays))
    return Content(landscape, lambda: arrays if isinstance(data, tuple) else arrays[0], fingerprint(code, outcome))


def drawn(model: "CustomModel", space: Space, seed: int, null: bool) -> Content:
    if not callable(model.simulate):
        raise ValueError("to be drawn, a custom model needs simulate=; otherwise give its data to observe")
    signal = None if null else space.planted.astype(np.int64)
    return observed(model, space, model.simulate(generator(seed, Purpose.NOISE), signal))
