"""Budgets of work. One unit is about a nanosecond on one core, and is counted, never timed."""

from typing import NamedTuple

from mcmc_barriers import arguments

DEFAULT_BUDGET = 4e10
INSTANCE_WORK = 3e6
"""What it costs to draw an instance and set its chains going."""

SURVEY_SHARE = 1 / 8
"""Of a measurement's budget, the most that goes to looking for hidden states."""

WELL_SHARE = 1 / 4
"""A well that is out of reach is found out within this share of the budget."""

_LEAST_SHARE, _LEAST_LIMIT = 1e8, 1e9
"""However small the budget, a well gets a tenth of a second, and is not given up within a second."""


class Allowance(NamedTuple):
    """The work for one instance's well."""

    share: float
    """What it may spend on being exact, or on giving each chain a run of its own."""
    limit: float
    """Where it gives up. Some instances are much slower than the rest, so this is the larger."""


def require_budget(budget: float | None) -> float:
    return DEFAULT_BUDGET if budget is None else arguments.real("budget", budget, 100, 1e18)


def well_allowance(budget: float, instances: int) -> Allowance:
    """For the first of this many instances, before anything is known of their cost."""
    share = budget * min(WELL_SHARE, 1 / instances)
    return Allowance(max(share, _LEAST_SHARE), max(WELL_SHARE * budget, _LEAST_LIMIT))
