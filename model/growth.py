"""From a continuous growth rate and its interval to the figures that people quote."""

import numpy as np

from growthcast.model.arrays import Columns, Floats


def doubling_time(rate: Floats) -> Floats:
    """`ln 2 / rate`, in the rate's unit of time. What does not grow never doubles: infinity."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.where(rate <= 0, np.inf, np.log(2) / rate)


def growth_figures(rate: Floats, lower: Floats, upper: Floats) -> Columns:
    """The rate, doubling and halving fields. The fastest rate gives the shortest time."""
    with np.errstate(over="ignore"):
        factor = np.exp(rate)
    return {
        "rate": rate,
        "rate_lower": lower,
        "rate_upper": upper,
        "factor": factor,
        "doubling_time": doubling_time(rate),
        "doubling_lower": doubling_time(upper),
        "doubling_upper": doubling_time(lower),
        "halving_time": doubling_time(-rate),
        "halving_lower": doubling_time(-lower),
        "halving_upper": doubling_time(-upper),
    }
