import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["cli", "studies", "measure", "theory", "models", "figures", "results"]
MODULES = ["arguments", "memory", "job", "version"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    paths = list((ROOT / "mcmc_barriers" / layer).rglob("*.py"))
    names = {name for path in paths for name in imports(path)}
    used = {name.split(".")[1] for name in names if name.startswith("mcmc_barriers.")}
    assert paths
    assert used <= {*LAYERS[LAYERS.index(layer) :], *MODULES}
    assert layer == "cli" or "mcmc_barriers" not in names
    assert not any(name.startswith("experiments") for name in names)


def imports_that_run(node):
    """Also those inside functions, but not those that are only for annotations."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield node.module
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    for_annotations = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if for_annotations else ast.iter_child_nodes(node):
        yield from imports_that_run(child)


def require_no_circle(sources):
    graph = {module: set(imports_that_run(ast.parse(source))) for module, source in sources.items()}
    graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize("layer", ["models", "results"])
def test_no_imports_run_in_a_circle(layer):
    paths = (ROOT / "mcmc_barriers" / layer).rglob("*.py")
    sources = {".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text() for path in paths}
    assert sources
    require_no_circle(sources)


def test_a_circle_is_found_though_a_function_hides_it():
    with pytest.raises(graphlib.CycleError):
        require_no_circle({"p.a": "from p import b", "p.b": "def late():\n    from p.a import name"})


def test_the_checks_of_arrays_know_no_model():
    names = {name for path in (ROOT / "mcmc_barriers/models/contents").glob("*.py") for name in imports(path)}
    assert all(".models.contents." in name for name in names if ".models." in name)


def test_the_engine_needs_only_numpy_and_numba():
    used = {name.split(".")[0] for path in (ROOT / "chains").rglob("*.py") for name in imports(path)}
    assert used - set(sys.stdlib_module_names) == {"chains", "numpy", "numba", "llvmlite"}


def test_theory_loads_neither_numba_nor_plotting():
    code = """
import sys, mcmc_barriers as mb
assert "numpy" not in sys.modules
str(mb.bounds(mb.SparsePCA(100, 5, 5.0), mb.Metropolis(1.0), target=0.5))
assert not {"numba", "matplotlib", "arviz", "xarray"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
