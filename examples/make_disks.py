"""Writes disks.csv: 90 days of made-up disk use, for the examples in the docs.

Usage: python examples/make_disks.py [VOLUMES]
"""

import sys

import numpy as np
import pandas as pd

volumes, days = int(sys.argv[1]) if len(sys.argv) > 1 else 20, 90
random = np.random.default_rng(0)
steps = random.normal(random.normal(0.004, 0.003, volumes), 0.005, (days, volumes))
used = random.uniform(2e11, 1.5e12, volumes) * np.exp(steps.cumsum(axis=0))
table = pd.DataFrame(
    {
        "day": pd.date_range("2030-09-01", periods=days).repeat(volumes),
        "volume": [f"vol-{number}" for number in range(volumes)] * days,
        "bytes": used.ravel().astype(np.int64),
    }
)
table.to_csv("disks.csv", index=False)
print(f"Wrote {len(table):,} rows to disks.csv")
