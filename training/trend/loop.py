"""The training loop. Every loss and every optimiser in growthcast runs through it."""

from typing import Protocol

from growthcast.model.framework import tf


class Method[State](Protocol):
    """What to minimise, and how to step. `State` is any nest of tensors."""

    variables: list[tf.Variable]

    def loss(self, step: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        """The loss at the current weights. With one per series, the tape follows their sum."""

    def update(
        self, step: tf.Tensor, loss: tf.Tensor, gradients: list[tf.Tensor], state: State
    ) -> tuple[tf.Tensor, State]:
        """Moves the weights, and says whether to stop."""


def descend[State](
    method: Method[State], state: State, max_steps: tf.Tensor
) -> tuple[tf.Tensor, State]:
    """Gives the number of steps taken and the last state.

    Inside a `tf.function` this is one graph, so no step returns to Python or leaves the device.
    """

    def take_step(
        step: tf.Tensor, _: tf.Tensor, state: State
    ) -> tuple[tf.Tensor, tf.Tensor, State]:
        with tf.GradientTape() as tape:
            loss, state = method.loss(step, state)
        gradients = tape.gradient(loss, method.variables, unconnected_gradients="zero")
        stop, state = method.update(step, loss, [tf.convert_to_tensor(g) for g in gradients], state)
        return step + 1, stop, state

    steps, _, state = tf.while_loop(
        lambda step, stop, _: (step < max_steps) & ~stop,
        take_step,
        (tf.constant(0), tf.constant(False), state),
        parallel_iterations=1,
    )
    return steps, state
