"""`train`: the whole way from a table to a fit."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import fields
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from growthcast.model.description import SECONDS_PER, Description
from growthcast.training.options import ByHand, Device, Loss, Noise, Options, Trend, Unit
from growthcast.training.reading import BUNDLED, Column, open_table
from growthcast.training.survey import Survey, survey
from growthcast.training.table import Table
from growthcast.training.team import ALONE, Team

if TYPE_CHECKING:
    import pandas as pd

    from growthcast.training.fit import Fit

Source: TypeAlias = "str | Path | Sequence[str | Path] | pd.DataFrame"
Progress: TypeAlias = Callable[[str, float | None], None]
"""Hears the stage under way, and the share of it that is done if that is known."""

_FIT_MODULE = "growthcast.training.fit"
_SECONDS_BEFORE_IMPORT = 0.25


def train(
    source: Source | None = None,
    *,
    time: Column | None = None,
    value: Column | None = None,
    features: Column | Sequence[Column] = (),
    by: Column | Sequence[Column] = (),
    since: Any = None,
    until: Any = None,
    where: Mapping[Column, Any] | None = None,
    sheet: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    trend: Trend = "auto",
    loss: Loss = "auto",
    noise: Noise = "auto",
    per: Unit | None = None,
    level: float = 0.95,
    intercept: bool = True,
    device: Device = "auto",
    distributed: bool = False,
    progress: Progress | None = None,
    **by_hand: Any,
) -> Fit:
    """Fits a path, several paths or a DataFrame; by default the bundled transistor counts.

    The options are those of `growthcast train`. Raises `DataError` if no series can be fitted;
    otherwise a series that cannot be has a `status` in `Fit.table`. Any option of `ByHand`, such
    as `optimizer` or `steps`, asks for classic gradient descent.
    """
    options = Options(trend, loss, noise, per, level, intercept, device)
    descent = _by_hand(by_hand)
    columns: dict[str, Any] = {"time": time, "value": value, "features": features, "by": by}
    selection = {"since": since, "until": until, "where": where}
    selection |= {"sheet": sheet, "date_format": date_format, "decimal": decimal}
    tell = progress or (lambda stage, share: None)

    team = ALONE
    if distributed:
        from growthcast.training.workers import join_workers

        team = join_workers(device)
    source = BUNDLED if source is None else source
    share = team.share_of(source)
    with team.together():
        table = open_table(source, **columns, **selection, share=share)
    surveyed = _survey_while_importing(table, options, team, tell)
    tell("Training", None)

    from growthcast.training.estimate import estimate
    from growthcast.training.fit import Fit

    return Fit(estimate(surveyed, options, descent), _describe(surveyed, options), selection)


def _by_hand(given: dict[str, Any]) -> ByHand | None:
    for name in given.keys() - {field.name for field in fields(ByHand)}:
        hint = f" Write {name[3:]}=False." if name.startswith("no_") else ""
        raise TypeError(f"train() has no option {name!r}.{hint}")
    return ByHand(**given) if given else None


def _survey_while_importing(table: Table, options: Options, team: Team, tell: Progress) -> Survey:
    """Reads a large file while TensorFlow loads. A small one is done, or refused, before that."""
    cancelled = Event()

    def on_block() -> None:
        if cancelled.is_set():
            raise InterruptedError
        tell("Reading", table.progress)

    if _FIT_MODULE in sys.modules:
        return survey(table, options, team, on_block)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(survey, table, options, team, on_block)
        try:
            if not wait([reading], _SECONDS_BEFORE_IMPORT).done:
                importlib.import_module(_FIT_MODULE)
            return reading.result()
        finally:
            cancelled.set()


def _describe(surveyed: Survey, options: Options) -> Description:
    table, power = surveyed.rows.table, options.trend == "power"
    unit: str | None = "doubling" if power else options.per
    first, last = np.nanmin(surveyed.sketch.first), np.nanmax(surveyed.sketch.last)
    if table.dated and unit is None:
        span = last - first
        # Two calendar years can be half a day short of two average ones.
        unit = next((u for u in ("year", "day") if span >= 1.998 * SECONDS_PER[u]), "hour")
    return Description(
        time=table.time,
        value=table.value,
        features=table.features,
        by=table.by,
        dated=table.dated,
        power=power,
        unit=unit,
        level=options.level,
        series_count=len(surveyed.names),
        in_years=bool(table.time and not table.dated and 1800 <= first <= last <= 2100),
    )
