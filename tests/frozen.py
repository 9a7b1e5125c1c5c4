"""Frozen instances that can just be enumerated, sampled as if they could not.

`python -m tests.frozen` prints the figures in docs/methods.md.
"""

from unittest import mock

import numpy as np
from scipy import stats

import mcmc_barriers as mb
from chains.pool import Pool
from mcmc_barriers.measure.budget import Allowance
from mcmc_barriers.measure.equilibrium import listing
from mcmc_barriers.measure.wells import draw_from_well

CASES = [
    (mb.SparsePCA(70, 6, 7.0), 12.0, 0.12),
    (mb.RademacherTensor(27, 6.0, 3), 12.0, 0.05),
    (mb.RademacherTensor(28, 3.0, 2), 14.0, 0.1),
    (mb.SparsePCA(60, 7, 8.0, 3), 10.0, 0.03),
    (mb.SparseRegression(110, 5, 15, 1.0), 1.0, 0.2),
    (mb.SparsePCA(120, 6, 9.0), 9.0, 0.12),
]


def without_enumeration():
    return mock.patch.object(listing, "is_affordable", return_value=False)


def _start_energies(instance, beta, well, chains, seed):
    levels = instance.model.levels.within(well)
    states, outcome = draw_from_well(instance, beta, levels, chains, seed, Pool(), Allowance(1e13, 1e13))
    assert (outcome.problem, outcome.runs) == ("", 0)
    return instance.landscape.energies(states).round(7), outcome.method


def well_p_value(instance, beta, well, seed, chains=300):
    """Of a chi-square test that sampled and exact draws have the same energies, with rare ones pooled."""
    exact, method = _start_energies(instance, beta, well, 20 * chains, seed)
    assert method == "enumeration"
    with without_enumeration():
        sampled, method = _start_energies(instance, beta, well, chains, seed)
    assert method == "tempering"
    edges = np.unique(np.quantile(exact, np.linspace(0.1, 0.95, 18), method="lower"))
    edges = edges[edges < exact.max()]
    table = [np.bincount(np.searchsorted(edges, one), minlength=len(edges) + 1) for one in (exact, sampled)]
    return stats.chi2_contingency(table).pvalue


def profile_scores(instance, beta, seeds):
    """By (seed, level): the error in standard errors. Every profile must be reliable."""
    chain = mb.Metropolis(beta)
    truth = mb.exact(instance, chain, workers=1).log_probs
    with without_enumeration():
        profiles = [mb.free_energy(instance, chain, accuracy=0.15, seed=seed, workers=1) for seed in seeds]
    assert [profile.reason for profile in profiles] == [""] * len(profiles)
    # The heaviest level's error can be smaller than the rounding of the couplings.
    return np.array([(profile.log_probs - truth) / (profile.stderr + 1e-3) for profile in profiles])


if __name__ == "__main__":
    for model, beta, well in CASES:
        instance = model.draw(0)
        scores = np.abs(profile_scores(instance, beta, range(8)))
        print(
            f"{model}, {np.exp(model.log_states):.1e} states: p = {well_p_value(instance, beta, well, 0):.2g}; "
            f"{(scores < 1.96).sum()} of {scores.size} covered; worst {scores.max():.1f}",
            flush=True,
        )
