"""Chooses each series' seasons, and whether they are in proportion to its level or added to it."""

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.model.patterns import FLAT_SHARE
from growthcast.training.options import MOST_SEASONS
from growthcast.training.seasons.folding import fold
from growthcast.training.seasons.periods import MOST_BINS, bins_for, propose
from growthcast.training.summary import cells as c
from growthcast.training.summary.kernels import inner, kernel, leaf
from growthcast.training.summary.loops import dot

_FEWEST_CELLS = 8
_OWN_SHARE = 0.2
"""A shorter season with this share of a longer one's variance is no mere harmonic of it."""
_LEAST_FACTOR, _PLAIN_ODDS = 0.02, 3.0


@kernel
def search(
    table: Floats, bounds: Ints, given: Floats, dated: bool
) -> tuple[Floats, Ints, Floats, Floats]:
    """For each series: its periods and their numbers of bins, or zeros, and whether they are
    proportional. Then all their weights, end to end. `given` periods need no evidence."""
    count = len(bounds) - 1
    periods, bins = np.zeros((count, MOST_SEASONS)), np.zeros((count, MOST_SEASONS), np.intp)
    proportional, weights, used = np.zeros(count), np.empty(count * MOST_SEASONS * 2 * MOST_BINS), 0
    for series in range(count):
        cells = table[bounds[series] : bounds[series + 1]]
        if len(cells) >= _FEWEST_CELLS:
            found = periods[series], bins[series], weights[used:]
            proportional[series] = _find_seasons(cells, given, dated, *found)
            used += bins[series].sum()
    return periods, bins, proportional, weights[:used].copy()


@leaf
def weight_at(weights: Floats, position: float) -> float:
    """As the `Seasons` layer looks it up, this many bins from the middle of bin 0."""
    whole = np.floor(position)
    here = int(whole - np.floor(whole / len(weights)) * len(weights))
    along = min(max((position - whole - FLAT_SHARE) / (1 - 2 * FLAT_SHARE), 0), 1)
    after = weights[here + 1 if here + 1 < len(weights) else 0]
    return float(weights[here] + along * (after - weights[here]))


@leaf
def _read(cells: Floats, rows: Floats, zero: Bools) -> tuple[bool, float]:
    """Fills in times, values and heights. Gives whether the series is signed, and the offset that
    gives its zeros a logarithm."""
    least, smallest, any_zero = np.inf, 1.0, False
    for cell in range(len(cells)):
        value = rows[1, cell] = cells[cell, c.MEAN]
        rows[0, cell], least = (
            cells[cell, c.TIME] - cells[-1, c.TIME],
            min(least, cells[cell, c.LEAST]),
        )
        smallest, any_zero = min(smallest, value if value > 0 else 1), any_zero | (value == 0)
    signed, offset = least < 0, smallest * any_zero
    for cell in range(len(cells)):
        zero[cell] = cells[cell, c.MOST] == 0 and not signed
        if signed:
            rows[2, cell] = rows[1, cell]
        elif offset or cells[cell, c.SCATTER]:
            rows[2, cell] = np.log(rows[1, cell] + offset)
        else:
            rows[2, cell] = cells[cell, c.LOG_MEAN]
    return signed, offset


@inner
def _find_seasons(
    cells: Floats, given: Floats, dated: bool, periods: Floats, bins: Ints, weights: Floats
) -> bool:
    """Fills in the last three. The first season settles whether both are proportional."""
    rows, zero = np.empty((3, len(cells))), np.empty(len(cells), np.bool_)
    signed, offset = _read(cells, rows, zero)
    time, value, height = rows[0], rows[1], rows[2]
    period, count, pattern, closed = _clearest(time, height, zero, given, dated, 0.0)
    if not count:
        return False
    periods[0], bins[0] = period, count

    rest, nowhere, since = value.copy(), np.zeros(len(time), np.bool_), 0
    added, proportional = pattern, False
    if not signed:
        added = _folded(time, value, nowhere, period, count)
    _take_out(time, rest, nowhere, period, added, closed[:0], np.nan)
    if not signed:
        if offset:
            offset = _when_open(time, value, height, closed, period, offset)
            pattern = _folded(time, height, zero, period, count)
        _take_out(time, height, zero, period, pattern, closed, offset)
        # A series that began at zero must show clearly that its season is added all the same.
        since = _positive_since(cells, rest)
        proportional = since > len(value) // 2 or _roughness_ratio(
            time[since:], value[since:], rest[since:], pattern, period
        ) > (0.2 if since else 0.95)
    if proportional:
        rest = height
    else:
        pattern, offset, zero = added, np.nan, nowhere
    _copy(pattern, weights)

    period, count, pattern, closed = _clearest(time, rest, zero, given, dated, period)
    if count:
        _take_out(time, rest, zero, period, pattern, closed, offset)
        if signed or proportional or _positive_since(cells, rest) <= 2 * since:
            periods[1], bins[1] = period, count
            _copy(pattern, weights[bins[0] :])
    return proportional


@leaf
def _copy(pattern: Floats, weights: Floats) -> None:
    for phase in range(len(pattern)):
        weights[phase] = pattern[phase]


