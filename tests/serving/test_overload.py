"""Callers that stall, or that ask the embedded server for too much."""

import gzip
import resource
import select
import socket
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from threading import Event

import grpc
import numpy as np
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from growthcast.serving import Client

from .models import STORED, write_held
from .servers import (
    PATIENCE,
    PredictRequest,
    eventually,
    fails,
    outputs,
    publish_copy,
    request,
    serve,
)

POST = b"POST /v1/models/toy:predict HTTP/1.1\r\nHost: localhost\r\n"
LARGEST = 16 << 20
UPLOAD = POST + b"Content-Length: %d\r\n\r\n" % LARGEST
PREDICT = "/v1/models/toy:predict"
LARGE = {"signature_name": "total", "inputs": [1] * 100_000}


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def stall(stack, address, data=b""):
    host, port = address.removeprefix("http://").split(":")
    caller = stack.enter_context(socket.create_connection((host, int(port)), PATIENCE))
    with suppress(ConnectionError):  # It may have been turned away.
        caller.sendall(data)
    return caller


def last_words(caller):
    """All that the server says before it hangs up."""
    pieces = []
    with suppress(ConnectionError):
        while piece := caller.recv(1 << 20):
            pieces.append(piece)
    return b"".join(pieces)


def rest_answers(server, body):
    try:
        return server.http(PREDICT, body)[0] == 200
    except ConnectionError:
        return False


def peak_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status")
    if not status.exists():
        pytest.skip("Peak memory comes from Linux's /proc")
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) >> 10


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


def test_300_stalled_rest_callers_with_256_file_descriptors(repository, tmp_path, stack):
    publish_copy(repository / "toy" / "1", tmp_path / "toy")
    with serve(tmp_path / "toy", preexec_fn=few_files) as server:
        before = peak_megabytes(server)
        nearly_all = UPLOAD + bytes(LARGEST - 1)
        stalled = [stall(stack, server.rest, nearly_all) for _ in range(40)]
        stalled += [stall(stack, server.rest, data) for data in [POST, UPLOAD] * 130]

        # Its first call, so on a new connection, and with no second try.
        assert outputs(server.predict(request("toy", x=[5.0])))["times"] == [5]
        assert len(select.select(stalled, [], [], 0)[0]) < 300, "It waited for them to time out."
        server.await_state(
            "toy", publish_copy(repository / "toy" / "2", tmp_path / "toy"), "AVAILABLE"
        )
        eventually(lambda: rest_answers(server, {"inputs": [5]}))

        said = b"".join(map(last_words, stalled))
        assert b"96 REST connections are in use" in said
        assert b"at most 256 MiB" in said
        assert server.http(PREDICT, LARGE) == (200, {"outputs": 100_000})
        print(f"Memory peaked {peak_megabytes(server) - before} MiB higher.")
        assert peak_megabytes(server) - before < 400
        assert "Traceback" not in server.log


def test_silent_grpc_connections_leave_rest_its_share(repository, stack):
    with serve(repository / "toy", preexec_fn=few_files) as server:
        silent = [stall(stack, server.grpc) for _ in range(300)]
        assert last_words(silent[-1]) == b""
        assert server.http(PREDICT, {"inputs": [5]})[0] == 200
        stack.close()
        for _ in range(120):  # More than the port's places, so each must be given back.
            with grpc.insecure_channel(server.grpc, [("grpc.use_local_subchannel_pool", 1)]) as new:
                check = HealthStub(new).Check
                assert check(HealthCheckRequest(), timeout=PATIENCE, wait_for_ready=True).status


def test_every_kind_of_stall_times_out_and_an_idle_caller_does_not(repository, stack):
    embedded = stack.enter_context(serve(repository / "toy", limits={"SILENCE_SECONDS": 3}))
    idle = stack.enter_context(closing(HTTPConnection(embedded.rest.removeprefix("http://"))))

    def ask_again():
        idle.request("POST", PREDICT, b'{"inputs": [5]}')
        return idle.getresponse().read()

    answer = ask_again()
    text = b'{"signature_name": "echo", "inputs": ["%b"]}' % (b"x" * (LARGEST - 100))
    deaf = stall(stack, embedded.rest, POST + b"Content-Length: %d\r\n\r\n%b" % (len(text), text))
    deaf.recv(1)
    time.sleep(1.5)  # So that its time is up before that of the others.
    stalled = [stall(stack, embedded.rest, data) for data in (b"", POST, UPLOAD + b"{", UPLOAD)]
    silent, trickling = stall(stack, embedded.grpc), stalled[-1]
    for _ in range(2 * PATIENCE):
        if select.select([trickling], [], [], 0.5)[0]:
            break
        trickling.sendall(b" ")
    else:
        pytest.fail("A trickle of bytes keeps a connection for ever.")

    assert [last_words(caller)[:12] for caller in stalled] == [b"HTTP/1.1 408"] * 4
    assert len(last_words(deaf)) < LARGEST
    last_words(silent)  # It would raise if the server never hung up.
    assert ask_again() == answer


