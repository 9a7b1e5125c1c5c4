"""Annealed against quenched potentials, and Figure 1 of Bandeira et al."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import mcmc_barriers as mb
from studies.style import COLOURS, legend_below, panels

WIGNER = (0.9, 0.8), (0.3, 0.77), (0.5, 1.2)


def run(quick: bool, folder: Path) -> Figure:
    figure, axes = panels(2, 3)
    n, k = (20, 4) if quick else (200, 10)
    for panel, beta in zip(axes, (2.0, 5.0, 8.0), strict=False):
        found = mb.free_energy(
            mb.SparsePCA(n, k, 8.0), mb.Metropolis(beta), instances=4 if quick else 48, budget=4e11, seed=0
        )
        panel.plot(found.levels, found.annealed, "k--", label="annealed")
        label = "quenched, ± 2 standard errors" + ", not reliable" * (not found.reliable)
        panel.errorbar(
            found.levels,
            found.values,
            2 * found.values_stderr,
            fmt="o-",
            markersize=3,
            color=COLOURS[not found.reliable],
            label=label,
        )
        panel.set(title=f"SparsePCA({n}, {k}, snr=8), β = {beta:g}", xlabel="level ℓ", ylabel="potential (nats)")
        gaps, errors = np.round([found.annealed - found.values, found.values_stderr], 1)
        print(f"β = {beta:g}: annealed less quenched {gaps} ± {errors}", found.reason, flush=True)
    for panel, (rho, snr) in zip(axes[3:], WIGNER, strict=True):
        curve = mb.wigner_potential(rho, snr)
        panel.plot(curve.x, curve.values, "k--")
        panel.axhline(0, color="0.8", lw=0.6)
        panel.set(title=curve.title, xlabel=curve.x_label, ylabel=curve.y_label)
    return legend_below(figure)
