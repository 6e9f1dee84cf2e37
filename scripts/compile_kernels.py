"""Fits tables that need every kernel, so that Numba compiles and caches them all."""

import numpy as np
import pandas as pd

from growthcast.training import train

t = np.arange(200_000) / 2000
table = pd.DataFrame({"t": t, "load": np.sin(t * 999), "y": 100 + t + 20 * (t % 7 < 1)})
table.loc[50, "y"] = 0
train(table, time="t", value="y", features="load", season=7, loss="poisson", device="cpu")

mixed = table[100:300].assign(key=np.arange(200) % 2, t=np.arange(200) // 4, weight=2.0)
train(mixed, time="t", value="y", by="key", weight="weight", intercept=False, device="cpu")
train(mixed, time="t", value="y", by="key", total=True, device="cpu")
