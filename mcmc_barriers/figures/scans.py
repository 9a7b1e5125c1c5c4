"""Panels for scans over temperature and size."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mcmc_barriers.figures.layouts import BLUE, BOUND_STYLES, GREEN, ORANGE, SKY, mark_lower_limits
from mcmc_barriers.results.records import Array

_BETA = "inverse temperature β"


def _estimates(
    axes: Axes, x: Array, estimates: Sequence[Any], style: str, colour: str, label: str | None = None
) -> None:
    """Points with their intervals. An open triangle has no upper limit, and an arrow only a lower one."""
    value, low, high = np.array([[one.value, one.low, one.high] for one in estimates]).T
    axes.plot(x, value, style, color=colour, markersize=4, lw=1, label=label)
    axes.vlines(x, low, np.where(np.isinf(high), np.fmax(value, low), high), color=colour, lw=1.2)
    if (unbounded := np.isinf(high) & np.isfinite(value)).any():
        axes.plot(
            x[unbounded], value[unbounded], "^", color=colour, markersize=7, fillstyle="none", label="no upper limit"
        )
    censored = np.isinf(high) & np.isnan(value)
    mark_lower_limits(axes, x[censored], np.maximum(low[censored], 1), colour)


def times(axes: Axes, scan: Any) -> None:
    _estimates(axes, scan.betas, scan.medians, "o-", BLUE, "measured median, 95% interval")
    theories = [point.theory for point in scan.points]
    axes.plot(
        scan.betas,
        np.exp(np.minimum([one.log_annealed_time for one in theories], 600)),
        "k--",
        lw=1,
        label="annealed estimate",
    )
    uniform = scan.points[0].measured.start.description == "uniform" and theories[0].from_uniform
    start = "from a uniform start" if uniform else "from the well"
    for found in zip(*(one.from_uniform if uniform else one.from_well for one in theories), strict=True):
        if not found[0].covered:
            continue
        logs, (colour, dashes) = np.array([bound.log_median for bound in found]), BOUND_STYLES[found[0].name]
        label = f"{found[0].name}, {start}" + ": vacuous" * all(bound.vacuous for bound in found)
        axes.plot(
            scan.betas,
            np.where(logs >= 0, np.exp(np.minimum(logs, 600)), np.nan),
            color=colour,
            ls=dashes,
            marker="_",
            label=label,
        )
    if not math.isnan((fastest := scan.fastest).value):
        axes.axvspan(
            max(fastest.low, scan.betas[0]),
            min(fastest.high, scan.betas[-1]),
            color=GREEN,
            alpha=0.12,
            lw=0,
            label="fastest β, 95% interval",
        )
    axes.set(xlabel=_BETA, ylabel="steps (proposals)", yscale="log")


def barriers(axes: Axes, scan: Any) -> None:
    axes.plot(scan.betas, [point.theory.barrier for point in scan.points], "k.--", lw=1)
    axes.set(xlabel=_BETA, ylabel="annealed barrier (nats)")


def acceptance(axes: Axes, scan: Any) -> None:
    _estimates(axes, scan.betas, [point.acceptance for point in scan.points], "o-", SKY)
    axes.set(xlabel=_BETA, ylabel="acceptance from a uniform start", yscale="log")


def overlaps(axes: Axes, scan: Any) -> None:
    _estimates(
        axes, scan.betas, [point.overlap_from_uniform for point in scan.points], "o-", SKY, "from a uniform start"
    )
    _estimates(
        axes, scan.betas, [point.overlap_from_planted for point in scan.points], "s-", ORANGE, "from the planted state"
    )
    axes.set(xlabel=_BETA, ylabel=f"late overlap in {scan.trace_steps:,} steps")


def sizes(axes: Axes, scan: Any, rare_means: Array) -> None:
    """`rare_means` has rows for the log of each model's rare-event mean and for its limits, with NaN for none."""
    _estimates(axes, scan.barriers, [one.median() for one in scan.measured], "o", BLUE, "measured median, 95% interval")
    if (known := np.isfinite(rare_means[0])).any():
        ends = np.where(np.isfinite(rare_means), rare_means, rare_means[0])
        value, low, high = np.exp(np.minimum(ends[:, known], 600))
        axes.plot(scan.barriers[known], value, "D", color=SKY, markersize=4.5, zorder=3)
        axes.vlines(scan.barriers[known], low, high, color=SKY, lw=1.2)
    if not math.isnan(scan.slope.value):
        ends = np.array(scan.fitted_range)
        axes.plot(
            ends,
            np.exp(np.minimum(scan.intercept.value + scan.slope.value * ends, 600)),
            "k--",
            lw=1,
            label=f"exp(E log τ), slope {scan.slope}",
        )
    axes.set(xlabel="annealed barrier (nats)", ylabel="steps (proposals)", yscale="log")
