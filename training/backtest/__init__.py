"""How the forecasts would have fared, had they been made at earlier times."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from growthcast.model.errors import UsageError
from growthcast.training.options import Progress, split_options

if TYPE_CHECKING:
    from growthcast.training.backtest.trial import Backtest
    from growthcast.training.train import Source


def backtest(
    source: Source | None = None,
    *,
    horizon: int | str | None = None,
    origins: int = 100,
    above: Any = None,
    below: Any = None,
    progress: Progress | None = None,
    **given: Any,
) -> Backtest:
    """Refits each series on its rows up to each of several `origins`, and forecasts the `horizon`
    after it, beside least squares and a random walk with drift.

    `horizon` is a count of each series' times, or a length such as "30d". With a target as in
    `time_to_reach`, or a `capacity`, alerts are scored too, beside Prometheus' `predict_linear`.

    The other options are those of `train`. Features are taken as known at the times forecast.
    """
    selection, options, by_hand = split_options(given)
    if by_hand is not None:
        raise TypeError("backtest() takes no options of classic gradient descent.")
    if origins < 1 or origins % 1:
        raise UsageError(f"--origins must be a whole number from 1, but is {origins}.")
    if above is not None and below is not None:
        raise UsageError("Give one target: either --above or --below.")

    from growthcast.training.backtest.horizon import check_horizon
    from growthcast.training.reading import BUNDLED, open_table

    check_horizon(horizon)
    table = open_table(BUNDLED if source is None else source, **vars(selection))

    from growthcast.training.backtest.trial import run_backtest

    tell = progress or (lambda stage, share: None)
    return run_backtest(table, options, horizon, int(origins), (above, below), tell)
