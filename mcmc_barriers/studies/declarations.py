"""Each measurement's options, declared once for its subcommand and for a study's [options].

It imports no NumPy, so that `--help` is quick.
"""

from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    REAL = auto()
    POSITIVE = auto()
    COUNT = auto()
    FLAG = auto()
    CHOICE = auto()
    """One of `choices`, spelt exactly."""
    NAME = auto()
    """One of `choices`, in either case."""


class Option(NamedTuple):
    """Measurements that share a name share a key of study files, so they must agree on its kind."""

    name: str
    kind: Kind
    meaning: str
    required: bool = False
    choices: tuple[str, ...] = ()
    default: str | None = None
    """What the command passes if it is not given. Without one, the measurement chooses."""


def _accuracy(of_what: str, default: str) -> Option:
    return Option("accuracy", Kind.POSITIVE, f"The standard error wanted {of_what}.  [default: {default}]")


def _start(choices: tuple[str, ...], default: str) -> Option:
    return Option("start", Kind.NAME, f"Where chains start.  [default: {default}]", choices=choices)


TARGET = Option("target", Kind.REAL, "The overlap to reach.", required=True)
MAX_STEPS = Option("max_steps", Kind.COUNT, "Censor runs at this step.  [default: what the budget allows]")
CHAINS = Option("chains", Kind.COUNT, "Runs on each instance.")
BUDGET = Option(
    "budget", Kind.POSITIVE, "Work for what is left open; a unit is about a nanosecond on one core.  [default: 4e10]"
)
_START_OVERLAP = Option("start_overlap", Kind.REAL, "Start instead uniformly at this overlap.")
STARTING = (
    _start(("uniform", "planted"), "uniform"),
    Option("well", Kind.REAL, "Start instead from the Gibbs measure on |overlap| ≤ WELL."),
    _START_OVERLAP,
)
_PASSAGE = (
    TARGET,
    Option("well", Kind.REAL, "The largest overlap in the well.  [default: the bottom of the annealed dip]"),
)
_FRANZ_PARISI = (
    Option("D", Kind.REAL, "The FP bound's D, at least 2. Without --well, the well is δ(D).  [default: the best]"),
    Option("eps", Kind.POSITIVE, "The FP bound's ε, between 0 and 0.5.  [default: the best]"),
)

OPTIONS: dict[str, tuple[Option, ...]] = {
    "hitting_times": (
        TARGET._replace(required=False),
        Option("target_energy", Kind.REAL, "The energy to get down to, instead."),
        MAX_STEPS,
        *STARTING,
        CHAINS,
        BUDGET,
    ),
    "sample": (
        Option("steps", Kind.COUNT, "Proposals for each chain.", required=True),
        Option("thin", Kind.COUNT, "Record every THIN steps."),
        Option("draws", Kind.COUNT, "Record this many times instead.  [default: 100 to 1000]"),
        Option("spacing", Kind.CHOICE, "Spacing of the draws.", choices=("even", "log"), default="even"),
        *STARTING,
        CHAINS,
        BUDGET,
    ),
    "free_energy": (
        _accuracy("at each level", "0.04, or 0.15 on each of many"),
        MAX_STEPS._replace(meaning="Stop after about this many steps in all."),
        BUDGET,
    ),
    "exact": (
        Option("target", Kind.REAL, "Also give the mean time to reach this overlap."),
        Option("gap", Kind.FLAG, "Also give the spectral gap."),
        *STARTING,
    ),
    "rare_hitting_time": (
        TARGET,
        _accuracy("in log E τ", "0.06, or 0.2 on each of many"),
        *STARTING,
        BUDGET,
    ),
    "hitting_probability": (
        TARGET,
        Option("steps", Kind.COUNT, "The proposals within which to reach it.", required=True),
        _accuracy("in the logarithm", "0.1, or 0.2 on each of many"),
        *STARTING,
        BUDGET,
    ),
    "compare": (
        *_PASSAGE,
        _start(("well", "uniform", "planted"), "the well where it can be drawn, and otherwise uniform"),
        _START_OVERLAP,
        *_FRANZ_PARISI,
        MAX_STEPS,
        CHAINS,
        BUDGET,
    ),
    "search": (BUDGET._replace(meaning="Work, in about nanoseconds on one core.  [default: 2e10]"),),
    "mmse": (BUDGET,),
    "bounds": (*_PASSAGE, *_FRANZ_PARISI),
    "criteria": (Option("D", Kind.REAL, "The degree for the theorems and the curves in the signal's strength."),),
}
"""By the name of the measurement's function."""
