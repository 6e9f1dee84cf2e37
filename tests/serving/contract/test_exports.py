"""Our own exports, whose answers are known exactly."""

import math

import pandas as pd
import pytest

from growthcast.serving import Client

from ..models import EPOCH
from ..servers import fails, outputs, request

NEW_YEAR = pd.Timestamp("2030-01-01").timestamp()
DAY = 86_400


def test_timestamps_15_seconds_apart_keep_nine_digits(server):
    doubling = outputs(server.predict(request("ticks", "doubling_time", series=[""])))
    assert doubling["doubling_time"] == pytest.approx([15], rel=1e-9)
    forecast = outputs(server.predict(request("ticks", time=[EPOCH + 150.0])))
    assert forecast["value"] == pytest.approx([1024], rel=1e-7)


def test_two_features_give_the_plane(server):
    reply = server.predict(request("plane", features=[[1.0, 1.0], [10.0, 0.0]]))
    assert outputs(reply)["value"] == pytest.approx([0, 21], abs=1e-9)


@pytest.mark.parametrize("features", [[[1.0], [2.0], [3.0]], [1.0, 2.0]])
def test_a_wrong_shape_is_refused_and_does_not_broadcast(server, features):
    with fails("INVALID_ARGUMENT"):
        server.predict(request("plane", features=features))


def test_inputs_of_different_lengths_are_refused(server):
    with fails("INVALID_ARGUMENT", "same number of rows"):
        server.predict(request("disks", series=["fast"], time=[NEW_YEAR, NEW_YEAR]))


def test_a_bad_row_fails_alone(server):
    later = NEW_YEAR + 20 * DAY
    rows = [("slow", later), ("nope", later), ("fast", math.nan)]
    body = {"instances": [{"series": series, "time": time} for series, time in rows]}
    _, reply = server.http("/v1/models/disks:predict", body)
    values, statuses = ([row[key] for row in reply["predictions"]] for key in ("value", "status"))
    assert values == pytest.approx([4000, math.nan, math.nan], nan_ok=True)
    assert statuses == ["ok", "unknown series", "non-finite input"]


def test_the_client_takes_and_gives_dates(server):
    with Client(server.grpc, "disks") as client:
        forecast = client.forecast(["2030-01-21"])
        reach = client.time_to_reach(above=1000 * 2**12)
        assert client.doubling_time().doubling_time.tolist() == pytest.approx([2, 10])
    assert forecast.value.tolist() == pytest.approx([1000 * 2**10, 4000])
    assert set(forecast.time) == {pd.Timestamp("2030-01-21")}
    assert reach.time.dt.round("s").tolist() == list(pd.to_datetime(["2030-01-25", "2030-05-01"]))
