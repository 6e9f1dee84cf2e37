"""Which periods are worth trying for one series, and how finely its cells can show each."""

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.description import SECONDS_PER
from growthcast.training.summary.kernels import inner, leaf
from growthcast.training.summary.loops import dot, first_from

_CALENDAR = np.array([SECONDS_PER[unit] for unit in ("day", "week", "year")])
_ROUND_LENGTHS = np.array([SECONDS_PER[unit] for unit in ("month", "week", "day", "hour")] + [60])
_CUSTOMARY_STEPS = np.array([4, 7, 12, 24, 52])
"""What quarters, days, months, hours and weeks come to, when time is only their number."""
_GRID, MOST_BINS, _ENOUGH_CYCLES = 1024, 366, 4
_CYCLES_TO_FIND = 2.9
# The log odds that a period needs: the more places that we looked, the more.
_CALENDAR_ODDS, _CUSTOMARY_ODDS, _FOUND_ODDS = 1.0, 4.0, 12.0


@inner
def propose(time: Floats, height: Floats, dated: bool) -> tuple[Floats, Floats]:
    """Some periods, and the log odds that each needs."""
    found, count = np.empty((2, 16)), 0
    span, step = -time[0], usual_gap(time, len(time) - 1)
    for period in _CALENDAR[: len(_CALENDAR) * dated]:
        count = _add(found, count, period, _CALENDAR_ODDS, span)
    for coarse in range(1 + (span > 1.5 * _GRID * step)):
        width = span / _GRID if coarse else step
        grid = _resampled(time, height, width)
        # Steps show a sharp pattern. Changes over several steps show a smooth one through noise.
        sharp, smooth = _changes(grid, 1), _changes(grid, max(len(grid) // 64, 3))
        for steps in _CUSTOMARY_STEPS[: 0 if dated or coarse else len(_CUSTOMARY_STEPS)]:
            # Folding costs far more than this first look.
            if _echoes(sharp, steps) or _echoes(smooth, steps):
                count = _add(found, count, steps * step, _CUSTOMARY_ODDS, span)
        for lag in (_best_lag(sharp, grid), _best_lag(smooth, grid)):
            if lag and span >= _CYCLES_TO_FIND * lag * width:
                period = _rounded(lag * width, width * lag / len(grid), step, dated)
                count = _add(found, count, period, _FOUND_ODDS, span)
    return found[0][:count], found[1][:count]


@inner
def bins_for(time: Floats, period: float) -> tuple[int, int]:
    """How many bins the period gets, and the first cell that is fine enough for them."""
    first = first_from(time, -_ENOUGH_CYCLES * period)
    gap = usual_gap(time, min(first + 16, len(time) - 1))
    bins = period / gap
    # A whole number of rows to a bin keeps every cycle's bins alike.
    bins = round(bins / max(np.ceil(bins / MOST_BINS - 0.01), 1.0))
    while first > 16 and time[first] - time[first - 16] < 32 * period / max(bins, 1):
        first -= 16
    return bins, first if first > 16 else 0


@inner
def usual_gap(time: Floats, end: int) -> float:
    """The gap that three in four of those before a cell are within. Even rows give their mean."""
    gaps = np.empty(min(end, 16))
    for place in range(len(gaps)):
        gap = time[end - place] - time[end - place - 1]
        while place and gaps[place - 1] > gap:
            gaps[place], place = gaps[place - 1], place - 1
        gaps[place] = gap
    usual, total, count = gaps[(3 * len(gaps) - 1) // 4], 0.0, 0
    for gap in gaps:
        if abs(gap - usual) < 0.15 * usual:
            total, count = total + gap, count + 1
    return total / count


@leaf
def _add(found: Floats, count: int, period: float, odds: float, span: float) -> int:
    """Passes over a period that keeps in step with an earlier one for the whole span."""
    for earlier in found[0][:count]:
        if abs(span / period - span / earlier) < 0.15:
            return count
    found[0, count], found[1, count] = period, odds
    return count + 1


@leaf
def _rounded(period: float, error: float, step: float, dated: bool) -> float:
    """The round length that a measured period stands for, if it is within `error` of one."""
    for length in _ROUND_LENGTHS[: len(_ROUND_LENGTHS) * dated]:
        whole = max(round(period / length), 1) * length
        if length > 0.9 * step and abs(whole - period) < error:
            return float(whole)
    whole = round(period / step) * step
    return float(whole) if abs(whole - period) < error else period


@inner
def _resampled(time: Floats, height: Floats, width: float) -> Floats:
    grid, cell = np.empty(min(int(0.5 - time[0] / width) + 1, _GRID + 1)), 1
    for place in range(len(grid)):
        at = (place + 1 - len(grid)) * width
        while cell < len(time) - 1 and time[cell] < at:
            cell += 1
        along = min(max((at - time[cell - 1]) / (time[cell] - time[cell - 1]), 0), 1)
        grid[place] = height[cell - 1] + along * (height[cell] - height[cell - 1])
    return grid


@inner
def _changes(grid: Floats, lag: int) -> Floats:
    """Less their mean, with the wild ones cut back."""
    later = grid[min(lag, len(grid) - 1) :]
    changes, size = np.empty(len(later)), 0.0
    for place in range(len(changes)):
        changes[place] = later[place] - grid[place]
    mean = changes.mean()
    for place in range(len(changes)):
        size += abs(changes[place] - mean)
    limit = 5 * size / len(changes)
    for place in range(len(changes)):
        changes[place] = min(max(changes[place] - mean, -limit), limit)
    return changes


@leaf
def _product_at(changes: Floats, lag: int) -> float:
    return dot(changes[lag:], changes) / max(len(changes) - lag, 1)


@leaf
def _echoes(changes: Floats, lag: int) -> bool:
    return bool(_product_at(changes, lag) * np.sqrt(len(changes)) > _product_at(changes, 0))


@leaf
def _best_lag(changes: Floats, room: Floats) -> float:
    """The first of the highest peaks of the autocorrelation, or 0 if none stands out."""
    size = len(changes)
    if size < 3:
        return 0.0
    sums = room[: size // 2 + 2]
    sought = min(size // 3 + 2, len(sums) - 1)
    for lag in range(sought + 1):
        sums[lag] = _product_at(changes, lag)
    best, highest, dipped = 0, sums[0] * min(3.5 / np.sqrt(size), 0.6), False
    for lag in range(1, sought):
        dipped |= sums[lag] < 0
        if dipped and sums[lag] > highest and sums[lag] >= sums[lag + 1]:
            best, highest = lag, sums[lag] * 1.25
    if not best:
        return 0.0
    for lag in range(sought + 1, len(sums)):
        sums[lag] = _product_at(changes, lag)
    # Each later peak pins the period down more finely.
    period, reach = best + 0.0, max(1, best // 8)
    for multiple in range(1, len(sums)):
        middle = int(period * multiple + 0.5)
        if middle >= len(sums) - 2:
            break
        peak = max(middle - reach, 1)
        for lag in range(peak, min(middle + reach + 1, len(sums) - 1)):
            peak = lag if sums[lag] > sums[peak] else peak
        bend = 2 * sums[peak] - sums[peak - 1] - sums[peak + 1]
        shift = (sums[peak + 1] - sums[peak - 1]) / (2 * bend) if bend > 0 else 0.0
        period = (peak + min(max(shift, -0.5), 0.5)) / multiple
    return period
