"""Refusing, before any long work, what would not fit in memory."""

from decimal import Decimal

from mcmc_barriers import job

ALWAYS_FITS = 2**26


def available_bytes() -> int:
    return job.free_memory()


def require_memory(size: int, what: str, advice: str = "") -> None:
    if size > ALWAYS_FITS and size > (available := available_bytes()):
        raise ValueError(
            f"{what} would take {Decimal(size) / 10**9:.3g} GB of memory, "
            f"and {available / 1e9:.3g} GB is available{advice and '; ' + advice}"
        )
