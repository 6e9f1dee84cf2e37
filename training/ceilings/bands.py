"""Puts the forecasts of the series that have an S-curve on that curve."""

from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.model.knots import FUTURE_KNOTS
from growthcast.model.predictive import Predictive
from growthcast.training.ceilings.bends import FAINT, MOST_MEMORY, Bends, curve_at
from growthcast.training.forecast.prospects import Prospects
from growthcast.training.trend.lines import Lines

_WIDEST = 20.0
"""In logarithms."""


@np.errstate(all="ignore")
def follow(
    bends: Bends, lines: Lines, prospects: Prospects, predictive: Predictive
) -> tuple[Prospects, Predictive]:
    """The median becomes the curve. The band holds the curve's errors and the rows' noise."""
    series, counts = bends.series, prospects.knot_counts[bends.series]
    own, ends = np.repeat(np.arange(len(series)), counts), np.cumsum(counts)
    places = np.arange(len(own)) + np.repeat(predictive.bounds[series + 1] - ends, counts)
    now, knots, at_knots = ends - FUTURE_KNOTS, predictive.knots.copy(), bends.take(own)
    time = predictive.last[series[own]] + knots[places, 0]
    value, margins, noise = _own_margins(at_knots, time)

    room = 1 - at_knots.weights[:, 2] * value / at_knots.size
    rate, rate_margin = bends.weights[:, 0] / bends.spread, bends.margins[:, 0]
    now_margin = np.hypot(rate_margin * room[now], rate * value[now] * bends.margins[:, 2])
    rates, past = predictive.rates.copy(), np.arange(len(own)) <= now[own]
    stored = places - (FUTURE_KNOTS - 1) * series[own]
    # A curve that leaves only noise knows its past rates better than the filters do.
    trusted = (bends.memory < MOST_MEMORY) | (predictive.step is None) | ~lines.on_log[series]
    known = past & trusted[own]
    rates[stored[known]] = (np.column_stack([rate, rate_margin])[own] * room[:, None])[known]
    first, trusted = ends - counts, trusted & (rate > 0)
    peak_rate = np.where(trusted, rate * room[first], prospects.peak_rate[series])
    peak_time = np.where(trusted, time[first], prospects.peak_time[series])
    if predictive.step is not None:
        # Real series leave their S-curves, so the filters' band counts too, unless the curve
        # leaves far less noise than they do.
        filtered = _filters_margins(lines, prospects, predictive, series[own], places, value)
        trust = np.minimum(6 * noise[now] / filtered[now + 1].sum(axis=1), 1)
        trust = np.nan_to_num(trust)
        margins[~past] = np.fmax(margins, trust[own, None] * filtered)[~past]
        now_margin = np.fmax(now_margin, trust * prospects.current_margin[series])
    rates[stored[now]] = np.column_stack([rate * room[now], now_margin])
    knots[places, 1], knots[places, 2:] = 0, margins

    def changed(whole: Floats, part: Floats | float) -> Floats:
        whole = whole.copy()
        whole[series] = part
        return whole

    unused = ("offset", "counting_noise", "line_error")
    zeroed: dict[str, Any] = {
        n: changed(a, 0) for n in unused if (a := getattr(predictive, n)) is not None
    }
    return replace(
        prospects,
        standard_errors=changed(prospects.standard_errors, (rate_margin / bends.quantile)[:, None]),
        rate_margin=changed(prospects.rate_margin, rate_margin),
        current_rate=changed(prospects.current_rate, rate * room[now]),
        current_margin=changed(prospects.current_margin, now_margin),
        current_slope=changed(prospects.current_slope, rate * room[now] * value[now]),
        peak_rate=changed(prospects.peak_rate, peak_rate),
        peak_time=changed(prospects.peak_time, peak_time),
        change_time=changed(prospects.change_time, np.nan),
        rate_since_change=changed(prospects.rate_since_change, np.nan),
    ), replace(predictive, knots=knots, rates=rates, **zeroed)


def _own_margins(bends: Bends, time: Floats) -> tuple[Floats, Floats, Floats]:
    """At one time for each curve: its value, both margins in logarithms, and the noise's part."""
    time = (time - bends.middle) / bends.spread
    value = np.maximum(curve_at(time[:, None], bends.weights)[:, 0], 1e-150)
    room = 1 - bends.weights[:, 2] * value

    def margin(*slopes: Floats | float) -> Floats:
        pairs = combinations_with_replacement(range(3), 2)
        variance = sum(
            (1 + (i != j)) * slopes[i] * slopes[j] * bends.covariance[:, i, j] for i, j in pairs
        )
        found: Floats = bends.quantile * np.sqrt(np.abs(variance))
        return found

    # The inverse of the value is all but straight in the weights, so that is what errs evenly.
    doubt = margin(room * time, room, -value)
    up = np.fmin(-np.log1p(-np.minimum(doubt, 1)), margin(time, 1, 0) - np.log(room))
    noise = bends.quantile * np.sqrt(bends.noise * np.maximum(value, FAINT) ** bends.power) / value
    below = np.hypot(np.log1p(doubt), -np.log1p(-np.minimum(noise, 0.999)))
    margins = np.minimum(np.column_stack([below, np.hypot(up, np.log1p(noise))]), _WIDEST)
    return value * bends.size, margins, noise


def _filters_margins(
    lines: Lines,
    prospects: Prospects,
    predictive: Predictive,
    series: Ints,
    places: Ints,
    value: Floats,
) -> Floats:
    """The logarithms from `value` out to the filters' bounds, at these knots."""
    elapsed, shift, below, above = predictive.knots[places].T
    logarithmic = prospects.logarithmic
    at_last = lines.heights(predictive.last[:, None], logarithmic)
    height = at_last[series] + lines.slopes(logarithmic)[series, 0] * elapsed + shift
    offset = 0 if predictive.offset is None else predictive.offset[series]
    lower, upper = (
        np.where(logarithmic[series], (np.exp(height) + offset) * np.exp(by) - offset, height + by)
        for by in (-below, above)
    )
    ratios = np.column_stack([value / np.maximum(lower, value / 1000), upper / value])
    margins: Floats = np.minimum(np.log(np.maximum(ratios, 1)), _WIDEST)
    return margins
