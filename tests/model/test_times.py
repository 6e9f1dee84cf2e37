from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from growthcast.model import UsageError
from growthcast.model.times import decode_times, encode_times

NEW_YEAR_2031 = 1924992000  # date -ud 2031-01-01 +%s


@pytest.mark.parametrize(
    "time",
    [
        *(2031, "2031", "2031-01", "2031-01-01", "2031-01-01T02:00:00+02:00"),
        *(date(2031, 1, 1), np.datetime64("2031"), pd.Timestamp("2030-12-31 19:00", tz="EST")),
    ],
)
def test_ways_to_write_a_date(time):
    assert encode_times([time], dated=True).tolist() == [NEW_YEAR_2031]


@given(st.datetimes().map(lambda moment: moment.replace(microsecond=0)))
def test_dates_travel_as_unix_seconds_and_come_back(moment: datetime):
    seconds = encode_times(moment.isoformat(), dated=True)
    assert seconds[0] == moment.replace(tzinfo=UTC).timestamp()
    assert abs(decode_times(seconds, dated=True)[0] - np.datetime64(moment)) < np.timedelta64(
        1, "ms"
    )


@pytest.mark.parametrize("time", ["01/02/2031", NEW_YEAR_2031, 2031.5, "", "2031-13"])
def test_what_is_not_plainly_a_date_is_refused(time):
    with pytest.raises(UsageError, match="time is a date"):
        encode_times([time], dated=True)


def test_a_date_is_refused_where_time_is_a_number():
    with pytest.raises(UsageError, match="time is a number"):
        encode_times(["2031-01-01"], dated=False)


def test_an_open_end_is_no_date():
    assert np.isnat(decode_times(np.array([np.inf, np.nan, 1e30]), dated=True)).all()
