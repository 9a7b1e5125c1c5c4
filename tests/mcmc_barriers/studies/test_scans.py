import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import mcmc_barriers as mb
from mcmc_barriers.figures import sweeps
from mcmc_barriers.measure.survival import HittingLaw
from mcmc_barriers.studies.size_scan import fit_line
from tests import oracle

MODEL = mb.SparsePCA(12, 4, 2.0)


@pytest.mark.slow
def test_a_scan_finds_the_exact_fastest_temperature(seed):
    instance, betas = mb.RademacherTensor(10, 3.0).draw(3), np.array([0, 0.5, 1, 2, 3, 4, 6])
    found = mb.scan(instance, betas=betas[::-1], target=1, chains=4000, budget=3e10, seed=seed)
    solved = [mb.exact(instance, mb.Metropolis(beta)) for beta in betas]
    times = np.unique(np.geomspace(1, 1e7, 1500).astype(int))
    medians = [times[np.searchsorted(one.hitting_cdf(times, 1), 0.5)] for one in solved]
    # The law is nearly flat at the coldest median, so the error is judged in chance and not in steps.
    for one, median in zip(solved, found.medians, strict=True):
        assert one.hitting_cdf(int(median.value), 1) == pytest.approx(0.5, abs=4.5 * math.sqrt(0.25 / 4000))
    assert 0 < found.fastest.low < betas[np.argmin(medians)] < found.fastest.high < math.inf
    assert found.points[2].overlap_from_planted.value == pytest.approx(
        np.exp(solved[2].log_probs) @ solved[2].overlaps, abs=0.01
    )


def test_temperatures_share_their_instances():
    found = mb.scan(MODEL, bayes=[0.5, 1], rule=mb.Glauber, target=1, instances=8, budget=1e9, seed=0)
    assert [point.measured.chain for point in found.points] == [mb.Glauber(1.0), mb.Glauber(2.0)]
    assert len({point.measured.subject.instance_seeds for point in found.points}) == 1
    assert "outside the scan" in found.fastest.note


def test_censored_medians_name_no_fastest_temperature():
    found = mb.scan(mb.SparsePCA(200, 10, 1.0), betas=[1, 2], target=1, instances=8, max_steps=10, budget=1e8, seed=0)
    assert str(found.fastest).startswith("unknown")


def test_the_fit_respects_censoring_and_instances(seed):
    random, x, units = np.random.default_rng(seed), np.repeat([1.0, 2, 3, 4], 200), np.repeat(np.arange(160), 5)
    covered, naive = [], []
    for _ in range(200):
        y = 2 + 1.5 * x + random.normal(0, 0.8, 160)[units] + random.normal(0, 0.6, 800)
        values, errors = fit_line(x, np.minimum(y, 7), y > 7, units)
        covered.append(abs(values[1] - 1.5) < 1.98 * errors[1])
        naive.append(np.polyfit(x, np.minimum(y, 7), 1)[0])
    assert stats.binomtest(int(sum(covered)), 200, 0.95).pvalue > oracle.SIGNIFICANCE
    assert np.mean(naive) < 1.3


