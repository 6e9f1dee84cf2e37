"""What the compiled noise model is told about each series."""

import numpy as np

from growthcast.model.arrays import Columns, Floats
from growthcast.training.noise.counts import prepare_counts
from growthcast.training.noise.trends import LINEAR, LOG, Trends

# Residuals below this share of the target's own spread are rounding error.
_ROUNDING = 1e-10
_RULED_OUT, _ALL_BUT_RULED_OUT = -1e30, -1e9


def program_data(sums: Floats, trends: Trends, latest: Floats, *, damps: bool) -> Columns:
    """The inputs of a `NoiseProgram`, from `pool`'s sums and the features' `latest` values."""
    # Sums on a scale that a series lacks, such as the logarithm of a debt, mean nothing.
    sums[1, ~trends.fitted[LOG]] = 0
    sums[4::2, ~trends.fitted[LOG]] = sums[5::2, ~trends.fitted[LINEAR]] = 0
    sums[:, ~trends.fitted.any(axis=0)] = 0

    shape_prior = np.where(trends.fitted, trends.shape_prior, _RULED_OUT)
    count_unit, least_white = np.zeros((2, len(trends.span)))
    if len(counted := np.flatnonzero(trends.poisson)):
        unit, roughness, emptied = prepare_counts(sums, counted)
        count_unit[counted] = unit
        # Counts have counting noise under any process: most of their noise, unless they stray far.
        share = np.minimum(unit, 2 * roughness) / np.maximum(trends.variance[LOG, counted], unit)
        least_white[counted] = np.minimum(2 * share, 1)
        shape_prior[LOG, counted[emptied]] = _ALL_BUT_RULED_OUT

    slope = trends.coefficients[:, 0] * trends.span
    by_scale = {
        "height": np.nan_to_num(trends.height_at(latest)),
        "slope": slope,
        "shape_prior": shape_prior,
        "rounding": np.maximum(np.square(_ROUNDING * trends.spread), 1e-300),
    }
    return {name: numbers[:, None] for name, numbers in by_scale.items()} | {
        "sums": sums,
        "forgets": np.zeros(sums.shape[1:]),
        "span": trends.span,
        "count_growth": slope[LOG] * trends.like_counts,
        "count_unit": count_unit,
        "least_white": least_white,
        "damps": np.full_like(trends.span, damps),
        "may_be_steady": (trends.fitted[LOG] & trends.fitted[LINEAR] & (slope[LOG] > 0)) * 1.0,
    }
