"""ArviZ's diagnostics of a trace, with the cases that it cannot see."""

import importlib
import math
import tempfile
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from mcmc_barriers.results import text
from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Array, Record

MIXED, UNMIXED, STUCK, TOO_SHORT, CONSTANT = "mixed", "not mixed", "stuck", "too few draws", "constant"
MOST_R_HAT, LEAST_DRAWS_EACH = 1.01, 100
_FEWEST_DRAWS = 8
_WORST_FIRST = STUCK, UNMIXED, TOO_SHORT, MIXED, CONSTANT


@dataclass(frozen=True)
class Diagnosis(Record):
    """Over instances, `r_hat` is the largest and the effective sample sizes are the least."""

    variable: str
    mean: Estimate
    r_hat: float
    ess_bulk: float
    ess_tail: float
    verdict: str


@dataclass(frozen=True, repr=False)
class Summary(Record):
    """`verdict` is the worst of the variables' own, or "stuck" if any chain has stopped moving."""

    verdict: str
    variables: tuple[Diagnosis, ...]
    warnings: tuple[str, ...]

    def __getitem__(self, variable: str) -> Diagnosis:
        return {one.variable: one for one in self.variables}[variable]

    def __repr__(self) -> str:
        def shown(value: float, style: str) -> str:
            return "unknown" if math.isnan(value) else format(value, style)

        rows = [
            (
                one.variable,
                str(one.mean),
                shown(one.r_hat, ".3f"),
                shown(one.ess_bulk, ",.0f"),
                shown(one.ess_tail, ",.0f"),
                one.verdict,
            )
            for one in self.variables
        ]
        rule = (
            f"Mixed means R-hat ≤ {MOST_R_HAT} and a bulk ESS of {LEAST_DRAWS_EACH} for each chain, in the second half."
        )
        return text.sections(
            f"Verdict: {self.verdict}",
            text.table([("", "mean", "R-hat", "bulk ESS", "tail ESS", "verdict"), *rows]),
            text.notes([*self.warnings, rule]),
        )

    __str__ = __repr__


def _import_arviz() -> Any:
    """ArviZ 0.23 writes a note to the user's cache when it is imported, and fails if that is full or read-only."""
    try:
        return importlib.import_module("arviz")
    except OSError:
        from unittest import mock

        with tempfile.TemporaryDirectory() as folder, mock.patch("platformdirs.user_cache_dir", return_value=folder):
            return importlib.import_module("arviz")


def _diagnose(draws: Array, stuck: Any) -> tuple[float, float, float, str]:
    """For one instance's (chain, draw) array. ArviZ would give a chain that never moves a full sample size."""
    chains, count = draws.shape
    frozen = np.ptp(draws, axis=1) == 0
    if stuck or count < _FEWEST_DRAWS or frozen.all():
        apart = count >= _FEWEST_DRAWS and np.ptp(draws) > 0
        return (
            math.nan,
            math.nan,
            math.nan,
            STUCK if stuck or apart else TOO_SHORT if count < _FEWEST_DRAWS else CONSTANT,
        )
    # R-hat needs two chains, so a single one is compared with its own halves.
    split = draws if chains > 1 else draws[0, : count // 2 * 2].reshape(2, -1)
    dataset = xr.Dataset({"x": (("chain", "draw"), split)}, {"chain": range(len(split)), "draw": range(split.shape[1])})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        diagnostics = _import_arviz()
        r_hat = float(diagnostics.rhat(dataset)["x"])
        bulk, tail = (
            float(diagnostics.ess(dataset, **how)["x"]) for how in ({}, {"method": "tail", "prob": (0.05, 0.95)})
        )
    if r_hat <= MOST_R_HAT and bulk >= LEAST_DRAWS_EACH * chains:
        return r_hat, bulk, tail, MIXED
    # Even independent draws would not pass if there are this few.
    return (
        r_hat,
        bulk,
        tail,
        TOO_SHORT if count < 3 * LEAST_DRAWS_EACH and r_hat < 1.1 and bulk > draws.size / 3 else UNMIXED,
    )


def summarise(
    late: dict[str, Array], means: dict[str, Estimate], stuck: Array, notes: list[str], contradicted: bool
) -> Summary:
    """`late` is by (instance, chain, draw), and `stuck` by (instance, chain).

    No variable has mixed if the chains are `contradicted` by one from elsewhere.
    """
    variables = []
    for name, values in late.items():
        r_hats, bulks, tails, verdicts = zip(*map(_diagnose, values, map(np.any, stuck)), strict=True)
        verdict = min([*verdicts, *[UNMIXED] * contradicted], key=_WORST_FIRST.index)
        numbers = np.fmax.reduce(r_hats), np.fmin.reduce(bulks), np.fmin.reduce(tails)
        r_hat, bulk, tail = [math.nan] * 3 if verdict == STUCK else map(float, numbers)
        variables.append(Diagnosis(name, means[name], r_hat, bulk, tail, verdict))
    verdict = min((one.verdict for one in variables), key=_WORST_FIRST.index)
    return Summary(UNMIXED if notes and verdict in (MIXED, CONSTANT) else verdict, tuple(variables), tuple(notes))
