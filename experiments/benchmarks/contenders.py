"""Each sampler in the benchmark, as a function that runs some sweeps of n proposals from a state."""

import importlib.util
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import mcmc_barriers as mb
from benchmarks import plain_loops

Run = Callable[[np.ndarray, int, int], np.ndarray]
"""(start, sweeps, seed) -> final state."""

OURS = "mcmc-barriers"
DRAWS = 10


def installed(*packages: str) -> bool:
    return all(importlib.util.find_spec(package) for package in packages)


def couplings(instance: Any) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of products of distinct sites, and of single sites, in minus the energy."""
    model, data = instance.model, instance.data
    summed = sum(data.transpose(order) for order in itertools.permutations(range(model.order)))
    summed /= model.squared_norm ** (model.order / 2)
    if model.order == 2:
        single = np.diag(summed) / 2 * (not model.spins)
    else:
        single = np.einsum("ijj->i", summed) / 2 - np.einsum("iii->i", summed) / 3
    sites = np.indices(summed.shape, sparse=True)
    for first, second in itertools.combinations(sites, 2):
        summed *= first != second
    return summed, single


def without_single_sites(instance: Any) -> Any:
    """The plain order-3 loop has no terms in single sites, so the check of its law leaves them out."""
    model = instance.model
    return model.observe(couplings(instance)[0] * model.n**1.5 / 6) if model.order == 3 else instance


def ours(instance: Any, chain: Any) -> Run:
    def run(start: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
        steps = sweeps * len(start)
        trace = mb.sample(
            instance,
            replace(chain, steps=steps) if isinstance(chain, mb.Annealing) else chain,
            steps=steps,
            draws=DRAWS,
            chains=1,
            start=start,
            seed=seed,
            workers=1,
            progress=False,
        )
        return trace.final_state[0]

    return run


def plain_spins(pairs: np.ndarray, beta: float) -> Run:
    loop, narrow = plain_loops.spins if pairs.ndim == 2 else plain_loops.three_spins, pairs.astype(np.float32)

    def run(start: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
        state = start.astype(np.float32)
        loop(narrow, state, beta, sweeps * len(start))
        return state

    return run


def plain_swaps(loop: Any, pairs: np.ndarray, single: np.ndarray, beta: float) -> Run:
    pairs, single = pairs.astype(np.float32), single.astype(np.float32)

    def run(start: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
        items, k = np.argsort(-start), int(start.sum())
        loop(pairs, single, items, k, beta, sweeps * len(start))
        return np.isin(np.arange(len(start)), items[:k])

    return run


def dwave(pairs: np.ndarray, beta: float) -> Run:
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    problem, sites = (
        dimod.BinaryQuadraticModel(np.zeros(len(pairs)), -np.triu(pairs), 0, "SPIN"),
        list(range(len(pairs))),
    )

    def run(start: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
        found = SimulatedAnnealingSampler().sample(
            problem, beta_schedule_type="custom", beta_schedule=[beta], num_sweeps_per_beta=sweeps,
            randomize_order=True, initial_states=(start[None].astype(np.int8), sites), seed=seed,
        ).first.sample  # fmt: skip
        return np.array([found[site] for site in sites])

    return run


def openjij_dense(pairs: np.ndarray, beta: float) -> Run:
    from openjij import cxxjij

    graph, bordered = cxxjij.graph.Dense(len(pairs)), np.pad(-pairs, (0, 1))
    bordered[-1, -1] = 1
    graph.set_interaction_matrix(bordered)

    def run(start: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
        system = cxxjij.system.make_classical_ising(start.tolist(), graph)
        cxxjij.algorithm.Algorithm_SingleSpinFlip_run(system, seed, [(beta, sweeps)])
        return np.array(cxxjij.result.get_solution(system))

    return run


def openjij_hubo(triples: np.ndarray, beta: float) -> Run:
    """It takes no start, so the shorter of the two timed runs is its burn-in."""
    from openjij import SASampler

    terms = {sites: -triples[sites] for sites in itertools.combinations(range(len(triples)), 3)}

    def run(start: np.ndarray, sweeps: int, seed: int) -> np.ndarray:
        found = (
            SASampler()
            .sample_hubo(terms, "SPIN", num_sweeps=sweeps, beta_min=beta, beta_max=beta, seed=seed)
            .first.sample
        )
        return np.array([found[site] for site in range(len(start))])

    return run


def alternatives(instance: Any, beta: float, peers: bool = True) -> dict[str, Run]:
    """Every other sampler that is installed and can run this instance."""
    pairs, single = couplings(instance)
    if not instance.model.spins:
        loops = {"plain (fields)": plain_loops.swaps_by_fields, "plain (sums)": plain_loops.swaps_by_sums}
        return {name: plain_swaps(loop, pairs, single, beta) for name, loop in loops.items()}
    found = {"plain": plain_spins(pairs, beta)}
    if peers and installed("openjij"):
        found["OpenJij"] = (openjij_dense if pairs.ndim == 2 else openjij_hubo)(pairs, beta)
    if peers and pairs.ndim == 2 and installed("dwave", "dimod"):
        found["dwave-samplers"] = dwave(pairs, beta)
    return found


def check_law(run: Run, instance: Any, beta: float, repeats: int) -> float:
    """The p-value of a chi-square test of final energies, in bins, against enumeration."""
    from scipy import stats

    states = mb.exact(instance, mb.Metropolis(beta)).states
    energies = np.sort(instance.energy(states))
    cumulative = np.cumsum(np.exp(-beta * energies))
    cuts = np.unique(energies[np.searchsorted(cumulative, np.arange(1, 6) / 6 * cumulative[-1])]) + 1e-9
    expected = (
        np.diff(cumulative[np.searchsorted(energies, cuts) - 1], prepend=0, append=cumulative[-1]) / cumulative[-1]
    )
    seen = instance.energy(np.array([run(states[0], 50, seed + 1) for seed in range(repeats)]))
    counts, expected = (
        np.bincount(np.searchsorted(cuts, seen), minlength=len(expected))[expected > 0],
        expected[expected > 0],
    )
    return float(stats.chisquare(counts, repeats * expected).pvalue)
