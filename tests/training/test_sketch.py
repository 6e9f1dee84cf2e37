import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from growthcast.model.framework import tf
from growthcast.training.summary.rows import Block
from growthcast.training.summary.segments import Segments
from growthcast.training.summary.sketch import merge, sketch_block
from growthcast.training.trend.trainer import stand_in_rows

seeds = st.integers(0, 2**32)


def sketch_of(table, series, parts):
    blocks = []
    for rows in np.array_split(np.arange(len(table)), min(parts, len(table))):
        rows = rows[np.argsort(series[rows], kind="stable")]
        *inputs, value = table[rows].T
        blocks.append(Block(tuple(inputs), value, Segments.grouping(series[rows])[0], rows))
    return merge(sketch_block(block, ["linear"]) for block in blocks)


@given(seeds, st.sampled_from([1, 2, 7, 60, 9000]), st.integers(1, 4), st.integers(1, 5))
def test_loss_and_gradient_on_the_sketch_equal_those_on_the_rows(seed, rows, width, parts):
    random = np.random.default_rng(seed)
    table = random.normal(size=(rows, width + 1)) @ random.normal(size=(width + 1, width + 1))
    table += random.normal(0, 10, width + 1)
    weights = random.normal(size=width + 1)
    design = np.column_stack([table[:, :-1], np.ones(rows)])
    error = design @ weights - table[:, -1]

    sketch = sketch_of(table, np.zeros(rows, int), parts)
    factor = tf.constant(sketch.factor / np.sqrt(rows))
    stand_ins, watched = stand_in_rows(factor)[0] + sketch.mean[0], tf.constant(weights)
    with tf.GradientTape() as tape:
        tape.watch(watched)
        line = tf.linalg.matvec(stand_ins[:, :-1], watched[:-1]) + watched[-1]
        loss = tf.reduce_mean((line - stand_ins[:, -1]) ** 2)

    assert float(loss) == pytest.approx(np.mean(error**2), rel=1e-9)
    gradient = tape.gradient(loss, watched)
    np.testing.assert_allclose(gradient, 2 * design.T @ error / rows, rtol=1e-8, atol=1e-9)


@given(seeds, st.integers(1, 9))
def test_each_series_keeps_its_own_moments_however_the_rows_are_split(seed, parts):
    random = np.random.default_rng(seed)
    table, series = random.normal(1e6, 1, (80, 3)), random.integers(0, 5, 80)

    sketch = sketch_of(table, series, parts)

    assert sketch.series.tolist() == sorted(set(series))
    for position, label in enumerate(sketch.series):
        rows, factor = table[series == label], sketch.factor[position]
        assert sketch.count[position] == len(rows)
        assert (sketch.first[position], sketch.last[position]) == (min(rows[:, 0]), max(rows[:, 0]))
        np.testing.assert_allclose(sketch.mean[position], rows.mean(axis=0), rtol=1e-14)
        scatter = np.cov(rows.T, bias=True) * len(rows)
        np.testing.assert_allclose(factor.T @ factor, scatter, atol=1e-7)


@given(st.lists(st.integers(0, 1000), min_size=1))
def test_grouping_is_numpys_stable_sort(labels):
    segments, arranged = Segments.grouping(np.array(labels))
    order = (arranged or np.asarray)(np.arange(len(labels)))
    assert order.tolist() == np.argsort(labels, kind="stable").tolist()
    assert np.repeat(segments.labels, segments.lengths).tolist() == sorted(labels)


def test_a_cut_does_not_keep_its_chunk_alive():
    whole = Segments(np.arange(3), np.array([0, 2, 4, 6]))
    assert not np.shares_memory(whole.cut(1, 5).labels, whole.labels)
