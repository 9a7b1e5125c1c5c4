"""The independent uses of one seed."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    SIGNAL = 0
    NOISE = 1
    ASYMMETRY = 2
    INSTANCES = 3
    RUNS = 4
    STEPS = 5
    START = 6
    PILOT = 7
    BURN_IN = 8
    PROBE = 9
    PROFILE = 10
    RESPONSE = 11
    TUNING = 12
    SEARCH = 13
    WITNESS = 20


def derive_seed(seed: int, *purpose: int) -> int:
    """A new seed of 53 bits, which JSON and spreadsheets hold exactly."""
    return int(np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1, np.uint64)[0]) >> 11


def generator(seed: int, purpose: Purpose) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose,)))
