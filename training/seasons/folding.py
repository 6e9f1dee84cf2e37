"""Folds one series over one period: how strong is the evidence for a season, and what is it?

The level is a moving average over a period, and harmonics.py judges what that leaves. So no kind
of noise needs to be assumed.
"""

import numpy as np

from growthcast.model.arrays import Bools, Floats
from growthcast.training.seasons.harmonics import judge, new_spectrum, shrunk_pattern
from growthcast.training.summary.kernels import inner, leaf

_MOST_BINS_FOLDED, _FEW_CYCLES = 2048, 16
_CLIP = 4.0
"""Steps that differ from their phase's by more typical errors than this are cut back."""


@inner
def fold(
    time: Floats, height: Floats, zero: Bools, width: float, bins: int, repeats: int, needed: float
) -> tuple[float, Floats, Floats]:
    """The log odds of a season, its height in each bin, and 1 for the bins that are always zero.

    Times rise to 0, which is the middle of bin 0. If the period is a whole number of `repeats` of a
    season that is known already, that season's harmonics are no evidence for this one.
    Odds short of `needed` get no pattern, and if that is NaN only the pattern is wanted.
    """
    grid, closed, closing_odds = on_grid(time, height, zero, width, bins)
    cycles, odds = grid.shape[1] // bins, np.inf
    if cycles < 2:
        return -np.inf, np.zeros(bins), closed
    spectrum, deviations = new_spectrum(cycles, bins), np.empty((cycles, bins))
    # Cutting wild steps back towards their own phase gives the best pattern, but under very heavy
    # tails it can make one up. So the evidence must also survive cutting all phases back alike.
    for by_phase in range(1 if np.isnan(needed) else 0, 2):
        steps = deviations.reshape(cycles * bins)
        _find_steps(grid[0], closed, steps)
        seen = _make_typical(deviations, by_phase > 0, grid[1], grid[2])
        _less_level(steps, bins, grid[1], grid[2])
        odds = min(odds, closing_odds + judge(deviations, seen, repeats, spectrum))
        if odds <= needed:
            return odds, closed[:0], closed
    return odds, shrunk_pattern(deviations, spectrum), closed


