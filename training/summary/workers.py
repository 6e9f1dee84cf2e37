"""A cluster of processes on `MultiWorkerMirroredStrategy`, configured by `TF_CONFIG`."""

import io
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from growthcast.model.arrays import Columns, Floats
from growthcast.model.errors import DataError, GrowthcastError, UsageError
from growthcast.model.framework import tf
from growthcast.training.options import Device
from growthcast.training.summary.cluster import Cluster


class WorkerLostError(GrowthcastError):
    """Another process of the job stopped, or never came."""


class Workers(Cluster):
    def __init__(self, strategy: tf.distribute.Strategy, rank: int) -> None:
        self._strategy, self._rank = strategy, rank
        self.size, self.is_chief = strategy.num_replicas_in_sync, rank == 0
        words = tf.TensorSpec([None], tf.int64)
        self._concatenate = tf.function(
            lambda mine: strategy.gather(self._per_replica(mine), 0), [words], autograph=False
        )
        self._meet = tf.function(lambda: self.graph_sum(tf.ones([1])), [], autograph=False)

    def share_of(self, source: Any) -> slice:
        """Neighbouring files, so that series come in the order that one process would find."""
        files = [source] if isinstance(source, str | Path) else source
        if not isinstance(files, list | tuple) or "-" in files:
            raise UsageError("--distributed shares out files, so every worker needs their paths.")
        chiefs, *others = self._gather_text(json.dumps([Path(file).name for file in files]))
        for rank, theirs in enumerate(others, 1):
            if theirs != chiefs:
                raise UsageError(
                    f"Every worker needs the same list of files, but the chief has {chiefs[:300]} "
                    f"and worker {rank} has {theirs[:300]}."
                )
        return slice(*(math.ceil(len(files) * r / self.size) for r in (self._rank, self._rank + 1)))

    @contextmanager
    def together(self) -> Iterator[None]:
        problem = ""
        try:
            yield
        except GrowthcastError as error:
            problem = str(error)
        for rank, each in enumerate(self._gather_text(problem)):
            if each:
                raise DataError(f"Worker {rank}: {each}")

    def gather(self, mine: Columns) -> list[Columns]:
        return list(_unpacked(self.run(self._concatenate, _packed(mine)).numpy()))

    def add(self, mine: Floats) -> Floats:
        total: Floats = self.run(self.graph_sum, tf.constant(mine)).numpy()
        return total

    def run[T](self, program: Callable[..., T], *arguments: Any) -> T:
        with _explained():
            result = program(*arguments)
        # A worker may finish, and exit, while its part is still on its way to another. None gets
        # past this meeting until all have their result, so a failure here loses nothing.
        with suppress(tf.errors.OpError):
            self._meet()
        return result

    def graph_sum(self, mine: tf.Tensor) -> tf.Tensor:
        # `all_reduce` inside `strategy.run` would do too, but cannot stand in a `tf.while_loop`.
        return self._strategy.reduce("SUM", self._per_replica(mine), axis=None)

    def graph_max(self, mine: tf.Tensor) -> tf.Tensor:
        # The strategy has no maximum, so each worker adds its values in a row of its own.
        is_mine = np.arange(self.size)[:, None] == self._rank
        return tf.reduce_max(self.graph_sum(tf.where(is_mine, mine, tf.zeros_like(mine))), axis=0)

    def _per_replica(self, mine: tf.Tensor) -> tf.distribute.DistributedValues:
        return self._strategy.experimental_distribute_values_from_function(lambda _: mine)

    def _gather_text(self, text: str) -> list[str]:
        return [member["text"][0] for member in self.gather({"text": np.array([text], object)})]


@cache
def join_workers(device: Device) -> Workers:
    """Waits for every worker. TensorFlow allows this once, before it has run anything."""
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        cluster = resolver.cluster_spec().as_dict()
        tasks = [(job, i) for job in ("chief", "worker") for i in range(len(cluster.get(job, ())))]
        rank = tasks.index((resolver.task_type, resolver.task_id))
    except (ValueError, TypeError, AttributeError) as error:
        raise UsageError(
            "--distributed needs TF_CONFIG to list the workers and say which this one is, like "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}.'
        ) from error
    # One device each, so that a replica is a worker.
    gpus = tf.config.get_visible_devices("GPU")
    tf.config.set_visible_devices([] if device == "cpu" else gpus[:1], "GPU")
    with _explained():
        return Workers(tf.distribute.MultiWorkerMirroredStrategy(resolver), rank)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        cause = error.message.rpartition("aborted by: ")[2].partition("\n")[0]
        raise WorkerLostError(
            "A worker stopped or cannot be reached, so the job ends and nothing is published. "
            f"Start all the workers again. TensorFlow says: {cause}"
        ) from error


def _packed(arrays: Columns) -> np.ndarray:
    """An .npz file in 64-bit words, after its length: collectives carry numbers alone."""
    texts = {name: array.tolist() for name, array in arrays.items() if array.dtype == object}
    numbers = {name: array for name, array in arrays.items() if name not in texts}
    file = io.BytesIO()
    np.savez(file, np.frombuffer(json.dumps(texts).encode(), np.uint8), **numbers)  # type: ignore[arg-type]
    size = file.tell()
    return np.append(size, np.frombuffer(file.getvalue() + bytes(-size % 8), np.int64))


def _unpacked(words: np.ndarray) -> Iterator[Columns]:
    while len(words):
        size, end = words[0], 1 - (-words[0] // 8)
        arrays = dict(np.load(io.BytesIO(words[1:end].tobytes()[:size]), allow_pickle=False))
        texts = json.loads(arrays.pop("arr_0").tobytes())
        yield arrays | {name: np.array(text, dtype=object) for name, text in texts.items()}
        words = words[end:]
