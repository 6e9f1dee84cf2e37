from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from growthcast.model.errors import DataError, UsageError
from growthcast.model.times import period
from growthcast.training.reading.dates import DateReader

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
    "%d.%m.%Y": "day",
    "%d/%m/%Y %H:%M:%S": "day",
    "%m/%d/%Y %I:%M %p": "month",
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
    span = period(cell, "day")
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
        (["24.01.31", "24.02.01", "24.02.02"], {}, (2024, 1, 31)),
        (["24-01-30", "24-01-31", "24-02-01"], {}, (2024, 1, 30)),
        (["30/01/24", "31/01/24", "01/02/24"], {}, (2024, 1, 30)),
        (["31/12/19", "31/12/20", "31/12/21"], {}, (2019, 12, 31)),
        (["1/1/19", "1/1/20", "1/1/21"], {}, (2019, 1, 1)),
        (["2020 W02", "2020 W03"], {}, (2020, 1, 6)),
        (["Week 2 2020", "Week 3 2020"], {}, (2020, 1, 6)),
        (["202002", "202003", "202004"], {}, (2020, 2, 1)),
        (["202052", "202053", "202101"], {}, (2020, 12, 21)),
        (["2020-52", "2020-53", "2021-01"], {}, (2020, 12, 21)),
        (["2020.1", "2020.11", "2020.12", "2021.01"], {}, (2020, 10, 1)),
        (["2020.2", "2020.3", "2020.4", "2021.1"], {}, (2020, 4, 1)),
        (["2020122800", "2020122806"], {}, (2020, 12, 28)),
        (["20201228063000", "20201228064500"], {}, (2020, 12, 28, 6, 30)),
        (["202002", "202003"], {"date_format": "year-week"}, (2020, 1, 6)),
        (["1577836800", "1577836900"], {"dated": True}, (2020, 1, 1)),
        (['"1/13/2020, 9:30:00\u202fPM"', '"1/14/2020, 9:30:00 AM"'], {}, (2020, 1, 13, 21, 30)),
        (["1/22/20", "1/23/20", "2/1/20"], {}, (2020, 1, 22)),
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


@pytest.mark.parametrize(
    "times",
    [
        [1700037, 1700052],
        [200001, 200060],
        [2020.1, 2020.5, 2020.9],
        [1971.875, 1972.25],
        [2019, 2020],
    ],
)
def test_numeric_time_keeps_its_unit(read, times):
    result = read(table(*times, name="time"))
    assert (result.table.dated, result.times) == (False, times)


@pytest.mark.parametrize(
    ("name", "first", "dated"),
    [
        *((name, 200001, False) for name in ("t", "time", "when")),
        ("step", 201901, False),
        ("month", 200001, True),
        ("t", 201901, True),
    ],
)
def test_a_counter_is_no_run_of_months(read, name, first, dated):
    assert read(table(*range(first, first + 12), name=name)).table.dated == dated


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2020", "01/03/2020"], "'when' holds '01/02/2020' in row 1 .* '%d/%m/%Y' or"),
        (["13/02/2020", "02/14/2020"], "with the day first, but row 2"),
        (["2020-02-28", "2020-02-30"], "row 2 of .* holds '2020-02-30'"),
        (["Jan-20", "Feb-20"], "--date-format"),
        (["1/22/55", "1/23/55"], "--date-format"),
        (["24/01/13", "24/01/14", "24/01/15"], "whether the day or the year comes first"),
        (["22:00", "23:00", "0:00", "1:00"], "pass midnight"),
        (["2001-02", "2002-03"], "financial years"),
    ],
)
def test_doubtful_dates_are_refused(read, cells, message):
    with pytest.raises(DataError, match=message):
        read(table(*cells))


def test_a_date_far_down_settles_the_order(read, small_blocks):
    result = read(table(*["01/02/2020"] * 2000, "13/02/2020"))
    assert result.times[0] == seconds(2020, 2, 1)


@pytest.mark.parametrize(
    "cells",
    [
        *(["März 2025", "Mai 2025"], ["Mrz 2025", "Mai 2025"], ["mars 2025", "mai 2025"]),
        *(["marzo de 2025", "mayo de 2025"], ["1 marzo 2025", "1 maggio 2025"]),
        *(["1 mrt. 2025", "1 mei 2025"], ["1 marca 2025", "1 maja 2025"]),
        *(["março 2025", "maio 2025"], ["март 2025", "май 2025"]),
    ],
)
def test_month_names_in_other_languages(read, cells):
    assert read(table(*cells)).times == [seconds(2025, 3, 1), seconds(2025, 5, 1)]


@pytest.mark.parametrize("name", ["time", "Timestamp", "created_at", "clock", "epoch_ms"])
@pytest.mark.parametrize("ticks", [1, 10**3, 10**9])
def test_unix_times_are_dates_if_heading_and_range_agree(read, name, ticks):
    times = [1_700_000_037, 1_700_000_052]
    cells = [time * ticks for time in times]
    result = read(table(*cells, name=name))
    assert (result.table.dated, result.times) == (True, times)
    assert not read(table(*cells, name=name), date_format="number").table.dated
    assert not read(table(*cells, name=name), dated=False).table.dated
    assert not read(table(*cells, name="tokens")).table.dated


