import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from growthcast.model.framework import tf
from growthcast.training.summary.cluster import SINGLE_PROCESS
from growthcast.training.trend.median import median

sizes = st.one_of(st.floats(0, 1e6, allow_subnormal=False), st.sampled_from([0.0, 1.0, 2.0]))
samples = st.lists(sizes, min_size=1, max_size=12)


@tf.function(autograph=False)
def medians(tiles, counts, guess):
    return median(tiles, tf.constant([[0, 0], [0, 1], [1, 1]]), counts, guess, SINGLE_PROCESS)


@given(samples, samples, st.floats(1e-14, 1e3))
def test_the_median_by_counting_is_exact_from_any_guess(first, second, guess):
    tiles = np.array([sample + [np.inf] * (12 - len(sample)) for sample in (first, second)])
    counts = np.array([len(first), len(second)], float)

    found = medians(tiles.reshape(3, 2, 4), counts, np.full(2, guess))

    np.testing.assert_allclose(found, [np.median(first), np.median(second)], 1e-15, 1e-300)
