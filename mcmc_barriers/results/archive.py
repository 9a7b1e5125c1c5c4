"""A result as the bytes of a small ZIP file, which is far quicker to write than NetCDF; see docs/files.md."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from mcmc_barriers.results.encoding import FORMAT_VERSION, Group, Groups, decode, encode, require_version
from mcmc_barriers.results.records import Result

_DAMAGE = zipfile.BadZipFile, KeyError, TypeError, EOFError, NotImplementedError, RuntimeError, ValueError, OSError


class Damaged(ValueError):
    pass


def pack(result: Result, figures: Mapping[str, Any]) -> bytes:
    """Equal results give equal bytes."""
    groups: Groups = {}
    record, content = encode(result, groups), io.BytesIO()
    layout = {
        name: {"variables": {key: dims for key, (dims, _) in group.variables.items()}, "coordinates": group.coordinates}
        for name, group in groups.items()
    }
    members = {
        "figures.json": {
            "format_version": FORMAT_VERSION,
            "figures": {name: encode(value, {}) for name, value in figures.items()},
        },
        "record.json": {"record": record, "groups": layout},
    }
    with zipfile.ZipFile(content, "w") as archive:
        for name, value in members.items():
            archive.writestr(zipfile.ZipInfo(name), json.dumps(value, allow_nan=False))
        for name, group in groups.items():
            for key, (_, values) in group.variables.items():
                np.save(saved := io.BytesIO(), np.ascontiguousarray(values), allow_pickle=False)
                archive.writestr(zipfile.ZipInfo(f"{name}/{key}.npy"), saved.getvalue())
    return content.getvalue()


def read_figures(content: bytes, source: object = "a result") -> dict[str, Any]:
    """It checks the whole file."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            head = json.loads(archive.read("figures.json"))
            if archive.testzip() or "record.json" not in archive.namelist():
                raise zipfile.BadZipFile
            version, figures = head["format_version"], head["figures"]
    except _DAMAGE as error:
        raise Damaged(f"{source} is damaged") from error
    require_version(version, source)
    return {name: decode(value, {}) for name, value in figures.items()}


def unpack(content: bytes, source: object = "a result") -> Any:
    read_figures(content, source)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        saved = json.loads(archive.read("record.json"))
        groups = {
            name: Group(
                {
                    key: (tuple(dims), np.load(io.BytesIO(archive.read(f"{name}/{key}.npy"))))
                    for key, dims in layout["variables"].items()
                },
                layout["coordinates"],
            )
            for name, layout in saved["groups"].items()
        }
    return decode(saved["record"], groups)
