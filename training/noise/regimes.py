"""Runs the noise model, and again from each change that it finds."""

from typing import NamedTuple

import numpy as np

from growthcast.model.arrays import Columns, Floats
from growthcast.training.noise.counts import prepare_counts
from growthcast.training.noise.locate import locate_changes
from growthcast.training.noise.pooling import Layout, pool
from growthcast.training.noise.program import XLA_MIN_SERIES, program_for
from growthcast.training.noise.trends import LINEAR, LOG, Trends
from growthcast.training.rows import Rows

_MOST_CHANGES = 4
# Residuals below this share of the target's own spread are rounding error.
_ROUNDING = 1e-10
_RULED_OUT, _ALL_BUT_RULED_OUT = -1e30, -1e9


class Regimes(NamedTuple):
    model: Columns
    """The program's outputs, for the time since the latest change."""
    drift_error: Floats
    """[scales, series]: of the slope over the whole span, per span."""
    change_time: Floats


def follow_regimes(
    rows: Rows, trends: Trends, layout: Layout, data: Columns, device: str
) -> Regimes:
    """`data` comes from `program_data`. Afterwards it describes the changes too."""
    series = np.arange(len(trends.last))
    counts, xla = bool(trends.poisson.any()), len(series) >= XLA_MIN_SERIES
    program = program_for(counts, xla, device)
    latest = model = program(data, series)
    drift_error, change_time = model["drift_error"].copy(), np.full(len(series), np.nan)

    for _ in range(_MOST_CHANGES):
        found = latest["found"] & trends.fitted[:, series].any(axis=0)
        # Devices may round differently, and a team must agree on how many passes to make.
        found = rows.team.gather({"found": found})[0]["found"]
        if not found.any():
            break
        series, near = series[found], {name: part[..., found] for name, part in latest.items()}
        change_time[series] = locate_changes(rows, trends, series, near)
        elapsed = change_time[series] - trends.last[series]
        bucket = layout.bucket(elapsed, series)
        # A bucket that starts before the change belongs to neither side.
        count, _, time, time_squared = data["sums"][:4, series, bucket]
        mixed = time_squared - 2 * time * elapsed + count * elapsed**2 > 1e-12 * time_squared
        mixed &= np.any(
            data["sums"][0, series] * (np.arange(layout.size) > bucket[:, None]), axis=1
        )
        data["sums"][:, series[mixed], bucket[mixed]] = 0
        later = (data["sums"][0, series] > 0) & (np.arange(layout.size) >= bucket[:, None])
        data["forgets"][series, later.argmax(axis=1)] = 1 + near["turns"]

        latest = program(data, series)
        for name, part in latest.items():
            model[name][..., series] = part
    return Regimes(model, drift_error, change_time)


def program_data(
    rows: Rows, trends: Trends, layout: Layout, latest: Floats, damps: bool
) -> Columns:
    """The inputs of a `NoiseProgram`, with the features at their `latest` values."""
    slope = trends.coefficients[:, 0] * trends.span
    sums = pool(rows, trends, layout)
    count_unit, least_white = np.zeros((2, len(trends.span)))
    # Sums on a scale that a series lacks, such as the logarithm of a debt, mean nothing.
    sums[1, ~trends.fitted[LOG]] = 0
    sums[4::2, ~trends.fitted[LOG]] = sums[5::2, ~trends.fitted[LINEAR]] = 0
    sums[:, ~trends.fitted.any(axis=0)] = 0
    shape_prior = np.where(trends.fitted, trends.shape_prior, _RULED_OUT)
    if trends.poisson.any():
        counted = np.flatnonzero(trends.poisson)
        unit, roughness, emptied = prepare_counts(sums, counted)
        count_unit[counted] = unit
        # Counts have counting noise under any process: most of their noise, unless they stray far.
        counting = np.minimum(unit, 2 * roughness)
        least_white[counted] = np.minimum(
            2 * counting / np.maximum(trends.variance[LOG, counted], unit), 1
        )
        shape_prior[LOG, counted[emptied]] = _ALL_BUT_RULED_OUT
    by_scale = {
        "height": np.nan_to_num(trends.height_at(latest)),
        "slope": slope,
        "shape_prior": shape_prior,
        "rounding": np.maximum(np.square(_ROUNDING * trends.spread), 1e-300),
    }
    return {name: numbers[:, None] for name, numbers in by_scale.items()} | {
        "sums": sums,
        "forgets": np.zeros((len(trends.last), layout.size)),
        "span": trends.span,
        "count_growth": slope[LOG] * trends.like_counts,
        "count_unit": count_unit,
        "least_white": least_white,
        "damps": np.full_like(trends.span, damps),
        "may_be_steady": (trends.fitted[LOG] & trends.fitted[LINEAR] & (slope[LOG] > 0)) * 1.0,
    }
