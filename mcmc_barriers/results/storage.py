"""The NetCDF layout of results; docs/files.md describes it."""

import dataclasses
import io
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from mcmc_barriers.results.files import replacing
from mcmc_barriers.results.records import PathName, Record, Result, function_name

FORMAT = "mcmc-barriers"
FORMAT_VERSION = 1
_ROOT_GROUP = "result"


def _encode(value: Any, path: tuple[str, ...], groups: dict[str, xr.Dataset]) -> Any:
    """JSON for a value, with its arrays moved into `groups`."""
    name = "_".join(path) or _ROOT_GROUP
    if isinstance(value, Record):
        fields, arrays = {}, {}
        for field in dataclasses.fields(value):
            item = getattr(value, field.name)
            if isinstance(item, np.ndarray):
                arrays[field.name] = field.metadata["dimensions"][-item.ndim :], item
                fields[field.name] = {"group": name, "variable": field.name}
            else:
                fields[field.name] = _encode(item, (*path, field.name), groups)
        if arrays:
            groups[name] = xr.Dataset(arrays)
        return {"type": type(value).__name__, "fields": fields}
    if isinstance(value, xr.Dataset):
        groups[name] = value
        return {"group": name}
    if isinstance(value, tuple):
        return [_encode(item, (*path, str(index)), groups) for index, item in enumerate(value)]
    if callable(value):
        return function_name(value)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(float(value))}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, tree: xr.DataTree) -> Any:
    match value:
        case {"type": name, "fields": fields}:
            return Record.classes[name](**{key: _decode(item, tree) for key, item in fields.items()})
        case {"group": group, "variable": variable}:
            return tree[group][variable].values
        case {"group": group}:
            return tree[group].to_dataset()
        case {"float": text}:
            return float(text)
        case list():
            return tuple(_decode(item, tree) for item in value)
    return value


def write(result: Result, path: PathName, *, overwrite: bool) -> None:
    groups: dict[str, xr.Dataset] = {}
    record = json.dumps(_encode(result, (), groups), allow_nan=False)
    root = xr.Dataset(attrs={"format": FORMAT, "format_version": FORMAT_VERSION, "record": record})
    checksums = {
        f"/{name}": {key: {"fletcher32": True} for key, variable in group.variables.items() if variable.size}
        for name, group in groups.items()
    }
    # HDF5 can crash the process when a disk fills up under it, so it only ever writes to memory.
    content = io.BytesIO()
    xr.DataTree.from_dict({"/": root, **groups}).to_netcdf(content, engine="h5netcdf", encoding=checksums)
    with replacing(path, overwrite) as temporary:
        temporary.write_bytes(content.getbuffer())


def read(path: PathName) -> Result:
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", decode_timedelta=False, phony_dims="sort") as opened:
                tree = opened.load()
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged, or is not a NetCDF-4 file") from error
    if tree.attrs.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by mcmc-barriers")
    try:
        if (version := tree.attrs["format_version"]) <= FORMAT_VERSION:
            result: Result = _decode(json.loads(tree.attrs["record"]), tree)
            return result
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: its record does not match its contents ({error!r})") from error
    raise ValueError(
        f"{path} has format version {version} and this release reads up to {FORMAT_VERSION}; upgrade mcmc-barriers"
    )
