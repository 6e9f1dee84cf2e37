"""Reading from a mock of the HTTP API, which can fail in ways that a real server seldom does."""

import base64
import json
import socket
import ssl
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
import trustme
import urllib3
from numpy.testing import assert_array_equal

from growthcast.model.errors import DataError, GrowthcastError, UsageError
from growthcast.training.reading import open_table
from growthcast.training.reading.prometheus import server

HOUR, DAY = 3600, 86_400
JUNE = 1_590_969_600  # 2020-06-01.
ONE_DAY = {"since": "2020-06-01", "until": "2020-06-01", "step": "1h"}
TOKEN = "GROWTHCAST_PROMETHEUS_TOKEN"


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        mock, url = self.server, urlsplit(self.path)
        asked = dict(parse_qsl(url.query))
        mock.requests.append(asked | {"path": url.path, "auth": self.headers["Authorization"]})
        reply = mock.replies.pop(0) if mock.replies else (200, self.matrix(asked), {})
        if reply == "hang":
            mock.stopped.wait(5)
            return
        status, body, headers = reply
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, text in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(text).replace("PATH", self.path))
        self.end_headers()
        self.wfile.write(body)

    def matrix(self, asked):
        times = range(int(asked["start"]), int(asked["end"]) + 1, int(asked["step"]))
        result = [
            {"metric": labels, "values": values}
            for labels, value_at in self.server.series.get(asked["query"], [])
            if (values := [[t, str(v)] for t in times if (v := value_at(t)) is not None])
        ]
        data = {"resultType": "matrix", "result": result}
        return {"status": "success", "data": data, **self.server.remarks}

    def log_message(self, *_):
        pass


@pytest.fixture
def start(monkeypatch):
    monkeypatch.delenv(TOKEN, raising=False)
    monkeypatch.setattr(server, "_RETRIES", server._RETRIES.new(backoff_factor=0))
    started = []

    def start(tls=None):
        mock = ThreadingHTTPServer(("127.0.0.1", 0), Api)
        mock.socket = tls.wrap_socket(mock.socket, server_side=True) if tls else mock.socket
        mock.host = f"127.0.0.1:{mock.server_port}"
        mock.url, mock.stopped = f"http://{mock.host}", threading.Event()
        mock.requests, mock.replies, mock.remarks = [], [], {}
        mock.series = {"used": [disk("a", "/"), disk("a", "/var"), disk("b", "/")]}
        threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
        started.append(mock)
        return mock

    yield start
    for mock in started:
        mock.stopped.set()
        mock.shutdown()
        mock.server_close()


@pytest.fixture
def mock(start):
    return start()


def disk(instance, mount, value_at=lambda t: t / HOUR, **more):
    labels = {"__name__": "used", "job": "node", "instance": instance, "mount": mount}
    return labels | more, value_at


def read(url, query="used", **options):
    table = open_table([url], query=query, **options)
    chunks = list(table.chunks())
    table.seconds, table.numbers = (
        np.concatenate([getattr(chunk, part) for chunk in chunks]) for part in ("time", "value")
    )
    return table


def test_the_labels_that_differ_name_the_series(mock):
    table = read(mock.url, **ONE_DAY)
    assert (table.by, table.series) == (("instance", "mount"), ["a//", "a//var", "b//"])
    assert (table.value, table.dated) == ("used", True)
    assert_array_equal(table.seconds, np.tile(JUNE + HOUR * np.arange(24), 3))
    assert_array_equal(table.numbers, table.seconds / HOUR)
    assert "--by instance --by mount keeps those names" in " ".join(table.notes)


def test_by_default_sixty_days_are_read_up_to_now_on_the_hour(mock):
    times = read(mock.url).seconds
    assert time.time() - HOUR - 60 < times.max() <= time.time()
    assert_array_equal(np.unique(times), times.max() - HOUR * np.arange(60 * 24)[::-1])
    assert times.max() % HOUR == 0


@pytest.mark.parametrize(("since", "step"), [("1y", 3600), ("15d", 900), ("1d", 60), ("2h", 15)])
def test_the_default_step_suits_the_range(mock, since, step):
    times = np.unique(read(mock.url, since=since, until="2020-06-01T00:00Z").seconds)
    assert (times[-1], {*np.diff(times)}) == (JUNE, {step})


def test_pages_join_with_no_point_lost_or_repeated(mock):
    mock.series["used"] = [
        disk("a", "/"),
        disk("old", "/", lambda t: 1 if t < JUNE + DAY else None),
    ]
    table = read(mock.url, since="2020-06-01", until="2020-06-20", step="1m")
    assert_array_equal(table.seconds, JUNE + 60 * np.r_[: 20 * 1440, :1440])
    assert max((int(r["end"]) - int(r["start"])) / 60 + 1 for r in mock.requests) <= 11_000


