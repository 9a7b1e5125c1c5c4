"""The points and the cells of a study. A cell's name and seeds come from its parameters alone."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from mcmc_barriers.models.base import Model
from mcmc_barriers.models.custom import CustomModel, IrreproducibleError
from mcmc_barriers.models.dynamics import Sampler
from mcmc_barriers.models.fingerprints import fingerprint
from mcmc_barriers.models.instances import Instance, ObservedInstance
from mcmc_barriers.results.records import PathName
from mcmc_barriers.studies import naming
from mcmc_barriers.studies.comparison_start import choose_start
from mcmc_barriers.studies.sweeps.measurements import ALIASES, MEASUREMENTS, STARTS, Measurement
from mcmc_barriers.studies.sweeps.schema import read_study

MOST_CELLS = 10**7
DEFAULT_INSTANCES, DEFAULT_CHAINS = 16, 16
_FILE_KEYS = {"name", "data", "reference", *naming.LAYOUT}


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def _seed(*parts: Any) -> int:
    return int(_digest(*parts)[:13], 16)


def _name_compared_start(options: dict[str, Any]) -> None:
    """A start that is left open stays out of the options, so that `compare` chooses it."""
    if "start" in options:
        names = {name: name for name in ("well", "uniform", "planted")}
        options["start"] = naming.lookup("start", options["start"], names)
    if "start_overlap" in options:
        options["start"] = naming.build_start(options.get("start"), options.get("well"), options.pop("start_overlap"))
    choose_start(*(options.get(key) for key in ("start", "well", "D", "eps")))


class Point(NamedTuple):
    """All that a worker needs to run any instance of one point."""

    measurement: str
    model: Model
    observed: Instance | None
    chain: Sampler | None
    options: dict[str, Any]
    draws: str
    """What fixes its instances. Chains, temperatures and options do not."""
    runs: str
    """What fixes its runs."""
    name: str
    """It also changes with a custom model's code, and with the names in own data."""

    @property
    def max_steps(self) -> int | None:
        """Where runs can be continued, their limit. It is not in the point's name."""
        return self.options["max_steps"] if self.measurement == "hitting_times" else None

    def instance_seed(self, index: int) -> int:
        return _seed(self.draws, index)

    def run_seed(self, index: int) -> int:
        return _seed(self.runs, index)


