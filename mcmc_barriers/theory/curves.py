"""A result that is a few named functions of one variable."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from mcmc_barriers import arguments
from mcmc_barriers.results import text
from mcmc_barriers.results.records import Array, Result, array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 10**5


def require_grid(name: str, values: ArrayLike, least: float, most: float) -> Array:
    return np.array(
        [arguments.real(name, value, least, most) for value in arguments.listed(name, values, 1, MOST_POINTS)]
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Curves(Result):
    """`curves[name]` gives one of them at each of `x`, and `values` is the first."""

    title: str
    x_label: str
    y_label: str
    names: tuple[str, ...]
    x: Array = array("point")
    rows: Array = array("curve", "point")

    @staticmethod
    def of(title: str, x_label: str, y_label: str, x: Array, curves: Mapping[str, ArrayLike]) -> "Curves":
        rows = np.array(list(curves.values()), float)
        return Curves(title=title, x_label=x_label, y_label=y_label, names=tuple(curves), x=x, rows=rows)

    def __getitem__(self, name: str) -> Array:
        return dict(zip(self.names, self.rows, strict=True))[name]  # type: ignore[no-any-return]

    @property
    def values(self) -> Array:
        return self[self.names[0]]

    def __str__(self) -> str:
        return text.sections(
            self.title, text.columns({self.x_label: self.x} | {name: self[name] for name in self.names})
        )

    def plot(self) -> "Figure":
        from mcmc_barriers.figures import hardness, layouts

        return layouts.grid(self.title, lambda axes: hardness.curves(axes, self))
