"""The result of `sweep`."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import xarray as xr

from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.files import replacing
from mcmc_barriers.results.records import PathName, Result
from mcmc_barriers.studies.sweeps import growth
from mcmc_barriers.studies.sweeps.measurements import LABELS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_FIGURES = 40, 3


def _cell(value: float, low: float, high: float) -> str:
    return "none" if math.isnan(value) and math.isnan(low) else str(Estimate(value, low, high))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sweep(Result):
    """`dataset` has each of `figures` over the `axes`, with its 95% interval in NAME_low and NAME_high.

    Where a figure has no value it is NaN, and `note` says why. `cells` names the files of each point's results.
    """

    title: str
    seed: int
    instances: int
    axes: tuple[str, ...]
    figures: tuple[str, ...]
    failed: int
    failures: tuple[str, ...]
    """The causes of the first few failed cells."""
    dataset: xr.Dataset

    def table(self) -> Any:
        """A pandas table with a row for each point."""
        frame = (self.dataset if self.axes else self.dataset.expand_dims("point")).to_dataframe(self.axes or None)
        return frame.reset_index(drop=not self.axes)

    def save_table(self, path: PathName, *, overwrite: bool = False) -> None:
        with replacing(path, overwrite) as temporary:
            self.table().to_csv(temporary, index=False)

    def __str__(self) -> str:
        frame, shown = self.table(), self.figures[:_MOST_FIGURES]
        keys = [*self.axes, *(str(key) for key in self.dataset.coords if key not in self.axes)]
        rows = [
            [
                *(f"{row[key]:.6g}" if isinstance(row[key], float) else str(row[key]) for key in keys),
                *(_cell(row[name], row[f"{name}_low"], row[f"{name}_high"]) for name in shown),
                row["note"],
            ]
            for row in frame.head(_MOST_ROWS).to_dict("records")
        ]
        units = f"{self.instances:,} instances" if self.instances > 1 else "the runs on one instance"
        notes = [
            f"The first {_MOST_ROWS} of {len(frame):,} points are shown." * (len(frame) > _MOST_ROWS),
            f"Intervals are 95%, over {units}. The seed is {self.seed}.",
            f"{self.failed:,} cells failed, and will be tried again on the next run:" * bool(self.failed),
        ]
        table = text.table([[*keys, *shown, "note"], *rows])
        return text.sections(text.notes([f"Sweep of {self.title}"]), table, text.notes([*notes, *self.failures]))

    def plot(self, figure: str | None = None, *, curves: bool | None = None, **fixed: Any) -> "Figure":
        """One of `figures`, by default the first: a curve with its band over one axis, or a phase diagram over two.

        Keywords fix other axes at a value. With `curves`, or with few values on one axis, each of those gets a curve.
        The figure "growth" is the time against n beside the bounds, and is the default where only n is left to vary.
        """
        from mcmc_barriers.figures import sweeps

        for key, value in fixed.items():
            if key not in self.axes or value not in self.dataset[key]:
                raise ValueError(f"the sweep has no axis {key} with the value {value!r}")
        title = ", ".join([self.title, *(f"{key} = {value}" for key, value in fixed.items())])
        dataset = self.dataset.sel(fixed)
        along = growth.size_axis(dataset)
        if along and (figure == growth.GROWTH or (figure is None and len(dataset.sizes) == 1)):
            return sweeps.draw_growth(title, *growth.lines(dataset, along, sweeps.MOST_PANELS))
        if (name := figure or next(iter(self.figures), None)) not in self.figures or not name:
            offered = [*self.figures, *[growth.GROWTH] * bool(along)]
            raise ValueError(f"figure must be one of {offered}, not {figure!r}")
        return sweeps.draw(dataset, name, LABELS.get(name, name.replace("_", " ")), title, curves)
