"""Brings a table's time into one column, from its headings or from several columns."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.times import month_number
from growthcast.training.reading.cells import (
    NO_VALUE,
    Cells,
    as_names,
    bare,
    is_numeric,
    is_text,
    shown,
)
from growthcast.training.reading.dates import date_fields, is_elapsed
from growthcast.training.reading.formats.sheet import Batch, Sheet
from growthcast.training.reading.guessing.columns import holds_years, kind_of
from growthcast.training.reading.names import calendar_part, folded, time_headings, words_in

_SPLITS = (
    *(("date", "time"), ("date", "hour", "minute"), ("date", "hour")),
    *(("year", "month", "day", *rest) for rest in (["time"], ["hour", "minute"], ["hour"], [])),
    *(("year", part) for part in ("week", "month", "quarter", "period")),
)
_TOTALS = {"total", "annual", "m13"}
# How each part is written after the one before it, as a pattern and its replacement.
_SPELLINGS = {
    "date": (r"^(.*?)(?:[T ]00:00:00(?:\.0+)?Z?)?$", r"\1"),
    "year": ("^", ""),
    "quarter": ("^[A-Za-z]?([0-9])$", r"-Q\1"),
    "week": ("^[A-Za-z]* ?([0-9]+)$", r"-W\1"),
    "hour": ("^(.*)$", r" \1:00"),
    "time": ("^(.*)$", r" \1"),
}


def melted(sheet: Sheet, named: Collection[str | int]) -> Sheet:
    """Turns times across into times down, unless columns were `named` in the table as it is."""
    headings = [sheet.names[at] for at in time_headings(sheet.names)]
    if headings:
        time = "year" if bare(headings[0]).isdigit() else "date"
    elif len(sheet.names) in range(4, 100) and _year_column(sheet, sheet.names):
        months = [name for name in sheet.names if month_number(name)]
        quarters = [name for name in sheet.names if re.fullmatch("[Qq][1-4]", name)]
        time, headings = ("month", months) if len(months) >= 4 else ("quarter", quarters)
    added = {"year", "date", "value"} - set(map(folded, sheet.names))
    as_it_is = len(headings) < 3 or any(folded(name) not in added for name in named)
    return sheet if as_it_is else WideSheet(sheet, headings, time)


def split_time(sheet: Sheet, free: Sequence[str], *, years: bool) -> dict[str, str]:
    """The column for each part of a date, if the headings show that it is split over several.

    Without `years`, a year is a number and no part of a date.
    """
    found = {part: name for name in reversed(free) if (part := calendar_part(name))}
    dates = [name for name in free[:50] if kind_of(sheet, name) == "date"] if found else []
    found = {part: name for part, name in found.items() if name not in dates and part != "date"}
    # Dates that tell the rows apart by themselves need no time of day.
    if len(dates) == 1 and len(set(sheet.sample(dates[0]))) < len(sheet.sample(dates[0])):
        found["date"] = dates[0]
    if "week" in found and "month" in found and len(set(sheet.sample(found["week"]))) <= 5:
        del found["week"]  # Of the month.
    found.pop("year", None)
    if years and found and not dates and (year := _year_column(sheet, free)):
        found["year"] = year
    for split in (split for split in _SPLITS if found.keys() >= {*split}):
        parts = {part: found[part] for part in split}
        joined = _join({part: sheet.head(name)[:100] for part, name in parts.items()}).to_pylist()
        if sum(bool(date_fields(cell)) for cell in joined) > sum(map(bool, joined)) / 2:
            return parts
    return {}


def parts_of(sheet: Sheet, names: Sequence[str]) -> dict[str, str]:
    """The same for columns that the user gave, from the largest part to the smallest."""
    parts = {"date" if kind_of(sheet, names[0]) == "date" else "year": names[0]}
    following = {"year": "month", "month": "day", "day": "hour", "date": "hour", "hour": "minute"}
    for name in names[1:]:
        part = "time" if any(map(is_elapsed, sheet.sample(name)[:20])) else calendar_part(name)
        if part is None or part in parts:
            part = following.get([*parts][-1], name)
        parts[part] = name
    return parts


def _year_column(sheet: Sheet, names: Sequence[str]) -> str | None:
    named = (
        name for name in names if calendar_part(name) == "year" or words_in(name) == ["column", "1"]
    )
    return next((name for name in named if holds_years(sheet, name)), None)


def _join(parts: dict[str, Cells]) -> Cells:
    texts = {part: as_names(cells) for part, cells in parts.items()}
    spelled = [
        pc.replace_substring_regex(
            text, *_SPELLINGS.get(part, ("^(.*)$", r"-\1")), max_replacements=1
        )
        for part, text in texts.items()
        if part != "minute"
    ]
    joined = pc.binary_join_element_wise(*spelled, "")
    if "minute" in texts:
        minutes = pc.utf8_lpad(texts["minute"], 2, "0")
        joined = pc.binary_join_element_wise(pc.utf8_slice_codeunits(joined, 0, -2), minutes, "")
    for text in texts.values():
        joined = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(NO_VALUE | _TOTALS)), "", joined)
    return joined


class JoinedSheet(Sheet):
    """Has the columns of `split`, then the date that its `parts` spell."""

    def __init__(self, split: Sheet, parts: dict[str, str]) -> None:
        self._split, self._parts = split, parts
        super().__init__(split.label, [*split.names, "+".join(parts.values())], self._first_cells)
        self.whole, self.decimals = split.whole, split.decimals
        self.notes, self.locate = split.notes, split.locate

    def batches(self, names: Collection[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        time, parts = self.names[-1], self._parts
        read = {*names, *parts.values()} - {time}
        for batch in self._split.batches(read, {*plain} - {*parts.values()}):
            self.progress = self._split.progress
            if time in names:
                batch[time] = _join({part: batch[name] for part, name in parts.items()})
            yield batch

    def _first_cells(self, at: int) -> Cells:
        if at < len(self._split.names):
            return self._split.head(self.names[at])
        return _join({part: self._split.head(name)[:100_000] for part, name in self._parts.items()})


class WideSheet(Sheet):
    """Has the labelling columns of `wide`, then a time and a value."""

    def __init__(self, wide: Sheet, headings: list[str], time: str) -> None:
        self._wide, self._headings = wide, headings
        self._times = pa.array([bare(heading) for heading in headings])
        times = set(headings)
        labels = [name for name in wide.names if name not in times]
        super().__init__(wide.label, [*labels, time, "value"], self._first_cells)
        self._wide_names = dict(zip(self.names, labels, strict=False))
        self.time, self.value = self.names[-2:]
        self.whole, self.decimals, self.notes = wide.whole, wide.decimals, wide.notes
        self.locate = partial(_cell_of, wide.locate, headings)
        self.notes.append(f"The headings {headings[0]} to {headings[-1]} are the times.")

    def batches(self, names: Collection[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        labels = [self._wide_names[name] for name in names if name in self._wide_names]
        numbers = self._headings if self.value in plain else ()
        for batch in self._wide.batches(labels + self._headings, numbers):
            self.progress = self._wide.progress
            yield {name: self._melted(name, batch.__getitem__) for name in names}

    def _first_cells(self, at: int) -> Cells:
        rows = max(100_000 // len(self._headings), 10)
        return self._melted(self.names[at], lambda name: self._wide.head(name)[:rows])

    def _melted(self, name: str, column: Any) -> Cells:
        rows, times = len(column(self._headings[0])), len(self._headings)
        if name == self.time:
            return self._times.take(np.tile(np.arange(times), rows))
        if name != self.value:
            return column(self._wide_names[name]).take(np.repeat(np.arange(rows), times))
        parts = [column(heading) for heading in self._headings]
        if any(map(is_text, parts)) or len({part.type for part in parts}) > 1:
            numeric = all(map(is_numeric, parts))
            parts = [p.cast(pa.float64(), safe=False) if numeric else as_names(p) for p in parts]
        return pa.concat_arrays(parts).take(np.arange(rows * times).reshape(times, rows).T.ravel())


def _cell_of(locate: Any, headings: list[str], cell: int) -> str:
    row, at = divmod(cell, len(headings))
    return f"{locate(row)} (under {shown(headings[at])})"
