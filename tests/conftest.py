import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess

import pytest
from hypothesis import settings

from growthcast.cli import main
from growthcast.cli.startup import put_off_collecting_garbage

# A test module may import TensorFlow before growthcast has had the chance to quieten it.
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
# gRPC would restart its threads in a child that is about to exec, and they can abort it.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

put_off_collecting_garbage()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_collection_modifyitems(items):
    """Hundreds of quick tests come last, so that both processes finish together."""
    items.sort(key=lambda item: "reading" in item.path.parts)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("../shared/data is absent: it holds other people's data, which we cannot ship")
    return SHARED_DATA


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs `growthcast ARGUMENTS` in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["growthcast", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        out, err = capsys.readouterr()
        return CompletedProcess(arguments, exited.value.code or 0, out, err)

    return run


def _exporting_quickly():
    from tests.quick_export import quick_export

    with quick_export():
        yield


quick_export = pytest.fixture(_exporting_quickly, name="quick_export")
quick_exports = pytest.fixture(_exporting_quickly, name="quick_exports", scope="module")


_IN_CHILD = """
import os, sys
from growthcast.cli import main
from tests.quick_export import quick_export
quick_export().start()
os.environ.update(environment)
for descriptor, path in enumerate(logs, 1):
    os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
sys.argv = ["growthcast", *arguments]
exec(prelude)
main()
"""


@pytest.fixture
def start_cli(tmp_path):
    """Starts `growthcast ARGUMENTS` as a process, forked from one that has imported TensorFlow.

    The process has a method `finish`, which waits for it and gives its output.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["growthcast.training.publish"])
    started = []

    def start(*arguments, prelude="", **environment):
        logs = [tmp_path / f"process-{len(started)}.{stream}" for stream in ("out", "err")]
        names = {"environment": environment, "logs": logs, "prelude": prelude}
        names["arguments"] = list(map(str, arguments))
        process = context.Process(target=exec, args=(_IN_CHILD, names))
        process.start()
        started.append(process)

        def finish():
            process.join(timeout=120)
            return CompletedProcess(arguments, process.exitcode, *(p.read_text() for p in logs))

        process.finish = finish
        return process

    yield start
    for process in started:
        process.kill()
