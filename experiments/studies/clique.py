"""Planted clique: how large must it be for Metropolis to find it, against √n?"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import mcmc_barriers as mb
from studies.style import legend_below, panels, plain_ticks, points

BETAS = 0.5, 1.0, 2.0
SWEEPS = 1000


def run(quick: bool, folder: Path) -> Figure:
    figure, axes = panels(1, len(BETAS), sharey=True)
    for style, n in enumerate([100] if quick else [250, 1000, 4000, 16000]):
        sizes = np.unique(np.round(np.geomspace(0.5, 4, 3 if quick else 10) * n**0.5)).astype(int)
        study = {
            "measurement": "hitting_times",
            "instances": 2 if quick else 16,
            "model": {"name": "planted-subgraph", "n": n, "k": sizes},
            "chain": {"beta": BETAS},
            "options": {"target": 0.9, "chains": 1, "max_steps": SWEEPS * n},
        }
        found = mb.sweep(study, folder / str(n)).dataset
        for panel, beta in zip(axes, BETAS, strict=True):
            at = found.sel(beta=beta)
            shares = list(map(mb.Estimate, *(at[f"hit_share{end}"].values for end in ("", "_low", "_high"))))
            points(panel, sizes / n**0.5 * 1.012**style, shares, style, f"n = {n:,}")
            least = sizes[at["hit_share"] >= 0.5][:1]
            print(f"n = {n}, β = {beta}: half of the runs hit from k/√n = {np.round(least / n**0.5, 2)}", flush=True)
    for panel, beta in zip(axes, BETAS, strict=True):
        panel.axvline(1, color="0.7", lw=0.8)
        panel.set(title=f"Metropolis at β = {beta:g}", xlabel="k / √n", xscale="log")
        plain_ticks(panel.xaxis, [0.5, 1, 2, 4])
    axes[0].set_ylabel(f"share that reach overlap 0.9 in {SWEEPS}n steps")
    return legend_below(figure)
