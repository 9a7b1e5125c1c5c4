"""From reweighted samples to a profile, its flows, and a judgement of whether to trust them."""

from typing import Any

import numpy as np

from mcmc_barriers.measure.equilibrium.reweighting import Draws, Reweighter, Totals
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.dynamics import Chain
from mcmc_barriers.models.levels import Levels
from mcmc_barriers.models.proposals import log_climbs
from mcmc_barriers.results.records import Array

LEAST_LADDERS = 0.7
"""The effective share of the ladders that must contribute to every level of a reliable profile."""
LEAST_LADDERS_BESIDE_HIDDEN = 0.8
"""Runs enter and leave a hidden state slowly, and all lag alike behind new weights. So each needs more visits."""
LEAST_SAMPLES = 100
MOST_DRIFT = 5.0
_KNOWN_LEVEL, _KNOWN_FLOW = 0.125, 0.5


def _flows(model: Model, chain: Chain, draws: Draws, reweighter: Reweighter, masses: Array) -> tuple[Array, Array]:
    """Unnormalised log flows and their replicates.

    The flow up a cut equals the flow down. It is measured from the side whose proposals are accepted
    more often, where the accepted ones are not rare.
    """
    if not draws.changes.size:
        return np.full(len(masses) - 1, np.nan), np.full((len(draws.levels), len(masses) - 1), np.nan)
    log_proposals = [side[: len(masses) - 1] for side in log_climbs(model)[::-1]]
    sides, upward = (slice(1, None), slice(-1)), masses[:-1] + log_proposals[1] < masses[1:] + log_proposals[0]
    found = []
    for direction, (side, log_proposal) in enumerate(zip(sides, log_proposals, strict=True)):
        totals = reweighter.totals(
            chain.beta, chain.log_acceptance(np.nan_to_num(draws.changes[..., direction]).astype(float))
        )
        known = (totals.ladders >= _KNOWN_FLOW) & (totals.samples >= LEAST_SAMPLES / 2)
        found.append(np.where(known, np.vstack([totals.logs, totals.replicates]), np.nan)[:, side] + log_proposal)
    both = np.where(upward, found[1], found[0])
    return both[0], both[1:]


def _objection(levels: Levels, totals: Totals, converged: bool, least_ladders: float) -> str:
    if len(unseen := np.flatnonzero(totals.samples == 0)):
        return f"no sample reached {len(unseen)} of the levels, among them {levels.describe(unseen[0])}"
    if totals.ladders.min() < least_ladders:
        return f"independent runs disagree at {levels.describe(int(totals.ladders.argmin()))}"
    if totals.samples.min() < LEAST_SAMPLES:
        return f"a few samples carry all the weight at {levels.describe(int(totals.samples.argmin()))}"
    drifts = totals.drifts - (totals.drifts @ np.exp(totals.logs - np.logaddexp.reduce(totals.logs)))[:, None]
    scores = np.abs(drifts.mean(axis=0)) * np.sqrt(len(drifts)) / (drifts.std(axis=0, ddof=1) + 1e-12)
    if scores.max() > MOST_DRIFT:
        return f"the runs were still drifting at {levels.describe(int(scores.argmax()))}"
    return "" if converged else "the temperatures overlap too little to be joined"


def estimate(
    model: Model,
    levels: Levels,
    chain: Chain,
    draws: Draws,
    reweighter: Reweighter,
    least_ladders: float = LEAST_LADDERS,
) -> dict[str, Any]:
    """The fields of a `FreeEnergy` that the samples decide."""
    totals = reweighter.totals(chain.beta)
    flows, flow_replicates = _flows(model, chain, draws, reweighter, totals.logs)
    total, replicate_totals = (
        np.logaddexp.reduce(totals.logs),
        np.logaddexp.reduce(totals.replicates, axis=1, keepdims=True),
    )
    known = totals.ladders >= _KNOWN_LEVEL
    return {
        "log_probs": np.where(known, totals.logs - total, np.nan),
        "replicates": np.where(known, totals.replicates - replicate_totals, np.nan),
        "log_flows": flows - total,
        "flow_replicates": flow_replicates - replicate_totals,
        "reason": _objection(levels, totals, reweighter.converged, least_ladders),
    }
