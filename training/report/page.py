"""The report: one HTML file that loads nothing and runs no script."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from growthcast.model.arrays import Columns, Ints
from growthcast.model.asking import wording
from growthcast.model.asking.ranking import clearest_first, fastest_first, pace
from growthcast.model.description import Description
from growthcast.training.fitted import FittedModel
from growthcast.training.report import charts, drawing, svg, tables
from growthcast.training.report.calls import calls
from growthcast.training.report.checks import checks
from growthcast.training.report.plot_data import MAX_PLOTTED, PlotData, gather

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(svg=svg, drawing=drawing, wording=wording)
_TEMPLATES.filters.update(shorten=charts.shorten)


def write_report(fit: FittedModel, name: str, path: Path) -> None:
    """`name` is the model's. A fit that cannot be drawn gets a page that says why."""
    try:
        page = render(fit, name)
    except Exception as error:  # The model is good, and must be published all the same.
        page = _TEMPLATES.get_template("page.html").render(name=name, failure=repr(error))
    path.write_text(page, encoding="utf-8")


def render(fit: FittedModel, name: str | None = None) -> str:
    """The page of the model `name`. Without one, a fragment for a notebook, with no serving."""
    description, ranked = fit.description, fastest_first(fit.results)
    chosen = clearest_first(fit.results)[:MAX_PLOTTED]
    plotted = gather(fit, chosen)
    parts: dict[str, Any] = {
        "description": description,
        "notes": fit.notes,
        "plotted": plotted,
        "shown_rows": sum(len(one.actual) for one in plotted),
        "all_rows": sum(one.result["rows"] for one in plotted),
        "checks": checks(plotted, description, fit.losses),
        "problems": tables.unfitted(fit),
    }
    if len(plotted) == 1:
        parts |= _one_series(fit, chosen, plotted[0])
    else:
        parts |= _many_series(fit, ranked, plotted)
    if name is None:
        return _TEMPLATES.get_template("report.html").render(parts, calls={})

    first = plotted[0]
    # Without a time ahead to ask about, the middle of the curve is a fair question.
    middle = np.median(first.curves[0].inputs, axis=0)
    example = first.ahead.inputs[-1] if len(first.ahead.inputs) else middle
    parts["calls"] = calls(name, description, first.result["series"], example)
    return _TEMPLATES.get_template("page.html").render(parts, name=name, failure=None)


def _one_series(fit: FittedModel, chosen: Ints, plotted: PlotData) -> dict[str, Any]:
    description = fit.description
    result = plotted.result | {"series": charts.shorten(plotted.result["series"])}
    return {
        "headline": wording.headline(result, description),
        "details": wording.details(result, description),
        "trends": charts.one_series(fit, chosen, plotted),
        "forecasts": tables.forecasts(plotted, description),
    }


def _many_series(fit: FittedModel, ranked: Ints, plotted: list[PlotData]) -> dict[str, Any]:
    description, results = fit.description, fit.results
    lead = plotted[0].result | {"series": charts.shorten(plotted[0].result["series"])}
    unfitted = description.series_count - len(ranked)
    return {
        "headline": _tally(results, ranked, description),
        "details": [
            f"For example, {wording.headline(lead, description)}",
            f"Fitted to {results['rows'][ranked].sum():,} rows."
            + (f" {unfitted:,} more series could not be fitted." if unfitted else ""),
        ],
        "trends": charts.each_series(plotted, description),
        "ranking": tables.ranking(fit, ranked),
        "fitted": len(ranked),
    }


def _tally(results: Columns, fitted: Ints, description: Description) -> str:
    """The answer for many series, in a sentence."""
    subject = f"{charts.shorten(description.value)}, in {len(fitted):,} series"
    if description.time is None:
        return f"{subject}: fitted to {', '.join(description.features)}."
    growing, falling = (sign * pace(results).surely[fitted] > 0 for sign in (1, -1))
    linear = np.isnan(results["rate"][fitted])
    groups = {
        "growing": growing,
        "falling": falling,
        "with no clear trend": ~(growing | falling | linear),
        "on a straight line with no growth rate": linear,
    }
    counts = [f"{members.sum():,} {kind}" for kind, members in groups.items() if members.any()]
    return f"{subject}: {', '.join(counts)}."