def test_a_query_travels_as_it_was_written(mock):
    query = 'used{mount=~"/a&b=c|ü#.+"} + 1 % 2'
    mock.series[query] = mock.series["used"]
    assert len(read(mock.url, query, **ONE_DAY).series) == 3


@pytest.mark.parametrize("ending", ["", "/", "/api/v1/", "/api/v1/query_range", "/graph"])
def test_the_url_may_have_a_prefix_and_parameters(mock, ending):
    table = read(f"{mock.url}/prom{ending}?key=s3cret", **ONE_DAY)
    assert (mock.requests[0]["path"], mock.requests[0]["key"]) == (
        "/prom/api/v1/query_range",
        "s3cret",
    )
    assert "s3cret" not in str(table.notes)


def test_a_lone_series_keeps_its_labels_and_by_keeps_its_name(mock):
    mock.series["used"] = [disk("a", "/")]
    assert read(mock.url, **ONE_DAY).by == ("instance", "job", "mount")
    assert read(mock.url, by=["instance", "mount"], **ONE_DAY).series == ["a//"]
    mock.series["used"] = [({}, float)]
    assert read(mock.url, **ONE_DAY).by == ()


def test_by_joins_series_that_follow_one_another_but_not_those_side_by_side(mock):
    noon = JUNE + 12 * HOUR
    mock.series["used"] = [
        disk("a", "/", lambda t: 1 if t <= noon else None, device="sda"),
        disk("a", "/", lambda t: 2 if t >= noon else None, device="sdb"),
        disk("a", "/var", device="sdc"),
    ]
    assert read(mock.url, by="mount", **ONE_DAY).series == ["/", "/var"]
    with pytest.raises(DataError, match=r"at once would be called 'a'.*'device' or 'mount'"):
        read(mock.url, by="instance", **ONE_DAY)
    assert read(mock.url, by="instance", where={"mount": "/var"}, **ONE_DAY).series == ["a"]


def test_a_label_may_be_missing_or_be_called_time(mock):
    mock.series["used"] = [disk("a", "/", time="x"), disk("b", "/")]
    table = read(mock.url, **ONE_DAY)
    assert (table.by, table.series) == (("instance", "time"), ["a/x", "b/"])


def test_points_that_are_no_numbers_are_skipped(mock):
    odd = {JUNE: "NaN", JUNE + HOUR: "+Inf", JUNE + 2 * HOUR: "-Inf", JUNE + 3 * HOUR: None}
    mock.series["used"] = [disk("a", "/", lambda t: odd.get(t, "1e3")), disk("b", "/")]
    table = read(mock.url, **ONE_DAY)
    assert (table.skipped.tolist(), table.numbers[:20].tolist()) == ([3, 0], [1000] * 20)
    assert table.locate(3) == "the point at 2020-06-01T04:00:00Z"


def test_a_capacity_query_is_matched_by_labels_and_its_latest_value_counts(mock):
    size = {"__name__": "size"}
    mock.series["used"] = [disk("a", "/"), disk("b", "/"), disk("c", "/")]
    mock.series["size"] = [
        disk("a", "/var", lambda t: 1, **size),
        disk("b", "/", lambda t: 9 if t < JUNE + 23 * HOUR else 4, **size),
        disk("a", "/", lambda t: 8 if t < JUNE + HOUR else None, device="old", **size),
        disk("a", "/", lambda t: 5, device="new", **size),
    ]
    mock.series["vector(7)"] = [({}, lambda t: 7)]
    for capacity, expected in [("size", [5, 4, np.nan]), ("vector(7)", 7), ("2TB", 2e12)]:
        table = read(mock.url, capacity=capacity, **ONE_DAY)
        assert table.series == ["a", "b", "c"]
        assert_array_equal(table.capacities[:, 1], expected)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ([disk("a", "/", job="other")], "same 'instance', 'job' and 'mount'"),
        ([({"kind": "x"}, lambda t: 1), ({"kind": "y"}, lambda t: 2)], "several capacities"),
        ([], "no series for 'size'"),
    ],
)
def test_a_capacity_query_that_does_not_match_is_refused(mock, sizes, message):
    mock.series["size"] = sizes
    with pytest.raises(DataError, match=message):
        read(mock.url, capacity="size", **ONE_DAY)


def test_warnings_and_a_short_history_are_noted_once(mock):
    mock.remarks = {"warnings": ["store b is\x1b down"], "infos": ["not a counter"]}
    mock.series["used"] = [disk("a", "/", lambda t: 1 if t > JUNE - 15 * DAY else None)]
    notes = " ".join(read(mock.url, until="2020-05-31").notes)
    assert notes.count("warns: store b is  down.") == notes.count("not a counter") == 1
    assert "retention" in notes


def failure(status, error):
    return status, {"status": "error", "errorType": "any", "error": error}, {}


def success(*result):
    return 200, {"status": "success", "data": {"resultType": "matrix", "result": result}}, {}


