"""The time against the size of the problem, beside the bounds."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from mcmc_barriers.figures.layouts import BLUE, BOUND_STYLES, SKY, label_powers_of_ten, mark_lower_limits
from mcmc_barriers.results.records import Array

_LOG_10 = math.log(10)
_WIDE = 8
"""Sizes that span this factor get a logarithmic axis."""
_MOST_TICKS = 7


class Growth(NamedTuple):
    """Natural logarithms of steps at each size, and NaN where there is none.

    An estimate has three rows: its value, and the two ends of its interval.
    """

    sizes: Array
    medians: Array
    rare_means: Array
    least_medians: Mapping[str, Array]
    """By the name of each bound, where it covers the start."""


def log_steps(steps: Array) -> Array:
    """A time of zero is shown as one step."""
    return np.asarray(np.log(np.maximum(steps, 1)))


def _estimates(axes: Axes, sizes: Array, logs: Array, style: str, colour: str, label: str) -> None:
    value, low, high = logs / _LOG_10
    if (known := np.isfinite(value)).any():
        axes.plot(sizes, value, style, color=colour, markersize=4.5, lw=1.2, label=label, zorder=3)
        ends = np.where(np.isfinite([low, high]), [low, high], value)
        axes.vlines(sizes[known], *ends[:, known], color=colour, lw=1.2)
    if (unbounded := known & np.isinf(high)).any():
        marks = sizes[unbounded], value[unbounded]
        axes.plot(*marks, "^", color=colour, fillstyle="none", markersize=9, label="no upper limit")


def draw(axes: Axes, growth: Growth, size_name: str = "n") -> None:
    """Heights are powers of ten, since bounds and rare-event times can pass the range of a float."""
    order = np.argsort(growth.sizes, kind="stable")
    sizes, medians = growth.sizes[order], growth.medians[:, order]
    _estimates(axes, sizes, medians, "o-", BLUE, "measured median, 95% interval")
    _estimates(axes, sizes, growth.rare_means[:, order], "D", SKY, "rare-event mean, typical instance")
    censored = np.isnan(medians[0]) & np.isfinite(medians[1])
    mark_lower_limits(axes, sizes[censored], medians[1, censored] / _LOG_10, BLUE)
    for name, logs in growth.least_medians.items():
        if not (logs >= 0).any():
            continue
        colour, dashes = BOUND_STYLES[name]
        decades = np.where(logs[order] >= 0, logs[order] / _LOG_10, np.nan)
        axes.plot(sizes, decades, color=colour, ls=dashes, lw=1.5, marker=".", label=f"{name}: least median")
    if sizes[0] > 0 and sizes[-1] >= _WIDE * sizes[0]:
        axes.set_xscale("log")
        axes.minorticks_off()
        ticks = sizes[:: math.ceil(len(sizes) / _MOST_TICKS)]
        axes.set_xticks(ticks, [f"{size:,.7g}" for size in ticks])
    axes.set_ylim(0, max(axes.get_ylim()[1], 1) * 1.05)
    label_powers_of_ten(axes.yaxis)
    axes.set(xlabel=size_name, ylabel="steps to the target (proposals)")
