"""The compiled loop beside ten lines of NumPy, and its path down the loss surface."""

import numpy as np

from growthcast.training.by_hand import Descent, noisy_data

x, y = noisy_data(100, weights=0.1, bias=0.3, noise=0.01)
descent = Descent(x, y, learning_rate=0.05, normalize=False).run(200, print_every=50)
print(f"loss: {descent.losses[0]:.3f} at first, {descent.loss:.1e} after 200 steps")

weight = bias = 0.0
by_numpy = []
for _ in range(200):
    error = weight * x + bias - y
    by_numpy.append([np.mean(error**2), weight, bias])
    weight -= 0.05 * 2 * np.mean(error * x)
    bias -= 0.05 * 2 * np.mean(error)
print(f"largest difference from NumPy: {np.abs(descent.history().to_numpy() - by_numpy).max():.0e}")

grid = np.linspace(-1, 1, 41)
descent = Descent(x, y, learning_rate=0.05, normalize=False, start=[-0.5, -0.75]).run(200)
descent.plot_loss(kernel=grid, bias=grid).savefig("loss_surface.png")
print("Wrote loss_surface.png")
