"""Made-up series whose trend is known: a course, some noise, and perhaps some trouble."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from calibration import fleet
from calibration.windows import POINTS, Window, spread_over

Random = np.random.Generator
# A course maps time, which is 0 at the first row and 1 at the last known one, to the trend.
Course = Callable[[np.ndarray], np.ndarray]


def _between(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def exponential(random: Random) -> Course:
    rate = _between(random, 0.2, 20) * random.choice([1, 1, -0.5])
    return lambda t: np.exp(rate * t)


def straight(random: Random) -> Course:
    start = _between(random, 0.03, 30)
    return lambda t: start + t


def flat(random: Random) -> Course:
    return np.ones_like


def running_out(random: Random) -> Course:
    left = _between(random, 0.05, 10)
    return lambda t: left + 1 - t


def fading(random: Random) -> Course:
    rate = _between(random, 2, 10)
    return lambda t: np.exp(-rate * t)


def take_off(random: Random) -> Course:
    """An S-curve, seen at any stage."""
    middle, rate, base = (
        random.uniform(0.3, 2.2),
        _between(random, 3, 20),
        _between(random, 1e-5, 0.1),
    )
    if random.random() < 0.5:
        return lambda t: base * 0.1 + 1 / (1 + np.exp(-rate * (t - middle)))
    return lambda t: base + np.exp(-np.exp(-rate / 3 * (t - middle)))


def waves(random: Random) -> Course:
    size, pace, phase = (
        random.uniform(0.5, 3, 2),
        random.uniform(1.5, 8, 2),
        random.uniform(0, 7, 2),
    )
    return lambda t: np.exp(np.sin(t[:, None] * pace + phase) @ size)


def turning(random: Random) -> Course:
    when, rate = random.uniform(0.3, 0.95), _between(random, 0.2, 5)
    change = rate * random.choice([-2, -1.3, -1, -0.7, 1, 3]) * random.uniform(0.9, 1.1)
    if random.random() < 0.5:
        return lambda t: np.exp(rate * t + change * np.maximum(t - when, 0))
    start = _between(random, 0.5, 10)
    return lambda t: start + t + change / rate * np.maximum(t - when, 0)


COURSES = {
    "exponential": (exponential, 4),
    "straight": (straight, 4),
    "flat": (flat, 1),
    "running out": (running_out, 1),
    "fading": (fading, 4),
    "take-off": (take_off, 2),
    "waves": (waves, 0.5),
    "turning": (turning, 1),
}
"""Each with the spans ahead for which it is believable."""
NOISES = ("independent", "walk", "lasting", "mixed", "counts", "bursts", "bending")


def simulate(
    random: Random,
    rows: int,
    course: str,
    noise: str,
    *,
    trouble: str = "none",
    seasonal: bool = False,
    times: str = "even",
) -> Window:
    make, spans = COURSES[course]
    trend_at, ahead = make(random), max(int(spans * rows), 3)
    time = np.arange(rows + ahead, dtype=float)
    if times != "even":
        time = np.cumsum(random.exponential(size=len(time)))
        time = np.floor(time / random.choice([2, 5])) if times == "shared" else time
    span = max(time[rows - 1] - time[0], 1)
    t = (time - time[0]) / span
    trend, additive = trend_at(t), course in ("straight", "running out") or trend_at(t).min() <= 0
    before, now = trend_at(t[rows - 1] + np.array([-1e-6, 0]))

    value = _with_noise(random, trend, t, rows, noise, additive)
    if random.random() < (0.25 if trouble == "step" else 0.06) and noise != "counts":
        value = trend + (value - trend) * random.choice([0, 0.01])
    if seasonal:
        value = _with_season(random, value, time, rows)
    value = _with_trouble(random, value, rows, trouble)
    rate = (now - before) / 1e-6 / now / span
    if additive and noise != "counts":
        rate *= (
            now / max(value[max(rows - 2, 0) : rows].mean(), 1e-9) if noise != "independent" else 1
        )
    known = noise != "bending" and trouble in ("none", "spikes") and now > 0
    if trouble != "signed":
        value = np.maximum(value, 0)
    asked = rows + spread_over(random, POINTS, ahead)
    return Window(time, value, rows, asked, rate=rate if known else np.nan)


def _with_noise(
    random: Random, trend: np.ndarray, t: np.ndarray, rows: int, noise: str, additive: bool
) -> np.ndarray:
    draws, gaps = random.normal(size=len(t)), np.diff(t, prepend=t[0] - 1 / rows)
    if noise == "counts":
        mean = np.maximum(trend, 0) / np.abs(trend[:rows]).mean() * _between(random, 0.5, 3000)
        mean = np.minimum(mean, 1e15)
        shape = random.choice([1e6, _between(random, 3, 100)])
        return random.poisson(mean * random.gamma(shape, 1 / shape, len(t))).astype(float)
    if noise == "bursts":
        shape = _between(random, 0.1, 3)
        return (
            trend[0]
            + np.cumsum(np.diff(trend, prepend=trend[0]) * random.gamma(shape, 1 / shape, len(t)))
            if additive
            else trend
            * np.exp(
                np.cumsum(random.standard_t(2.5, len(t)) * np.sqrt(gaps))
                * _between(random, 0.02, 0.4)
            )
        )
    walk = np.cumsum(random.normal(size=len(t)) * np.sqrt(gaps))
    kept = 1 - _between(random, min(3 / rows, 0.4), 0.5)
    errors = {
        "independent": lambda: draws,
        "walk": lambda: 3 * walk,
        "lasting": lambda: lfilter([np.sqrt(1 - kept**2)], [1, -kept], draws),
        "mixed": lambda: 2 * walk + draws * _between(random, 0.03, 1),
        "bending": lambda: (
            6 * np.cumsum(lfilter([1], [1, -kept], draws)) * (1 - kept) / np.sqrt(rows)
            + draws * _between(random, 0.003, 0.3)
        ),
    }[noise]()
    if additive:
        return trend + errors * min(_between(random, 0.001, 0.15), np.abs(trend[:rows]).mean() / 6)
    growth = np.ptp(np.log(trend[:rows]))
    size = _between(random, 0.002, 0.25)
    if noise in ("independent", "lasting", "mixed") and random.random() < 0.4:
        size = max(size, growth * random.uniform(0.01, 0.08))
    return trend * np.exp(errors * size)


def _with_season(random: Random, value: np.ndarray, time: np.ndarray, rows: int) -> np.ndarray:
    period = random.choice([4, 7, 12, 24, 52, random.integers(3, 60)])
    phase = (time / period + random.random()) % 1
    shape = [
        np.sin(2 * np.pi * phase),
        2 * phase - 1,
        2.0 * (phase < 0.15),
        random.normal(size=period)[(phase * period).astype(int) % period] / 2,
    ][random.integers(4)]
    size = _between(random, 0.02, 0.6) * np.exp(
        np.cumsum(random.normal(size=len(time))) * random.choice([0, 0.2]) / np.sqrt(rows)
    )
    if random.random() < 0.6:
        return value * np.exp(size * shape)
    return value + size * np.abs(value[:rows]).min() * (shape + 1)


def _with_trouble(random: Random, value: np.ndarray, rows: int, trouble: str) -> np.ndarray:
    place = np.arange(len(value))
    match trouble:
        case "step":
            after = place >= random.integers(1, max(rows - 2, 2))
            return value + after * random.uniform(-0.6, 0.8) * np.abs(value[after][0])
        case "steps":
            hit = random.random(len(value)) < _between(random, 1, 5) / rows
            return value * np.exp(
                np.cumsum(hit * random.normal(random.choice([-0.3, 0, 0.3]), 0.15, len(value)))
            )
        case "spikes":
            hit = random.random(len(value)) < _between(random, 0.5 / rows, max(0.05, 1 / rows))
            return value * np.exp(hit * random.normal(0.3, 1, len(value)))
        case "rounded":
            grain = (np.ptp(value[:rows]) or 1) / _between(random, 2, 40)
            return np.round(value / grain) * grain
        case "signed":
            return value - random.uniform(
                value[:rows].min(), value[:rows].max() + np.ptp(value[:rows])
            )
    return value


def assorted(count: int, random: Random, fewest: int, most: int) -> list[Window]:
    def pick(shares: dict[str, float]) -> str:
        return str(
            random.choice(list(shares), p=np.array([*shares.values()]) / sum(shares.values()))
        )

    courses = dict(zip(COURSES, (5, 4, 1.5, 1.5, 0.7, 1.3, 0.6, 1.5), strict=True))
    noises = dict(zip(NOISES, (3, 2.5, 1.5, 2, 2, 1.5, 1.5), strict=True))
    troubles = {"none": 14, "step": 1.5, "steps": 0.7, "spikes": 1.5, "rounded": 1, "signed": 2}
    # What runs out is a gauge, and a gauge is read often.
    rare = courses | {"running out": 0.3}
    return [
        simulate(
            random,
            rows,
            pick(courses if rows >= 20 else rare),
            pick(noises),
            trouble=pick(troubles),
            seasonal=random.random() < 0.15,
            times=pick({"even": 8, "uneven": 1.3, "shared": 1}),
        )
        for rows in (int(_between(random, fewest, most)) for _ in range(count))
    ]


def textbook(count: int, random: Random) -> list[Window]:
    """Growth or decay by compounding, with plain noise of any size."""
    made = []
    for _ in range(count):
        rows = int(_between(random, 7, random.choice([40, 400, 6000], p=[0.45, 0.42, 0.13])))
        kind = random.choice(
            ["independent", "walk", "momentum", "lasting"], p=[0.35, 0.27, 0.28, 0.1]
        )
        gaps = random.exponential(size=3 * rows) if random.random() < 0.25 else np.ones(3 * rows)
        time = np.cumsum(gaps)
        time = np.floor(time / 3) if rows > 30 and random.random() < 0.1 else time
        draws, size = random.normal(size=len(time)), _between(random, 0.02, 0.35)
        rate = _between(random, 0.3, 12) / (time[rows] - time[0]) * random.choice([1, -1])
        if kind in ("walk", "momentum"):
            draws = lfilter([1, 0.6 * (kind == "momentum")], [1], draws) * np.sqrt(gaps)
            errors = np.cumsum(draws) * size * min(1, np.sqrt(30 / rows)) * 0.8
        else:
            errors = lfilter([0.7], [1, -0.7], draws) if kind == "lasting" else draws
            errors *= size if rows < 40 else _between(random, 0.02, 1.5)
        asked = rows + spread_over(random, POINTS, random.choice([8, 2 * rows]))
        value = np.exp(rate * time + errors)
        if kind == "independent" and random.random() < 0.55:
            expected = np.exp(rate * (time - time[0] if rate > 0 else time - time[rows]))
            value = (
                random.poisson(
                    np.minimum(expected * _between(random, 0.03 if rate < 0 else 1, 30), 1e15)
                )
                * 1.0
            )
        if random.random() < 0.2:
            period = random.choice([4, 7, 12])
            value *= random.lognormal(0, 0.4, period)[time.astype(int) % period]
        made.append(Window(time, value, rows, asked, rate=rate))
    return made


def gauges(count: int, random: Random) -> list[Window]:
    """Something that fills or empties at a steady pace, perhaps from new, or with one clean-up."""
    made = []
    for _ in range(count):
        kind = random.choice(["new", "filling", "emptying", "cleaned"], p=[0.35, 0.13, 0.22, 0.3])
        rows = int(
            _between(random, *((3, random.choice([7, 150])) if kind == "new" else (25, 400)))
        )
        time = np.arange(5.0 * rows)
        if random.random() < 0.5:
            shape = _between(random, 0.5, 10)
            value = np.cumsum(random.gamma(shape, 1 / shape, len(time)))
        else:
            value = time + random.normal(0, _between(random, 0.02, rows / 30 + 0.1), len(time))
        if kind == "new":
            start = random.choice([0, int(random.uniform(0, 0.7) * rows)])
            value = np.maximum(value - value[start], 0) * (time >= start) + random.choice(
                [0, _between(random, 1e-8, 0.1)]
            )
        elif kind == "emptying":
            value = np.maximum(value[rows] - value + rows * _between(random, 0.05, 3), 0)
        else:
            value = np.abs(value + rows * _between(random, 0.1, 10))
        if kind == "cleaned":
            when = rows - 3 - spread_over(random, 1, rows - 6)[0]
            value = np.abs(value + (time >= when) * value[when] * random.uniform(-0.8, 0.4))
        asked = rows + np.append(
            spread_over(random, POINTS - 4, rows), random.integers(4 * rows, size=4)
        )
        made.append(Window(time, value, rows, asked))
    return made


def plateaus(count: int, random: Random) -> list[Window]:
    """An S-curve past its middle, with little noise, whose rate is by now far below its peak."""
    made = []
    for _ in range(count):
        rows = int(_between(random, 8, 100))
        time, rate = np.arange(3.0 * rows), _between(random, 5, 20) / rows
        share = 1 / (1 + np.exp(-rate * (time - rows * random.uniform(0.25, 0.8))))
        value = share * np.exp(random.normal(0, _between(random, 1e-5, 0.03), len(time)))
        asked = rows + spread_over(random, POINTS, 2 * rows)
        made.append(Window(time, value, rows, asked, rate=rate * (1 - share[rows - 1])))
    return made


def projects(count: int, random: Random) -> list[Window]:
    """A total that rests between additions, which grow as the field takes off."""
    made = []
    for _ in range(count):
        rows = random.integers(4, 25)
        time = np.arange(rows + random.integers(6, 12), dtype=float)
        size = np.exp(
            random.uniform(0, 0.35) * time + random.normal(0, random.uniform(0.7, 2), len(time))
        )
        added = random.random(len(time)) < random.uniform(0.05, 0.7) + time * random.uniform(
            0, 0.03
        )
        value = _between(random, 0.1, 5) + np.cumsum(size * added)
        asked, scale = rows + random.integers(6, size=POINTS), np.diff(value).mean() or np.nan
        made.append(Window(time, value, rows, asked, scale=scale))
    return made


def roll_outs(count: int, random: Random) -> list[Window]:
    """A share that closes on its ceiling in uneven strides, with setbacks, in whole numbers."""
    made = []
    for _ in range(count):
        rows = random.integers(6, 30)
        time, pace = np.arange(rows + 8.0), _between(random, 0.1, 0.8)
        strides = (
            pace * random.gamma(1.5, 1 / 1.5, len(time)) * np.exp(-time / random.uniform(5, 30))
        )
        strides += random.standard_t(3, len(time)) * _between(random, 0.05, 0.3)
        value = np.ceil(100 / (1 + np.exp(random.uniform(0.5, 4.5) - np.cumsum(strides))))
        asked, scale = rows + random.integers(8, size=POINTS), np.abs(np.diff(value)).mean()
        made.append(Window(time, value, rows, asked, scale=scale or np.nan))
    return made


def volumes(count: int, random: Random) -> list[Window]:
    """The fleet's kinds, as use or as free space, with histories of any length and fineness."""
    # A new pace is rare among the kinds, but it is what fills a disk unexpectedly.
    made, kinds = [], [*fleet.KINDS, *["speedup"] * 3]
    for number in range(count):
        kind = kinds[number % len(kinds)]
        start = pd.Timestamp("2026-11-01") + pd.Timedelta(hours=int(random.integers(168)))
        times = pd.date_range(start, periods=fleet.PAST + fleet.FUTURE, freq="h")
        value = fleet.share_used(kind, times, random)
        value = np.maximum(1.02 - value, 0) if random.random() < 0.5 else value
        value[: fleet.PAST] = fleet.as_read(kind, value[: fleet.PAST].copy(), random)
        every = random.choice([1, 1, 1, 6, 24])
        first = random.choice([0, 0, random.integers(fleet.PAST - 7 * 24)])
        kept = np.flatnonzero(~np.isnan(value))
        kept = kept[(kept >= first) & (kept % every == every - 1)]
        known = int(np.sum(kept < fleet.PAST))
        left = len(kept) - known
        asked = known + np.append(
            spread_over(random, POINTS - 3, left), random.integers(left, size=3)
        )
        if known >= 5:
            seconds = times.to_numpy().astype("M8[s]").astype(float)
            made.append(Window(seconds[kept], value[kept], known, asked))
    return made
