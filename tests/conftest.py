import os
import signal
import tempfile

import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    phases=[Phase.explicit, Phase.generate],  # Shrinking a failure can take many minutes.
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    """One empty cache for the whole run, which workers and subprocesses inherit."""
    if "BREGSYM_CACHE" not in os.environ:
        cache = tempfile.TemporaryDirectory(prefix="bregsym-tests-")
        os.environ["BREGSYM_CACHE"] = cache.name
        config.add_cleanup(cache.cleanup)


@pytest.fixture(autouse=True)
def _python_handles_ctrl_c():
    """A background job starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
