"""200 steps of plain descent on 100 points: our compiled loop, and the usual eager one."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Row, race, timed
from growthcast.model.framework import keras, tf
from growthcast.training.by_hand import Descent, noisy_data, set_parameters

STEPS, LEARNING_RATE = 200, 0.05


def run() -> Iterator[Row]:
    x, y = noisy_data(100, 0.1, 0.3, noise=0.01)
    inputs, target = tf.constant(x[:, None]), tf.constant(y[:, None])

    def eager() -> float:
        model = keras.layers.Dense(1, kernel_initializer="zeros", dtype="float64")
        optimizer = keras.optimizers.SGD(LEARNING_RATE)
        for _ in range(STEPS):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(model(inputs) - target))
            optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return float(loss)

    descent = Descent(x, y, learning_rate=LEARNING_RATE, normalize=False)

    def compiled() -> float:
        set_parameters(descent.model, kernel=0, bias=0)
        return descent.run(STEPS).losses[-1]

    theirs = timed(eager)
    for work, repeats in (("with compiling", 1), ("compiled", 21)):
        ours = timed(compiled, repeats=repeats, warm=False)
        np.testing.assert_allclose(ours.answer, theirs.answer, rtol=1e-6)
        yield race(f"{STEPS} steps, {work}", ours.seconds, "eager GradientTape", theirs.seconds)
