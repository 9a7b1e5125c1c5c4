"""The subcommand for chances that are too small for direct runs to see."""

from typing import Any

import click

import mcmc_barriers as mb
from mcmc_barriers.cli import options as shared
from mcmc_barriers.cli.output import Output


@click.command(epilog=shared.MODEL_HELP)
@shared.group(shared.problem, shared.annealing, shared.options_of("hitting_probability"), shared.running, shared.saving)
def probability(**options: Any) -> None:
    """Estimate a small chance of a hit within a number of steps.

    It also gives the time to solution. Without --instance-seed it draws as many instances as the
    budget allows, and gives their mean and their median.

    \b
    Example:
      mcmc-barriers probability sparse-pca --n 300 --k 10 --snr 6 --beta 6 --target 0.5 --steps 1000
    """
    problem, start, output = shared.take_problem(options), shared.take_start(options), Output(options)
    output.emit(output.measure(mb.hitting_probability, *problem, start=start, **options))
