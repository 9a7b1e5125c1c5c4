"""Random small models for property tests."""

from hypothesis import strategies as st

import mcmc_barriers as mb

seeds = st.integers(0, 2**32)


@st.composite
def models(draw, most_n=8, orders=(1, 2, 3, 4)):
    n, order, snr = draw(st.integers(2, most_n)), draw(st.sampled_from(orders)), draw(st.floats(0, 4))
    if draw(st.booleans()):
        return mb.RademacherTensor(n, snr, order)
    k = draw(st.integers(1, n - 1))
    return mb.SparseSupport(n, k, snr) if order == 1 else mb.SparsePCA(n, k, snr, order)


def chains(most_beta=3.0):
    return st.builds(
        lambda rule, beta: rule(beta), st.sampled_from([mb.Metropolis, mb.Glauber]), st.floats(0, most_beta)
    )


@st.composite
def problems(draw):
    """A model of any kind with a chain of any kind."""
    n, order, snr = draw(st.integers(4, 6)), draw(st.integers(2, 3)), draw(st.floats(0, 3))
    k, size = draw(st.integers(1, n - 1)), draw(st.integers(1, n - 1))
    model = draw(
        st.sampled_from([
            mb.RademacherTensor(n, snr, order), mb.SparsePCA(n, k, snr, order, k_chain=size),
            mb.SparsePCA(n, k, snr, order, True, k_chain=size), mb.SparseRegression(n, k, 3, 1.5, k_chain=size),
            mb.PlantedSubgraph(n, k, 0.8, 0.3, k_chain=size),
        ])
    )  # fmt: skip
    radius, beta = draw(st.integers(1, n // 2 if model.spins else min(size, n - size))), draw(st.floats(0, 3))
    return model, draw(st.sampled_from([mb.Metropolis(beta, radius), mb.Glauber(beta, radius), mb.HeatBath(beta)]))
