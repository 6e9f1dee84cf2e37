"""Folds one series over one period: how strong is the evidence for a season, and what is it?

The level is a moving average over a period. Each harmonic of what that leaves is judged against
its own scatter from cycle to cycle, so no kind of noise needs to be assumed.
"""

import numpy as np

from growthcast.model.arrays import Bools, Floats
from growthcast.training.summary.kernels import inner, leaf

_MOST_BINS_FOLDED, _FEW_CYCLES = 2048, 16
_CLIP = 4.0
"""Steps that differ from their phase's by more typical errors than this are cut back."""
_STRENGTHS = np.array([3.0, 30.0, 1e3, 1e6])
"""The prior on a harmonic's power, as a multiple of its noise: each of these, or none."""
_PENALTIES = np.log1p(_STRENGTHS) / 2
_MEMORIES = np.array([1.0, 0.8, 0.6])
"""How much a cycle may count beside the one after it."""


@inner
def fold(
    time: Floats, height: Floats, zero: Bools, width: float, bins: int, repeats: int, needed: float
) -> tuple[float, Floats, Bools]:
    """The log odds of a season, its height in each bin, and the bins that are always zero.

    Times rise to 0, which is the middle of bin 0. If the period is a whole number of `repeats` of a
    season that is known already, that season's harmonics are no evidence for this one.
    Odds short of `needed` end the work early, and if that is NaN only the pattern is wanted.
    """
    cycles = min(int((0.5 - time[0] / width) / bins + 0.25), max(_MOST_BINS_FOLDED // bins, 4))
    if cycles < 2:
        return -np.inf, np.zeros(bins), np.zeros(bins, np.bool_)
    grid, closed, closing_odds = _on_grid(time, height, zero, width, bins, cycles)
    # Cutting wild steps back towards their own phase gives the best pattern, but under very heavy
    # tails it can make one up. So the evidence must also survive cutting all phases back alike.
    odds, pattern = np.inf, np.zeros(bins)
    for by_phase in range(1 if np.isnan(needed) else 0, 2):
        deviations, seen = _deviations(grid, closed, cycles, by_phase > 0)
        gain, pattern = _harmonics(deviations, seen, repeats)
        odds = min(odds, gain)
        if odds + closing_odds <= needed:
            break
    return odds + closing_odds, pattern, closed


@inner
def _on_grid(
    time: Floats, height: Floats, zero: Bools, width: float, bins: int, cycles: int
) -> tuple[Floats, Bools, float]:
    """The mean height in each bin, oldest first and from bin 0 to bin 0; NaN where it is empty."""
    size = cycles * bins + 1
    total, rows, zeros = np.zeros(size), np.zeros(size), np.zeros(size)
    for cell in range(len(time)):
        place = size - 1 - int(0.5 - time[cell] / width)
        if place >= 0:
            total[place] += height[cell]
            rows[place] += 1
            zeros[place] += zero[cell]
    closed, odds = np.zeros(bins, np.bool_), 0.0
    if zeros.sum() > 0:
        odds = _find_closed(rows, zeros, closed)
    for place in range(size):
        total[place] = np.nan if closed[place % bins] else total[place] / rows[place]
    return total, closed, odds


@leaf
def _find_closed(rows: Floats, zeros: Floats, closed: Bools) -> float:
    """Marks the bins that are zero in every cycle, and gives the log odds that it is no chance."""
    bins, all_rows, all_zeros = len(closed), rows.sum(), zeros.sum()
    shut_rows, shut_zeros, stretches = 0.0, 0.0, 0
    for phase in range(bins):
        here, zeros_here, cycles = 0.0, 0.0, 0
        for place in range(phase, len(rows), bins):
            here, zeros_here = here + rows[place], zeros_here + zeros[place]
            cycles += zeros[place] > 0
        if cycles >= 2 and zeros_here >= 0.95 * here:
            closed[phase], shut_rows, shut_zeros = True, shut_rows + here, shut_zeros + zeros_here
    for phase in range(bins):
        stretches += closed[phase] and not closed[phase - 1]
    odds = _entropy(all_zeros, all_rows) - _entropy(all_zeros - shut_zeros, all_rows - shut_rows)
    odds -= _entropy(shut_zeros, shut_rows) + 2 * stretches * np.log(bins)
    if stretches == 0 or odds < 3:
        closed[:] = False
        return 0.0
    return float(odds)


@leaf
def _entropy(some: float, rows: float) -> float:
    if some <= 0 or some >= rows:
        return 0.0
    return float(-some * np.log(some / rows) - (rows - some) * np.log1p(-some / rows))


@inner
def _deviations(grid: Floats, closed: Bools, cycles: int, by_phase: bool) -> tuple[Floats, float]:
    """[cycles, bins] from bin 1 on: the heights less their level. Also the share that was seen."""
    bins = len(closed)
    steps, before = np.full(len(grid) - 1, np.nan), -1
    for place in range(len(grid)):
        if not np.isnan(grid[place]):
            missing = 0
            for between in range(before + 1, place):
                missing += not closed[between % bins]
            if before >= 0 and missing <= max(2, bins // 3 * _is_habit(grid, place - 1, bins)):
                steps[before:place] = (grid[place] - grid[before]) / (place - before)
            before = place
    seen = _make_typical(steps.reshape(cycles, bins), by_phase)

    heights, sums = np.zeros(len(grid)), np.zeros(len(grid) + 1)
    for place in range(len(steps)):
        heights[place + 1] = heights[place] + steps[place]
        sums[place + 2] = sums[place + 1] + heights[place + 1]
    level, half, last = np.empty(len(grid)), bins // 2, len(grid) - 1
    for place in range(half, last - half + 1):
        ends = (heights[place - half] + heights[place + half]) / 2 if bins % 2 == 0 else 0.0
        level[place] = (sums[place + half + 1] - sums[place - half] - ends) / bins
    for step in range(1, half + 1):
        level[half - step] = level[half] - step * (level[2 * half] - level[half]) / half
        rise = (level[last - half] - level[last - 2 * half]) / half
        level[last - half + step] = level[last - half] + step * rise
    for place in range(len(steps)):
        steps[place] = heights[place + 1] - level[place + 1]
    return steps.reshape(cycles, bins), seen


@leaf
def _is_habit(grid: Floats, place: int, bins: int) -> bool:
    """Whether a bin is empty in the next cycle or the last one too, as weekends may be."""
    return bool(np.isnan(grid[place + bins if place + bins < len(grid) else place - bins]))


@inner
def _make_typical(steps: Floats, by_phase: bool) -> float:
    """Fills each missing step with its phase's usual one, and cuts back the wild ones."""
    cycles, bins = steps.shape
    usual, seen = np.zeros(bins), 0
    for phase in range(bins):
        total, count, least, most = 0.0, 0, np.inf, -np.inf
        for cycle in range(cycles):
            step = steps[cycle, phase]
            if not np.isnan(step):
                total, count = total + step, count + 1
                least, most = min(least, step), max(most, step)
        usual[phase] = (total - least - most) / (count - 2) if count > 2 else total / max(count, 1)
        seen += max(count - 1, 0)
    limit, drift = np.inf, float(np.nanmean(steps))
    for _ in range(3):
        total = 0.0
        for cycle in range(cycles):
            for phase in range(bins):
                if not np.isnan(steps[cycle, phase]):
                    centre = usual[phase] if by_phase else drift
                    total += min(abs(steps[cycle, phase] - centre), limit)
        limit = _CLIP * 1.25 * total / max(seen, 1)
    for phase in range(bins):
        if by_phase and cycles <= _FEW_CYCLES:
            modest = _modest_step(steps[:, phase], drift)
            usual[phase] = (
                modest if abs(modest - drift) + limit < abs(usual[phase] - drift) else usual[phase]
            )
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


@inner
def _harmonics(deviations: Floats, seen: float, repeats: int) -> tuple[float, Floats]:
    """The log odds of a pattern, and the pattern with each harmonic shrunk by its noise."""
    cycles, bins = deviations.shape
    weights, count = _cycle_weights(deviations), bins // 2
    cosines, sines = np.ones(bins), np.zeros(bins)
    cosine, sine = np.cos(2 * np.pi / bins), np.sin(2 * np.pi / bins)
    for phase in range(1, bins):
        cosines[phase] = cosines[phase - 1] * cosine - sines[phase - 1] * sine
        sines[phase] = sines[phase - 1] * cosine + cosines[phase - 1] * sine
    # By phase and then by cycle, so that the inner loop runs along the cycles.
    by_phase, parts = deviations.T.copy(), np.empty((2, cycles))
    power, noise, recent = np.zeros(count + 1), np.zeros(count + 1), np.zeros((count + 1, 2))
    for harmonic in range(1, count + 1):
        angle, parts[:] = 0, 0
        for phase in range(bins):
            angle += harmonic - bins * (angle + harmonic >= bins)
            cosine, sine = cosines[angle], sines[angle]
            for cycle in range(cycles):
                parts[0, cycle] += by_phase[phase, cycle] * cosine
                parts[1, cycle] += by_phase[phase, cycle] * sine
        for side in range(2):
            mean, squares, weighted = 0.0, 0.0, 0.0
            for cycle in range(cycles):
                mean += parts[side, cycle] / cycles
            for cycle in range(cycles):
                squares += (parts[side, cycle] - mean) ** 2
                weighted += weights[cycle] * parts[side, cycle]
            power[harmonic] += cycles * mean * mean
            noise[harmonic] += squares / (cycles - 1)
            recent[harmonic, side] = weighted

    odds, pattern, share = 0.0, np.zeros(bins), np.sum(weights * weights)
    for harmonic in range(1, count + 1):
        near = noise[harmonic - harmonic // 3 : harmonic + harmonic // 3 + 1]
        # Below this, heights differ by rounding alone.
        scatter = max(near.mean(), noise[harmonic] / 2, 1e-24 * bins) / max(seen, 1e-9) ** 2
        sides = 1 if 2 * harmonic == bins else 2
        gain, chance = _evidence(
            power[harmonic] / scatter, sides, len(near) * (cycles - 1), harmonic
        )
        odds += 0.0 if repeats and harmonic % repeats == 0 else gain
        cosine, sine = recent[harmonic]
        kept = chance * max(1 - share * scatter / (cosine**2 + sine**2 + 1e-300), 0) * sides / bins
        angle = 0
        for phase in range(bins):
            pattern[phase] += kept * (cosine * cosines[angle] + sine * sines[angle])
            angle += harmonic - bins * (angle + harmonic >= bins)
    return odds, pattern


@leaf
def _evidence(ratio: float, sides: int, freedom: float, harmonic: int) -> tuple[float, float]:
    """The log odds that a harmonic with this F ratio adds, and the chance that it is real."""
    if ratio > 1e12:
        return 14.0 * freedom, 1.0
    exponent, best, total = sides * (freedom + 1) / 2, 0.0, 0.0
    for place, strength in enumerate(_STRENGTHS):
        fit = np.log((freedom + ratio) / (freedom + ratio / (1 + strength)))
        odds = exponent * fit - sides * _PENALTIES[place]
        if odds > best:
            total, best = total * np.exp(best - odds), odds
        total += np.exp(odds - best) / len(_STRENGTHS)
    prior = 0.8 / (1 + harmonic / 8)
    either = prior * total + (1 - prior) * np.exp(-best)
    return best + np.log(either), prior * total / either


@inner
def _cycle_weights(deviations: Floats) -> Floats:
    """Equal, or favouring the later cycles if that would have foretold each cycle better."""
    cycles, bins = deviations.shape
    least, chosen = np.inf, 1.0
    for memory in _MEMORIES:
        mean, weight, error = np.zeros(bins), 0.0, 0.0
        for cycle in range(cycles):
            weight = memory * weight + 1
            for phase in range(bins):
                miss = deviations[cycle, phase] - mean[phase]
                error += miss * miss * (cycle > 0)
                mean[phase] += miss / weight
        if error < least:
            least, chosen = error, memory
    weights = np.ones(cycles)
    for cycle in range(cycles - 2, -1, -1):
        weights[cycle] = weights[cycle + 1] * chosen
    weights /= weights.sum()
    return weights
