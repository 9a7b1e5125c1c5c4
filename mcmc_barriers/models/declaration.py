"""How a built-in model declares its parameters, once, for its class, the command and study files.

The declarations are in the files `*_parameters.py` beside this one. They import no NumPy, so that `--help` is quick.
"""

import dataclasses
import functools
import importlib
import os
import types
import typing
from typing import Any, ClassVar, NamedTuple, TypeVar, dataclass_transform


def meaning(text: str) -> dict[str, str]:
    """The metadata of a parameter's field: what `--help` says of it."""
    return {"meaning": text}


SITES = meaning("Number of sites, features or vertices.")
PLANTED_SIZE = meaning("Size of the planted support.")
CHAIN_SIZE = meaning("Run the chain on supports of this size.  [default: k]")


class Parameters:
    """The base of a `@declared` class `XParameters`, from which the public model `X` inherits its fields.

    Each field is an int, a float, a str or a bool, and has a `meaning`. It may default to None, and a bool
    defaults to False.
    """

    command_name: ClassVar[str]
    """The model's name in the command and in study files."""
    reader_name: ClassVar[str | None] = None
    """The public function that reads the file of `--data`, or of a study's `data`."""
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]


Declaration = TypeVar("Declaration", bound=type[Parameters])


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def declared(declaration: Declaration) -> Declaration:
    """Make its annotations fields. Writing methods for them is slow, and is left to the model's own `@dataclass`."""
    dataclasses.dataclass(frozen=True, init=False, repr=False, eq=False)(declaration)
    return declaration


class Parameter(NamedTuple):
    """One name, over all the models that take it."""

    kind: type
    meanings: list[str]
    defaults: dict[str, Any]
    """By the name of each model that takes it; None where it has no default."""


@functools.cache
def declared_models() -> dict[str, type[Parameters]]:
    """Each built-in model's declaration, by its name in the command."""
    found: dict[str, type[Parameters]] = {}
    for file in sorted(os.listdir(os.path.dirname(__file__))):
        if file.startswith(".") or not file.endswith("_parameters.py"):
            continue
        module = importlib.import_module(f"{__package__}.{file.removesuffix('.py')}")
        for declaration in Parameters.__subclasses__():
            if declaration.__module__ != module.__name__:
                continue
            if found.setdefault(declaration.command_name, declaration) is not declaration:
                raise TypeError(f"two models are named {declaration.command_name}")
    return found


def _checked_kind(model: str, field: dataclasses.Field[Any]) -> type:
    is_union = isinstance(field.type, types.UnionType)
    kinds = set(typing.get_args(field.type)) - {types.NoneType} if is_union else {field.type}
    if len(kinds) != 1 or not kinds <= {int, float, str, bool}:
        raise TypeError(f"{field.name} of {model} must be an int, a float, a str or a bool, not {field.type!r}")
    if kinds == {bool} and field.default is not False:
        raise TypeError(f"{field.name} of {model} is a flag, so it must default to False")
    if "meaning" not in field.metadata:
        raise TypeError(f"{field.name} of {model} needs field(metadata=meaning(...))")
    return typing.cast(type, kinds.pop())


def collect_parameters(models: dict[str, type[Parameters]]) -> dict[str, Parameter]:
    """Every parameter of these models. Models that share a name share an option, so they must agree on its type."""
    found: dict[str, Parameter] = {}
    for model, declaration in models.items():
        for field in dataclasses.fields(declaration):
            kind = _checked_kind(model, field)
            parameter = found.setdefault(field.name, Parameter(kind, [], {}))
            if parameter.kind is not kind:
                raise TypeError(f"{field.name} of {model} must have the type that it has in {min(parameter.defaults)}")
            if field.metadata["meaning"] not in parameter.meanings:
                parameter.meanings.append(field.metadata["meaning"])
            parameter.defaults[model] = None if field.default is dataclasses.MISSING else field.default
    return found
