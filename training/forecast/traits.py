"""What the combiner is told of a series' character, besides its filters. Nothing has a unit."""

import numpy as np

from growthcast.model.arrays import Bools, Floats
from growthcast.training.forecast.changes import Jumps
from growthcast.training.forecast.courses import HEIGHT, LINEAR, LOG, TIME, Readings
from growthcast.training.summary.kernels import leaf
from growthcast.training.summary.loops import extremes

TRAITS = 49
_RECENT_CELLS = 256


@leaf
def describe_course(
    readings: Readings,
    jumps: Jumps,
    likely: int,
    on: Bools,
    turn_odds: float,
    since_turn: float,
    contrast: float,
    out: Floats,
) -> None:
    """`jumps` are on the `likely` scale, and `contrast` is how much they add to the errors."""
    time = readings.courses[LINEAR, TIME]
    height = readings.courses[LOG if on[LOG] else LINEAR, HEIGHT]
    out[0], out[1], out[2] = on[LOG], on[LINEAR], likely
    out[3], out[4] = min(np.log(1 - time[0]), 9) / 2 - 2, 4 / len(time)
    out[5], out[6] = min(np.log(readings.rows_per_time), 3), readings.offset > 0
    out[7], out[8], out[9] = (
        np.tanh(turn_odds / 12),
        np.log(since_turn + 1e-3) / 3,
        np.tanh(contrast),
    )
    _describe_jumps(time, jumps, out[10:17])
    _describe_changes(height[-_RECENT_CELLS:], out[17:29])
    _describe_level(readings.courses[LINEAR, HEIGHT], out[29:33])
    _describe_path(readings.courses[LINEAR, HEIGHT][-_RECENT_CELLS:], out[40:46])
    if on[LOG]:
        out[33] = readings.offset / np.exp(height[-1])
        out[34], out[35] = (
            np.arcsinh(height[-1] - height[0]),
            np.arcsinh(height[-1] - extremes(height)[0]),
        )
        for place, back in enumerate((1, 3, 8, len(time) // 2)):
            cell = -1 - min(back, len(time) - 1)
            out[36 + place] = np.arcsinh(20 * (height[cell] - height[-1]) / time[cell]) / 2


@leaf
def _describe_jumps(time: Floats, jumps: Jumps, out: Floats) -> None:
    steps, spikes, total, size, latest, outward = 0, 0, 0.0, 1e-300, time[0], 0.0
    for cell in range(1, len(time)):
        if jumps.steps[cell]:
            steps, latest = steps + 1, time[cell]
            total, size = total + jumps.steps[cell], size + abs(jumps.steps[cell])
        if jumps.spikes[cell]:
            spikes += 1
            outward += np.sign(jumps.spikes[cell]) * (spikes % 2)
    drift = jumps.steady[HEIGHT, -1] - jumps.steady[HEIGHT, 0]
    out[0], out[1], out[2] = np.log1p(steps) / 2, np.log1p(spikes) / 2, steps == 1
    out[3], out[4] = total / size, total / (size + abs(drift)) * np.sign(drift)
    out[5], out[6] = np.log((1 - latest) / (1 - time[0])) / 3, outward / (1 + spikes / 2)


@leaf
def _describe_changes(height: Floats, out: Floats) -> None:
    """The share of rises and of repeats, skew, tails, memory, and the last few changes."""
    count = len(height) - 1
    mean, rises, repeats = (height[-1] - height[0]) / count, 0, 0
    moved, missed, squares, skew, echo, second_echo = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for k in range(count):
        change, rounding = height[k + 1] - height[k], 1e-9 * abs(height[k + 1])
        rises, repeats = rises + (change > rounding), repeats + (abs(change) <= rounding)
        error = change - mean
        moved, missed = moved + abs(change), missed + abs(error)
        squares, skew = squares + error * error, skew + error * abs(error)
    for k in range(count - 1):
        echo += (height[k + 1] - height[k] - mean) * (height[k + 2] - height[k + 1] - mean)
    for k in range(count - 2):
        second_echo += (height[k + 1] - height[k] - mean) * (height[k + 3] - height[k + 2] - mean)
    # Changes that differ only by rounding have no character.
    squares, usual = squares + (1e-9 * moved) ** 2 + 1e-300, (moved + 1e-300) / count
    out[0], out[1] = (2 * rises + repeats) / count - 1, 2 * repeats / count
    out[2], out[3] = 2 * skew / squares, 4 * missed / np.sqrt(squares * count) - 3
    out[4], out[5], out[6] = 2 * echo / squares, 2 * second_echo / squares, mean / usual
    for back in range(min(count, 5)):
        out[7 + back] = np.arcsinh((height[-1 - back] - height[-2 - back]) / usual)


@leaf
def _describe_level(value: Floats, out: Floats) -> None:
    """Where the last value and the mean stand between the extremes, and how far zero is."""
    least, most = extremes(value)
    width = most - least + 1e-9 * abs(most) + 1e-300
    out[0], out[1] = 2 * (value[-1] - least) / width - 1, 2 * (value.mean() - least) / width - 1
    out[2] = 2 * (value[0] - least) / width - 1
    out[3] = np.tanh(np.log(abs(value[-1]) / width + 1e-3) / 3)


@leaf
def _describe_path(value: Floats, out: Floats) -> None:
    """The deepest setback and rally, and how the largest move compares with the latest ones."""
    highest, lowest, setback, rally, largest, when = value[0], value[0], 0.0, 0.0, 0.0, 0
    for cell in range(1, len(value)):
        highest, lowest = max(highest, value[cell]), min(lowest, value[cell])
        setback, rally = max(setback, highest - value[cell]), max(rally, value[cell] - lowest)
        if abs(value[cell] - value[cell - 1]) > largest * (1 + 1e-6):
            largest, when = abs(value[cell] - value[cell - 1]), cell
    rounding = 1e-9 * abs(highest) + 1e-300
    width, back = highest - lowest + rounding, min(3, len(value) - 1)
    out[0], out[1] = 3 * np.tanh(30 * setback / width) - 2, 3 * np.tanh(30 * rally / width) - 2
    out[2], out[3] = 3 * largest / width - 1, 3 * when / len(value) - 1.5
    out[4] = 2 * (value[-1] - value[-2]) / (largest + rounding)
    out[5] = 2 * (value[-1] - value[-1 - back]) / back / (largest + rounding)
