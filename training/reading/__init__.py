"""Turns files and DataFrames into a `Table`. Nothing here imports TensorFlow.

formats/    opens each format as a `Sheet` of cells
prometheus/ makes one of a server's answer to a query
guessing/   chooses the columns, the series and how they are written
reader.py   streams the rows through the filters and converting.py
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from growthcast.model.errors import UsageError
from growthcast.training.options import Column, Selection
from growthcast.training.reading.capacities import capacity_column
from growthcast.training.reading.cells import shown
from growthcast.training.reading.files import Files
from growthcast.training.reading.filters import Where
from growthcast.training.reading.guessing.calendars import time_reader
from growthcast.training.reading.guessing.columns import choose, say_choice
from growthcast.training.reading.guessing.panels import find_series
from growthcast.training.reading.guessing.reshaping import WideSheet, parts_of, split_time
from growthcast.training.reading.limits import MAX_FEATURES
from growthcast.training.reading.names import find_column, folded, listed
from growthcast.training.reading.reader import Reader
from growthcast.training.table import Table

if TYPE_CHECKING:
    from growthcast.training.reading.prometheus.history import History

BUNDLED = Path(__file__).parents[1] / "data" / "processors.csv"


def open_table(source: Any, *, share: slice = slice(None), **selection: Any) -> Table:
    """Opens a path, several paths, "-" for standard input, a DataFrame or a server's URL.

    The keywords are the fields of `Selection`. `share` picks the files whose rows are read. The
    choices are made on all of them, so workers with different shares agree on the columns, the
    series and the order of day and month.
    """
    _check(asked := Selection(**selection))
    if history := _history(source, asked):
        source, asked = history, history.asked
    named = [_several(columns) for columns in (asked.time, asked.value, asked.features)]
    files = Files(source, asked.sheet, asked.table, [*chain(*named)])
    first, by = files.first, _several(asked.by)

    def find(columns: Column | Sequence[Column] | None) -> list[str]:
        return [find_column(column, files.names, first.label) for column in _several(columns)]

    pooled = [*map(folded, by)] == ["none"] and "none" not in map(folded, files.names)
    times, values, inputs, keys = map(find, (*named, None if pooled else by))
    weight, error = (next(iter(find(column)), None) for column in (asked.weight, asked.error))
    capacity = capacity_column(asked.capacity, first.names)
    others = [*inputs, *filter(None, (weight, error, capacity))]
    where = Where({find(column)[0]: cell for column, cell in (asked.where or {}).items()})
    for name, roles in Counter([*times, *values, *keys, *others]).items():
        if roles > 1:
            raise UsageError(f"A column can have one role, but {shown(name)} is given two.")
    if files.file_column in (*times, *values, *others):
        raise UsageError("The column 'file' holds names, so it can only go with --by or --where.")

    def free(*more: str | None) -> list[str]:
        taken = {*times, *values, *keys, *others, *more}
        return [name for name in first.names if name not in taken]

    timeless, wide = bool(inputs) and not times, isinstance(first, WideSheet)
    guessed = not wide and not (values and (times or timeless))
    parts = parts_of(first, times) if len(times) > 1 else {}
    if not times and not timeless and (asked.date_format is None or ":" in asked.date_format):
        parts = split_time(first, free(*where.columns), years=asked.dated is not False)
    if wide:
        times, values = first.names[-2:-1], first.names[-1:]
    if parts:
        times, first = [files.join_time(parts), *parts.values()], files.first
    time, likely = choose(first, free(*where.columns), next(iter(times), None), values, timeless)
    if time is None and (asked.since, asked.until, asked.date_format) != (None, None, None):
        raise UsageError("--since, --until and --date-format need a time. Name it with --time.")

    read_times = time_reader(files, time, asked) if time else None
    notes = []
    if history and not pooled:
        keys = history.keys(keys, where)
    elif time and not by:
        keys = find_series(files, time, read_times, likely, free(time), where)
        if keys:
            notes.append(f"Fitting a series for each {listed(keys)}. --by none fits them as one.")
    values = [name for name in likely if name not in keys]
    if guessed:
        notes[:0] = say_choice(first, time, values, free(time))
    columns = (time, tuple(values), tuple(inputs), tuple(keys), weight, error, capacity)
    return Reader(files, range(len(files))[share], asked, where, notes, read_times, *columns)


def _check(asked: Selection) -> None:
    if (count := len(_several(asked.features))) > MAX_FEATURES:
        raise UsageError(f"A fit may have {MAX_FEATURES:,} features, not {count:,}.")
    if asked.decimal not in (None, ".", ","):
        raise UsageError(f"--decimal is . or , but was given {asked.decimal!r}.")
    if asked.table is not None and asked.table < 1:
        raise UsageError(f"--table counts from 1, but was given {asked.table}.")
    if asked.weight is not None and asked.error is not None:
        raise UsageError("--weight and --error both say how much a row counts. Give one of them.")


def _history(source: Any, asked: Selection) -> History | None:
    """None unless the source is a server. No message shows it, as it may hold a password."""
    sources = source if isinstance(source, list | tuple) else [source]
    urls = [each for each in sources if isinstance(each, str) and re.match("(?i)https?://", each)]
    if not urls and asked.query is None and asked.step is None:
        return None
    if not (asked.query and len(urls) == len(sources) == 1):
        raise UsageError(
            "Reading from Prometheus takes one URL, such as http://localhost:9090, and --query. "
            "To read a file on the web, download it first."
        )
    from growthcast.training.reading.prometheus.history import History

    return History(urls[0], asked)


def _several(columns: Column | Sequence[Column] | None) -> list[Column]:
    return [] if columns is None else [columns] if isinstance(columns, str | int) else [*columns]
