"""The design X and the response y of a regression."""

import math
from typing import Any

import numpy as np

from chains.compiled import aligned_zeros
from chains.landscapes.regression import GRID, Regression, draw_columns
from chains.lanes import padded
from chains.randomness import GAUSSIAN_LIMIT, derive_key
from chains.space import Space
from mcmc_barriers.memory import require_memory
from mcmc_barriers.models.base import Content
from mcmc_barriers.models.contents.arrays import finite_copy, read_only, shaped
from mcmc_barriers.models.regression_parameters import SparseRegressionParameters
from mcmc_barriers.models.seeds import Purpose, generator
from mcmc_barriers.results.records import Array


def drawn(model: SparseRegressionParameters, space: Space, seed: int, null: bool) -> Content:
    samples = model.samples
    require_memory(2 * model.n * padded(samples), f"the design of {model}")
    columns = draw_columns(derive_key(seed, Purpose.NOISE), model.n, samples)
    noise = generator(seed, Purpose.RESPONSE).standard_normal(samples)
    if null:
        response = math.sqrt(model.k + model.sigma**2) * noise
    else:
        response = GRID * columns[space.planted_sites, :samples].sum(axis=0) + model.sigma * noise

    def data() -> tuple[Array, Array]:
        require_memory(8 * model.n * samples, f"X, of shape {samples, model.n},", "chains do not need it")
        return read_only(GRID * columns[:, :samples].T), read_only(response)

    landscape = Regression(space, columns, GAUSSIAN_LIMIT / GRID, response / GRID, (GRID / model.sigma) ** 2 / 2)
    return Content(landscape.fastest_form(), data)


def observed(model: SparseRegressionParameters, space: Space, data: Any) -> Content:
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise TypeError(f"data must be the pair (X, y) for {model}")
    design = shaped("X", data[0], (model.samples, model.n), model)
    response = finite_copy("y", shaped("y", data[1], (model.samples,), model))
    require_memory(18 * model.n * padded(model.samples), f"working copies of X of shape {design.shape}")
    design, columns = finite_copy("X", design), aligned_zeros((model.n, padded(model.samples)), np.float64)
    columns[:, : model.samples] = design.T
    landscape = Regression(space, columns, max(design.max(), -design.min()), response, model.sigma**-2 / 2)
    return Content(landscape.fastest_form(), lambda: (design, response))
