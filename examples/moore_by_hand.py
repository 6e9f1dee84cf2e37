"""Moore's law by momentum descent, and why the same run fails without normalisation.

Usage: python examples/moore_by_hand.py [FILE]    FILE has two columns: year, transistors.
"""

import sys

import numpy as np
import pandas as pd

from growthcast.training.by_hand import Descent, DivergenceError
from growthcast.training.reading import BUNDLED

if len(sys.argv) > 1:
    year, transistors = np.loadtxt(sys.argv[1], delimiter=",", unpack=True)
else:
    year, transistors = pd.read_csv(BUNDLED)[["year", "transistors"]].to_numpy(float).T
log_count = np.log(transistors)

# The model's Normalization layers standardise both sides, so the weight is in standard deviations.
descent = Descent(year, log_count, optimizer="momentum", learning_rate=0.05).run(300)
weight = descent.parameters["kernel"].item()
slope = weight * log_count.std() / year.std()
print(f"weight {weight:.4f}, slope {slope:.2f}, factor {np.exp(slope):.3f} a year")
print(f"doubling time {np.log(2) / slope:.2f} years")

try:
    Descent(year, log_count, optimizer="momentum", learning_rate=0.05, normalize=False).run(300)
except DivergenceError as error:
    print(error)