@inner
def on_grid(
    time: Floats, height: Floats, zero: Bools, width: float, bins: int
) -> tuple[Floats, Floats, float]:
    """The mean height in each bin, oldest first and from bin 0 to bin 0, or NaN if it is empty;
    with two more rows to work in. Then the closed bins, and the log odds that they are."""
    cycles = min(int((0.5 - time[0] / width) / bins + 0.25), max(_MOST_BINS_FOLDED // bins, 4))
    size = cycles * bins + 1
    grid, closed, odds = np.zeros((3, size)), np.zeros(bins), 0.0
    for cell in range(len(time)):
        place = size - 1 - int(0.5 - time[cell] / width)
        if place >= 0:
            grid[0, place] += height[cell]
            grid[1, place] += 1
            grid[2, place] += zero[cell]
    if cycles >= 2 and grid[2].sum() > 0:
        odds = _find_closed(grid[1], grid[2], closed)
    for place in range(size):
        grid[0, place] = (
            np.nan if odds and closed[place % bins] else grid[0, place] / grid[1, place]
        )
    return grid, closed, odds


@leaf
def _find_closed(rows: Floats, zeros: Floats, closed: Floats) -> float:
    """Marks the bins that are zero in every cycle, and gives the log odds that it is no chance."""
    bins, all_rows, all_zeros = len(closed), rows.sum(), zeros.sum()
    shut_rows, shut_zeros, stretches = 0.0, 0.0, 0
    for phase in range(bins):
        here, zeros_here, cycles = 0.0, 0.0, 0
        for place in range(phase, len(rows), bins):
            here, zeros_here = here + rows[place], zeros_here + zeros[place]
            cycles += zeros[place] > 0
        if cycles >= 2 and zeros_here >= 0.95 * here:
            closed[phase], shut_rows, shut_zeros = 1, shut_rows + here, shut_zeros + zeros_here
    for phase in range(bins):
        stretches += closed[phase] > closed[phase - 1]
    odds = _entropy(all_zeros, all_rows) - _entropy(all_zeros - shut_zeros, all_rows - shut_rows)
    odds -= _entropy(shut_zeros, shut_rows) + 2 * stretches * np.log(bins)
    if stretches == 0 or odds < 3:
        closed[:] = 0
        return 0.0
    return float(odds)


@leaf
def _entropy(some: float, rows: float) -> float:
    if some <= 0 or some >= rows:
        return 0.0
    return float(-some * np.log(some / rows) - (rows - some) * np.log1p(-some / rows))


@leaf
def _find_steps(grid: Floats, closed: Floats, steps: Floats) -> None:
    """From each bin to the next, across short holes, and NaN across long ones."""
    bins, before, holes = len(closed), -1, 0
    for place in range(len(steps)):
        steps[place] = grid[place + 1] - grid[place]
        holes += np.isnan(steps[place])
    for place in range(len(grid) if holes else 0):
        if not np.isnan(grid[place]):
            missing = 0
            for between in range(before + 1, place):
                missing += not closed[between % bins]
            if before >= 0 and missing <= max(2, bins // 3 * _is_habit(grid, place - 1, bins)):
                steps[before:place] = (grid[place] - grid[before]) / (place - before)
            before = place


@leaf
def _less_level(steps: Floats, bins: int, heights: Floats, sums: Floats) -> None:
    """Turns steps into the heights, from bin 1 on, less their level."""
    half, last, height, total = bins // 2, len(steps), 0.0, 0.0
    heights[0] = sums[0] = 0
    for place in range(last):
        height += steps[place]
        total += height
        heights[place + 1], sums[place + 1] = height, total
    level, end = sums, 0.5 if bins % 2 == 0 else 0.0
    for start in range(last - 2 * half + 1):
        stop = np.uintp(start + 2 * half)
        level[start] = sums[stop] - sums[start] + (1 - end) * heights[start] - end * heights[stop]
    final = last - 2 * half
    early, late = (level[half] - level[0]) / half, (level[final] - level[final - half]) / half
    for place in range(1, half):
        steps[place - 1] = heights[place] - (level[0] + (place - half) * early) / bins
    middle, own = steps[half - 1 :], heights[half:]
    for start in range(final + 1):
        middle[start] = own[start] - level[start] / bins
    for start in range(final + 1, len(middle)):
        middle[start] = own[start] - (level[final] + (start - final) * late) / bins


@leaf
def _is_habit(grid: Floats, place: int, bins: int) -> bool:
    """Whether a bin is empty in the next cycle or the last one too, as weekends may be."""
    return bool(np.isnan(grid[place + bins if place + bins < len(grid) else place - bins]))


@leaf
def _make_typical(steps: Floats, by_phase: bool, usual: Floats, errors: Floats) -> float:
    """Fills each missing step with its phase's usual one, and cuts back the wild ones. Gives the
    share that was seen."""
    (cycles, bins), seen, drift, present = steps.shape, 0, 0.0, 0
    for phase in range(bins):
        total, count, least, most = 0.0, 0, np.inf, -np.inf
        for cycle in range(cycles):
            step = steps[cycle, phase]
            if not np.isnan(step):
                total, count = total + step, count + 1
                least, most = min(least, step), max(most, step)
        usual[phase] = (total - least - most) / (count - 2) if count > 2 else total / max(count, 1)
        seen, drift, present = seen + max(count - 1, 0), drift + total, present + count
    limit, drift = np.inf, drift / present
    for cycle in range(cycles):
        for phase in range(bins):
            error = abs(steps[cycle, phase] - (usual[phase] if by_phase else drift))
            errors[np.uintp(cycle * bins + phase)] = 0 if np.isnan(error) else error
    for _ in range(3):
        total = 0.0
        for place in range(cycles * bins):
            total += min(errors[place], limit)
        limit = _CLIP * 1.25 * total / max(seen, 1)
    for phase in range(bins):
        if by_phase and cycles <= _FEW_CYCLES and limit < abs(usual[phase] - drift):
            modest = _modest_step(steps[:, phase], drift)
            if abs(modest - drift) + limit < abs(usual[phase] - drift):
                usual[phase] = modest
        centre = usual[phase] if by_phase else drift
        for cycle in range(cycles):
            step = usual[phase] if np.isnan(steps[cycle, phase]) else steps[cycle, phase]
            steps[cycle, phase] = min(max(step, centre - limit), centre + limit)
    return float(seen / (bins * (cycles - 1)))


@leaf
def _modest_step(steps: Floats, drift: float) -> float:
    """The step that more than half the cycles reach. Jumps in fewer are no pattern."""
    for step in steps:
        smaller, as_small, count = 0, 0, 0
        for other in steps:
            smaller += abs(other - drift) < abs(step - drift)
            as_small += abs(other - drift) <= abs(step - drift)
            count += not np.isnan(other)
        if smaller <= (count - 1) // 2 < as_small:
            return float(step)
    return np.nan
