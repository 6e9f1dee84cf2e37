"""Timing and reporting that every benchmark shares."""

import importlib
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    """One line of a results table: our figure beside a peer's, from the same run."""

    work: str
    ours: str
    peer: str
    theirs: str
    result: str
    """The comparison, such as "4.1x faster"."""
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Timed(Generic[T]):
    seconds: float
    answer: T


def timed(work: Callable[[], T], *, repeats: int = 5, warm: bool = True) -> Timed[T]:
    """The median time of `work`, after one untimed call if `warm`."""
    if warm:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return Timed(statistics.median(times), answer)


def duration(seconds: float) -> str:
    for unit, length in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def race(work: str, ours: float, peer: str, theirs: float, target: float | None = None) -> Row:
    """Compares two times in seconds. `target` is how many times faster we mean to be."""
    ratio = theirs / ours
    size = max(ratio, 1 / ratio)
    result = f"{size:,.{0 if size >= 20 else 2}f}x {'faster' if ratio >= 1 else 'slower'}"
    if target is None:
        return Row(work, duration(ours), peer, duration(theirs), result)
    wanted = f"{target:g}x faster" if target >= 1 else f"at most {1 / target:g}x slower"
    return Row(work, duration(ours), peer, duration(theirs), result, wanted, ratio >= target)


def run_as_table(name: str) -> str:
    """Runs a benchmark module, printing its rows as Markdown when they are ready."""
    lines = ["| Work | growthcast | Peer | Peer's | Result | Target |", "|---" * 6 + "|"]
    print(f"\n## {name}\n", *lines, sep="\n", flush=True)
    for row in importlib.import_module(f"benchmarks.{name}").run():
        verdict = {True: ": met", False: ": **missed**", None: ""}[row.met]
        cells = (row.work, row.ours, row.peer, row.theirs, row.result, row.target + verdict)
        lines.append(f"| {' | '.join(cells)} |")
        print(lines[-1], flush=True)
    return "\n".join(lines) + "\n"
