"""What the experiments' figures share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000"
MARKERS = "osD^vPX"


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, list[Axes]]:
    plt.rcParams.update({"font.size": 9, "axes.titlesize": 9, "legend.fontsize": 8, "legend.frameon": False})
    size = 3.7 * columns + 0.4, 3.1 * rows + 0.7
    figure, axes = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False, **options)
    return figure, list(axes.flat)


def plain_ticks(axis: Any, ticks: Sequence[float]) -> None:
    """For a logarithmic axis that spans little."""
    axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.minorticks_off()


def legend_below(figure: Figure, columns: int = 4) -> Figure:
    entries = {
        label: mark for axes in figure.axes for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
    return figure


def points(axes: Axes, x: Sequence[float], estimates: Sequence[Any], style: int, label: str, line: str = "-") -> None:
    """Estimates with their 95% intervals. An open triangle is a lower limit."""
    x, colour = np.asarray(x), COLOURS[style]
    value, low, high = np.array([[one.value, one.low, one.high] for one in estimates]).reshape(-1, 3).T
    axes.plot(x, value, marker=MARKERS[style], ls=line, color=colour, markersize=4, lw=1, label=label)
    axes.vlines(x, low, np.where(np.isinf(high), np.fmax(value, low), high), color=colour, lw=1)
    if (unbounded := np.isinf(high)).any():
        axes.plot(x[unbounded], np.fmax(value, low)[unbounded], "^", color=colour, fillstyle="none", markersize=7)
        axes.plot([], [], "^", color="grey", fillstyle="none", label="censored: no upper limit")
