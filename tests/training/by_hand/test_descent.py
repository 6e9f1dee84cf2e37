import numpy as np
import pandas as pd
import pytest

from growthcast.model import DataError, ModelError, UsageError, load
from growthcast.model.framework import keras, tf
from growthcast.training import train
from growthcast.training.by_hand import (
    Descent,
    DivergenceError,
    linear_model,
    noisy_data,
    parameters,
    predict,
    set_parameters,
)

X, Y = noisy_data(50, [1.5, -2], 0.7, noise=0.1, between=(0, 3))
DESIGN = np.column_stack([X, np.ones(50)])


def test_momentum_matches_the_textbook_recurrence_at_every_step():
    weights, velocity, expected = np.array([0.1, 0.2, 0.3]), 0, []
    for _ in range(300):
        error = DESIGN @ weights - Y
        expected.append([np.mean(error**2) / 2, *weights])
        velocity = 0.8 * velocity - 0.03 * DESIGN.T @ error / 50
        weights = weights + velocity

    settings = {"learning_rate": 0.03, "momentum": 0.8, "half_mse": True, "normalize": False}
    history = Descent(X, Y, start=[0.1, 0.2, 0.3], **settings).run(300).history()

    assert list(history) == ["loss", "kernel[0]", "kernel[1]", "bias"]
    np.testing.assert_allclose(history, expected, rtol=1e-10)


def test_a_run_continued_from_disk_equals_one_that_never_stopped(tmp_path):
    def descent(seed=4):
        return Descent(X, Y, optimizer="adam", batch_size=8, seed=seed)

    descent().run(37).save(tmp_path / "run.npz")
    continued = descent().restore(tmp_path / "run.npz").run(63)

    pd.testing.assert_frame_equal(continued.history(), descent().run(100).history(), rtol=1e-12)
    assert descent(seed=5).run(1).losses[0] != continued.losses[0]


def test_an_epoch_of_batches_sees_every_row_once():
    descent = Descent(X, Y, batch_size=10, learning_rate=1e-300, normalize=False).run(10)
    assert descent.losses.reshape(2, 5).mean(axis=1) == pytest.approx([np.mean(Y**2)] * 2)


def test_a_checkpoint_of_something_else_is_refused(tmp_path):
    Descent(X, Y).save(tmp_path / "run.npz")
    np.savez(tmp_path / "pickled.npz", run=np.array([{}], object))
    with pytest.raises(ModelError, match="other data"):
        Descent(X, Y + X[:, 0]).restore(tmp_path / "run.npz")
    with pytest.raises(ModelError, match="not a checkpoint"):
        Descent(X, Y).restore(tmp_path / "pickled.npz")


@pytest.mark.parametrize("optimizer", ["sgd", "momentum"])
def test_the_largest_stable_learning_rate_is_the_real_edge(optimizer):
    def run(rate):
        return Descent(X, Y, optimizer=optimizer, learning_rate=rate, normalize=False).run(2000)

    with pytest.raises(DivergenceError, match=r"at step \d:") as diverged:
        run(10)
    edge = diverged.value.stable_learning_rate

    assert run(0.98 * edge).loss == pytest.approx(np.linalg.lstsq(DESIGN, Y)[1][0] / 50)
    with pytest.raises(DivergenceError):
        run(1.02 * edge)


def test_any_keras_model_and_optimizer_train_on_the_rows():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Dense(8, "tanh"), keras.layers.Dense(1)])
    x = np.linspace(-1, 1, 40)

    descent = Descent(x, x**2, model, optimizer=keras.optimizers.Adam(0.03)).run(400)

    assert descent.predict([-0.8, 0, 0.8]) == pytest.approx([0.64, 0, 0.64], abs=0.05)
    assert len(parameters(model)) == 4


def test_a_model_may_branch_in_python():
    class Branching(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(1)

        @tf.function
        def call(self, x):
            if keras.ops.sum(x) > 0:
                x = 2 * x
            return self.dense(x)

    x = np.linspace(0, 1, 20)
    descent = Descent(x, 6 * x + 1, Branching(), learning_rate=0.2).run(300)

    assert np.concatenate([*descent.parameters.values()], None) == pytest.approx([3, 1], abs=1e-3)


def test_the_loss_grid_has_an_axis_for_each_parameter_in_the_order_given():
    descent = Descent(X, Y, linear_model([1.5, 0.0]))
    bias, second = np.linspace(-1, 1, 3), np.linspace(-3, 0, 4)

    grid = descent.loss_grid(**{"bias": bias, "kernel[1]": second})

    expected = [[np.mean((DESIGN @ [1.5, w, b] - Y) ** 2) for w in second] for b in bias]
    np.testing.assert_allclose(grid, expected, rtol=1e-12)


def test_a_flat_list_is_one_row_for_a_model_of_several_inputs():
    model = linear_model([2, 3], bias=1)
    assert predict(model, [1, 1]) == 6
    assert predict(model, [[1, 1], [0, 1]]).tolist() == [6, 4]


def test_exponential_data_are_linear_in_the_logarithm():
    x, y = noisy_data(5, 2, 1, trend="exponential")
    np.testing.assert_allclose(np.log(y), 2 * x + 1)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Descent([1, 2], [1, 2, 3]), "same rows"),
        (lambda: Descent([1, np.nan], [1, 2]), "row 2 is not"),
        (lambda: Descent(X, Y, optimizer="newton"), "no optimizer 'newton'"),
        (lambda: Descent(X, Y, optimizer="adam", momentum=0.5), "takes no --momentum"),
        (lambda: Descent(X, Y, learning_rate=-1), "must be positive"),
        (lambda: Descent(X, Y, start=[1]), r"kernel\[0\], kernel\[1\], bias"),
        (lambda: Descent(X, Y, linear_model(1)), "2 inputs"),
        (lambda: Descent(X, Y).loss_grid(slope=[1]), "not for"),
        (lambda: set_parameters(linear_model(1), kernel=[1, 2]), "has the shape"),
        (lambda: predict(linear_model([1, 2]), [1, 2, 3]), "takes 2 inputs"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises((DataError, UsageError), match=message):
        attempt()


YEARS, SIZES = noisy_data(40, 0.3, -590, noise=0.2, between=(1980, 2020), trend="exponential")
TABLE = pd.DataFrame({"year": YEARS, "size": SIZES})


def test_train_publishes_a_descent_only_once_it_has_converged(tmp_path):
    by_hand = {"optimizer": "sgd", "checkpoint": tmp_path / "run.npz"}
    slope = np.polyfit(YEARS, np.log(SIZES), 1)[0]

    early = train(TABLE, steps=10, **by_hand)
    # In standardised units, each step at the default rate closes a tenth of the gap.
    assert early.growth_rate().rate[0] == pytest.approx(slope * (1 - 0.9**10))
    assert "has not converged" in early.notes[-1]
    with pytest.raises(DataError, match="nothing was published"):
        early.export(tmp_path / "model")

    later = train(TABLE, steps=290, **by_hand)
    later.export(tmp_path / "model", report=False)
    assert later.descent.steps == len(later.losses) == 300
    with load(tmp_path / "model") as model:
        assert model.growth_rate().rate[0] == pytest.approx(slope)


def test_train_says_what_classic_descent_cannot_fit():
    with pytest.raises(UsageError, match="one series"):
        train(TABLE.assign(name=["a", "b"] * 20), by="name", optimizer="sgd")
    with pytest.raises(UsageError, match="squared loss"):
        train(pd.DataFrame({"t": range(5), "y": [0, 1, 0, 3, 4]}), steps=5)
