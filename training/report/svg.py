"""Has Matplotlib draw charts as small SVG elements. Titles are left to the page, so that the
browser lays out every name from the data, in any script."""

import io
import re
import threading
from collections.abc import Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from growthcast.training.report.drawing import Chart, draw, prepare

# In points, which a phone shows as about a pixel each.
_WIDTH, _LETTER, _TOP, _RIGHT, _BOTTOM = 330, 7, 7, 16, 37
_SETTINGS = {"svg.fonttype": "none", "font.size": 11, "path.simplify_threshold": 0.3}
_SETTINGS_LOCK = threading.Lock()
# The page's own style stands in for these.
_NEEDLESS = re.compile(
    r"<\?xml.*?<defs>.*?</defs>|</?g( id=\S*)?>|</svg>|font[^;]*; ?|xlink:| transform=\"rotate.*?\""
    r"|(stroke-linejoin|stroke-dashoffset): \w+(; )?|; stroke-linecap: square|(?<=>) (?=<)"
)


@np.errstate(all="ignore")
def inline(charts: Sequence[Chart], height: int) -> list[tuple[Chart, str, str]]:
    """Each chart with the view box and the content of its element."""
    # The settings are the process's, and a user's own must not change the page.
    with _SETTINGS_LOCK, matplotlib.style.context(["default", _SETTINGS]):
        # Making axes and their ticks takes longer than drawing them, so the charts share one.
        canvas = FigureCanvasSVG(Figure((_WIDTH / 72, height / 72), frameon=False))
        axes = canvas.figure.add_axes((0, 0, 1, 1))
        prepare(axes)
        return [(c, f"0 0 {_WIDTH} {height}", _shortened(_drawn(c, axes, height))) for c in charts]


def _drawn(chart: Chart, axes: Axes, height: int) -> str:
    for mark in (*axes.patches, *axes.lines):
        mark.remove()
    draw(chart, axes)
    # Matplotlib would find the ticks again and measure them all, to place each absent title.
    axes.set_title("", y=1)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_label_coords(0, 0)
        low, high = axis.get_view_interval()
        ticks = [tick for tick in axis.get_majorticklocs() if low <= tick <= high]
        axis.set_major_locator(FixedLocator(ticks))
    left = _LETTER * max([3, *map(len, axis.get_major_formatter().format_ticks(ticks))]) + 10
    across, up = _WIDTH - left - _RIGHT, height - _TOP - _BOTTOM
    axes.set_position((left / _WIDTH, _BOTTOM / height, across / _WIDTH, up / height))
    # An id then depends only on what it names, so it cannot be taken for another chart's.
    matplotlib.rcParams["svg.hashsalt"] = repr((chart.title, chart.x, chart.y))
    text = io.StringIO()
    canvas: Any = axes.figure.canvas
    canvas.print_svg(text)  # `savefig` would do more than draw.
    return text.getvalue()


def _shortened(svg: str) -> str:
    def tenths(attribute: re.Match[str]) -> str:
        numbers = re.sub(r"(\.\d)\d+", r"\1", attribute[0])
        return re.sub(r" ?([ML]) ", r"\1", re.sub(r"M (\S+ \S+) L \1 ", r"M\1h.1", numbers))

    return re.sub(r' [dxy]="[^"]*"', tenths, _NEEDLESS.sub("", " ".join(svg.split())))
