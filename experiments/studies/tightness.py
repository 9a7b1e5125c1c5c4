"""How tight is each bound? The ladder against n, on one instance of each size."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import mcmc_barriers as mb
from studies.style import COLOURS, legend_below, panels, plain_ticks, points

FAMILIES = {
    "Sparse PCA, λ = k, β = 2": [
        (mb.SparsePCA(n, k, k), 2.0) for n, k in ((16, 4), (64, 8), (256, 12), (1024, 16), (4096, 20), (16384, 26))
    ],
    "Rademacher, order 2, λ = β = 0.3 √n": [
        (mb.RademacherTensor(n, 0.3 * n**0.5, 2), 0.3 * n**0.5) for n in (12, 24, 48, 96, 192, 300)
    ],
    "Sparse support, λ = k / 2, β = 2": [
        (mb.SparseSupport(n, k, k / 2), 2.0)
        for n, k in ((16, 4), (64, 8), (256, 16), (1024, 24), (4096, 32), (16384, 44))
    ],
}
BOUNDS = {
    "FP bound": (4, ":"),
    "symmetry bound": (1, "--"),
    "mass bound": (3, "-."),
    "flux bound": (2, "-"),
    "proposal bound": (5, ":"),
}
DECADE = math.log(10)


def truth(report: Any) -> Any:
    """The mean time in powers of ten, by the surest method that gave one."""
    time = next(
        report.times[name] for name in ("exact mean", "rare-event mean", "measured mean") if name in report.times
    )
    return mb.Estimate(*np.log10([time.value, time.low, time.high]))


def run(quick: bool, folder: Path) -> Figure:
    figure, axes = panels(2, 3, sharey="row", sharex="col")
    for panel, gaps, (title, family) in zip(axes[:3], axes[3:], FAMILIES.items(), strict=True):
        reports, sizes = [], [model.n for model, _ in family[: 2 if quick else None]]
        for model, beta in family[: len(sizes)]:
            options = {
                "target": 0.5,
                "start": "well",
                "budget": 1e9 if quick else 1.2e11,
                "max_steps": 10**6,
                "seed": 0,
            }
            reports.append(report := mb.compare(model.draw(0), mb.Metropolis(beta), **options))
            medians = {bound.name: round(bound.log_median / DECADE, 1) for bound in report.bounds}
            print(model, "log10 mean", truth(report), "least log10 medians", medians, flush=True)
        means = list(map(truth, reports))
        lines = {"annealed estimate of the mean": ([one.theory.log_annealed_time for one in reports], 6, "-")}
        for name, style in BOUNDS.items():
            logs = [{one.name: one.log_median for one in report.bounds}.get(name, np.nan) for report in reports]
            lines[f"{name}: least median"] = np.maximum(logs, 0), *style
        for label, (logs, colour, dashes) in lines.items():
            decades, look = np.divide(logs, DECADE), {"ls": dashes, "color": COLOURS[colour], "lw": 1.2}
            panel.plot(sizes, decades, label=label, **look)
            if not label.startswith(("FP", "proposal")):
                gaps.plot(sizes, [mean.value for mean in means] - decades, marker=".", **look)
        points(panel, sizes, means, 0, "mean time: exact, simulated or rare-event", "")
        gaps.fill_between(sizes, *np.transpose([(one.low - one.value, one.high - one.value) for one in means]), lw=0.5)
        panel.set(title=title, xscale="log")
        gaps.set(xlabel="n")
        plain_ticks(gaps.xaxis, sizes)
    axes[0].set_ylabel("log₁₀ steps from the well to overlap 0.5")
    axes[3].set_ylabel("powers of ten under the mean time")
    return legend_below(figure, 3)
