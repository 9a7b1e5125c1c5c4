"""Baselines for the other chains and models, in the manner of `plain_loops`."""

import numpy as np
from numba import njit


@njit(fastmath=True)
def flips(J, x, field, beta, radius, steps):
    """1 to `radius` flips at once, with local fields that the caller keeps."""
    n, sites = len(x), np.empty(radius, np.int64)
    for _ in range(steps):
        count, found, gain = 1 + np.random.randint(radius) if radius > 1 else 1, 0, np.float32(0)
        while found < count:
            i, new = np.random.randint(n), True
            for a in range(found):
                new &= sites[a] != i
            if new:
                gain -= 2 * x[i] * field[i]
                for a in range(found):
                    gain += 4 * x[i] * x[sites[a]] * J[i, sites[a]]
                sites[found] = i
                found += 1
        if gain >= 0 or np.random.random() < np.exp(beta * gain):
            for a in range(count):
                i = sites[a]
                x[i] = -x[i]
                change = x[i] + x[i]
                for j in range(n):
                    field[j] += change * J[i, j]


@njit(fastmath=True)
def annealing(J, x, betas, radius, steps):
    field = J @ x
    for beta in betas:
        flips(J, x, field, beta, radius, steps // len(betas))


@njit(fastmath=True)
def tempering(J, x, betas, turn, steps):
    """Each replica keeps its fields, and exchanges trade their places."""
    states, order = np.outer(np.ones(len(betas), np.float32), x), np.arange(len(betas))
    fields = states @ J
    for round_ in range(max(1, steps // turn // len(betas))):
        for rung in range(len(betas)):
            flips(J, states[order[rung]], fields[order[rung]], betas[rung], 1, turn)
        for rung in range(round_ % 2, len(betas) - 1, 2):
            hot, cold = order[rung], order[rung + 1]
            gain = (states[hot] @ fields[hot] - states[cold] @ fields[cold]) / 2
            if np.random.random() < np.exp((betas[rung + 1] - betas[rung]) * gain):
                order[rung], order[rung + 1] = cold, hot
    x[:] = states[order[-1]]


@njit(fastmath=True)
def heat_bath(J, bias, items, k, beta, steps):
    n, field, weights = len(items), bias.copy(), np.empty(len(items), np.float32)
    for a in range(k):
        field += J[items[a]]
    for _ in range(steps):
        a = np.random.randint(k)
        i, total = items[a], np.float32(1)
        for b in range(k, n):
            weights[b] = np.exp(np.float32(beta) * (field[items[b]] - field[i] - J[i, items[b]]))
            total += weights[b]
        left = np.random.random() * total
        for b in range(k, n):
            left -= weights[b]
            if left < 0:
                j = items[b]
                items[a], items[b] = j, i
                for m in range(n):
                    field[m] += J[j, m] - J[i, m]
                break


@njit(fastmath=True)
def signed_swaps(J, bias, items, signs, by_fields, beta, steps):
    """With local fields, which is best when cold, or else with sums over the support."""
    n, k, field = len(items), len(signs), np.zeros(len(items), np.float32)
    for a in range(k):
        field += signs[a] * J[items[a]]
    for _ in range(steps):
        a, b = np.random.randint(k), np.random.randint(k, n)
        i, j, old, new = items[a], items[b], signs[a], np.float32(2 * np.random.randint(2) - 1)
        gain = bias[j] - bias[i] - new * old * J[i, j]
        if by_fields:
            gain += new * field[j] - old * field[i]
        else:
            for c in range(k):
                gain += signs[c] * (new * J[items[c], j] - old * J[items[c], i])
        if gain >= 0 or np.random.random() < np.exp(beta * gain):
            items[a], items[b], signs[a] = j, i, new
            for m in range(n if by_fields else 0):
                field[m] += new * J[j, m] - old * J[i, m]


@njit(fastmath=True)
def regression(columns, y, items, k, beta, steps):
    """It keeps the residual. The weights are exp(-beta |residual|²)."""
    n, residual = len(items), y.copy()
    for a in range(k):
        residual -= columns[items[a]]
    for _ in range(steps):
        a, b = np.random.randint(k), np.random.randint(k, n)
        i, j, gain = items[a], items[b], np.float32(0)
        for m in range(len(y)):
            change = columns[i, m] - columns[j, m]
            gain -= change * (change + residual[m] + residual[m])
        if gain >= 0 or np.random.random() < np.exp(beta * gain):
            items[a], items[b] = j, i
            for m in range(len(y)):
                residual[m] += columns[i, m] - columns[j, m]


@njit(fastmath=True)
def subgraph(edges, degrees, items, k, beta, steps):
    """It keeps each vertex's degree into the support."""
    n = len(items)
    for a in range(k):
        degrees += edges[items[a]]
    for _ in range(steps):
        a, b = np.random.randint(k), np.random.randint(k, n)
        i, j = items[a], items[b]
        gain = degrees[j] - degrees[i] - edges[i, j]
        if gain >= 0 or np.random.random() < np.exp(beta * gain):
            items[a], items[b] = j, i
            for m in range(n):
                degrees[m] += edges[j, m] - edges[i, m]
