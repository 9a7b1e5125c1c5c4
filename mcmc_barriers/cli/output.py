"""Printing and saving a subcommand's result."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from pathlib import Path

FIGURE_FORMATS = ("png", "pdf", "svg")
DOTS_PER_INCH = 200


def echo(result: Any, as_json: bool, extras: dict[str, Any] | None = None) -> None:
    if as_json:
        import json

        more = {name: extra.to_dict() for name, extra in (extras or {}).items()}
        click.echo(json.dumps(result.to_dict() | more, allow_nan=False))
    else:
        click.echo("\n\n".join(map(str, [result, *(extras or {}).values()])))


def save_figure(result: Any, path: "Path", overwrite: bool) -> None:
    from matplotlib import pyplot

    from mcmc_barriers.results.files import replacing

    pyplot.switch_backend("agg")
    try:
        figure = result.plot()
    except ValueError as error:
        click.echo(f"No figure: {error}", err=True)
        return
    with replacing(path, overwrite) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=DOTS_PER_INCH)
    pyplot.close(figure)
    click.echo(f"Saved {path}", err=True)


class Output:
    """Takes its options out of `options`, and checks its files before any long work."""

    def __init__(self, options: dict[str, Any]) -> None:
        from pathlib import Path

        from mcmc_barriers.results.files import require_writable

        out, figure = options.pop("out", None), options.pop("figure")
        self._overwrite, self._as_json = options.pop("overwrite"), options.pop("as_json")
        if out is not None and (not Path(out).name or out.endswith("/")):
            raise ValueError(f"--out needs a file name such as {Path(out) / 'run'}, not a folder")
        stem = out and out.removesuffix(".nc")
        figure = figure or (stem and f"{stem}.png")
        if figure and Path(figure).suffix[1:].lower() not in FIGURE_FORMATS:
            raise ValueError(f"--figure must end in .png, .pdf or .svg, not {figure!r}")
        self._data = stem and require_writable(f"{stem}.nc", self._overwrite, "--overwrite")
        self._journal = self._data and self._data.with_suffix(".journal")
        self._figure = figure and require_writable(figure, self._overwrite, "--overwrite")

    def measure(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """With --out, the measurement keeps what it has finished beside that file, and goes on from there."""
        from mcmc_barriers.measure.resuming import AnotherCall, Interrupted

        try:
            return function(*arguments, checkpoint=self._journal, **options)
        except AnotherCall as error:
            if not (self._overwrite and self._journal):
                raise ValueError(f"{error}, as --overwrite does") from None
            self._journal.unlink()
            return self.measure(function, *arguments, **options)
        except Interrupted as stop:
            if stop.partial is not None:
                # A job that is ending may have lost its output.
                with suppress(OSError):
                    echo(stop.partial, self._as_json)
            raise

    def emit(self, result: Any, extras: Mapping[str, Callable[[], Any]] | None = None) -> None:
        """Save the result, print it with any extras, and draw it. A step that fails does not stop the later ones."""
        computed: dict[str, Any] = {}
        steps: list[Callable[[], object]] = [
            lambda: self._save(result),
            lambda: computed.update({name: compute() for name, compute in (extras or {}).items()}),
            lambda: echo(result, self._as_json, computed),
            lambda: self._draw(result),
        ]
        failures = []
        for step in steps:
            try:
                step()
            except Exception as failure:
                failures.append(failure)
        if failures:
            raise failures[0]

    def _save(self, result: Any) -> None:
        if self._data and self._journal:
            try:
                result.save(self._data, overwrite=self._overwrite)
            except OSError as error:
                raise OSError(f"{self._data} was not saved: {error}") from error
            self._journal.unlink(missing_ok=True)
            click.echo(f"Saved {self._data}", err=True)

    def _draw(self, result: Any) -> None:
        if self._figure:
            save_figure(result, self._figure, self._overwrite)
