"""The time for one proposal, side by side with the alternatives."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import mcmc_barriers as mb
from benchmarks.contenders import OURS, Run, alternatives, check_law, ours, without_single_sites
from benchmarks.limits import limit

BURN_IN = 2 * 10**6
PEERS = "OpenJij", "dwave-samplers"
Table = list[list[str]]


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def workloads() -> list[tuple[Any, float, str]]:
    rows = []
    for order, sizes, factors in (2, (256, 1024, 4096), (0.5, 1, 3)), (3, (64, 128), (0.5, 1.5)):
        for n in sizes:
            rows += [
                (mb.RademacherTensor(n, 0, order), b * math.sqrt(n / 2), f"order {order}, n = {n}, β = {b} √(n/2)")
                for b in factors
            ]
    for n, k in (1000, 30), (4000, 20):
        rows += [
            (mb.SparsePCA(n, k, 0), beta, f"sparse, n = {n}, k = {k}, β = {beta:g}") for beta in (2.0, 5.0, 10.0, 20.0)
        ]
    return rows


def check_laws(repeats: int) -> None:
    for model in mb.RademacherTensor(8, 0, 2), mb.RademacherTensor(8, 0, 3), mb.SparsePCA(10, 3, 0):
        instance = without_single_sites(model.draw(0))
        for name, run in {OURS: ours(instance, mb.Metropolis(1.5)), **alternatives(instance, 1.5)}.items():
            if check_law(run, instance, 1.5, repeats) < 1e-6:
                raise SystemExit(f"{name} does not sample the Gibbs law of {model}")


def timer(run: Run, start: np.ndarray, duration: float, difference: bool) -> Callable[[], float]:
    """A function that times a run of about this duration, in nanoseconds for a proposal."""
    run(start, 2, 1)
    short = 20 if difference else 2
    setup, sweeps = seconds(lambda: run(start, short, 1)), 4 * short
    wanted = max(duration, 2 * setup) if difference else duration
    while (taken := seconds(lambda: run(start, sweeps, 1)) - setup) < wanted / 2:  # noqa: B023
        sweeps = int(sweeps * min(8, wanted / max(taken, 1e-9)))
    if not difference:
        return lambda: seconds(lambda: run(start, sweeps, 1)) / sweeps / len(start) * 1e9
    return lambda: (
        (seconds(lambda: run(start, sweeps, 1)) - seconds(lambda: run(start, short, 1)))
        / (sweeps - short)
        / len(start)
        * 1e9
    )


def side_by_side(runs: dict[str, Run], start: np.ndarray, duration: float, rounds: int) -> dict[str, float]:
    """Medians over rounds that take the contenders in turn, so that all meet the same machine."""
    timers = {name: timer(run, start, duration, name in PEERS) for name, run in runs.items()}
    times: dict[str, list[float]] = {name: [] for name in runs}
    for turn in range(rounds):
        for name, measure in timers.items():
            if name not in PEERS or turn % 3 == 0:
                times[name].append(measure())
    return {name: statistics.median(values) for name, values in times.items()}


def rates_table(duration: float, rounds: int, rows: list[tuple[Any, float, str]]) -> tuple[Table, Table]:
    """The table of rates, and rows for the table of targets."""
    table = [["Workload", "Accepted", "Ours", "Plain loop", *PEERS, "Lead", "Limit", "Our share"]]
    leads: dict[str, list[float]] = {"fastest": [], "dwave-samplers": [], "OpenJij": []}
    for model, beta, label in rows:
        instance, chain = model.draw(0), mb.Metropolis(beta)
        options = {"steps": BURN_IN, "chains": 1, "draws": 1, "seed": 0, "progress": False}
        start = mb.sample(instance, chain, **options).final_state[0]
        acceptance = mb.sample(instance, chain, start=start, **options).acceptance[0]
        times = side_by_side({OURS: ours(instance, chain), **alternatives(instance, beta)}, start, duration, rounds)
        own, (floor, cause) = times.pop(OURS), limit(model, acceptance)
        leads["fastest"].append(min(times.values()) / own)
        if (peer := "dwave-samplers" if model.order == 2 else "OpenJij") in times:
            leads[peer].append(times[peer] / own)
        plain = min(value for name, value in times.items() if name not in PEERS)
        peers = [f"{times[name]:,.0f}" if name in times else "–" for name in PEERS]
        table.append(
            [
                label,
                f"{acceptance:.2g}",
                f"{own:.1f}",
                f"{plain:,.0f}",
                *peers,
                f"**{leads['fastest'][-1]:.1f}×**",
                f"{floor:.1f} ({cause})",
                f"{floor / own:.0%}",
            ]
        )
        print(*table[-1], sep=" | ", flush=True)
    targets = [["Least lead over the fastest alternative", "2×", f"{min(leads['fastest']):.1f}×"]]
    for name, what, goal in (
        ("fastest", "the fastest alternative", 4),
        ("dwave-samplers", "dwave-samplers", 10),
        ("OpenJij", "OpenJij at order 3", 100),
    ):
        if leads[name]:
            targets.append(
                [f"Geometric mean lead over {what}", f"{goal}×", f"{statistics.geometric_mean(leads[name]):.1f}×"]
            )
    return table, targets
