"""Judges each harmonic of some cycles against its own scatter from cycle to cycle."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.training.summary.kernels import inner, leaf
from growthcast.training.summary.loops import dot

_STRENGTHS = np.array([3.0, 30.0, 1e3, 1e6])
"""The prior on a harmonic's power, as a multiple of its noise: each of these, or none."""
_PENALTIES = np.log1p(_STRENGTHS) / 2
_MEMORIES = np.array([1.0, 0.8, 0.6])
"""How much a cycle may count beside the one after it."""
# The rows of `Spectrum.numbers`.
_POWER, _NOISE, _SCATTER, _CHANCE = range(4)


class Spectrum(NamedTuple):
    parts: Floats
    """[harmonics, 2, cycles]: the cosine's and the sine's. Harmonic 0 is unused."""
    numbers: Floats  # [4, harmonics]
    waves: Floats
    """[4, bins]: the cosine and sine of the first harmonic, and of the one in hand."""


@inner
def new_spectrum(cycles: int, bins: int) -> Spectrum:
    count, waves = bins // 2 + 1, np.empty((4, bins))
    cosine, sine = np.cos(2 * np.pi / bins), np.sin(2 * np.pi / bins)
    waves[0, 0], waves[1, 0] = 1, 0
    for phase in range(bins - 1):
        waves[0, phase + 1] = waves[0, phase] * cosine - waves[1, phase] * sine
        waves[1, phase + 1] = waves[1, phase] * cosine + waves[0, phase] * sine
    return Spectrum(np.empty((count, 2, cycles)), np.empty((4, count)), waves)


@leaf
def judge(deviations: Floats, seen: float, repeats: int, spectrum: Spectrum) -> float:
    """Fills in the spectrum of [cycles, bins], and gives the log odds of a pattern."""
    (cycles, bins), (parts, numbers, waves) = deviations.shape, spectrum
    for harmonic in range(1, len(parts)):
        _turn_to(harmonic, waves)
        power, noise = 0.0, 0.0
        for side in range(2):
            own = parts[harmonic, side]
            for cycle in range(cycles):
                own[cycle] = dot(deviations[cycle], waves[2 + side])
            mean = own.mean()
            power += cycles * mean * mean
            for cycle in range(cycles):
                noise += (own[cycle] - mean) ** 2
        numbers[_POWER, harmonic], numbers[_NOISE, harmonic] = power, noise / (cycles - 1)

    odds = 0.0
    for harmonic in range(1, len(parts)):
        near = numbers[_NOISE][harmonic - harmonic // 3 : harmonic + harmonic // 3 + 1]
        # Below this, heights differ by rounding alone.
        scatter = (
            max(near.mean(), numbers[_NOISE, harmonic] / 2, 1e-24 * bins) / max(seen, 1e-9) ** 2
        )
        ratio, freedom = numbers[_POWER, harmonic] / scatter, len(near) * (cycles - 1)
        gain, chance = _evidence(ratio, _sides(harmonic, bins), freedom, harmonic)
        numbers[_SCATTER, harmonic], numbers[_CHANCE, harmonic] = scatter, chance
        odds += 0.0 if repeats and harmonic % repeats == 0 else gain
    return odds


@inner
def shrunk_pattern(deviations: Floats, spectrum: Spectrum) -> Floats:
    """From their judged spectrum, with each harmonic shrunk by its noise."""
    (cycles, bins), (parts, numbers, waves) = deviations.shape, spectrum
    pattern, weights = np.zeros(bins + 1), np.empty(cycles)
    memory, total = _best_memory(deviations), 0.0
    for cycle in range(cycles - 1, -1, -1):
        weights[cycle] = weights[cycle + 1] * memory if total else 1.0
        total += weights[cycle]
    share = dot(weights, weights) / total**2
    for harmonic in range(1, len(parts)):
        cosine = dot(weights, parts[harmonic, 0]) / total
        sine = dot(weights, parts[harmonic, 1]) / total
        kept = max(1 - share * numbers[_SCATTER, harmonic] / (cosine**2 + sine**2 + 1e-300), 0)
        kept *= numbers[_CHANCE, harmonic] * _sides(harmonic, bins) / bins
        _turn_to(harmonic, waves)
        for phase in range(bins):
            pattern[phase + 1] += kept * (cosine * waves[2, phase] + sine * waves[3, phase])
    pattern[0] = pattern[bins]  # The cycles start at bin 1, and end at bin 0.
    return pattern[:bins]


@leaf
def _turn_to(harmonic: int, waves: Floats) -> None:
    """From the harmonic before it, unless it is the first."""
    for phase in range(waves.shape[1]):
        cosine, sine = (waves[2, phase], waves[3, phase]) if harmonic > 1 else (1.0, 0.0)
        waves[2, phase] = cosine * waves[0, phase] - sine * waves[1, phase]
        waves[3, phase] = sine * waves[0, phase] + cosine * waves[1, phase]


@leaf
def _sides(harmonic: int, bins: int) -> int:
    return 1 if 2 * harmonic == bins else 2


@leaf
def _evidence(ratio: float, sides: int, freedom: float, harmonic: int) -> tuple[float, float]:
    """The log odds that a harmonic with this F ratio adds, and the chance that it is real."""
    if ratio > 1e12:
        return 14.0 * freedom, 1.0
    exponent, best, total = sides * (freedom + 1) / 2, 0.0, 0.0
    for place in range(len(_STRENGTHS)):
        fit = np.log((freedom + ratio) / (freedom + ratio / (1 + _STRENGTHS[place])))
        odds = exponent * fit - sides * _PENALTIES[place]
        if odds > best:
            total, best = total * np.exp(best - odds) + 1, odds
        else:
            total += np.exp(odds - best)
    prior = 0.8 / (1 + harmonic / 8)
    real = prior * total / len(_STRENGTHS)
    either = real + (1 - prior) * (np.exp(-best) if best else 1)
    return best + np.log(either), real / either


@leaf
def _best_memory(deviations: Floats) -> float:
    """1, or less if favouring the later cycles would have foretold each cycle better."""
    cycles, bins = deviations.shape
    least, chosen = np.inf, 1.0
    for memory in _MEMORIES:
        error = 0.0
        for phase in range(bins):
            mean, weight = deviations[0, phase], 1.0
            for cycle in range(1, cycles):
                weight, miss = memory * weight + 1, deviations[cycle, phase] - mean
                error, mean = error + miss * miss, mean + miss * (1 / weight)
        if error < least:
            least, chosen = error, memory
    return chosen
