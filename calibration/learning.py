"""Trains the combiner with growthcast's own loop, on the interval score and the absolute error."""

import numpy as np

from calibration.examples import Examples
from growthcast.model.framework import keras, tf
from growthcast.training.forecast import combiner
from growthcast.training.trend.loop import descend

STEPS, BATCH, HIDDEN = 8000, 256, 64
LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 4e-3, 0.3, 0.05
INPUT_NOISE = 0.25
LEVELS = {0.95: 1.0, 0.99: 0.15, 0.8: 0.4, 0.5: 0.4}
"""The intervals that are scored, and how much each counts."""
ERROR_WEIGHT, STAKE_WEIGHT, RATE_WEIGHT, LOG_WEIGHT = 4.0, 2.4, 0.6, 0.9
_LARGEST_RISE, _XP = 15.0, tf.experimental.numpy


class Learner:
    """A `Method` for the loop. Its state is the examples, and the batches drawn from them."""

    def __init__(self, inputs: int) -> None:
        sizes = {
            "first": (inputs, HIDDEN),
            "second": (HIDDEN, HIDDEN),
            "last": (HIDDEN, combiner.OUTPUTS),
        }
        self.weights = {}
        for layer, shape in sizes.items():
            self.weights[f"{layer}_kernel"] = keras.Variable(
                np.zeros(shape, np.float32), name=layer
            )
            self.weights[f"{layer}_bias"] = keras.Variable(
                np.zeros(shape[1], np.float32), name=f"{layer}_bias"
            )
        self.variables = [weight.value for weight in self.weights.values()]
        schedule = keras.optimizers.schedules.CosineDecay(
            0.0, STEPS, warmup_target=LEARNING_RATE, warmup_steps=100
        )
        self.optimizer = keras.optimizers.AdamW(schedule, WEIGHT_DECAY, global_clipnorm=2.0)
        self.optimizer.exclude_from_weight_decay(var_names=["bias"])
        self.optimizer.build(list(self.weights.values()))
        self._run = tf.function(
            lambda state: descend(self, state, STEPS)[0], autograph=False, jit_compile=True
        )

    def learn(self, examples: Examples, chances: np.ndarray, seed: int) -> dict[str, np.ndarray]:
        """`chances` is how often each example is drawn."""
        random = np.random.default_rng(seed)
        for name, weight in self.weights.items():
            size = {"first_kernel": 1, "second_kernel": 1, "last_kernel": 0.05}.get(name, 0)
            weight.assign(random.normal(0, size / np.sqrt(weight.shape[0]), weight.shape))
        for variable in self.optimizer.variables:
            variable.assign(np.zeros(variable.shape))
        batches = random.choice(len(chances), (STEPS, BATCH), p=chances / chances.sum())
        kept = (random.random((4099, 2, HIDDEN)) > DROPOUT) / np.float32(1 - DROPOUT)
        noise = random.normal(0, INPUT_NOISE, (4099, examples["inputs"].shape[1]))
        self._run((examples, batches.astype(np.int32), np.float32(kept), np.float32(noise)))
        return {name: weight.numpy().astype(np.float16) for name, weight in self.weights.items()}

    def loss(self, step, state):
        examples, batches, kept, noise = state
        batch = {name: tf.gather(array, batches[step]) for name, array in examples.items()}
        draws = (step * BATCH + tf.range(BATCH)) % kept.shape[0]
        batch["inputs"] += tf.gather(noise, draws)
        masks = tf.gather(kept, draws)
        weights = dict(zip(self.weights, self.variables, strict=True))
        combined = combiner.combine(weights, batch, tf.unstack(masks, axis=1), _XP)
        return forecast_loss(combined, batch) + RATE_WEIGHT * rate_loss(combined, batch), state

    def update(self, step, loss, gradients, state):
        self.optimizer.apply(gradients, list(self.weights.values()))
        return tf.constant(False), state


def forecast_loss(combined: combiner.Combined, batch: dict[str, tf.Tensor]) -> tf.Tensor:
    """Scores both curves, each by its share, so that the choice between them is learned too."""
    combined = combined._replace(rise=tf.minimum(combined.rise, _LARGEST_RISE))
    actual = _on_both_scales(batch["actual"][:, None])
    shares = {True: combined.log_share, False: 1 - combined.log_share}
    scores, widths = np.zeros((2, 1, 1), np.float32), 1e-7
    for logarithmic, share in shares.items():
        bands = [combined.band(level, logarithmic=logarithmic, xp=_XP) for level in LEVELS]
        heights = tf.stack([bands[0][0], *(b[1] for b in bands), *(b[2] for b in bands)], axis=1)
        heights = tf.matmul(heights, batch["between"], transpose_b=True)
        values = tf.math.expm1(tf.minimum(heights, 2 * _LARGEST_RISE)) if logarithmic else heights
        values = _on_both_scales(tf.maximum(values, batch["floor"][..., None]))
        median, lower, upper = tf.split(values, [1, len(LEVELS), len(LEVELS)], axis=2)
        under, over = tf.split(batch["caution"][..., None], 2, axis=1)
        outside = under * tf.nn.relu(lower - actual) + over * tf.nn.relu(actual - upper)
        levels, counts = (np.array([*each])[:, None] for each in (LEVELS, LEVELS.values()))
        intervals = tf.reduce_sum(counts * (upper - lower + 2 / (1 - levels) * outside), axis=2)
        scores += share[:, None] * (intervals + ERROR_WEIGHT * tf.abs(median - actual)[:, :, 0])
        widths += share[:, None] * (upper - lower)[:, :, 0]
    # Against its own width, every forecast counts alike towards coverage.
    widths = tf.stop_gradient(widths + 0.02 * tf.reduce_mean(widths, axis=2, keepdims=True))
    relative = scores / widths
    total = (
        (1 - LOG_WEIGHT) * relative[0]
        + LOG_WEIGHT * relative[1]
        + STAKE_WEIGHT * batch["stake"] * scores[0]
    )
    return tf.reduce_mean(batch["weight"] * total)


def _on_both_scales(shares: tf.Tensor) -> tf.Tensor:
    return tf.stack([shares, tf.math.log1p(tf.maximum(shares, -1) * 0.99)])


def rate_loss(combined: combiner.Combined, batch: dict[str, tf.Tensor]) -> tf.Tensor:
    known = tf.math.is_finite(batch["true_rate"])
    miss = tf.abs(tf.where(known, batch["true_rate"], 0) - combined.rate)
    margin = 1.96 * combined.rate_error + 1e-9
    score = 2 * margin + 40 * tf.nn.relu(miss - margin) + ERROR_WEIGHT * miss
    return tf.reduce_mean(tf.where(known, score / tf.stop_gradient(margin), 0))
