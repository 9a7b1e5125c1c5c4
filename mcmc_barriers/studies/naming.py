"""Models, instances, chains and starts from the plain values in a command or a study file."""

import dataclasses
import importlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmc_barriers import arguments
from mcmc_barriers.models.base import Model
from mcmc_barriers.models.declaration import declared_models
from mcmc_barriers.models.dynamics import Glauber, HeatBath, Metropolis, Sampler
from mcmc_barriers.models.schedules import Annealing, Tempering
from mcmc_barriers.results.records import Array

if TYPE_CHECKING:
    from mcmc_barriers.models.instances import Instance
    from mcmc_barriers.models.readers.files import Data

Spelling = Callable[[str], str]
"""How the user writes an argument's name."""

RULES: dict[str, Any] = {"metropolis": Metropolis, "glauber": Glauber, "heat-bath": HeatBath}
LAYOUT = "response", "header", "row_names", "features", "ignore", "footer", "decimal"
"""The options of the readers."""


def lookup(what: str, name: str, known: Mapping[str, Any]) -> Any:
    """Case, hyphens and underscores do not matter, so a class's own name serves too."""
    plain = {key.replace("-", "").replace("_", ""): value for key, value in known.items()}
    if (found := plain.get("".join(filter(str.isalnum, name.casefold())))) is None:
        raise ValueError(f"{what} must be one of {', '.join(known)}, not {name!r}")
    return found


def _public(name: str) -> Any:
    """What a declaration names is found among the public names, as `load` finds the classes in a saved result."""
    package = importlib.import_module("mcmc_barriers")
    if name not in package.__all__:
        raise TypeError(f"a model's declaration needs {name}, which __init__.pyi does not name")
    return getattr(package, name)


def _model_class(name: str) -> type[Model]:
    declaration = lookup("the model", name, declared_models())
    kind: type[Model] = _public(declaration.__name__.removesuffix("Parameters"))
    return kind


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None and value is not False}


def build_model(name: str | Callable[..., Model], values: Mapping[str, Any], spell: Spelling = str) -> Model:
    if callable(name):
        return name(**values)
    kind = _model_class(name)
    given = _given(values)
    fields = {field.name: field.default is dataclasses.MISSING for field in dataclasses.fields(kind)}
    if extra := [key for key in given if key not in fields]:
        raise ValueError(f"{name} takes no {spell(extra[0])}")
    if missing := [key for key, needed in fields.items() if needed and key not in given]:
        raise ValueError(f"{name} needs {spell(missing[0])}")
    return kind(**given)


def read_data(name: str, path: str, layout: Mapping[str, Any]) -> "Data":
    """`layout` has the reader's options, with None for those that are not given."""
    reader_name = lookup("the model", name, declared_models()).reader_name
    if reader_name is None:
        raise ValueError(f"{name} has no reader for files of data")
    reader: Callable[..., Data] = _public(reader_name)
    given = {key: value for key, value in layout.items() if value is not None}
    if "response" in given and "response" not in inspect.signature(reader).parameters:
        raise ValueError(f"{name} has no response")
    return reader(path, **given)


def _named_state(model: Model, members: Sequence[str], names: Sequence[str] | None) -> Array:
    """The listed sites are members or plus spins; a minus before a name gives that member its sign."""
    places = {name: at for at, name in enumerate(names or map(str, range(model.n)))}
    places = {name.casefold(): at for name, at in places.items()} | places
    state = np.full(model.n, -1 if model.spins else 0)
    for member in (member.strip() for member in members):
        negative = model.signed and member.startswith("-") and member not in places
        if (at := places.get(member[negative:], places.get(member[negative:].casefold()))) is None:
            raise ValueError(f"the reference names {member!r}, which is not a site of the data")
        state[at] = 1 - 2 * negative
    return state


def observe(
    name: str, values: Mapping[str, Any], found: "Data", reference: Sequence[str] | None, spell: Spelling = str
) -> "Instance":
    """The data set the sizes that are not given."""
    implied = _model_class(name)._implied_by(found)
    model = build_model(name, implied | _given(values), spell)
    signal = found.signal if reference is None else _named_state(model, reference, found.names)
    return model.observe(found.data, signal, found.names)


def build_chain(
    model: Model, beta: float | None = None, *, bayes: float | None = None, rule: str = "metropolis",
    radius: int | None = None, anneal_steps: int | None = None, tempering: bool = False, spell: Spelling = str,
) -> Sampler:  # fmt: skip
    if (beta is None) == (bayes is None):
        raise ValueError(f"give exactly one of {spell('beta')} and {spell('bayes')}")
    if (kind := lookup("the rule", rule, RULES)) is HeatBath and radius not in (None, 1):
        raise ValueError(f"heat-bath takes no {spell('radius')}")
    if anneal_steps and tempering:
        raise ValueError(f"give {spell('anneal_steps')} or {spell('tempering')}, not both")
    if bayes is not None:
        beta = arguments.real("bayes", bayes, 0) and bayes * model.bayes_beta
        if bayes and not beta:
            raise ValueError(f"the Bayes beta of {model} is zero; give {spell('beta')}")
    chain = kind(beta) if radius in (None, 1) else kind(beta, radius)
    chain.require_room(model)
    return Annealing(chain, anneal_steps) if anneal_steps else Tempering(chain) if tempering else chain


def build_start(start: str | None, well: float | None, overlap: float | None, spell: Spelling = str) -> Any:
    from mcmc_barriers.measure.starts import AtOverlap, Well

    if sum(value is not None for value in (start, well, overlap)) > 1:
        raise ValueError(f"give only one of {spell('start')}, {spell('well')} and {spell('start_overlap')}")
    if well is not None:
        return Well(well)
    return start or "uniform" if overlap is None else AtOverlap(overlap)
