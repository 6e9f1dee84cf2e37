import pytest

from .models import write_all
from .servers import serve


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    write_all(root)
    return root


@pytest.fixture(scope="session")
def embedded(repository):
    with serve("--config", repository / "models.config", "--poll-seconds=60") as server:
        yield server
