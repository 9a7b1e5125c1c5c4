"""The bounds that rest on the crossing inequality, and the proposal bound."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

import mcmc_barriers as mb
from mcmc_barriers.models.proposals import log_prior_pair_flows
from mcmc_barriers.studies.barriers_result import Profile, summarise
from mcmc_barriers.theory import capacity, pure_birth
from tests import oracle, strategies

EXAMPLE = mb.SparsePCA(1000, 16, 30.0)
STEPS = np.arange(41)
FLUX_ROWS = [
    pytest.param(row, run, id=f"{oracle.label(row)}-{run['chain']}-{run['beta']}")
    for row in oracle.reference("instances")
    for run in row["runs"]
    if "flux_bound" in run
]


def exact_barriers(instance, chain, well, target, with_flows=True):
    solved = mb.exact(instance, chain)
    flows = solved.log_pair_flows[None, : None if with_flows else 0]
    theory = mb.bounds(instance.model, chain, well=well, target=target)
    return summarise(theory, {0: Profile(solved.log_probs[None], flows, 0.0)})


def draw_passage(data, model):
    sizes = [float(size) for size in model.levels.by_size[0]]
    assume(len(sizes) > 1)
    return sorted(data.draw(st.lists(st.sampled_from(sizes), min_size=2, max_size=2, unique=True)))


def capacity_by_linear_solve(conductances, core, first):
    laplacian = np.diag(conductances.sum(axis=1)) - conductances
    voltages, free = 1.0 * (np.arange(len(laplacian)) >= first), slice(core + 1, first)
    voltages[free] = np.linalg.solve(laplacian[free, free], -laplacian[free] @ voltages)
    return voltages @ laplacian @ voltages


@pytest.mark.parametrize("row", oracle.reference("bounds"), ids=oracle.label)
def test_reference_bounds(row):
    model, chain, target = oracle.model_of(row), mb.Metropolis(row["beta"]), row["target"]
    found = {
        "symmetry_bound": mb.symmetry_bound(model, chain, well=row["well"], target=target),
        "uniform_start_bound": mb.uniform_start_bound(model, chain, target=target),
        "proposal_bound": mb.proposal_bound(model, chain, target=target, start="uniform"),
    }
    for name, bound in found.items():
        times, values = np.array(row[name]).T
        np.testing.assert_allclose(bound.cdf(times), values, rtol=1e-8, atol=1e-250)
        median = math.exp(bound.log_median)
        assert bound.cdf(median * (1 - 1e-6)) < 0.5 <= bound.cdf(median * (1 + 1e-6))


@pytest.mark.parametrize(("row", "run"), FLUX_ROWS)
def test_reference_flux_bounds(row, run):
    chain = getattr(mb, run["chain"])(run["beta"])
    barriers = exact_barriers(oracle.instance_of(row), chain, row["well"], row["target"])
    times, values = np.array(run["flux_bound"]).T
    np.testing.assert_allclose(barriers.flux.cdf(times), values, rtol=1e-8)


@given(st.integers(2, 12), st.integers(1, 4), strategies.seeds, st.data())
def test_capacities_against_a_linear_solve(count, reach, seed, data):
    first = data.draw(st.integers(1, count - 1))
    log_flows = np.random.default_rng(seed).normal(0, 2, (count, reach))
    log_flows[np.arange(count)[:, None] + np.arange(1, reach + 1) >= count] = -np.inf
    upper = sum(np.diag(np.exp(log_flows[:-climb, climb - 1]), climb) for climb in range(1, min(reach + 1, count)))
    expected = np.log([capacity_by_linear_solve(upper + upper.T, core, first) for core in range(first)])
    np.testing.assert_allclose(capacity.log_capacities(log_flows, first), expected, atol=1e-8)
    np.testing.assert_allclose(capacity.log_capacities(log_flows - 5000, first), expected - 5000, atol=1e-8)
    assert (capacity._by_disjoint_cuts(log_flows, first) >= expected - 1e-8).all()


def test_the_series_formula_would_be_false_where_moves_skip_levels():
    # One edge from level 0 to level 2 crosses both cuts, and in series they would halve it.
    log_flows = np.array([[-700.0, 0.0], [-700.0, -np.inf], [-np.inf, -np.inf]])
    assert capacity.log_capacities(log_flows, 2)[0] == pytest.approx(0)


@given(strategies.problems(), strategies.seeds)
def test_flows_between_pairs_of_levels(problem, seed):
    model, chain = problem
    truth = oracle.Enumeration(instance := model.draw(seed))
    on_level = truth.overlaps.round(12)[:, None] == np.unique(truth.overlaps.round(12))
    prior = mb.Metropolis(0, chain.radius)
    for one, found in (
        (chain, mb.exact(instance, chain).log_pair_flows),
        (prior, log_prior_pair_flows(model, chain.radius)),
    ):
        flows = on_level.T @ (truth.gibbs(one.beta)[:, None] * truth.transitions(one)) @ on_level
        for climb in range(1, len(flows)):
            ours = np.exp(found[:-climb, climb - 1]) if climb <= found.shape[1] else 0
            np.testing.assert_allclose(ours, np.diag(flows, climb), rtol=1e-8, atol=1e-300)


@settings(max_examples=120)
@given(strategies.problems(), strategies.seeds, st.data())
def test_the_exact_law_lies_under_the_bounds_on_one_instance(problem, seed, data):
    model, chain = problem
    well, target = draw_passage(data, model)
    truth = oracle.Enumeration(instance := model.draw(seed))
    arrived = truth.overlaps > target - 1e-9
    from_well = truth.hitting_cdf(chain, truth.gibbs(chain.beta, well), arrived, STEPS[-1])
    from_uniform = truth.hitting_cdf(chain, truth.gibbs(0), arrived, STEPS[-1])
    measured, unmeasured = (exact_barriers(instance, chain, well, target, known) for known in (True, False))
    ladder = [from_well, measured.flux.cdf(STEPS), unmeasured.flux.cdf(STEPS), measured.mass.cdf(STEPS)]
    assert (np.diff(ladder, axis=0) >= -1e-10).all()
    for start, law in (mb.Well(well), from_well), ("uniform", from_uniform):
        assert (law <= mb.proposal_bound(model, chain, target=target, start=start).cdf(STEPS) + 1e-10).all()


@given(strategies.models(most_n=9), strategies.chains(most_beta=12), strategies.seeds, st.data())
def test_the_flux_bound_holds_for_cold_chains_and_long_times(model, chain, seed, data):
    well, target = draw_passage(data, model)
    instance, times = model.draw(seed), np.append(STEPS, 10.0 ** np.arange(2, 25))
    law = mb.exact(instance, chain).hitting_cdf(times, target, mb.Well(well))
    assert (law <= exact_barriers(instance, chain, well, target).flux.cdf(times) * (1 + 1e-8)).all()


def mean_laws(model, chain, well, target, seed, instances):
    """The exact laws from the well and from a uniform start, less four standard errors of their mean."""
    laws = []
    for index in range(instances):
        truth = oracle.Enumeration(model.draw(seed * instances + index))
        starts = np.array([truth.gibbs(chain.beta, well), truth.gibbs(0)])
        matrix, free = truth.transitions(chain), truth.overlaps < target - 1e-9
        alive = [starts * free]
        for _ in STEPS[1:]:
            alive.append(alive[-1] @ matrix * free)
        laws.append(1 - np.sum(alive, axis=2).T)
    return np.mean(laws, axis=0) - 4 * stats.sem(laws)


@settings(max_examples=40)
@given(strategies.problems(), strategies.seeds, st.data())
def test_the_mean_law_lies_under_the_bounds_over_the_noise(problem, seed, data):
    model, chain = problem
    assume(hasattr(model, "snr") and model.log_states < math.log(100))
    well, target = draw_passage(data, model)
    from_well, from_uniform = mean_laws(model, chain, well, target, seed, 30)
    assert (from_well <= mb.symmetry_bound(model, chain, well=well, target=target).cdf(STEPS) + 1e-10).all()
    assert (from_uniform <= mb.uniform_start_bound(model, chain, target=target).cdf(STEPS) + 1e-10).all()


@pytest.mark.parametrize(
    ("model", "chain"),
    [
        (mb.SparsePCA(9, 3, 1.0), mb.Metropolis(0.2)),
        (mb.SparsePCA(9, 3, 1.0), mb.Metropolis(0.2, 2)),
        (mb.SparsePCA(6, 3, 1.0, signed=True), mb.Metropolis(0.2)),
        (mb.RademacherTensor(7, 1.0, 3), mb.Metropolis(0.2, 3)),
    ],
    ids=str,
)
def test_the_bounds_over_the_noise_are_sharp_enough_to_be_wrong(model, chain, seed):
    well = model.levels.overlaps[-2]
    found = mb.symmetry_bound(model, chain, well=well, target=1), mb.uniform_start_bound(model, chain, target=1)
    for law, bound in zip(mean_laws(model, chain, well, 1, seed, 30), found, strict=True):
        assert (law <= bound.cdf(STEPS) + 1e-10).all()
        assert (law > bound.cdf(STEPS) / 2.5).any()


def test_the_proposal_bound_is_the_law_of_a_chain_that_only_climbs():
    model, chain = mb.SparseSupport(9, 3, 1.0), mb.Metropolis(math.inf)
    truth = oracle.Enumeration(oracle.noiseless(model))
    expected = truth.hitting_cdf(chain, truth.gibbs(0), truth.overlaps == truth.overlaps.max(), STEPS[-1])
    np.testing.assert_allclose(mb.proposal_bound(model, chain, target=1).cdf(STEPS + 0.5), expected, atol=1e-12)


def test_the_proposal_bound_keeps_the_digits_of_a_rare_proposal():
    model = mb.SparsePCA(10**7, 900, 1.0)
    bound = mb.proposal_bound(model, mb.Glauber(1.0), target=1, start=mb.AtOverlap((899 / 900) ** 2))
    times = np.array([1, 1e5, 1e10, 1e11, 1e300])
    np.testing.assert_allclose(bound.cdf(times), stats.geom.cdf(times, 1 / 900 / (10**7 - 900)), rtol=1e-9)


def test_over_many_levels_the_proposal_bound_stays_one_and_loses_little(monkeypatch):
    climbs, start = np.linspace(0.5, 0.1, 400), stats.binom.pmf(np.arange(401), 400, 0.1)
    times = np.arange(0.0, 3000, 50)
    exact = pure_birth.PureBirth(climbs, start)
    law, median = exact.cdf(times), exact.median()
    monkeypatch.setattr(pure_birth, "MOST_EXACT", 0)
    rough = pure_birth.PureBirth(climbs, start)
    assert (law <= rough.cdf(times) + 1e-12).all()
    assert 0.92 * median < rough.median() <= median


def test_which_chains_and_starts_the_proposal_bound_covers():
    chain = mb.Metropolis(3.0)
    plain = mb.proposal_bound(EXAMPLE, chain, target=0.5)
    assert mb.proposal_bound(EXAMPLE, mb.Annealing(chain, 100), target=0.5).cdf(3000) == plain.cdf(3000) < 1
    assert mb.proposal_bound(EXAMPLE, mb.Tempering(chain), target=0.5).status == "does not apply"
    assert mb.proposal_bound(EXAMPLE, chain, target=0.5, start="planted").cdf(0) == 1
    shortest = mb.proposal_bound(EXAMPLE, mb.Metropolis(3.0, 4), target=0.5, start=mb.Well(0.15))
    assert (shortest.cdf([1, 2]).tolist(), shortest.claim) == ([0, 1], "median ≥ 2")
    with pytest.raises(ValueError, match="start must be 'uniform'"):
        mb.proposal_bound(EXAMPLE, chain, target=0.5, start=np.ones(1000))


def test_a_bound_that_does_not_beat_the_proposals_is_vacuous():
    theory = mb.bounds(EXAMPLE, mb.Metropolis(3.0), target=0.5)
    assert 0 < theory.uniform_start.log_median < theory.uniform_proposal.log_median
    assert (theory.uniform_start.status, theory.symmetry.status) == ("vacuous", "informative")
    assert "2,373" in theory.uniform_start.reason
    assert math.exp(theory.symmetry.log_median) == pytest.approx(23_000, rel=0.01)


def test_another_well_is_named_where_the_fp_bound_would_say_something():
    model, chain = mb.RademacherTensor(400, 2.0), mb.Glauber(1.0)
    theory = mb.bounds(model, chain, target=0.5)
    assert theory.fp.status != "informative"
    well = float(theory.other_well_note.split("well=")[1].split()[0])
    followed = mb.bounds(model, chain, target=0.5, well=well)
    assert (followed.fp.status, followed.fp.claim, followed.other_fp) == ("informative", theory.other_fp.claim, None)
    assert mb.bounds(EXAMPLE, mb.Metropolis(3.0), target=0.5).other_fp is None


def test_a_million_spins_and_longer_moves():
    model = mb.RademacherTensor(10**6, 1.0, 1)
    theory = mb.bounds(model, mb.Metropolis(0.0, 2), target=0.01)
    # At beta = 0 the target is ten standard deviations out, and is met about as soon as its chance allows.
    rarity = -stats.norm.logsf(10)
    assert rarity < theory.uniform_start.log_median < rarity + math.log(model.n)


def test_saved_bounds_keep_the_values_that_they_had():
    folder, times = Path(__file__).parents[1] / "results" / "format_1", [1, 10, 100]
    symmetry, report = mb.load(folder / "symmetry.nc"), mb.load(folder / "comparison.nc")
    found = [[bound.log_median, *bound.cdf(times)] for bound in (symmetry, *report.bounds[1:])]
    # As the first release computed them.
    expected = [
        [5.14409684369, 0.0774657360176, 0.0997805128856, 0.322928281566],
        [5.2988912313, 0.00631083727652, 0.0286256141445, 0.251773382825],
        [3.01930154324, 0.0244176579047, 0.244176579047, 0.726849664378],
        [5.94071155368, 0.00131507874339, 0.0131507874339, 0.131507874339],
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-9)
