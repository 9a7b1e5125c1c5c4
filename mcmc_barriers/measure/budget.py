"""Budgets of work. One unit is about a nanosecond on one core, and is counted, never timed."""

from mcmc_barriers import arguments

DEFAULT_BUDGET = 4e10
_LEAST_FOR_A_WELL = 5e7
INSTANCE_WORK = 3e6
"""What it costs to draw an instance and set its chains going."""


def require_budget(budget: float | None) -> float:
    return DEFAULT_BUDGET if budget is None else arguments.real("budget", budget, 100, 1e18)


def well_allowance(budget: float, instances: int) -> float:
    """The work that one instance's well may take to equilibrate.

    Among many instances a few are much slower than the rest, so each may take more than its share.
    """
    return max(_LEAST_FOR_A_WELL, budget * max(min(1 / 8, 1 / (3 * instances)), min(1 / 128, 2 / instances)))
