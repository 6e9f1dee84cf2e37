"""The embedded server beside a plain grpcio server on the same export, and an empty handler.

Each server has its own process. The races send all three the same bytes, so they time the server
and not the client.
"""

import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from multiprocessing.queues import Queue
from pathlib import Path

import grpc
import numpy as np
import pandas as pd

from benchmarks.harness import Row, duration, race, timed
from benchmarks.simulations import panel
from examples.demo import serving
from growthcast.model.runtime import tensors
from growthcast.serving import Client, protocol

CALLS = 2000
CALLERS = 8
ROUNDS = 10
BATCH_ROWS = 1_000_000
SERIES = 100_000
PLAIN = "grpcio + tf.saved_model.load"

Call = Callable[[], object]


def run() -> Iterator[Row]:
    from growthcast.training import train

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "moore")
        fit = train()
        fit.export(folder)
        addresses = stack.enter_context(serving(folder))
        plain = stack.enter_context(_peer(folder / "1"))
        ours, theirs, empty = (
            stack.enter_context(_single_row(address, "moore", time=[2030.0]))
            for address in (addresses["grpc"], plain, stack.enter_context(_peer(None)))
        )
        client = stack.enter_context(Client(addresses["grpc"], "moore"))
        rest = stack.enter_context(closing(HTTPConnection(addresses["rest"].split("//")[1])))

        def through_client() -> float:
            return client.predict("serving_default", {"time": np.array([2030.0])})["value"][0]

        def over_rest() -> float:
            rest.request("POST", "/v1/models/moore:predict", b'{"instances": [2030]}')
            return json.load(rest.getresponse())["predictions"][0]["value"]

        values = [_value(ours()), _value(theirs()), through_client(), over_rest()]
        np.testing.assert_allclose(values, fit.forecast([2030]).value[0], rtol=1e-12)

        yield from _latency(ours, theirs, empty, through_client, over_rest)
        yield _throughput(ours, theirs)
        yield from _large_batch(client, plain)
        yield _cold_start(addresses["grpc"])
        yield _seasonal(folder.parent)
        yield from _many_series(folder.parent, ours)


def _value(reply: bytes) -> float:
    return protocol.PredictResponse.FromString(reply).outputs["value"].double_val[0]


