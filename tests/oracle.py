"""Brute-force answers that share no code with the product, and the statistical checks that use them."""

import itertools
import json
from pathlib import Path

import numpy as np
from scipy import special, stats

import mcmc_barriers as mb

SIGNIFICANCE = 1e-5
"""Each statistical check fails by chance this rarely, whatever its seed."""


def reference(name):
    return json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())


def model_of(row):
    arguments = dict(row["model"])
    return getattr(mb, arguments.pop("class"))(**arguments)


def instance_of(row):
    return model_of(row).observe(row["data"], row["signal"])


def label(row):
    return "-".join(map(str, row["model"].values()))


def energy(data, x):
    x = np.asarray(x, float)
    for _ in range(data.ndim):
        data = data @ x / np.linalg.norm(x)
    return -float(data)


def all_states(model):
    if model.spins:
        return np.array(list(itertools.product((-1, 1), repeat=model.n)))
    size, states = model.k_chain or model.k, []
    for members in itertools.combinations(range(model.n), size):
        for signs in itertools.product((1, -1) if model.signed else (1,), repeat=size):
            states.append(np.zeros(model.n, int))
            states[-1][list(members)] = signs
    return np.array(states)


def energies(model, data, states):
    if isinstance(model, mb.SparseRegression):
        return ((data[1] - states @ data[0].T) ** 2).sum(axis=1) / 2 / model.sigma**2
    if isinstance(model, mb.PlantedSubgraph):
        return -np.einsum("si,ij,sj->s", states, data, states) / 2
    if isinstance(model, mb.CustomSupports | mb.CustomSpins):
        return np.array([model.energy(x if model.spins else np.flatnonzero(x), *data) for x in states])
    unit = states / np.linalg.norm(states[0])
    contracted = unit @ data.reshape(model.n, -1)
    for _ in range(model.order - 1):
        contracted = np.einsum("si,sij->sj", unit, contracted.reshape(len(unit), model.n, -1))
    return -contracted[:, 0]


class Enumeration:
    def __init__(self, instance):
        self.model, self.states = instance.model, all_states(instance.model)
        self.energies = energies(self.model, instance.data, self.states)
        if instance.signal is not None:
            norms = np.sqrt((instance.signal @ instance.signal) * (self.states[0] @ self.states[0]))
            self.overlaps = (self.states @ instance.signal / norms) ** self.model.order

    def gibbs(self, beta, well=np.inf):
        inside = np.abs(self.overlaps) <= well + 1e-12
        return special.softmax(np.where(inside, -beta * self.energies, -np.inf))

    def counts(self, states):
        codes = 3 ** np.arange(self.model.n)
        order = np.argsort(known := self.states @ codes)
        return np.bincount(order[np.searchsorted(known[order], states @ codes)], minlength=len(known))

    def _heat_bath(self, beta):
        matrix, size = np.zeros((len(self.states),) * 2), np.count_nonzero(self.states[0])
        for row, state in enumerate(self.states):
            for dropped in np.flatnonzero(state):
                rest = np.flatnonzero((state != 0) & (np.arange(len(state)) != dropped))
                group = (self.states[:, rest] == state[rest]).all(axis=1)
                excess = np.round(self.energies[group] - self.energies[group].min(), 12)
                matrix[row, group] += special.softmax(-min(beta, 1e100) * excess) / size
        return matrix

    def transitions(self, chain):
        if isinstance(chain, mb.HeatBath) and not self.model.spins:
            return self._heat_bath(chain.beta)
        products = self.states[:, None] * self.states[None]
        moves = (products < 0).sum(axis=2)
        if not self.model.spins:
            moves = np.where(moves, 0, np.count_nonzero(self.states[0]) - products.sum(axis=2))
        proposal = sum((moves == j) / (moves[0] == j).sum() for j in range(1, chain.radius + 1)) / chain.radius
        change = np.round(self.energies[None] - self.energies[:, None], 12)
        cost = np.multiply(chain.beta, change, out=np.zeros_like(change), where=change != 0)
        matrix = proposal * (np.exp(-np.maximum(cost, 0)) if isinstance(chain, mb.Metropolis) else special.expit(-cost))
        return matrix + np.diag(1 - matrix.sum(axis=1))

    def mean_hitting_time(self, chain, start, arrived):
        """By taking out one state at a time, with no subtraction, so that it holds for any length of time."""
        rates = self.transitions(chain)[~arrived]
        exits, rates = rates[:, arrived].sum(axis=1), rates[:, ~arrived]
        weights, costs, total = start[~arrived].copy(), np.ones(len(rates)), 0.0
        for last in reversed(range(len(rates))):
            leaving = exits[last] + rates[last, :last].sum()
            onward, stay = rates[last, :last] / leaving, costs[last] / leaving
            total += weights[last] * stay
            weights[:last] += weights[last] * onward
            costs[:last] += rates[:last, last] * stay
            exits[:last] += rates[:last, last] * exits[last] / leaving
            rates[:last, :last] += np.outer(rates[:last, last], onward)
        return total

    def hitting_cdf(self, chain, start, arrived, steps):
        """Pr(τ ≤ t) for t = 0, ..., steps."""
        matrix, alive, values = self.transitions(chain), start * ~arrived, []
        for _ in range(steps + 1):
            values.append(1 - alive.sum())
            alive = alive @ matrix * ~arrived
        return np.array(values)


def fits(counts, probabilities):
    """A chi-square test, with rare outcomes pooled."""
    expected = probabilities / probabilities.sum() * counts.sum()
    if counts[expected < 1e-9].any():
        return False
    order = np.argsort(expected)
    pooled = max(int((expected < 10).sum()), int(np.searchsorted(np.cumsum(expected[order]), 10)) + 1)
    seen, due = (np.append(column[order[:pooled]].sum(), column[order[pooled:]]) for column in (counts, expected))
    return len(due) == 1 or stats.chisquare(seen, due).pvalue > SIGNIFICANCE


def fits_times(result, cdf):
    """Whether hitting times, censored at the last entry of `cdf`, follow it step for step."""
    outcomes = np.where(result.censored, len(cdf), result.steps).ravel()
    return fits(np.bincount(outcomes, minlength=len(cdf) + 1), np.maximum(np.diff(cdf, prepend=0, append=1), 0))


def noiseless(model):
    signal = model.draw(0).signal
    spike = np.array(model.snr)
    for _ in range(model.order):
        spike = np.multiply.outer(spike, signal / np.linalg.norm(signal))
    return model.observe(spike, signal)
