"""Runs the benchmarks named, or all of them, and puts their tables in docs/performance.md."""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import run_as_table

NAMES = ("fitting", "many_series", "process", "questions", "serving", "by_hand", "accuracy")
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from {', '.join(NAMES)}.")
    for name in names or NAMES:
        # A process each, so that none inherits the memory and threads of the one before.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            table = pool.submit(run_as_table, name).result()
        between_marks = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
        PAGE.write_text(
            re.sub(between_marks, table.replace("\\", r"\\"), PAGE.read_text(), count=1)
        )


if __name__ == "__main__":
    main(sys.argv[1:])
