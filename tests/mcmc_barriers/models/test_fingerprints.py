import functools

import numba
import numpy as np
import pytest

from mcmc_barriers.models.fingerprints import fingerprint

SOURCE = """
import functools, types, numba, numpy as np
SCALE, TABLE, settings = 1.0, np.arange(3), types.ModuleType("settings")
settings.inner = types.ModuleType("inner")
settings.inner.shift = 4
@numba.vectorize
def power(x): return x ** 9 + 8
@numba.njit
def depth(x): return depth(x - 1) + 2 if x else 0
def make(enclosed):
    if not enclosed: unset = 1
    @np.errstate(over="ignore")
    def energy(x, default=5, given=0):
        return SCALE * TABLE.sum() + depth(x) + settings.inner.shift + (enclosed or unset) + sum(power(i) for i in x)
    return energy
function = functools.partial(make(6), given=7)
"""


def of(source):
    exec(source, names := {})
    return fingerprint(names["function"])


@pytest.mark.parametrize(
    "edit",
    [("1.0", "1.5"), ("(3)", "(4)"), ("+ 2", "+ 3"), ("= 4", "= 0"), ("=5", "=0"), ("(6)", "(0)"), ("=7", "=0"),
     ("+ 8", "+ 0"), (".sum()", ".max()")],
    ids=str,
)  # fmt: skip
def test_every_edit_that_can_change_a_value_is_seen(edit):
    assert of(SOURCE.replace(*edit)) != of(SOURCE)


def test_comments_and_compiling_change_nothing():
    assert of("# A comment.\n" + SOURCE) == of(SOURCE)
    assert of(SOURCE + "shift = 5") == of(SOURCE)
    function = functools.partial(numba.njit(lambda x: np.sqrt(x)))
    before = fingerprint(function)
    function(2.0)
    assert fingerprint(function) == before


def test_an_edit_to_a_set_of_constants_is_seen():
    assert fingerprint(lambda x: x in {1, 2}) != fingerprint(lambda x: x in {1, 3})
