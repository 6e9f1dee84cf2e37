"""Plain descent on unscaled inputs is slow to find the bias, and can be continued exactly."""

import numpy as np
from matplotlib.figure import Figure

from growthcast.training.by_hand import Descent, noisy_data


def descent_on(rows):
    x, y = noisy_data(rows, weights=[2, -3], bias=5, noise=0.5, between=(-10, 10), seed=1)
    return Descent(x, y, learning_rate=0.02, half_mse=True, normalize=False), x, y


def bias(descent):
    return descent.parameters["bias"].item()


descent, x, y = descent_on(1_000)
print(f"bias after 100 steps: {bias(descent.run(100)):.4f}")
print(f"bias after 100 more: {bias(descent.run(100)):.12f}")
print(f"bias after one run of 200: {bias(descent_on(1_000)[0].run(200)):.12f}")

# The loss is a mean, so the learning rate does not depend on the number of rows.
print(f"bias with 1,000,000 rows: {bias(descent_on(1_000_000)[0].run(200)):.4f}")

outputs = descent.predict(x)
print(f"correlation of outputs and targets: {np.corrcoef(outputs, y)[0, 1]:.4f}")
figure = Figure(figsize=(5, 5), layout="constrained")
chart = figure.add_subplot(xlabel="target", ylabel="output")
chart.scatter(y, outputs, s=6)
chart.axline((0, 0), slope=1, color="black", linewidth=1)
figure.savefig("outputs.png")
print("Wrote outputs.png")
