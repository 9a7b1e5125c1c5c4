"""The lowest state that some runs have seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mcmc_barriers.models.base import Model
from mcmc_barriers.models.instances import Instance
from mcmc_barriers.results.records import Array, Record, array

_MOST_SHOWN = 200


@dataclass(frozen=True, eq=False)
class BestState(Record):
    """`names` are those of the members, or of the plus spins; their indices if the instance has no names."""

    model: Model
    energy: float
    names: tuple[str, ...]
    overlap: float | None
    compact: Array = array("slot")

    @property
    def state(self) -> Array:
        """The state, of length n."""
        return self.model.expand(self.compact)

    def _derived(self) -> dict[str, Any]:
        return {"sites": np.flatnonzero(self.state > 0 if self.model.spins else self.state)}

    def rows(self) -> list[tuple[str, str]]:
        signs = ["-" * bool(self.model.signed and site % 2) for site in self.compact]
        shown = [sign + name for sign, name in zip(signs, self.names[:_MOST_SHOWN], strict=False)]
        more = f", and {len(self.names) - _MOST_SHOWN:,} more" * (len(self.names) > _MOST_SHOWN)
        overlap = [] if self.overlap is None else [("its overlap", f"{self.overlap:.4g}")]
        label = "its plus spins" if self.model.spins else "its members"
        return [("lowest energy", f"{self.energy:.10g}"), (label, ", ".join(shown) + more), *overlap]

    def __str__(self) -> str:
        return "; ".join(map(" ".join, self.rows()))


def best_of(instance: Instance, states: Array) -> BestState:
    """The lowest of these compact states, by their exact energies."""
    model, energies = instance.model, instance.landscape.energies(states)
    compact = states[energies.argmin()] if model.spins else np.sort(states[energies.argmin()])
    sites = np.flatnonzero(compact > 0) if model.spins else compact >> model.signed
    names = tuple(instance.names[site] if instance.names else str(site) for site in sites)
    overlap = instance.overlap(model.expand(compact)) if instance.has_signal else None
    return BestState(model, float(energies.min()), names, overlap, compact)
