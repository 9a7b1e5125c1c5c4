"""Instances: a model with its data, drawn from a seed or given by the user."""

import functools
import hashlib
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chains import methods, tuples
from chains.couplings import DrawnTensor, GivenTensor, symmetrise
from chains.landscape import Landscape
from chains.randomness import derive_key
from chains.sources import look_up
from chains.space import Space
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.gaussian import Model
from mcmc_barriers.models.seeds import Purpose
from mcmc_barriers.results.records import Array

LARGEST_ENTRY = 1e100
_ENTRIES_AT_ONCE = 2**20


def _numbers(name: str, values: ArrayLike) -> Array:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: its rows differ in length") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be an array of real numbers, not {type(values).__name__} of {array.dtype}")
    return array


def require_states(model: Model, name: str, values: ArrayLike) -> Array:
    """One state, or an array with a state along its last axis, as int8."""
    states = _numbers(name, values)
    if states.shape[-1:] != (model.n,):
        raise ValueError(f"{name} must have length n = {model.n}, but its shape is {states.shape}")
    low = -1 if model.spins else 0
    if (outside := (states != 1) & (states != low)).any():
        raise ValueError(f"{name} is outside the state space: entries must be {low} or 1, not {states[outside][0]}")
    sizes = np.atleast_1d(np.count_nonzero(states, axis=-1))
    if (wrong := sizes != model.squared_norm).any():
        raise ValueError(
            f"{name} is outside the state space: it has {sizes[wrong][0]} ones, not k = {model.squared_norm}"
        )
    return states.astype(np.int8)


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


class Instance:
    """A model with data. `signal` is the planted state, or None where that is unknown."""

    model: Model
    landscape: Landscape
    has_signal = True

    @cached_property
    def signal(self) -> Array | None:
        return _read_only(self.landscape.space.planted.astype(np.int64)) if self.has_signal else None

    @property
    def data(self) -> Array:
        """Y, of shape (n,) * order."""
        raise NotImplementedError

    def require_signal(self, need: str) -> None:
        if not self.has_signal:
            raise ValueError(f"{need} needs the planted state: pass signal= to observe")

    def _on_states(self, function: Any, x: ArrayLike) -> Any:
        states = require_states(self.model, "x", x)
        values = function(self.landscape.space.compact(states.reshape(-1, self.model.n))).reshape(states.shape[:-1])
        return values if values.ndim else float(values)

    def energy(self, x: ArrayLike) -> Any:
        """H(x) = -<u(x), Y>, for one state or for each in an array."""
        require_memory(methods.terms_bytes(self.landscape.tensor), f"the terms of the energy of {self.model}")
        return self._on_states(self.landscape.energies, x)

    def overlap(self, x: ArrayLike) -> Any:
        """<u(x), u(signal)>, for one state or for each in an array."""
        self.require_signal("overlap")
        levels, space = self.model.levels, self.landscape.space
        return self._on_states(lambda states: levels.overlaps[levels.of_matches[space.matches(states)]], x)


def _unit(model: Model) -> float:
    return float(model.squared_norm ** (-model.order / 2))


class DrawnInstance(Instance):
    def __init__(self, model: Model, seed: int) -> None:
        self.model, self.seed = model, seed
        random = self._generator(Purpose.SIGNAL)
        if model.spins:
            planted = 2 * random.integers(2, size=model.n, dtype=np.int8) - 1
        else:
            planted = np.zeros(model.n, np.int8)
            planted[random.choice(model.n, model.squared_norm, replace=False)] = 1
        noise = DrawnTensor(Space(planted, model.spins), model.order, derive_key(seed, Purpose.NOISE))
        self.landscape = Landscape(noise, _unit(model), -model.snr * model.levels.overlaps[model.levels.of_matches])

    def __repr__(self) -> str:
        return f"{self.model}.draw(seed={self.seed})"

    def __reduce__(self) -> tuple[Any, ...]:
        return DrawnInstance, (self.model, self.seed)

    def _generator(self, purpose: Purpose) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(purpose,)))

    @cached_property
    def data(self) -> Array:
        model, source = self.model, self.landscape.tensor.source
        shape, size = (model.n,) * model.order, model.n**model.order
        require_memory(4 * 8 * size, f"data, a tensor of shape {shape},", "chains do not need it")
        # H sees only the symmetric part of Z. Independent noise supplies the rest, so that the
        # entries of Y are independent, as the model says.
        data = self._generator(Purpose.ASYMMETRY).standard_normal(shape)
        data -= symmetrise(data, np.add) / np.prod(range(1, model.order + 1))
        for first in range(0, size, _ENTRIES_AT_ONCE):
            places = np.arange(first, min(first + _ENTRIES_AT_ONCE, size))
            rows = tuples.sort_rows(np.stack(np.unravel_index(places, shape), axis=1).astype(np.int32))
            data.ravel()[places] += look_up(source, rows, 1 / source.weights(rows))[0]
        signal = self.landscape.space.planted.astype(float)
        data += functools.reduce(np.multiply.outer, [signal] * model.order, np.array(model.snr * _unit(model)))
        return _read_only(data)


class ObservedInstance(Instance):
    def __init__(self, model: Model, data: ArrayLike, signal: ArrayLike | None) -> None:
        given, shape = _numbers("data", data), (model.n,) * model.order
        if given.shape != shape:
            raise ValueError(f"data must have shape {shape} for {model}, not {given.shape}")
        require_memory(6 * 8 * given.size, f"working copies of data of shape {shape}")
        self.model, self._data = model, _read_only(np.array(given, np.float64, order="C"))
        if not (usable := np.abs(self._data) <= LARGEST_ENTRY).all():
            place = tuple(map(int, np.unravel_index(usable.argmin(), shape)))
            raise ValueError(
                f"data must be finite and at most {LARGEST_ENTRY:g} in size, but entry {place} is {given[place]}"
            )
        self.has_signal = signal is not None
        planted = require_states(model, "signal", np.arange(model.n) < model.squared_norm if signal is None else signal)
        if planted.ndim != 1:
            raise ValueError(f"signal must be one state, but its shape is {planted.shape}")
        tensor = GivenTensor(Space(planted, model.spins), model.order, self._data)
        self.landscape = Landscape(tensor, _unit(model), np.full(model.squared_norm + 1, -tensor.centre / _unit(model)))

    def __repr__(self) -> str:
        return f"{self.model}.observe(<data {self.digest[:12]}>)"

    def __reduce__(self) -> tuple[Any, ...]:
        return ObservedInstance, (self.model, self._data, self.signal)

    @property
    def data(self) -> Array:
        return self._data

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the data as float64 in C order, by which results record what they ran on."""
        return hashlib.sha256(self._data.data).hexdigest()
