"""What the data decided that the user may not expect, in sentences."""

from collections.abc import Callable, Iterator

import numpy as np

from growthcast.model.arrays import Bools, Floats
from growthcast.training.estimate import Estimate

_UNIX_SECONDS = (1e9, 4e9)  # The years 2001 to 2096.


def remarks(estimate: Estimate) -> Iterator[str]:
    summary, lines = estimate.data.summary, estimate.lines
    table, options, sketch, fitted = summary.rows.table, summary.options, summary.sketch, lines.ok

    def where(series: Bools, is_odd: Callable[[Floats], Bools]) -> str:
        if len(series) > 1:
            return f"in {series.sum():,} series, such as {summary.names[int(series.argmax())]!r}"
        found = summary.rows.first_where(lambda block: is_odd(block.value))
        return f"at {found[0]}" if found else "in some rows"

    if total := summary.set_aside.sum():
        some = "1 row is" if total == 1 else f"{total:,} rows are"
        spread = f" from {np.count_nonzero(summary.set_aside):,} series" if table.by else ""
        row = summary.first_set_aside
        example = f" The first is {row[0]}, which holds {row[1]:g}." if row else ""
        yield (
            f"{some} set aside{spread} as a dropout, a sentinel or a mistyped time.{example} "
            "--keep-all keeps every row."
        )
    if (
        options.loss == "auto"
        and (counts := lines.on_counts & (estimate.shapes != "logistic")).any()
    ):
        yield (
            f"{table.value!r} is zero {where(counts, lambda value: value == 0)}, so the loss is "
            "Poisson's. If a zero there means no reading, empty the cell."
        )
    if options.trend == "logistic" and (others := fitted & (estimate.shapes != "logistic")).any():
        yield (
            f"An S-curve needs four times, and values that vary and rise above zero, so "
            f"{others.sum():,} series have another shape."
        )
    if options.ceiling and (over := fitted & (sketch.highest_value > options.ceiling)).any():
        place = where(over, lambda value: value > (options.ceiling or 0))
        yield f"{table.value!r} is above the ceiling {place}. No forecast is."
    if options.trend == "auto" and table.time is not None:
        has_rate = lines.on_log | (estimate.shapes == "logistic")
        if (signed := fitted & ~has_rate & ~summary.candidates.on_scale["log"]).any():
            yield (
                f"{table.value!r} has no logarithm {where(signed, lambda value: value <= 0)}, so "
                "there is no growth rate, and the trend is linear."
            )
        if (stuck := fitted & ~has_rate & summary.candidates.on_scale["log"]).any():
            yield f"No growth rate converges for {stuck.sum():,} series, whose trend is linear."
    if table.time is not None and not table.dated and options.trend != "power":
        first, last = np.nanmin(sketch.first), np.nanmax(sketch.last)
        if _UNIX_SECONDS[0] < first and last < _UNIX_SECONDS[1]:
            yield f"If {table.time!r} is in Unix seconds, --date-format unix reads it as dates."
    if estimate.by_hand and estimate.by_hand.shortfall:
        yield estimate.by_hand.shortfall
