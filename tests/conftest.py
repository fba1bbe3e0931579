import importlib
import os
import pkgutil

import pytest
from hypothesis import HealthCheck, settings

import genstore

# hypothesis draws on the constants of the modules that are loaded. With all of them there from the
# start, a test's examples do not depend on which tests its worker ran before it.
for module in pkgutil.walk_packages(genstore.__path__, "genstore."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=3000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_make_parametrize_id(val, argname):
    """Bytes stay out of tests' ids. gzip's hold the time, and all workers must collect the same."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True, scope="session")
def _caches_apart_from_the_users(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def no_overhead(monkeypatch):
    """All of `memory=` is room, so that a tiny limit makes a tiny input spill."""
    for name in ("BASE_BYTES", "THREAD_BYTES", "LEAST_ROOM_BYTES"):
        monkeypatch.setattr(f"genstore.jobs.budget.{name}", 0)