def test_log_time_rises_with_the_barrier(seed):
    models = [mb.SparsePCA(n, 4, 0.0) for n in (10, 14, 20)]
    found = mb.scan_sizes(models, beta=0, target=1, instances=300, max_steps=3000, seed=seed)
    # With no signal and no temperature, the barrier is the fall of the prior and τ is about the number of states.
    laws = [stats.hypergeom.logpmf(np.arange(5), model.n, 4, 4) for model in models]
    np.testing.assert_allclose(found.barriers, [law.max() - law[-1] for law in laws])
    assert found.measured[-1].censored.mean() > 0.4
    assert found.slope.value == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mb.scan(MODEL, target=1), "exactly one of betas and bayes"),
        (lambda: mb.scan(MODEL, target=1, betas=2.0), "betas must be a list"),
        (lambda: mb.scan(MODEL, target=1, betas=[1, 1]), "two different"),
        (lambda: mb.scan(MODEL, target=1, betas=[1, math.inf]), "beta must be finite"),
        (lambda: mb.scan(MODEL, target=1, betas=[1, 2], rule=mb.Metropolis(1)), "rule must make a chain"),
        (lambda: mb.scan_sizes([MODEL, MODEL], target=1, beta=1), "must differ"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.slow
def test_a_censored_slope_covers_the_uncensored_one_or_is_withheld(seed):
    models = [mb.SparsePCA(n, k=5, snr=3.0) for n in (20, 30, 40, 60, 80, 120)]
    whole, cut, withheld = (
        mb.scan_sizes(models, beta=2.0, target=0.6, instances=1000, max_steps=steps, seed=seed).slope
        for steps in (10**9, 3000, 1000)
    )
    assert cut.low < whole.value < cut.high < cut.low + 0.3
    assert withheld.note == "too many runs were censored"


def drawn_steps(axes):
    """Each labelled line of a panel whose heights are powers of ten."""
    return {
        line.get_label().split(":")[0].split(",")[0]: 10.0 ** line.get_ydata()
        for line in axes.lines
        if len(line.get_ydata())
    }


def test_the_time_against_the_size_has_the_bounds_and_rare_event_means(seed):
    models, chain = [mb.SparsePCA(n, 4, 2.0) for n in (12, 24)], mb.Metropolis(0.5)
    found = mb.scan_sizes(models, beta=0.5, target=1, instances=8, max_steps=1500, budget=1e10, seed=seed)
    lines = drawn_steps(found.plot().axes[0])
    np.testing.assert_allclose(lines["measured median"], [found.measured[0].median().value, np.nan])
    for name, bound in ("uniform-start bound", mb.uniform_start_bound), ("proposal bound", mb.proposal_bound):
        np.testing.assert_allclose(np.log(lines[name]), [bound(model, chain, target=1).log_median for model in models])
    assert "symmetry bound" not in lines
    seeds = found.measured[1].subject.instance_seeds
    exact = np.mean([math.log(mb.exact(models[1].draw(one), chain).mean_hitting_time(1)) for one in seeds])
    assert math.log(lines["rare-event mean"][1]) == pytest.approx(exact, abs=0.3)
    assert "rare-event mean steps" in str(found)
    plt.close()


@pytest.mark.parametrize("measurement", ["hitting_times", "compare", "bounds"])
def test_a_sweep_over_sizes_draws_the_time_beside_the_bounds(measurement, tmp_path):
    study = {"measurement": measurement, "model": {"name": "sparse-pca", "n": [16, 12], "k": 4, "snr": 2}}
    options = {"target": 1, "well": 0.3} | ({} if measurement == "bounds" else {"max_steps": 10**7, "budget": 1e6})
    found = mb.sweep(study | {"chain": {"beta": [0.5, 1]}, "options": options}, tmp_path)
    assert len(found.plot("growth").axes) == 2
    lines = drawn_steps(found.plot(beta=0.5).axes[0])
    theories = [mb.bounds(mb.SparsePCA(n, 4, 2.0), mb.Metropolis(0.5), target=1, well=0.3) for n in (12, 16)]
    np.testing.assert_allclose(np.log(lines["symmetry bound"]), [one.symmetry.log_median for one in theories])
    assert ("uniform-start bound" in lines) == (measurement == "bounds")
    if measurement != "bounds":
        np.testing.assert_allclose(lines["measured median"], found.dataset["median"].sel(beta=0.5, n=[12, 16]))
    plt.close("all")


def test_a_censored_point_is_never_drawn_as_a_fast_one():
    hits = HittingLaw(np.r_[1:16, [10**6] * 17][:, None], np.arange(32)[:, None] >= 15, 10**6).quantile(0.5)
    assert hits.low < 16
    rows = np.tile(np.array([1000.0, 900, 1100])[:, None, None], (1, 4, 4))
    rows[:, 1, 2] = hits.value, hits.low, hits.high
    columns = {f"median{end}": (("snr", "beta"), row) for end, row in zip(("", "_low", "_high"), rows, strict=True)}
    dataset = xr.Dataset(columns, {"snr": [1.0, 2, 3, 4], "beta": [1.0, 2, 3, 4]})
    tiles, cover = sweeps.draw(dataset, "median", "steps", "", False).axes[0].collections
    assert np.argwhere(np.ma.getmaskarray(tiles.get_array())).tolist() == [[2, 1]]
    assert (cover.get_label(), cover.get_paths()[0].vertices[0].tolist()) == ("censored: only a lower limit", [1, 2])
    (arrow,) = sweeps.draw(dataset, "median", "steps", "", True).axes[0].texts
    assert (arrow.xyann, arrow.xy) == ((2, hits.low), (2, 1))
    plt.close("all")


def test_the_line_stops_where_the_runs_no_longer_hit(seed):
    models = [mb.SparsePCA(n, k, k) for n, k in ((16, 4), (32, 6), (64, 8), (256, 12))]
    scanned = mb.scan_sizes(models, beta=2, target=0.5, instances=8, max_steps=10**4, budget=3e9, seed=seed)
    assert scanned.fitted_range == (scanned.barriers[0], scanned.barriers[2])
    assert "known only for barriers from 0 to 1.96" in str(scanned)
    lines = scanned.plot().axes[1].lines
    assert [tuple(line.get_xdata()) for line in lines if line.get_linestyle() == "--"] == [scanned.fitted_range]
    (diamonds,) = (line for line in lines if line.get_marker() == "D")
    assert diamonds.get_ydata()[-1] == pytest.approx(math.exp(scanned.rare[-1].log_means.mean()))
    plt.close()
