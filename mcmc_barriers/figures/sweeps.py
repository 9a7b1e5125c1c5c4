"""A sweep's figure over its axes."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mcmc_barriers.figures import growth, layouts
from mcmc_barriers.results.records import Array

MOST_PANELS, _FEWEST_FOR_A_MAP = 6, 4
_MOST_TICKS = 7
_MARKERS = "osDvP"
_AXES = {"beta": "inverse temperature β", "bayes": "β over the Bayes β", "snr": "signal strength λ", "k_chain": "k′"}


def _spans_decades(values: Array, factor: float = 30) -> bool:
    finite = values[np.isfinite(values)] if values.dtype.kind in "if" else np.zeros(0)
    return bool(len(finite) and finite.min() > 0 and finite.max() > factor * finite.min())


def _label(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _place(data: Any, key: str, at: int) -> str:
    """A value on an axis, with those of the keys that go together with it."""
    return ", ".join(_label(data[one].values[at].item()) for one in _keys(data, key))


def _keys(data: Any, key: str) -> list[str]:
    return [key, *(one for one in data.coords if one != key and data[one].dims == (key,))]


def _axis_name(data: Any, key: str) -> str:
    return ", ".join(_AXES.get(one, one) for one in _keys(data, key))


def band(axes: Axes, x: Array, estimates: Any, colour: str, marker: str = "o", label: str | None = None) -> None:
    """Values with their intervals. An open triangle has no upper limit, and an arrow only a lower one."""
    value, low, high = np.asarray(estimates, float)
    axes.plot(x, value, color=colour, marker=marker if len(x) < 50 else "", markersize=4, lw=1.2, label=label)
    bounded = np.isfinite(low) & np.isfinite(high)
    axes.fill_between(x, low, high, where=bounded.tolist(), color=colour, alpha=0.2, lw=0)
    axes.vlines(x[bounded], low[bounded], high[bounded], color=colour, lw=0.8, alpha=0.6)
    limited = np.isinf(high) & np.isfinite(low) & (np.fmax(low, value) != 0)
    if (unbounded := limited & np.isfinite(value)).any():
        axes.plot(x[unbounded], value[unbounded], "^", color=colour, fillstyle="none", markersize=7)
        axes.plot([], [], "^", color="grey", fillstyle="none", label="no upper limit")
    censored = limited & np.isnan(value)
    layouts.mark_lower_limits(axes, x[censored], low[censored], colour)
    if (unknown := np.isnan(value) & ~limited & ~bounded).any():
        axes.plot(x[unknown], np.full(unknown.sum(), 0.03), "x", color=colour, transform=axes.get_xaxis_transform())
        axes.plot([], [], "x", color="grey", label="no value")


def _curves(axes: Axes, data: Any, name: str, label: str, along: str | None, family: str | None) -> None:
    data = data.sortby(along) if along else data.expand_dims("point").assign_coords(point=[""])
    x = data[along or "point"].values
    # An infinite value has no place on a scale, and followers need a label at each point.
    on_a_scale = x.dtype.kind in "if" and np.isfinite(x).all()
    listed = along and (not on_a_scale or len(_keys(data, along)) > 1)
    x = np.arange(len(x)) if along and not on_a_scale else x
    members = [data.isel({family: at}) for at in range(data.sizes[family])] if family else [data]
    styles = zip(itertools.cycle(layouts.PALETTE), itertools.cycle(_MARKERS))
    for at, (one, (colour, marker)) in enumerate(zip(members, styles, strict=False)):
        estimates = [one[name + end].values for end in ("", "_low", "_high")]
        legend = f"{_axis_name(data, family)} = {_place(data, family, at)}" if family else "with its 95% interval"
        band(axes, x, estimates, colour, marker, legend)
    axes.set(xlabel=along and _axis_name(data, along), ylabel=label)
    drawn = np.fmax(data[name].values, data[f"{name}_low"].values)
    if _spans_decades(drawn) or ("steps" in label and (drawn > 0).any()):
        axes.set_yscale("log")
    elif np.isnan(data[name].values).all() and not (drawn > 0).any():
        axes.set_yticks([])
    if _spans_decades(x):
        axes.set_xscale("log")
    if along and listed:
        places = range(0, len(x), -(-len(x) // _MOST_TICKS))
        axes.set_xticks(x[places], [_place(data, along, at) for at in places])
        axes.tick_params("x", which="minor", bottom=False, labelbottom=False)


def _cover(axes: Axes, tiles: Array, label: str, **look: Any) -> None:
    if tiles.any():
        corners = np.argwhere(tiles.T)[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]
        axes.add_collection(PolyCollection(list(corners), linewidths=0, label=label, **look))


def phase_diagram(axes: Axes, data: Any, name: str, label: str, along: str, up: str) -> None:
    """A tile for each point. Only a value is coloured: a lower limit can lie far under the truth."""
    data = data.sortby([along, up]).transpose(up, along)
    values, low, high = (data[name + end].values for end in ("", "_low", "_high"))
    shown = np.ma.masked_invalid(values)
    image = axes.pcolormesh(shown, cmap="cividis", norm=LogNorm() if _spans_decades(values) else None)
    axes.figure.colorbar(image, ax=axes, label=label, ticks=None if shown.count() else [])
    censored = np.isnan(values) & np.isfinite(low) & np.isinf(high)
    _cover(axes, censored, "censored: only a lower limit", facecolor="white", edgecolor=layouts.VERMILION, hatch="////")
    _cover(axes, ~np.isfinite(values) & ~censored, "no value", facecolor="white", edgecolor="0.6", hatch="..")
    if (unbounded := np.isfinite(values) & np.isinf(high)).any():
        rows, columns = np.nonzero(unbounded)
        axes.plot(columns + 0.5, rows + 0.5, "^", color="white", markeredgecolor="black", label="no upper limit")
    for axis, key in (axes.xaxis, along), (axes.yaxis, up):
        places = [int(at) for at in MaxNLocator(_MOST_TICKS, integer=True).tick_values(0, data.sizes[key] - 1)]
        places = [at for at in places if 0 <= at < data.sizes[key]]
        axis.set_ticks(np.array(places) + 0.5, [_place(data, key, at) for at in places])
        axis.set_label_text(_axis_name(data, key))


def draw(dataset: Any, name: str, label: str, title: str, curves: bool | None) -> Figure:
    """The two longest axes share a panel, and each value of any others gets a panel."""
    along, second, *rest = [*sorted(dataset[name].dims, key=lambda key: -dataset.sizes[key]), None, None]
    others = [key for key in rest if key]
    if curves is None:
        curves = second is None or dataset.sizes[second] < _FEWEST_FOR_A_MAP or dataset[second].dtype.kind not in "if"
    choices = list(itertools.product(*(dataset[key].values.tolist() for key in others)))

    def panel(choice: tuple[Any, ...]) -> Callable[[Axes], None]:
        def on(axes: Axes) -> None:
            data = dataset.sel(dict(zip(others, choice, strict=True)))
            (_curves if curves or second is None else phase_diagram)(axes, data, name, label, along, second)
            axes.set_title(
                ", ".join(f"{key} = {_label(value)}" for key, value in zip(others, choice, strict=True)), fontsize=8
            )

        return on

    return _panels(title, list(map(panel, choices[:MOST_PANELS])), len(choices))


def draw_growth(title: str, lines: list[tuple[str, growth.Growth]], count: int) -> Figure:
    """A panel for each of these lines, which are the first of `count`."""

    def panel(name: str, line: growth.Growth) -> Callable[[Axes], None]:
        def on(axes: Axes) -> None:
            growth.draw(axes, line)
            axes.set_title(name, fontsize=8, parse_math=False)

        return on

    return _panels(title, [panel(*line) for line in lines], count)


def _panels(title: str, panels: list[Callable[[Axes], None]], count: int) -> Figure:
    note = f"\n(the first {len(panels)} of {count} panels)" * (count > len(panels))
    return layouts.grid(title + note, *panels)
