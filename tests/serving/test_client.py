import json
import runpy
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
import pytest
from tensorflow_serving.apis import prediction_service_pb2_grpc as stubs
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from growthcast.model import UsageError, load
from growthcast.model.framework import tf
from growthcast.serving import Client, NotServedError, RejectedError, ServingError, UnavailableError
from growthcast.training import train

from .models import disks
from .servers import GROWTHCAST, PATIENCE, ROOT, eventually, outputs, request, serve
from .stand_in import StandIn

FIVE = {"x": [5.0]}


@contextmanager
def scripted(predict, **options):
    """A client of a server built on the official stubs, whose Predict is `predict`."""
    service = stubs.PredictionServiceServicer()
    service.Predict = predict
    server = grpc.server(ThreadPoolExecutor(4))
    stubs.add_PredictionServiceServicer_to_server(service, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        with Client(f"127.0.0.1:{port}", "any", **options) as client:
            yield client
    finally:
        server.stop(0)


def times_version(asked, version):
    y = tf.make_tensor_proto(tf.make_ndarray(asked.inputs["x"]) * version)
    return PredictResponse(model_spec={"version": {"value": version}}, outputs={"y": y})


@pytest.mark.usefixtures("quick_export")
def test_moores_law_comes_back_through_every_caller(shared_data, tmp_path):
    train(shared_data / "moore.csv", noise="independent").export(tmp_path / "moore", report=False)
    published = {"rate": 0.341682487387, "factor": 1.407313, "doubling_time": 2.028629521}
    published |= {"doubling_lower": 1.967187, "doubling_upper": 2.094034}
    with serve(tmp_path / "moore") as server, Client(server.grpc, "moore") as client:
        ours = client.growth_rate().to_dict("list") | client.doubling_time().to_dict("list")
        official = {}
        for signature in ("growth_rate", "doubling_time"):
            official |= outputs(server.predict(request("moore", signature, series=[""])))
        command = [GROWTHCAST, "rate", "--server", server.grpc, "--name=moore", "--json"]
        [printed] = json.loads(subprocess.check_output(command))["series"]
    for name, figure in published.items():
        decimals = len(str(figure).split(".")[1])
        answers = [*ours[name], *official[name], printed[name]]
        assert [round(answer, decimals) for answer in answers] == [figure] * 3


def test_its_answers_are_those_of_the_model_on_disk(embedded, repository):
    dates = pd.date_range("2030-02-01", periods=50)
    with (
        Client(embedded.grpc, "disks", chunk_rows=7) as client,
        load(repository / "disks") as model,
    ):
        for ask in (
            lambda it: it.forecast(dates[::-1]),
            lambda it: it.forecast([], series="slow"),
            lambda it: it.time_to_reach(below=1),
            lambda it: it.growth_rate(["slow", "nope"], strict=False),
            lambda it: it.table().drop(columns=["coefficients", "standard_errors"]),
        ):
            pd.testing.assert_frame_equal(ask(client), ask(model))


def test_an_unknown_series_raises(embedded):
    with Client(embedded.grpc, "disks") as client, pytest.raises(UsageError, match="named 'nope'"):
        client.forecast(["2031"], series="nope")


@pytest.mark.parametrize(
    ("pin", "times"), [({}, 10), ({"version": 1}, 5), ({"label": "stable"}, 5)]
)
def test_a_version_or_a_label_pins_the_answer(embedded, pin, times):
    with Client(embedded.grpc, "toy", **pin) as client:
        assert client.predict("serving_default", FIVE)["times"] == [times]


@pytest.mark.parametrize(
    ("name", "options", "signature", "error"),
    [
        ("nope", {}, "serving_default", NotServedError),
        ("toy", {"version": 9}, "serving_default", NotServedError),
        ("toy", {"label": "nope"}, "serving_default", NotServedError),
        ("toy", {}, "nope", RejectedError),
    ],
)
def test_failures_are_ours_with_grpcs_as_the_cause(embedded, name, options, signature, error):
    with Client(embedded.grpc, name, **options) as client, pytest.raises(error) as caught:
        client.predict(signature, FIVE)
    assert isinstance(caught.value.__cause__, grpc.RpcError)


def test_a_wrong_address_fails_without_waiting_for_the_deadline():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with (
            Client(f"127.0.0.1:{closed.getsockname()[1]}", "toy", timeout=600) as client,
            pytest.raises(UnavailableError, match="Is `growthcast serve` running"),
        ):
            client.predict("serving_default", FIVE)


def test_a_silent_server_meets_the_deadline():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        Client(f"127.0.0.1:{silent.getsockname()[1]}", "toy", timeout=0.1) as client,
        pytest.raises(UnavailableError, match=r"within 0\.1 s"),
    ):
        client.predict("serving_default", FIVE)


def test_unavailable_is_retried_and_metadata_goes_with_each_try():
    tokens = []

    def predict(asked, context):
        tokens.append(dict(context.invocation_metadata())["authorization"])
        if len(tokens) < 3:
            context.abort(grpc.StatusCode.UNAVAILABLE, "busy")
        return times_version(asked, 2)

    with scripted(predict, metadata={"Authorization": "Bearer t"}) as client:
        assert client.predict("", FIVE)["y"] == [10]
    assert tokens == ["Bearer t"] * 3


@contextmanager
def stock(backend, **settings):
    stand_in = StandIn(backend.grpc, "127.0.0.1:0", **settings)
    try:
        with Client(
            f"127.0.0.1:{stand_in.port}", "disks", timeout=PATIENCE, chunk_rows=2000
        ) as client:
            yield stand_in, client
    finally:
        stand_in.server.stop(0)


