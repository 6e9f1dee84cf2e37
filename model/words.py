"""Each series' status and other fields of text, in the graph."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from growthcast.model.arrays import Texts
from growthcast.model.description import BAD_QUESTIONS, OK, UNKNOWN_SERIES
from growthcast.model.framework import tf


class Words:
    """A column of text with few distinct values, as numbers until the last moment, because
    strings are slow. The codes of `first` come first, and an unknown series gets `unknown`."""

    def __init__(self, column: Texts, first: Sequence[str] = (), unknown: str = "") -> None:
        codes, words = pd.factorize(np.concatenate([np.array(first, object), column, [unknown]]))
        self.words = tuple(map(str, words))
        self.codes = tf.Variable(codes[len(first) :].astype(np.int32), trainable=False)

    def of(self, row: tf.Tensor) -> tf.Tensor:
        return self.in_words(self.code(row))

    def code(self, row: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.codes, row)

    def in_words(self, code: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.words, code)


class Statuses(Words):
    """Zero is `OK`."""

    def __init__(self, statuses: Texts) -> None:
        super().__init__(statuses, (OK, *BAD_QUESTIONS), UNKNOWN_SERIES)

    def unless(self, condition: tf.Tensor, status: tf.Tensor, problem: str) -> tf.Tensor:
        """`status` where the condition holds, and `problem` elsewhere."""
        return tf.where(condition, status, np.int32(self.words.index(problem)))
