"""A bank of Kalman filters of level and slope, at uneven times, run side by side."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.forecast.courses import COUNTING, HEIGHT, TIME, WEIGHT
from growthcast.training.summary.kernels import inner, leaf

_NEVER = np.inf
# A grid, not a fit. Times are powers of the series' length in steps, so one grid serves any
# length: when wandering outgrows a row's noise, when bending outgrows both, and when a slope fades.
# fmt: off
_GRID = np.array([
    # noise  wanders  bends   fades   slope  counts
    [1,      _NEVER,  _NEVER, _NEVER, 1,     0],  # A straight line.
    [1,      0.55,    _NEVER, _NEVER, 1,     0],  # Walks with drift.
    [1,      0.2,     _NEVER, _NEVER, 1,     0],
    [0.01,   0,       _NEVER, _NEVER, 1,     0],
    [1,      _NEVER,  _NEVER, _NEVER, 1,     1],  # Noise that goes with the level.
    [0.01,   0,       _NEVER, _NEVER, 0,     0],  # Walks without.
    [1,      0.35,    _NEVER, _NEVER, 0,     0],
    [1,      0.7,     _NEVER, _NEVER, 0,     0],
    [1,      0.55,    0.65,   1,      1,     0],  # Slopes that bend.
    [0.1,    0,       0.65,   1,      1,     0],
    [0.05,   0,       0.2,    0.5,    1,     0],
    [0.2,    0,       -0.2,   1,      1,     0],
    [1,      _NEVER,  0.3,    0.8,    1,     0],
    [0.5,    0,       0.35,   _NEVER, 1,     0],
    [1,      _NEVER,  0.6,    _NEVER, 1,     0],
    [1,      0.3,     0.5,    1,      1,     1],
])
# fmt: on
PROCESSES, STRAIGHT, UNBENT = len(_GRID), 5, 7
"""How many there are, and how many of the first have a constant slope, or else none."""
LINE, WALK = 0, 3
HAS_SLOPE = _GRID[:, 4] > 0
type Process = tuple[float, float, float, float, float, float]
# Its parts, which are also the rows of `processes`. All but the last two are per step.
NOISE, WANDER, BEND, FADE, SLOPED, COUNTS = range(6)
# The rows of `Filtered.state`.
LEVEL, SLOPE, LEVEL_LEVEL, LEVEL_SLOPE, SLOPE_SLOPE, SURPRISE, LOG_DETERMINANT = range(7)
_SQUARES, _PRODUCT, _VARIANCE, _ROWS = 7, 8, 9, 10
type Motion = tuple[float, float, float, float, float]
"""Over a gap: the rise for each unit of slope, the share of the slope that is left, and what
bending adds to the three covariances."""


class Filtered(NamedTuple):
    """The first axis is the course, and the last the process, padded to `PROCESSES`.

    Variances are relative to one that is not yet known.
    """

    state: Floats
    """At the last cell. SURPRISE is its error over its relative deviation."""
    squares: Floats
    """The running sum of the surprises' squares, at each cell. The first two only set the start."""


@inner
def processes(steps: float) -> Floats:
    """[6, processes], for a series that spans this many steps."""
    made = np.empty((6, PROCESSES))
    for k in range(PROCESSES):
        for row, number in enumerate(process(k, steps)):
            made[row, k] = number
    return made


@leaf
def process(k: int, steps: float) -> Process:
    (noise, wanders, bends, fades, sloped, counts), scale = _GRID[k], np.log(steps + 4)
    wander, per_bend = np.exp(-2 * wanders * scale), np.exp(-2 * bends * scale)
    bend = 3 * per_bend * max(wander, noise * min(per_bend, 1))
    return noise, wander, bend, np.exp(-fades * scale), sloped, counts


@leaf
def motion(gap: float, bend: float, fade: float) -> Motion:
    """The fading exponential is approximated."""
    faded = gap * fade
    left = 1 / (1 + faded + faded * faded / 2)
    reach = gap * (1 + faded / 2) * left
    bent = bend * reach * reach
    on_level = bent * gap * (8 + 3 * faded) / (24 + 3 * faded)
    return reach, left, on_level, bent / 2, bend * reach * (1 + left) / 2


@leaf
def moved(by: Motion, wander: float, ll: float, ls: float, ss: float) -> tuple[float, float, float]:
    """The covariances after a gap. `wander` is for the whole of it."""
    reach, left, more_ll, more_ls, more_ss = by
    return (
        ll + reach * (2 * ls + reach * ss) + wander + more_ll,
        left * (ls + reach * ss) + more_ls,
        left * left * ss + more_ss,
    )


@leaf
def corrected(
    error: float, own: float, slope: float, ll: float, ls: float, ss: float
) -> tuple[float, float, float, float, float, float]:
    """After a reading with this error and variance: what is left of the error, the slope, the
    new covariances, and the squared surprise."""
    precision = 1 / (ll + own)
    left, pull, square = own * precision, ls * precision, error * error * precision
    return left * error, slope + pull * error, ll * left, ls * left, ss - ls * pull, square


