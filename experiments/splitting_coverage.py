"""How often `hitting_probability` is reliable on random small instances, and how often it then covers `exact`."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import click
import numpy as np

import mcmc_barriers as mb

WARM_BETAS, FROZEN_BETAS = (0.5, 3.0), (6.0, 40.0)
STEPS = 5, 5000
BUDGET = 1e9


class Outcome(NamedTuple):
    frozen: bool
    log_truth: float
    reliable: bool
    covered: bool
    score: float


class Problem(NamedTuple):
    instance: Any
    chain: Any
    start: Any
    steps: int


def problem(random: np.random.Generator, frozen: bool) -> Problem:
    snr, beta = random.uniform(0, 5), random.uniform(*(FROZEN_BETAS if frozen else WARM_BETAS))
    models = [
        mb.RademacherTensor(12, snr, 2),
        mb.RademacherTensor(12, snr, 3),
        mb.RademacherTensor(11, snr, 4),
        mb.SparsePCA(18, 5, snr),
        mb.SparsePCA(14, 5, snr, 3),
        mb.SparsePCA(9, 4, snr, signed=True),
    ]
    chains = [mb.Metropolis(beta), mb.Glauber(beta), mb.Metropolis(beta, 2), mb.HeatBath(beta)]
    starts = ["uniform", mb.AtOverlap(0), mb.Well(0.1)]
    model, chain, start = (options[random.integers(len(options))] for options in (models, chains, starts))
    steps = round(math.exp(random.uniform(*np.log(STEPS))))
    return Problem(model.draw(int(random.integers(10**6))), chain, start, steps)


def outcomes(count: int, seed: int) -> Iterator[tuple[Outcome, Outcome]]:
    """For each instance, at the horizon and at a third of it."""
    for index in range(count):
        frozen = index % 2 == 1
        instance, chain, start, steps = problem(np.random.default_rng([seed, index]), frozen)
        solved = mb.exact(instance, chain, progress=False)
        found = mb.hitting_probability(
            instance, chain, target=1, steps=steps, start=start, budget=BUDGET, seed=seed * count + index, workers=1
        )
        with np.errstate(divide="ignore"):
            truths = np.log(solved.hitting_cdf([steps, steps // 3], 1, start))
        yield (
            judge(frozen, found.log_cdf(), found.stderr, truths[0]),
            judge(frozen, found.log_cdf(steps // 3), math.nan, truths[1]),
        )


def judge(frozen: bool, logs: Any, stderr: float, log_truth: float) -> Outcome:
    reliable = not math.isnan(logs.value)
    return Outcome(
        frozen, log_truth, reliable, logs.low <= log_truth <= logs.high, abs(logs.value - log_truth) / stderr
    )


def row(name: str, group: list[Outcome]) -> str:
    reliable = [one for one in group if one.reliable]
    scores = [one.score for one in reliable if not math.isnan(one.score)]
    cells = [
        name,
        len(group),
        len(reliable),
        sum(one.covered for one in reliable),
        f"{max(scores):.1f}" if scores else "",
        f"{min((math.exp(one.log_truth) for one in reliable), default=math.nan):.0e}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


@click.command(help=__doc__)
@click.option("--count", default=300, show_default=True, help="The number of instances.")
@click.option("--seed", default=0, show_default=True)
def main(count: int, seed: int) -> None:
    print("| Instances | All | Reliable | Covered | Worst error / `stderr` | Least reliable chance |")
    print("|---" * 6 + "|")
    at_horizon, earlier = zip(*outcomes(count, seed), strict=True)
    print(row("Warm", [one for one in at_horizon if not one.frozen]))
    print(row("Frozen", [one for one in at_horizon if one.frozen]))
    print(row("Both, at a third of the horizon", list(earlier)))


if __name__ == "__main__":
    main()
