import math

import numba
import numpy as np
import pytest

import mcmc_barriers as mb
from tests.oracle import Enumeration, fits, fits_times


def cubic(members, weights):
    total = 0.0
    for member in members:
        total += weights[member]
    return total**3 / 4


def cubic_change(members, leaving, entering, weights):
    total = 0.0
    for member in members:
        total += weights[member]
    return ((total - weights[leaving] + weights[entering]) ** 3 - total**3) / 4


@numba.njit
def ring(spins, bonds):
    return -(bonds * spins * np.roll(spins, 1)).sum()


def ring_change(spins, site, bonds):
    after = (site + 1) % len(spins)
    return 2.0 * spins[site] * (bonds[site] * spins[site - 1] + bonds[after] * spins[after])


def simulate(generator, signal):
    return (generator.uniform(-0.7, 0.7, len(signal)),)


WHOLE, INCREMENTAL = (mb.CustomSupports(7, 3, cubic, change, simulate) for change in (None, cubic_change))
RING = mb.CustomSpins(5, ring, ring_change, simulate, order=2)
slow = pytest.mark.slow


def has_the_right_laws(instance, chain, seed):
    truth = Enumeration(instance)
    trace = mb.sample(instance, chain, steps=400, draws=1, chains=6000, seed=seed)
    times = mb.hitting_times(instance, chain, target=1, chains=100_000, max_steps=30, seed=seed)
    cdf = truth.hitting_cdf(chain, truth.gibbs(0), truth.overlaps == 1, 30)
    np.testing.assert_allclose(mb.exact(instance, chain).hitting_cdf(np.arange(31), 1), cdf)
    return fits(truth.counts(trace.final_state), truth.gibbs(chain.beta)) and fits_times(times, cdf)


@pytest.mark.parametrize(
    ("model", "chain", "patience"),
    [
        *((model, mb.Metropolis(2.0), None) for model in (WHOLE, INCREMENTAL)),
        *(pytest.param(model, mb.Metropolis(2.0), 0, marks=slow) for model in (WHOLE, INCREMENTAL)),
        *(pytest.param(INCREMENTAL, chain, None, marks=slow) for chain in (mb.HeatBath(2.0), mb.Glauber(2.0, 2))),
        pytest.param(WHOLE, mb.Metropolis(2.0, 3), None, marks=slow),
        pytest.param(RING, mb.Glauber(1.0), 0, marks=slow),
        pytest.param(mb.CustomSpins(5, ring, None, simulate), mb.Metropolis(1.0, 2), None, marks=slow),
    ],
    ids=str,
)
def test_every_chain_runs_a_written_energy(model, chain, patience, seed, force):
    force(patience=patience)
    assert has_the_right_laws(model.draw(1), chain, seed)


def test_a_broken_rule_does_not(seed, overheated):
    assert not has_the_right_laws(WHOLE.draw(1), mb.Metropolis(15.0), seed)


def test_it_gets_profiles_and_instance_bounds_and_is_saved_by_name(seed, tmp_path, no_enumeration):
    instance = mb.CustomSupports(7, 3, cubic, cubic_change, simulate, needles=False).draw(1)
    chain = mb.Metropolis(1.0)
    profile = mb.free_energy(instance, chain, seed=seed)
    assert (np.abs(profile.log_probs - mb.exact(instance, chain).log_probs) < 5.5 * profile.stderr).all()
    report = mb.compare(instance, chain, target=1, well=0.34, chains=2000, seed=seed)
    assert report.verdicts["flux bound"] == "holds"
    report.save(tmp_path / "run.nc")
    loaded = mb.load(tmp_path / "run.nc")
    assert loaded.to_dict() == report.to_dict()
    with pytest.raises(ValueError, match="only the names"):
        loaded.measured.subject.model.observe(instance.data)
    assert mb.check_energy(instance) < 1e-12


@pytest.mark.parametrize(
    ("functions", "error", "message"),
    [
        ((cubic, lambda members, leaving, entering, w: w[entering] - w[leaving]), ValueError, "change disagrees"),
        ((lambda members, w: w[members[0]],), ValueError, "another order"),
        ((lambda members, w: math.inf,), ValueError, "gave inf"),
        ((lambda members, w: w[members[0] + 7],), IndexError, "out of bounds"),
        ((lambda members, w: float(len(repr({1: [w]}))),), TypeError, "cannot compile"),
        ((3,), TypeError, "energy must be a function"),
    ],
)
def test_faulty_functions_are_refused(functions, error, message):
    with pytest.raises(error, match=message):
        mb.CustomSupports(7, 3, *functions).observe(np.arange(7.0))


@pytest.mark.slow
def test_an_error_at_a_rare_state_stops_the_run():
    def fragile(members, weights):
        distance = np.abs(members - 30).sum()
        if distance == 2 and weights[0]:
            raise ValueError
        return 1.0 * distance

    instance = mb.CustomSupports(60, 3, fragile).observe(np.ones(1))
    with pytest.raises(ValueError, match="raised an error"):
        mb.sample(instance, mb.Metropolis(5.0), steps=10**5, seed=0)


STRENGTH = 1.0


def scaled(members, weights):
    return STRENGTH * weights[members].sum()


@pytest.mark.slow
def test_a_changed_global_is_seen_and_is_not_resumed(monkeypatch):
    def run(**options):
        instance = mb.CustomSupports(7, 3, scaled).observe(np.arange(7.0))
        return mb.hitting_times(instance, mb.Metropolis(1.0), target_energy=-1, chains=2, seed=0, **options)

    first = run(max_steps=500)
    assert run(max_steps=600, resume=first).best.energy == 3
    monkeypatch.setitem(globals(), "STRENGTH", 2.0)
    assert run(max_steps=500).best.energy == 6
    with pytest.raises(ValueError, match="version of your functions"):
        run(max_steps=600, resume=first)


def test_a_change_that_is_wrong_for_one_rare_move_stops_the_run():
    def change(members, leaving, entering, weights):
        return weights[entering] - weights[leaving] - (entering == 7)

    instance = mb.CustomSupports(2000, 3, scaled, change).observe(np.linspace(0, 1, 2000))
    with pytest.raises(ValueError, match="change disagrees with energy: over a run"):
        mb.hitting_times(instance, mb.Metropolis(1.0), target_energy=-5, chains=2, max_steps=10**6, seed=0)


def test_data_that_lack_the_last_sites_are_refused():
    with pytest.raises(IndexError, match="out of bounds"):
        mb.CustomSupports(200, 3, cubic).observe(np.ones(199))


def test_a_models_fingerprint_follows_what_it_draws_and_not_what_it_logs():
    class Settings:
        snr, calls = 1.0, []

    def simulate(generator, signal):
        Settings.calls.append(1)
        return generator.standard_normal(7) + Settings.snr * signal

    model = mb.CustomSupports(7, 3, cubic, simulate=simulate)
    before = model.fingerprint
    assert model.fingerprint == before
    Settings.snr = 2.0
    assert model.fingerprint != before


def test_a_simulation_that_ignores_its_generator_is_refused():
    model = mb.CustomSupports(7, 3, cubic, simulate=lambda generator, signal: np.random.default_rng().random(7))
    with pytest.raises(ValueError, match="from its generator"):
        mb.hitting_times(model, mb.Metropolis(1.0), target=1, instances=2, max_steps=10)