def assert_forecasts_the_slow_disk(client, rows):
    days = np.linspace(20, 40, rows)
    dates = pd.Timestamp("2030-01-01") + pd.to_timedelta(days, "D")
    np.testing.assert_allclose(
        client.forecast(dates, series="slow").value, 1000 * 2 ** (days / 10), 1e-6
    )


def test_32_callers_outlast_a_stock_servers_few_threads(embedded):
    with stock(embedded) as (stand_in, client), ThreadPoolExecutor(32) as callers:
        list(callers.map(partial(assert_forecasts_the_slow_disk, client), [1, 1, 1, 7000] * 16))
    assert "Server Threadpool Exhausted" in stand_in.refusals


def test_chunks_shrink_once_to_a_servers_batch_size(embedded):
    with stock(embedded, batch=1000) as (stand_in, client):
        for rows in (3000, 1001):
            assert_forecasts_the_slow_disk(client, rows)
    assert stand_in.refusals == ["Task size 2000 is larger than maximum input batch size 1000"]


def test_a_question_of_no_rows_does_not_hang_on_a_server_that_batches(embedded, repository):
    with stock(embedded, batch=1000) as (_, client), load(repository / "disks") as model:
        for ask in (lambda it: it.forecast([], series="slow"), lambda it: it.table([])):
            pd.testing.assert_frame_equal(ask(client), ask(model))


def test_a_blank_row_never_stands_in_an_answer(embedded):
    with Client(embedded.grpc, "toy") as client, pytest.raises(UsageError, match="one per row"):
        client.predict("total", {"n": np.arange(0)})


@pytest.mark.usefixtures("quick_export")
def test_another_model_behind_a_stock_servers_number_is_noticed(embedded, tmp_path):
    disks(new=4, newer=5, newest=6).export(tmp_path / "disks", report=False)
    with stock(embedded) as (stand_in, client), serve(tmp_path / "disks") as restarted:
        assert client.description.series_count == 2
        stand_in.serve_from(restarted.grpc)
        eventually(lambda: client.description.series_count == 3)


@pytest.mark.parametrize(
    ("code", "words", "is_busy"),
    [
        ("RESOURCE_EXHAUSTED", "Server Threadpool Exhausted", True),
        (
            "UNAVAILABLE",
            "The batch scheduling queue to which this task was submitted is full",
            True,
        ),
        ("RESOURCE_EXHAUSTED", "Received message larger than max (9 vs. 8)", False),
    ],
)
def test_only_a_busy_server_is_asked_again_and_again(code, words, is_busy):
    tries = []

    def predict(asked, context):
        tries.append(asked)
        if len(tries) < 7:
            context.abort(grpc.StatusCode[code], words)
        return times_version(asked, 2)

    with scripted(predict, timeout=PATIENCE) as client:
        if is_busy:
            assert client.predict("", FIVE)["y"] == [10]
        else:
            with pytest.raises(ServingError, match="larger than max"):
                client.predict("", FIVE)
            assert len(tries) == 1


def test_a_server_that_stays_busy_meets_the_deadline():
    def predict(asked, context):
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "Server Threadpool Exhausted")

    with scripted(predict, timeout=0.3) as client, pytest.raises(UnavailableError, match=r"0\.3 s"):
        client.predict("", FIVE)


def test_chunks_start_again_when_their_version_is_unloaded():
    sizes = []

    def predict(asked, context):
        sizes.append(asked.inputs["x"].tensor_shape.dim[0].size)
        served = 1 if len(sizes) < 3 else 2
        if asked.model_spec.version.value not in (0, served):
            context.abort(grpc.StatusCode.NOT_FOUND, "gone")
        return times_version(asked, served)

    with scripted(predict, chunk_rows=10) as client:
        assert client.predict("", {"x": np.arange(95.0)})["y"].tolist() == list(range(0, 190, 2))
    assert max(sizes) == 10


@pytest.mark.parametrize(
    ("address", "options", "words"),
    [
        ("http://127.0.0.1:1", {}, "HOST:PORT"),
        ("127.0.0.1:1", {"version": 1, "label": "stable"}, "not both"),
        ("127.0.0.1:1", {"private_key": b"key"}, "together"),
        ("127.0.0.1:1", {"timeout": 0}, "positive"),
        ("127.0.0.1:1", {"timeout": np.inf}, "finite"),
    ],
)
def test_options_that_make_no_sense_are_refused(address, options, words):
    with pytest.raises(UsageError, match=words):
        Client(address, "toy", **options)


def test_it_needs_only_grpcio_protobuf_and_numpy(embedded, tmp_path):
    for name in ("grpc", "google.protobuf", "numpy", "growthcast.model", "growthcast.serving"):
        link = tmp_path.joinpath(*name.split("."))
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(Path(import_module(name).__file__).parent)
    installed = Path(grpc.__file__).parents[1]
    for name in ("google/_upb", "typing_extensions.py"):  # Parts of protobuf and of grpcio.
        (tmp_path / name).symlink_to(installed / name)
    program = (
        "from growthcast.serving import Client\n"
        f"print(Client({embedded.grpc!r}, 'toy').predict('add', dict(a=[1.], b=[2.]))['sum'])"
    )
    # -S hides every installed package but those that are linked here.
    assert subprocess.check_output([sys.executable, "-Sc", program], cwd=tmp_path) == b"[3.]\n"


def test_the_demo_trains_serves_asks_and_stops(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "double every 2.0" in printed
    assert printed.endswith("Stopped the server.\n")
