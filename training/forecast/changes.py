"""Jumps, which stand out from one cell to the next, and turns, which show only over many."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.forecast.courses import HEIGHT, TIME, WEIGHT, backwards
from growthcast.training.forecast.filters import STRAIGHT, Filtered, run_filters
from growthcast.training.summary.kernels import inner, leaf

_FEWEST_CELLS, _BLOCK, _SIDE = 8, 48, 4
_JUMP = 7.0
"""In mean absolute errors: over five standard deviations of normal noise."""
_ROUNDING = 1e-9


class Jumps(NamedTuple):
    steady: Floats
    """The course without them, ending where it ends."""
    steps: Floats
    """[cells]: the size of each jump that lasts, and otherwise 0."""
    spikes: Floats
    """The same for those that go back, both out and home."""
    roughness: float
    """The usual size of a change from one cell to the next, apart from the trend."""


@inner
def find_jumps(course: Floats) -> Jumps:
    cells = course.shape[1]
    steps, spikes, steady = np.zeros(cells), np.zeros(cells), course.copy()
    if cells < _FEWEST_CELLS:
        return Jumps(steady, steps, spikes, 0.0)
    roughness = _mark_jumps(course[TIME], course[HEIGHT], steps)
    for cell in range(1, cells):
        if steps[cell]:
            steps[cell] = _jump_size(course[TIME], course[HEIGHT], steps, cell)
    for cell in range(1, cells):
        away = steps[cell]
        for later in range(cell + 1, min(cell + 4 + cells // 50, cells) if away else 0):
            away += steps[later]
            if abs(away) < 0.35 * abs(steps[cell]):
                steps[later] -= away
                for each in range(cell, later + 1):
                    spikes[each], steps[each] = steps[each], 0
                break
    since = 0.0
    for cell in range(cells - 1, 0, -1):
        since += steps[cell] + spikes[cell]
        steady[HEIGHT, cell - 1] += since
    return Jumps(steady, steps, spikes, roughness)


@inner
def _mark_jumps(time: Floats, height: Floats, marks: Floats) -> float:
    """Marks each change that neither the slopes beside it nor the noise nearby can explain."""
    cells = len(time)
    slopes, errors, explained = np.zeros(cells), np.zeros(cells), np.zeros(cells)
    for cell in range(1, cells):
        slopes[cell] = (height[cell] - height[cell - 1]) / (time[cell] - time[cell - 1])
    for cell in range(1, cells):
        first = min(max(cell - 2, 1), cells - 5)
        a, b = slopes[first + (cell <= first)], slopes[first + 1 + (cell <= first + 1)]
        c, d = slopes[first + 2 + (cell <= first + 2)], slopes[first + 3 + (cell <= first + 3)]
        low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
        gap, slope = time[cell] - time[cell - 1], (low + high) / 2
        errors[cell] = abs(slopes[cell] - slope) * gap
        explained[cell] = max(2 * abs(high - low), 1.5 * abs(slope)) * gap
    usual, blocks = 0.0, max((cells - 1) // _BLOCK, 1)
    for block in range(blocks):
        start, stop = 1 + block * (cells - 1) // blocks, 1 + (block + 1) * (cells - 1) // blocks
        usual, gap = (
            _trimmed_mean(errors[start:stop]),
            (time[stop - 1] - time[start - 1]) / (stop - start),
        )
        for cell in range(start, stop):
            noise = _JUMP * usual * np.sqrt(max((time[cell] - time[cell - 1]) / gap, 1))
            rounding = _ROUNDING * (abs(height[cell]) + abs(height[0]))
            marks[cell] = errors[cell] > max(noise, explained[cell], rounding)
    return usual


@leaf
def _trimmed_mean(sizes: Floats) -> float:
    mean = np.inf
    for _ in range(3):
        total, count = 0.0, 0
        for size in sizes:
            total, count = total + size * (size <= 4 * mean), count + (size <= 4 * mean)
        mean = total / count
    return mean


@leaf
def _jump_size(time: Floats, height: Floats, marks: Floats, cell: int) -> float:
    """From a few cells on each side, allowing for the slope nearby."""
    rise, run = 0.0, 0.0
    for near in range(max(cell - 4 * _SIDE, 1), min(cell + 4 * _SIDE, len(time))):
        if not marks[near]:
            rise, run = rise + height[near] - height[near - 1], run + time[near] - time[near - 1]
    start, stop, side = cell - 1, cell + 1, min(_SIDE, len(time) // 16 + 1)
    while start > max(cell - side, 0) and not marks[start]:
        start -= 1
    while stop < min(cell + side, len(time)) and not marks[stop]:
        stop += 1
    expected = (time[cell:stop].mean() - time[start:cell].mean()) * (rise / run if run else 0)
    return float(height[cell:stop].mean() - height[start:cell].mean() - expected)


@leaf
def unconfirmed(course: Floats, steps: Floats) -> int:
    """How many last cells follow a jump that is too new, and too unlike the others, to trust."""
    cells = len(steps)
    few = 1 + (cells >= 30) + (cells >= 200)
    earlier = 0.0
    for cell in range(cells - few):
        earlier = max(earlier, abs(steps[cell]))
    for cell in range(cells - few, cells):
        if abs(steps[cell]) > 2 * earlier and course[WEIGHT, cell:].sum() < few + 1:
            return cells - cell
    return 0


@leaf
def reported_step(steps: Floats) -> int:
    """The latest step's cell, or 0 if steps are this series' habit, as with rounded readings."""
    latest, count, alike = 0, 0, 0
    for cell in range(len(steps) - 1, 0, -1):
        if steps[cell]:
            latest, count = max(latest, cell), count + 1
            alike += abs(steps[cell] / steps[latest] - 1) < 0.3
    return latest if count <= 3 and alike == 1 and latest >= 3 else 0


@leaf
def stuck_since(value: Floats) -> int:
    """The cell since which a series has not moved at all, or 0 if such rests are its habit."""
    longest, start = 1, 0
    for cell in range(1, len(value)):
        if value[cell] != value[cell - 1]:
            longest, start = max(longest, cell - start), cell
    return start if len(value) - start >= _FEWEST_CELLS * longest else 0


@inner
def best_turn(
    course: Floats, given: Floats, forward: Filtered, fits: Floats, least: float
) -> tuple[int, float]:
    """The cell from which a new straight course fits best, and the log likelihood that it gains.

    `fits` is each process's log likelihood below the best, and `least` a negligible variance.
    """
    cells = course.shape[1]
    best, gain = max(cells - 3, 0), -np.inf
    if cells < _FEWEST_CELLS:
        return best, 0.0
    behind = run_filters(backwards(course), given[:, :STRAIGHT].copy()).squares
    for k in range(STRAIGHT):
        place, smallest = 0, np.inf
        for cell in range(3, cells - 2):
            split = forward.squares[cell - 1, k] + behind[cells - 1 - cell, k]
            if split < smallest * (1 - 1e-9) - least:
                place, smallest = cell, split
        ratio = (forward.squares[-1, k] + least) / (smallest + least)
        if place and fits[k] + (cells - 5) / 2 * np.log(ratio) > gain:
            best, gain = place, fits[k] + (cells - 5) / 2 * np.log(ratio)
    return best, gain
