import os
import signal
from pathlib import Path

import hypothesis
import pytest

# A job started in the background ignores Ctrl-C, which some tests send themselves.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("MPLBACKEND", "agg")
hypothesis.settings.register_profile("ggs", deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("ggs")


@pytest.fixture(scope="session")
def data():
    """The folder of real inputs with known answers."""
    if "GGS_DATA" not in os.environ:
        pytest.skip("GGS_DATA is not set")
    return Path(os.environ["GGS_DATA"])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A function that writes text or bytes to one file, and returns its path."""
    path = tmp_path_factory.mktemp("saved") / "input.txt"

    def save(contents):
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    return save


def pytest_make_parametrize_id(val, argname):
    """File contents make poor ids: some are huge, and a gzip's differs from worker to worker."""
    return argname if isinstance(val, bytes) else None
