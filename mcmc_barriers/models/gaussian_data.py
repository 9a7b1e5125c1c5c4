"""The tensor Y of a Gaussian additive model."""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from chains import tuples
from chains.couplings import DrawnTensor, GivenTensor, symmetrise
from chains.landscapes.polynomial import Polynomial
from chains.randomness import derive_key
from chains.sources import look_up
from chains.space import Space
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.base import Content, Model
from mcmc_barriers.models.contents.arrays import finite_copy, read_only, shaped
from mcmc_barriers.models.seeds import Purpose, generator
from mcmc_barriers.results.records import Array

_ENTRIES_AT_ONCE = 2**20


def _unit(size: int, order: int) -> float:
    return float(size ** (-order / 2))


def drawn(model: Model, space: Space, seed: int, snr: float) -> Content:
    """Nothing large is stored until the data are asked for."""
    noise = DrawnTensor(space, model.order, derive_key(seed, Purpose.NOISE))

    def data() -> Array:
        shape, size = (model.n,) * model.order, model.n**model.order
        require_memory(4 * 8 * size, f"data, a tensor of shape {shape},", "chains do not need it")
        # H sees only the symmetric part of Z. Independent noise supplies the rest, so that the
        # entries of Y are independent, as the model says.
        values = generator(seed, Purpose.ASYMMETRY).standard_normal(shape)
        values -= symmetrise(values, np.add) / math.factorial(model.order)
        for first in range(0, size, _ENTRIES_AT_ONCE):
            places = np.arange(first, min(first + _ENTRIES_AT_ONCE, size))
            rows = tuples.sort_rows(np.stack(np.unravel_index(places, shape), axis=1).astype(np.int32))
            values.ravel()[places] += look_up(noise.source, rows << space.signed, 1 / noise.source.weights(rows))[0]
        strength = np.array(snr * _unit(model.planted_size, model.order))
        values += functools.reduce(np.multiply.outer, [space.planted.astype(float)] * model.order, strength)
        return read_only(values)

    signal = -snr * model.levels.overlaps[model.levels.of_matches]
    return Content(Polynomial(noise, _unit(space.slots, model.order), signal), data)


def observed(model: Model, space: Space, data: ArrayLike) -> Content:
    given = shaped("data", data, (model.n,) * model.order, model)
    require_memory(6 * 8 * given.size, f"working copies of data of shape {given.shape}")
    tensor, unit = GivenTensor(space, model.order, finite_copy("data", given)), _unit(space.slots, model.order)
    return Content(Polynomial(tensor, unit, -tensor.centre / unit), lambda: tensor.data)
