"""Where the runs of a comparison start, and which bounds cover them."""

from typing import Literal, NamedTuple

import numpy as np

from mcmc_barriers.measure.starts import AtOverlap, StartLike, Well
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.theory.bound import Bound
from mcmc_barriers.theory.predictions import Predictions
from mcmc_barriers.theory.proposal import ProposalBound, proposal_bound, proposal_bound_from

WELL_DRAWN = "most bounds are about a start in the well, and it could be drawn"


class ChosenStart(NamedTuple):
    well: float | None
    """The top of the well, if the user gave one."""
    other: StartLike | None
    """The start, unless it is a well."""
    is_default: bool
    """Whether the user left it open, so that a uniform start may stand in for the well."""


def choose_start(
    start: StartLike | Literal["well"] | None, well: float | Well | None, D: float | None, eps: float | None
) -> ChosenStart:
    """Check the arguments of `compare` that bear on the start."""
    top = well.max_overlap if isinstance(well, Well) else well
    if start is None:
        return ChosenStart(top, None, top is None and D is None)
    if isinstance(start, Well):
        if top is not None:
            raise ValueError("give only one of well and start=Well(...)")
        return ChosenStart(start.max_overlap, None, False)
    if isinstance(start, str):
        name = start.strip().lower()
        if name == "well":
            return ChosenStart(top, None, False)
        if name not in ("uniform", "planted"):
            raise ValueError(
                f"start must be 'well', 'uniform', 'planted', a Well, an AtOverlap or a state, not {start!r}"
            )
        start = name
    for name, value in {"well": well, "D": D, "eps": eps}.items():
        if value is not None:
            raise ValueError(f"{name} is about a start in the well, but start names another; leave out one of them")
    return ChosenStart(None, start, False)


def why_no_well(theory: Predictions, problem: str) -> str:
    levels = theory.model.levels
    return f"the well up to {levels.describe(levels.within(theory.well)[-1])} could not be drawn: {problem}"


def bounds_for(start: StartLike, subject: Model | Instance, theory: Predictions) -> tuple[list[Bound], ProposalBound]:
    """The bounds about drawn noise that cover a start, and its proposal bound."""
    model, chain, target = theory.model, theory.chain, theory.target
    if isinstance(start, Well):
        return [theory.fp, theory.symmetry], proposal_bound(model, chain, target=target, start=start)
    if isinstance(start, AtOverlap):
        return [], proposal_bound(model, chain, target=target, start=start)
    if isinstance(start, str):
        if start.strip().lower() == "planted":
            return [], proposal_bound(model, chain, target=target, start="planted")
        assert theory.uniform_start
        return [theory.uniform_start], proposal_bound(model, chain, target=target)
    if not isinstance(subject, Instance):
        # The planted state is uniform, so over instances a given state has the level of a uniform one.
        return [], proposal_bound(model, chain, target=target)
    space = subject.landscape.space
    matches = space.matches(space.compact(np.atleast_2d(start)))
    return [], proposal_bound_from(model, chain, int(model.levels.of_matches[matches].max()), target)
