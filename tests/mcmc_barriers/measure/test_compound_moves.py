import numpy as np
import pytest

import mcmc_barriers as mb
from mcmc_barriers.measure.equilibrium import compound
from mcmc_barriers.measure.equilibrium.compound import FlipCluster, StepTowards, ToggleGroup, TradeGroups
from tests.oracle import Enumeration, fits

PLAIN, SIGNED = mb.SparsePCA(8, 3, 1.0), mb.SparsePCA(6, 3, 1.0, 3, signed=True)
MOVES = [
    (PLAIN, ToggleGroup((1, 5))),
    (PLAIN, ToggleGroup(tuple(np.flatnonzero(PLAIN.draw(0).signal).tolist()))),
    (PLAIN, TradeGroups((0, 1), (4, 6))),
    (PLAIN, StepTowards((0, 2, 7))),
    (SIGNED, ToggleGroup((1, 4))),
    (SIGNED, TradeGroups((0, 3), (1, 6))),
    (SIGNED, StepTowards((1, 4, 10))),
    (mb.RademacherTensor(6, 1.0), FlipCluster((0, 3, 4))),
]


def keeps_the_law(model, move, seed):
    """Whether exact draws under a weight on the levels are still exact after three steps, and the share that moved."""
    instance, random, beta = model.draw(0), np.random.default_rng(seed), 1.5
    truth, space = Enumeration(instance), instance.landscape.space
    every, log_bias = space.compact(truth.states), random.standard_normal(space.match_count)
    law = truth.gibbs(beta) * np.exp(log_bias[space.matches(every)])
    states = every[random.choice(len(every), 30_000, p=law / law.sum())]
    betas, biases = np.full(len(states), beta), np.tile(log_bias, (len(states), 1))
    moved, _ = compound.make_steps(move, instance.landscape, states, betas, biases, 3, random)
    return fits(truth.counts(model.expand(states)), law), moved.mean()


@pytest.mark.parametrize(("model", "move"), MOVES, ids=str)
def test_a_compound_move_keeps_the_weighted_gibbs_measure(model, move, seed):
    is_kept, share_moved = keeps_the_law(model, move, seed)
    assert is_kept
    assert share_moved > 0.002


@pytest.mark.parametrize("move", [ToggleGroup((1, 5)), StepTowards((0, 2, 7))], ids=str)
def test_a_wrong_proposal_ratio_breaks_the_law(move, seed, monkeypatch):
    log_chances = compound._log_chances
    monkeypatch.setattr(compound, "_log_chances", lambda *arguments: log_chances(*arguments) + 0.7)
    assert not keeps_the_law(PLAIN, move, seed)[0]
