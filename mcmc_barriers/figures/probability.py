"""Small hitting probabilities. Positions are powers of ten, since a chance can pass the range of a float."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mcmc_barriers.figures.layouts import BLUE, GREEN, VERMILION
from mcmc_barriers.figures.panels import STEPS
from mcmc_barriers.results.estimate import Estimate

_LOG_10 = math.log(10)


def _points(axes: Axes, logs: Any, colour: str, label: str) -> None:
    if len(logs.steps):
        axes.plot(logs.steps, logs.value / _LOG_10, ".", color=colour, markersize=4, label=label)
        axes.vlines(logs.steps, logs.low / _LOG_10, logs.high / _LOG_10, color=colour, alpha=0.35)


def curves(axes: Axes, means: Any, medians: Any, horizon: int) -> None:
    """Curves of log Pr(τ ≤ t), at the steps where they are reliable. On one instance `medians` is None."""
    name = "estimate" if medians is None else "mean over instances"
    _points(axes, means, BLUE, f"{name}, with a simultaneous 95% band")
    if medians is not None:
        _points(axes, medians, GREEN, "median instance, 95%")
    if not axes.lines:
        axes.set(yticks=[])
        axes.text(0.5, 0.5, "not reliable at any step", ha="center", color="0.35", transform=axes.transAxes)
    axes.set(xscale="log", xlim=(0.8, 1.25 * max(horizon, 10)), xlabel=STEPS, ylabel=r"log₁₀ Pr($\tau \leq t$)")


def by_instance(axes: Axes, each: Sequence[Estimate], median: Estimate, horizon: int) -> None:
    """Each instance's log chance with its interval, in ascending order, and their median."""
    known = sorted((one.value, one.low, one.high) for one in each if not math.isnan(one.value))
    value, low, high = np.reshape(known, (-1, 3)).T / _LOG_10
    axes.plot(value, ".", color="black", markersize=4)
    axes.vlines(np.arange(len(known)), low, high, color="black", alpha=0.35)
    if len(rest := np.arange(len(known), len(each))):
        heights = np.full(len(rest), 0.03)
        axes.plot(rest, heights, "x", color=VERMILION, transform=axes.get_xaxis_transform(), label="not reliable")
    if not math.isnan(median.value):
        axes.axhline(median.value / _LOG_10, color=GREEN)
        axes.axhspan(median.low / _LOG_10, median.high / _LOG_10, color=GREEN, alpha=0.15, lw=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="instances, in order", ylabel=rf"log₁₀ Pr($\tau \leq$ {horizon:,})", xlim=(-0.5, len(each) - 0.5))
