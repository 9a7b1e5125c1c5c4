"""Instances: a model with its data, drawn from a seed or given by the user."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from chains.landscapes.base import Landscape
from chains.space import Space
from mcmc_barriers import arguments
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.contents.arrays import numbers, read_only
from mcmc_barriers.models.contents.labelled import on_sites, signal_on_sites
from mcmc_barriers.models.fingerprints import fingerprint
from mcmc_barriers.models.seeds import Purpose, generator
from mcmc_barriers.results.records import Array

if TYPE_CHECKING:
    from mcmc_barriers.models.base import Content, Model

NEEDS_SIGNAL = "needs the planted state or a reference: signal= in observe, or --reference with --data"


def require_states(model: "Model", name: str, values: ArrayLike, size: int | None = None) -> Array:
    """One state, or an array with a state along its last axis, as int8. `size` is the chain's unless given."""
    states, size = numbers(name, values), size or model.squared_norm
    if states.shape[-1:] != (model.n,):
        raise ValueError(f"{name} must have length n = {model.n}, but its shape is {states.shape}")
    allowed = (-1, 1) if model.spins else (-1, 0, 1) if model.signed else (0, 1)
    if (outside := ~np.isin(states, allowed)).any():
        entries = " or ".join(map(str, allowed))
        raise ValueError(f"{name} is outside the state space: entries must be {entries}, not {states[outside][0]}")
    sizes = np.atleast_1d(np.count_nonzero(states, axis=-1))
    if (wrong := sizes != size).any():
        raise ValueError(f"{name} is outside the state space: it has {sizes[wrong][0]} members, not {size}")
    return states.astype(np.int8)


def _space(model: "Model", planted: Array) -> Space:
    return Space(planted, model.spins, model.squared_norm, model.signed)


class Instance:
    """A model with data. `signal` is the planted state, or None where there is none or it is unknown."""

    model: "Model"
    has_signal: bool
    names: tuple[str, ...] | None = None
    fingerprint: str
    """Of what its model's parameters and its seed or data leave open: a user's functions, and a reference state."""
    _content: "Content"

    @property
    def landscape(self) -> Landscape:
        return self._content.landscape

    @cached_property
    def signal(self) -> Array | None:
        return read_only(self.landscape.space.planted.astype(np.int64)) if self.has_signal else None

    @cached_property
    def data(self) -> Any:
        """Y, the pair (X, y), or an adjacency matrix."""
        return self._content.data()

    @property
    def data_arrays(self) -> tuple[Array, ...]:
        return tuple(map(np.asarray, self.data if isinstance(self.data, tuple) else [self.data]))

    def require_signal(self, need: str) -> None:
        if not self.has_signal:
            raise ValueError(f"{need} {NEEDS_SIGNAL}")

    def _on_states(self, function: Any, x: ArrayLike) -> Any:
        states = require_states(self.model, "x", on_sites(x, self.names))
        values = function(self.landscape.space.compact(states.reshape(-1, self.model.n))).reshape(states.shape[:-1])
        return values if values.ndim else float(values)

    def energy(self, x: ArrayLike) -> Any:
        """H(x), for one state or for each in an array."""
        require_memory(self.landscape.working_bytes, f"the terms of the energy of {self.model}")
        return self._on_states(self.landscape.energies, x)

    def overlap(self, x: ArrayLike) -> Any:
        """The overlap with the signal, for one state or for each in an array."""
        self.require_signal("overlap")
        levels, space = self.model.levels, self.landscape.space
        return self._on_states(lambda states: levels.overlaps[levels.of_matches[space.matches(states)]], x)


class DrawnInstance(Instance):
    def __init__(self, model: "Model", seed: int, null: bool) -> None:
        self.model, self.seed, self.has_signal = model, seed, not null
        random, planted = generator(seed, Purpose.SIGNAL), np.zeros(model.n, np.int8)
        sites = slice(None) if model.spins else random.choice(model.n, model.planted_size, replace=False)
        signs = 2 * random.integers(2, size=model.planted_size, dtype=np.int8) - 1
        planted[sites] = signs if model.spins or model.signed else 1
        self._content = model._drawn(_space(model, planted), seed, null)
        self.fingerprint = self._content.fingerprint

    def __repr__(self) -> str:
        return f"{self.model}.draw(seed={self.seed}{', null=True' * (not self.has_signal)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return DrawnInstance, (self.model, self.seed, not self.has_signal)


class ObservedInstance(Instance):
    def __init__(self, model: "Model", data: Any, signal: ArrayLike | None, names: Sequence[str] | None) -> None:
        self.model, self.has_signal, size = model, signal is not None, model.planted_size
        data, own_names = model._unlabelled(data)
        if names is not None:
            self.names = tuple(map(str, arguments.listed("names", names, model.n, model.n)))
        signal = signal_on_sites(signal, own_names, self.names)
        planted = require_states(model, "signal", np.arange(model.n) < size if signal is None else signal, size)
        if planted.ndim != 1:
            raise ValueError(f"signal must be one state, but its shape is {planted.shape}")
        self._content = model._observed(_space(model, planted), data)
        self.fingerprint = fingerprint(self._content.fingerprint, planted)
        self.names = self.names or own_names

    def __repr__(self) -> str:
        return f"{self.model}.observe(<data {self.digest[:12]}>)"

    def __reduce__(self) -> tuple[Any, ...]:
        return ObservedInstance, (self.model, self.data, self.signal, self.names)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the arrays of `data` in C order, by which results record what they ran on."""
        digest = hashlib.sha256()
        for array in self.data_arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
