"""We export with a newer TensorFlow than the pinned server has."""

from pathlib import Path

import pytest
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from growthcast.serving.tf_serving import VERSION

LISTED = (Path(__file__).with_name("data") / f"ops-{VERSION}.txt").read_text().splitlines()
ATTRIBUTES = {op: set(attributes) for op, *attributes in map(str.split, LISTED)}


@pytest.fixture(params=["disks", "ticks", "plane"])
def graph(request, repository):
    saved = SavedModel.FromString((repository / request.param / "1/saved_model.pb").read_bytes())
    return saved.meta_graphs[0].graph_def


def nodes(graph):
    return [*graph.node, *(node for each in graph.library.function for node in each.node_def)]


def test_the_server_knows_every_op_and_attribute(graph):
    used = {(node.op, name) for node in nodes(graph) for name in node.attr if name[0] != "_"}
    assert {node.op for node in nodes(graph)} <= ATTRIBUTES.keys()
    assert [(op, name) for op, name in used if name not in ATTRIBUTES[op]] == []
    assert ("Const", "value") in used


def test_nothing_needs_python_or_xla(graph):
    assert not any("PyFunc" in node.op or node.op.startswith("Xla") for node in nodes(graph))
    for part in (*nodes(graph), *graph.library.function):
        assert "_XlaMustCompile" not in part.attr or not part.attr["_XlaMustCompile"].b
