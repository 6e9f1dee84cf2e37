"""The methods that a fit, a published model and a client have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from growthcast.model.arrays import Columns
from growthcast.model.asking import questions, reaching
from growthcast.model.asking.endpoint import Endpoint
from growthcast.model.asking.questions import SeriesNames
from growthcast.model.description import Description

if TYPE_CHECKING:
    import pandas as pd


class Answers(ABC):
    """Asks a model's signatures, and gives DataFrames.

    `series` is one name or many, and defaults to every series. An unknown series or a non-finite
    input raises `UsageError`; with `strict=False` that row gets NaN and a `status` instead.
    """

    @abstractmethod
    def with_version[T](self, question: Callable[[Endpoint], T]) -> T:
        """Runs `question` against one version of the model, however many calls it makes."""

    @property
    def description(self) -> Description:
        return self.with_version(lambda version: version.description)

    def forecast(
        self,
        times: Any = None,
        *,
        series: SeriesNames = None,
        features: Any = None,
        strict: bool = True,
    ) -> pd.DataFrame:
        """The median forecast (`value`) with its interval and mean, in the order asked.

        `series` is one name, or one per row; without it, every series gets every time.
        `features` holds columns by name, or rows in the order they were trained in.
        """
        return self._frame(strict, questions.forecast, times, series, features)

    def growth_rate(self, series: SeriesNames = None, *, strict: bool = True) -> pd.DataFrame:
        """Continuous growth per unit of time, over all the history and now, with intervals."""
        return self._frame(strict, questions.growth_rate, series)

    def current_rate(self, series: SeriesNames = None, *, strict: bool = True) -> pd.DataFrame:
        """The trend's growth at the last row, without the season."""
        return self._frame(strict, questions.current_rate, series)

    def doubling_time(self, series: SeriesNames = None, *, strict: bool = True) -> pd.DataFrame:
        """Doubling and halving times with their intervals; infinite where one does not apply."""
        return self._frame(strict, questions.doubling_time, series)

    def time_to_reach(
        self,
        *,
        above: Any = None,
        below: Any = None,
        series: SeriesNames = None,
        within: str | float | None = None,
        features: Any = None,
        strict: bool = True,
    ) -> pd.DataFrame:
        """When the forecast and its bounds cross a target. Without `series`, soonest first.

        The target is one value, one per row, or a mapping from series to their own; by default
        the stored capacity. It may be text, such as "4TB" or "90%". `within`, such as "30d", adds
        the `probability` of getting there that soon. `features` are the latest by default.
        """
        return self._frame(strict, reaching.time_to_reach, above, below, series, within, features)

    def history(self, series: SeriesNames = None, *, strict: bool = True) -> pd.DataFrame:
        """The smoothed value and rate, without the season, at up to 100 even times."""
        return self._frame(strict, questions.history, series)

    def compare(self, a: SeriesNames, b: SeriesNames, *, strict: bool = True) -> pd.DataFrame:
        """The rates of `a` less those of `b`, and when the one that is `behind` overtakes."""
        return self._frame(strict, questions.compare, a, b)

    def table(self, series: SeriesNames = None, *, strict: bool = True) -> pd.DataFrame:
        """Every result field, one row per series."""
        return self._frame(strict, questions.results, series)

    def _frame(self, strict: bool, question: Callable[..., Columns], *given: Any) -> pd.DataFrame:
        import pandas as pd

        table, number = self.with_version(
            lambda version: (question(version, *given), version.number)
        )
        if strict:
            questions.reject_bad_questions(table)
        frame = pd.DataFrame(table)
        frame.attrs["version"] = number
        return frame
