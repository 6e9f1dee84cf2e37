"""The mean squared error of y = w x on three points, for w from 0 to 4."""

import numpy as np

from growthcast.training.by_hand import Descent, linear_model

descent = Descent([1, 2, 3], [2, 4, 6], linear_model(weights=0, bias=None))
weights = np.linspace(0, 4, 41)
losses = descent.loss_grid(kernel=weights)
for weight, loss in zip(weights[::10], losses[::10], strict=True):
    print(f"w = {weight:.0f}: {loss:.2f}")

descent.run(20).plot_loss(kernel=weights).savefig("loss_curve.png")
print("Wrote loss_curve.png")
