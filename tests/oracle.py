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
    """The rows of a reference file for the models that the product has."""
    rows = json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())
    return [row for row in rows if hasattr(mb, row["model"]["class"])]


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
    if isinstance(model, mb.RademacherTensor):
        return np.array(list(itertools.product((-1, 1), repeat=model.n)))
    members = np.array(list(itertools.combinations(range(model.n), model.k)))
    states = np.zeros((len(members), model.n), int)
    np.put_along_axis(states, members, 1, axis=1)
    return states


class Enumeration:
    def __init__(self, instance):
        self.model, self.states = instance.model, all_states(instance.model)
        unit = self.states / np.linalg.norm(self.states[0])
        contracted = unit @ instance.data.reshape(self.model.n, -1)
        for _ in range(self.model.order - 1):
            contracted = np.einsum("si,sij->sj", unit, contracted.reshape(len(unit), self.model.n, -1))
        self.energies = -contracted[:, 0]
        if instance.signal is not None:
            self.overlaps = (self.states @ instance.signal / (instance.signal @ instance.signal)) ** self.model.order

    def gibbs(self, beta, well=np.inf):
        inside = np.abs(self.overlaps) <= well + 1e-12
        return special.softmax(np.where(inside, -beta * self.energies, -np.inf))

    def counts(self, states):
        codes = 2 ** np.arange(self.model.n)
        known = (self.states > 0) @ codes
        order = np.argsort(known)
        return np.bincount(order[np.searchsorted(known[order], (states > 0) @ codes)], minlength=len(known))

    def transitions(self, chain):
        differences = (self.states[:, None] != self.states[None]).sum(axis=2)
        adjacent = differences == (1 if isinstance(self.model, mb.RademacherTensor) else 2)
        change = np.round(self.energies[None] - self.energies[:, None], 12)
        cost = np.multiply(chain.beta, change, out=np.zeros_like(change), where=change != 0)
        accept = special.expit(-cost) if isinstance(chain, mb.Glauber) else np.exp(-np.maximum(cost, 0))
        matrix = adjacent * accept / adjacent[0].sum()
        return matrix + np.diag(1 - matrix.sum(axis=1))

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
