"""The loss over a grid of weights, and a picture of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.errors import UsageError
from growthcast.training.by_hand.problem import Problem

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def loss_grid(problem: Problem, axes: dict[str, Any]) -> Floats:
    if not axes or axes.keys() - set(problem.names):
        raise UsageError(
            f"Give values for some of {', '.join(problem.names[:20])}, not for {list(axes)}."
        )
    mesh = np.meshgrid(*axes.values(), indexing="ij")
    points = np.column_stack([coordinate.ravel() for coordinate in mesh])
    return _losses(problem, list(axes), points).reshape(mesh[0].shape)


def plot_loss(problem: Problem, axes: dict[str, Any], history: Floats) -> Figure:
    """`history` is the weights before each step."""
    from matplotlib.figure import Figure

    if len(axes) > 2:
        raise UsageError(f"A picture can show one or two parameters, but {len(axes)} were given.")
    names, grid = list(axes), loss_grid(problem, axes)
    figure = Figure(figsize=(7, 5), layout="constrained")
    chart: Any
    if len(axes) == 1:
        chart = figure.add_subplot(xlabel=names[0], ylabel="loss")
        chart.plot(axes[names[0]], grid)
    else:
        chart = figure.add_subplot(projection="3d", computed_zorder=False)
        chart.set(xlabel=names[0], ylabel=names[1], zlabel="loss")
        chart.locator_params(nbins=5)
        chart.view_init(elev=32, azim=-15)
        chart.plot_surface(
            *np.meshgrid(*axes.values(), indexing="ij"), grid, cmap="viridis", alpha=0.75
        )
    if history.size:
        visited = np.vstack([history, problem.weights()])
        path = visited[:, [problem.names.index(name) for name in names]]
        coordinates = np.vstack([path.T, _losses(problem, names, path)])
        chart.plot(*coordinates, ".-", color="tab:orange", markersize=4, label="descent")
        chart.plot(*coordinates[:, :1], "o", color="tab:red", label="start")
        chart.plot(*coordinates[:, -1:], "*", color="black", markersize=10, label="now")
        chart.legend()
    return figure


def _losses(problem: Problem, names: list[str], points: Floats) -> Floats:
    weights = np.tile(problem.weights().numpy(), (len(points), 1))
    weights[:, [problem.names.index(name) for name in names]] = points
    return problem.losses_at(weights)
