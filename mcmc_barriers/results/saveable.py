"""The little that the file formats know of a record. It lies below them, so that a result can save itself."""

import dataclasses
from os import PathLike
from typing import Any, ClassVar, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
PathName: TypeAlias = str | PathLike[str]


class Saveable:
    """A dataclass that is saved as its class's name and its fields."""

    classes: ClassVar[dict[str, type["Saveable"]]] = {}
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        Saveable.classes.setdefault(cls.__name__, cls)


def function_name(function: Any) -> str:
    """All that is kept of a user's function."""
    return str(getattr(function, "__name__", type(function).__name__))
