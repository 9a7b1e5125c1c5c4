"""Panels for the lowest state, the posterior mean and its error."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mcmc_barriers.figures.layouts import BLUE, GREEN, VERMILION
from mcmc_barriers.figures.panels import STEPS

_MOST_SITES = 60


def descent(axes: Axes, search: Any) -> None:
    if not search.exact:
        axes.step(
            search.steps[search.steps > 0],
            search.history[search.steps > 0],
            where="post",
            color=BLUE,
            lw=0.8,
            alpha=0.7,
            marker=".",
        )
        axes.lines[0].set_label("independent ladders")
    axes.axhline(search.energy, color="black", ls="--", lw=1, label="lowest of all" if search.exact else "lowest found")
    if search.signal_energy is not None:
        axes.axhline(search.signal_energy, color=GREEN, ls=":", label="signal")
    axes.set(xlabel=STEPS, ylabel="lowest energy $H$ so far", xscale="log")
    axes.xaxis.set_visible(not search.exact)
    # Over less than two decades, the minor ticks' labels would run into each other.
    axes.tick_params(axis="x", which="minor", labelbottom=False)


def means(axes: Axes, posterior: Any) -> None:
    """The largest entries, by rank."""
    order = np.argsort(-np.abs(posterior.mean), kind="stable")[:_MOST_SITES]
    ranks, values = np.arange(1, len(order) + 1), posterior.mean[order]
    axes.errorbar(ranks, values, 2 * posterior.stderr[order], fmt=".", color=BLUE, label="± 2 standard errors")
    if posterior.signal is not None and not posterior.subject.model.spins:
        planted = posterior.signal[order] != 0
        axes.plot(ranks[planted], values[planted], "o", color=VERMILION, fillstyle="none", label="in the signal")
    axes.set_title("" if posterior.reliable else "not reliable", loc="right", fontsize=8)
    axes.set(xlabel="rank of the site", ylabel="posterior mean")


def errors(axes: Axes, result: Any) -> None:
    estimate, known = result.estimate, np.sort(result.errors[~np.isnan(result.errors)])
    axes.plot(np.arange(1, len(known) + 1), known, ".", color=BLUE, label="instances with a reliable value")
    axes.axhspan(estimate.low, estimate.high, color=VERMILION, alpha=0.2, lw=0, label="MMSE, 95% interval")
    axes.set(xlabel="instance, by rank", ylabel="squared error over the prior's", xlim=(0, len(result.errors) + 1))
