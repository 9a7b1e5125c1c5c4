"""The exact solver, profiles, rare events and scans. Each gives rows of (what, target, measured)."""

import logging
from typing import Any

import numpy as np
from numba import njit
from scipy import sparse

import mcmc_barriers as mb
from benchmarks.contenders import couplings, installed
from benchmarks.proposal_rates import seconds
from benchmarks.scale_targets import QUIET, Rows, medians, one_chain

MODEL, CHAIN = mb.SparsePCA(1000, 16, 18.0), mb.Metropolis(5)
_SPRING, _KEPT, _REPEATS = 1.0, 2000, 8


def enumeration() -> Rows:
    def solve(n: int) -> float:
        return mb.exact(mb.RademacherTensor(n, 3.0).draw(0), mb.Metropolis(2), workers=1, progress=False).log_partition

    solve(10)
    yield ["`exact` profile of 2³⁰ states", "60 s", f"{seconds(lambda: solve(30)):.0f} s"]


def mean_times() -> Rows:
    if not installed("deeptime"):
        return
    from deeptime.markov.tools.analysis import mfpt

    instance, chain = mb.RademacherTensor(13, 3.0).draw(0), mb.Metropolis(2)
    states = mb.exact(instance, chain).states
    energies, rows = instance.energy(states), np.repeat(np.arange(2**13), 13)
    columns = rows ^ np.tile(2 ** np.arange(13), 2**13)
    moves = sparse.csr_matrix(
        (np.exp(np.minimum(0, chain.beta * (energies[rows] - energies[columns]))) / 13, (rows, columns))
    )
    matrix, target = moves + sparse.diags(1 - moves.sum(axis=1).A1), np.flatnonzero(instance.overlap(states) == 1)
    answers = []
    (own,) = medians(lambda: answers.append(mb.exact(instance, chain).mean_hitting_time(1)))
    other = min(
        seconds(lambda form=form: answers.append(mfpt(form, target).mean())) for form in (matrix, matrix.toarray())
    )
    np.testing.assert_allclose(answers, answers[0], rtol=1e-7)
    yield ["`exact` mean time on 2¹³ states, over deeptime's `mfpt`", "10×", f"{other / own:.0f}×"]


@njit(fastmath=True)
def _umbrella(
    pairs: Any, single: Any, items: Any, k: int, beta: float, planted: Any, bias: Any, thin: int, out: Any
) -> None:
    """The plain swap loop with a bias on the level."""
    n, field, level = len(items), single.copy(), planted[items[:k]].sum()
    for site in items[:k]:
        field += pairs[site]
    for draw in range(len(out)):
        for _ in range(thin):
            a, b = np.random.randint(k), np.random.randint(k, n)  # noqa: NPY002
            i, j = items[a], items[b]
            new = level + planted[j] - planted[i]
            gain = beta * (field[j] - field[i] - pairs[i, j]) + bias[level] - bias[new]
            if gain >= 0 or np.random.random() < np.exp(gain):  # noqa: NPY002
                items[a], items[b], level = j, i, new
                for site in range(n):
                    field[site] += pairs[j, site] - pairs[i, site]
        out[draw] = level


def _umbrella_profile(instance: Any, pairs: Any, single: Any, thin: int) -> np.ndarray:
    """A window at each level, helped by the annealed potential, and joined by pymbar."""
    from pymbar import MBAR

    k, levels, signal = MODEL.k, np.arange(MODEL.k + 1), instance.signal
    biases = _SPRING / 2 * (levels - levels[:, None]) ** 2 + mb.annealed_potential(MODEL, CHAIN.beta).values
    seen = np.empty((k + 1, _KEPT), np.int64)
    for level in levels:
        items = np.roll(np.argsort(-signal), level - k)
        _umbrella(pairs, single, items, k, CHAIN.beta, signal, biases[level], thin, seen[level])
    kept = seen[:, _KEPT // 10 :]
    weights = MBAR(np.vstack([biases[:, kept.ravel()], np.zeros(kept.size)]), [kept.shape[1]] * (k + 1) + [0]).weights()
    return np.log(np.bincount(kept.ravel(), weights[:, -1]))


def profiles() -> Rows:
    instance = MODEL.draw(0)
    truth = mb.free_energy(instance, CHAIN, accuracy=0.01, progress=False).log_probs
    found: list[Any] = []
    own = medians(
        lambda: found.append(mb.free_energy(instance, CHAIN, **(QUIET | {"seed": len(found)}))), rounds=_REPEATS
    )[0]
    yield [
        f"`free_energy`, 17 levels to ±{2 * max(one.stderr.max() for one in found):.2f}",
        "±0.1 in 10 s",
        f"{own:.1f} s",
    ]

    model = mb.SparsePCA(2000, 100, 100.0)
    signal, done = model.draw(0).signal, []
    noiseless = model.observe(np.outer(signal, signal), signal)
    taken = seconds(lambda: done.append(mb.free_energy(noiseless, mb.Metropolis(2.6), accuracy=0.1, **QUIET)))
    yield [f"`free_energy`, 101 noiseless levels to ±{2 * done[0].stderr.max():.2f}", "±0.2 in 60 s", f"{taken:.0f} s"]

    if installed("pymbar"):
        logging.getLogger("pymbar").setLevel(logging.ERROR)
        pairs, single = (array.astype(np.float32) for array in couplings(instance))
        others: list[Any] = []
        other = medians(lambda: others.append(_umbrella_profile(instance, pairs, single, 2000)), rounds=_REPEATS)[0]
        errors = [np.mean((np.array(runs) - truth) ** 2) for runs in ([one.log_probs for one in found], others)]
        lead = other * errors[1] / (own * errors[0])
        yield ["`free_energy` time to a given error, over umbrella sampling with pymbar", "5×", f"{lead:.0f}×"]


def rare_events() -> Rows:
    instance, chain, found = mb.SparsePCA(1000, 16, 17.0).draw(0), mb.Metropolis(2.6), []
    (taken,) = medians(
        lambda: found.append(mb.rare_hitting_time(instance, chain, target=0.5, accuracy=0.1, **QUIET)), rounds=3
    )
    (rate,) = medians(lambda: one_chain(instance, chain, 10**7))
    # Exponential times give the same relative error after 1 / stderr² runs.
    direct = found[0].mean().value / found[0].stderr ** 2 * rate / 10**7
    what = f"`rare_hitting_time` at E τ = {found[0].mean().value:.0e} to ±{2 * found[0].stderr:.0%}, over direct runs"
    yield [what, "10,000×", f"{direct / taken:,.0f}×"]


def temperature_scan() -> Rows:
    model, found = mb.SparsePCA(400, 14, 13.0), []
    taken = seconds(
        lambda: found.append(
            mb.scan(model, bayes=np.linspace(0.35, 1, 9), target=0.5, chains=32, seed=0, progress=False)
        )
    )
    censored = sum(np.isnan(median.value) for median in found[0].medians)
    yield [
        f"`scan` of 9 temperatures, 100 instances and 32 chains, on all cores ({censored} medians censored)",
        "120 s",
        f"{taken:.0f} s",
    ]
