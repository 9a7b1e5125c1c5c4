"""Sparse regression: all or nothing, the gap to what local chains reach, and the low-degree diagram."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import mcmc_barriers as mb
from studies.style import COLOURS, panels, points

SNR = 10.0


def at_ratios(n: int, k: int, ratios: Any) -> tuple[list[Any], np.ndarray]:
    """Models with about these multiples of n* as their samples, and the multiples that they have."""
    model = mb.SparseRegression(n, k, 1, math.sqrt(k / SNR))
    counts = np.unique(np.maximum(1, np.round(np.multiply(ratios, mb.sample_threshold(model)))))
    return [replace(model, samples=count) for count in counts], counts / mb.sample_threshold(model)


def run(quick: bool, folder: Path) -> Figure:
    figure, (exact, replica, chains, phases) = panels(2, 2)
    for style, (n, k) in enumerate([(12, 2)] if quick else [(12, 2), (40, 3), (130, 4)]):
        models, ratios = at_ratios(n, k, np.linspace(0.2, 2.8, 3 if quick else 9))
        errors = [mb.mmse(model, instances=8 if quick else 128, budget=1e12, seed=0).estimate for model in models]
        print(f"MMSE at n = {n}:", dict(zip(ratios.round(2).tolist(), errors, strict=True)), flush=True)
        points(exact, ratios, errors, style, f"n = {n}, k = {k}")
    exact.set(title="MMSE by enumeration", ylabel="relative MMSE")

    for style, sparsity in enumerate((1e-2, 1e-4, 1e-16)):
        curve = mb.replica_mmse(sparsity, SNR, np.linspace(0, 2.8, 8 if quick else 141))
        replica.plot(
            curve.x, curve.values, color=COLOURS[style], ls=("-", "--", ":")[style], label=f"k/n = {sparsity:g}"
        )
    replica.set(title="Its replica-symmetric limit", ylabel="relative MMSE")

    n, k = (200, 6) if quick else (4000, 24)
    models, ratios = at_ratios(n, k, np.linspace(0.25, 3.25, 3 if quick else 13))
    for style, start in enumerate(("planted", "uniform")):
        options = {"steps": 10**4 if quick else 10**7, "instances": 4 if quick else 24, "chains": 1, "seed": 0}
        errors = [mb.sample(model, mb.Metropolis(1), start=start, **options).chain_error() for model in models]
        print(f"From {start}:", dict(zip(ratios.round(2).tolist(), errors, strict=True)), flush=True)
        points(
            chains, ratios, errors, style, f"from the {start} state" if start == "planted" else "from a uniform state"
        )
    chains.set(title=f"Metropolis at β = 1, n = {n}, k = {k}", ylabel="the chain's own error, not the MMSE")
    for panel in exact, replica, chains:
        panel.axvline(1, color="0.7", lw=0.8)
        panel.set(xlabel=f"samples / n*, at k/σ² = {SNR:g}", ylim=(-0.03, 1.08))
        panel.legend()

    diagram = mb.regression_phases()
    for style, name in enumerate(diagram.names):
        phases.plot(diagram.x, diagram[name], color=COLOURS[style], ls=("-", "--", ":")[style], label=name)
    phases.fill_between(diagram.x, diagram.values, color=COLOURS[0], alpha=0.15, lw=0)
    phases.set(
        title="Where fast algorithms begin, as n grows", xlabel=diagram.x_label, ylabel=diagram.y_label, ylim=(0, 6.5)
    )
    phases.legend(loc="upper left")
    return figure
