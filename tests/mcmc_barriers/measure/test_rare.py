import math

import numpy as np
import pytest

import mcmc_barriers as mb
from mcmc_barriers.measure.rare import rare_hitting
from mcmc_barriers.theory.birth_death import log_mean_passage
from tests import oracle


@pytest.fixture
def no_direct_runs(monkeypatch, no_enumeration):
    monkeypatch.setattr(rare_hitting, "_DIRECT_SHARE", 1e-7)


@pytest.mark.parametrize("row", oracle.reference("noiseless")[:2], ids=oracle.label)
def test_noiseless_reference_times(row, seed, no_direct_runs):
    instance, chain = oracle.noiseless(oracle.model_of(row)), mb.Metropolis(row["beta"])
    result = mb.rare_hitting_time(
        instance, chain, target=row["target"], start=mb.Well(row["well"]), accuracy=0.1, seed=seed
    )
    assert result.stderr < 0.1
    assert result.log_mean == pytest.approx(row["log_mean"], abs=5 * result.stderr)


def scores(seed):
    for index, (model, chain, target) in enumerate(
        [
            (mb.RademacherTensor(14, 0.0, 3), mb.Glauber(2.0), 1),
            (mb.RademacherTensor(14, 0.0, 2), mb.Metropolis(2.5), 1),
            (mb.SparsePCA(18, 6, 0.0), mb.Metropolis(2.0), 1),
        ]
        * 3
    ):
        instance, start = model.draw(index), mb.Well(0.12)
        result = mb.rare_hitting_time(instance, chain, target=target, start=start, seed=9 * seed + index, workers=1)
        yield (result.log_mean - math.log(mb.exact(instance, chain).mean_hitting_time(target, start))) / result.stderr


def test_noisy_instances_against_the_exact_solver(seed, no_direct_runs):
    z = np.array(list(scores(seed)))
    assert np.isnan(z).sum() <= 2
    assert np.nanmax(np.abs(z)) < 5
    assert 0.25 < np.sqrt(np.nanmean(z**2)) < 2.2


def test_a_broken_rule_misses_the_exact_times(seed, no_direct_runs, overheated):
    assert any(abs(z) > 5 for z in scores(seed))


@pytest.mark.parametrize("row", oracle.reference("instances"), ids=oracle.label)
@pytest.mark.slow
def test_cold_reference_rows(row, seed):
    run = row["runs"][2]
    result = mb.rare_hitting_time(
        oracle.instance_of(row),
        mb.Metropolis(run["beta"]),
        target=row["target"],
        start=mb.Well(row["well"]),
        budget=2e9,
        seed=seed,
    )
    assert result.log_mean == pytest.approx(math.log(run["mean_from_well"]), abs=5 * result.stderr)


def test_frozen_noise_is_not_reliable(seed):
    result = mb.rare_hitting_time(
        mb.SparsePCA(1000, 16, 5.0).draw(0), mb.Metropolis(30), target=0.5, budget=2e9, seed=seed
    )
    assert not result.reliable
    assert math.isnan(result.mean().value)


def test_the_result_does_not_depend_on_the_workers(no_direct_runs):
    one, three = (
        mb.rare_hitting_time(mb.SparsePCA(60, 8, 1.0), mb.Metropolis(1), target=1, instances=2, seed=0, workers=count)
        for count in (1, 3)
    )
    assert one.reliable
    assert one.to_dict() == three.to_dict()


DEEP_TRAPS = pytest.mark.parametrize(
    ("snr", "order", "beta", "instance_seed", "target"),
    [
        (4.75, 3, 10.7, 55615, 1),
        (4.66, 3, 9.2, 44080, 0.5),
        (1.77, 3, 12.9, 95642, 0.5),
        (2.74, 3, 10.5, 46116, 0.5),
        (1.25, 3, 12.3, 14112, 0.5),
        (4.41, 4, 13.0, 47904, 0.5),
    ],
)


@DEEP_TRAPS
def test_a_rare_deep_trap_is_counted(snr, order, beta, instance_seed, target, seed):
    # Most of each mean comes from one deep state, which few runs fall into or which is cut off from its own level.
    instance, chain, start = mb.RademacherTensor(10, snr, order).draw(instance_seed), mb.Metropolis(beta), mb.Well(0.1)
    result = mb.rare_hitting_time(instance, chain, target=target, start=start, accuracy=0.1, budget=2e9, seed=seed)
    truth, solved = oracle.Enumeration(instance), mb.exact(instance, chain)
    expected = math.log(truth.mean_hitting_time(chain, truth.gibbs(beta, 0.1), truth.overlaps >= target - 1e-9))
    passage = instance.model.levels.passage(0.1, target)
    assert expected > 4 + log_mean_passage(solved.log_probs, solved.log_flows, *passage)
    assert result.log_mean == pytest.approx(expected, abs=1e-6)
    assert "the exact solver" in str(result)


@DEEP_TRAPS
@pytest.mark.slow
def test_the_flow_at_the_barrier_declines_beside_a_deep_trap(
    snr, order, beta, instance_seed, target, seed, no_enumeration
):
    instance, chain, start = mb.RademacherTensor(10, snr, order).draw(instance_seed), mb.Metropolis(beta), mb.Well(0.1)
    result = mb.rare_hitting_time(instance, chain, target=target, start=start, accuracy=0.1, budget=2e9, seed=seed)
    assert math.isnan(result.log_mean)
    assert result.reason in " ".join(str(result).split())
