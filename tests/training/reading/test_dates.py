from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from growthcast.model.errors import DataError
from growthcast.training.reading.dates import DateReader, period

MOMENTS = st.datetimes(datetime(1000, 1, 1), datetime(9998, 1, 1), timezones=st.just(UTC))
FORMS = {
    "%Y-%m-%d": None,
    "%Y/%m/%d %H:%M": None,
    "%Y-%m-%dT%H:%M:%S.%fZ": None,
    "%Y-%m": None,
    "%YM%m": None,
    "%m/%Y": None,
    "%b %Y": None,
    "%Y %b": None,
    "%B %d, %Y": None,
    "%d-%b-%Y": None,
    "%a, %d %b %Y %H:%M:%S GMT": None,
    "%d.%m.%Y": True,
    "%d/%m/%Y %H:%M:%S": True,
    "%m/%d/%Y %I:%M %p": False,
}


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def table(*times, name="when"):
    return f"{name},n\n" + "".join(f"{time},{n}\n" for n, time in enumerate(times, 1))


@pytest.mark.parametrize("form", FORMS)
@given(moment=MOMENTS)
def test_each_form_agrees_with_strptime(form, moment):
    cell = moment.strftime(form)
    expected = datetime.strptime(cell, form).replace(tzinfo=UTC).timestamp()
    assert DateReader(FORMS[form])(pa.array([cell]))[0] == pytest.approx(expected, abs=1e-4, rel=0)


@given(MOMENTS, st.integers(-48, 56))
def test_an_offset_gives_the_same_instant(moment, quarter_hours):
    moment = moment.replace(microsecond=0)
    cell = moment.astimezone(timezone(timedelta(minutes=15 * quarter_hours))).isoformat()
    assert DateReader()(pa.array([cell]))[0] == DateReader().read(cell) == moment.timestamp()


@given(
    st.from_regex(r"[0-9]{1,4}([-/. qwm][0-9]{1,4}){1,2}( [0-9]{1,2}:[0-9]{2})?", fullmatch=True)
)
def test_a_period_is_refused_or_at_most_a_year_long(cell):
    span = period(cell, day_first=True)
    assert span is None or 0 <= span[1] - span[0] <= 366 * 86_400


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["2020 Q2", "2020Q3"], {}, (2020, 4, 1)),
        (["Q4 2020", "Q1 2021"], {}, (2020, 10, 1)),
        (["2020-W02", "2020-W03"], {}, (2020, 1, 6)),
        (["1st Sept 2020", "2nd Oct 2020"], {}, (2020, 9, 1)),
        (["01/02/2020", "13/02/2020"], {}, (2020, 2, 1)),
        (["01/02/2020", "01/13/2020"], {}, (2020, 1, 2)),
        (["01/01/2019", "01/01/2020"], {}, (2019, 1, 1)),
        (["01.02.2020", "01.03.2020"], {}, (2020, 2, 1)),
        (["1/22/20", "1/23/20"], {}, (2020, 1, 22)),
        (["20200131", "20200229"], {}, (2020, 1, 31)),
        (["01/02/2020", "01/03/2020"], {"date_format": "%d/%m/%Y"}, (2020, 2, 1)),
        (["Jan-20", "Feb-20"], {"date_format": "%b-%y"}, (2020, 1, 1)),
        (["43831.5", "43832"], {"date_format": "excel"}, (2020, 1, 1, 12)),
        (["1577836800", "1577836900"], {"date_format": "unix"}, (2020, 1, 1)),
    ],
)
def test_a_column_of_dates(read, cells, options, first):
    result = read(table(*cells), **options)
    assert (result.table.dated, result.times[0]) == (True, seconds(*first))


def test_excel_days_are_dates_only_under_a_calendar_heading(read):
    dated = read(table(43831, 43862, name="Date"))
    assert dated.times == [seconds(2020, 1, 1), seconds(2020, 2, 1)]
    assert "Excel dates" in dated.notes
    assert read(table(43831, 43862, name="step")).times == [43831, 43862]
    assert read(table(43831, 43862, name="Date"), date_format="number").times == [43831, 43862]


@pytest.mark.parametrize("times", [[1700000037, 1700000052], [1971.875, 1972.25], [2019, 2020]])
def test_numeric_time_keeps_its_unit(read, times):
    result = read(table(*times, name="time"))
    assert (result.table.dated, result.times) == (False, times)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2020", "01/03/2020"], "'when' holds '01/02/2020' in row 1 .* '%d/%m/%Y' or"),
        (["13/02/2020", "02/14/2020"], "with the day first, but row 2"),
        (["2020-02-28", "2020-02-30"], "row 2 of .* holds '2020-02-30'"),
        (["Jan-20", "Feb-20"], "--date-format"),
        (["1/22/55", "1/23/55"], "--date-format"),
        (["2001-02", "2002-03"], "financial years"),
    ],
)
def test_doubtful_dates_are_refused(read, cells, message):
    with pytest.raises(DataError, match=message):
        read(table(*cells))


def test_a_date_far_down_settles_the_order(read, small_blocks):
    result = read(table(*["01/02/2020"] * 2000, "13/02/2020"))
    assert result.times[0] == seconds(2020, 2, 1)
