import functools
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="the seed of the statistical tests")


@pytest.fixture
def seed(request):
    return request.config.getoption("--seed")


@pytest.fixture
def overheated(monkeypatch):
    """A deliberately broken sampler, whose rule is 15% too hot."""
    from chains import engine

    make_rules = engine.make_rules
    monkeypatch.setattr(engine, "make_rules", lambda glauber, beta, *rest: make_rules(glauber, beta / 1.15, *rest))


@pytest.fixture
def no_enumeration(monkeypatch):
    """Make every measurement sample, however few the states are."""
    from mcmc_barriers.measure.equilibrium import listing
    from mcmc_barriers.measure.rare import rare_hitting

    monkeypatch.setattr(listing, "is_affordable", lambda *arguments: False)
    monkeypatch.setattr(rare_hitting, "_SOLVING_SHARE", 0)


@pytest.fixture
def force(monkeypatch):
    """Call it with options of the engine, to take one path whatever the product would choose."""
    from chains.engine import Engine
    from mcmc_barriers.measure import engines

    return lambda **options: monkeypatch.setattr(engines, "Engine", functools.partial(Engine, **options))


@pytest.fixture(autouse=True, scope="session")
def _interruptible():
    """A shell ignores Ctrl-C for jobs in the background, and the tests of it would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
