"""Starts `growthcast serve`, and calls a server with the official stubs and plain HTTP."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import grpc
import numpy as np
import pytest

from growthcast.model.framework import tf
from growthcast.model.store.versions import publish

# isort: split
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

GROWTHCAST = Path(sys.executable).with_name("growthcast")
ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 30  # Seconds. Only a failing test waits this long.


class Server:
    def __init__(self, grpc_address, rest_url):
        self.grpc, self.rest = grpc_address, rest_url
        self.channel = grpc.insecure_channel(grpc_address)
        self.predictions = PredictionServiceStub(self.channel)
        self.models = ModelServiceStub(self.channel)

    def predict(self, request):
        return self.predictions.Predict(request, timeout=PATIENCE)

    def states(self, name, **choice):
        request = GetModelStatusRequest(model_spec={"name": name, **choice})
        statuses = self.models.GetModelStatus(request, timeout=PATIENCE).model_version_status
        return {each.version: ModelVersionStatus.State.Name(each.state) for each in statuses}

    def await_state(self, name, version, state):
        eventually(lambda: self.states(name).get(version) == state)

    def http(self, path, body=None, method=None, **headers):
        """GET, or POST if there is a body. Gives the status, and the reply as JSON or text."""
        if self.rest is None:
            pytest.skip("This server has no REST port")
        if not isinstance(body, bytes | None):
            body = json.dumps(body)
        with closing(HTTPConnection(self.rest.split("//")[1], timeout=PATIENCE)) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        is_json = text and "json" in reply.getheader("Content-Type", "")
        return reply.status, json.loads(text) if is_json else text


class OwnServer(Server):
    def __init__(self, process, log):
        self.process, self._log = process, log
        self.started = json.loads(process.stdout.readline() or pytest.fail(self.log))
        super().__init__(self.started["grpc"], self.started["rest"])

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def kilobytes(self):
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)]))


def serve_command(*arguments):
    """Later options win over these."""
    defaults = ["--engine=embedded", "--port=0", "--rest-port=0", "--poll-seconds=0.02", "--json"]
    return [GROWTHCAST, "serve", *defaults, *arguments]


@contextmanager
def serve(*arguments, limits=None, **popen):
    """`limits` replaces some of the embedded server's, so that a test need not wait for them."""
    command = serve_command(*arguments)
    if limits:
        program = f"""
from growthcast.cli import main
from growthcast.serving.embedded import limits
vars(limits).update({limits!r})
main()
"""
        command = [sys.executable, "-c", program, *command[1:]]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, **popen) as process,
    ):
        try:
            server = OwnServer(process, log)
            with server.channel:
                yield server
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()


def refusal_to_serve(*arguments, **popen):
    ran = subprocess.run(
        serve_command(*arguments), capture_output=True, text=True, timeout=PATIENCE, **popen
    )
    assert (ran.returncode, ran.stdout) == (2, "")
    assert "Traceback" not in ran.stderr
    return ran.stderr


def request(name, signature="", *, version=None, label=None, **inputs):
    made = PredictRequest(
        model_spec={"name": name, "signature_name": signature, "version_label": label}
    )
    if version is not None:
        made.model_spec.version.value = version
    for alias, values in inputs.items():
        made.inputs[alias].CopyFrom(tf.make_tensor_proto(np.asarray(values)))
    return made


def outputs(reply):
    return {alias: tf.make_ndarray(tensor).tolist() for alias, tensor in reply.outputs.items()}


@contextmanager
def fails(code, *fragments):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code().name == code, caught.value.details()
    for fragment in fragments:
        assert fragment in caught.value.details()


def publish_copy(version, folder):
    return publish(folder, lambda staging: shutil.copytree(version, staging))


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
