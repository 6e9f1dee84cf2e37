"""Chooses each series' seasons, and whether they are in proportion to its level or added to it."""

import numpy as np

from growthcast.model.arrays import Bools, Floats, Ints
from growthcast.model.patterns import FLAT_SHARE
from growthcast.training.options import MOST_SEASONS
from growthcast.training.seasons.folding import fold
from growthcast.training.seasons.periods import bins_for, propose
from growthcast.training.summary import cells as c
from growthcast.training.summary.kernels import inner, kernel, leaf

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
    proportional, weights, used = np.zeros(count), np.empty(1024), 0
    for series in range(count):
        cells = table[bounds[series] : bounds[series + 1]]
        chosen, proportional[series] = _seasons_of(
            cells, given, dated, periods[series], bins[series]
        )
        if used + len(chosen) > len(weights):
            weights = np.concatenate((weights, np.empty(len(weights))))
        weights[used : used + len(chosen)] = chosen
        used += len(chosen)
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
def _offset(value: Floats) -> float:
    """What gives zeros a logarithm."""
    smallest, any_zero = 1.0, False
    for each in value:
        smallest, any_zero = min(smallest, each if each > 0 else 1), any_zero or each == 0
    return smallest * any_zero


@inner
def _seasons_of(
    cells: Floats, given: Floats, dated: bool, periods: Floats, bins: Ints
) -> tuple[Floats, bool]:
    """Fills in the periods and bins. The first season settles whether both are proportional."""
    if len(cells) < _FEWEST_CELLS:
        return np.zeros(0), False
    time, value, least = (
        cells[:, c.TIME] - cells[-1, c.TIME],
        cells[:, c.MEAN].copy(),
        cells[:, c.LEAST],
    )
    signed = least.min() < 0
    offset, zero = _offset(value), (cells[:, c.MOST] == 0) & (not signed)
    height = value.copy() if signed else np.log(value + offset)
    periods[0], bins[0] = _clearest(time, height, zero, given, dated, 0.0)
    if not bins[0]:
        return np.zeros(0), False

    rest, nowhere, since = value.copy(), np.zeros(len(time), np.bool_), 0
    weights = _take_out(time, rest, nowhere, periods[0], bins[0], np.nan)
    proportional = False
    if not signed:
        if offset:
            height, offset = _when_open(time, value, zero, periods[0], bins[0])
        shares = _take_out(time, height, zero, periods[0], bins[0], offset)
        # A series that began at zero must show clearly that its season is added all the same.
        since = _positive_since(least, value, rest)
        proportional = since > len(value) // 2 or _roughness_ratio(
            time[since:], value[since:], rest[since:], shares, periods[0]
        ) > (0.2 if since else 0.95)
        if proportional:
            weights, rest = shares, height
    if not proportional:
        offset, zero = np.nan, nowhere
    period, count = _clearest(time, rest, zero, given, dated, periods[0])
    if count:
        more = _take_out(time, rest, zero, period, count, offset)
        if signed or proportional or _positive_since(least, value, rest) <= 2 * since:
            periods[1], bins[1], weights = period, count, np.concatenate((weights, more))
    return weights, proportional


@inner
def _when_open(
    time: Floats, value: Floats, zero: Bools, period: float, bins: int
) -> tuple[Floats, float]:
    """Heights and their offset, given that phases which are always zero need no logarithm."""
    smallest, first = _offset(value), bins_for(time, period)[1]
    height = np.log(value + smallest)
    closed = fold(time[first:], height[first:], zero[first:], period / bins, bins, 0, np.nan)[
        2
    ].astype(np.float64)
    offset = 0.0
    for cell in range(len(time)):
        if value[cell] == 0 and weight_at(closed, time[cell] * bins / period) == 0:
            offset = smallest
    for cell in range(len(time)):
        height[cell] = np.log(max(value[cell] + offset, smallest))
    return height, offset


