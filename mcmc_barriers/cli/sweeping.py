"""The `sweep` and `status` subcommands."""

from contextlib import ExitStack
from typing import Any

import click

import mcmc_barriers as mb
from mcmc_barriers.cli import options as shared
from mcmc_barriers.cli.output import echo, save_figure

_CELLS_FAILED = 1

_json = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")


def _dask_executor(address: str, stack: ExitStack) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('--scheduler needs Dask: pip install "mcmc-barriers[dask]"') from None
    client: Any = stack.enter_context(Client(address, timeout=10))  # type: ignore[no-untyped-call]
    return client.get_executor(pure=False)


@click.command()
@click.argument("study", type=click.Path(exists=True, dir_okay=False))
@click.option("--out", required=True, metavar="DIR", help="The folder for its cells and results.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.  [default: this machine's cores]")
@shared.group(shared.workers, shared.progress, _json)
def sweep(study: str, out: str, scheduler: str | None, as_json: bool, **options: Any) -> int:
    """Run a study file's grid; run it again to resume.

    It writes sweep.nc, sweep.csv and sweep.png in DIR, and exits with 1 if any cell failed.

    \b
    Example:
      mcmc-barriers sweep study.toml --out results
    """
    from pathlib import Path

    shared.report_reading()
    with ExitStack() as stack:
        result = mb.sweep(study, out, executor=_dask_executor(scheduler, stack) if scheduler else None, **options)
    echo(result, as_json)
    folder = Path(out).expanduser()
    click.echo(f"Saved {folder / 'sweep.nc'} and {folder / 'sweep.csv'}", err=True)
    if result.figures:
        save_figure(result, folder / "sweep.png", overwrite=True)
    else:
        (folder / "sweep.png").unlink(missing_ok=True)
    return _CELLS_FAILED * bool(result.failed)


@click.command()
@click.argument("folder", metavar="DIR")
@_json
def status(folder: str, as_json: bool) -> None:
    """Show which cells of a sweep are done, failed and left.

    \b
    Example:
      mcmc-barriers status results
    """
    echo(mb.sweep_status(folder), as_json)
