"""The page's tables. Each row maps headings to text."""

from typing import Any

import numpy as np

from growthcast.model.asking import wording
from growthcast.model.asking.ranking import fastest_first, have_levelled_off, problems
from growthcast.model.asking.wording import moment, number
from growthcast.model.description import Description
from growthcast.model.times import decode_times
from growthcast.training.fitted import FittedModel
from growthcast.training.report.drawing import shorten
from growthcast.training.report.plot_data import PlotData, names_of

type Table = list[dict[str, str]]

_FASTEST, _SLOWEST = 75, 25
_MAX_PROBLEMS = 10


def forecasts(plotted: PlotData, description: Description) -> Table:
    ahead = plotted.ahead
    times = decode_times(ahead.inputs[:, 0], dated=description.dated)
    return [
        {
            "when": moment(time, description),
            "forecast": number(value, 4),
            wording.interval(description): f"{number(lower, 4)} to {number(upper, 4)}",
        }
        for time, value, lower, upper in zip(
            times, ahead.value, ahead.lower, ahead.upper, strict=True
        )
    ]


def ranking(fit: FittedModel) -> Table:
    """Every series, or the two ends of a long ranking."""
    ranked = fastest_first(fit.results)
    ranks = np.arange(len(ranked))
    ranks = np.union1d(ranks[:_FASTEST], ranks[-_SLOWEST:])
    results: list[Any] = fit.table(names_of(fit, ranked[ranks])).to_dict("records")
    cells = wording.ranking_cells(results, fit.description, by_peak=have_levelled_off(fit.results))
    return [
        {"#": f"{rank + 1:,}", "series": shorten(result["series"])}
        | {shorten(heading): cell for heading, cell in figures.items()}
        for rank, result, figures in zip(ranks, results, cells, strict=True)
    ]


def unfitted(fit: FittedModel) -> Table:
    names = fit.estimate.summary.names
    return [
        {"why": shorten(status, 200), "count": f"{count:,}", "such as": shorten(names[first])}
        for status, count, first in problems(fit.results, _MAX_PROBLEMS)
    ]