@inner
def _clearest(
    time: Floats, height: Floats, zero: Bools, given: Floats, dated: bool, taken: float
) -> tuple[float, int]:
    """The period with the most evidence, and its bins, or zeros. One may be `taken` already."""
    tried, needed = given, np.full(len(given), -1e300)
    if not len(given):
        tried, needed = propose(time, height, dated)
    odds, variance = np.full(len(tried), -np.inf), np.zeros(len(tried))
    for place, period in enumerate(tried):
        # A second season that is on no calendar needs more cycles, as most that seem so are not.
        cycles = 6 if taken and needed[place] > _PLAIN_ODDS else 1.75
        if cycles * period > -time[0] or (taken and _divides(period, taken)):
            continue
        bins, first = bins_for(time, period)
        repeats = round(period / taken) if taken and _divides(taken, period) else 0
        if bins >= 2:
            # Over two cycles, a smooth bend can look a little like a pattern.
            least = needed[place] + 2 * (2.5 * period > -time[0])
            gain, pattern, closed = fold(
                time[first:], height[first:], zero[first:], period / bins, bins, repeats, least
            )
            if gain > least:
                odds[place] = gain - max(needed[place], 0)
                variance[place] = pattern.var() + closed.mean()
    if not len(odds) or odds.max() == -np.inf:
        return 0.0, 0
    best = strongest = int(np.argmax(odds))
    for place, period in enumerate(tried):
        own = len(given) > 0 or variance[place] >= _OWN_SHARE * variance[strongest]
        if (
            odds[place] > -np.inf
            and own
            and period < tried[best]
            and _divides(period, tried[strongest])
        ):
            best = place
    return tried[best], bins_for(time, tried[best])[0]


@leaf
def _positive_since(least: Floats, value: Floats, rest: Floats) -> int:
    """The cell from which every row is above zero, both with an added season and without it."""
    since = 0
    for cell in range(len(value)):
        since = cell + 1 if least[cell] <= max(value[cell] - rest[cell], 0) else since
    return since


@inner
def _divides(short: float, long: float) -> bool:
    times = long / short
    return bool(round(times) >= 1 and abs(times - round(times)) < 0.02 * times**0.5)


@inner
def _take_out(
    time: Floats, height: Floats, zero: Bools, period: float, bins: int, offset: float
) -> Floats:
    """Subtracts one season from `height`, and gives its weights. With an `offset`, the height is
    `log(value + offset)`, and the weights are shares of the level."""
    first = bins_for(time, period)[1]
    _, pattern, closed = fold(
        time[first:], height[first:], zero[first:], period / bins, bins, 0, np.nan
    )
    shut, total, recent = closed.astype(np.float64), 0.0, 0
    any_shut, first_open = closed.any(), height[np.argmin(zero)]
    for cell in range(len(time)):
        position = time[cell] * bins / period
        height[cell] -= weight_at(pattern, position)
        if any_shut and weight_at(shut, position) > 0.5:
            height[cell], zero[cell] = height[cell - 1] if cell else first_open, False
        elif time[cell] > -2 * period:
            total, recent = total + height[cell], recent + 1
    if np.isnan(offset):
        return pattern
    padded = np.exp(total / max(recent, 1))
    stretch = padded / max(padded - offset, padded / 4)
    for phase in range(bins):
        share = max(np.expm1(pattern[phase]) * stretch, _LEAST_FACTOR * (offset > 0) - 1)
        pattern[phase] = -1.0 if closed[phase] else share
    return pattern


@inner
def _roughness_ratio(
    time: Floats, value: Floats, rest: Floats, shares: Floats, period: float
) -> float:
    """Of `rest`, which subtracts the season, to what dividing by the season leaves.

    Roughness is taken from cell to cell and across a third of a period, for sharp and smooth ones.
    """
    factor = np.empty(len(time))
    for cell in range(len(time)):
        factor[cell] = 1 + weight_at(shares, time[cell] * len(shares) / period)
    ratio = 1.0
    for lag in (1, len(shares) // 3 + 1):
        by_sum, by_share = 1e-300, 1e-300
        for cell in range(lag, len(time) - lag):
            before, after, level = cell - lag, cell + lag, value[cell] / factor[cell]
            bend = value[before] / factor[before] - 2 * level + value[after] / factor[after]
            usual = (factor[before] + 2 * factor[cell] + factor[after]) / 4
            by_sum += abs(rest[before] - 2 * rest[cell] + rest[after]) / level
            by_share += abs(bend) * usual / level
        ratio *= by_sum / by_share
    return ratio
