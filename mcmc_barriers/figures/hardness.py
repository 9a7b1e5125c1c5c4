"""Panels for the hardness criteria and other curves from theory."""

import itertools
import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mcmc_barriers.figures.layouts import BLUE, PALETTE, VERMILION
from mcmc_barriers.results.records import Array

_DASHES = "-", "--", ":", "-."
_STRENGTHS = {"snr": "signal strength λ", "samples": "samples", "p": "density inside, p"}


def curves(axes: Axes, result: Any) -> None:
    for name, colour, dashes in zip(result.names, itertools.cycle(PALETTE), itertools.cycle(_DASHES)):
        axes.plot(result.x, result[name], color=colour, ls=dashes, label=name if len(result.names) > 1 else None)
    axes.set(xlabel=result.x_label, ylabel=result.y_label)


def _pair(axes: Axes, x: Array, fp: Array, ld: Array, marker: str) -> None:
    for values, name, colour, dashes in (fp, "FP", BLUE, "-"), (ld, "LD", VERMILION, "--"):
        if not np.isnan(values).all():
            axes.plot(x, np.where(np.isinf(values), np.nan, values), color=colour, ls=dashes, marker=marker, label=name)


def _degree_axis(axes: Axes, degrees: Array) -> None:
    axes.set(xlabel="degree D", xscale="log" if degrees[0] > 0 else "linear")


def _against_bound(axes: Axes, result: Any) -> None:
    axes.axhline(math.log(result.bound), color="0.5", lw=0.8, ls=":", label=f"bound, {result.bound:g}")
    axes.set_ylabel("log of the criterion")
    if max(map(abs, axes.get_ylim())) > 20:
        axes.set_yscale("symlog", linthresh=1)
        axes.autoscale()


def by_degree(axes: Axes, result: Any) -> None:
    _pair(axes, result.degrees, result.log_fp, result.log_ld, ".")
    _against_bound(axes, result)
    _degree_axis(axes, result.degrees)


def by_strength(axes: Axes, result: Any) -> None:
    _pair(axes, result.strengths, result.log_fp_by_strength, result.log_ld_by_strength, "")
    _against_bound(axes, result)
    axes.set(xlabel=f"{_STRENGTHS[result.strength]}, at D = {result.D:g}")


def thresholds(axes: Axes, result: Any) -> None:
    _pair(axes, result.degrees, result.fp_thresholds, result.ld_thresholds, ".")
    if np.isinf([result.fp_thresholds, result.ld_thresholds]).any():
        axes.set_title("no point: it never exceeds the bound", loc="right", fontsize=8)
    axes.set(ylabel=f"{_STRENGTHS[result.strength]} at the bound")
    _degree_axis(axes, result.degrees)


def deltas(axes: Axes, result: Any) -> None:
    axes.plot(result.degrees, result.deltas, "k.-")
    axes.set(ylabel="overlap threshold δ(D)")
    _degree_axis(axes, result.degrees)
