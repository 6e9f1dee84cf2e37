"""Tables as terminal text, JSON and CSV. Whatever a name from the data holds, it stays text."""

import csv
import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from growthcast.cli.streams import reconfigure

if TYPE_CHECKING:
    from growthcast.model.arrays import Columns

# Control characters drive a terminal, and direction overrides reorder what it shows.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A spreadsheet runs a cell that starts like this, unless it is only a number.
_FORMULA = re.compile(r"(?![-+][\d.]+\Z)\s*[-+=@]|[\t\r]")


def say(text: str) -> None:
    print(_printable(text))


def note(text: str) -> None:
    print(_printable(text), file=sys.stderr)


def records(table: Columns) -> list[dict[str, Any]]:
    """The rows of a table, as plain Python values."""
    columns = (column.tolist() for column in table.values())
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def print_json(answer: Mapping[str, Any]) -> None:
    print(json.dumps(_plain(answer), allow_nan=False))


def print_csv(rows: Sequence[Mapping[str, Any]]) -> None:
    """A field that maps names to numbers becomes a column for each name."""
    if not sys.stdout.isatty():
        reconfigure(sys.stdout, encoding="utf-8", errors="backslashreplace")  # Keeps every name.
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for index, row in enumerate(rows):
        cells: dict[str, Any] = {}
        for name, cell in _plain(row).items():
            nested = isinstance(cell, dict)
            cells |= {f"{name}[{key}]": v for key, v in cell.items()} if nested else {name: cell}
        if index == 0:
            writer.writerow(map(_inert, cells))
        writer.writerow(map(_inert, cells.values()))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is text and the others are figures."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def shown(cell: str) -> Text:
        """Escapes what the terminal cannot show before the columns are measured."""
        encoding = sys.stdout.encoding or "utf-8"
        return Text(_printable(cell).encode(encoding, "backslashreplace").decode(encoding))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        justify: Any = "right" if index else "left"
        table.add_column(shown(heading), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*map(shown, row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float | None], None] | None]:
    """Shows the stage and the share of it that is done, on a terminal only."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task, current = bar.add_task("Reading", total=None), "Reading"

        def show(stage: str, share: float | None) -> None:
            nonlocal task, current
            if stage != current:
                bar.remove_task(task)
                task, current = bar.add_task(stage, total=None), stage
            if share is not None:
                bar.update(task, total=1, completed=share)

        yield show


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return _printable(f"'{cell}" if _FORMULA.match(cell) else cell)


def _plain(value: Any) -> Any:
    """What strict JSON can hold: no infinity or NaN, and dates as ISO text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return f"{value.isoformat()}Z" if hasattr(value, "isoformat") else value
