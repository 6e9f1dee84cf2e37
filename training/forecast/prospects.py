"""What is known of each series beyond its lines."""

from dataclasses import dataclass

from growthcast.model.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Prospects:
    """Has a row for every series. Times and rates are on the curve's axis."""

    logarithmic: Bools
    """Whether the forecast follows the logarithmic line rather than the linear one."""
    knots: Floats
    """As in `Predictive`."""
    knot_counts: Ints
    rates: Floats
    """As in `Predictive`."""
    quantile: Floats
    standard_errors: Floats
    """[series, inputs], of the reported line's coefficients."""
    rate_margin: Floats
    current_rate: Floats
    current_margin: Floats
    current_slope: Floats
    change_time: Floats
    rate_since_change: Floats
    peak_rate: Floats
    peak_time: Floats
    steepest: Floats
    """The largest slope of the value itself that it surely had."""
    last_slope: Floats
    """By the same smoother, where `current_slope` is the combiner's."""
    extras: dict[str, Floats]
    """The optional fields of `Predictive` that apply."""
