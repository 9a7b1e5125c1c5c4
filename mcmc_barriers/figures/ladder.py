"""Every rung from the theorem to the truth, on one axis of steps."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mcmc_barriers.figures.layouts import BLUE, BOUND_STYLES, VERMILION, label_powers_of_ten

_LOG_10 = math.log(10)


def _decades(steps: float) -> float:
    return math.log10(max(steps, 1))


def draw(axes: Axes, report: Any, inapplicable: Collection[str]) -> None:
    """Positions are powers of ten, since bounds can pass the range of a float.

    A bound with one of the verdicts `inapplicable` does not limit these runs, so it gets no bar.
    """
    bounds = {bound.name: bound for bound in report.bounds if report.verdicts[bound.name] not in inapplicable}
    names = [*report.verdicts, *["annealed estimate"] * report.from_well, *report.times]
    annealed = report.theory.log_annealed_time / _LOG_10 if report.from_well else math.nan
    finite = [
        _decades(side)
        for time in report.times.values()
        for side in (time.low, time.value, time.high)
        if math.isfinite(side)
    ]
    right = (
        1.12 * max(1, np.nan_to_num(annealed), *finite, *(bound.log_median / _LOG_10 for bound in bounds.values()))
        + 0.2
    )

    def note(row: int, words: str) -> None:
        axes.text(0.02 * right, row, words, va="center", fontsize=8, color="0.35")

    for row, name in enumerate(names):
        if name in report.verdicts:
            if name not in bounds or bounds[name].log_median < 0:
                note(row, report.verdicts[name] if name not in bounds else "no limit on the median")
                continue
            axes.barh(row, bounds[name].log_median / _LOG_10, 0.45, color=BOUND_STYLES[name][0])
            if bounds[name].log_median / _LOG_10 < 0.015 * right:
                note(row, bounds[name].claim)
        elif name == "annealed estimate" and math.isnan(annealed):
            note(row, "does not apply")
        elif name == "annealed estimate":
            axes.plot(annealed, row, "D", color="black", markerfacecolor="white", markersize=5)
        elif (time := report.times[name]).low == 0 and math.isnan(time.value):
            note(row, "unknown")
        else:
            estimated = name == "profile estimate"
            colour = "black" if estimated else BLUE
            axes.plot(
                [_decades(time.low), min(_decades(time.high), 0.98 * right)], [row, row], "|-", color=colour, lw=1.2
            )
            if math.isinf(time.high):
                axes.plot(0.98 * right, row, ">", color=colour, markersize=5)
            if not math.isnan(time.value):
                axes.plot(
                    _decades(time.value),
                    row,
                    "D" if estimated else "o",
                    color=colour,
                    markerfacecolor="white" if estimated else colour,
                    markersize=4,
                    zorder=1,
                )
    axes.set_yticks(range(len(names)), names)
    axes.set(
        xlim=(0, right), ylim=(len(names) - 0.5, -0.5), xlabel="steps (bars: least median;\ndiamonds: estimated mean)"
    )
    label_powers_of_ten(axes.xaxis)
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)


def by_instance(axes: Axes, rare: Any) -> None:
    """Each instance's mean time, with two standard errors."""
    places, unknown = np.arange(len(rare.log_means)), np.isnan(rare.log_means)
    axes.errorbar(
        places,
        rare.log_means / _LOG_10,
        2 * rare.stderrs / _LOG_10,
        fmt="o",
        color=BLUE,
        capsize=3,
        label="± 2 standard errors",
    )
    if unknown.any():
        axes.plot(
            places[unknown],
            0.03 + 0 * places[unknown],
            "x",
            color=VERMILION,
            transform=axes.get_xaxis_transform(),
            label="not reliable",
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="instance", ylabel="log₁₀ of the mean time in steps", xlim=(-0.5, len(places) - 0.5))
