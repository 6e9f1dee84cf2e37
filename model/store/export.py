"""Writes a SavedModel with its warm-up file, and checks it the way TF Serving will load it."""

from pathlib import Path

import numpy as np
from tensorflow_serving.apis import prediction_log_pb2

from growthcast.model.arrays import Columns
from growthcast.model.errors import ModelError
from growthcast.model.framework import tf
from growthcast.model.runtime.session import Session
from growthcast.model.signatures import Signatures, Tensors
from growthcast.model.store.manifest import WARMUP


def write_saved_model(signatures: Signatures, examples: Columns, version: Path) -> None:
    """`examples` holds a few rows of every signature's inputs, to warm up and check with."""
    requests = {
        signature: {name: examples[name] for name in specs}
        for signature, specs in signatures.inputs.items()
    }
    try:
        _save(signatures, version)
        _write_warmup(requests, version / WARMUP)
    except tf.errors.OpError as error:
        raise OSError(error.message) from error
    _check(signatures, requests, version)


def _save(signatures: Signatures, version: Path) -> None:
    def traced(signature: str) -> tf.types.experimental.ConcreteFunction:
        def answer(**inputs: tf.Tensor) -> Tensors:
            return signatures.answer(signature, inputs)

        answer.__name__ = signature
        specs = signatures.inputs[signature]
        named = {name: tf.TensorSpec.from_spec(spec, name) for name, spec in specs.items()}
        return tf.function(answer, autograph=False).get_concrete_function(**named)

    functions = {signature: traced(signature) for signature in signatures.inputs}
    # The root holds just what the functions use. Whole Keras layers would save each weight twice.
    used = {each.ref(): each for function in functions.values() for each in function.variables}
    root = tf.Module()
    root.weights, root.rows_by_name = [*used.values()], signatures.rows_by_name
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(version), signatures=functions, options=options)


def _write_warmup(requests: dict[str, Columns], path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, inputs in requests.items():
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = signature
            for name, column in inputs.items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto(column))
            writer.write(log.SerializeToString())


def _check(signatures: Signatures, requests: dict[str, Columns], version: Path) -> None:
    with Session(version) as session:
        for signature, inputs in requests.items():
            served = session.run(signature, inputs)
            for name, expected in signatures.run(signature, inputs).items():
                if expected.dtype == float:
                    same = np.allclose(served[name], expected, rtol=1e-6, equal_nan=True)
                else:
                    same = np.array_equal(served[name], expected)
                if not same:
                    raise ModelError(
                        f"The exported {signature!r} gave {name} = {served[name]}, and the fit "
                        f"{expected}. Nothing was published."
                    )
