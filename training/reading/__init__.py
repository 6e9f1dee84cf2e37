"""Turns files and DataFrames into a `Table`. Nothing here imports TensorFlow.

formats/    opens each format as a `Sheet` of cells
prometheus/ makes one of a server's answer to a query
guessing/   chooses the columns, the series and how they are written
reader.py   streams the rows through the filters, numbers.py and dates.py
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from growthcast.model.errors import UsageError
from growthcast.model.quantities import is_quantity
from growthcast.training.options import Column
from growthcast.training.reading.capacities import capacity_column, capacity_sheet, is_file
from growthcast.training.reading.cells import shown
from growthcast.training.reading.files import Files
from growthcast.training.reading.filters import Where
from growthcast.training.reading.formats.sheet import Sheet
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


def open_table(
    source: Any,
    *,
    time: Column | Sequence[Column] | None = None,
    value: Column | Sequence[Column] | None = None,
    features: Column | Sequence[Column] = (),
    by: Column | Sequence[Column] = (),
    weight: Column | None = None,
    error: Column | None = None,
    capacity: Any = None,
    query: str | None = None,
    step: str | None = None,
    since: Any = None,
    until: Any = None,
    where: Mapping[Column, Any] | None = None,
    sheet: str | None = None,
    table: int | None = None,
    date_format: str | None = None,
    dated: bool | None = None,
    decimal: str | None = None,
    share: slice = slice(None),
) -> Table:
    """Opens a path, several paths, "-" for standard input, a DataFrame or a server's URL.

    `share` picks the files whose rows are read. The choices are made on all of them, so workers
    with different shares agree on the columns, the series and the order of day and month.
    """
    if len(_several(features)) > MAX_FEATURES:
        count = len(_several(features))
        raise UsageError(f"A fit may have {MAX_FEATURES:,} features, not {count:,}.")
    if decimal not in (None, ".", ","):
        raise UsageError(f"--decimal is . or , but was given {decimal!r}.")
    if table is not None and table < 1:
        raise UsageError(f"--table counts from 1, but was given {table}.")
    if weight is not None and error is not None:
        raise UsageError("--weight and --error both say how much a row counts. Give one of them.")
    if history := _history(source, query, step, since, until, capacity):
        source, since, until, capacity = history, None, None, history.capacity or capacity
        time, value = time or history.time, value or history.value
    files = Files(source, sheet, table, [*_several(time), *_several(value), *_several(features)])
    first: Sheet = files.first

    def find(columns: Column | Sequence[Column] | None) -> list[str]:
        return [find_column(column, files.names, first.label) for column in _several(columns)]

    pooled = [*map(folded, _several(by))] == ["none"] and "none" not in map(folded, files.names)
    times, values, inputs, keys = map(find, (time, value, features, None if pooled else by))
    weights, errors = find(weight), find(error)
    column = capacity_column(capacity, first.names)
    beside = [*weights, *errors, *filter(None, [column])]
    if column is None and capacity is not None and not is_quantity(capacity):
        capacity = capacity_sheet(capacity, first.names)
    wanted = Where({find(column)[0]: cell for column, cell in (where or {}).items()})
    for name, roles in Counter([*times, *values, *inputs, *keys, *beside]).items():
        if roles > 1:
            raise UsageError(f"A column can have one role, but {shown(name)} is given two.")
    if files.file_column in (*times, *values, *inputs, *beside):
        raise UsageError("The column 'file' holds names, so it can only go with --by or --where.")

    def free(*others: str | None) -> list[str]:
        taken = {*times, *values, *inputs, *keys, *beside, *others}
        return [name for name in first.names if name not in taken]

    timeless, wide = bool(inputs) and not times, isinstance(first, WideSheet)
    guessed = not wide and not (values and (times or timeless))
    parts = parts_of(first, times) if len(times) > 1 else {}
    if not times and not timeless and (date_format is None or ":" in date_format):
        parts = split_time(first, free(*wanted.columns), years=dated is not False)
    if isinstance(first, WideSheet):
        times, values = [first.time], [first.value]
    if parts:
        times, first = [files.join_time(parts), *parts.values()], files.first
    time_name, likely = choose(
        first, free(*wanted.columns), next(iter(times), None), values, timeless=timeless
    )
    if time_name is None and (since, until, date_format) != (None, None, None):
        raise UsageError("--since, --until and --date-format need a time. Name it with --time.")

    read_times = time_reader(files, time_name, date_format, decimal, dated) if time_name else None
    notes = []
    if history and not pooled:
        keys = history.keys(keys, wanted)
    elif time_name and not _several(by):
        keys = find_series(files, time_name, read_times, likely, free(time_name), wanted, wide=wide)
    if keys and not (history or _several(by)):
        notes.append(f"Fitting a series for each {listed(keys)}. --by none fits them as one.")
    values = [name for name in likely if name not in keys]
    if guessed:
        notes[:0] = say_choice(first, time_name, values, free(time_name))
    return Reader(
        files,
        time_name,
        tuple(values),
        tuple(inputs),
        tuple(keys),
        read_times,
        decimal,
        wanted,
        since,
        until,
        range(len(files))[share],
        notes,
        next(iter(weights), None),
        next(iter(errors), None),
        column,
        None if column else capacity,
    )


def _history(
    source: Any, query: str | None, step: Any, since: Any, until: Any, capacity: Any
) -> "History | None":
    """None unless the source is a server. No message shows it, as it may hold a password."""
    sources = source if isinstance(source, list | tuple) else [source]
    urls = [each for each in sources if isinstance(each, str) and re.match("(?i)https?://", each)]
    if not urls and query is None and step is None:
        return None
    if not (query and len(urls) == len(sources) == 1):
        raise UsageError(
            "Reading from Prometheus takes one URL, such as http://localhost:9090, and --query. "
            "To read a file on the web, download it first."
        )
    from growthcast.training.reading.prometheus.history import History

    promql = isinstance(capacity, str) and not (is_quantity(capacity) or is_file(capacity))
    return History(urls[0], query, step, since, until, capacity if promql else None)


def _several(columns: Column | Sequence[Column] | None) -> list[Column]:
    return [] if columns is None else [columns] if isinstance(columns, str | int) else [*columns]
