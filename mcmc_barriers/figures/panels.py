"""Single panels, each drawn on the axes that it is given."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import log_softmax

from mcmc_barriers.figures.layouts import BLUE, BOUND_STYLES, GREEN, ORANGE, PALETTE, SKY, VERMILION
from mcmc_barriers.results.records import Array

STEPS = "steps $t$ (proposals)"
OVERLAP = "overlap $s$"
HIT_BY = r"Pr($\tau \leq t$)"
_TARGET: dict[str, Any] = {
    "facecolor": "none",
    "edgecolor": GREEN,
    "alpha": 0.6,
    "hatch": "///",
    "lw": 0,
    "label": "target",
}
_MOST_LINES, _MOST_POINTS, _MOST_MARKERS = 24, 2000, 60
_LEAST_SHOWN = 1e-12


def _spread(count: int, most: int = _MOST_POINTS) -> Array:
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))


def curve(axes: Axes, levels: Any, values: Array | None, label: str) -> None:
    """A function of the level, if there is one. Levels are evenly spaced, and the top axis gives their overlaps."""
    shown = _spread(len(levels.levels))
    marker = "o" if len(shown) <= _MOST_MARKERS else ""
    if values is not None and not np.isnan(values).all():
        axes.plot(levels.levels[shown], values[shown], color="black", marker=marker, markersize=3)
    axes.set(xlabel="level ℓ", ylabel=label)
    ticks = MaxNLocator(5, integer=True).tick_values(levels.levels[0], levels.levels[-1])
    ticks = [tick for tick in ticks if levels.levels[0] <= tick <= levels.levels[-1]]
    axes.set_xticks(ticks)
    top = axes.secondary_xaxis("top")
    top.set_xticks(ticks, [f"{overlap:.2g}" for overlap in np.interp(ticks, levels.levels, levels.overlaps)])
    top.set_xlabel(OVERLAP)


def potential(
    axes: Axes, model: Any, values: Array | None, well: range | None = None, first: int | None = None
) -> None:
    """With the levels of a well, and a target from level `first` on, if those are given."""
    curve(axes, model.levels, values, "annealed potential $f$ (nats)")
    levels = model.levels.levels
    half = (levels[1] - levels[0]) / 2 if len(levels) > 1 else 0.5
    if values is None:
        axes.set_title("no annealed potential here", loc="right", fontsize=8)
        axes.set_xlim(levels[0] - half, levels[-1] + half)
    if well:
        axes.axvspan(levels[well[0]] - half, levels[well[-1]] + half, color=ORANGE, alpha=0.2, lw=0, label="well")
    if first is not None:
        axes.axvspan(levels[first] - half, levels[-1] + half, **_TARGET)


def against_annealed(
    axes: Axes, model: Any, annealed: Array | None, values: Array, errors: Array | None, name: str, label: str
) -> None:
    curve(axes, model.levels, annealed, label)
    _beside(axes, model, values, errors, name)


def beside_potential(axes: Axes, theory: Any, log_probs: Array, errors: Array, name: str) -> None:
    """Add a profile to the annealed potential, shifted to give the well the same mass."""
    well = theory.model.levels.within(theory.well)
    shift = np.logaddexp.reduce(theory.potential.values[well]) if theory.potential else 0.0
    shift -= np.logaddexp.reduce(log_probs[well])
    # The profile stops where the bounds no longer need it.
    covered = slice(np.flatnonzero(~np.isnan(log_probs))[-1] + 1)
    _beside(axes, theory.model, log_probs[covered] + shift, errors[covered] if errors[covered].any() else None, name)
    axes.set_ylabel("potential (nats)")


def _beside(axes: Axes, model: Any, values: Array, errors: Array | None, name: str) -> None:
    for line in axes.lines:
        line.set(label="annealed", linestyle="--", marker="", linewidth=1, zorder=3)
    levels, marker = model.levels.levels[: len(values)], "o" if len(values) <= _MOST_MARKERS else ""
    axes.plot(levels, values, color=SKY, marker=marker, markersize=3, label=name)
    if errors is not None:
        axes.fill_between(
            levels, values - 2 * errors, values + 2 * errors, color=SKY, alpha=0.3, lw=0, label="± 2 standard errors"
        )
    if (unknown := np.isnan(values)).any():
        axes.plot(
            levels[unknown],
            np.full(unknown.sum(), 0.03),
            "x",
            color=VERMILION,
            transform=axes.get_xaxis_transform(),
            label="unknown",
        )


def profile(axes: Axes, model: Any, beta: float, log_probs: Array, errors: Array | None, name: str) -> None:
    annealed = None if (tilt := model.log_tilt(beta)) is None else log_softmax(model.levels.log_probs + tilt)
    against_annealed(axes, model, annealed, log_probs, errors, name, "log ν(ℓ) (nats)")


def trace(axes: Axes, variable: Any) -> None:
    steps = variable["step"].values
    lines = np.atleast_3d(variable.values).transpose(0, 2, 1).reshape(-1, len(steps))
    shown = _spread(len(steps), 10 * _MOST_POINTS)
    for line, colour in zip(lines[:_MOST_LINES], itertools.cycle(PALETTE)):
        axes.plot(steps[shown], line[shown], color=colour, lw=0.7, alpha=0.8, marker="." if len(steps) < 10 else "")
    if len(lines) > _MOST_LINES:
        axes.set_title(f"first {_MOST_LINES} of {len(lines):,} chains", loc="right", fontsize=8)
    uneven = len(steps) > 2 and np.ptp(np.diff(steps)) > 0
    axes.set(
        xlabel=STEPS,
        ylabel=OVERLAP if variable.name == "overlap" else "energy $H$",
        xscale="log" if uneven else "linear",
    )


def paths(axes: Axes, measured: Any) -> None:
    """The first few runs, each ending in a dot where it hit or an arrow where it was censored."""
    levels = measured.subject.model.levels
    goal = None if measured.target is None else levels.overlaps[levels.first_reaching(measured.target)]
    for overlaps, end, hit, colour in zip(
        measured.path_overlaps, measured.path_ends, measured.path_hit, PALETTE, strict=False
    ):
        seen = np.isfinite(overlaps)
        last = goal if hit and goal is not None and end else overlaps[seen][-1]
        steps = np.maximum(np.append(measured.path_steps[seen], end), 1)
        axes.plot(steps, np.append(overlaps[seen], last), color=colour, lw=0.8, alpha=0.85, drawstyle="steps-post")
        axes.plot(steps[-1], last, "o" if hit else ">", color=colour, markersize=5)
    if goal is not None:
        axes.axhspan(goal, goal + 0.08 * abs(goal) + 1e-3, **_TARGET)
    if well := measured.start.well:
        inside = levels.overlaps[levels.within(well.max_overlap)]
        axes.axhspan(inside[0], inside[-1], facecolor=ORANGE, edgecolor=ORANGE, alpha=0.2, label="well")
    for marker, label, present in ("o", "hit", measured.path_hit), (">", "censored", ~measured.path_hit):
        if present.any():
            axes.plot([], [], marker, color="grey", markersize=5, label=label)
    axes.set(xscale="log", xlabel=STEPS, ylabel=f"{OVERLAP} of the first {len(measured.path_ends)} runs")


def _band(axes: Axes, measured: Any, law: Any) -> None:
    """A measured step function, and the region where censoring hides it."""
    steps, value, low, high = (np.append(column, column[-1]) for column in law)
    steps = np.maximum(steps, 1).astype(float)
    censored = measured.censored.any()
    steps[-1] *= 1 if censored else 1.5
    label = "measured" if measured.start.equilibrated else "measured, start not equilibrated"
    axes.step(steps, value, where="post", color=BLUE, lw=1.4, label=label)
    axes.fill_between(
        steps,
        low,
        high,
        step="post",
        color=BLUE,
        alpha=0.2,
        lw=0,
        label="simultaneous 95% band",
        rasterized=len(steps) > _MOST_POINTS,
    )
    if censored:
        share = f"censored ({measured.censored.sum():,} of {measured.censored.size:,} runs)"
        axes.axvspan(steps[-1], steps[-1] * 3, facecolor="none", edgecolor="0.6", hatch="\\\\\\", lw=0, label=share)
    axes.set(xscale="log", xlabel=STEPS, xlim=(1, steps[-1] * (3 if censored else 1)))


def survival(axes: Axes, measured: Any) -> None:
    _band(axes, measured, measured.survival())
    axes.set(ylabel=r"Pr($\tau > t$)", ylim=(-0.02, 1.02))


def _bound(axes: Axes, bound: Any, label: str, last: float) -> Array:
    steps = np.geomspace(1, last, 300)
    values, (colour, dashes) = bound.cdf(steps), BOUND_STYLES[bound.name]
    axes.plot(steps, values, color=colour, ls=dashes, lw=1.6, label=label)
    return np.asarray(values)


def _split_chances(axes: Axes, probability: Any) -> float:
    """Draw what splitting found, and return the least chance that it reached."""
    curves = [(probability.cdf_curve(), "-", "by splitting, with its band")]
    if probability.subject.averaged:
        curves.append((probability.typical_curve(), "--", "by splitting, median instance"))
    lowest = 1.0
    for (steps, value, low, high), dashes, label in curves:
        if (value > 0).any():
            axes.plot(steps, value, color="black", ls=dashes, marker=".", markersize=2, lw=1, label=label)
            axes.fill_between(steps, low, high, color="black", alpha=0.12, lw=0)
            lowest = min(lowest, value[value > 0].min())
    axes.set_xlim(right=max(axes.get_xlim()[1], probability.steps))
    return lowest


def against_bounds(axes: Axes, measured: Any, judged: Sequence[tuple[Any, str]], probability: Any = None) -> None:
    law = measured.cdf_curve()
    _band(axes, measured, law)
    lowest = 0.3 / measured.steps.size
    if probability:
        lowest = min(lowest, _split_chances(axes, probability) / 3)
    for bound, label in judged:
        if last := _bound(axes, bound, label, axes.get_xlim()[1])[-1]:
            lowest = min(lowest, last / 10)
    axes.set(ylabel=HIT_BY, ylim=(max(lowest, 1e-300), 1.5))
    axes.set_yscale("log", nonpositive="clip")
    if not law.value.any():
        axes.set_title("no run hit", loc="right", fontsize=8)


def bounds_alone(axes: Axes, bounds: Sequence[Any], start: str = "") -> None:
    log_last = float(np.clip(max(bound.log_median for bound in bounds) + math.log(30), math.log(100), 400))
    curves = [_bound(axes, bound, f"{bound.name}: {bound.status}", math.exp(log_last)) for bound in bounds]
    # The proposal bound falls to zero at short times, and would leave no room for the others.
    lowest = min((values[0] for values in curves if values[0] > _LEAST_SHOWN), default=_LEAST_SHOWN)
    axes.set(xscale="log", xlabel=STEPS, ylabel=f"upper bound on {HIT_BY}", ylim=(min(lowest / 3, 0.01), 1.5))
    axes.set_yscale("log", nonpositive="clip")
    axes.set_title(start, loc="right", fontsize=8)
