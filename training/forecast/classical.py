"""The textbook intervals, which hold if the rows' errors are independent."""

import numpy as np
from scipy.special import stdtrit

from growthcast.model.arrays import Bools, Floats
from growthcast.model.knots import FUTURE_KNOTS
from growthcast.training.forecast.prospects import Prospects
from growthcast.training.summary.summarise import Summary
from growthcast.training.trend.lines import Lines

_HORIZONS = np.append(0, np.geomspace(1 / 32, 64, FUTURE_KNOTS - 1))
_PAST = np.linspace(-1, 0, 12, endpoint=False)
"""Only a curve that bends needs knots among the rows."""


def t_quantile(freedom: Floats, level: float) -> Floats:
    distinct, which = np.unique(freedom, return_inverse=True)
    quantile: Floats = stdtrit(distinct, (1 + level) / 2)[which]
    return quantile


@np.errstate(all="ignore")
def likelier_curve(lines: Lines) -> Bools:
    """Whether each series' logarithmic line leaves less noise than its linear one, or as little."""
    # The variance of a value is that of its logarithm times its square, or that of a count.
    height = lines.heights(lines.input_mean[0], lines.on_log)
    stretch = (2 - lines.on_counts) * height if lines.stretch is None else lines.stretch
    on_log = np.log(lines.variance[0]) + stretch
    odds = (on_log - np.log(lines.variance[-1])) * lines.freedom[0] / 2
    straight: Bools = lines.on_linear & (odds > 2)
    return lines.on_log & ~straight


def classical(summary: Summary, lines: Lines, span: Floats) -> Prospects:
    both = len(lines.fitted) > 1
    logarithmic, count = likelier_curve(lines) if both else lines.on_log, len(span)
    counts = lines.on_counts & logarithmic
    quantile = t_quantile(lines.freedom[0], summary.options.level)
    noise = quantile * np.sqrt(lines.pick(lines.variance, logarithmic))
    times = np.append(_PAST, _HORIZONS) if summary.options.trend == "logistic" else _HORIZONS
    knots = np.zeros((4, count, len(times)))
    np.outer(span, times, out=knots[0])
    knots[2:] = np.where(counts, 0, noise)[:, None]
    errors = np.linalg.norm(lines.pick(lines.error_factor, lines.on_log)[:, :-1], axis=2)
    unknown, rate = np.full(count, np.nan), lines.slopes(lines.on_log)[:, 0]
    rates = np.where(lines.on_log, [rate, quantile * errors[:, 0]], np.nan).T
    return Prospects(
        logarithmic,
        knots.reshape(4, -1).T,
        np.full(count, len(times)),
        np.repeat(rates, len(times) - FUTURE_KNOTS + 1, axis=0),
        quantile,
        errors,
        rate_margin=quantile * errors[:, 0],
        current_rate=rate,
        current_margin=quantile * errors[:, 0],
        current_slope=np.where(logarithmic, np.nan, lines.slopes(logarithmic)[:, 0]),
        change_time=unknown,
        rate_since_change=unknown,
        peak_rate=unknown,
        peak_time=unknown,
        steepest=unknown,
        last_slope=unknown,
        extras={
            "line_error": lines.pick(lines.error_factor, logarithmic) * quantile[:, None, None],
            **({"counting_noise": np.where(counts, noise / 2, 0)} if counts.any() else {}),
        },
    )
