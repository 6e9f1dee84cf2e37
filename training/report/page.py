"""The report: one HTML file that loads nothing and runs no script."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from growthcast.model.description import OK
from growthcast.training.fitted import FittedModel
from growthcast.training.report import drawing, svg, tables
from growthcast.training.report.calls import calls
from growthcast.training.report.checks import checks
from growthcast.training.report.story import tell

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(svg=svg, drawing=drawing)
_TEMPLATES.filters.update(shorten=drawing.shorten)


def write_report(fit: FittedModel, name: str, path: Path) -> None:
    """`name` is the model's. A fit that cannot be drawn gets a page that says why."""
    try:
        page = render(fit, name)
    except Exception as error:  # The model is good, and must be published all the same.
        page = _TEMPLATES.get_template("page.html").render(name=name, failure=repr(error))
    path.write_text(page, encoding="utf-8")


def render(fit: FittedModel, name: str | None = None) -> str:
    """The page of the model `name`. Without one, a fragment for a notebook, with no serving."""
    description, story = fit.description, tell(fit)
    first, many = story.plotted[0], len(story.plotted) > 1
    parts: dict[str, Any] = {
        "description": description,
        "story": story,
        "notes": fit.notes,
        "fitted": np.sum(fit.results["status"] == OK),
        "ranking": many and tables.ranking(fit),
        "forecasts": not many and tables.forecasts(first, description),
        "problems": tables.unfitted(fit),
        "checks": checks(story.plotted, description, fit.losses),
    }
    if name is None:
        return _TEMPLATES.get_template("report.html").render(parts, calls={})

    # Without a time ahead to ask about, the middle of the curve is a fair question.
    middle = np.median(first.curves[0].inputs, axis=0)
    example = first.ahead.inputs[-1] if len(first.ahead.inputs) else middle
    parts["calls"] = calls(name, description, first.result["series"], example)
    return _TEMPLATES.get_template("page.html").render(parts, name=name, failure=None)
