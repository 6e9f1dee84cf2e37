import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from growthcast.training.report.axes import Axis

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def seconds(*dates):
    return np.array(dates, "M8[ms]").astype(float) / 1000


def labels_of(kind, values):
    axis = Axis.around("", kind, values)
    locator, formatter = axis.ticks()
    locator.create_dummy_axis()
    formatter.set_axis(locator.axis)
    low, high = axis.placed(axis.limits())
    locator.axis.set_view_interval(low, high)
    assert low < high
    return formatter.format_ticks([tick for tick in locator() if low <= tick <= high])


@pytest.mark.parametrize(
    ("kind", "values", "labels"),
    [
        ("linear", [1971, 2018], "1970|1980|1990|2000|2010"),
        ("linear", [-0.2, 0.2], "-0.2|-0.1|0|0.1|0.2"),
        ("linear", [0, 1.5e12], "0|500G|1T|1.5T"),
        ("linear", [0, 3e-7], "0|1e-7|2e-7|3e-7"),
        ("linear", [1e9, 1e9 + 2], "1G|1.000000001G|1.000000002G"),
        ("log", [1e13, 1e16], "10T|100T|1P|10P"),
        ("log", [1e19, 1e22], "1e19|1e20|1e21|1e22"),
        ("log", [0, 1, 50], "1|2|5|10|20|50"),
        ("count", [0, 1], "0|1"),
        ("date", seconds("1947-01-01", "2017-01-01"), "1960|1980|2000"),
        ("date", seconds("2019-10-21", "2020-03-01"), "Nov|Dec|2020|Feb|Mar"),
        ("date", seconds("2020-01-27", "2020-02-02"), "Jan 28|Jan 30|Feb 01"),
    ],
)
def test_ticks_are_round_and_in_one_notation(kind, values, labels):
    assert "|".join(labels_of(kind, values)) == labels


def test_an_exploding_band_cannot_flatten_the_rows():
    axis = Axis.around("", "linear", [10, 20], [-np.inf, 5, 1e90, np.nan])
    np.testing.assert_allclose(axis.limits(), [4, 31])


@settings(max_examples=100)
@given(st.sampled_from(["linear", "log", "date", "count"]), st.lists(st.floats(), max_size=3))
@example("date", seconds("9990", "10010"))
@example("date", seconds("0001", "9999"))
@example("log", [1e-320, 1e308])
def test_any_numbers_give_an_axis_with_few_and_distinct_ticks(kind, values):
    labels = labels_of(kind, values)
    assert len(set(labels)) == len(labels) <= 9
