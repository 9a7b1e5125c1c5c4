"""The argument `checkpoint`: a measurement that goes on where it stopped, and leaves a partial result when stopped."""

import dataclasses
import functools
import inspect
import numbers
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.measure.journal import Journal, Unfinished, keeping
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.fingerprints import fingerprint
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.files import require_writable
from mcmc_barriers.results.records import Record, Result
from mcmc_barriers.version import __version__

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_NOT_IN_A_RESULT = "checkpoint", "workers", "progress"
_PARTIAL = "this run was interrupted. It shows only what was finished in order; the same call goes on from there"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a measurement that has a `checkpoint`. The same call goes on from there.

    Attributes
    ----------
    partial
        The result so far, which is also saved; None if too little was finished.
    signal
        The signal's number.

    Examples
    --------
    >>> try:
    ...     times = hitting_times(model, chain, target=0.5, checkpoint="run.journal")
    ... except Interrupted as stop:
    ...     print(stop.partial)  # doctest: +SKIP
    """

    partial: Result | None = None
    signal: int = signal.SIGINT


class AnotherCall(ValueError):
    """A checkpoint holds the work of a different measurement."""


class _Call(NamedTuple):
    digests: dict[str, str]
    """Of each thing that the result depends on."""
    seed: int


def _described(value: Any) -> Any:
    """In the terms that `fingerprint` sees all of."""
    if isinstance(value, Instance):
        return repr(value), value.fingerprint, value.names
    if isinstance(value, Model):
        return str(value), value.fingerprint
    if isinstance(value, Record):
        return type(value).__name__, *(_described(getattr(value, field.name)) for field in dataclasses.fields(value))
    if hasattr(value, "items"):  # A pandas table is no Mapping, and iterating over it gives only its column names.
        return _described(list(value.items()))
    if isinstance(value, numbers.Real):
        return int(float(value)) if float(value).is_integer() and not isinstance(value, int) else value
    if isinstance(value, Iterable) and not isinstance(value, str | np.ndarray):
        return tuple(map(_described, value))
    return value


def _seed_for(journal: Journal, name: str, given: Mapping[str, Any], path: Path) -> int:
    """Check that the journal is for this call. Its seed serves a call that names none."""
    facts = {"measurement": name, "version of mcmc-barriers": __version__, **given}
    digests = {key: fingerprint(_described(value)) for key, value in facts.items() if key not in _NOT_IN_A_RESULT}
    del digests["seed"]
    seed = given["seed"] if given.get("resume") is None or given["seed"] is not None else given["resume"].seed
    if not journal.has_work:
        journal.begin(_Call(digests, seed := arguments.seed_or_fresh(seed)))
        return seed
    earlier: _Call = journal.call
    differences = [key for key in digests if digests[key] != earlier.digests.get(key)]
    if differences or seed not in (None, earlier.seed):
        raise AnotherCall(
            f"{path} holds the work of a call with another {(differences or ['seed'])[0]}; "
            "repeat that call, or delete the file to start again"
        )
    return earlier.seed


@contextmanager
def _terminable() -> Iterator[None]:
    """Treat SIGTERM, which ends a cluster's job, as Ctrl-C, unless the user's program has its own use for it."""

    def interrupt(number: int, _: object) -> None:
        stop = Interrupted()
        stop.signal = number
        raise stop

    on_main_thread = threading.current_thread() is threading.main_thread()
    is_free = on_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if is_free:
        signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        if is_free:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def partial_path(checkpoint: Path) -> Path:
    return checkpoint.with_name(f"{checkpoint.name.removesuffix('.journal')}.partial.nc")


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    file = path.open("a+b")
    try:
        yield file
    finally:
        # Closing tries again to write what a full disk refused.
        with suppress(OSError):
            file.close()


def _report(stop: Interrupted, function: Callable[..., Any], given: dict[str, Any], path: Path) -> None:
    """Make the partial result by running the measurement on its journal alone."""
    if not path.exists():
        stop.args = ("Nothing had been finished.",)
        return
    stop.args = (f"What is finished is kept in {path}; run the same again to go on.",)
    with suppress(Unfinished), path.open("rb") as file, keeping(Journal(file, reading=True)):
        stop.partial = dataclasses.replace(function(**given), partial=_PARTIAL)
    if stop.partial is not None:
        try:
            stop.partial.save(partial_path(path), overwrite=True)
            stop.args = (f"Saved {partial_path(path)}. {stop}",)
        except OSError as error:
            stop.args = (f"The partial result was not saved: {error}. {stop}",)


def _run(function: Callable[..., Value], given: dict[str, Any], path: Path) -> Value:
    journal = None
    try:
        with _opened(path) as file:
            journal = Journal(file)
            try:
                given["seed"] = _seed_for(journal, function.__name__, given, path)
                with _terminable(), keeping(journal):
                    return function(**given)
            finally:
                journal.stop_writing()
    finally:
        if journal and not journal.has_work:
            path.unlink(missing_ok=True)


def resumable(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Give meaning to a measurement's argument `checkpoint`. All that goes through `Ensemble` or `kept` is kept."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def measure(*positional: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        checkpoint: Any = keywords.get("checkpoint")
        if checkpoint is None:
            return function(*positional, **keywords)
        path = require_writable(checkpoint, overwrite=True)
        bound = signature.bind(*positional, **keywords)
        bound.apply_defaults()
        # The arguments are read more than once.
        given = {name: list(value) if isinstance(value, Iterator) else value for name, value in bound.arguments.items()}
        try:
            result = _run(function, given, path)
        except KeyboardInterrupt as error:
            stop = error if isinstance(error, Interrupted) else Interrupted()
            _report(stop, function, given, path)
            raise stop from None
        partial_path(path).unlink(missing_ok=True)
        return result

    return measure
