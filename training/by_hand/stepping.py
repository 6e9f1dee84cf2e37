"""A Keras optimizer's step, plugged into the one training loop."""

from typing import Any, NamedTuple

import numpy as np

from growthcast.model.arrays import Floats
from growthcast.model.errors import UsageError
from growthcast.model.framework import keras, tf
from growthcast.training.by_hand.problem import Problem
from growthcast.training.options import ByHand
from growthcast.training.trend.loop import descend

# Steps run in stretches, between which Python can print and hear Ctrl-C.
STRETCH = 256
MAX_RECORDED_WEIGHTS = 1000
_LEARNING_RATE, _MOMENTUM = 0.05, 0.9


class Stretch(NamedTuple):
    inputs: tf.Tensor
    target: tf.Tensor
    batches: tf.Tensor
    """[STRETCH, batch size]: the rows of each step. A size of 0 means all of them."""
    ceiling: tf.Tensor
    """A loss above this has diverged."""
    history: tf.Tensor
    """[STRETCH, 1 + weights]: the loss and the weights before each step."""


class Stepper:
    def __init__(self, problem: Problem, optimizer: keras.optimizers.Optimizer) -> None:
        self.problem, self.optimizer = problem, optimizer
        self._trainable = list(problem.variables.values())
        self.variables = [variable.value for variable in self._trainable]
        self.recorded = len(problem.names) if len(problem.names) <= MAX_RECORDED_WEIGHTS else 0
        if not optimizer.built:
            optimizer.build(self._trainable)
        # Somebody else's model may hold operations that XLA cannot compile.
        self._function = tf.function(self._run, autograph=False, jit_compile=problem.is_affine)

    def run(self, *arguments: Any) -> Floats:
        """Takes a number of steps on the fields of a `Stretch`, and gives those steps' history."""
        tensors = [tf.convert_to_tensor(argument) for argument in arguments]
        # Called directly, each new descent would draw TensorFlow's warning about retracing.
        taken, history = self._function.get_concrete_function(*tensors)(*tensors)
        recorded: Floats = history.numpy()[: int(taken)]
        return recorded

    def loss(self, step: tf.Tensor, stretch: Stretch) -> tuple[tf.Tensor, Stretch]:
        inputs, target = stretch.inputs, stretch.target
        if stretch.batches.shape[1]:
            inputs, target = (tf.gather(rows, stretch.batches[step]) for rows in (inputs, target))
        return self.problem.loss(self.problem.network(inputs, training=True), target), stretch

    def update(
        self, step: tf.Tensor, loss: tf.Tensor, gradients: list[tf.Tensor], stretch: Stretch
    ) -> tuple[tf.Tensor, Stretch]:
        record = tf.concat([[loss], self.problem.weights()[: self.recorded]], axis=0)
        history = tf.tensor_scatter_nd_update(stretch.history, [[step]], [record])
        self.optimizer.apply(gradients, self._trainable)
        return ~(loss <= stretch.ceiling), stretch._replace(history=history)

    def _run(self, steps: tf.Tensor, *data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        empty = tf.zeros([STRETCH, 1 + self.recorded], tf.float64)
        taken, stretch = descend(self, Stretch._make([*data, empty]), steps)
        return taken, stretch.history


def optimizer_for(settings: ByHand) -> keras.optimizers.Optimizer:
    if not isinstance(settings.optimizer, str):
        if (settings.learning_rate, settings.momentum) != (None, None):
            raise UsageError("Give the learning rate and momentum to your own optimizer itself.")
        return settings.optimizer
    name, momentum = settings.optimizer.lower(), settings.momentum
    if name == "momentum":
        name, momentum = "sgd", _MOMENTUM if momentum is None else momentum
    rate = np.float64(settings.learning_rate or _LEARNING_RATE)
    # Keras would round a plain number to float32.
    config = {"learning_rate": lambda: tf.constant(rate)}
    try:
        kind = type(keras.optimizers.get(name))
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"Keras has no optimizer {settings.optimizer!r}. Try sgd, momentum, adam or rmsprop."
        ) from error
    if momentum is None:
        return kind(**config)
    try:
        return kind(**config, momentum=np.float64(momentum))
    except ValueError as error:
        raise UsageError(f"The optimizer {name} takes no --momentum.") from error
