"""The textbook forecasts that ours are set beside. Bands are as `bands_of` gives them."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from growthcast.model.arrays import Bools, Floats
from growthcast.training.backtest.refit import bands_of, refit
from growthcast.training.backtest.windows import Windows
from growthcast.training.options import Options, Trend

_LOOK_BACK = 7 / 30
"""As a share of the horizon: a week, for an alert on the next 30 days."""


def least_squares(windows: Windows, takes_logs: Bools, options: Options) -> Floats:
    plain = replace(options, loss="squared", noise="independent", season="none", ceiling=None)
    curve: Trend = "power" if plain.trend == "power" else "exponential"
    choices: dict[Trend, Bools] = {curve: takes_logs, "linear": ~takes_logs}
    bands: Floats = np.fmax.reduce(
        [
            bands_of(refit(windows, chosen, replace(plain, trend=trend)), windows)
            for trend, chosen in choices.items()
            if chosen.any()
        ]
    )
    return bands


@np.errstate(all="ignore")
def random_walk(windows: Windows, takes_logs: Bools, options: Options) -> Floats:
    """With drift, through the mean at each time. Its variance is `s² (h + h² / span)`."""
    moments, window = windows.moments, windows.unknown["window"].to_numpy()
    axis: Any = np.log if options.trend == "power" else np.asarray
    time = axis(moments.time)
    span = time[windows.origin] - time[windows.first]
    freedom = windows.origin - windows.first - 1
    ahead = axis(windows.unknown["time"].to_numpy()) - time[windows.origin][window]
    quantile = stdtrit(freedom, (1 + options.level) / 2)

    def band(values: Floats) -> Floats:
        height = moments.means(values)
        last = height[windows.origin]
        drift = (last - height[windows.first]) / span
        squares = windows.over_known(np.add, np.diff(height) ** 2 / np.diff(time), steps=True)
        size = quantile * np.sqrt(np.maximum(squares - drift**2 * span, 0) / freedom)
        margin = size[window] * np.sqrt(ahead + ahead**2 / span[window])
        centre = last[window] + drift[window] * ahead
        return np.column_stack([centre, centre - margin, centre + margin])

    values = moments.rows["value"].to_numpy()
    return np.where(takes_logs[window, None], np.exp(band(np.log(values))), band(values))


def predict_linear(windows: Windows) -> Floats:
    """Prometheus' rule: where a line through each window's recent rows is at its horizon's end."""
    moments = windows.moments
    now = moments.time[windows.origin]
    ahead = windows.until - now
    start = moments.latest(windows.first, now - _LOOK_BACK * ahead) + 1
    window, row = moments.between(np.minimum(start, windows.origin - 1), windows.origin + 1)
    count = np.bincount(window)
    time = moments.rows["time"].to_numpy()[row] - now[window]
    value = moments.rows["value"].to_numpy()[row]
    middle, mean = np.bincount(window, time) / count, np.bincount(window, value) / count
    time -= middle[window]
    slope = np.bincount(window, time * (value - mean[window])) / np.bincount(window, time * time)
    predicted: Floats = mean + slope * (ahead - middle)
    return predicted
