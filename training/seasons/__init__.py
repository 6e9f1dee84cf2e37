"""Finds each series' seasons in its cells, and takes them out of its rows.

periods.py proposes periods, folding.py and harmonics.py weigh one, and search.py chooses.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from growthcast.model.arrays import Floats, Ints, Texts, texts
from growthcast.model.durations import read_duration
from growthcast.model.patterns import BINS, FIRST, ORIGIN, WIDTH, Patterns
from growthcast.training.options import MOST_SEASONS
from growthcast.training.seasons.search import search, weight_at
from growthcast.training.summary import cells as c
from growthcast.training.summary.cells import CellReader, Cells
from growthcast.training.summary.kernels import frozen, kernel, leaf
from growthcast.training.summary.loops import extremes, first_from
from growthcast.training.summary.rows import Block
from growthcast.training.summary.summarise import Summary

# Below this factor a phase is as good as closed, and its rows say nothing of the level.
_CLOSED = 1e-6
_NO_SEASON = (0.0, np.finfo(float).max / 4, 1, 0)


@dataclass(frozen=True)
class Seasonless:
    readings: Summary
    summary: Summary
    """Of the same rows without their seasons, and without those of phases that are always zero."""
    patterns: Patterns | None = None
    newest: Floats | None = None
    """`latest_readings`, if the search has seen them."""

    @cached_property
    def season_range(self) -> Floats:
        """As in `Predictive`."""
        if (patterns := self.patterns) is None:
            return np.broadcast_to([1.0, 0, 0] * 2, (len(self.summary.names), 6))
        return _ranges(patterns.layout, patterns.proportional, patterns.pattern)[patterns.place]

    @property
    def latest_readings(self) -> Floats:
        """As in `Predictive`."""
        return np.full((len(self.summary.names), 2), np.nan) if self.newest is None else self.newest

    @property
    def longest_period(self) -> Floats:
        if self.patterns is None:
            return np.zeros(len(self.summary.names))
        longest: Floats = self.patterns.periods.max(axis=1)[self.patterns.place]
        return longest

    def in_words(self) -> Texts:
        if self.patterns is None:
            return texts("", len(self.summary.names))
        return self.patterns.in_words(dated=self.summary.rows.table.dated)


def may_have_seasons(summary: Summary) -> bool:
    options = summary.options
    if summary.rows.table.time is None or options.trend == "power":
        return False
    return options.seasons != ["none"] and (options.seasons != ["auto"] or options.noise == "auto")


def take_out_seasons(summary: Summary, cells: CellReader) -> Seasonless:
    """`cells` are of the summary's rows, without the effects of any features."""
    dated, named = summary.rows.table.dated, set(summary.options.seasons) - {"auto"}
    given = np.sort([read_duration("--season", period, dated=dated) for period in named])

    def in_some(some: Cells) -> tuple[Floats, Ints, Floats, Floats, Floats, Floats]:
        periods, bins, proportional, weights = search(some.table, some.bounds, given, dated)
        weights *= np.repeat(np.where(proportional, 1, some.unit), bins.sum(axis=1))
        newest = _newest(some.table, some.bounds, periods.max(axis=1))
        return (
            periods,
            bins,
            proportional,
            weights,
            newest[:, 0],
            newest[:, 1:] * some.unit[:, None],
        )

    periods, bins, proportional, weights, newest, readings = map(
        np.concatenate, zip(*cells.map(in_some), strict=True)
    )
    seasonal = np.flatnonzero(bins[:, 0])
    seen = None if summary.rows.table.features else readings
    if not len(seasonal):
        return Seasonless(summary, summary, None, seen)
    place = np.zeros(len(bins), np.intp)
    place[seasonal] = 1 + np.arange(len(seasonal))
    series, season = np.nonzero(bins)
    counts = bins[series, season]
    layout = np.tile(_NO_SEASON, (len(seasonal) + 1, MOST_SEASONS, 1))
    origin, width = (summary.sketch.last + newest)[series], periods[series, season] / counts
    first = 1 + np.cumsum(counts) - counts
    layout[place[series], season] = np.column_stack([origin, width, counts, first])
    patterns = Patterns(place, layout, np.append(0, proportional[seasonal]), np.append(0, weights))
    floors = np.where(summary.sketch.lowest_value >= 0, 0, -np.inf)
    return Seasonless(summary, summary.edited(partial(_without, patterns, floors)), patterns, seen)


def _without(patterns: Patterns, floors: Floats, block: Block) -> Block:
    places, bounds = patterns.place[block.segments.labels], block.segments.bounds
    if not places.any():
        return block
    time, value = frozen(block.inputs[0]), block.value.copy()
    season = patterns.layout, patterns.proportional, patterns.pattern
    _remove(time, value, places, bounds, floors[block.segments.labels], *season)
    return replace(block, value=value).where(~np.isnan(value))


@kernel
def _newest(table: Floats, bounds: Ints, periods: Floats) -> Floats:
    """The time of each series' last cell, and the lowest and highest cell in its last cycle."""
    newest = np.full((len(periods), 3), np.nan)
    for series, period in enumerate(periods):
        cells = table[bounds[series] : bounds[series + 1]]
        if len(cells):
            newest[series, 0] = cells[-1, c.TIME]
            first = first_from(cells[:, c.TIME], cells[-1, c.TIME] - 0.999 * period)
            newest[series, 1], newest[series, 2] = extremes(cells[first:, c.MEAN])
    return newest


@leaf
def _effect(
    time: float, layout: Floats, proportional: float, pattern: Floats
) -> tuple[float, float]:
    factor, addend = 1.0, 0.0
    for season in range(len(layout)):
        first, bins = int(layout[season, FIRST]), int(layout[season, BINS])
        if bins > 1:
            position = (time - layout[season, ORIGIN]) / layout[season, WIDTH]
            weight = weight_at(pattern[first : first + bins], position)
            factor *= 1 + proportional * weight
            addend += (1 - proportional) * weight
    return factor, addend


@kernel
def _remove(
    time: Floats,
    value: Floats,
    places: Ints,
    bounds: Ints,
    floors: Floats,
    layout: Floats,
    proportional: Floats,
    pattern: Floats,
) -> None:
    """Leaves NaN where a row says nothing of the level: it is shut, or its floor holds it up."""
    for segment, place in enumerate(places):
        own = layout[place]
        for row in range(bounds[segment], bounds[segment + 1] if place else 0):
            factor, addend = _effect(time[row], own, proportional[place], pattern)
            held_up = addend != 0 and min(value[row], value[row] - addend) <= floors[segment]
            value[row] = np.nan if held_up or factor <= _CLOSED else (value[row] - addend) / factor


@kernel
def _ranges(layout: Floats, proportional: Floats, pattern: Floats) -> Floats:
    """Over the longest period, at the bins of the finest season."""
    ranges = np.empty((len(layout), 6))
    for place in range(len(layout)):
        own, least, most, period = layout[place], np.inf, -np.inf, 0.0
        for season in own:
            period = max(period, season[WIDTH] * season[BINS] if season[BINS] > 1 else 0)
        width = extremes(own[:, WIDTH])[0]
        for step in range(int(period / width) + 1):
            time = own[0, ORIGIN] + step * width
            factor, addend = _effect(time, own, proportional[place], pattern)
            if factor - 1 + addend < least:
                least = factor - 1 + addend
                ranges[place, 0], ranges[place, 1], ranges[place, 2] = factor, addend, time
            if factor - 1 + addend > most:
                most = factor - 1 + addend
                ranges[place, 3], ranges[place, 4], ranges[place, 5] = factor, addend, time
    return ranges
