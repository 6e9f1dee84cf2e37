"""How well 95% intervals and alerts hold on simulated series, with the default settings.

Calibration learns from simulations like these, with other seeds. `make calibrate` scores the real
sets, each with weights that never saw it.
"""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import Row
from benchmarks.simulations import KINDS, assess, simulate
from calibration.fleet import fleet
from growthcast.training import train

HEADINGS = ("Figure", "growthcast", "Peer", "Peer's")
SIMULATED = 2000
FLEETS = ((101, 9), (102, 2), (103, 14), (104, 20), (105, 3), (106, 0))
"""Seeds that calibration never used, each with the hour at which the readings end."""


def run() -> Iterator[tuple[str, ...]]:
    for row in (*_alerts(), *_growth(), *_ceilings(), *_overtaking()):
        yield row[: len(HEADINGS)]


def _range(numbers: Iterable[float], form: str = ".1%") -> str:
    return " to ".join(dict.fromkeys(f"{x:{form}}" for x in np.sort([*numbers])[[0, -1]]))


def _alerts() -> Iterator[Row]:
    ours, theirs = {"use": [], "free space": []}, []
    for seed, hour in FLEETS:
        rows, truth, _ = fleet(seed=seed, last_hour=hour)
        now, fills = rows.time.max(), truth.days <= 30
        rows["day"] = (rows.time - now) / pd.Timedelta("1D")
        theirs.append(
            min((_predict_linear(rows, days) != fills).sum() for days in (1, 3, 7, 14, 30))
        )
        for kind, values in (("use", rows.used), ("free space", rows["size"] - rows.used)):
            fit = train(rows.assign(y=values), time="time", value="y", by="volume", capacity="size")
            found = fit.time_to_reach(below=None if kind == "use" else 0, within="30d")
            found = found.set_index("series").join(truth.assign(fills=fills))
            early, late = (
                (found[end] - now) / pd.Timedelta("1D") for end in ("earliest", "latest")
            )
            # It filled at some time in the hour before the reading that shows it.
            held = (early <= found.days) & ~(late < found.days - 1 / 24)
            ours[kind].append(found.assign(held=held))
    for kind, tables in ours.items():
        mistakes = [((each.probability >= 0.5) != each.fills).sum() for each in tables]
        work = f'"Fills within 30 days", from {kind}: mistakes in 2,400'
        shown = f"{_range(mistakes, 'd')}, mean {np.mean(mistakes):.0f}"
        yield Row(work, shown, "`predict_linear`, best window", _range(theirs, "d"))
    every = pd.concat([*ours["use"], *ours["free space"]])
    bins = every.groupby(np.minimum(every.probability * 5 // 1, 4))[["probability", "fills"]].mean()
    shown = ", ".join(f"{said:.0%}: {came:.0%}" for said, came in bins.to_numpy())
    yield Row("Mean probability in five bins, and the share that filled", shown)
    yield Row("Coverage of the date, where it filled", f"{every.held[every.fills].mean():.1%}")


def _predict_linear(rows: pd.DataFrame, days: float) -> pd.Series:
    recent = rows[rows.day > -days]
    terms = recent[["day", "used", "size"]].assign(xy=recent.day * recent.used, xx=recent.day**2)
    mean = terms.groupby(recent.volume).mean()
    slope = (mean.xy - mean.day * mean.used) / (mean.xx - mean.day**2)
    alerted = mean.used + slope * (30 - mean.day) >= mean["size"]
    return alerted.reindex(rows.volume.unique(), fill_value=False)


def _growth() -> Iterator[Row]:
    """Each row gives the range over 15, 30 and 300 points at even and uneven times."""
    peer, found = "least squares", []
    for kind in KINDS:
        cases = product((15, 30, 300), (True, False))
        panels = [simulate(kind, points, even=even, count=SIMULATED) for points, even in cases]
        ours = pd.DataFrame(map(assess, panels))
        theirs = pd.DataFrame(assess(p, noise="independent", trend="exponential") for p in panels)
        for figure, what in {
            "forecast": "forecasts",
            "rate": "rates",
            "current rate": "current rates",
            "first row": "the first row past a target",
        }.items():
            work = f"{kind[0].upper()}{kind[1:]}: coverage of {what}"
            yield Row(work, _range(ours[figure]), peer, _range(theirs[figure]))
        if kind == "independent":
            ratios = _range(ours.score / theirs.score, ".2f")
            yield Row("Independent: interval score", ratios, peer, "1")
        found.append(ours)
    for figure, what in (("changes", "change"), ("seasons", "season"), ("ceilings", "ceiling")):
        worst = pd.concat(found)[figure].max()
        yield Row(f"Series with no {what} that are given one, at worst", f"{worst:.1%}")


def _fit(t: np.ndarray, y: np.ndarray, **options: str) -> object:
    key = np.arange(len(y)).repeat(len(t))
    table = pd.DataFrame({"key": key, "t": np.tile(t, len(y)), "y": y.ravel()})
    return train(table, time="t", value="y", by="key", **options)


def _ceilings() -> Iterator[Row]:
    """Over 15, 30 and 100 points, with even noise and noise in proportion."""
    random = np.random.default_rng(0)
    for stage, middle in (
        ("has levelled off", 0.45),
        ("is past its middle", 0.8),
        ("has yet to turn", 1.1),
    ):
        held = []
        for t in (np.linspace(0, 1, points) for points in (15, 30, 100)):
            curve, noise = 1 / (1 + np.exp(10 * (middle - t))), random.normal(size=(1000, len(t)))
            for y in (curve + 0.02 * noise, curve * np.exp(0.05 * noise)):
                table = _fit(t, y, trend="logistic").table()
                held.append(np.mean((table.ceiling_lower <= 1) & (table.ceiling_upper >= 1)))
        yield Row(f"Coverage of the ceiling, where the curve {stage}", _range(held))


def _overtaking() -> Iterator[Row]:
    """One series passes the other half a span ahead, on its trend."""
    random, pairs = np.random.default_rng(0), np.arange(2000).reshape(2, -1)
    for walks in (False, True):
        held = []
        for points in (15, 30, 100):
            t = np.arange(6 * points) / (points - 1)
            noise = random.normal(0, 0.05, (*pairs.shape, len(t)))
            level = (
                np.array([t, 1.2 + 0.2 * t])[:, None] + walks * noise.cumsum(2) * 3 / points**0.5
            )
            y = np.exp(level + (not walks) * noise).reshape(pairs.size, -1)
            found = _fit(t[:points], y[:, :points]).compare(*pairs)
            first = np.min(
                t + 0 * level[0], 1, where=(level[0] > level[1]) & (t > 1), initial=np.inf
            )
            inside = (found.earliest <= first) & (np.minimum(first, t[-1]) - t[1] <= found.latest)
            held.append(inside[found.behind == found.series].mean())
        kind = "random walks" if walks else "independent noise"
        yield Row(f"Coverage of the overtaking time, with {kind}", _range(held))
