"""The signal that local chains need in sparse PCA, against the FP and LD thresholds."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import mcmc_barriers as mb
from studies.style import COLOURS, legend_below, panels, plain_ticks, points

K, SWEEPS, INSTANCES = 12, 4, 16
CHAINS: dict[str, Callable[[float], Any]] = {
    "Metropolis at β = 6": lambda snr: mb.Metropolis(6),
    "Metropolis at β = 12": lambda snr: mb.Metropolis(12),
    "Metropolis at the Bayes β": mb.Metropolis,
}


def needed_signal(n: int, chain: Callable[[float], Any], instances: int) -> Any:
    """The least λ on a grid at which half of the runs hit, between the λ that surely do and surely do not."""
    shares = {}
    for snr in 256 / 2 ** (np.arange(24) / 4):
        options = {"target": 0.5, "instances": instances, "chains": 1, "max_steps": SWEEPS * K * n, "seed": 0}
        shares[snr] = (times := mb.hitting_times(mb.SparsePCA(n, K, snr), chain(snr), **options)).cdf(times.max_steps)
        if shares[snr].high < 0.5:
            break
    enough = min((snr for snr, share in shares.items() if share.value >= 0.5), default=math.nan)
    return mb.Estimate(
        enough, min(shares), min((snr for snr, share in shares.items() if share.low > 0.5), default=math.inf)
    )


def run(quick: bool, folder: Path) -> Figure:
    figure, (panel,) = panels(1, 1)
    figure.set_size_inches(6.2, 4.4)
    sizes = [200, 400] if quick else [10**3, 10**4, 10**5, 10**6]
    for style, (name, chain) in enumerate(CHAINS.items()):
        needed = [needed_signal(n, chain, 8 if quick else INSTANCES) for n in sizes]
        print(name, needed, flush=True)
        points(panel, np.multiply(sizes, 1.06 ** (style - 1)), needed, style, name)
    for name, dashes in ("FP", "--"), ("LD", ":"):
        thresholds = [mb.signal_threshold(mb.SparsePCA(n, K, 1), math.log(SWEEPS * K * n), name) for n in sizes]
        print(name, np.round(thresholds, 1))
        panel.plot(sizes, thresholds, "k", ls=dashes, label=f"{name} = 2 at D = log(steps)")
    panel.plot(
        sizes, [math.sqrt(2 * K * math.log(n / K)) for n in sizes], color=COLOURS[4], label="recovery, √(2k log(n/k))"
    )
    panel.set(xscale="log", yscale="log", xlabel="n", ylabel="signal strength λ")
    plain_ticks(panel.yaxis, [10, 20, 50, 100])
    panel.set_title(f"SparsePCA(n, {K}): half of the runs reach overlap 0.5 in {SWEEPS}kn steps")
    return legend_below(figure, 2)
