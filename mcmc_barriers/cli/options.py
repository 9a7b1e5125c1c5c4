"""Options that several subcommands share, and the objects that they name."""

from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

import click

import mcmc_barriers as mb

Decorator = Callable[[Any], Any]

MODELS = {"sparse-pca": "SparsePCA", "sparse-support": "SparseSupport", "rademacher-tensor": "RademacherTensor"}
MODEL_HELP = f"MODEL is one of {', '.join(MODELS)}."
RULES = {"metropolis": "Metropolis", "glauber": "Glauber"}


def count(text: str | int) -> int:
    """A whole number, written as 1000000, 1_000_000 or 1e6."""
    try:
        number = Decimal(text)
        if abs(number) < 10**40 and number == int(number):
            return int(number)
    except InvalidOperation:
        pass
    raise ValueError(f"{text!r} is not a whole number")


def group(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


model = group(
    click.argument("model", type=click.Choice(list(MODELS), case_sensitive=False), metavar="MODEL"),
    click.option("--n", type=count, required=True, help="Number of sites."),
    click.option("--k", type=count, help="Size of the support, for the sparse models."),
    click.option("--snr", type=float, required=True, help="Signal strength λ, which is also the Bayes β."),
    click.option(
        "--order", type=count, help="Order of the tensor.  [default: 2 for sparse-pca, 3 for rademacher-tensor]"
    ),
)
rule = click.option(
    "--rule",
    type=click.Choice(list(RULES), case_sensitive=False),
    default="metropolis",
    show_default=True,
    help="Acceptance rule.",
)
problem = group(
    model, click.option("--beta", type=float, required=True, help="Inverse temperature β, from 0 to inf."), rule
)

running = group(
    click.option("--instances", type=count, help="Average over this many drawn instances."),
    click.option("--instance-seed", type=count, help="Study only the instance with this seed."),
    click.option("--seed", type=count, help="Fixes the result.  [default: a fresh one, which is printed]"),
    click.option("--workers", type=count, help="Threads; they never change the result.  [default: all cores]"),
    click.option("--progress/--no-progress", default=None, help="Show a progress bar.  [default: in a terminal]"),
)

budget = click.option(
    "--budget",
    type=float,
    help="Work for what is left open; a unit is about a nanosecond on one core.  [default: 4e10]",
)
chains = click.option("--chains", type=count, help="Runs on each instance.")

starting = group(
    click.option(
        "--start",
        type=click.Choice(["uniform", "planted"], case_sensitive=False),
        help="Where chains start.  [default: uniform]",
    ),
    click.option("--well", type=float, help="Start instead from the Gibbs measure on |overlap| ≤ WELL."),
    click.option("--start-overlap", type=float, help="Start instead uniformly at this overlap."),
)

passage = group(
    click.option("--target", type=float, required=True, help="The overlap to reach."),
    click.option(
        "--well", type=float, help="The largest overlap in the well.  [default: the bottom of the annealed dip]"
    ),
)

max_steps = click.option("--max-steps", type=count, help="Censor runs at this step.  [default: what the budget allows]")

printing = group(
    click.option("--overwrite", is_flag=True, help="Replace files that exist."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table."),
)

saving = group(
    click.option("--out", metavar="NAME", help="Save the result as NAME.nc and its figure as NAME.png."),
    click.option("--figure", metavar="FILE", help="Save the figure here instead; .png, .pdf or .svg."),
    printing,
)


def take_subject(options: dict[str, Any]) -> Any:
    """Remove the options that name a model or an instance, and build it."""
    name, sizes = options.pop("model"), {key: options.pop(key) for key in ("n", "k", "snr", "order")}
    if (sizes["k"] is None) != (name == "rademacher-tensor"):
        raise ValueError(f"{name} needs --k" if sizes["k"] is None else f"{name} takes no --k")
    if name == "sparse-support" and sizes["order"] is not None:
        raise ValueError("sparse-support takes no --order; its order is 1")
    subject = getattr(mb, MODELS[name])(**{key: value for key, value in sizes.items() if value is not None})
    if (seed := options.pop("instance_seed", None)) is not None:
        if options["instances"] is not None:
            raise ValueError("give --instances or --instance-seed, not both")
        subject = subject.draw(seed)
    return subject


def take_problem(options: dict[str, Any]) -> tuple[Any, Any]:
    return take_subject(options), getattr(mb, RULES[options.pop("rule")])(options.pop("beta"))


def take_start(options: dict[str, Any]) -> Any:
    start, well, overlap = (options.pop(name) for name in ("start", "well", "start_overlap"))
    if sum(value is not None for value in (start, well, overlap)) > 1:
        raise ValueError("give only one of --start, --well and --start-overlap")
    if well is not None:
        return mb.Well(well)
    return start or "uniform" if overlap is None else mb.AtOverlap(overlap)
