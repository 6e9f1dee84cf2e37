"""What `train` returns: a fitted model that can also be published and drawn."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from growthcast.model.asking.questions import SeriesNames
from growthcast.training.fitted import FittedModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fit(FittedModel):
    def export(self, folder: str | Path, *, report: bool = True, force: bool = False) -> int:
        """Publishes the fit as the next version in `folder`, and returns its number.

        The unit of time follows the version already there, unless `per` was given. A fit that
        callers of that version could not use in its place is refused, unless `force` is set.
        """
        from growthcast.training.publish import publish_fit

        return publish_fit(self, Path(folder), report=report, force=force)

    def plot(self, series: SeriesNames = None, *, diagnostics: bool = True) -> Figure:
        """The report's charts as one Matplotlib figure: of the series given, or the report's own.

        `diagnostics` are the residuals, predicted against actual, and the loss per step.
        """
        from growthcast.training.report.figure import plot

        return plot(self, series, diagnostics)

    def _repr_html_(self) -> str:
        from growthcast.training.report.page import render

        return render(self)
