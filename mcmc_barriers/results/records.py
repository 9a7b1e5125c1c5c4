"""The base of every dataclass that can be saved, and of every result."""

import dataclasses
import functools
import math
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmc_barriers.results.saveable import Array as Array
from mcmc_barriers.results.saveable import PathName as PathName
from mcmc_barriers.results.saveable import Saveable, function_name
from mcmc_barriers.results.symbols import printable
from mcmc_barriers.results.text import LINE_WIDTH
from mcmc_barriers.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PARTIAL = "PARTIAL: "


def _printing(show: Callable[[Any], str]) -> Callable[[Any], str]:
    """Every record's text suits the encoding of standard output, and a partial result's begins by saying so."""

    @functools.wraps(show)
    def shown(record: Any) -> str:
        text, partial = show(record), isinstance(record, Result) and record.partial
        if partial and not text.startswith(_PARTIAL):
            text = f"{textwrap.fill(f'{_PARTIAL}{partial}.', LINE_WIDTH)}\n\n{text}"
        return printable(text)

    return shown


class Record(Saveable):
    """A frozen dataclass of numbers, text, arrays, datasets, tuples and other records."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in {"__str__", "__repr__"} & set(vars(cls)):
            setattr(cls, name, _printing(getattr(cls, name)))

    def __str__(self) -> str:
        """The call that builds it, without arguments that have their default value."""
        values = [(field, getattr(self, field.name)) for field in dataclasses.fields(self)]
        shown = [
            f"{field.name}={function_name(value) if callable(value) else repr(value)}"
            for field, value in values
            if value != field.default or (field.name == "order" and not field.kw_only)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def _derived(self) -> dict[str, Any]:
        """Figures that `to_dict` gives beside the fields."""
        return {}

    def to_dict(self) -> dict[str, Any]:
        """Everything but bulky internals, as JSON types. NaN and infinities, which JSON lacks, become None."""
        shown = [field.name for field in dataclasses.fields(self) if field.repr]
        values = {name: getattr(self, name) for name in shown} | self._derived()
        return {"type": type(self).__name__} | {name: _plain(value) for name, value in values.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind != "f" or np.isfinite(value).all()
        return value.tolist() if finite else np.where(np.isfinite(value), value, np.array(None)).tolist()
    if callable(value):
        return function_name(value)
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if hasattr(value, "variables"):
        return {name: _plain(variable.values) for name, variable in value.variables.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def array(*dimensions: str, default: Any = dataclasses.MISSING) -> Any:
    """A field that holds an array. An array with fewer axes takes the last of these names."""
    return dataclasses.field(default=default, metadata={"dimensions": dimensions})


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Record):
    """Prints as a short table, plots, and saves."""

    version: str = __version__
    partial: str = ""
    """Why this is only part of what was asked for; empty if it is all."""

    def __str__(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the fields alone. What was computed from them is computed again when it is needed."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def complete(self) -> Any:
        """Compute any field that is left until it is needed."""

    def to_dict(self) -> dict[str, Any]:
        self.complete()
        return super().to_dict()

    def plot(self) -> "Figure":
        """Draw the result in a new Matplotlib figure, and return it."""
        raise NotImplementedError

    def save(self, path: PathName, *, overwrite: bool = False) -> None:
        """Write a NetCDF file that `load` reads. An existing file is kept unless `overwrite` is set."""
        from mcmc_barriers.results.storage import write

        self.complete()
        write(self, path, overwrite=overwrite)
