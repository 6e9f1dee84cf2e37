"""What is known of each series, in the graph. One row past the last is for an unknown series."""

from collections.abc import Sequence

import numpy as np

from growthcast.model.arrays import Columns, Texts
from growthcast.model.description import BAD_QUESTIONS, OK, UNKNOWN_SERIES
from growthcast.model.framework import tf

_FILLER = {"f": np.nan, "i": 0, "O": ""}


class Results(tf.Module):
    """Columns with a row per series. Plain numbers share one variable, for a quicker export."""

    def __init__(self, columns: Columns) -> None:
        super().__init__()
        padded = {
            name: np.concatenate([column, np.full_like(column[:1], _FILLER[column.dtype.kind])])
            for name, column in columns.items()
        }
        self.names = tuple(columns)
        self.packed_names = tuple(n for n, c in padded.items() if c.dtype == float and c.ndim == 1)
        packed = np.column_stack([padded.pop(name) for name in self.packed_names])
        self.packed = tf.Variable(packed, trainable=False)
        self.others = {
            name: tf.Variable(column, trainable=False) for name, column in padded.items()
        }

    def pick(self, name: str, row: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.others[name], row)

    def pick_many(self, names: Sequence[str], row: tf.Tensor) -> dict[str, tf.Tensor]:
        packed = tf.unstack(tf.gather(self.packed, row), len(self.packed_names), axis=1)
        numbers = dict(zip(self.packed_names, packed, strict=True))
        return {name: numbers[name] if name in numbers else self.pick(name, row) for name in names}


class Statuses(tf.Module):
    """Statuses as numbers until the last moment, because strings are slow. Zero is `OK`."""

    def __init__(self, statuses: Texts) -> None:
        super().__init__()
        self._words = tuple(dict.fromkeys([OK, *BAD_QUESTIONS, *statuses]))
        code_of = {word: code for code, word in enumerate(self._words)}
        codes = np.array([code_of[word] for word in (*statuses, UNKNOWN_SERIES)], np.int64)
        self.codes = tf.Variable(codes, trainable=False)

    def of_series(self, row: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.codes, row)

    def unless(self, condition: tf.Tensor, status: tf.Tensor, problem: str) -> tf.Tensor:
        """`status` where the condition holds, and `problem` elsewhere."""
        return tf.where(condition, status, np.int64(self._words.index(problem)))

    def in_words(self, status: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._words, status)