@pytest.mark.parametrize(("name", "second"), [("week", (2020, 1, 6)), ("month", (2020, 2, 1))])
@pytest.mark.parametrize("mark", ["", "-", "."])
def test_the_heading_tells_weeks_from_months(read, name, second, mark):
    assert read(table(f"2020{mark}01", f"2020{mark}02", name=name)).times[1] == seconds(*second)


@pytest.mark.parametrize(
    ("header", "rows", "second"),
    [
        ("Year,Month", ["2020,Jan", "2020,Feb"], (2020, 2, 1)),
        ("Monat,Jahr", ["Januar,2020", "März,2020"], (2020, 3, 1)),
        ("year,quarter", ["2020,1", "2020,2"], (2020, 4, 1)),
        ("year,qtr", ["2020,Q1", "2020,Q3"], (2020, 7, 1)),
        ("Year,Period", ["2020,M01", "2020,M02"], (2020, 2, 1)),
        ("YEAR,WEEK", ["2020,1", "2020,2"], (2020, 1, 6)),
        ("year,quarter,month", ["2020,1,1", "2020,1,2"], (2020, 2, 1)),
        ("year,month,day", ["2020,1,5", "2020,1,6"], (2020, 1, 6)),
        ("year,month,day,hour,minute", ["2020,1,5,9,0", "2020,1,5,9,5"], (2020, 1, 5, 9, 5)),
        ("date,time", ["2020-01-05,09:00", "2020-01-05,14:30"], (2020, 1, 5, 14, 30)),
        ("date,hour", ["13/01/2020,9", "13/01/2020,10"], (2020, 1, 13, 10)),
    ],
)
def test_a_time_split_over_columns(read, header, rows, second):
    result = read(table(*rows, name=header))
    assert (result.times[1], result.values, result.table.by) == (seconds(*second), [1, 2], ())


def test_time_repeats_for_columns_with_other_headings(read):
    result = read(table("2020,1", "2020,2", ",3", name="a,b"), time=["a", "b"])
    assert result.times == [seconds(2020, 1, 1), seconds(2020, 2, 1)]
    assert result.table.skipped.tolist() == [1]


@pytest.mark.parametrize(
    "content",
    [
        "Year,Q1,Q2,Q3,Q4,Total\n2020,1,2,3,4,10\n2021,5,6,7,8,26\n2022,9,10,11,12,42\n",
        "Jahr;Januar;April;Juli;Oktober\n2020;1;2;3;4\n2021;5;6;7;8\n2022;9;10;11;12\n",
        "Month,2020,2021,2022\nJan,1,5,9\nApr,2,6,10\nJul,3,7,11\nOct,4,8,12\n",
    ],
)
def test_years_one_way_and_their_parts_the_other(read, content):
    times = [seconds(year, month, 1) for year in (2020, 2021, 2022) for month in (1, 4, 7, 10)]
    assert read(content).of("").tolist() == [times, list(range(1, 13))]


@pytest.mark.parametrize("cell", ["26:30:00", "26:30", "1.02:30:00", '"1 day, 2:30:00"'])
def test_elapsed_time_is_in_hours(read, cell):
    result = read(table("0:00:00", "0:00:36", cell))
    assert (result.table.dated, result.times) == (False, [0, 0.01, 26.5])


def test_totals_among_the_months_are_left_out(read):
    result = read(table("2020 JAN", "2020 FEB", "2020 MAR", "2020 Q1", "2020 APR", "2020 Q2"))
    assert (result.values, result.table.skipped.tolist()) == ([1, 2, 3, 5], [2])


def test_a_row_for_the_whole_year_is_no_month(read):
    assert read(table("2020,M11", "2020,M12", "2020,M13", name="year,period")).values == [1, 2]


def test_dates_of_varying_precision_are_all_kept_with_a_note(read):
    result = read(table("2018", "2019-06", "2020-03-15", "2020-07-01"))
    assert result.values == [1, 2, 3, 4]
    assert "mixes days and months and years" in result.notes


@pytest.mark.parametrize(
    ("options", "days"),
    [
        ({"since": "2d"}, [7, 8, 9]),
        ({"since": timedelta(hours=36)}, [8, 9]),
        ({"since": "2d", "until": "2024-03-05"}, [4, 5]),
        ({"since": "1d", "where": {"disk": "old"}}, [2, 3]),
    ],
)
def test_since_counts_back_from_the_last_reading_or_from_until(read, saved, options, days):
    old = "date,disk,used\n2024-03-01,old,broken\n2024-03-02,old,2\n2024-03-03,old,3\n"
    new = "".join(f"2024-03-0{day},new,{day}\n" for day in range(4, 10)) + "2024-03-30,new,\n"
    paths = [saved(old, "old.csv"), saved("date,disk,used\n" + new, "new.csv")]
    assert read(paths, by="disk", **options).values == days


def test_since_does_not_count_back_from_a_mistyped_year(read):
    days = ["2024-03-01", "2024-03-02", "2042-03-03", "2024-03-04", "2024-03-05"]
    assert read(table(*days), since="3d").values == [2, 3, 4, 5]


def test_workers_count_back_from_the_same_time(read, saved):
    paths = [saved(f"date,y\n2024-0{m}-01,1\n2024-0{m}-28,2\n", f"{m}.csv") for m in (1, 2)]
    assert read(paths, since="6w", share=slice(0, 1)).values == [2]


def test_a_length_of_time_needs_dates(read):
    with pytest.raises(UsageError, match="is a number, so --since cannot be '60d'"):
        read("t,y\n1,2\n2,3\n", since="60d")