@inner
def _folded(time: Floats, height: Floats, zero: Bools, period: float, bins: int) -> Floats:
    first = bins_for(time, period)[1]
    return fold(time[first:], height[first:], zero[first:], period / bins, bins, 0, np.nan)[1]


@leaf
def _when_open(
    time: Floats, value: Floats, height: Floats, closed: Floats, period: float, smallest: float
) -> float:
    """Redoes the heights and gives their offset: phases that are always zero need no logarithm."""
    offset = 0.0
    for cell in range(len(time)):
        if value[cell] == 0 and weight_at(closed, time[cell] * len(closed) / period) == 0:
            offset = smallest
    for cell in range(len(time)):
        height[cell] = np.log(max(value[cell] + offset, smallest))
    return offset


@inner
def _clearest(
    time: Floats, height: Floats, zero: Bools, given: Floats, dated: bool, taken: float
) -> tuple[float, int, Floats, Floats]:
    """The period with the most evidence and its bins, or zeros; and its pattern and closed bins.
    One period may be `taken` already."""
    tried, needed = (given, given) if len(given) else propose(time, height, dated)
    passed, strongest = [(0.0, -np.inf, 0.0, given, given)], 0
    for place, period in enumerate(tried):
        least = -1e300 if len(given) else needed[place]
        # A second season that is on no calendar needs more cycles, as most that seem so are not.
        cycles = 6 if taken and least > _PLAIN_ODDS else 1.75
        if cycles * period > -time[0] or (taken and _divides(period, taken)):
            continue
        bins, first = bins_for(time, period)
        repeats = round(period / taken) if taken and _divides(taken, period) else 0
        if bins >= 2:
            # Over two cycles, a smooth bend can look a little like a pattern.
            enough = least + 2 * (2.5 * period > -time[0])
            gain, pattern, closed = fold(
                time[first:], height[first:], zero[first:], period / bins, bins, repeats, enough
            )
            if gain > enough:
                odds = gain - max(least, 0)
                variance = float(dot(pattern, pattern) / bins + closed.mean())
                strongest = len(passed) if odds > passed[strongest][1] else strongest
                passed.append((period, odds, variance, pattern, closed))
    longer, _, most, pattern, closed = passed[strongest]
    chosen = longer
    for period, _, variance, own_pattern, own_closed in passed:
        own = len(given) > 0 or variance >= _OWN_SHARE * most
        if own and 0 < period < chosen and _divides(period, longer):
            chosen, pattern, closed = period, own_pattern, own_closed
    return chosen, len(pattern) if chosen else 0, pattern, closed


@leaf
def _positive_since(cells: Floats, rest: Floats) -> int:
    """The cell from which every row is above zero, both with an added season and without it."""
    since = 0
    for cell in range(len(cells)):
        if cells[cell, c.LEAST] <= max(cells[cell, c.MEAN] - rest[cell], 0):
            since = cell + 1
    return since


@leaf
def _divides(short: float, long: float) -> bool:
    times = long / short
    return bool(round(times) >= 1 and abs(times - round(times)) < 0.02 * times**0.5)


@leaf
def _take_out(
    time: Floats,
    height: Floats,
    zero: Bools,
    period: float,
    pattern: Floats,
    closed: Floats,
    offset: float,
) -> None:
    """Subtracts one season from `height`. With an `offset`, the height is `log(value + offset)`,
    and the pattern becomes shares of the level."""
    total, recent, any_closed, first_open = 0.0, 0, closed.sum() > 0, 0
    while first_open < len(zero) - 1 and zero[first_open]:
        first_open += 1
    before = height[first_open]
    for cell in range(len(time)):
        position = time[cell] * len(pattern) / period
        height[cell] -= weight_at(pattern, position)
        if any_closed and weight_at(closed, position) > 0.5:
            height[cell], zero[cell] = height[cell - 1] if cell else before, False
        elif time[cell] > -2 * period:
            total, recent = total + height[cell], recent + 1
    padded = np.exp(total / max(recent, 1))
    stretch = padded / max(padded - offset, padded / 4)
    for phase in range(0 if np.isnan(offset) else len(pattern)):
        share = max(np.expm1(pattern[phase]) * stretch, _LEAST_FACTOR * (offset > 0) - 1)
        pattern[phase] = -1.0 if closed[phase] else share


@inner
def _roughness_ratio(
    time: Floats, value: Floats, rest: Floats, shares: Floats, period: float
) -> float:
    """Of `rest`, which subtracts the season, to what dividing by the season leaves.

    Roughness is taken from cell to cell and across a third of a period, for sharp and smooth ones.
    """
    factor = np.empty(len(time))
    for place in range(len(time)):
        factor[place] = 1 + weight_at(shares, time[place] * len(shares) / period)
    ratio = 1.0
    for lag in (1, len(shares) // 3 + 1):
        by_sum, by_share = 1e-300, 1e-300
        for before in range(len(time) - 2 * lag):
            cell, after = np.uintp(before + lag), np.uintp(before + 2 * lag)
            level = value[cell] / factor[cell]
            bend = value[before] / factor[before] - 2 * level + value[after] / factor[after]
            usual = (factor[before] + 2 * factor[cell] + factor[after]) / 4
            by_sum += abs(rest[before] - 2 * rest[cell] + rest[after]) / level
            by_share += abs(bend) * usual / level
        ratio *= by_sum / by_share
    return ratio
