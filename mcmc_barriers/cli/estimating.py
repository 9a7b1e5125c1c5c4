"""The subcommands about what can be learnt from the data, with no chain to name."""

from typing import Any

import click

import mcmc_barriers as mb
from mcmc_barriers.cli import options as shared
from mcmc_barriers.cli.output import Output
from mcmc_barriers.studies.declarations import BUDGET


@click.command(epilog=shared.MODEL_HELP)
@shared.model
@click.option("--degrees", type=shared.numbers, help="Values of D, as 2,4,8 or FIRST:LAST:COUNT.  [default: 2 to 128]")
@shared.options_of("criteria")
@click.option("--bound", type=float, default=2.0, show_default=True, help="Find where a criterion exceeds this.")
@shared.saving
def criteria(**options: Any) -> None:
    """Compute the FP and LD criteria, and their thresholds.

    For regression it adds the all-or-nothing threshold and the limits that χ² gives.

    \b
    Example:
      mcmc-barriers criteria sparse-pca --n 10000 --k 50 --snr 40 --out criteria
    """
    model, output = shared.take_subject(options), Output(options)
    output.emit(mb.criteria(model, **options))


@click.command(epilog=shared.MODEL_HELP)
@shared.group(shared.model, shared.resized, shared.one_instance)
@shared.group(shared.options_of("search"), shared.seeded, shared.saving)
def search(**options: Any) -> None:
    """Find the state of lowest energy.

    It lists all states if the budget allows, and otherwise uses parallel tempering.

    \b
    Example:
      mcmc-barriers search planted-subgraph --data graph.clq --k 12
    """
    instance, output = shared.take_instance(options), Output(options)
    output.emit(mb.search(instance, **options))


@click.command(epilog=shared.MODEL_HELP)
@shared.group(shared.model, shared.one_instance, shared.declared(BUDGET), shared.seeded, shared.saving)
def posterior(**options: Any) -> None:
    """Give each site's posterior mean, or chance of inclusion.

    \b
    Example:
      mcmc-barriers posterior sparse-regression --data table.csv --response y --k 3 --sigma 1
    """
    snr, instance, output = options["snr"], shared.take_instance(options), Output(options)
    if snr is None and hasattr(instance.model, "snr"):
        raise ValueError("the posterior depends on --snr")
    output.emit(mb.posterior_mean(instance, **options))


@click.command(epilog=shared.MODEL_HELP)
@shared.group(shared.model, shared.instances, shared.options_of("mmse"), shared.seeded, shared.saving)
def mmse(**options: Any) -> None:
    """Measure the least mean squared error of any estimator.

    It averages over 64 instances by default.

    \b
    Example:
      mcmc-barriers mmse sparse-regression --n 60 --k 3 --samples 6 --sigma 0.5
    """
    model, output = shared.take_subject(options), Output(options)
    output.emit(output.measure(mb.mmse, model, **options))
