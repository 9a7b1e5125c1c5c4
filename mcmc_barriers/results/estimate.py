"""A number with its uncertainty."""

import math
from dataclasses import dataclass

from mcmc_barriers.results.records import Record
from mcmc_barriers.results.text import number

CONFIDENCE = 0.95


@dataclass(frozen=True, repr=False)
class Estimate(Record):
    """A value with a 95% interval.

    Where the data give no value, `value` is NaN and `note` says why. A side that they do not
    bound is infinite.
    """

    value: float
    low: float
    high: float
    note: str = ""

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        if math.isnan(self.value):
            text = f"> {number(self.low)}" if self.high == math.inf else f"in [{number(self.low)}, {number(self.high)}]"
        else:
            text = f"{number(self.value)} [{number(self.low)}, {number(self.high)}]"
        return f"{text} ({self.note})" if self.note else text
