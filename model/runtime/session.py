"""Runs a SavedModel with TensorFlow's C++ loader and runtime, the ones that TF Serving uses."""

import ctypes
import os
import weakref
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

from growthcast.model.arrays import Columns
from growthcast.model.errors import ModelError, UsageError
from growthcast.model.runtime.libtensorflow import Output, from_tensor, library, to_tensor
from growthcast.model.runtime.messages import message

# A graph this small runs fastest as one function in the caller's thread, which -1 asks for.
_CONFIG = message("tensorflow.ConfigProto")(
    device_count={"GPU": 0},
    inter_op_parallelism_threads=-1,
    graph_options={
        "optimizer_options": {"do_function_inlining": True},
        # Grappler takes a tenth of a second for each signature, and makes none of them quicker.
        "rewrite_options": {"disable_meta_optimizer": True},
    },
    experimental={"executor_type": "SINGLE_THREADED_EXECUTOR"},
).SerializeToString()

FAILED_PRECONDITION, DATA_LOSS = 9, 15


class TensorFlowError(ModelError):
    """A failure inside TensorFlow. `code` is its status code, which gRPC numbers alike."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Session:
    """The SavedModel in `path`, loaded on the CPU. Any number of threads may run it at once."""

    def __init__(self, path: Path) -> None:
        self._loaded: _Loaded | None = _Loaded(path)
        self.signatures = self._loaded.signatures
        """Each signature's `SignatureDef`, by name."""

    def run(self, signature: str, inputs: Columns, outputs: Sequence[str] = ()) -> Columns:
        """Gives the `outputs` named, by default all. Text is object arrays of `str`."""
        loaded = self._loaded
        if loaded is None:
            raise ModelError("This model has been closed.")
        return loaded.run(signature, inputs, outputs)

    def close(self) -> None:
        """Frees the model, once the calls that are under way have ended."""
        self._loaded = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Loaded:
    """Owns the C objects, and deletes them when nothing refers to it."""

    def __init__(self, path: Path) -> None:
        c = library()
        had_variables = Path(path, "variables", "variables.index").exists()
        self._graph = c.NewGraph()
        options, meta_graph = c.NewSessionOptions(), c.NewBuffer()
        try:
            _checked(c.SetConfig, options, _CONFIG, len(_CONFIG))
            tags = (ctypes.c_char_p * 1)(b"serve")
            self._session = _checked(
                c.LoadSessionFromSavedModel,
                *(options, None, os.fsencode(path), tags, 1, self._graph, meta_graph),
            )
            serialized = ctypes.string_at(meta_graph.contents.data, meta_graph.contents.length)
        except TensorFlowError:
            c.DeleteGraph(self._graph)
            raise
        finally:
            c.DeleteSessionOptions(options)
            c.DeleteBuffer(meta_graph)
        # Not at exit, when a daemon thread may still be running the model.
        weakref.finalize(self, _delete, self._session, self._graph).atexit = False

        graph = message("tensorflow.MetaGraphDef").FromString(serialized)
        # The loader accepts a half-copied model, and every call then fails.
        if graph.HasField("saver_def") and not had_variables:
            raise TensorFlowError(FAILED_PRECONDITION, "variables/variables.index is missing.")
        # Copies, so that the rest of the graph's definition can be freed.
        self.signatures: dict[str, Any] = deepcopy(dict(graph.signature_def))
        self._ends = {
            name: (self._find(definition.inputs), self._find(definition.outputs))
            for name, definition in self.signatures.items()
        }

    def run(self, signature: str, inputs: Columns, outputs: Sequence[str]) -> Columns:
        if signature not in self._ends:
            raise UsageError(f"This model has no signature named {signature!r}.")
        feeds, fetches = self._ends[signature]
        if inputs.keys() != feeds.keys():
            raise UsageError(f"{signature} takes {sorted(feeds)}, but was given {sorted(inputs)}.")
        names = outputs or fetches
        c = library()
        given = (ctypes.c_void_p * len(feeds))()
        results = (ctypes.c_void_p * len(names))()
        try:
            for place, name in enumerate(feeds):
                given[place] = to_tensor(inputs[name])
            _checked(
                c.SessionRun,
                *(self._session, None),
                *(b"".join(feeds.values()), given, len(feeds)),
                *(b"".join([fetches[name] for name in names]), results, len(names)),
                *(None, 0, None),
            )
            return dict(zip(names, map(from_tensor, results), strict=True))
        finally:
            for tensor in (*given, *results):
                c.DeleteTensor(tensor)

    def _find(self, tensors: Any) -> dict[str, bytes]:
        """The `TF_Output` struct of each of a signature's tensors."""
        found = {}
        for alias, tensor in sorted(tensors.items()):
            name, _, index = tensor.name.partition(":")
            if operation := library().GraphOperationByName(self._graph, name.encode()):
                found[alias] = bytes(Output(operation, int(index or 0)))
        return found


def _checked(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls a C function whose last argument is a status."""
    c = library()
    status = c.NewStatus()
    try:
        result = function(*arguments, status)
        if code := c.GetCode(status):
            raise TensorFlowError(code, c.Message(status).decode(errors="replace"))
        return result
    finally:
        c.DeleteStatus(status)


def _delete(session: int, graph: int) -> None:
    _checked(library().DeleteSession, session)
    library().DeleteGraph(graph)
