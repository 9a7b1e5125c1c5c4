"""Do a larger radius, overparametrisation or tempering lift the barrier, at equal work?"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

import mcmc_barriers as mb
from studies.style import panels, points

N, K, SNR, SHARED = 2000, 14, 17.0, 10


class Variant(NamedTuple):
    name: str
    chain: Callable[[float], Any] = mb.Metropolis
    k_chain: int = K
    work: float = 1
    """The single swaps whose change in energy one step looks at."""


GROUPS = {
    "Longer moves": [
        Variant("radius 2", lambda beta: mb.Metropolis(beta, 2), work=1.5),
        Variant("radius 4", lambda beta: mb.Metropolis(beta, 4), work=2.5),
        Variant("heat bath", mb.HeatBath, work=N - K + 1),
    ],
    "Larger supports": [Variant(f"k′ = {size}", k_chain=size) for size in (20, 28, 42)],
    "Several temperatures, down to this one": [
        Variant("annealing in 10⁶ steps", lambda beta: mb.Annealing(mb.Metropolis(beta), 10**6)),
        Variant("tempering", lambda beta: mb.Tempering(mb.Metropolis(beta))),
    ],
}


def median_work(variant: Variant, beta: float, quick: bool) -> Any:
    """Every variant must come to hold the same number of planted sites."""
    model, most = mb.SparsePCA(N, K, SNR, k_chain=variant.k_chain), 2e4 if quick else 1e7
    options = {"instances": 4 if quick else 48, "chains": 1, "max_steps": int(most / variant.work), "seed": 0}
    median = mb.hitting_times(model, variant.chain(beta), target=SHARED**2 / K / variant.k_chain, **options).median()
    return mb.Estimate(*(variant.work * np.array([median.value, median.low, median.high])))


def run(quick: bool, folder: Path) -> Figure:
    figure, axes = panels(1, 3, sharey=True)
    betas = np.array([6, 12] if quick else [4, 6, 8, 11, 16, 24])
    measured = {}
    for panel, (title, variants) in zip(axes, GROUPS.items(), strict=True):
        for style, variant in enumerate([Variant("Metropolis"), *variants]):
            if variant.name not in measured:
                medians = measured[variant.name] = [median_work(variant, beta, quick) for beta in betas]
                best = int(np.argmin([np.fmax(one.value, one.low) for one in medians]))
                print(f"{variant.name}: least at β = {betas[best]}, {medians[best]}", flush=True)
            points(panel, betas * 1.02**style, measured[variant.name], style, variant.name)
        panel.set(title=title, xlabel="inverse temperature β", yscale="log")
        entries = dict(zip(*panel.get_legend_handles_labels()[::-1], strict=True))
        panel.legend(entries.values(), entries, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)
    axes[0].set_ylabel("median work (swaps looked at)")
    figure.suptitle(
        f"SparsePCA({N}, {K}, snr={SNR:g}), from a uniform start until {SHARED} planted sites are held", fontsize=9
    )
    return figure
