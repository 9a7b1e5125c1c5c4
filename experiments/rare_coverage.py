"""How often `rare_hitting_time` is reliable on random small instances, and how often it then covers `exact`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest import mock

import click
import numpy as np

import mcmc_barriers as mb
from mcmc_barriers.measure.equilibrium import listing
from mcmc_barriers.measure.rare import rare_hitting

WARM_BETA, FAR_OFF = 3.0, 10.0
BUDGET = 2e9


class Outcome(NamedTuple):
    beta: float
    formula_far_off: bool
    stderr: float
    covered: bool
    score: float


def problem(random: np.random.Generator) -> tuple[Any, Any]:
    snr, beta = random.uniform(0, 5), random.uniform(*[(0.5, WARM_BETA), (WARM_BETA, 12)][random.integers(2)])
    models = [
        mb.RademacherTensor(12, snr, 2),
        mb.RademacherTensor(12, snr, 3),
        mb.RademacherTensor(11, snr, 4),
        mb.SparsePCA(15, 5, snr),
        mb.SparsePCA(14, 5, snr, 3),
        mb.SparsePCA(9, 4, snr, signed=True),
    ]
    chains = [mb.Metropolis(beta), mb.Glauber(beta), mb.Metropolis(beta, 2), mb.HeatBath(beta)]
    return models[random.integers(len(models))].draw(int(random.integers(10**6))), chains[random.integers(len(chains))]


def log_birth_death_time(solved: Any, in_well: np.ndarray) -> float:
    """To the top level, from the instance's exact masses and flows."""
    below = np.logaddexp.accumulate(solved.log_probs)[:-1]
    started = np.minimum(below - below[in_well.sum() - 1], 0)
    return float(np.logaddexp.reduce(started + below - solved.log_flows))


@contextmanager
def no_enumeration() -> Iterator[None]:
    """By default instances as small as these are solved exactly, which would set `exact` against itself."""
    with (
        mock.patch.object(listing, "is_affordable", return_value=False),
        mock.patch.object(rare_hitting, "_SOLVING_SHARE", 0),
    ):
        yield


def outcomes(count: int, seed: int) -> Iterator[Outcome]:
    for index in range(count):
        instance, chain = problem(np.random.default_rng([seed, index]))
        solved, well = mb.exact(instance, chain, progress=False), mb.Well(0.1)
        truth = math.log(solved.mean_hitting_time(1, well))
        with no_enumeration():
            found = mb.rare_hitting_time(
                instance, chain, target=1, start=well, accuracy=0.1, budget=BUDGET, seed=index, progress=False
            )
        if found.solved:
            raise RuntimeError(f"{instance} was solved exactly, so it tests no estimate")
        interval = found.log_interval()
        yield Outcome(
            chain.beta,
            truth - log_birth_death_time(solved, solved.overlaps <= 0.1) > math.log(FAR_OFF),
            found.stderr,
            interval.low <= truth <= interval.high,
            abs(found.log_mean - truth) / found.stderr,
        )


def row(name: str, group: list[Outcome]) -> str:
    reliable = [one for one in group if one.stderr < math.inf]
    counts = [
        len(group),
        len(reliable),
        sum(one.stderr < 0.2 for one in reliable),
        sum(one.covered for one in reliable),
    ]
    return f"| {name} | {' | '.join(map(str, counts))} | {max((one.score for one in reliable), default=0):.1f} |"


def print_rows(method: str, found: list[Outcome]) -> None:
    print(row(f"{method} | β < {WARM_BETA:g}", [one for one in found if one.beta < WARM_BETA]))
    print(row(f" | β ≥ {WARM_BETA:g}", [one for one in found if one.beta >= WARM_BETA]))
    print(row(f" | formula over {FAR_OFF:g}× short", [one for one in found if one.formula_far_off]), flush=True)


@click.command(help=__doc__)
@click.option("--count", default=600, show_default=True, help="The number of instances.")
@click.option("--seed", default=0, show_default=True)
def main(count: int, seed: int) -> None:
    print("| Method | Instances | All | Reliable | `stderr` < 0.2 | Covered | Worst error / `stderr` |")
    print("|---" * 7 + "|")
    print_rows("Sampled", list(outcomes(count, seed)))
    # At sizes that `exact` can solve, direct runs mostly answer before the flow at the barrier is tried.
    with mock.patch.object(rare_hitting, "_DIRECT_SHARE", 1e-7):
        print_rows("Flow alone", list(outcomes(count, seed)))


if __name__ == "__main__":
    main()
