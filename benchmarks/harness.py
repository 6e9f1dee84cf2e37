"""Timing and reporting that every benchmark shares."""

import importlib
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


class Row(NamedTuple):
    """One line of a results table: our figure beside a peer's, from the same run."""

    work: str
    ours: str
    peer: str = ""
    theirs: str = ""
    result: str = ""
    """The comparison, such as "4.1x faster"."""


@dataclass(frozen=True)
class Timed[T]:
    seconds: float
    answer: T


def timed[T](work: Callable[[], T], *, repeats: int = 5, warm: bool = True) -> Timed[T]:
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


def race(work: str, ours: float, peer: str, theirs: float) -> Row:
    """Compares two times in seconds."""
    ratio = theirs / ours
    size = max(ratio, 1 / ratio)
    result = f"{size:,.{0 if size >= 20 else 1 if size >= 3 else 2}f}x"
    result += " faster" if ratio >= 1 else " slower"
    return Row(work, duration(ours), peer, duration(theirs), result)


def run_as_table(name: str) -> str:
    """Runs a benchmark module, printing its rows as Markdown when they are ready."""
    module = importlib.import_module(f"benchmarks.{name}")
    headings = getattr(module, "HEADINGS", ("Work", "growthcast", "Peer", "Peer's", "Result"))
    lines = [f"| {' | '.join(headings)} |", "|---" * len(headings) + "|"]
    print(f"\n## {name}\n", *lines, sep="\n", flush=True)
    for row in module.run():
        lines.append(f"| {' | '.join(row)} |")
        print(lines[-1], flush=True)
    return "\n".join(lines) + "\n"
