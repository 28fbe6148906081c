import os
import shutil
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def draw_from_the_seed_alone(monkeypatch):
    """Hypothesis also draws literals from the modules that are loaded, which depend on what other tests have run."""
    if providers := sys.modules.get("hypothesis.internal.conjecture.providers"):  # Older versions draw none.
        monkeypatch.setattr(providers.HypothesisProvider, "_maybe_draw_constant", lambda *_, **__: None, raising=False)


@pytest.fixture(scope="session")
def program():
    """Finds an outside program. Without it the test is skipped, except in CI, where it fails."""

    def find(name):
        path = shutil.which(name)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find
