"""A chart, and how Matplotlib draws it."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.ticker import NullLocator

from growthcast.model.arrays import Floats
from growthcast.training.report.axes import Axis


class Look(NamedTuple):
    shape: Literal["band", "dots", "crosses", "solid", "dashed", "dotted"]
    colour: str
    size: float = 1.5


GRID, FAINT, BLUE, ORANGE = "#e7e9ed", "#5f6773", "#1f5fa8", "#d9570f"
INK, GREEN, RED = "#161b22", "#0a7d5a", "#b3123f"
LEADERS = {
    "first": Look("solid", RED, 2),
    "second": Look("solid", BLUE, 2),
    "third": Look("dashed", GREEN, 2),
    "fourth": Look("dotted", INK, 2),
}
LOOKS = {
    "future": Look("band", "#5f677312"),
    "interval": Look("band", f"{ORANGE}30"),
    "doubt": Look("band", f"{BLUE}28"),
    "ceiling's interval": Look("band", f"{GREEN}24"),
    "others": Look("solid", "#aab0b9", 0.7),
    **dict(reversed(LEADERS.items())),
    "rows": Look("dots", f"{BLUE}b8", 5),
    "steps": Look("solid", BLUE),
    "knots": Look("dots", BLUE, 5),
    "guide": Look("solid", FAINT, 0.8),
    "trend": Look("dashed", FAINT, 1),
    "change": Look("dotted", "#8b3fb5"),
    "fitted": Look("solid", ORANGE, 0.9),
    "forecast": Look("solid", ORANGE, 2),
    "ceiling": Look("dashed", GREEN),
    "capacity": Look("solid", INK, 1),
    "earliest to latest": Look("solid", f"{RED}80", 5),
    "full": Look("dots", RED, 9),
    "peak": Look("dots", RED, 8),
    "set aside": Look("crosses", INK, 6),
}
"""From the back to the front."""
_UNEXPLAINED = ("future", "steps", "knots", "guide", "fitted", "doubt")
EDGES = (-np.inf, np.inf)
_CELLS, _MOST_DOTS = 250, 1200


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: dict[str, Any]
    """By look, in the data's own units: x and y, or for a band x, lower and upper. What is
    infinite lies at the chart's edge."""
    labels: dict[str, str] = field(default_factory=dict)
    """For the key, where a look's name will not do."""
    remark: str = ""
    """The answer, in a few words."""
    notes: tuple[str, ...] = ()

    @property
    def drawn(self) -> dict[str, Floats]:
        """The marks that have a place."""
        marks = {look: np.array(self.marks[look], float) for look in LOOKS if look in self.marks}
        return {look: mark for look, mark in marks.items() if not np.isnan(mark).any(0).all()}


def shorten(name: str, most: int = 60) -> str:
    """Keeps both ends, since names often differ only at one. Escapes what cannot be printed."""
    if len(name) > most:
        name = f"{name[: most // 2]}…{name[1 - most // 2 :]}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in name)


def key(charts: list[Chart]) -> dict[str, Look]:
    """What the marks on these charts stand for."""
    labels = {name: chart.labels.get(name, name) for chart in charts for name in chart.drawn}
    return {labels[n]: LOOKS[n] for n in reversed(LOOKS) if n in labels and n not in _UNEXPLAINED}


def prepare(axes: Axes) -> None:
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(FAINT)
    axes.tick_params(bottom=False, left=False, labelcolor=FAINT, pad=1)
    axes.tick_params("x", pad=6)  # Clear of the lowest label on the left.
    axes.grid(color=GRID)
    axes.set_axisbelow(True)


def draw(chart: Chart, axes: Axes) -> None:
    """Everything but the titles, on axes that have been prepared."""
    x_scale, y_scale = ("log" if axis.kind == "log" else "linear" for axis in (chart.x, chart.y))
    axes.set(autoscale_on=False, xscale=x_scale, yscale=y_scale)
    axes.set(xlim=chart.x.placed(chart.x.limits()), ylim=chart.y.limits())
    for drawn, axis in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        locator, formatter = axis.ticks()
        drawn.set_major_locator(locator)
        drawn.set_major_formatter(formatter)
        drawn.set_minor_locator(NullLocator())
    for name, mark in chart.drawn.items():
        shape, colour, size = LOOKS[name]
        style: dict[str, Any] = {"color": colour, "label": name, "zorder": 2}
        if shape == "dots":
            size = float(np.clip(50 / np.sqrt(mark.shape[1]), 2.5, size))
            style |= {"linewidth": size, "fill": False, "capstyle": "round", "snap": False}
            axes.add_artist(PathPatch(_dots(chart, mark), **style))
            continue
        # Matplotlib drops infinities, and overflows on what is very far off the chart.
        beyond = 0 if shape == "crosses" else 3
        x = chart.x.placed(np.clip(mark[0], *chart.x.limits(beyond)))
        y = np.clip(mark[1:], *chart.y.limits(beyond))
        if shape == "band":
            # Where there are more points than pixels, the widest of each few stands for them.
            starts = np.arange(0, len(x), len(x) // _CELLS + 1)
            x, lower = x[starts], np.fmin.reduceat(y[0], starts)
            upper = np.fmax.reduceat(y[1], starts)
            outline = np.hstack([[x, lower], [x[::-1], upper[::-1]]]).T
            axes.add_artist(Polygon(outline[~np.isnan(outline).any(1)], linewidth=0, **style))
        elif shape == "crosses":
            style |= {"linestyle": "", "marker": "x", "markersize": size, "clip_on": False}
            axes.add_artist(Line2D(x, y[0], **style))
        else:
            # Many cycles in a thick line would run together.
            style |= {"linestyle": shape, "linewidth": size if len(x) < 500 else min(size, 0.8)}
            axes.add_artist(Line2D(x, y[0], **style))


def _dots(chart: Chart, points: Floats) -> Path:
    """Strokes too short to see but for their round caps: a tenth of markers' time and bytes.

    Of dots that nearly coincide only one is drawn, so that a crowd thins and an outlier stays.
    """
    shares = np.array([chart.x.share(points[0]), chart.y.share(points[1])])
    shown = np.flatnonzero(np.all(np.abs(shares - 0.5) <= 0.5, axis=0))
    for cells in (_CELLS, _CELLS // 2, _CELLS // 4):
        across, up = np.rint(shares[:, shown] * cells)
        shown = shown[np.sort(np.unique(across * (cells + 1) + up, return_index=True)[1])]
        if len(shown) <= _MOST_DOTS:
            break
    x, y = chart.x.placed(points[0, shown]), points[1, shown]
    nudge = 1e-7 * (chart.y.high - chart.y.low) * (y if chart.y.kind == "log" else 1)
    ends = np.column_stack([x, y, x, y + nudge]).reshape(-1, 2)
    path = Path(ends, np.tile([Path.MOVETO, Path.LINETO], len(shown)))
    path.should_simplify = False
    return path
