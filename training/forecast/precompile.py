"""Puts the forecast's two large kernels in the cache, by running them on no series."""

import numpy as np

from growthcast.training.forecast.consulting import gather_evidence
from growthcast.training.forecast.past import Past, smooth


def precompile() -> None:
    table, spans, flags = np.zeros((0, 10)), np.zeros((0, 2), np.intp), np.zeros(0, bool)
    gather_evidence(table, spans, np.zeros((0, 2), bool), np.zeros(0), doubts=True, robust=False)
    smooth(table, spans, flags, flags, flags, np.zeros(0, np.intp), Past.blank(np.array([2, 2])))


if __name__ == "__main__":
    precompile()
