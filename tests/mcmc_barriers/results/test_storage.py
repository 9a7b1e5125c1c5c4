import dataclasses
import json
import tempfile
from pathlib import Path

import h5py
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import mcmc_barriers as mb

MODEL, CHAIN = mb.SparsePCA(30, 4, 5.0), mb.Metropolis(1.5)
REGRESSION, FIXTURES = mb.SparseRegression(12, 3, 5, 1.0), Path(__file__).parent / "format_1"


def named():
    return MODEL.observe(MODEL.draw(0).data, names=[f"=site {at}" for at in range(30)])


def sweep():
    model = {"name": "sparse-pca", "n": 30, "k": 4, "snr": [2, 5], "signed": [False, True]}
    study = {"measurement": "bounds", "model": model, "chain": {"beta": 1, "rule": ["glauber", "metropolis"]}}
    with tempfile.TemporaryDirectory() as folder:
        return mb.sweep(study | {"options": {"target": 1}}, folder)


RESULTS = {
    "law": lambda: mb.overlap_law(mb.RademacherTensor(101, 1.0)),
    "potential": lambda: mb.annealed_potential(MODEL, 2),
    "fp": lambda: mb.fp_bound(MODEL, mb.Glauber(np.inf)),
    "symmetry": lambda: mb.symmetry_bound(MODEL, CHAIN, well=0.1, target=1),
    "bounds": lambda: mb.bounds(MODEL, CHAIN, target=1),
    "trace": lambda: mb.sample(MODEL.draw(2**100), CHAIN, steps=500, start=np.arange(30) < 4, seed=2**127),
    "traces": lambda: mb.sample(MODEL, CHAIN, steps=500, spacing="log", seed=0),
    "hitting": lambda: mb.hitting_times(
        MODEL.observe(MODEL.draw(0).data), CHAIN, target_energy=-4, max_steps=300, seed=0
    ),
    "exact": lambda: mb.exact(MODEL.observe(MODEL.draw(0).data, MODEL.draw(0).signal), CHAIN),
    "exact average": lambda: mb.exact(MODEL, CHAIN, instances=3, seed=0),
    "profile": lambda: mb.free_energy(MODEL.draw(0), CHAIN, accuracy=0.2, seed=0),
    "unreliable profile": lambda: mb.free_energy(mb.SparsePCA(300, 60, 9.0).draw(0), CHAIN, max_steps=10, seed=0),
    "quenched": lambda: mb.free_energy(MODEL, CHAIN, instances=3, seed=0),
    "rare": lambda: mb.rare_hitting_time(MODEL.draw(0), CHAIN, target=0.5, seed=0),
    "unreliable rare": lambda: mb.rare_hitting_time(MODEL, CHAIN, target=1, instances=2, budget=1e5, seed=0),
    "scan": lambda: mb.scan(MODEL, betas=[0, 2, 30], target=1, instances=8, budget=3e8, seed=0),
    "size scan": lambda: mb.scan_sizes([MODEL, mb.SparsePCA(40, 4, 5.0)], beta=1, target=0.5, instances=8, seed=0),
    "comparison": lambda: mb.compare(MODEL, CHAIN, target=1, instances=5, max_steps=2000, seed=0),
    "tempered trace": lambda: mb.sample(named(), mb.Tempering(CHAIN), steps=5000, draws=20, seed=0),
    "search": lambda: mb.search(named(), budget=1e5, seed=0),
    "posterior": lambda: mb.posterior_mean(REGRESSION.draw(0), seed=0),
    "mmse": lambda: mb.mmse(REGRESSION, instances=3, seed=0),
    "exact regression": lambda: mb.exact(REGRESSION.observe(REGRESSION.draw(0).data, REGRESSION.draw(0).signal), CHAIN),
    "criteria": lambda: mb.criteria(REGRESSION),
    "given criteria": lambda: mb.criteria(mb.biased_signs(50, 0.5, 0.2)),
    "all or nothing": lambda: mb.all_or_nothing(REGRESSION, 3.0),
    "ld bound": lambda: mb.ld_bound(mb.RademacherTensor(900, 3.0), CHAIN, 40),
    "curves": mb.regression_phases,
    "sweep": sweep,
}


