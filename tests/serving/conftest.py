import fcntl
import os

import pytest

from tests.quick_export import quick_export

from .models import like_stored, write_all
from .servers import serve


def written_once(tmp_path_factory, name, write):
    """A folder that all the test processes share, and only read."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with (shared / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / name).exists():
            (shared / name).mkdir()
            write(shared / name)
    return shared / name


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    return written_once(tmp_path_factory, "repository", write_all)


@pytest.fixture(scope="session")
def fresh(tmp_path_factory):
    """In today's format, to serve beside the stored format 1. Its `exact` doubles in 5 days."""

    def write(folder):
        with quick_export():
            like_stored(a=3, exact=5).export(folder, report=False)

    return written_once(tmp_path_factory, "fresh", write)


@pytest.fixture(scope="session")
def embedded(repository):
    with serve("--config", repository / "models.config", "--poll-seconds=60") as server:
        yield server
