"""Finds the columns that split a table into series, so that a panel is never pooled unasked.

In a panel the rows fall into groups of several, and each time occurs once in a group. Chip names
make groups of one, and makers have several chips a year, so neither column makes a panel.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.model.arrays import Ints
from growthcast.model.errors import UsageError
from growthcast.training.reading.cells import Cells, as_names
from growthcast.training.reading.columns import kind_of
from growthcast.training.reading.files import Files
from growthcast.training.reading.filters import Where
from growthcast.training.reading.names import listed, typed
from growthcast.training.reading.series import group
from growthcast.training.reading.sheet import Batch, Sheet, folded, length
from growthcast.training.reading.wide import WideSheet

_ENOUGH_ROWS, _MOST_ROWS, _FILES_SAMPLED, _MOST_KEYS = 300_000, 5_000_000, 8, 30
_REPEATS_ALLOWED = 0.1
_PARTS_OF_A_DATE = {"quarter", "month", "week", "weekday", "day", "time", "hour", "minute"}


def find_series(files: Files, time: str, used: Sequence[str], where: Where) -> tuple[str, ...]:
    first = files.first
    if isinstance(first, WideSheet) and len(files) == 1 and first.whole and not where.columns:
        return _row_labels(first)
    free = [name for name in first.names if name not in used and not where.fixes(name)]
    free = [name for name in free if folded(name) not in _PARTS_OF_A_DATE]
    kinds = {name: kind_of(first, name) for name in free}
    text = [name for name in free if kinds[name] in ("text", "measure")]
    codes = [name for name in free if kinds[name] == "number" and _may_be_key(first, name)]
    keys = [*(text + codes)[:_MOST_KEYS], *filter(None, [files.file_column])]
    if not keys or not (sample := _sample(files, time, keys, where)):
        return ()

    times = group([sample[time]])[0]
    groups = {name: group([sample[name]])[0] for name in keys}
    keys = [name for name in keys if groups[name].any() and _in_groups_of(2, groups[name]) >= 2 / 3]
    # Names before codes, and full columns before those with gaps.
    keys.sort(key=lambda name: (name not in text, _has_blanks(sample[name])))

    def split(by: Sequence[str]) -> Ints:
        return group([pa.array(groups[name]) for name in by])[0]

    if not keys:
        return ()
    fewest = _repeats(split(keys), times)
    if fewest <= _REPEATS_ALLOWED * len(times):
        by = list(keys)
        for name in reversed(keys):
            rest = [other for other in by if other != name]
            if rest and _repeats(split(rest), times) <= fewest + 0.005 * len(times):
                by = rest
        for option in [by, *([name] for name in keys)]:
            if _is_panel(split(option), times):
                return tuple(sorted(option, key=files.names.index))
    for name in (name for name in keys if name in text and not _has_blanks(sample[name])):
        if not _repeats(groups[name], times) and _in_groups_of(3, groups[name]) >= 0.9:
            raise UsageError(
                f"{listed([name])} splits the rows into groups with few times in common, which "
                f"may or may not be separate series. Say {typed('--by', name, files.names)} to fit "
                "each, or --by none to fit all the rows as one."
            )
    return ()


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


def _has_blanks(cells: Cells) -> bool:
    return bool(pc.index(as_names(cells), "").as_py() >= 0)


def _may_be_key(sheet: Sheet, name: str) -> bool:
    cells = sheet.head(name)[:1000]
    whole = pa.types.is_integer(cells.type) or "." not in "".join(as_names(cells[:50]).to_pylist())
    return bool(whole or 2 * len(cells.unique()) <= len(cells))


def _row_labels(sheet: WideSheet) -> tuple[str, ...]:
    """The first column that tells the rows of a wide table apart, or else all those needed."""
    labels = {name: sheet.label_cells(name) for name in sheet.labels}
    labels = {name: cells for name, cells in labels.items() if len(cells.unique()) > 1}
    by = sorted(labels, key=lambda name: kind_of(sheet, name) != "text")

    def count(names: Sequence[str]) -> int:
        return len(group([labels[name] for name in names])[1]) if names else 1

    most = count(by)
    if not by and len(sheet.head(sheet.time)) > len(sheet.head(sheet.time).unique()):
        raise UsageError(
            f"{sheet.label} has a series in each row, but no column that names them. "
            "Add one, or say --by none to fit all the rows as one."
        )
    for name in reversed(by.copy()):
        if count([other for other in by if other != name]) == most:
            by.remove(name)
    return tuple(name for name in sheet.labels if name in by)


def _sample(files: Files, time: str, keys: Sequence[str], where: Where) -> Batch:
    """The first rows of the first files, and any in which a key that was constant changes."""
    names = {time, *keys, *where.columns}

    def batches(number: int, columns: set[str]) -> Iterator[Batch]:
        sheet = files[number]
        for batch in map(where.apply, files.batches(sheet, columns)):
            for start in range(0, length(batch), _ENOUGH_ROWS):
                yield {name: cells[start : start + _ENOUGH_ROWS] for name, cells in batch.items()}

    parts: list[Batch] = []
    sampled, cut_short = min(len(files), _FILES_SAMPLED), len(files) > _FILES_SAMPLED
    for number in range(sampled):
        rows, times = 0, set[object]()
        for batch in batches(number, names):
            # In order of time, a panel shows itself only when the times have moved on.
            if rows >= (_ENOUGH_ROWS if len(times) > 2 else _MOST_ROWS) // sampled:
                cut_short = True
                break
            parts.append(batch)
            rows += length(batch)
            times.update(batch[time].unique()[:3].to_pylist())
    if not parts:
        return {}

    sample = _joined(parts)
    constant = {name: as_names(sample[name][:1]) for name in keys if _is_constant(sample[name])}
    if cut_short and constant:
        for batch in chain.from_iterable(batches(n, names) for n in range(len(files))):
            for name, seen in list(constant.items()):
                if not _is_constant(batch[name]) or as_names(batch[name][:1]) != seen:
                    other = pc.not_equal(as_names(batch[name]), seen[0])
                    parts.append({key: cells.filter(other) for key, cells in batch.items()})
                    del constant[name]
            if not constant:
                break
        sample = _joined(parts)
    return sample


def _is_constant(cells: Cells) -> bool:
    return len(group([cells])[1]) == 1


def _joined(parts: Sequence[Batch]) -> Batch:
    columns = {name: [part[name] for part in parts] for name in parts[0]}
    return {
        name: pa.concat_arrays(
            pieces if len({p.type for p in pieces}) == 1 else [as_names(p) for p in pieces]
        )
        for name, pieces in columns.items()
    }