def test_a_long_rest_reply_arrives_whole(embedded):
    _, reply = embedded.http(PREDICT, {"inputs": list(range(100_000))})
    assert reply["outputs"]["times"] == list(range(0, 200_000, 2))


def test_a_compressed_body_counts_at_its_full_size(embedded):
    body = gzip.compress(b" " * (LARGEST + 1))
    assert embedded.http(PREDICT, body, **{"Content-Encoding": "gzip"})[0] == 413


def test_only_eight_grpc_requests_may_be_slow_to_arrive(embedded):
    go = Event()

    def late():
        go.wait(PATIENCE)
        yield request("toy", x=[5.0]).SerializeToString()

    predict = embedded.channel.stream_unary("/tensorflow.serving.PredictionService/Predict")
    calls = [predict.future(late()) for _ in range(20)]
    try:
        eventually(lambda: sum(call.done() for call in calls) == 12)
        assert outputs(embedded.predict(request("toy", x=[5.0])))["times"] == [10]
    finally:
        go.set()
    assert sorted(call.code().name for call in calls) == ["OK"] * 8 + ["UNAVAILABLE"] * 12


def test_grpc_holds_256_mib_of_requests_and_gives_the_room_back(tmp_path):
    write_held(tmp_path / "held")
    paths = [bytes(tmp_path / "begun"), bytes(tmp_path / "released"), b"x" * (60 << 20)]
    large = request("held", paths=np.array(paths, object))
    with serve(tmp_path / "held") as server:
        calls = [server.predictions.Predict.future(large) for _ in range(5)]
        try:
            eventually(lambda: any(call.done() for call in calls))
        finally:
            (tmp_path / "released").touch()
        assert sorted(call.code().name for call in calls) == ["OK"] * 4 + ["UNAVAILABLE"]
        assert outputs(server.predict(large)) == {"found": paths[1]}


def test_a_grpc_reply_that_is_never_read_gives_its_room_back(repository):
    large = request("toy", x=np.zeros(500_000))  # Its reply takes 8 MB.
    limits = {
        "IN_FLIGHT_BYTES": 10 << 20,
        "GRPC_CONNECTION_SECONDS": 1,
        "GRPC_LAST_CALL_SECONDS": 3,
    }
    own_connection = [("grpc.use_local_subchannel_pool", 1), ("grpc.http2.bdp_probe", 0)]

    def code():
        other = request("toy", x=np.zeros(400_000))
        other.output_filter.append("times")
        return server.predictions.Predict.future(other).code().name

    with (
        serve(repository / "toy", limits=limits) as server,
        grpc.insecure_channel(server.grpc, own_connection) as deaf,
    ):
        predict = deaf.unary_stream("/tensorflow.serving.PredictionService/Predict")
        unread = predict(large.SerializeToString())
        eventually(lambda: '"OK"' in server.http("/monitoring/prometheus/metrics")[1])
        assert code() == "UNAVAILABLE"
        eventually(lambda: code() == "OK")
        unread.cancel()


def test_a_short_request_cannot_build_a_huge_reply():
    index = {"dtype": 9, "tensor_shape": {"dim": [{"size": 2_000_000}]}}
    spec = {"name": "format-1", "signature_name": "describe"}
    with serve(STORED) as server:
        before = peak_megabytes(server)
        with fails("RESOURCE_EXHAUSTED", "reply would be too large", "128 MiB"):
            server.predict(PredictRequest(model_spec=spec, inputs={"index": index}))
        # The rows that are long need not come first.
        body = {"signature_name": "describe", "inputs": [1] * 20_000 + [0] * 400_000}
        status, reply = server.http("/v1/models/format-1:predict", body)
        assert status == 429
        assert "32 MiB" in reply["error"]
        assert peak_megabytes(server) - before < 100


def test_the_client_splits_a_question_whose_reply_would_be_too_large():
    with (
        serve(STORED) as server,
        Client(server.grpc, "format-1", chunk_rows=10**6, timeout=PATIENCE) as client,
    ):
        answer = client.predict("describe", {"index": np.zeros(800_000, np.int64)})
        assert "RESOURCE_EXHAUSTED" in server.http("/monitoring/prometheus/metrics")[1]
    assert answer["series"].tolist() == ["exact"] * 800_000
