"""The subcommands."""

import atexit
import gc
import os
import signal
import sys
import warnings
from typing import Any

import click

import mcmc_barriers as mb
from mcmc_barriers.cli import options as shared
from mcmc_barriers.cli.estimating import criteria, mmse, posterior, search
from mcmc_barriers.cli.options import take_problem, take_start
from mcmc_barriers.cli.output import Output
from mcmc_barriers.cli.scanning import scan
from mcmc_barriers.cli.splitting import probability
from mcmc_barriers.cli.sweeping import status, sweep
from mcmc_barriers.results.symbols import SPELL_OUT

_BAD_INPUT = 2
_BY_A_SIGNAL = 128
"""Shells add the signal's number to this."""


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(mb.__version__, prog_name="mcmc-barriers")
def cli() -> None:
    """Hitting times of local Markov chains on planted problems, beside free-energy-barrier bounds.

    \b
    Start with:
      mcmc-barriers compare sparse-pca --n 1000 --k 16 --snr 30 --beta 3 --target 0.5 --out run
    """


@cli.command(epilog=shared.MODEL_HELP)
@shared.group(shared.problem, shared.schedule, shared.options_of("compare"), shared.running, shared.saving)
def compare(**options: Any) -> None:
    """Measure hitting times, and judge each bound that covers their start.

    It draws as many instances as the budget allows, and takes its error bars over them.

    \b
    Example:
      mcmc-barriers compare sparse-pca --n 1000 --k 16 --snr 30 --beta 3 --target 0.5 --out run
    """
    from mcmc_barriers.studies.naming import build_start

    problem, output = take_problem(options), Output(options)
    if (overlap := options.pop("start_overlap")) is not None:
        options["start"] = build_start(options["start"], options["well"], overlap, shared.spell)
    output.emit(output.measure(mb.compare, *problem, **options))


@cli.command(epilog=shared.MODEL_HELP)
@shared.group(shared.problem, shared.schedule)
@click.option("--summary", is_flag=True, help="Also print R-hat and effective sample sizes.")
@shared.group(shared.options_of("sample"), shared.running, shared.saving)
def sample(summary: bool, **options: Any) -> None:
    """Record traces of the overlap and the energy.

    By default it runs 4 chains on each of 16 instances. ArviZ reads the saved file.

    \b
    Example:
      mcmc-barriers sample sparse-pca --n 200 --k 8 --snr 12 --beta 3 --steps 1e6 --instance-seed 1
    """
    problem, start, output = take_problem(options), take_start(options), Output(options)
    trace = output.measure(mb.sample, *problem, start=start, **options)
    output.emit(trace, {"summary": trace.summary} if summary else {})


@cli.command(epilog=shared.MODEL_HELP)
@shared.group(shared.problem, shared.schedule, shared.options_of("hitting_times"))
@click.option("--resume", type=click.Path(exists=True, dir_okay=False), help="Continue this result's censored runs.")
@shared.group(shared.running, shared.saving)
def hit(resume: str | None, **options: Any) -> None:
    """Measure hitting times from any start.

    By default it draws as many instances as the budget allows, with 4 runs on each.

    \b
    Example:
      mcmc-barriers hit rademacher-tensor --n 40 --snr 10 --beta 2 --target 0.5 --instances 100
    """
    problem, start, output = take_problem(options), take_start(options), Output(options)
    output.emit(
        output.measure(mb.hitting_times, *problem, start=start, resume=mb.load(resume) if resume else None, **options)
    )


@cli.command(epilog=shared.MODEL_HELP)
@shared.group(shared.problem, shared.schedule, shared.options_of("bounds"), shared.saving)
def bound(**options: Any) -> None:
    """Compute the bounds alone, with no sampling.

    \b
    Example:
      mcmc-barriers bound sparse-pca --n 1e6 --k 100 --snr 100 --beta 10 --target 0.5
    """
    problem, output = take_problem(options), Output(options)
    output.emit(mb.bounds(*problem, **options))


