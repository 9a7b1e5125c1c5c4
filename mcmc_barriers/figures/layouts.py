"""The look and arrangement of figures."""

import string
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY)
PANEL_INCHES = 3.6

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 8,
    "legend.frameon": False,
}


def one_row(title: str, *panels: Callable[[Axes], object]) -> Figure:
    """A figure with one lettered panel for each drawing function."""
    with plt.rc_context(_STYLE):
        size = max(PANEL_INCHES * len(panels), 5.6), PANEL_INCHES + 0.2
        figure, grid = plt.subplots(1, len(panels), figsize=size, layout="constrained", squeeze=False)
        for letter, axes, draw in zip(string.ascii_lowercase, grid[0], panels, strict=False):
            draw(axes)
            if len(panels) > 1:
                axes.annotate(f"({letter})", (0, 1), (-32, 14), "axes fraction", "offset points", fontweight="bold")
        # One legend under all the panels can hide no data.
        entries = {
            label: mark for axes in grid[0] for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        if entries:
            figure.legend(
                entries.values(), entries, loc="outside lower center", ncols=len(panels) + 1 + len(panels) // 3
            )
        figure.suptitle(title, fontsize=9, parse_math=False, wrap=True)
    return figure
