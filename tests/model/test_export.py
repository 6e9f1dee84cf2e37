"""An export, run by the C++ loader that TF Serving uses."""

import numpy as np
import pandas as pd
import pytest
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from growthcast.model import UsageError, load
from growthcast.model.framework import keras, tf
from growthcast.model.runtime.session import Session
from growthcast.training import train

SIGNATURES = {"serving_default", "growth_rate", "doubling_time", "time_to_reach", "describe"}


@pytest.fixture(scope="module")
def fit():
    random, t = np.random.default_rng(0), np.tile(np.arange(30), 2)
    table = pd.DataFrame({"disk": ["a"] * 30 + ["é/b"] * 30, "load": random.normal(size=60)})
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(t, "D")
    table["used"] = np.exp(0.05 * t + 0.2 * table.load + random.normal(0, 0.02, 60))
    return train(table, time="day", value="used", features="load", by="disk")


@pytest.fixture(scope="module")
def version(fit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("disks")
    return folder / str(fit.export(folder, report=False))


@pytest.fixture(scope="module")
def model(version):
    with load(version.parent) as model:
        yield model


def test_every_warm_up_record_runs_and_matches_the_fit(fit, version):
    records = tf.data.TFRecordDataset(str(version / "assets.extra/tf_serving_warmup_requests"))
    requests = [PredictionLog.FromString(record.numpy()).predict_log.request for record in records]
    assert {request.model_spec.signature_name for request in requests} >= SIGNATURES

    with Session(version) as session:
        for request in requests:
            signature = request.model_spec.signature_name
            inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
            for name in inputs.keys() & {"series", "other"}:
                inputs[name] = np.array([text.decode() for text in inputs[name]], object)
            served = session.run(signature, inputs)
            for name, expected in fit.signatures.run(signature, inputs).items():
                pd.testing.assert_frame_equal(
                    *map(pd.DataFrame, (served[name], expected)), rtol=1e-12
                )


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.forecast(["2024-03-01", "2024-01-05"], features={"load": [1, 0]}),
        lambda model: model.growth_rate(),
        lambda model: model.doubling_time("é/b"),
        lambda model: model.time_to_reach(above=100),
        lambda model: model.table(),
    ],
)
def test_a_published_model_answers_as_its_fit_does(fit, model, ask):
    pd.testing.assert_frame_equal(ask(model), ask(fit), rtol=1e-12)


def test_python_can_load_it_too(version):
    loaded = tf.saved_model.load(str(version))
    answer = loaded.signatures["growth_rate"](series=tf.constant(["a"]))
    assert answer["rate"].numpy() == pytest.approx([0.05], abs=0.002)


def test_the_trend_is_the_keras_models_line(fit):
    assert isinstance(fit.keras_model.normalization, keras.layers.Normalization)
    assert isinstance(fit.keras_model.dense, keras.layers.Dense)
    row = tf.constant([[pd.Timestamp("2024-02-01").timestamp(), 0.5]], tf.float64)

    line = fit.keras_model(row, series=tf.constant([1]))

    trend = fit.forecast("2024-02-01", series="é/b", features=[0.5]).trend[0]
    assert np.exp(line.numpy().item()) == pytest.approx(trend)
    assert trend == pytest.approx(np.exp(0.05 * 31 + 0.1), rel=0.03)


def test_a_bad_row_fails_alone(model):
    asked = {"times": "2024-03-01", "series": ["a", "nobody", "a"], "features": [0, 0, np.inf]}

    table = model.forecast(**asked, strict=False)

    assert table.status.tolist() == ["ok", "unknown series", "non-finite input"]
    assert table.value.isna().tolist() == [False, True, True]
    with pytest.raises(UsageError, match="no series named 'nobody'"):
        model.forecast(**asked)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.forecast("2024-03-01"), "needs the features 'load'"),
        (lambda model: model.forecast("soon", features=[0]), "'soon' is not one"),
        (lambda model: model.forecast(["2024", "2025"], features=[0, 1, 2]), "once per row"),
        (lambda model: model.time_to_reach(), "either above or below"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(model, ask, message):
    with pytest.raises(UsageError, match=message):
        ask(model)


def test_each_series_can_have_its_own_target(model):
    sizes = pd.Series({"a": 900, "é/b": 20})
    assert model.time_to_reach(above=sizes).series.tolist() == ["é/b", "a"]
    assert model.time_to_reach(above=sizes, series=["é/b", "a"]).target.tolist() == [20, 900]
    with pytest.raises(UsageError, match="no target for the series 'a'"):
        model.time_to_reach(above={"é/b": 1}, series="a")
