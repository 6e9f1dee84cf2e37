"""We export with a newer TensorFlow than the pinned server has."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from growthcast.serving.tf_serving import VERSION
from growthcast.training import train

LISTED = (Path(__file__).with_name("data") / f"ops-{VERSION}.txt").read_text().splitlines()
ATTRIBUTES = {op: set(attributes) for op, *attributes in map(str.split, LISTED)}


STORED = Path(__file__).parents[1] / "model" / "stored"


def every_part():
    """Seasons, both curves, counts and a feature: between them, every operation that we export."""
    t = np.arange(60)
    values = {"a": 100 + t + 30 * (t % 7 < 2), "b": np.random.default_rng(0).poisson(1 + t / 20)}
    table = pd.concat(pd.DataFrame({"k": k, "t": t, "y": y}) for k, y in values.items())
    table["x"] = np.sin(table.t**2)
    return train(table, time="t", value="y", by="k", features="x", capacity=500)


@pytest.fixture(
    scope="module", params=["disks", "ticks", "plane", "format-2", "every part", "ceiling"]
)
def graph(request, repository, tmp_path_factory):
    folder = (STORED if request.param == "format-2" else repository) / request.param
    if request.param == "every part":
        folder, fit = tmp_path_factory.mktemp("model"), every_part()
        assert (fit.table().seasons[0], fit.table().loss[1]) == ("7", "poisson")
        fit.export(folder, report=False)
    if request.param == "ceiling":
        folder = tmp_path_factory.mktemp("model")
        train(trend="logistic", ceiling=1e12).export(folder, report=False)
    saved = SavedModel.FromString((folder / "1/saved_model.pb").read_bytes())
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
