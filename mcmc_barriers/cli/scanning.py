"""The `scan` subcommand."""

from typing import Any

import click

import mcmc_barriers as mb
from mcmc_barriers.cli import options as shared
from mcmc_barriers.cli.output import Output
from mcmc_barriers.studies.declarations import BUDGET, CHAINS, MAX_STEPS, STARTING, TARGET

_BUDGET = BUDGET._replace(meaning="Work for the whole scan, in about nanoseconds.  [default: 1.2e11]")


@click.command(epilog=shared.MODEL_HELP)
@shared.group(shared.model, shared.resized, shared.moves, shared.schedule)
@click.option("--betas", type=shared.numbers, help="Inverse temperatures, as 1,2,4 or as FIRST:LAST:COUNT.")
@click.option("--bayes", type=shared.numbers, help="The same as multiples of the Bayes β.")
@click.option(
    "--also-n", type=shared.numbers, help="Scan these sizes and --n instead, at one temperature, and fit log τ."
)
@shared.group(shared.declared(TARGET, _BUDGET, MAX_STEPS, *STARTING, CHAINS), shared.running, shared.saving)
def scan(also_n: list[float] | None, **options: Any) -> None:
    """Measure hitting times over a range of temperatures or sizes.

    All temperatures share their instances, of which there are 100 by default.

    \b
    Example:
      mcmc-barriers scan sparse-pca --n 400 --k 14 --snr 13 --bayes 0.35:1:9 --target 0.5 --out scan
    """
    sizes = sorted({options["n"] or 0, *also_n}) if also_n and options["n"] else ()
    models = [shared.take_subject(options | {"n": n}) for n in sizes]
    subject, start, output = shared.take_subject(options), shared.take_start(options), Output(options)
    options["rule"] = shared.take_rule(options, subject)
    if (options["betas"] is None) == (options["bayes"] is None):
        raise ValueError("give exactly one of --betas and --bayes")
    if also_n is None:
        output.emit(output.measure(mb.scan, subject, start=start, **options))
        return
    betas, bayes = options.pop("betas"), options.pop("bayes")
    if len(betas or bayes) != 1 or not isinstance(subject, mb.Model):
        raise ValueError("--also-n needs one temperature, and a model to draw from")
    output.emit(
        output.measure(mb.scan_sizes, models, beta=betas and betas[0], bayes=bayes and bayes[0], start=start, **options)
    )
