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
# The rows of `processes`. All but the last two are per step.
NOISE, WANDER, BEND, FADE, SLOPED, COUNTS = range(6)
# The rows of `Filtered.state`.
LEVEL, SLOPE, LEVEL_LEVEL, LEVEL_SLOPE, SLOPE_SLOPE = range(5)
_SURPRISE, _SQUARES, _PRODUCT, _LOG_DETERMINANT, _VARIANCE, _GIVEN, _WORK = 5, 6, 7, 8, 9, 10, 16


class Filtered(NamedTuple):
    """The last axis is the process, padded to `PROCESSES`.

    Variances are relative to one that is not yet known.
    """

    state: Floats
    """At the last cell."""
    surprises: Floats
    """The last cell's error over its relative deviation."""
    squares: Floats
    """[cells, processes]: the running sum of the surprises' squares. The first two cells only set
    the start."""
    log_determinant: Floats


@inner
def processes(steps: float) -> Floats:
    """[6, processes], for a series that spans this many steps."""
    made, scale = np.empty((6, PROCESSES)), np.log(steps + 4)
    for process in range(PROCESSES):
        noise, wanders, bends, fades, sloped, counts = _GRID[process]
        wander, per_bend = np.exp(-2 * wanders * scale), np.exp(-2 * bends * scale)
        made[NOISE, process], made[WANDER, process] = noise, wander
        made[BEND, process] = 3 * per_bend * max(wander, noise * min(per_bend, 1))
        made[FADE, process] = np.exp(-fades * scale)
        made[SLOPED, process], made[COUNTS, process] = sloped, counts
    return made


@leaf
def moved(
    gap: float, wander: float, bend: float, fade: float, p_ll: float, p_ls: float, p_ss: float
) -> tuple[float, float, float, float, float]:
    """Over a gap: the rise for each unit of slope, the share of the slope that is left, and the
    new covariances. `wander` is for the whole gap, and the fading exponential is approximated."""
    faded = gap * fade
    left = 1 / (1 + faded + faded * faded / 2)
    reach = gap * (1 + faded / 2) * left
    bent = bend * reach * reach
    return (
        reach,
        left,
        p_ll
        + reach * (2 * p_ls + reach * p_ss)
        + wander
        + bent * gap * (8 + 3 * faded) / (24 + 3 * faded),
        left * (p_ls + reach * p_ss) + bent / 2,
        left * left * p_ss + bend * reach * (1 + left) / 2,
    )


@leaf
def corrected(
    error: float, own: float, slope: float, p_ll: float, p_ls: float, p_ss: float
) -> tuple[float, float, float, float, float]:
    """After a reading with this error and variance: what is left of the error, the slope, and
    the new covariances."""
    precision = 1 / (p_ll + own)
    left = own * precision
    pull = p_ls * precision
    return left * error, slope + pull * error, p_ll * left, p_ls * left, p_ss - p_ls * pull


@inner
def run_filters(course: Floats, given: Floats) -> Filtered:
    """Filters a course of two or more cells under each of the `given` processes."""
    cells = course.shape[1]
    squares, work = np.zeros((cells, PROCESSES)), np.zeros(_WORK * PROCESSES)
    # In one array with lanes of a fixed number, the inner loop compiles to vector instructions.
    for row in range(len(given)):
        for k in range(PROCESSES):
            work[(_GIVEN + row) * PROCESSES + k] = given[row, min(k, given.shape[1] - 1)]
    lanes = work.reshape(_WORK, PROCESSES)
    _start(course, lanes[_GIVEN:], lanes)
    for cell in range(2, cells):
        gap, seen = course[TIME, cell] - course[TIME, cell - 1], course[HEIGHT, cell]
        weight, earlier = course[WEIGHT, cell], course[WEIGHT, cell - 1]
        # The means of wide cells are nearer to each other than their middles are.
        walked = gap - _inner(min(weight, gap)) - _inner(min(earlier, gap))
        _step(work, gap, walked, seen, 1 / weight, (course[COUNTING, cell] - 1) / weight)
        for k in range(PROCESSES):
            squares[cell, k] = work[_SQUARES * PROCESSES + k]
        for k in range(PROCESSES if cell % 8 == 0 else 0):
            if not 1e-100 < lanes[_PRODUCT, k] < 1e100:
                lanes[_LOG_DETERMINANT, k] += np.log(lanes[_PRODUCT, k])
                lanes[_PRODUCT, k] = 1
    for k in range(given.shape[1] if cells > 2 else 0):
        lanes[_LOG_DETERMINANT, k] += np.log(lanes[_PRODUCT, k])
        lanes[_SURPRISE, k] /= np.sqrt(lanes[_VARIANCE, k])
    return Filtered(lanes[:5], lanes[_SURPRISE], squares, lanes[_LOG_DETERMINANT])


@leaf
def _step(work: Floats, gap: float, walked: float, seen: float, plain: float, extra: float) -> None:
    """Takes in one cell. Its variance is `plain`, and `extra` more for counts."""
    n = PROCESSES
    for k in range(n):
        given = _GIVEN * n + k
        reach, left, ll, ls, ss = moved(
            gap,
            work[given + WANDER * n] * walked,
            work[given + BEND * n],
            work[given + FADE * n],
            work[LEVEL_LEVEL * n + k],
            work[LEVEL_SLOPE * n + k],
            work[SLOPE_SLOPE * n + k],
        )
        own, slope = (
            work[given + NOISE * n] * (plain + work[given + COUNTS * n] * extra),
            work[SLOPE * n + k],
        )
        variance, error = ll + own, seen - work[LEVEL * n + k] - reach * slope
        residual, slope, ll, ls, ss = corrected(error, own, left * slope, ll, ls, ss)
        work[LEVEL * n + k], work[SLOPE * n + k] = seen - residual, slope
        work[LEVEL_LEVEL * n + k], work[LEVEL_SLOPE * n + k] = ll, ls
        work[SLOPE_SLOPE * n + k] = ss
        work[_SURPRISE * n + k], work[_VARIANCE * n + k] = error, variance
        work[_SQUARES * n + k] += error * error * (1 / variance)
        work[_PRODUCT * n + k] *= variance


@leaf
def _start(course: Floats, given: Floats, state: Floats) -> None:
    """With no prior, the first two cells give the level and the slope."""
    gap, rise = course[TIME, 1] - course[TIME, 0], course[HEIGHT, 1] - course[HEIGHT, 0]
    for k in range(given.shape[1]):
        before = noise_of(course, 0, given[NOISE, k], given[COUNTS, k]) + given[WANDER, k] * gap
        own = noise_of(course, 1, given[NOISE, k], given[COUNTS, k])
        state[_PRODUCT, k], state[LEVEL, k], state[LEVEL_LEVEL, k] = 1, course[HEIGHT, 1], own
        if given[SLOPED, k]:
            state[SLOPE, k], state[LEVEL_SLOPE, k] = rise / gap, own / gap
            state[SLOPE_SLOPE, k] = (before + own) / gap**2 + given[BEND, k] * gap / 3
        else:
            state[LEVEL, k] -= rise * own / (before + own)
            state[LEVEL_LEVEL, k] *= before / (before + own)


@leaf
def noise_of(course: Floats, cell: int, noise: float, counts: float) -> float:
    return float(noise * (course[COUNTING, cell] if counts else 1) / course[WEIGHT, cell])


@leaf
def _inner(width: float) -> float:
    return (width - 1 / width) / 6 if width > 1 else 0.0
