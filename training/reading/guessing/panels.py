"""Finds the columns that split a table into series, so that series are never pooled unasked.

A column is a key if it tells apart rows that run side by side in time. If it only might be one,
the user is asked.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading.cells import as_names, shown
from growthcast.training.reading.dates import DateReader
from growthcast.training.reading.files import Files
from growthcast.training.reading.filters import Where
from growthcast.training.reading.formats.sheet import Sheet
from growthcast.training.reading.guessing.calendars import TimeReader
from growthcast.training.reading.guessing.columns import holds_clocks, kind_of, recurs
from growthcast.training.reading.guessing.reshaping import WideSheet
from growthcast.training.reading.guessing.sampling import Sampler
from growthcast.training.reading.guessing.splits import JITTER, Parts, Rows
from growthcast.training.reading.names import (
    calendar_part,
    calendar_parts,
    folded,
    is_named_as_code,
    typed,
)
from growthcast.training.reading.numbers import NumberReader, decimal_marks

_MOST_KEYS, _MOST_ROUNDS = 20, 3
_FLAG_OR_WEEKDAY = re.compile(
    "true|false|yes|no|[tfyn]|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
).fullmatch


def find_series(
    files: Files,
    time: str,
    times: TimeReader | None,
    values: Sequence[str],
    free: Sequence[str],
    where: Where,
) -> list[str]:
    """Those of the `free` columns that name the series. In a wide table each row is one."""
    first, wide = files.first, isinstance(files.first, WideSheet)
    # The most varied of the likely values surely is one. Any other may yet be an identifier.
    value = max(values[:50][::-1], key=lambda name: len(set(first.sample(name))))
    free = [name for name in free if name != value and not where.fixes(name)]
    for name in filter(calendar_part, free[:50]):
        if times is None and recurs(first, time):
            options = " ".join(typed("--time", each, first.names) for each in (time, name))
            first.notes.append(f"The time is {shown(time)} alone. {options} joins the two.")
    text, codes, numbers = _candidates(first, free, dated=times is not None)
    keys = [*text, *codes, *numbers, *filter(None, [files.file_column])]
    if not (keys or wide):
        return []

    dated = isinstance(times, DateReader)
    read_times = times or _roughly(first, time)
    sampler = Sampler(files, [time, value, *keys], read_times, where, JITTER if dated else 0)
    for round_ in range(1, _MOST_ROUNDS + 1):
        sample = sampler.rows()
        if not sample or not len(rows := Rows(sample, time, value, _roughly(first, value))):
            return []
        panel = _Panel(files, rows, text, numbers, dated)
        by = panel.keys()
        # A column that has so far been the same throughout each series may yet tell two apart.
        watched = [n for n in rows.keys if n not in by and panel.is_attribute(by, n)]
        if sampler.whole or round_ == _MOST_ROUNDS or not sampler.add_changes(by, watched):
            break
    for name in text:
        panel.check_filled_down([each for each in by if each != name], name)
    for name in (name for name in rows.keys if name not in by):
        panel.check_unused(by, name)
    if wide and not by and rows.repeats(by):
        raise UsageError(
            f"{first.label} has a series in each row, but no column that names them. "
            "Add one, or say --by none to fit all the rows as one."
        )
    if by and rows.repeats(by) > len(rows) / 10:
        first.notes.append("Times repeat within a series, and no column tells those rows apart.")
    return sorted(by, key=files.names.index)


@dataclass
class _Panel:
    files: Files
    rows: Rows
    text: list[str]
    numbers: list[str]
    """The columns that could as well be measurements."""
    dated: bool

    def __post_init__(self) -> None:
        rows = self.rows
        self._candidates = [name for name in rows.keys if rows.split([name]).count > 1]
        # Names before codes, full columns before those with gaps, and then the smoothest series.
        if len(self._candidates) > 1:
            self._candidates.sort(
                key=lambda n: (n not in self.text, rows.blank[n].any(), rows.roughness(n))
            )
        own = [name for name in self._candidates if name != self.files.file_column]
        labels = [name for name in own if name not in self.numbers]
        rows.allow_jitter(
            [labels, own, self._candidates, *([name] for name in self._candidates)],
            dated=self.dated,
        )
        self._lists_things = not {*self.text} <= {*rows.keys}

    def keys(self) -> list[str]:
        rows, pooled = self.rows, self.rows.repeats([])
        if not pooled:
            return []
        by = self._pruned(self._candidates, lambda parts, *_: parts.resolved > 0)
        # The column that tells the fewest rows apart is judged first, or its noise would hide keys.
        by = self._pruned(sorted(by, key=lambda name: -rows.repeats({*by} - {name})), self._is_key)
        # Where each row is a thing with a name, such as a chip, its maker is no series.
        if by and self._lists_things and (rows.repeats(by) > pooled / 10 or pooled < len(rows) / 4):
            # Unless most makers appear at most times, as the series of a panel would.
            if 2 * (len(rows) - rows.repeats(by)) > rows.split(by).count * (len(rows) - pooled):
                self.files.first.notes.append(
                    f"Fitting all the rows as one. {self._options(by[:1])} fits a series for each."
                )
            return []
        return by

    def _pruned(self, by: list[str], matters: Callable[[Parts, list[str], str], bool]) -> list[str]:
        for name in by[::-1]:
            rest = [other for other in by if other != name]
            parts, nameless = Parts(self.rows, rest, name), self.rows.nameless(rest)
            # A country names the rows that have no province.
            names_them = (nameless & ~self.rows.blank[name]).sum() > 1 and len(parts.cut) <= 1
            if not (matters(parts, rest, name) or (names_them and name in self.text)):
                by = rest
        return by

    def _is_key(self, parts: Parts, by: Sequence[str], name: str) -> bool:
        if not parts.resolved or (name in self.numbers and not self._acts_as_code(parts)):
            return False
        fewest_rows = 2 if by or name in (*self.numbers, self.files.file_column) else 1
        return bool(2 * np.count_nonzero(parts.concurrent >= fewest_rows) >= parts.added)

    def _acts_as_code(self, parts: Parts) -> bool:
        """A measurement differs between rows of one time too, but has too few or many values."""
        few = parts.added < 2 * parts.most_at_once * len(parts.cut)
        return few and parts.left <= 1 + max(parts.resolved / 5, len(self.rows) / 10)

    def is_attribute(self, by: Sequence[str], name: str) -> bool:
        """Whether a column has one value in most series."""
        return 2 * len(Parts(self.rows, by, name).cut) <= self.rows.split(by).count

    def check_unused(self, by: list[str], name: str) -> None:
        """Asks about a column that is not plainly a key, but may be one."""
        parts, split = Parts(self.rows, by, name), self._options([*by, name])
        if not parts.added or self._describes_times(parts, name):
            return
        if self._explains_levels(parts, by, name) or self._may_name_series(parts, by, name):
            joined = self._options(by) or "--by none"
            raise UsageError(
                f"{shown(name)} splits the rows into groups that may or may not be separate "
                f"series. Say {split} to fit each, or {joined} to fit them together."
            )

    def _explains_levels(self, parts: Parts, by: list[str], name: str) -> bool:
        """Whether the value jumps to and fro with the column."""
        if name in self.numbers:
            # A second measurement may follow the value too, but not at a steady pace.
            overlaps = parts.resolved and self._acts_as_code(parts)
            if not (overlaps or self.rows.split([*by, name]).pace):
                return False
        if parts.switches > 2 * parts.added:
            return parts.contrast > 4
        recurring = parts.resolved > 0 or (name in self.text and parts.switches > 2)
        return recurring and parts.contrast > 10

    def _may_name_series(self, parts: Parts, by: list[str], name: str) -> bool:
        rows = self.rows
        much = parts.resolved > len(rows) / 10
        if name in self.numbers:
            return much and self._acts_as_code(parts)
        unlikely = name == self.files.file_column or rows.blank[name].mean() > 0.5
        if unlikely or (self._lists_things and parts.left > 1 + parts.resolved / 10):
            return False
        overlaps = len(parts.concurrent) > 0 or parts.resolved > 2
        several = int((parts.sizes >= 3).sum()) > rows.split(by).count
        if not by:
            return overlaps or several
        jumps = several and parts.contrast > 10
        # A namesake that starts after the first has ended may well be at the same level.
        for_good = several and parts.switches == parts.added
        if self.is_attribute(by, name):
            return much or overlaps or jumps or (for_good and not rows.blank[name].any())
        return much or (for_good and jumps)

    def check_filled_down(self, by: list[str], name: str) -> None:
        cells = as_names(self.files.first.head(name)[:1000]).to_pylist()
        names = [*filter(None, cells)]
        sparse = cells[0] and 1 < len(set(names)) == len(names) <= len(cells) / 2
        if sparse and self.rows.repeats(by) >= len(self.rows) / 5:
            raise DataError(
                f"{shown(name)} seems to name each series on its first row alone. Fill the names "
                "down, or say --by none to fit all the rows as one."
            )

    def _describes_times(self, parts: Parts, name: str) -> bool:
        """A flag such as "holiday", or the day of the week."""
        cells = set(self.files.first.sample(name)) if name in self.files.first else set()
        flag = cells == {"0", "1"} and not is_named_as_code(name) and not parts.resolved
        weekday = bool(cells) and all(_FLAG_OR_WEEKDAY(folded(cell)) for cell in cells)
        return flag or weekday or (bool(calendar_parts(name)) and not parts.resolved)

    def _options(self, by: Sequence[str]) -> str:
        return " ".join(typed("--by", name, self.files.names) for name in by)


def _candidates(sheet: Sheet, free: Sequence[str], *, dated: bool) -> list[list[str]]:
    """The columns that could be keys: names, codes, and numbers or dates that may be codes."""
    text: list[str] = []
    numbers: list[str] = []
    for name in free[: 50 * _MOST_KEYS]:
        if (kind := kind_of(sheet, name)) in ("text", "empty"):
            # Beside a plain year, a month's name is the rest of the time.
            if not holds_clocks(sheet, name) and (dated or not calendar_part(name)):
                text.append(name)
        elif (kind == "date" or not calendar_parts(name)) and _may_be_key(sheet, name):
            numbers.append(name)
    codes = [name for name in numbers if is_named_as_code(name)]
    return [names[:_MOST_KEYS] for names in (text, codes, [n for n in numbers if n not in codes])]


def _roughly(sheet: Sheet, name: str) -> NumberReader:
    """A reader that asks no questions, which is enough to compare rows."""
    sample = sheet.sample(name)
    return NumberReader.like(sample, decimal_marks(sample)[0] or sheet.decimals or ".")


def _may_be_key(sheet: Sheet, name: str) -> bool:
    cells = sheet.head(name)[:1000]
    whole = pa.types.is_integer(cells.type) or "." not in "".join(as_names(cells[:50]).to_pylist())
    return bool(whole or 2 * len(cells.unique()) <= len(cells))
