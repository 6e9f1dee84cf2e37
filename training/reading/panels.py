"""Finds the columns that split a table into series, so that a panel is never pooled unasked.

In a panel the rows fall into groups of several, and each time occurs once in a group. Chip names
make groups of one, and makers have several chips a year, so neither column makes a panel.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.arrays import Bools, Ints
from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading.cells import Cells, as_names, shown
from growthcast.training.reading.columns import kind_of
from growthcast.training.reading.dates import DateReader
from growthcast.training.reading.files import Files
from growthcast.training.reading.filters import Where
from growthcast.training.reading.names import typed
from growthcast.training.reading.sampling import sample_rows
from growthcast.training.reading.series import group
from growthcast.training.reading.sheet import Sheet, folded
from growthcast.training.reading.wide import WideSheet

_MOST_KEYS = 20
_REPEATS_ALLOWED = 0.1
_PARTS_OF_A_DATE = {"quarter", "month", "week", "weekday", "day", "time", "hour", "minute"}
_FLAG_OR_WEEKDAY = re.compile(
    "true|false|yes|no|[tfyn]|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
).fullmatch


def find_series(
    files: Files, time: str, dates: DateReader | None, used: Sequence[str], where: Where
) -> tuple[str, ...]:
    first = files.first
    if isinstance(first, WideSheet) and len(files) == 1 and first.whole and not where.columns:
        return _row_labels(first)
    free = [name for name in first.names if name not in used and not where.fixes(name)]
    for name in (name for name in free if folded(name) in _PARTS_OF_A_DATE):
        if len(set(first.sample(time))) < len(first.sample(time)) / 2 + 1:
            first.notes.append(
                f"The time is {shown(time)} alone. To use {shown(name)} too, join them in a column."
            )
    kinds = {name: kind_of(first, name) for name in free if folded(name) not in _PARTS_OF_A_DATE}
    text = [name for name, kind in kinds.items() if kind in ("text", "measure")][:_MOST_KEYS]
    codes = [name for name, kind in kinds.items() if kind == "number" and _may_be_key(first, name)]
    keys = [*text, *codes[:_MOST_KEYS], *filter(None, [files.file_column])]
    if not keys or not (sample := sample_rows(files, time, dates, keys, where)):
        return ()

    times = group([sample[time]])[0]
    groups = {name: group([sample[name]])[0] for name in keys}
    keys = [name for name in keys if groups[name].any() and _in_groups_of(2, groups[name]) >= 2 / 3]
    blanks = {name: _blanks(sample[name]) for name in keys}
    # Names before codes, and full columns before those with gaps.
    keys.sort(key=lambda name: (name not in text, blanks[name].any()))
    if by := _fewest_keys({name: groups[name] for name in keys}, times):
        return tuple(sorted(by, key=files.names.index))
    for name in (name for name in keys if name in text and not _describes_times(first, name)):
        _check_near_miss(files, name, groups[name], blanks[name], times)
    return ()


def _describes_times(sheet: Sheet, name: str) -> bool:
    """A flag such as "holiday", or the day of the week."""
    return all(_FLAG_OR_WEEKDAY(folded(cell)) for cell in set(sheet.sample(name)))


def _fewest_keys(groups: dict[str, Ints], times: Ints) -> list[str]:
    """Drops each column that the panel can do without, the least preferred first."""

    def split(by: Sequence[str]) -> Ints:
        return group([pa.array(groups[name]) for name in by])[0]

    by = list(groups)
    if not by or (fewest := _repeats(split(by), times)) > _REPEATS_ALLOWED * len(times):
        return []
    for name in reversed(groups):
        rest = [other for other in by if other != name]
        if rest and _repeats(split(rest), times) <= fewest + 0.005 * len(times):
            by = rest
    options = [by, *([name] for name in groups)]
    return next((option for option in options if _is_panel(split(option), times)), [])


def _check_near_miss(files: Files, name: str, groups: Ints, blank: Bools, times: Ints) -> None:
    """Speaks up about a column that makes no panel, but might have been meant to."""
    option, repeats = typed("--by", name, files.names), _repeats(groups, times)
    if blank.any():
        if not blank[0] and blank.mean() > 0.5 and _is_panel(np.cumsum(~blank) - 1, times):
            raise DataError(
                f"{shown(name)} seems to name each series on its first row alone. Fill the names "
                "down, or say --by none to fit all the rows as one."
            )
    elif not repeats and _in_groups_of(3, groups) >= 0.9:
        raise UsageError(
            f"{shown(name)} splits the rows into groups with few times in common, which may or "
            f"may not be separate series. Say {option} to fit each, or --by none to fit all the "
            "rows as one."
        )
    elif len(times) - repeats > 0.75 * (groups.max() + 1) * (times.max() + 1):
        files.first.notes.append(
            f"Fitting all the rows as one, since times repeat within each {shown(name)}. "
            f"{option} fits a series for each."
        )


def _is_panel(groups: Ints, times: Ints) -> bool:
    beyond_largest = len(groups) - np.bincount(groups).max()
    repeats = _repeats(groups, times)
    shared = len(times) - repeats - (times.max() + 1)
    return bool(
        _in_groups_of(2, groups) >= 2 / 3
        and repeats <= _REPEATS_ALLOWED * len(times)
        and shared >= beyond_largest / 2 > 0
    )


def _in_groups_of(size: int, groups: Ints) -> float:
    """The share of the rows that lie in groups of at least this size."""
    counts = np.bincount(groups)
    return float(counts[counts >= size].sum() / len(groups))


def _repeats(groups: Ints, times: Ints) -> int:
    """The rows whose time has occurred in their group before."""
    pairs = np.sort(groups * (times.max() + 1) + times)
    return int(np.count_nonzero(pairs[1:] == pairs[:-1]))


def _blanks(cells: Cells) -> Bools:
    return np.asarray(pc.equal(as_names(cells), ""))


def _may_be_key(sheet: Sheet, name: str) -> bool:
    cells = sheet.head(name)[:1000]
    whole = pa.types.is_integer(cells.type) or "." not in "".join(as_names(cells[:50]).to_pylist())
    return bool(whole or 2 * len(cells.unique()) <= len(cells))


def _row_labels(sheet: WideSheet) -> tuple[str, ...]:
    """The first column that tells the rows of a wide table apart, or else all those needed."""
    labels = {name: sheet.label_cells(name) for name in sheet.labels}
    labels = {name: cells for name, cells in labels.items() if len(cells.unique()) > 1}
    blanks = {name: _blanks(cells) for name, cells in labels.items()}
    by = sorted(labels, key=lambda name: (kind_of(sheet, name) != "text", blanks[name].any()))

    def named(by: Sequence[str]) -> tuple[int, int]:
        """How many names these columns give, and how many rows they leave with none."""
        nameless = np.logical_and.reduce([blanks[name] for name in by]).sum()
        return len(group([labels[name] for name in by])[1]), nameless

    if not by and len(sheet.head(sheet.time)) > len(sheet.head(sheet.time).unique()):
        raise UsageError(
            f"{sheet.label} has a series in each row, but no column that names them. "
            "Add one, or say --by none to fit all the rows as one."
        )
    for name in reversed(by.copy()):
        rest = [other for other in by if other != name]
        by = rest if rest and named(rest) == named(by) else by
    return tuple(name for name in sheet.labels if name in by)