@inner
def run_filters(courses: Floats, given: Floats, used: int) -> Filtered:
    """Filters [courses, 4, cells], at two or more shared times, by the first `used` processes."""
    count, _, cells = courses.shape
    run = Filtered(np.zeros((count, _ROWS, PROCESSES)), np.empty((count, cells, PROCESSES)))
    # With rows of a fixed length end to end, loops over the processes become vector instructions.
    lanes = run.state.reshape(count, _ROWS * PROCESSES)
    _run(courses, given.reshape(6 * PROCESSES), used, run, lanes, np.empty(5 * PROCESSES))
    return run


@leaf
def _run(
    courses: Floats, given: Floats, used: int, run: Filtered, lanes: Floats, motions: Floats
) -> None:
    """Each step waits for the one before, so the courses take turns."""
    (count, _, cells), (state, squares), n, gap = courses.shape, run, PROCESSES, np.nan
    for each in range(count):
        _start(courses[each], given, used, state[each])
        squares[each, :2] = 0
    for cell in range(2, cells):
        if gap != courses[0, TIME, cell] - courses[0, TIME, cell - 1]:
            gap = courses[0, TIME, cell] - courses[0, TIME, cell - 1]
            for k in range(n):
                by = motion(gap, given[BEND * n + k], given[FADE * n + k])
                motions[k], motions[n + k], motions[2 * n + k] = by[:3]
                motions[3 * n + k], motions[4 * n + k] = by[3:]
        for each in range(count):
            weight, earlier = courses[each, WEIGHT, cell], courses[each, WEIGHT, cell - 1]
            # The means of wide cells are nearer to each other than their middles are.
            walked = gap - _inner(min(weight, gap)) - _inner(min(earlier, gap))
            reading = courses[each, HEIGHT, cell], courses[each, COUNTING, cell], 1 / weight, walked
            _step(lanes[each], given, motions, reading, squares[each, cell])
            if cell % 8 == 0:
                _take_logarithms(state[each], used, 1e100)
    for each in range(count if cells > 2 else 0):
        _take_logarithms(state[each], used, 1.0)
        for k in range(used):
            state[each, SURPRISE, k] /= np.sqrt(state[each, _VARIANCE, k])


@leaf
def _take_logarithms(state: Floats, used: int, leeway: float) -> None:
    """Of the running products of variances that are further from 1 than by this factor."""
    for k in range(used):
        if not 1 / leeway <= state[_PRODUCT, k] <= leeway:
            state[LOG_DETERMINANT, k] += np.log(state[_PRODUCT, k])
            state[_PRODUCT, k] = 1


@leaf
def _step(
    state: Floats, given: Floats, motions: Floats, reading: tuple[float, ...], squares: Floats
) -> None:
    (seen, counting, per_weight, walked), n = reading, PROCESSES
    for k in range(n):
        by = motions[k], motions[n + k], motions[2 * n + k], motions[3 * n + k], motions[4 * n + k]
        slope, ll = state[SLOPE * n + k], state[LEVEL_LEVEL * n + k]
        ls, ss = state[LEVEL_SLOPE * n + k], state[SLOPE_SLOPE * n + k]
        ll, ls, ss = moved(by, given[WANDER * n + k] * walked, ll, ls, ss)
        own = given[NOISE * n + k] * (1 + given[COUNTS * n + k] * (counting - 1)) * per_weight
        variance, error = ll + own, seen - state[LEVEL * n + k] - by[0] * slope
        residual, slope, ll, ls, ss, square = corrected(error, own, by[1] * slope, ll, ls, ss)
        state[LEVEL * n + k], state[SLOPE * n + k] = seen - residual, slope
        state[LEVEL_LEVEL * n + k], state[LEVEL_SLOPE * n + k] = ll, ls
        state[SLOPE_SLOPE * n + k] = ss
        state[SURPRISE * n + k], state[_VARIANCE * n + k] = error, variance
        state[_SQUARES * n + k] = squares[k] = state[_SQUARES * n + k] + square
        state[_PRODUCT * n + k] *= variance


@leaf
def _start(course: Floats, given: Floats, used: int, state: Floats) -> None:
    """With no prior, the first two cells give the level and the slope."""
    gap, rise = course[TIME, 1] - course[TIME, 0], course[HEIGHT, 1] - course[HEIGHT, 0]
    for k in range(used):
        noise, wander, bend, _, sloped, counts = given[k::PROCESSES]
        own = noise_of(course, 1, noise, counts)
        before = noise_of(course, 0, noise, counts) + wander * gap
        state[_PRODUCT, k], state[LEVEL, k], state[LEVEL_LEVEL, k] = 1, course[HEIGHT, 1], own
        if sloped:
            state[SLOPE, k], state[LEVEL_SLOPE, k] = rise / gap, own / gap
            state[SLOPE_SLOPE, k] = (before + own) / gap**2 + bend * gap / 3
        else:
            state[LEVEL, k] -= rise * own / (before + own)
            state[LEVEL_LEVEL, k] *= before / (before + own)


@leaf
def noise_of(course: Floats, cell: int, noise: float, counts: float) -> float:
    return float(noise * (course[COUNTING, cell] if counts else 1) / course[WEIGHT, cell])


@leaf
def _inner(width: float) -> float:
    return (width - 1 / width) / 6 if width > 1 else 0.0
