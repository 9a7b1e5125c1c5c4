"""The `scan` subcommand."""

from typing import Any

import click

import mcmc_barriers as mb
from mcmc_barriers.cli import options as shared
from mcmc_barriers.cli.output import Output

_MOST_LISTED = 1000


def numbers(text: str) -> list[float]:
    """Numbers with commas between them, or FIRST:LAST:COUNT for an even spread."""
    try:
        if ":" not in text:
            return [float(part) for part in text.split(",")]
        first, last, count = text.split(":")
        gaps = min(int(count), _MOST_LISTED) - 1
        return [float(first) + (float(last) - float(first)) * at / gaps for at in range(gaps + 1)]
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"{text!r} is not a list such as 1,2,4 or a range such as 0.35:1:9") from None


@click.command(epilog=shared.MODEL_HELP)
@shared.model
@shared.rule
@click.option("--betas", type=numbers, help="Inverse temperatures, as 1,2,4 or as FIRST:LAST:COUNT.")
@click.option("--bayes", type=numbers, help="The same as multiples of the Bayes β.")
@click.option("--also-n", type=numbers, help="Scan these sizes and --n instead, at one temperature, and fit log τ.")
@click.option("--target", type=float, required=True, help="The overlap to reach.")
@click.option("--budget", type=float, help="Work for the whole scan, in about nanoseconds.  [default: 1.2e11]")
@shared.group(shared.max_steps, shared.starting, shared.chains, shared.running, shared.saving)
def scan(also_n: list[float] | None, **options: Any) -> None:
    """Measure hitting times over a range of temperatures or sizes.

    All temperatures share their instances, of which there are 100 by default.

    \b
    Example:
      mcmc-barriers scan sparse-pca --n 400 --k 14 --snr 13 --bayes 0.35:1:9 --target 0.5 --out scan
    """
    models = [shared.take_subject(options | {"n": n}) for n in sorted({options["n"], *(also_n or ())})]
    subject, start, output = shared.take_subject(options), shared.take_start(options), Output(options)
    options["rule"] = getattr(mb, shared.RULES[options["rule"]])
    if (options["betas"] is None) == (options["bayes"] is None):
        raise ValueError("give exactly one of --betas and --bayes")
    if also_n is None:
        output.emit(mb.scan(subject, start=start, **options))
        return
    betas, bayes = options.pop("betas"), options.pop("bayes")
    if len(betas or bayes) != 1 or not isinstance(subject, mb.Model):
        raise ValueError("--also-n needs one temperature, and no --instance-seed")
    output.emit(mb.scan_sizes(models, beta=betas and betas[0], bayes=bayes and bayes[0], start=start, **options))
