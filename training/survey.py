"""The first pass: reads a table to its end and decides what can be fitted. Needs no TensorFlow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from growthcast.model.arrays import Ints
from growthcast.model.errors import DataError
from growthcast.training.options import Options
from growthcast.training.plan import Plan, make_plan, scales_for
from growthcast.training.rows import Block, Rows
from growthcast.training.sketch import Scale, Sketch, merge, sketch_rows
from growthcast.training.table import Table
from growthcast.training.team import Team


@dataclass(frozen=True)
class Survey:
    """Of the whole team's rows. `sketch` has an entry for each of `names`, in order."""

    rows: Rows
    names: Sequence[str]
    skipped: Ints
    scales: tuple[Scale, ...]
    sketch: Sketch
    plan: Plan


def survey(table: Table, options: Options, team: Team, on_block: Callable[[], None]) -> Survey:
    scales = scales_for(options, table)
    rows = Rows(table, log_time=options.trend == "power", team=team)

    def blocks() -> Iterator[Block]:
        for block in rows:
            yield block
            on_block()

    with team.together():
        parts = sketch_rows(blocks(), scales, rows.block_sketches)
    names, skipped = table.series, table.skipped
    width = len(table.features) + (table.time is not None)
    sketch = merge(parts or [Sketch.empty(np.arange(0), width, len(scales))])
    if team.size > 1:
        names, skipped, sketch = _pooled(rows, sketch)
    if not len(sketch.series):
        left_out = f" ({skipped.sum():,} have an empty cell)" if skipped.any() else ""
        raise DataError(f"There are no rows to fit{left_out}. Check the columns and any filters.")
    if len(sketch.series) < len(names):
        absent = np.setdiff1d(np.arange(len(names)), sketch.series)
        sketch = merge([sketch, Sketch.empty(absent, width, len(scales))])
    return Survey(rows, names, skipped, scales, sketch, make_plan(sketch, rows, scales, options))


def _pooled(rows: Rows, sketch: Sketch) -> tuple[Sequence[str], Ints, Sketch]:
    """Matches the members' series by name, and merges their sketches."""
    table = rows.table
    mine = {"names": np.array(table.series, dtype=object), "skipped": table.skipped}
    members = rows.team.gather(mine | {f.name: getattr(sketch, f.name) for f in fields(Sketch)})

    names = list(dict.fromkeys(name for member in members for name in member["names"]))
    number_of = {name: number for number, name in enumerate(names)}
    skipped, parts = np.zeros(len(names), dtype=np.intp), []
    for member in members:
        numbers = np.array([number_of[name] for name in member.pop("names")], dtype=np.intp)
        skipped[numbers] += member.pop("skipped")
        parts.append(replace(Sketch(**member), series=numbers[member["series"]]))
    rows.renumber(np.array([number_of[name] for name in table.series], dtype=np.intp))
    return names, skipped, merge(parts)
