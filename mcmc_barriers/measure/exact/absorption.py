"""Mean hitting times and committors, to eight certified digits in every entry.

Both solve sum_y P(x, y) (h(x) - h(y)) = source on the free states. Conjugate gradients come first.
Their answer is accepted only if it solves exactly a problem whose rates and source differ from the
true ones by tiny relative amounts. By the matrix-tree theorem h is a ratio of polynomials of degree
N in those, with positive coefficients, so relative changes of η move it by at most about 2Nη.
"""

import numpy as np
from scipy.sparse import diags_array, eye_array
from scipy.sparse.linalg import cg

from mcmc_barriers.measure.exact import elimination
from mcmc_barriers.measure.exact.transitions import NotCertified, Transitions
from mcmc_barriers.results.records import Array

ACCURACY = 1e-8
_ALWAYS_ELIMINATE = 300
_PASSES, _ITERATIONS = 12, 1500


def _iterate(chain: Transitions, free: Array, fixed: Array, source: float) -> Array | None:
    rates, targets = chain.rates[free], chain.neighbours[free]
    exits = rates.sum(axis=1)
    log_gibbs = chain.log_gibbs[free] - chain.log_gibbs[free].max()
    if exits.min() < 1e-100 or log_gibbs.min() < -400:
        return None
    # Reversibility makes the chain of accepted moves symmetric in these weights.
    root = np.exp(log_gibbs / 2) * np.sqrt(exits)
    operator = eye_array(len(root)) - diags_array(root / exits) @ chain.matrix(chain.rates)[free][
        :, free
    ] @ diags_array(1 / root)
    slack = ACCURACY / (4 * len(root))
    # Times within a well agree to more digits than one float holds, so h is kept as a sum of two.
    high, low = np.where(free, 0.0, fixed), np.zeros(len(free))
    for _ in range(_PASSES):
        flux = rates * ((high[free, None] - high[targets]) + (low[free, None] - low[targets]))
        residual, allowed = source - flux.sum(axis=1), slack * np.abs(flux).sum(axis=1) + source * ACCURACY / 4
        if (np.abs(residual) <= allowed).all():
            return np.asarray(high + low)
        residual[np.abs(residual) <= allowed / 8] = 0
        with np.errstate(all="ignore"):
            step, unfinished = cg(operator, root / exits * residual, rtol=1e-11, maxiter=_ITERATIONS)
        if unfinished or not np.abs(step / root).max() < elimination.LONGEST:
            return None
        low[free] += step / root
        total = high + low
        high, low = total, low - (total - high)
    return None


def solve(chain: Transitions, free: Array, fixed: Array, source: float) -> Array:
    """h at every state, given its `fixed` values off the `free` states."""
    count = int(free.sum())
    if count > _ALWAYS_ELIMINATE and (values := _iterate(chain, free, fixed, source)) is not None:
        return values
    if count > elimination.MOST_STATES:
        raise NotCertified(
            f"the chain is too cold to certify an answer on {count:,} states; "
            f"at any temperature the limit is {elimination.MOST_STATES:,}"
        )
    values, rows = np.where(free, 0.0, fixed), chain.matrix(chain.rates)[free]
    if count:
        values[free] = elimination.eliminate(rows[:, free].toarray(), rows @ ~free, (source + rows @ values)[:, None])[
            :, 0
        ]
    return values
