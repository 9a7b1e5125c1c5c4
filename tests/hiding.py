"""Small instances that are built to hide a deep state, and each measurement's error on them in standard errors.

`python -m tests.hiding 300` prints the table in docs/methods.md.
"""

import sys
from collections import defaultdict
from unittest import mock

import numpy as np

import mcmc_barriers as mb
from mcmc_barriers.measure.equilibrium import listing

BUDGET = 4e9


def indicator(n, members):
    return np.isin(np.arange(n), members).astype(int)


def hidden_columns(random, size, n=None, k=None, strength=None):
    """Some `size` columns share large parts that cancel only in their sum. The reference lacks them."""
    k = k or max(4, size + int(random.integers(2)))
    n = n or int(random.integers(40, 90 if k == 4 else 50))
    design = random.standard_normal((100, n))
    parts = random.standard_normal((100, size))
    design[:, :size] += (strength or random.uniform(2, 7)) * (parts - parts.mean(axis=1, keepdims=True)) * np.sqrt(2)
    response = design[:, :k].sum(axis=1) + random.standard_normal(100)
    order = random.permutation(n)
    reference = indicator(n, size + np.arange(k))[order]
    instance = mb.SparseRegression(n, k, 100, 1.0).observe((design[:, order], response), reference)
    return instance, float(random.choice([0.05, 0.1, 0.2, 1.0]))


def hidden_block(random):
    """A block of a matrix whose diagonal repels by more than any part of the block attracts."""
    n, k = int(random.integers(35, 50)), 5
    size, strength = int(random.integers(3, 6)), random.uniform(3, 12)
    matrix = random.standard_normal((n, n))
    matrix[:size, :size] += strength * (1 - (size - 1 - 2.5 / strength * k / size) * np.eye(size) - np.eye(size))
    matrix[-k:, -k:] += 0.5
    order = random.permutation(n)
    return mb.SparsePCA(n, k, 1.0).observe(matrix[np.ix_(order, order)], order >= n - k), random.uniform(2, 6)


def spin_clusters(random):
    """Clusters of spins that are bound so tightly that they turn only together."""
    n, order = int(random.integers(16, 21)), int(random.integers(2, 4))
    tensor = random.standard_normal((n,) * order)
    for cluster in np.split(random.permutation(n)[:12], int(random.choice([2, 3, 4]))):
        spike = np.zeros(n)
        spike[cluster] = random.choice([-1, 1], len(cluster))
        for _ in range(order - 1):
            spike = np.multiply.outer(spike, spike.reshape(n, -1)[:, cluster[0]] if spike.ndim > 1 else spike)
        tensor += random.uniform(5, 20) * spike
    return mb.RademacherTensor(n, 1.0, order).observe(tensor, random.choice([-1, 1], n)), random.uniform(1, 4)


def outliers(random):
    """A few huge entries, in a matrix or in a tensor of order three."""
    order, signed = int(random.integers(2, 4)), bool(random.integers(2))
    n, k = int(random.integers(25, 35 if signed else 60)), 4
    tensor = random.standard_normal((n,) * order)
    for _ in range(random.integers(1, 4)):
        sites = random.choice(n, order, replace=False)
        tensor[tuple(sites)] += (size := random.uniform(10, 40)) * k ** (order / 2) / 2
        tensor[(sites,) * order] -= size * k ** (order / 2) / 2 / (order + 1)
    model = mb.SparsePCA(n, k, 1.0, order, signed=signed)
    return model.observe(tensor, indicator(n, np.arange(k))), random.uniform(1, 5)


KINDS = {
    "two columns": lambda random: hidden_columns(random, 2),
    "three columns": lambda random: hidden_columns(random, 3),
    "four columns": lambda random: hidden_columns(random, 4),
    "a block": hidden_block,
    "spin clusters": spin_clusters,
    "outliers": outliers,
}


def _worst(errors, stderr):
    return float(np.max(np.abs(errors) / (stderr + 2e-3)))


def _energy_score(energies, truth, beta):
    """Independent draws against exact ones. The nats of an unseen draw in a thousand are allowed for."""
    stderr = np.sqrt(truth.var() * (1 / len(energies) + 1 / len(truth))) + 0.01 / beta
    return float(abs(energies.mean() - truth.mean()) / stderr)


def scores(instance, beta, seed):
    """Each measurement's largest error in standard errors, without enumeration. None where it declined."""
    chain, options = mb.Metropolis(beta), {"seed": seed, "workers": 1, "budget": BUDGET}
    solved = mb.exact(instance, chain, workers=1)
    well = mb.Well(0.5)
    exact_starts = mb.sample(instance, chain, steps=1, chains=2000, start=well, seed=seed + 1, workers=1, budget=1e12)
    assert exact_starts.start.methods == ("enumeration",)
    is_regression = isinstance(instance.model, mb.SparseRegression)
    exact_mean = mb.posterior_mean(instance, workers=1).mean if is_regression else None

    found = {}
    with mock.patch.object(listing, "is_affordable", return_value=False):
        profile = mb.free_energy(instance, chain, accuracy=0.15, **options)
        found["profile"] = _worst(profile.log_probs - solved.log_probs, profile.stderr) if profile.reliable else None

        starts = mb.sample(instance, chain, steps=1, chains=32, start=well, **options)
        energies = (trace.posterior.energy.values.ravel() for trace in (starts, exact_starts))
        found["well"] = _energy_score(*energies, beta) if starts.start.equilibrated else None

        trace = mb.sample(instance, chain, steps=200_000, chains=16, **options)
        means = trace.late_draws("energy")[0].mean(axis=1)
        stderr = means.std(ddof=1) / np.sqrt(len(means))
        found["trace"] = None if trace.warnings else _worst(beta * (means.mean() - solved.mean_energy), beta * stderr)

        lowest = mb.search(instance, **(options | {"budget": BUDGET / 20}))
        found["search"] = 0.0 if lowest.energy < solved.lowest_energies.min() + 1e-6 else np.inf
        if is_regression:
            posterior = mb.posterior_mean(instance.model.observe(instance.data), **options)
            found["posterior"] = _worst(posterior.mean - exact_mean, posterior.stderr) if posterior.reliable else None
    return found


def main(count):
    table = defaultdict(list)
    for index in range(count):
        kind = list(KINDS)[index % len(KINDS)]
        instance, beta = KINDS[kind](np.random.default_rng(index))
        for name, score in scores(instance, beta, index).items():
            table[kind, name].append(score)
            if score is not None and score > 5:
                print("off:", index, kind, name, score, flush=True)
    for (kind, name), found in table.items():
        answered = [score for score in found if score is not None]
        print(f"{kind:14} {name:10} answered {len(answered)} of {len(found)}; worst {max(answered, default=0):.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
