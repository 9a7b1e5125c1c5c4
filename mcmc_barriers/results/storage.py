"""The NetCDF layout of results; docs/files.md describes it."""

import io
import json
import zlib
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import xarray as xr
from xarray.backends import H5NetCDFStore

from mcmc_barriers.results.encoding import FORMAT_VERSION, Group, Groups, decode, encode, require_version
from mcmc_barriers.results.files import replacing
from mcmc_barriers.results.saveable import Array, PathName, Saveable

FORMAT = "mcmc-barriers"


def _plain_bytes(values: Array) -> Any:
    if values.dtype.kind == "U":
        return json.dumps(values.tolist()).encode()
    # Reading need not keep a NaN's sign.
    values = np.where(np.isnan(values), np.nan, values) if values.dtype.kind == "f" else values
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<"))


def _checksum(record: str, groups: Groups) -> int:
    """HDF5's own checksums miss text, and a chunk that is lost reads as zeros."""
    checksum = zlib.crc32(record.encode())
    for _, group in sorted(groups.items()):
        for _, (_, values) in sorted(group.variables.items()):
            checksum = zlib.crc32(_plain_bytes(values), checksum)
    return checksum


def write(result: Saveable, path: PathName, *, overwrite: bool) -> None:
    groups: Groups = {}
    record = json.dumps(encode(result, groups), allow_nan=False)
    attributes = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "record": record,
        "checksum": _checksum(record, groups),
    }
    # HDF5 can crash the process when a disk fills up under it, so it only ever writes to memory.
    # `to_netcdf` would then ask any open Dask client for a lock on that memory, and fail.
    with h5netcdf.File(content := io.BytesIO(), "w") as file:
        file.attrs.update(attributes)
        for name, group in groups.items():
            checksums = {
                key: {"fletcher32": True}
                for key, (_, one) in group.variables.items()
                if one.size and one.ndim and one.dtype.kind != "U"
            }
            group.dataset().dump_to_store(H5NetCDFStore(file.create_group(name), mode="w"), encoding=checksums)
    with replacing(path, overwrite) as temporary:
        temporary.write_bytes(content.getbuffer())


def read(path: PathName) -> Saveable:
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", decode_timedelta=False, phony_dims="sort") as opened:
                attributes = opened.attrs
                groups = {name: Group.of(node.to_dataset()) for name, node in opened.children.items()}
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged, or is not a NetCDF-4 file") from error
    if attributes.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by mcmc-barriers")
    require_version(attributes.get("format_version", 0), path)
    try:
        if _checksum(attributes["record"], groups) != attributes["checksum"]:
            raise ValueError("wrong checksum")
        result: Saveable = decode(json.loads(attributes["record"]), groups)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: its record does not match its contents ({error!r})") from error
    return result
