"""The look and arrangement of figures."""

import string
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mcmc_barriers.results.records import Array

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY)
BOUND_STYLES = {
    "FP bound": (PURPLE, ":"),
    "LD bound": (SKY, ":"),
    "symmetry bound": (VERMILION, "--"),
    "mass bound": (ORANGE, "-."),
    "flux bound": (GREEN, (0, (6, 1))),
    "uniform-start bound": (VERMILION, (0, (5, 1, 1, 1, 1, 1))),
    "proposal bound": ("0.45", (0, (1, 1))),
}

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.use_mathtext": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 8,
    "legend.frameon": False,
}


class _ShownOnce(Figure):
    """A notebook shows a cell's value, and then every open figure. So one that is a value closes itself."""

    def _repr_html_(self) -> Any:
        if "inline" in plt.get_backend():
            plt.close(self)
        return super()._repr_html_()


def label_powers_of_ten(axis: Axis) -> None:
    """For an axis whose positions are exponents."""
    axis.set_major_locator(MaxNLocator(6, integer=True))
    axis.set_major_formatter(FuncFormatter(lambda power, _: f"$10^{{{power:.0f}}}$"))


def mark_lower_limits(axes: Axes, x: Array, limits: Array, colour: str) -> None:
    """An arrow from each limit to the top of the panel. A mark at the limit alone would be read as the value."""
    if not len(x):
        return
    axes.plot(x, limits, "_", color=colour, markersize=8)
    arrow = {"arrowstyle": "-|>", "color": colour, "lw": 0.9, "alpha": 0.55, "shrinkA": 0, "shrinkB": 0}
    for place, limit in zip(x, limits, strict=True):
        axes.annotate("", (place, 1), (place, limit), axes.get_xaxis_transform(), "data", arrowprops=arrow)
    axes.plot([], [], color="grey", marker=r"$\uparrow$", ls="", markersize=8, label="censored: only a lower limit")


def grid(title: str, *panels: Callable[[Axes], object]) -> Figure:
    """A figure with one lettered panel for each drawing function, two to a row."""
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    size = (8.4 if columns > 1 else 5.6), 2.9 * rows + 1
    # A notebook's first figure turns on its display of figures, which leaving the context would undo.
    figure = plt.figure(figsize=size, layout="constrained", FigureClass=_ShownOnce)
    with plt.rc_context(_STYLE):
        cells = figure.subplots(rows, columns, squeeze=False)
        for letter, axes, draw in zip(string.ascii_lowercase, cells.flat, panels, strict=False):
            draw(axes)
            if len(panels) > 1:
                axes.annotate(f"({letter})", (0, 1), (-32, 8), "axes fraction", "offset points", fontweight="bold")
        for unused in cells.flat[len(panels) :]:
            unused.remove()
        # One legend under all the panels can hide no data.
        entries = {
            label: mark for axes in cells.flat for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        if entries:
            figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns + 1)
        figure.suptitle(title, fontsize=9, parse_math=False, wrap=True)
    return figure
