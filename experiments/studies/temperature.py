"""Hitting times over the plane of signal and temperature: where does the barrier give way to the noise's traps?"""

import tomllib
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import mcmc_barriers as mb
from studies.style import legend_below, panels, plain_ticks


def run(quick: bool, folder: Path) -> Figure:
    study = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    if quick:
        study["instances"], study["options"]["max_steps"], study["model"]["snr"] = 1, 2e4, [15, 21]
    found = mb.sweep(study, folder).dataset
    snr, beta, censored = found["snr"].values, found["beta"].values, np.isnan(found["median"].values)
    medians = np.fmax(found["median"], found["median_low"]).values.clip(1)
    times = [
        [mb.log_annealed_time(mb.SparsePCA(200, 10, s), mb.Metropolis(b), well=0.01, target=0.5) for b in beta]
        for s in snr
    ]
    predicted = np.log(2) * np.exp(times)
    for s, row, expected in zip(snr, medians, predicted, strict=True):
        slower = beta[row > 3 * expected]
        fastest = f"fastest at β = {beta[row.argmin()]:.3g}, in {row.min():.2g} steps"
        print(f"λ = {s:g}: {fastest}; over 3 times the annealed time from β = {slower[:1]}")

    figure, axes = panels(1, 3, sharey=True)
    scale = LogNorm(medians.min(), medians.max())
    shown = (
        (np.ma.masked_array(medians, censored), "Measured median", scale),
        (predicted, "Annealed prediction", scale),
        (np.ma.masked_array(medians / predicted, censored), "Measured over annealed", LogNorm(1, 1e3)),
    )
    for panel, (values, title, norm) in zip(axes, shown, strict=True):
        edges = beta[0] * (beta[1] / beta[0]) ** (np.arange(len(beta) + 1) - 0.5)
        image = panel.pcolormesh(
            snr[0] + (snr[1] - snr[0]) * (np.arange(len(snr) + 1) - 0.5), edges, values.T, cmap="cividis", norm=norm
        )
        figure.colorbar(image, ax=panel, label="ratio" if norm is not scale else "steps to overlap 0.5", extend="both")
        panel.plot(snr, snr, color="#D55E00", label="Bayes line, β = λ")
        if values is not predicted:
            panel.plot(
                snr[censored.nonzero()[0]],
                beta[censored.nonzero()[1]],
                "x",
                color="0.55",
                label="censored",
            )
        panel.set(title=title, xlabel="signal strength λ", yscale="log")
    axes[0].set_ylabel("inverse temperature β")
    plain_ticks(axes[0].yaxis, beta[::2].round(1))
    figure.suptitle("SparsePCA(200, 10), from a uniform start", fontsize=9)
    return legend_below(figure)
