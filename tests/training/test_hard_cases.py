"""Small inputs that trip other tools: zeros, signs, precision, columns and short series."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from growthcast.model import DataError, UsageError, load
from growthcast.model.framework import keras
from growthcast.training import train

pytestmark = pytest.mark.usefixtures("quick_exports")


def fitted(y, t=None, **options):
    return train(pd.DataFrame({"t": np.arange(len(y)) if t is None else t, "y": y}), **options)


def result(*given, **options):
    return fitted(*given, **options).table().iloc[0]


def test_zeros_take_the_poisson_loss():
    found = result([0, 1, 0, 2, 3, 0, 8, 13])
    assert (found.loss, found.rate) == ("poisson", pytest.approx(0.600851, abs=1e-6))


def test_a_negative_value_cannot_be_exponential_and_its_row_is_named():
    with pytest.raises(DataError, match=r"row 1\b.* holds -0\.002"):
        fitted([-0.002, 0.001, 0.004, 0.02], trend="exponential")


def test_negative_values_are_linear_by_default_and_have_no_rate():
    found = result([-3, -1, 1, 3])
    assert (found["shape"], found.slope) == ("linear", pytest.approx(2))
    assert np.isnan(found.rate)


def test_counts_with_no_finite_rate_fall_back_on_a_line_or_are_refused():
    assert np.isnan(result([0, 0, 0, 5]).rate)
    with pytest.raises(DataError, match="did not converge"):
        fitted([0, 0, 0, 5], trend="exponential")


def test_calendar_years_do_not_underflow():
    fit = fitted([1, 2, 4, 8, 16, 32], np.arange(2015, 2021))
    assert fit.doubling_time().iloc[0, 1:4].tolist() == pytest.approx([1, 1, 1])
    assert fit.forecast([2021]).loc[0, ["value", "lower", "upper"]].tolist() == pytest.approx(
        [64] * 3
    )


def test_timestamps_keep_their_digits_through_export_and_keras(tmp_path):
    times = 1700000037 + 15 * np.arange(8)
    fit = fitted(2.0 ** np.arange(8), times, date_format="number")
    fit.export(tmp_path / "model", report=False)
    fit.keras_model.save(tmp_path / "line.keras")

    with load(tmp_path / "model") as model:
        assert model.doubling_time().doubling_time[0] == pytest.approx(15, rel=1e-9)
        assert model.forecast([times[-1] + 15]).value[0] == pytest.approx(256, rel=1e-9)
    line = keras.saving.load_model(tmp_path / "line.keras").predict(times, verbose=0)
    np.testing.assert_allclose(np.exp(line[:, 0]), 2.0 ** np.arange(8), rtol=1e-9)


@pytest.mark.parametrize("times", [[1, 2, 3, 4, 35], [0, 1, 2, 10]])
def test_uneven_times_and_huge_values_need_no_tuning(times):
    assert result(2.0 ** np.array(times), times).doubling_time == pytest.approx(1, rel=1e-12)


def test_a_constant_has_a_rate_of_exactly_zero():
    assert result([5] * 10).rate == 0


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_the_unit_of_the_value_does_not_matter(unit):
    assert result(unit * 3.0 ** np.arange(6)).factor == pytest.approx(3)


YEARS = pd.DataFrame({"year": np.arange(2000, 2010), "y": np.arange(10) ** 2 + 1})


def test_a_constant_feature_is_named():
    with pytest.raises(DataError, match="'site' is constant"):
        train(YEARS.assign(site=0.1), time="year", value="y", features="site")


def test_collinear_features_are_both_named():
    with pytest.raises(DataError, match="'months' is collinear with 'year'"):
        train(YEARS.assign(months=12 * YEARS.year), value="y", features=["year", "months"])


def test_short_series_get_a_status_and_do_not_stop_the_others():
    t = np.array([*range(30), 0, 1, 0])
    table = pd.DataFrame({"name": ["long"] * 30 + ["two"] * 2 + ["one"], "t": t, "y": 1.1**t})

    fit = train(table, by="name")

    results, forecasts = fit.table(), fit.forecast([40])
    assert results.factor[0] == pytest.approx(1.1)
    assert [status[:15] for status in results.status] == [
        "ok",
        "too few rows: 2",
        "too few rows: 1",
    ]
    assert forecasts.status.tolist() == results.status.tolist()
    assert forecasts.value.isna().tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trend": "cubic"}, "--trend must be one of"),
        ({"level": 95}, "--level must be between 0 and 1"),
        ({"trend": "linear", "loss": "poisson"}, "cannot go with"),
        ({"per": "day"}, "--per converts dates"),
        ({"distributed": True}, "needs TF_CONFIG"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        train(YEARS, **options)


@pytest.mark.parametrize(
    ("y", "remark"),
    [
        ([1, 2, 0, 8, 16], r"'y' is zero at row 3\b.*Poisson"),
        ([1, 2, 4, -1, 16], r"'y' has no logarithm at row 4\b.*linear"),
        ([0, 0, 0, 5], "No growth rate converges"),
    ],
)
def test_a_row_that_decides_the_kind_of_fit_is_named(y, remark):
    (note,) = fitted(y).notes
    assert re.search(remark, note)


def test_unix_time_is_offered_and_milliseconds_do_not_pass_for_seconds():
    seconds, y = 1_767_225_600 + 86_400 * np.arange(5), 2 ** np.arange(5)
    assert "--date-format unix" in fitted(y, seconds).notes[0]
    assert result(y, 1000 * seconds, date_format="unix-ms").doubling_time == pytest.approx(1)
    with pytest.raises(DataError, match="1767225600000"):
        fitted(y, 1000 * seconds, date_format="unix")


def test_a_flag_beside_a_single_series_does_not_split_it():
    table = YEARS.assign(holiday=[True, False] * 5, dow=["Mon", "Mon", "Tue", "Tue", "Tue"] * 2)
    assert train(table).table().rows.tolist() == [10]


@pytest.mark.parametrize(("dated", "unit"), [(True, "days"), (False, "year")])
def test_a_fit_checks_the_unit_that_it_is_asked_for(dated, unit):
    fit = fitted(2.0 ** np.arange(5), pd.date_range("2024", periods=5) if dated else None)
    with pytest.raises(UsageError, match="--per"):
        fit.per(unit)


def test_editing_a_frame_afterwards_does_not_change_its_fit():
    table = pd.DataFrame({"t": np.arange(9.0), "y": 2.0 ** np.arange(9)})
    fit = train(table)
    table.loc[:, "y"] = 7.0
    (block,) = fit.estimate.summary.rows
    assert block.value.tolist() == [2**n for n in range(9)]


def test_reading_a_bad_file_imports_neither_tensorflow_nor_numba(tmp_path):
    (tmp_path / "bad.csv").write_text("just words\n")
    program = (
        "import sys; from growthcast.training import train\n"
        "try: train(sys.argv[1])\n"
        "except ValueError: print({'tensorflow', 'numba'} & {*sys.modules})"
    )
    command = [sys.executable, "-c", program, tmp_path / "bad.csv"]
    assert subprocess.check_output(command, text=True) == "set()\n"
