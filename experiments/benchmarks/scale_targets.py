"""Frozen chains, huge sizes, many chains, threads and start-up. Each gives rows of (what, target, measured)."""

import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import mcmc_barriers as mb
from benchmarks.contenders import alternatives
from benchmarks.proposal_rates import seconds, side_by_side

Rows = Iterator[list[str]]
QUIET: dict[str, Any] = {"seed": 0, "workers": 1, "progress": False}


def medians(*calls: Callable[[], object], rounds: int = 7) -> list[float]:
    times = [[seconds(call) for call in calls] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def one_chain(instance: Any, chain: Any, steps: float, **options: Any) -> Any:
    return mb.sample(instance, chain, steps=int(steps), chains=1, draws=10, **(QUIET | options))


def frozen() -> Rows:
    for model, beta, name in (
        (mb.RademacherTensor(1000, 0, 2), 100.0, "spins"),
        (mb.SparsePCA(1000, 30, 0), 20.0, "sparse PCA"),
    ):
        instance, end, steps = model.draw(0), "uniform", 10**4
        # The run that is timed is the one whose acceptance was found to be in range.
        while True:
            start, trace = end, one_chain(instance, mb.Metropolis(beta), steps, start=end)
            end, accepted = trace.final_state[0], int(trace.accepted[0])
            if accepted >= 1000 and 1e-6 <= accepted / steps <= 1e-5:
                break
            beta *= 1.05 if accepted / steps > 1e-5 else 0.97 if accepted / steps < 1e-6 else 1
            steps = min(3000 * steps // max(accepted, 300), 2 * 10**9)
        (own,) = medians(lambda: one_chain(instance, mb.Metropolis(beta), steps, start=start))  # noqa: B023
        plain = min(side_by_side(alternatives(instance, beta, peers=False), start, 0.5, 3).values())
        detail = f"acceptance {accepted / steps:.1e}, {accepted:,} moves"
        yield [f"Frozen {name}, n = 1000, over the plain loop ({detail})", "100×", f"{plain * steps / own / 1e9:,.0f}×"]


def million_sites() -> Rows:
    huge, usual = (mb.SparsePCA(n, 32, 0).draw(0) for n in (10**6, 1000))
    times = medians(*(lambda one=one: one_chain(one, mb.Metropolis(5), 10**7) for one in (huge, usual)))
    yield ["`SparsePCA(10**6, 32, 0)` at β = 5, proposals a second", "2.0e+07", f"{1e7 / times[0]:.1e}"]
    yield ["The same, as a share of the rate at n = 1000", "50%", f"{times[1] / times[0]:.0%}"]


def drivers_and_rules() -> Rows:
    instance, steps, metropolis = mb.SparsePCA(1000, 30, 0).draw(0), 2 * 10**7, mb.Metropolis(10)
    start = one_chain(instance, metropolis, 10**6).final_state[0]
    wanted, low, high = one_chain(instance, metropolis, steps, start=start).acceptance[0], 0.0, 10.0
    for _ in range(8):
        glauber = mb.Glauber((low + high) / 2)
        too_hot = one_chain(instance, glauber, steps / 4, start=start).acceptance[0] > wanted
        low, high = (glauber.beta, high) if too_hot else (low, glauber.beta)
    sampling, hitting, other_rule = medians(
        lambda: one_chain(instance, metropolis, steps, start=start),
        lambda: mb.hitting_times(instance, metropolis, target=1, chains=1, max_steps=steps, start=start, **QUIET),
        lambda: one_chain(instance, glauber, steps, start=start),
        rounds=11,
    )
    yield ["Time of `hitting_times` against `sample`", "±15%", f"{hitting / sampling - 1:+.0%}"]
    yield ["Time of `Glauber` against `Metropolis` at equal acceptance", "±15%", f"{other_rule / sampling - 1:+.0%}"]


def many_chains() -> Rows:
    instance = mb.SparsePCA(100, 5, 3.0).draw(0)
    (taken,) = medians(lambda: mb.sample(instance, mb.Metropolis(2), steps=100, chains=10**5, **QUIET))
    yield ["10⁵ chains of 100 steps on `SparsePCA(100, 5)`", "1 s", f"{taken:.2f} s"]


def _threaded(chains: int, workers: int) -> None:
    options = QUIET | {"workers": workers, "chains": chains}
    mb.sample(mb.SparsePCA(1000, 30, 0).draw(0), mb.Metropolis(5), steps=10**7, draws=10, **options)


def threads() -> Rows:
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        two_threads, two_processes = medians(
            lambda: _threaded(4, 2), lambda: list(executor.map(_threaded, (2, 2), (1, 1)))
        )
    yield ["Two threads, as a share of two processes' gain", "90%", f"{two_processes / two_threads:.0%}"]


def start_up() -> Rows:
    small = shlex.split(
        "-m mcmc_barriers sample sparse-pca --n 100 --k 5 --snr 3 --beta 2 --steps 1e4 --instance-seed 0"
    )
    with tempfile.TemporaryDirectory() as cache:

        def python(*arguments: str) -> Callable[[], object]:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            return lambda: subprocess.run(
                [sys.executable, *arguments], env=environment, check=True, capture_output=True
            )

        first = seconds(python(*small))
        times = medians(
            python("-m", "mcmc_barriers", "--help"), python("-c", "import mcmc_barriers"), python(*small), rounds=3
        )
    names = "`--help`", "`import mcmc_barriers`", "A small run with a warm cache", "The first run ever"
    for name, target, taken in zip(names, (0.3, 1, 2, 20), (*times, first), strict=True):
        yield [name, f"{target} s", f"{taken:.{max(1, 1 - math.floor(math.log10(taken)))}f} s"]


def sweeps() -> Rows:
    model, chain, cells = mb.SparsePCA(10, 2, 1.0), mb.Metropolis(1.0), 10_000
    options = {"target": 1, "max_steps": 10, "chains": 2}
    study = {
        "measurement": "hitting_times",
        "instances": 100,
        "model": {"name": "sparse-pca", "n": 10, "k": 2, "snr": 1},
        "chain": {"beta": {"from": 0.5, "to": 1.5, "count": 100}},
        "options": options,
    }
    (alone,) = medians(
        lambda: [mb.hitting_times(model.draw(at), chain, **options, **QUIET) for at in range(200)], rounds=3
    )
    with tempfile.TemporaryDirectory() as folder:
        each = seconds(lambda: mb.sweep(study, folder, progress=False)) / cells
    yield ["A sweep's overhead for each of 10,000 tiny cells", "5 ms", f"{1000 * (each - alone / 200):.1f} ms"]
