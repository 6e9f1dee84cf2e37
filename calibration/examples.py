"""Puts windows through the steps of `train` that come before the combiner."""

import numpy as np

from calibration.windows import POINTS, Window, pasts
from growthcast.model.framework import tf
from growthcast.training.estimate import fit_lines
from growthcast.training.forecast import bank
from growthcast.training.forecast.courses import in_own_unit
from growthcast.training.forecast.features import filterable
from growthcast.training.forecast.predict import forecasting_for
from growthcast.training.options import Options
from growthcast.training.reading import open_table
from growthcast.training.summary.cluster import SINGLE_PROCESS
from growthcast.training.summary.summarise import summarise

Examples = dict[str, np.ndarray]
# The shares of windows that are taken as under --trend exponential and --trend linear.
_ONLY_LOG, _ONLY_LINEAR = 0.03, 0.03


@np.errstate(all="ignore")
def examples(windows: list[Window], *, dated: bool, random: np.random.Generator) -> Examples:
    """The network's inputs and the truth, with values as shares of the bank's size."""
    columns = {"time": "time", "value": "value", "by": "series"}
    table = open_table(pasts(windows), **columns, date_format="unix" if dated else "number")
    data, lines, _ = fit_lines(summarise(table, Options(), SINGLE_PROCESS, lambda: None))
    cells, scales = filterable(data.summary, lines)
    draw = np.where(scales.all(axis=1), random.random(len(scales)), 0.5)
    scales &= np.column_stack([draw > _ONLY_LINEAR, draw < 1 - _ONLY_LOG])
    forecasting = forecasting_for(data, scales)

    def of_some(some):
        some, own = in_own_unit(some), forecasting.forecastable(some)
        evidence, inputs = forecasting.evidence(some, own, doubts=False)
        about = {"series": some.series.start + own, "unit": some.unit[own], "facts": evidence.facts}
        return (
            {name: a.astype(np.float32) for name, a in inputs.items()}
            | about
            | {"horizons": evidence.horizons}
        )

    parts = [*cells.map(of_some)]
    made = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    series, unit, facts, horizons = map(made.pop, ("series", "unit", "facts", "horizons"))
    chosen = [windows[number] for number in series]
    time, value = (
        np.array([getattr(w, name)[w.asked] for w in chosen]) for name in ("time", "value")
    )
    factor, addend = np.ones_like(time), 0.0
    if lines.model.seasons is not None:
        factor, addend = (
            t.numpy() for t in lines.model.seasons(tf.constant(time), series[:, None])
        )

    step, last, size, offset = (
        facts[:, [c]] for c in (bank.STEP, bank.VALUE, bank.SIZE, bank.OFFSET)
    )
    actual = ((value - addend) / factor / unit[:, None] - last) / size
    ahead = (time - data.readings.sketch.last[series, None]) / step
    usable = np.isfinite(actual) & (np.abs(actual) < 1e6) & (ahead <= horizons[:, -1:])
    weight = np.array([np.broadcast_to(w.weight, POINTS) for w in chosen]) * usable
    actual = np.where(usable, actual, 0)
    # Scores on real sets are in each series' usual change, so its largest windows count most.
    stake = np.nan_to_num(
        size * unit[:, None] * factor / np.array([[w.scale] for w in chosen]), posinf=0
    )
    stake /= np.average(stake * np.abs(actual), weights=weight) or 1
    padding = np.maximum(1 - offset / size, 1 / 3)[:, 0]
    truth = {
        "actual": actual,
        "weight": weight,
        "stake": stake,
        "between": _interpolation(horizons, ahead),
        "floor": np.where(data.readings.sketch.lowest_value[series, None] >= 0, -last / size, -1e9),
        "true_rate": np.array([w.rate for w in chosen])
        * step[:, 0]
        * np.where(scales[series, 0], padding, np.nan),
    }
    made |= {name: array.astype(np.float32) for name, array in truth.items()}
    informative = (made["spread"][:, 1] * made["allowed"][:, 1]).max(axis=1) > 1e-8
    tame = np.abs(made["rise"]).max(axis=(1, 2)) + made["spread"].max(axis=(1, 2)) < 1e6
    return {name: array[informative & tame] for name, array in made.items()}


def _interpolation(horizons: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """[windows, points, horizons]: each knot's share at each point."""
    along = (ahead[..., None] - horizons[:, None, :-1]) / np.diff(horizons)[:, None]
    passed = np.pad(np.clip(along, 0, 1), [(0, 0), (0, 0), (1, 1)], constant_values=(1, 0))
    return -np.diff(passed)
