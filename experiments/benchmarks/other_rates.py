"""The time for one step of the other chains and models, beside a plain loop for each."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import mcmc_barriers as mb
from benchmarks import more_loops
from benchmarks.contenders import OURS, Run, alternatives, check_law, couplings, ours, plain_swaps
from benchmarks.proposal_rates import Table, side_by_side

SPINS, SPARSE = mb.RademacherTensor(1024, 0, 2), mb.SparsePCA(1000, 30, 0)
PHYSICS = math.sqrt(512)
WORKLOADS = [
    *((f"radius 3, order 2, n = 1024, β = {b} √(n/2)", SPINS, mb.Metropolis(b * PHYSICS, 3)) for b in (0.5, 3)),
    ("annealing to β = 3 √(n/2), n = 1024", SPINS, mb.Annealing(mb.Metropolis(3 * PHYSICS), 100)),
    ("tempering, 12 replicas, n = 1024", SPINS, mb.Tempering(mb.Metropolis(2 * PHYSICS), np.linspace(15, 44, 11))),
    *((f"heat bath, n = 1000, k = 30, β = {b}", SPARSE, mb.HeatBath(b)) for b in (5, 20)),
    *((f"signed, n = 1000, k = 30, β = {b}", replace(SPARSE, signed=True), mb.Metropolis(b)) for b in (5, 15)),
    ("k′ = 60, n = 1000, k = 30, β = 10", replace(SPARSE, k_chain=60), mb.Metropolis(10)),
    *(
        (f"regression, n = {n:,}, k = 20, {m:,} samples, β = {b:g}", mb.SparseRegression(n, 20, m, 1), mb.Metropolis(b))
        for n, m, betas in ((1000, 100, (0.005, 0.1)), (1000, 1000, (0.002,)), (10**5, 1000, (0.002, 0.02)))
        for b in betas
    ),
    *(
        (f"clique, n = {n:,}, k = {k}, β = {b:g}", mb.PlantedSubgraph(n, k), mb.Metropolis(b))
        for n, k in ((1000, 12), (20_000, 20))
        for b in (0.3, 2)
    ),
]


def _on_supports(loop: Callable[[np.ndarray, int, int], object]) -> Run:
    def run(start: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
        items, k = np.argsort(-start), int(start.sum())
        loop(items, k, sweeps * len(start))
        return np.isin(np.arange(len(start)), items[:k])

    return run


def _signed(pairs: np.ndarray, single: np.ndarray, by_fields: bool, beta: float) -> Run:
    def run(start: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
        items, state = np.argsort(-np.abs(start)), np.zeros(len(start))
        signs = start[items[: np.count_nonzero(start)]].astype(np.float32)
        more_loops.signed_swaps(pairs, single, items, signs, by_fields, beta, sweeps * len(start))
        state[items[: len(signs)]] = signs
        return state

    return run


def _spins(pairs: np.ndarray, chain: Any) -> Run:
    def run(start: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
        state, steps = start.astype(np.float32), sweeps * len(start)
        if isinstance(chain, mb.Tempering):
            more_loops.tempering(pairs, state, np.array(chain.betas), 4 * len(start), steps)
        else:
            betas = np.linspace(0, chain.beta, 101)[:-1] if isinstance(chain, mb.Annealing) else np.array([chain.beta])
            more_loops.annealing(pairs, state, betas, chain.local.radius, steps)
        return state

    return run


def plain(instance: Any, chain: Any) -> dict[str, Run]:
    model, beta = instance.model, chain.beta
    if isinstance(model, mb.SparseRegression):
        columns, y = (np.ascontiguousarray(part.T, np.float32) for part in instance.data)
        scaled = beta / 2 / model.sigma**2
        return {
            "plain": _on_supports(lambda items, k, steps: more_loops.regression(columns, y, items, k, scaled, steps))
        }
    if isinstance(model, mb.PlantedSubgraph):
        edges = np.array(instance.data)
        return {
            "plain": _on_supports(
                lambda items, k, steps: more_loops.subgraph(edges, np.zeros(model.n, np.int16), items, k, beta, steps)
            )
        }
    pairs, single = (part.astype(np.float32) for part in couplings(instance))
    if model.spins:
        return {"plain": _spins(pairs, chain)}
    if model.signed:
        return {f"plain {by_fields}": _signed(pairs, single, by_fields, beta) for by_fields in (False, True)}
    if isinstance(chain, mb.HeatBath):
        return {"plain": plain_swaps(more_loops.heat_bath, pairs, single, beta)}
    return alternatives(instance, beta)


def check_laws(repeats: int) -> None:
    spins, sparse = mb.RademacherTensor(8, 0, 2), mb.SparsePCA(10, 3, 0)
    for model, chain in (
        (spins, mb.Metropolis(1.5, 3)),
        (spins, mb.Tempering(mb.Metropolis(1.5), [0.5])),
        (sparse, mb.HeatBath(1.5)),
        (replace(sparse, signed=True), mb.Metropolis(1.5)),
        (mb.SparseRegression(10, 3, 5, 3), mb.Metropolis(1.5)),
        (mb.PlantedSubgraph(10, 5, 0.5), mb.Metropolis(0.3)),
    ):
        instance = model.draw(0)
        for name, run in {OURS: ours(instance, chain), **plain(instance, chain)}.items():
            if check_law(run, instance, chain.beta, repeats) < 1e-6:
                raise SystemExit(f"{name} does not sample the Gibbs law of {chain} on {model}")


def rates_table(duration: float, rounds: int, workloads: list[Any]) -> Table:
    table = [["Workload", "Accepted", "Ours", "Plain loop", "Lead"]]
    for label, model, chain in workloads:
        instance, options = model.draw(0), {"steps": 3 * 10**5, "chains": 1, "draws": 1, "seed": 0, "progress": False}
        start = mb.sample(instance, chain, **options).final_state[0]
        measured = replace(chain, steps=options["steps"]) if isinstance(chain, mb.Annealing) else chain
        acceptance = mb.sample(instance, measured, start=start, **options).acceptance[0]
        times = side_by_side({OURS: ours(instance, chain), **plain(instance, chain)}, start, duration, rounds)
        own, other = times.pop(OURS), min(times.values())
        table.append([label, f"{acceptance:.2g}", f"{own:,.1f}", f"{other:,.0f}", f"**{other / own:.1f}×**"])
        print(*table[-1], sep=" | ", flush=True)
    return table
