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

    def __post_init__(self) -> None:
        for name in "value", "low", "high":
            object.__setattr__(self, name, float(getattr(self, name)))

    def __repr__(self) -> str:
        return str(self)

    def _format(self, value: float) -> str:
        """Enough digits to tell the ends of the interval apart."""
        size, width = max(abs(self.low), abs(self.high)), self.high - self.low
        if 0 <= width < size / 50:
            digits = 8 if width < size * 1e-8 else 2 + math.ceil(math.log10(size / width))
            return number(value) if 10 ** (digits - 1) <= size < 1e7 else f"{value:,.{digits}g}"
        return number(value)

    @property
    def interval(self) -> str:
        return f"[{self._format(self.low)}, {self._format(self.high)}]"

    def __str__(self) -> str:
        if math.isnan(self.value) and self.low <= 0 and self.high == math.inf:
            text = "unknown"
        elif math.isnan(self.value):
            text = f"> {number(self.low)}" if self.high == math.inf else f"in {self.interval}"
        else:
            text = self._format(self.value) + f" {self.interval}" * (self.low != self.high)
        return f"{text} ({self.note})" if self.note else text
