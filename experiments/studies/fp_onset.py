"""At what sizes does the FP bound first say something, under each of its two locality assumptions?"""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import mcmc_barriers as mb
from studies.style import COLOURS, MARKERS, legend_below, panels

FAMILIES = {
    "Rademacher, order 2, λ = 0.2 √n": lambda n: mb.RademacherTensor(n, 0.2 * n**0.5, 2),
    "Rademacher, order 3, λ = 2 √(n/2)": lambda n: mb.RademacherTensor(n, 2 * (n / 2) ** 0.5, 3),
    "Sparse PCA, k = √n, λ = √k": lambda n: mb.SparsePCA(n, math.isqrt(n), n**0.25),
    "Sparse PCA, k = √n, λ = √(2k log(n/k))": lambda n: mb.SparsePCA(n, math.isqrt(n), (n**0.5 * math.log(n)) ** 0.5),
}


def best_bounds(model: Any) -> tuple[float, float]:
    """log_steps at the Bayes beta when no move skips B, and, on a grid of D and eps, when Δ ≤ εδ."""
    chain = mb.Metropolis(model.bayes_beta)
    weak, law = mb.fp_bound(model, chain), mb.overlap_law(model)
    tails = -np.logaddexp.accumulate(law.log_probs[::-1])[::-1]
    strong = [-math.inf]
    for eps in 0.05, 0.1, 0.2, 0.3, 0.4:
        least = tails[min(np.searchsorted(law.overlaps, chain.locality(model) / eps), len(tails) - 1)]
        for D in np.geomspace(max(least, 2), max(least, weak.D, 2), 3):
            bound = mb.fp_bound(model, chain, D, eps)
            strong += [bound.log_steps] * (bound.applies and bound.delta_local and bound.delta < 1)
    return weak.log_steps if weak.applies else -math.inf, max(strong)


def run(quick: bool, folder: Path) -> Figure:
    figure, axes = panels(1, 2, sharey=True)
    sizes = np.geomspace(100, 10**3 if quick else 10**6, 3 if quick else 17).round().astype(int)
    for style, (name, family) in enumerate(FAMILIES.items()):
        for panel, logs in zip(axes, np.transpose([best_bounds(family(int(n))) for n in sizes]), strict=True):
            first = f"from n = {sizes[logs > 0][0]:,}" if (logs > 0).any() else f"not up to n = {sizes[-1]:,}"
            print(f"{name}, {'Δ ≤ εδ' if panel is axes[1] else 'no move skips B'}: over one step {first}", flush=True)
            shown = np.where(np.isinf(logs), np.nan, np.maximum(logs / math.log(10), -1))
            panel.plot(sizes, shown, marker=MARKERS[style], markersize=4, color=COLOURS[style], label=name)
    for panel, title in zip(axes, ("No move skips the band B", "The paper's Δ ≤ εδ"), strict=True):
        panel.axhspan(-1.3, 0, color="0.92", label="vacuous; cut off at −1. No point: it does not apply")
        panel.set(title=title, xlabel="n", xscale="log")
        panel.set_yscale("symlog", linthresh=1)
    axes[0].set(ylabel="log₁₀ of the promised steps, at β = λ", ylim=(-1.3, None))
    return legend_below(figure, 2)