@pytest.mark.parametrize(
    ("reply", "message", "tries"),
    [
        (failure(400, "1:5: parse error"), "refused 'used': 1:5: parse error", 1),
        (failure(422, "too many samples"), "too many samples", 1),
        (failure(503, "query timed out"), "query timed out", 5),
        ((429, "", {"Retry-After": 3600}), "HTTP status 429", 5),
        ((401, "Unauthorized", {}), f"401. Put a bearer token in {TOKEN}", 1),
        ((404, "404 page not found", {}), "/api/v1 follows", 1),
        ((200, "<html>Log in</html>", {}), "does not answer as Prometheus does", 1),
        ((200, [1], {}), "does not answer as Prometheus does", 1),
        ((302, "", {"Location": "PATH"}), "too many redirects", 5),
        (success(), "no series for 'used' from 2020-06-01T00:00:00Z to 2020-06-01T23:00", 1),
        (success({"metric": {}, "histograms": [[JUNE, {}]]}), "histogram_sum", 1),
    ],
)
def test_each_failure_is_named_after_a_bounded_number_of_tries(mock, reply, message, tries):
    mock.replies = [reply] * 9
    with pytest.raises(DataError, match=message):
        read(mock.url, **ONE_DAY)
    assert len(mock.requests) == tries


def test_a_passing_failure_or_a_cut_reply_is_tried_again(mock):
    mock.replies = [(502, "", {}), (200, '{"status"', {"Content-Length": 99})]
    assert len(read(mock.url, **ONE_DAY).numbers) == 72


def test_a_silent_server_times_out(mock, monkeypatch):
    monkeypatch.setattr(server, "_TIMEOUT", urllib3.Timeout(read=0.05))
    mock.replies = ["hang"] * 9
    with pytest.raises(DataError, match=r"No answer from .* timed out"):
        read(mock.url, **ONE_DAY)


def test_a_server_that_is_down_is_named_without_its_credentials(mock):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(DataError, match=f"from http://{host}: .*refused") as caught:
            read(f"http://me:s3cret@{host}?key=s3cret", **ONE_DAY)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value, limit=0))


def test_credentials_go_in_the_header_and_in_no_note(mock, monkeypatch):
    monkeypatch.setenv(TOKEN, "s3cret\n")
    mock.remarks = {"warnings": ["Bearer s3cret expires soon"]}
    assert "s3cret" not in str(read(mock.url, **ONE_DAY).notes)
    mock.remarks = {}
    assert "s3c" not in str(read(f"http://me:s3c%2Fr@t@{mock.host}", **ONE_DAY).notes)
    basic = base64.b64encode(b"me:s3c/r@t").decode()
    assert [request["auth"] for request in mock.requests] == ["Bearer s3cret", f"Basic {basic}"]


@pytest.mark.parametrize("user", ["", "me:s3cret@"])
def test_a_redirect_takes_no_credentials_to_another_server(start, monkeypatch, user):
    monkeypatch.setenv(TOKEN, "s3cret")
    first, second = start(), start()
    first.replies = [(307, "", {"Location": f"{second.url}PATH"})]
    assert len(read(f"http://{user}{first.host}", **ONE_DAY).series) == 3
    assert first.requests[0]["auth"]
    assert [request["auth"] for request in second.requests] == [None]


@pytest.mark.parametrize(
    ("sources", "query"),
    [
        (["http://me:s3cret@HOST"], None),
        (["me:s3cret@HOST"], "used"),
        (["http://me:s3cret@HOST", "disks.csv"], "used"),
        (["http://HOST/s3cret@HOST"], "used"),
        (["http://me:[s3cret@HOST"], "used"),
    ],
)
def test_a_source_that_is_refused_is_not_shown(mock, sources, query):
    with pytest.raises(GrowthcastError) as caught:
        open_table([source.replace("HOST", mock.host) for source in sources], query=query)
    assert "s3cret" not in str(caught.value)
    assert not mock.requests


def test_a_certificate_must_be_trusted(start, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    url = f"https://{start(tls).host}"
    with pytest.raises(DataError, match="certificate verify failed"):
        read(url, **ONE_DAY)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert len(read(url, **ONE_DAY).series) == 3


def test_a_token_cannot_add_a_header(mock, monkeypatch):
    monkeypatch.setenv(TOKEN, "s3cret\r\nX-Scope-OrgID: 1")
    with pytest.raises(UsageError, match=f"^{TOKEN} must hold the token alone, as one word.$"):
        read(mock.url)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": "often"}, "--step takes a length"),
        ({"step": "1s"}, "has 5,184,00[01]"),
        ({"value": "size"}, "Drop --time and --value"),
        ({"since": "9000"}, "has 0"),
        ({"since": "lately"}, "a length such as 60d"),
    ],
)
def test_options_that_make_no_sense_are_refused_before_asking(mock, options, message):
    with pytest.raises(UsageError, match=message):
        read(mock.url, **options)
    assert not mock.requests
