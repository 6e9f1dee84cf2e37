"""Puts a chart's numbers in the terms of `templates/chart.html`: paths and percentages."""

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.report.axes import Axis
from growthcast.training.report.charts import Chart

SIZE = 10_000
"""Of the square that paths are drawn in, which the browser stretches to fit."""
_FAR = 100
"""In chart heights. Curves are pinned here, far enough out to leave at the right angle."""
_CHARACTERS_ACROSS, _CHARACTERS_IN_MARGIN = 36, 2.5


def dots(chart: Chart) -> str:
    """Strokes with no length and round caps, which stay round however the square is stretched."""
    points = chart.points[:, np.isfinite(chart.y.share(chart.points[1]))]
    return "".join(f"M{pair}h.1" for pair in _pairs(chart, *points))


def line(chart: Chart, points: Floats) -> str:
    return " ".join(_pairs(chart, *points))


def outline(chart: Chart, band: Floats) -> str:
    x, lower, upper = band
    return " ".join(_pairs(chart, x, upper) + _pairs(chart, x, lower)[::-1])


def percent(axis: Axis, value: float) -> float | None:
    """None if the value is missing, or off the axis."""
    share = round(100 * float(axis.share(value)), 2)
    return share if 0 <= share <= 100 else None


def ticks(axis: Axis, *, across: bool) -> list[tuple[float, list[str]]]:
    """Places with their lines of text. Across, only as many as fit side by side on a phone."""
    for most in range(8 if across else 7, 1, -1):
        labels = {value: text.split() for value, text in axis.ticks(most).items()}
        widest = max((len(word) for words in labels.values() for word in words), default=0)
        places = axis.share(list(labels))
        if not across or np.all(np.diff(places) * _CHARACTERS_ACROSS >= widest + 1):
            break
    # A label that is centred on the right edge must stay within the page's margin.
    end = 1 - max(widest / 2 - _CHARACTERS_IN_MARGIN, 0) / _CHARACTERS_ACROSS if across else 1
    return [
        (round(100 * place, 2), words)
        for place, words in zip(places.tolist(), labels.values(), strict=True)
        if place <= end
    ]


def _pairs(chart: Chart, x: Floats, y: Floats) -> list[str]:
    shares = np.column_stack([chart.x.share(x), 1 - chart.y.share(y)])
    shares = np.clip(shares[~np.isnan(shares).any(axis=1)], -_FAR, _FAR)
    return [f"{a},{b}" for a, b in np.rint(shares * SIZE).astype(int).tolist()]
