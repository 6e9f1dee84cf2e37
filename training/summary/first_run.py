"""The first run after an install says that it is compiling, and does so on two cores."""

import atexit
import logging
import subprocess
import sys

from numba.core import event

_HELPER = "growthcast.training.forecast.precompile"


class FirstRun(event.Listener):
    """Numba compiles one function at a time in a process. So while this one compiles the kernels
    that come first, a helper puts the forecast's in the cache. If it fails, they compile here."""

    def __init__(self) -> None:
        self._told = False
        self._helper: subprocess.Popen[bytes] | None = None

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if self._told or not module.startswith("growthcast"):
            return
        self._told = True
        logging.getLogger(__name__).warning(
            "Compiling growthcast's kernels, which takes about half a minute, once."
        )
        if module.startswith(
            f"{__package__}."
        ):  # Every fit starts here, and the helper never does.
            quiet = subprocess.DEVNULL
            # -P keeps the working folder's files out of its imports.
            self._helper = subprocess.Popen(
                [sys.executable, "-P", "-m", _HELPER], stdin=quiet, stdout=quiet, stderr=quiet
            )
            atexit.register(self._helper.kill)

    def on_end(self, ended: event.Event) -> None:
        pass

    def wait_for_helper(self) -> None:
        if self._helper is not None:
            self._helper.wait()


FIRST_RUN = FirstRun()
