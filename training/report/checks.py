"""Charts of how well the Keras model fits: its trend with its season, before any filter."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.description import Description
from growthcast.training.report.axes import Axis, Kind
from growthcast.training.report.drawing import EDGES, Chart
from growthcast.training.report.plot_data import PlotData, time_axis

_MAX_STEPS = 400
_ROUNDING = 1e-11


def checks(plotted: Sequence[PlotData], description: Description, losses: Floats) -> list[Chart]:
    return [_residuals(plotted, description), _predicted_against_actual(plotted), _loss(losses)]


@np.errstate(all="ignore")
def _residual(plotted: PlotData) -> tuple[str, Floats]:
    """On the scale where the loss expects an even scatter. An exact fit's are zero."""
    actual, expected = plotted.actual, plotted.rows.expected
    label, residual, size = "actual - predicted", actual - expected, np.abs(actual)
    if plotted.logarithmic and plotted.result["loss"] == "poisson":
        size = np.sqrt(expected)
        label, residual = "(actual - predicted) / √predicted", residual / size
    elif plotted.logarithmic:
        label, residual, size = "ln(actual / predicted)", np.log(actual / expected), np.ones(1)
    residual[np.isinf(residual)] = np.nan
    return label, residual * np.any(np.abs(residual) > _ROUNDING * np.fmax.reduce(size, initial=0))


def _residuals(plotted: Sequence[PlotData], description: Description) -> Chart:
    labels, residuals = zip(*map(_residual, plotted), strict=True)
    if many := len(plotted) > 1:
        residuals = tuple(r / (np.sqrt(np.nanmean(r * r)) or 1) if len(r) else r for r in residuals)
    y = np.concatenate(residuals)
    if description.time is None:
        x = np.concatenate([one.rows.expected for one in plotted])
        across = Axis.around("predicted", _value_kind(plotted), x)
    else:
        x = np.concatenate([one.rows.inputs[:, 0] for one in plotted])
        across = time_axis(description, x)
    change = np.nan if many else plotted[0].change_time
    return Chart(
        "Residuals",
        across,
        Axis.around("standard deviations of each series" if many else labels[0], "linear", [y, -y]),
        {"rows": [x, y], "guide": [EDGES, [0, 0]], "change": [[change] * 2, EDGES]},
        notes=("A pattern in the residuals is something that the trend and season leave out.",),
    )


def _predicted_against_actual(plotted: Sequence[PlotData]) -> Chart:
    points = np.hstack([[one.actual, one.rows.expected] for one in plotted])
    axis = Axis.around("actual", _value_kind(plotted), points)
    return Chart(
        "Predicted against actual",
        axis,
        replace(axis, label="predicted"),
        {"rows": points, "guide": [EDGES, EDGES]},
    )


def _value_kind(plotted: Sequence[PlotData]) -> Kind:
    positive = all(np.all(one.actual > 0) and np.all(one.rows.expected > 0) for one in plotted)
    return "log" if positive and any(one.logarithmic for one in plotted) else "linear"


def _loss(losses: Floats) -> Chart:
    steps = np.arange(len(losses))
    if len(steps) > _MAX_STEPS:
        # Most of the fall is in the first steps.
        steps = np.unique(np.rint(np.geomspace(1, len(steps), _MAX_STEPS)).astype(np.intp) - 1)
    path = np.array([steps, losses[steps]])
    wide = len(steps) > 0 and 0 < path[1].min() < path[1].max() / 100
    return Chart(
        "Loss per step",
        Axis.around("step", "count", steps),
        Axis.around("loss, standardised", "log" if wide else "linear", path[1], [0]),
        {"steps": path, "knots": path},
    )
