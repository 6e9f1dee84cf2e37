"""What a fit's report leads with: which series, in which charts, under which words."""

from dataclasses import dataclass

import numpy as np

from growthcast.model.arrays import Ints
from growthcast.model.asking import outcomes, wording
from growthcast.model.asking.ranking import clearest_first, have_levelled_off, pace
from growthcast.model.description import REACHED
from growthcast.training.fitted import FittedModel
from growthcast.training.report import capacities, charts, rates
from growthcast.training.report.drawing import Chart, shorten
from growthcast.training.report.plot_data import PlotData, gather

_MAX_PLOTTED, _MAX_FULL, _MAX_COMPARED = 12, 3, 96


@dataclass(frozen=True)
class Story:
    sentences: list[str]
    """The headline, and then the details."""
    plotted: list[PlotData]
    charts: list[Chart]
    side_by_side: list[Chart]
    soonest: list[dict[str, str]]
    """The table of the first series to fill."""


def tell(fit: FittedModel, chosen: Ints | None = None) -> Story:
    """Of the series that are `chosen`, or else of the whole fit."""
    description, whole = fit.description, chosen is None
    order = clearest_first(fit.results) if chosen is None else chosen
    series, crossings = order[: _MAX_PLOTTED if whole else None], None
    listed = rows = capacities.standings(fit, chosen) if description.has_capacity else []
    if whole:  # Those that are full must not crowd out those that can still be saved.
        listed = [row for at, row in enumerate(rows) if row["status"] != REACHED or at < _MAX_FULL]
    if drawn := listed[: len(series)]:
        series, crossings = (np.array([row[n] for row in drawn]) for n in ("number", "crossing"))
    plotted = gather(fit, series, crossings=crossings)
    lead = plotted[0].result | {"series": shorten(plotted[0].result["series"])}

    compared, soonest = [], []
    if len(order) == 1:
        shown = charts.one_series(fit, series, plotted[0])
        said = [outcomes.crossing(row, description, above=True) for row in rows]
        said += [wording.headline(lead, description), *wording.details(lead, description)]
    elif rows:
        shown, said = charts.each_series(fit, plotted), capacities.sentences(rows, description)
        soonest = capacities.table(listed, description)
    else:
        shown, said = charts.each_series(fit, plotted), _of_many(fit, order, lead)
        compared = rates.side_by_side(fit, order[:_MAX_COMPARED]) if description.time else []
    for at, row in enumerate(drawn):
        shown[at] = capacities.marked(shown[at], row, description)
    return Story(said * (whole or len(order) == 1), plotted, shown, compared, soonest)


def _of_many(fit: FittedModel, fitted: Ints, lead: wording.Row) -> list[str]:
    description, results = fit.description, fit.results
    growing, falling = (sign * pace(results).surely[fitted] > 0 for sign in (1, -1))
    linear = np.isnan(results["rate"][fitted])
    groups = {
        "growing": growing,
        "falling": falling,
        "with no clear trend": ~(growing | falling | linear),
        "on a straight line with no growth rate": linear,
    }
    answer = ", ".join(f"{some.sum():,} {kind}" for kind, some in groups.items() if some.any())
    if description.time is None:
        answer = f"fitted to {', '.join(description.features)}"
    elif have_levelled_off(results):
        peak = charts.per_unit(lead["peak_rate"], description)
        answer = f"growth has mostly slowed, and was fastest in {lead['series']} (up to {peak})"
    unfitted = description.series_count - len(fitted)
    return [
        f"{shorten(description.value)}, in {len(fitted):,} series: {answer}.",
        f"For example, {wording.headline(lead, description)}",
        f"Fitted to {results['rows'][fitted].sum():,} rows."
        + f" {unfitted:,} more series could not be fitted." * bool(unfitted),
    ]
