"""Everything that is known about a table's series, and the order in which it is found."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from growthcast.model.arrays import Bools, Columns, Floats, Texts
from growthcast.model.description import OK
from growthcast.model.layers import GrowthModel
from growthcast.model.predictive import Predictive
from growthcast.training.ceilings.bands import follow
from growthcast.training.ceilings.bends import Bends
from growthcast.training.ceilings.choice import find_bends
from growthcast.training.forecast.features import Filterable, filterable
from growthcast.training.forecast.predict import predict
from growthcast.training.forecast.prospects import Prospects
from growthcast.training.options import ByHand
from growthcast.training.seasons import Seasonless, may_have_seasons, take_out_seasons
from growthcast.training.standing import end_of_data, flat_since
from growthcast.training.summary.summarise import Summary
from growthcast.training.trend.lines import NOT_CONVERGED, Lines, train_lines

if TYPE_CHECKING:
    from growthcast.training.by_hand.table_fit import Retrained


@dataclass(frozen=True)
class Estimate:
    data: Seasonless
    lines: Lines
    model: GrowthModel
    """That of the `lines`, with any S-curves."""
    bends: Bends | None
    prospects: Prospects
    predictive: Predictive
    by_hand: Retrained | None

    @property
    def summary(self) -> Summary:
        """Of the readings, with their seasons."""
        return self.data.readings

    @cached_property
    def status(self) -> Texts:
        status, unfitted = self.data.summary.candidates.status.copy(), ~self.lines.ok
        status[unfitted] = np.where(status[unfitted] == OK, NOT_CONVERGED, status[unfitted])
        return status

    @cached_property
    def shapes(self) -> Texts:
        followed = np.asarray(self.model.link.curve_of(np.arange(self.model.series_count)))
        names = np.array(["", *(curve.name for curve in self.model.curves)], object)
        shapes: Texts = names[self.lines.ok * (1 + followed)]
        return shapes

    def stored_words(self) -> dict[str, Texts]:
        loss = self.lines.pick(self.lines.loss, self.lines.on_log)
        if self.bends is not None:
            loss[self.bends.series] = "squared"
        words = {"loss": loss, "seasons": self.data.in_words()}
        words = {name: np.where(self.lines.ok, column, "") for name, column in words.items()}
        return words | {"status": self.status, "shape": self.shapes}

    @cached_property
    def end(self) -> tuple[np.float64, Bools]:
        """Where the data end on the curve's axis, and which series are stale."""
        return end_of_data(self.summary.sketch, self.lines.ok)

    @np.errstate(all="ignore")
    def stored_results(self) -> Columns:
        """What `growthcast.model.results.Results` keeps beside the model's weights."""
        summary, lines, prospects, model = self.summary, self.lines, self.prospects, self.model
        ok, options = lines.ok, summary.options
        timed = ok & (summary.rows.table.time is not None)
        has_rate = timed & lines.on_log
        reported = lines.curve(lines.on_log)
        r_squared = lines.pick(lines.r_squared, lines.on_log)
        ceiling_margin, cap = np.full(len(ok), np.nan), self.predictive.cap
        if (bends := self.bends) is not None:
            own = bends.series
            has_rate[own] = True
            reported[own] = len(model.curves) - 1
            r_squared[own] = bends.r_squared
            ceiling_margin[own] = np.nan if options.ceiling else bends.margins[:, 2]
        rate = model.slopes(np.arange(len(ok)), reported).numpy()[:, 0]

        def only(where: np.ndarray, numbers: Floats | float | None) -> Floats:
            return np.where(where, np.transpose(np.nan if numbers is None else numbers), np.nan).T

        def as_time(axis: Floats) -> Floats:
            return only(timed, np.asarray(model.curves[0].time(axis)))

        return {
            "rows": summary.sketch.count.astype(np.int64),
            "skipped": summary.skipped.astype(np.int64),
            "set_aside": summary.set_aside.astype(np.int64),
            "reported_curve": only(ok, reported.astype(float)),
            "errors": only(ok, prospects.standard_errors),
            "r_squared": only(ok, r_squared),
            "first_time": as_time(summary.sketch.first),
            "last_time": as_time(summary.sketch.last),
            "change_time": as_time(prospects.change_time),
            "flat_since": as_time(flat_since(prospects)),
            "stale": only(self.end[1] & (options.trend != "power"), 1.0),
            "capacity": only(np.ones_like(ok), summary.capacity),
            "given_ceiling": only(ok & bool(options.ceiling) | ~np.isnan(ceiling_margin), cap),
            "inverse_ceiling_margin": ceiling_margin,
            "rate_margin": only(has_rate, prospects.rate_margin),
            "current_rate": only(has_rate, prospects.current_rate - rate),
            "current_margin": prospects.current_margin,
            "rate_since_change": only(has_rate, prospects.rate_since_change - rate),
            "peak_rate": only(has_rate, prospects.peak_rate - rate),
            "peak_time": as_time(only(has_rate, prospects.peak_time)),
            "slope": only(timed & lines.on_linear, 0.0),
            "current_slope": only(timed, prospects.current_slope),
        }


def estimate(summary: Summary, by_hand: ByHand | None = None) -> Estimate:
    data, lines, courses = fit_lines(summary)
    retrained = None
    if by_hand is not None:
        from growthcast.training.by_hand.table_fit import retrain

        retrained, courses = retrain(data.summary, lines, by_hand), None
    prospects, predictive = predict(data, lines, courses)
    bends = None if by_hand else find_bends(data.summary, lines, prospects)
    if bends is None:
        return Estimate(data, lines, lines.model, None, prospects, predictive, retrained)
    model = bends.added_to(lines.model)
    return Estimate(data, lines, model, bends, *follow(bends, lines, prospects, predictive), None)


def fit_lines(summary: Summary) -> tuple[Seasonless, Lines, Filterable | None]:
    """Takes out any seasons, and trains the model on what is left. The last is a by-product."""
    if not may_have_seasons(summary):
        return Seasonless(summary, summary), train_lines(summary), None
    if summary.sketch.width == 1:
        data = take_out_seasons(summary, summary.cells)
    else:
        # A feature may account for what looks like a season, so a first fit takes it out.
        first = train_lines(summary)
        courses = filterable(summary, first)
        data = take_out_seasons(summary, courses.cells)
        if data.patterns is None:
            return data, first, courses
    return data, train_lines(data.summary, data.patterns), None
