"""The spectral gap 1 - λ₂ of a reversible chain, with relative accuracy however small it is."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from mcmc_barriers.measure.exact import elimination
from mcmc_barriers.measure.exact.absorption import ACCURACY
from mcmc_barriers.measure.exact.transitions import NotCertified, Transitions
from mcmc_barriers.results.records import Array

_ALWAYS_DENSE = 300


def _largest(apply: Callable[[Array], Array], root: Array) -> tuple[float, Array]:
    """The top eigenpair of a positive symmetric operator on the vectors orthogonal to `root`."""

    def projected(vector: Array) -> Array:
        image = apply(vector - root * (root @ vector))
        return np.asarray(image - root * (root @ image))

    if len(root) <= _ALWAYS_DENSE:
        values, vectors = np.linalg.eigh([projected(column) for column in np.eye(len(root))])
    else:
        start = np.random.default_rng(0).standard_normal(len(root))
        values, vectors = eigsh(
            LinearOperator((len(root),) * 2, projected), 1, which="LA", v0=start, ncv=40, maxiter=50, tol=1e-13
        )
    return float(values[-1]), vectors[:, -1]


def _by_lanczos(chain: Transitions, root: Array) -> float | None:
    moves = chain.matrix(chain.rates)
    generator = diags_array(chain.rates.sum(axis=1)) - moves.multiply(moves.T).sqrt()
    try:
        _, vector = _largest(lambda vector: 3 * vector - generator @ vector, root)
    except ArpackError:
        return None
    image = generator @ vector
    gap = float(vector @ image)
    # An eigenvalue lies within the residual of any Rayleigh quotient.
    return gap if np.linalg.norm(image - gap * vector) + 1e-15 < ACCURACY * gap else None


def _by_elimination(chain: Transitions, root: Array) -> float:
    """The gap is one over the top eigenvalue of the Green's function, which elimination gives entry by entry."""
    free = np.arange(len(root)) != root.argmax()
    rows = chain.matrix(chain.rates)[free]
    green = np.zeros((len(root), len(root)))
    green[np.ix_(free, free)] = np.sqrt(
        elimination.eliminate(rows[:, free].toarray(), rows @ ~free, np.eye(free.sum()))
    )
    green *= green.T.copy()
    return 1 / _largest(green.dot, root)[0]


def spectral_gap(chain: Transitions) -> float:
    root = np.exp(chain.log_gibbs / 2)
    if gap := _by_lanczos(chain, root):
        return gap
    if len(root) > elimination.MOST_STATES:
        raise NotCertified(
            f"the gap is too small to certify on {len(root):,} states; "
            f"at any temperature the limit is {elimination.MOST_STATES:,}"
        )
    return _by_elimination(chain, root)
