"""Jumps, which stand out from one cell to the next, and turns, which show only over many."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.forecast.courses import HEIGHT, TIME, WEIGHT, backwards
from growthcast.training.forecast.filters import STRAIGHT, run_filters
from growthcast.training.summary.kernels import inner, leaf
from growthcast.training.summary.loops import nonzero_count

_FEWEST_CELLS, _BLOCK, _SIDE = 8, 48, 4
_JUMP = 7.0
"""In mean absolute errors: over five standard deviations of normal noise."""
_BESIDE = 2.5
"""In mean absolute second differences: about five standard deviations of a row."""
_ROUNDING = 1e-9
_SMOOTH_DEGREE, _CORNER_ODDS = 4, 4.0
"""A quartic has as many numbers as two lines and the time at which they part."""


class Jumps(NamedTuple):
    steady: Floats
    """The course without them, which ends where it ended."""
    steps: Floats
    """[cells]: the size of each jump that lasts, and otherwise 0."""
    spikes: Floats
    """The same for those that go back, both out and home."""
    roughness: float
    """The usual size of a change from one cell to the next, apart from the trend."""


@inner
def take_out_jumps(course: Floats) -> Jumps:
    """Of the course itself, which becomes the steady one."""
    cells = course.shape[1]
    steps, spikes, roughness = np.zeros(cells), np.zeros(cells), 0.0
    if cells >= _FEWEST_CELLS:
        roughness = _mark_jumps(course, steps, np.empty((3, cells + 3)))
        _remove_marked(course, steps, spikes)
    return Jumps(course, steps, spikes, roughness)


@leaf
def _remove_marked(course: Floats, steps: Floats, spikes: Floats) -> None:
    cells, since = len(steps) if nonzero_count(steps) else 0, 0.0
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
    for cell in range(cells - 1, 0, -1):
        since += steps[cell] + spikes[cell]
        course[HEIGHT, cell - 1] += since


@leaf
def _mark_jumps(course: Floats, marks: Floats, work: Floats) -> float:
    """Marks each change that neither the slopes beside it nor the noise nearby can explain."""
    time, height, count = course[TIME], course[HEIGHT], course.shape[1] - 1
    slopes, errors, explained = work[0], work[1], work[2]
    for k in range(count):
        slopes[k + 2] = (height[k + 1] - height[k]) / (time[k + 1] - time[k])
    # Padded so that a change near an end has the four nearest others as its neighbours.
    slopes[0], slopes[1] = slopes[5], slopes[6]
    slopes[count + 2], slopes[count + 3] = slopes[count - 3], slopes[count - 2]
    for k in range(count):
        a, b, c, d = slopes[k], slopes[k + 1], slopes[k + 3], slopes[k + 4]
        low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
        gap, slope = time[k + 1] - time[k], (low + high) / 2
        errors[k] = abs(slopes[k + 2] - slope) * gap
        explained[k] = max(2 * abs(high - low), 1.5 * abs(slope)) * gap
    usual, blocks = 0.0, max(count // _BLOCK, 1)
    for block in range(blocks):
        start, stop = block * count // blocks, (block + 1) * count // blocks
        usual, gap = _trimmed_mean(errors[start:stop]), (time[stop] - time[start]) / (stop - start)
        for k in range(start, stop):
            if errors[k] > _JUMP * usual:
                noise = _JUMP * usual * np.sqrt((time[k + 1] - time[k]) / gap)
                rounding = _ROUNDING * (abs(height[k + 1]) + abs(height[0]))
                marks[k + 1] = errors[k] > max(noise, explained[k], rounding)
    return usual


@leaf
def _trimmed_mean(sizes: Floats) -> float:
    mean, before = float(sizes.mean()), len(sizes)
    for _ in range(2):
        total, count = 0.0, 0
        for k in range(len(sizes)):
            total, count = total + sizes[k] * (sizes[k] <= 4 * mean), count + (sizes[k] <= 4 * mean)
        if count == before:
            break
        mean, before = total / count, count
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
    course: Floats, given: Floats, ahead: Floats, fits: Floats, least: float
) -> tuple[int, float]:
    """The cell from which a new straight course fits best, and the log likelihood that it gains.

    `ahead` is the course's `Filtered.squares`, `fits` each process's log likelihood below the
    best, and `least` a negligible variance.
    """
    cells = course.shape[1]
    best, gain = max(cells - 3, 0), -np.inf
    if cells < _FEWEST_CELLS:
        return best, 0.0
    behind = run_filters(backwards(course), given, STRAIGHT).squares
    for k in range(STRAIGHT):
        place, smallest, to_beat = 0, np.inf, np.inf
        for cell in range(3, cells - 2):
            split = ahead[cell - 1, k] + behind[0, np.uintp(cells - 1 - cell), k]
            if split < to_beat:
                place, smallest, to_beat = cell, split, split * (1 - 1e-9) - least
        odds = fits[k] + (cells - 5) / 2 * np.log((ahead[-1, k] + least) / (smallest + least))
        if place and odds > gain:
            best, gain = place, odds
    return best, gain


@leaf
def dated_step(jumps: Jumps) -> int:
    """The cell of the latest step that is worth a date, or 0."""
    for cell in range(reported_step(jumps.steps), 2, -1):
        if jumps.steps[cell] and _stands_out(jumps, cell):
            return cell
    return 0


@leaf
def _stands_out(jumps: Jumps, cell: int) -> bool:
    """From the changes next to it. A block's roughness understates noise that grows along it."""
    height, total, count = jumps.steady[HEIGHT], 0.0, 0
    for other in range(max(cell - 2 * _SIDE, 2), min(cell + 2 * _SIDE, len(height))):
        total += abs(height[other] - 2 * height[other - 1] + height[other - 2])
        count += 1
    return bool(abs(jumps.steps[cell]) * count > _BESIDE * total)


@inner
def is_corner(course: Floats, turn: int) -> bool:
    """Whether two straight lines that part at `turn` fit clearly better than one smooth curve."""
    straight = _misfit(course, 0, turn, 1) + _misfit(course, turn, course.shape[1], 1)
    smooth = _misfit(course, 0, course.shape[1], _SMOOTH_DEGREE)
    return bool(smooth > straight * np.exp(2 * _CORNER_ODDS / course.shape[1]))


@inner
def _misfit(course: Floats, start: int, stop: int, degree: int) -> float:
    """The weighted squares that a polynomial leaves, taken out one orthogonal term at a time."""
    time, weight = course[TIME, start:stop], course[WEIGHT, start:stop]
    left, term = course[HEIGHT, start:stop].copy(), np.empty((2, stop - start))
    term[0], term[1], size_before, squares = 1, 0, 1.0, 0.0
    for _ in range(degree + 1):
        size, middle, along, squares = 0.0, 0.0, 0.0, 0.0
        for cell in range(len(time)):
            weighed = weight[cell] * term[0, cell]
            size, along = size + weighed * term[0, cell], along + weighed * left[cell]
            middle += weighed * term[0, cell] * time[cell]
        for cell in range(len(time)):
            left[cell] -= along / size * term[0, cell]
            squares += weight[cell] * left[cell] ** 2
            following = (time[cell] - middle / size) * term[0, cell]
            term[0, cell], term[1, cell] = (
                following - size / size_before * term[1, cell],
                term[0, cell],
            )
        size_before = size
    return squares