@cli.command(epilog=shared.MODEL_HELP)
@shared.group(shared.problem, shared.options_of("exact"), shared.running, shared.saving)
def exact(target: float | None, gap: bool, **options: Any) -> None:
    """Solve a small instance by listing all of its states.

    It gives the partition function and the overlap profile. Without --instance-seed it averages
    over 32 drawn instances.

    \b
    Example:
      mcmc-barriers exact sparse-pca --n 16 --k 4 --snr 4 --beta 3 --instance-seed 1 --target 1 --gap
    """
    (subject, chain), start, output = take_problem(options), take_start(options), Output(options)
    if gap and isinstance(subject, mb.Model):
        raise ValueError("--gap needs --instance-seed or --data")
    if target is None and start != "uniform":
        raise ValueError("a start matters only with --target")
    result = output.measure(mb.exact, subject, chain, **options)
    try:
        if target is not None:
            result.mean_hitting_time(target, start)
        if gap:
            _ = result.spectral_gap
    except ValueError:
        # One answer that is refused must not lose another.
        if result.answers:
            output.emit(result)
        raise
    output.emit(result)


@cli.command(epilog=shared.MODEL_HELP)
@shared.group(shared.problem, shared.options_of("free_energy"))
@click.option(
    "--reference-beta", type=float, help="Count levels from a Gibbs state at this β, not from the planted state."
)
@shared.group(shared.running, shared.saving)
def profile(**options: Any) -> None:
    """Measure the free-energy profile, log ν at each level.

    Without --instance-seed it gives the quenched potential, averaged over 16 drawn instances.

    \b
    Example:
      mcmc-barriers profile sparse-pca --n 1000 --k 16 --snr 18 --beta 5 --instance-seed 0 --out profile
    """
    problem, output = take_problem(options), Output(options)
    output.emit(output.measure(mb.free_energy, *problem, **options))


@cli.command(epilog=shared.MODEL_HELP)
@shared.group(shared.problem, shared.options_of("rare_hitting_time"), shared.running, shared.saving)
def rare(**options: Any) -> None:
    """Estimate a mean hitting time that is too long to simulate.

    Without --instance-seed it averages over 8 drawn instances.

    \b
    Example:
      mcmc-barriers rare sparse-pca --n 5000 --k 20 --snr 30 --beta 3 --target 0.5 --instance-seed 0
    """
    problem, start, output = take_problem(options), take_start(options), Output(options)
    output.emit(output.measure(mb.rare_hitting_time, *problem, start=start, **options))


for command in probability, scan, criteria, search, posterior, mmse, sweep, status:
    cli.add_command(command)


@cli.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("--figure", metavar="FILE", help="Also save its figure; .png, .pdf or .svg.")
@shared.printing
def show(file: str, **options: Any) -> None:
    """Print a saved result.

    \b
    Example:
      mcmc-barriers show run.nc --figure run.pdf
    """
    Output(options).emit(mb.load(file))


def main() -> None:
    """Run the command. A user's mistake prints as one line, and exits with status 2."""
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors=SPELL_OUT)  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    # Collecting all of the libraries' objects on exit would be a quarter of a short run.
    atexit.register(gc.freeze)
    try:
        sys.exit(cli(standalone_mode=False, prog_name="mcmc-barriers") or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(_BAD_INPUT)
    except click.Abort as abort:
        # Click reports a file that ends too soon as it does Ctrl-C.
        if isinstance(abort.__cause__, EOFError):
            click.echo(f"Error: a file ended too soon: {abort.__cause__}", err=True)
            sys.exit(_BAD_INPUT)
        stop = abort.__cause__
        click.echo(f"Interrupted. {stop or ''}".strip(), err=True)
        # A normal exit would wait for a thread that is compiling.
        os._exit(_BY_A_SIGNAL + getattr(stop, "signal", signal.SIGINT))
    except (click.ClickException, ValueError, TypeError, OSError, MemoryError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"Error: {' '.join(message.split())}", err=True)
        sys.exit(_BAD_INPUT)