def _percentiles(*calls: Call) -> list[list[float]]:
    """Each call's p50 and p99. They take turns, to share the machine's changes of pace."""
    seconds: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, times in zip(calls, seconds, strict=True):
            for _ in range(CALLS // ROUNDS):
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
    return np.percentile(seconds, [50, 99], axis=1).T.tolist()


def _latency(*calls: Call) -> Iterator[Row]:
    ours, theirs, empty, client, rest = _percentiles(*calls)
    yield race("One row over gRPC, p50", ours[0], PLAIN, theirs[0])
    yield race("One row over gRPC, p99", ours[1], PLAIN, theirs[1])
    yield race("One row over gRPC, p50", ours[0], "an empty grpcio handler", empty[0])
    for work, (median, slow) in (("through Client.predict", client), ("over REST", rest)):
        yield Row(f"One row {work}, p50 and p99", f"{duration(median)}, {duration(slow)}")


def _throughput(*calls: Call) -> Row:
    with ThreadPoolExecutor(CALLERS) as callers:

        def crowd(call: Call) -> None:
            list(callers.map(lambda _: [call() for _ in range(CALLS // CALLERS)], range(CALLERS)))

        turns = [
            [timed(partial(crowd, call), repeats=1, warm=False).seconds for call in calls]
            for _ in range(3)
        ]
    ours, theirs = (CALLS / np.median(turns, axis=0)).tolist()
    return Row(
        f"Requests a second, {CALLERS} callers",
        *(f"{ours:,.0f}", PLAIN, f"{theirs:,.0f}", f"{ours / theirs:.2f}x as many"),
    )


def _large_batch(client: Client, plain: str) -> Iterator[Row]:
    times = np.linspace(2025, 2040, BATCH_ROWS)
    arrays = timed(lambda: client.predict("serving_default", {"time": times}))
    frame = timed(lambda: client.forecast(times))
    with Client(plain, "moore") as other:
        theirs = timed(lambda: other.predict("serving_default", {"time": times}), repeats=3)
    their_rate = BATCH_ROWS / theirs.seconds / 1e6
    for form, ours in (("as arrays", arrays), ("as a DataFrame", frame)):
        np.testing.assert_allclose(ours.answer["upper"], theirs.answer["upper"], rtol=1e-12)
        rate = BATCH_ROWS / ours.seconds / 1e6
        yield Row(
            f"Forecast rows a second, {BATCH_ROWS:,} {form}",
            *(f"{rate:.1f}M", PLAIN, f"{their_rate:.1f}M", f"{rate / their_rate:.2f}x as many"),
        )


def _seasonal(root: Path) -> Row:
    from growthcast.training import train

    train(panel(np.array([100]), weekly=0.4), time="t", value="y").export(root / "weekly")
    with serving(root / "weekly") as addresses, _peer(root / "weekly" / "1") as plain:
        asked = (_single_row(each, "weekly", time=[120.0]) for each in (addresses["grpc"], plain))
        with next(asked) as ours, next(asked) as theirs:
            np.testing.assert_allclose(_value(ours()), _value(theirs()), rtol=1e-12)
            (ours, _), (theirs, _) = _percentiles(ours, theirs)
    return race("One row of a seasonal model over gRPC, p50", ours, PLAIN, theirs)


def _many_series(root: Path, single: Call) -> Iterator[Row]:
    from growthcast.training import train

    steps = 20
    names = np.char.add("disk-", np.arange(SERIES).astype(str))
    day = np.tile(np.arange(float(steps)), SERIES)
    noise = np.random.default_rng(0).normal(0, 0.01, len(day))
    table = pd.DataFrame({"disk": names.repeat(steps), "day": day, "y": np.exp(day / 50 + noise)})
    fit = train(table, time="day", value="y", by="disk")
    folder = root / "disks"
    exported = timed(lambda: fit.export(folder), repeats=1, warm=False)
    with ExitStack() as stack:
        started = timed(lambda: stack.enter_context(serving(folder)), repeats=1, warm=False)
        asked = _single_row(started.answer["grpc"], "disks", series=names[-1:], time=[30.0])
        many = stack.enter_context(asked)
        expected = fit.forecast([30], series=names[-1]).value[0]
        np.testing.assert_allclose(_value(many()), expected, rtol=1e-12)
        (ours, _), (theirs, _) = _percentiles(many, single)
    model = f"a model of {SERIES:,} series"
    for work, step in ((f"Export {model}", exported), (f"Start a server on {model}", started)):
        yield Row(work, duration(step.seconds))
    yield race(f"One row of {model}, p50", ours, "a single-series model", theirs)


def _cold_start(address: str) -> Row:
    def python(program: str) -> float:
        command = [sys.executable, "-c", program]
        return timed(
            partial(subprocess.check_output, command, stderr=subprocess.DEVNULL), repeats=3
        ).seconds

    ours = python(
        "from growthcast.serving import Client\n"
        f"Client({address!r}, 'moore').predict('serving_default', {{'time': [2030.0]}})"
    )
    theirs = python("import tensorflow_serving.apis.prediction_service_pb2_grpc")
    return race("Process start to first answer", ours, "importing the official stubs", theirs)


@contextmanager
def _single_row(address: str, name: str, **inputs: object) -> Iterator[Callable[[], bytes]]:
    request = protocol.PredictRequest(model_spec={"name": name})
    for alias, values in inputs.items():
        tensors.encode(np.asarray(values), request.inputs[alias], typed=False)
    with grpc.insecure_channel(address) as channel:
        predict = channel.unary_unary(f"/{protocol.PREDICTION_SERVICE}/Predict")
        yield partial(predict, request.SerializeToString())


@contextmanager
def _peer(version: Path | None) -> Iterator[str]:
    context = multiprocessing.get_context("spawn")
    ports = context.Queue()
    process = context.Process(target=_serve_plainly, args=(version, ports))
    process.start()
    try:
        yield f"127.0.0.1:{ports.get(timeout=120)}"
    finally:
        process.kill()
        process.join()


def _serve_plainly(version: Path | None, ports: Queue) -> None:
    """The server that one would write first. With no model, its handler does nothing."""
    handler = grpc.unary_unary_rpc_method_handler(lambda request, context: b"")
    if version is not None:
        from growthcast.model.framework import tf

        # isort: split
        from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

        model = tf.saved_model.load(str(version))

        def predict(request: PredictRequest, context: object) -> PredictResponse:
            inputs = {name: tf.constant(tf.make_ndarray(t)) for name, t in request.inputs.items()}
            response = PredictResponse()
            for name, tensor in model.signatures["serving_default"](**inputs).items():
                response.outputs[name].CopyFrom(tf.make_tensor_proto(tensor))
            return response

        handler = grpc.unary_unary_rpc_method_handler(
            predict, PredictRequest.FromString, PredictResponse.SerializeToString
        )
    service = grpc.method_handlers_generic_handler(
        protocol.PREDICTION_SERVICE, {"Predict": handler}
    )
    server = grpc.server(ThreadPoolExecutor(CALLERS), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    ports.put(port)
    server.wait_for_termination()
