"""Each output of the signatures, once, in the order that tables show them.

Neither gRPC nor TensorFlow keeps a signature's outputs in order.
"""

import math

CURRENT_RATE = ("current_rate", "current_rate_lower", "current_rate_upper")
FORECAST = ("value", "lower", "upper", "mean", "trend")
RATE = ("rate", "rate_lower", "rate_upper", "factor", *CURRENT_RATE)
DOUBLING = (
    *("doubling_time", "doubling_lower", "doubling_upper"),
    *("halving_time", "halving_lower", "halving_upper", "current_doubling_time"),
)
REACH = ("time", "earliest", "latest")
STANDING = ("last_time", "last_value", "flat_since")
HISTORY = ("value", "lower", "upper", *RATE[:3])
DIFFERENCES = tuple(
    f"{rate}_difference{bound}"
    for rate in ("rate", "current_rate")
    for bound in ("", "_lower", "_upper")
)
CEILING = ("ceiling", "ceiling_lower", "ceiling_upper")
_FORMAT_3 = ("first_time", "peak_rate", "peak_time", *CEILING, "capacity", "flat_since")
TIMES = (
    "time",
    "earliest",
    "latest",
    "change_time",
    "first_time",
    "last_time",
    "peak_time",
    "flat_since",
)
CURRENT = (*CURRENT_RATE, "current_doubling_time", "current_slope")
RESULT = (
    *("status", "rows", "skipped", *RATE[:4], *DOUBLING[:6]),
    *("intercept", "coefficients", "standard_errors", "r_squared", "shape", "loss"),
    *("change_time", "rate_since_change", "slope", "change_per_doubling", "last_time"),
    *(*CURRENT, "seasons", "set_aside", *_FORMAT_3),
)
RANKED = (
    *("status", "rows", *RATE[:3], *CURRENT_RATE, "peak_rate", "slope", "current_slope"),
    *("coefficients", "standard_errors", "r_squared", "shape", "ceiling", "seasons", "change_time"),
)
"""The result fields that it takes to rank series, and to print the ranking."""

DEFAULTS: dict[str, object] = {"seasons": "", "set_aside": 0} | dict.fromkeys(
    (*CURRENT, *_FORMAT_3, *STANDING), math.nan
)
"""What stands in for each field that a model of an older format does not have."""