class Grid:
    """A checked study. `axes` maps each key with several values to them; keys that go `together` share an axis."""

    def __init__(self, study: PathName | Mapping[str, Any]) -> None:
        self.study = file = read_study(study)
        named = MEASUREMENTS | {alias: MEASUREMENTS[name] for alias, name in ALIASES.items()}
        self.measurement: Measurement = naming.lookup("measurement", file.measurement, named)
        self._tables = [
            {key: value for key, value in table if value is not None and key not in _FILE_KEYS}
            for table in (file.model, file.chain, file.options)
        ]
        self._values = {key: values for table in self._tables for key, values in table.items()}
        self._require_keys()
        self.followers = {key: self._values[key] for key in file.together[1:]}
        if any(len(values) != len(self._values[file.together[0]]) for values in self.followers.values()):
            raise ValueError(f"the lists of {', '.join(file.together)} go together, so they must be equally long")
        self.axes = {
            key: values for key, values in self._values.items() if len(values) > 1 and key not in self.followers
        }
        for key, values in self.axes.items():
            if len(set(values)) < len(values):
                hint = "; name first in together a key whose values all differ" * (key in file.together)
                raise ValueError(f"{key} has a value twice{hint}")
        layout = {key: getattr(file.model, key) for key in naming.LAYOUT}
        self._data = file.model.data and naming.read_data(str(file.model.name), file.model.data, layout)
        self.instances = file.instances or (
            1 if self._data or self.measurement.subject == "model" else DEFAULT_INSTANCES
        )
        self.cells_each = self.instances if self.measurement.subject in ("instance", "one") else 1
        self.shape = tuple(map(len, self.axes.values()))
        if (count := len(self)) > MOST_CELLS:
            raise ValueError(f"the study has {count:,} cells, and the limit is {MOST_CELLS:,}")
        self._fingerprints: dict[str, str] = {}
        self._subject = lru_cache(maxsize=1)(self._build_subject)

    def __len__(self) -> int:
        return math.prod(self.shape) * self.cells_each

    def _require_keys(self) -> None:
        file, (_, chain, options), measurement = self.study, self._tables, self.measurement
        if extra := [key for key in options if key not in measurement.takes]:
            raise ValueError(f"options: {measurement.name} takes no {extra[0]}")
        if missing := [key for key in measurement.needs if key not in options]:
            raise ValueError(f"options: {measurement.name} needs {missing[0]}")
        if measurement.name == "hitting_times" and ("target" in options) == ("target_energy" in options):
            raise ValueError("options: hitting_times needs exactly one of target and target_energy")
        if chain and not measurement.has_chain:
            raise ValueError(f"{measurement.name} takes no [chain]")
        if len(set(file.together)) < len(file.together):
            raise ValueError("together names a key twice")
        if absent := [key for key in file.together if key not in self._values]:
            raise ValueError(f"together names {absent[0]!r}, which the study does not set")
        about_data = [key for key in ("reference", *naming.LAYOUT) if getattr(file.model, key) is not None]
        if file.model.data is None and about_data:
            raise ValueError(f"model: {' and '.join(about_data)} would need data")
        if file.model.data and measurement.subject in ("one", "model"):
            raise ValueError(f"{measurement.name} is about a model, and takes no data")
        if file.instances not in (None, 1) and (file.model.data or measurement.subject == "model"):
            raise ValueError(
                f"{'data are one instance' if file.model.data else 'theory draws nothing'}; leave out instances"
            )

    def _build_subject(self, items: tuple[tuple[str, Any], ...]) -> tuple[Model, Instance | None, str, str]:
        table, observed = self.study.model, None
        if self._data:
            observed = naming.observe(str(table.name), dict(items), self._data, table.reference)
        model = observed.model if observed else naming.build_model(table.name, dict(items))
        described = {key: value for key, value in model.to_dict().items() if key != "k_chain"}
        # A function of the user's can hide its arguments in the functions of the model that it builds.
        sources: list[Any] = [item for item in sorted(items) if item[0] != "k_chain" and isinstance(model, CustomModel)]
        if isinstance(observed, ObservedInstance):
            sources += [observed.digest, _digest(None if observed.signal is None else observed.signal.tolist())]
        draws, details = _digest(self.study.seed, described, sources), ""
        if observed and observed.names:
            details = _digest(observed.names)
        elif isinstance(model, CustomModel):
            details = self._fingerprint(model, f"{draws} {model.squared_norm}")
        return model, observed, draws, details

    def _fingerprint(self, model: CustomModel, key: str) -> str:
        """Taken once: running a function can change its globals, and a point must keep its name to the end."""
        if key not in self._fingerprints:
            try:
                self._fingerprints[key] = model.fingerprint
            except IrreproducibleError:
                raise
            except Exception as error:
                # Its cells report the failure, and the other points go on.
                self._fingerprints[key] = fingerprint(model.energy, model.change, model.simulate, str(error))
        return self._fingerprints[key]

    def _point(self, values: dict[str, Any]) -> Point:
        sizes, moves, options = ({key: values[key] for key in table} for table in self._tables)
        (model, observed, draws, details), measurement = self._subject(tuple(sizes.items())), self.measurement
        chain = naming.build_chain(model, **moves) if measurement.has_chain else None
        if measurement.name == "compare":
            _name_compared_start(options)
        elif "start" in measurement.takes:
            start = options.pop("start", None)
            if start is not None:
                start = naming.lookup("start", start, {"uniform": "uniform", "planted": "planted"})
            options["start"] = naming.build_start(start, *(options.pop(key, None) for key in STARTS[1:]))
        if measurement.name == "hitting_times":
            options.setdefault("chains", DEFAULT_CHAINS)
        if options.get("target") is not None:
            model.levels.first_reaching(options["target"])
            if observed:
                observed.require_signal("target")
            if "well" in values:
                model.levels.passage(values["well"], options["target"])
        if measurement.subject == "all" and not observed:
            options["instances"] = self.instances
        lasting = {
            key: value for key, value in options.items() if (key, measurement.name) != ("max_steps", "hitting_times")
        }
        runs = _digest(measurement.name, draws, model.squared_norm, repr(chain), lasting)[:20]
        name = _digest(runs, details)[:20] if details else runs
        return Point(measurement.name, model, observed, chain, options, draws, runs, name)

    def points(self) -> Iterator[Point]:
        """In the order of the flattened grid."""
        fixed = {key: values[0] for key, values in self._values.items()}
        for places in itertools.product(*map(range, self.shape)):
            at = dict(zip(self.axes, places, strict=True))
            at |= {key: at.get(self.study.together[0], 0) for key in self.followers}
            values = {key: self._values[key][place] for key, place in at.items()}
            try:
                yield self._point(fixed | values)
            except (ValueError, TypeError) as error:
                where = ", ".join(f"{key} = {value}" for key, value in values.items())
                raise ValueError(f"{where and f'at {where}: '}{error}") from error

    @property
    def title(self) -> str:
        table = self.study.model
        fixed = [
            f"{key} = {values[0]:g}" if isinstance(values[0], float) else f"{key} = {values[0]}"
            for key, values in self._values.items()
            if len(values) == 1
        ]
        return f"{self.measurement.name} on {getattr(table.name, '__name__', table.name)}: {', '.join(fixed)}".rstrip(
            ": "
        )
