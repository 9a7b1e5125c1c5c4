import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from chains import tuples


@given(st.integers(1, 7), st.integers(1, 5))
def test_tuples_agree_with_itertools(symbols, size):
    multisets = sorted(row[::-1] for row in itertools.combinations_with_replacement(range(symbols), size))
    subsets = [row for row in multisets if len(set(row)) == size]
    assert list(map(tuple, tuples.multisets(symbols, size))) == multisets
    assert list(map(tuple, tuples.subsets(symbols, size))) == subsets
    assert sorted(map(tuple, tuples.with_repeats(symbols, size))) == sorted(set(multisets) - set(subsets))
    orderings = [len(set(itertools.permutations(row))) for row in multisets]
    assert tuples.multiplicity(np.array(multisets)).tolist() == orderings
    rows = tuples.subsets(symbols, size)
    assert tuples.rank(rows, np.ones(rows.shape, bool), tuples.binomials(symbols, size)).tolist() == list(
        range(len(rows))
    )
