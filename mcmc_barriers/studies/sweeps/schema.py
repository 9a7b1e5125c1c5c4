"""What a study file may say."""

import difflib
import itertools
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    create_model,
    model_validator,
)

from mcmc_barriers.arguments import MOST_STEPS
from mcmc_barriers.models.declaration import collect_parameters, declared_models
from mcmc_barriers.models.readers.source import Source
from mcmc_barriers.results.records import PathName
from mcmc_barriers.studies.declarations import OPTIONS, Kind, Option

MOST_VALUES = 10**5
_MODEL_AXES = "n k k_chain order signed snr samples sigma p q"
_OPTION_AXES = (
    "start well start_overlap target target_energy steps max_steps chains draws thin spacing accuracy budget gap D eps"
)
"""Saved sweeps have their axes in these orders, which nothing new may change. Other keys follow."""


def _folded(key: str) -> str:
    return key.casefold().replace("-", "_")


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _name_misspelt_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        known = [field.alias or name for name, field in cls.model_fields.items()]
        spellings = {_folded(key): key for key in known}
        plain = {
            key if key in known else spellings.get(_folded(key), _folded(key)): value for key, value in values.items()
        }
        if len(plain) < len(values):
            raise ValueError("a key is given twice, in different spellings")
        for key in plain if cls.model_config["extra"] == "forbid" else ():
            if key not in known:
                close = difflib.get_close_matches(key, known, 1)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return plain


class _Range(_Table):
    first: float = Field(alias="from", allow_inf_nan=False)
    to: float = Field(allow_inf_nan=False)
    count: int = Field(ge=2, le=MOST_VALUES)
    spacing: Literal["even", "log"] = "even"


def _values(given: Any, whole: bool = False) -> list[Any]:
    """One value, a list, or a range. A range is rounded, so that one with more points meets the same values."""
    if isinstance(given, Mapping):
        span = _Range.model_validate(given)
        if span.spacing == "log" and min(span.first, span.to) <= 0:
            raise ValueError("a range with log spacing must be positive")
        spread = (np.geomspace if span.spacing == "log" else np.linspace)(span.first, span.to, span.count)
        return [round(value) if whole else float(f"{value:.12g}") for value in spread.tolist()]
    listed = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    if not listed:
        raise ValueError("the list is empty")
    return [value.item() if isinstance(value, np.generic) else value for value in listed]


def _numbers(given: Any, whole: bool = False) -> list[Any]:
    values = _values(given, whole)
    if any(isinstance(value, bool) for value in values):
        raise ValueError("it must be a number, not true or false")
    if whole and any(isinstance(value, float) and value > MOST_STEPS for value in values):
        raise ValueError(f"it must be at most {MOST_STEPS:.3g}")
    return values


Reals = Annotated[list[float], BeforeValidator(lambda given: _numbers(given))] | None
Positives = Annotated[list[PositiveFloat], BeforeValidator(lambda given: _numbers(given))] | None
Counts = Annotated[list[PositiveInt], BeforeValidator(lambda given: _numbers(given, True))] | None
Wholes = Annotated[list[int], BeforeValidator(lambda given: _numbers(given, True))] | None
Flags = Annotated[list[bool], BeforeValidator(lambda given: _values(given))] | None
Words = Annotated[list[str], BeforeValidator(lambda given: _values(given))] | None


class _ModelSource(_Table):
    """The keys of [model] that are not parameters."""

    name: str | Callable[..., Any]
    data: str | None = None
    response: str | None = None
    reference: list[str] | None = None
    header: bool | None = None
    row_names: bool | None = None
    features: list[str] | None = None
    ignore: list[str] | None = None
    footer: int | None = None
    decimal: str | None = None

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class ChainTable(_Table):
    rule: Words = None
    radius: Counts = None
    anneal_steps: Counts = None
    tempering: Flags = None
    beta: Reals = None
    bayes: Reals = None


def _in_order(types: Mapping[str, Any], leading: str) -> dict[str, Any]:
    """Pydantic's fields, none of which is required."""
    return {name: (types[name], None) for name in [*leading.split(), *sorted(types)]}


def _list_type(option: Option) -> Any:
    if option.kind is Kind.CHOICE:
        choice: Any = Literal[option.choices]
        return Annotated[list[choice], BeforeValidator(lambda given: _values(given))] | None
    lists = {Kind.REAL: Reals, Kind.POSITIVE: Positives, Kind.COUNT: Counts, Kind.FLAG: Flags, Kind.NAME: Words}
    return lists[option.kind]


def _option_fields() -> dict[str, Any]:
    """A list of values for each option that a measurement declares."""
    found: dict[str, Option] = {}
    for option in itertools.chain(*OPTIONS.values()):
        if found.setdefault(option.name, option).kind is not option.kind:
            raise TypeError(f"two measurements declare {option.name} with different kinds")
    return _in_order({name: _list_type(option) for name, option in found.items()}, _OPTION_AXES)


def _parameter_fields() -> dict[str, Any]:
    """A list of values for each parameter that a model declares. The model checks their range."""
    parameters = collect_parameters(declared_models())
    for keys in _ModelSource.model_fields, ChainTable.model_fields, _option_fields():
        if taken := parameters.keys() & keys:
            raise TypeError(f"a model declares {min(taken)}, which already has another meaning in a study")
    lists = {int: Wholes, float: Reals, bool: Flags, str: Words}
    return _in_order({name: lists[parameter.kind] for name, parameter in parameters.items()}, _MODEL_AXES)


if TYPE_CHECKING:
    ModelTable = _ModelSource
    OptionsTable = _Table
else:
    ModelTable = create_model("ModelTable", __base__=_ModelSource, **_parameter_fields())
    OptionsTable = create_model("OptionsTable", __base__=_Table, **_option_fields())


class StudyFile(_Table):
    measurement: str
    seed: int = Field(0, ge=0)
    instances: int | None = Field(None, ge=1, le=10**6)
    together: list[str] = []
    model: ModelTable
    chain: ChainTable = ChainTable()
    options: OptionsTable = OptionsTable()


def read_study(study: PathName | Mapping[str, Any]) -> StudyFile:
    """A data file is looked for beside the study file that names it."""
    source = "the study" if isinstance(study, Mapping) else str(study)
    try:
        given = study if isinstance(study, Mapping) else tomllib.loads(Source(Path(study).expanduser()).text())
        checked = StudyFile.model_validate(given)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{source} is not valid TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(part for part in first["loc"][:3] if isinstance(part, str))
        message = first["msg"].removeprefix("Value error, ")
        value = f", not {first['input']!r}" if message.startswith("Input should") else ""
        raise ValueError(f"{source}: {place and place + ': '}{message}{value}") from None
    if checked.model.data and not isinstance(study, Mapping):
        checked.model.data = str(Path(study).expanduser().parent / Path(checked.model.data).expanduser())
    return checked
