"""Gathers enough of a table's rows to tell its series apart, in bounded memory."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from growthcast.training.reading.cells import Cells, as_names
from growthcast.training.reading.files import Files
from growthcast.training.reading.filters import Where
from growthcast.training.reading.formats.sheet import Batch, end_to_end, length
from growthcast.training.reading.guessing.calendars import TimeReader
from growthcast.training.reading.series import SeriesCoder, group

_ENOUGH_ROWS, _MOST_ROWS, _FILES_SAMPLED, _CHANGES_SAMPLED = 300_000, 5_000_000, 40, 3


class Stretch(NamedTuple):
    file: int
    start: int
    stop: int


class Sampler:
    """Starts with the first rows of the first files."""

    def __init__(
        self, files: Files, names: list[str], times: TimeReader, where: Where, moment: float
    ) -> None:
        """The first of the `names` is the time's, and times within `moment` may be one."""
        self._files, self._names, self._times, self._where = files, names, times, where
        self._parts: dict[Stretch, Batch] = {}
        self.whole = len(files) <= _FILES_SAMPLED
        sampled, time = min(len(files), _FILES_SAMPLED), self._names[0]
        for number in range(sampled):
            rows, ends = 0, set[float]()
            for stretch, batch in self._batches([number], self._names):
                # In order of time, a panel shows itself only when the times have moved on.
                moved_on = len(ends) > 2 and max(ends) - min(ends) > moment
                if rows >= (_ENOUGH_ROWS if moved_on else _MOST_ROWS) // sampled:
                    self.whole = False
                    break
                some = np.asarray(self._keep(stretch, batch)[time])[:: length(batch) // 100 + 1]
                ends.update(some[np.isfinite(some)])
                rows += length(batch)

    def rows(self) -> Batch:
        parts = [self._parts[stretch] for stretch in sorted(self._parts)]
        return {name: _joined([part[name] for part in parts]) for name in self._names if parts}

    def add_changes(self, by: Sequence[str], watched: Sequence[str]) -> bool:
        """Adds rows in which a series takes a second value of a watched column, if any are new."""
        wanted = self._changes(by, watched) - self._parts.keys() if watched else set()
        before = len(self._parts)
        for number in sorted({stretch.file for stretch in wanted}):
            own = [stretch for stretch in wanted if stretch.file == number]
            for stretch, batch in self._batches([number], self._names):
                if any(each.start < stretch.stop and stretch.start < each.stop for each in own):
                    self._keep(stretch, batch)
                if stretch.stop >= max(own).stop:
                    break
        return len(self._parts) > before

    def _changes(self, by: Sequence[str], watched: Sequence[str]) -> set[Stretch]:
        """Where such a series begins and where it changes. Each column is followed a few times."""
        coder, changes = SeriesCoder(by), Counter[str]()
        known = {name: pa.array([], pa.string()) for name in watched}
        begins: list[Stretch] = []
        found: set[Stretch] = set()
        for stretch, batch in self._batches(range(len(self._files)), [*by, *watched]):
            firsts = group([batch[name] for name in (*by, *known)])[1]
            series = coder([batch[name].take(firsts) for name in by]) if by else firsts * 0
            numbers, at = np.unique(series, return_index=True)
            new = at[numbers >= len(begins)]
            begins += [stretch] * len(new)
            for name in list(known):
                cells = as_names(batch[name].take(firsts))
                known[name] = pa.concat_arrays([known[name], cells.take(new)])
                differs = np.asarray(pc.not_equal(known[name].take(series), cells))
                for changed in series[differs][:1]:
                    found |= {begins[changed], stretch}
                    changes[name] += 1
                    if changes[name] == (_CHANGES_SAMPLED if by else 1):
                        del known[name]
            if not known:
                break
        return found

    def _keep(self, stretch: Stretch, batch: Batch) -> Batch:
        time = self._names[0]
        return self._parts.setdefault(stretch, batch | {time: pa.array(self._times(batch[time]))})

    def _batches(
        self, numbers: Sequence[int], names: Collection[str]
    ) -> Iterator[tuple[Stretch, Batch]]:
        # A batch takes its length from a column of the file, which "file" is not.
        own = [] if {*names} - {self._files.file_column} else self._names[:1]
        for number in numbers:
            done, sheet = 0, self._files[number]
            for batch in self._files.batches(sheet, {*own, *names, *self._where.columns}):
                for start in range(0, length(batch), _ENOUGH_ROWS):
                    part = {n: cells.slice(start, _ENOUGH_ROWS) for n, cells in batch.items()}
                    stretch = Stretch(number, done, done := done + length(part))
                    if length(part := self._where.apply(part)):
                        yield stretch, part


def _joined(pieces: list[Cells]) -> Cells:
    alike = len({piece.type for piece in pieces}) == 1
    return end_to_end(pieces if alike else [as_names(piece) for piece in pieces])
