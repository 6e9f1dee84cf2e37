"""The report's charts as a Matplotlib figure, made without pyplot and so without a display."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from growthcast.model.arrays import Ints
from growthcast.model.asking.questions import SeriesNames
from growthcast.model.description import OK
from growthcast.model.errors import UsageError
from growthcast.training.fitted import FittedModel
from growthcast.training.report.checks import checks
from growthcast.training.report.drawing import Chart, Look, draw, key, prepare, shorten
from growthcast.training.report.story import tell

_MAX_CHOSEN = 60
_TITLE_LETTERS = 38  # For each column of charts.
_PANEL_INCHES = (4.4, 3.3)
_WIDER_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")


class NotebookFigure(Figure):
    """Notebooks show a plain `Figure` only once pyplot has set up their backend."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def plot(fit: FittedModel, series: SeriesNames, diagnostics: bool) -> Figure:
    story = tell(fit, None if series is None else _chosen(fit, series))
    shown = story.side_by_side + story.charts
    checked = checks(story.plotted, fit.description, fit.losses) if diagnostics else []
    columns = 2 if len(shown) == 4 and not checked else min(3, len(shown + checked))
    groups = story.side_by_side, story.charts, checked
    rows = [group[at : at + columns] for group in groups for at in range(0, len(group), columns)]
    width, height = _PANEL_INCHES
    figure = NotebookFigure((width * columns, height * len(rows)), layout="constrained")
    # Six columns divide evenly among one, two or three charts.
    grid = figure.add_gridspec(len(rows), 6)
    for down, row in enumerate(rows):
        span = 6 // max(len(row), min(columns, 2))
        for across, chart in enumerate(row):
            _draw(chart, figure.add_subplot(grid[down, across * span : (across + 1) * span]))

    looks = key(shown)
    samples, across = map(_sample, looks.values()), 2 * columns
    legend = figure.legend(samples, looks, loc="outside lower center", ncols=across, frameon=False)
    for text in legend.get_texts():
        text.set(**_as_text())
    for headline in story.sentences[:1]:
        lines = textwrap.fill(shorten(headline, 300), _TITLE_LETTERS * columns, max_lines=2)
        figure.suptitle(lines, fontweight="bold", **_as_text())
    return figure


def _chosen(fit: FittedModel, series: SeriesNames) -> Ints:
    asked = fit.growth_rate(series)
    statuses = dict(zip(asked["series"], asked["status"], strict=True))
    if not 0 < len(statuses) <= _MAX_CHOSEN:
        raise UsageError(f"Give 1 to {_MAX_CHOSEN} series to plot, not {len(statuses):,}.")
    for name, status in statuses.items():
        if status != OK:
            raise UsageError(f"The series {name!r} has no fit to plot: {status}.")
    return np.array([fit.estimate.summary.names.index(name) for name in statuses])


def _draw(chart: Chart, axes: Axes) -> None:
    prepare(axes)
    draw(chart, axes)
    text, title = _as_text(), chart.title + "\n" * bool(chart.remark)
    axes.set_title(title, loc="left", fontsize="medium", fontweight="bold", **text)
    axes.set_title(chart.remark, loc="right", fontsize="small", **text)
    axes.set_xlabel(chart.x.title, **text)
    axes.set_ylabel(textwrap.fill(chart.y.title, _TITLE_LETTERS), **text)


def _as_text() -> dict[str, Any]:
    """A "$" in a name is a dollar and starts no formula, and any script finds a font if it can."""
    installed = {font.name for font in fontManager.ttflist}
    families = [*rcParams["font.family"], *(name for name in _WIDER_FONTS if name in installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def _sample(look: Look) -> Artist:
    if look.shape == "band":
        return Patch(color=look.colour, linewidth=0)
    style: Any = {"dots": {"marker": "o"}, "crosses": {"marker": "x"}}.get(look.shape)
    style = style | {"linestyle": ""} if style else {"linestyle": look.shape}
    return Line2D([], [], color=look.colour, linewidth=look.size, markersize=look.size, **style)