def assert_same(first, second):
    assert type(first) is type(second) or isinstance(first, float | np.bool_)
    if dataclasses.is_dataclass(first):
        for field in dataclasses.fields(first):
            assert_same(getattr(first, field.name), getattr(second, field.name))
    elif isinstance(first, xr.Dataset):
        xr.testing.assert_identical(first, second)
    elif isinstance(first, tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(first, second, strict=True)


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_saves_loads_prints_and_plots(name, tmp_path):
    result = RESULTS[name]()
    result.save(tmp_path / "result.nc")
    loaded = mb.load(tmp_path / "result.nc")
    assert_same(result, loaded)
    assert str(loaded) == repr(result)
    assert json.loads(json.dumps(loaded.to_dict(), allow_nan=False))["version"] == mb.__version__
    figure = loaded.plot()
    figure.canvas.draw()
    assert all(axes.has_data() and axes.get_xlabel() for axes in figure.axes)
    plt.close(figure)


def assert_holds(value, stored, array):
    """Everything that the documented layout stores is in the loaded value."""
    match stored:
        case {"type": kind, "fields": fields}:
            assert type(value).__name__ == kind
            for name, item in fields.items():
                assert_holds(getattr(value, name), item, array)
        case {"group": group, "variable": variable}:
            np.testing.assert_array_equal(value, array(group, variable), strict=True)
        case {"group": group}:
            for variable in value.variables:
                np.testing.assert_array_equal(value[variable].values, array(group, variable))
        case {"float": text}:
            assert str(value) == text
        case list():
            for pair in zip(value, stored, strict=True):
                assert_holds(*pair, array)
        case _:
            assert value == stored


@pytest.mark.parametrize("name", RESULTS)
def test_each_kind_of_file_of_format_1_opens_whole(name):
    path = FIXTURES / f"{name.replace(' ', '_')}.nc"
    with xr.open_datatree(path, engine="h5netcdf", decode_timedelta=False) as tree:
        assert_holds(
            loaded := mb.load(path), json.loads(tree.attrs["record"]), lambda group, key: tree[group][key].values
        )
    assert str(loaded)


def test_a_cell_of_format_1_opens_whole():
    with np.load(FIXTURES / "cell.zip") as archive:
        stored = json.loads(archive["record.json"])["record"]
        assert_holds(mb.load(FIXTURES / "cell.zip"), stored, lambda group, key: archive[f"{group}/{key}"])


def test_large_counts_are_saved_exactly(tmp_path):
    result, time = RESULTS["hitting"](), 2**53 + 1
    dataclasses.replace(result, steps=np.full(256, time), censored=np.zeros(256, bool), max_steps=time + 2).save(
        tmp_path / "a.nc"
    )
    loaded = mb.load(tmp_path / "a.nc")
    assert (int(loaded.steps[0]), loaded.max_steps) == (time, time + 2)
    assert (loaded.cdf(time - 1).value, loaded.cdf(time).value) == (0, 1)


@pytest.fixture
def saved(tmp_path):
    RESULTS["potential"]().save(tmp_path / "a.nc")
    return tmp_path / "a.nc"


def test_an_existing_file_is_kept_unless_asked(saved):
    before = saved.read_bytes()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        RESULTS["law"]().save(saved)
    assert saved.read_bytes() == before
    RESULTS["law"]().save(saved, overwrite=True)
    assert mb.load(saved).model.n == 101


def test_a_failed_write_leaves_the_old_file(saved, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match="No space"):
        RESULTS["law"]().save(saved, overwrite=True)
    assert mb.load(saved).model == MODEL
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("damage", ["halved", "empty", "one flipped bit"])
def test_a_damaged_file_is_named(saved, damage):
    content = bytearray(saved.read_bytes())
    content[content.index(mb.load(saved).values.tobytes())] ^= damage == "one flipped bit"
    saved.write_bytes(content[: {"halved": len(content) // 2, "empty": 0}.get(damage)])
    with pytest.raises(ValueError, match=r"a\.nc is damaged"):
        mb.load(saved)


def test_an_array_that_reads_as_other_numbers_is_noticed(saved):
    with h5py.File(saved, "r+") as file:
        file["result/values"][...] = 0
    with pytest.raises(ValueError, match=r"a\.nc is damaged"):
        mb.load(saved)


@pytest.mark.parametrize(
    ("attribute", "value", "message"), [("format_version", 99, "upgrade"), ("format", "other", "not written by")]
)
def test_a_newer_or_foreign_file_is_refused(saved, attribute, value, message):
    with h5py.File(saved, "r+") as file:
        file.attrs[attribute] = value
    with pytest.raises(ValueError, match=message):
        mb.load(saved)
