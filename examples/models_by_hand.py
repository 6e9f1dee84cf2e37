"""A model from given weights, from a seed, and from a Keras class of your own."""

import keras

from growthcast.training.by_hand import Descent, linear_model, parameters, predict, set_parameters

model = linear_model(weights=2, bias=-1)
print("1 ->", predict(model, 1))
print("[1, 2] ->", predict(model, [1, 2]).tolist())

first, second = (parameters(linear_model(seed=7))["kernel"].item() for _ in range(2))
print(f"seed 7 gives {first:.4f} and {second:.4f}")


class MyLine(keras.Model):
    def __init__(self):
        super().__init__(dtype="float64")
        self.slope = self.add_weight(shape=(), initializer="zeros", name="slope")
        self.offset = self.add_weight(shape=(), initializer="zeros", name="offset")

    def call(self, x):
        return self.slope * x + self.offset


mine = MyLine()
set_parameters(mine, slope=2, offset=-1)
print("subclass: [1, 2] ->", predict(mine, [1, 2]).tolist())

Descent([0, 1, 2], [1, 4, 7], mine, learning_rate=0.2).run(300)
for name, value in parameters(mine).items():
    print(f"trained on y = 3 x + 1: {name} = {value:.3f}")
