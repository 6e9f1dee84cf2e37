import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from growthcast.training.report.axes import Axis

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def seconds(*dates):
    return np.array(dates, "M8[ms]").astype(float) / 1000


@pytest.mark.parametrize(
    ("kind", "values", "labels"),
    [
        ("linear", [1971, 2018], ["1970", "1980", "1990", "2000", "2010"]),
        ("linear", [0, 0.4], ["0", "0.1", "0.2", "0.3", "0.4"]),
        ("linear", [-2e9, 2e9], ["-2B", "-1B", "0", "1B", "2B"]),
        ("log", [1e3, 1e18], ["100k", "10B", "1e15"]),
        ("log", [0, 1, 50], ["1", "2", "5", "10", "20", "50"]),
        ("count", [0, 1], ["0", "1"]),
        ("date", seconds("1947-01-01", "2017-01-01"), ["1960", "1980", "2000"]),
        ("date", seconds("2020-01-21", "2020-05-01"), ["2020-02", "2020-03", "2020-04", "2020-05"]),
        (
            "date",
            seconds("2020-01-01T09", "2020-01-01T09:00:01"),
            [f"2020-01-01 09:00:{n / 5:06.3f}" for n in range(6)],
        ),
        ("date", seconds("9990", "10010"), ["9990", "9992", "9994", "9996", "9998"]),
    ],
)
def test_ticks_are_round(kind, values, labels):
    ticks = Axis.around("", kind, values).ticks(6)
    if kind == "date":
        assert list(ticks) == seconds(*ticks.values()).tolist()
    assert list(ticks.values()) == labels


def test_an_exploding_band_cannot_flatten_the_rows():
    axis = Axis.around("", "linear", [10, 20], [-np.inf, 5, 1e90, np.nan])
    np.testing.assert_allclose(axis.limits, [4, 31])


@settings(max_examples=200)
@given(
    st.sampled_from(["linear", "log", "date", "count"]),
    st.lists(st.floats(), max_size=3),
    st.integers(2, 8),
)
def test_any_numbers_give_an_axis_with_few_and_distinct_ticks(kind, values, most):
    axis = Axis.around("", kind, values)
    assert -np.inf < axis.low < axis.high < np.inf
    labels = list(axis.ticks(most).values())
    assert len(set(labels)) == len(labels) <= most + 2
