"""A record as JSON and groups of arrays, and back."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mcmc_barriers.results.saveable import Array, Saveable, function_name

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1
_ROOT_GROUP = "result"


class Group(NamedTuple):
    variables: dict[str, tuple[tuple[str, ...], Array]]
    """Each array with the names of its axes."""
    coordinates: list[str]

    @staticmethod
    def of(dataset: "xr.Dataset") -> "Group":
        # Text comes back from a file as objects.
        variables: dict[Any, Any] = {
            name: (one.dims, one.values.astype(str) if one.dtype == object else one.values)
            for name, one in dataset.variables.items()
        }
        return Group(variables, list(map(str, dataset.coords)))

    def dataset(self) -> "xr.Dataset":
        import xarray as xr

        return xr.Dataset(self.variables).set_coords(self.coordinates)


Groups = dict[str, Group]


def require_version(version: int, source: object) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {version} and this release reads only {FORMAT_VERSION}; upgrade mcmc-barriers"
        )


def encode(value: Any, groups: Groups, path: tuple[str, ...] = ()) -> Any:
    """JSON for a value, with its arrays moved into `groups`."""
    if value is None or isinstance(value, int | str):
        return value
    name = "_".join(path) or _ROOT_GROUP
    if isinstance(value, Saveable):
        fields, arrays = {}, {}
        for field in dataclasses.fields(value):
            item = getattr(value, field.name)
            if isinstance(item, np.ndarray):
                arrays[field.name] = field.metadata["dimensions"][-item.ndim :], item
                fields[field.name] = {"group": name, "variable": field.name}
            else:
                fields[field.name] = encode(item, groups, (*path, field.name))
        if arrays:
            groups[name] = Group(arrays, [])
        return {"type": type(value).__name__, "fields": fields}
    if hasattr(value, "data_vars"):
        groups[name] = Group.of(value)
        return {"group": name}
    if isinstance(value, tuple | list):
        return [encode(item, groups, (*path, str(index))) for index, item in enumerate(value)]
    if callable(value):
        return function_name(value)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(float(value))}
    return value.item() if isinstance(value, np.generic) else value


def decode(value: Any, groups: Groups) -> Any:
    if isinstance(value, list):
        return tuple(decode(item, groups) for item in value)
    match value:
        case {"type": name, "fields": fields}:
            return Saveable.classes[name](**{key: decode(item, groups) for key, item in fields.items()})
        case {"group": group, "variable": variable}:
            return groups[group].variables[variable][1]
        case {"group": group}:
            return groups[group].dataset()
        case {"float": text}:
            return float(text)
    return value
