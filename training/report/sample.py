"""A bounded, seeded sample of the rows of a few series."""

import numpy as np

from growthcast.model.arrays import Floats, Ints
from growthcast.training.summary.rows import Block, Edit, Rows
from growthcast.training.summary.summarise import Summary


def sample_rows(summary: Summary, series: Ints, size: int, since: float | None) -> list[Floats]:
    """For each series, at most `size` readings in file order: the line's inputs, then the value."""

    def recent(block: Block) -> Block:
        return block if since is None else block.where(block.inputs[0] >= since)

    return _sample(summary.rows, series, size, recent, summary.sketch.width)


def sample_set_aside(summary: Summary, series: Ints, size: int) -> list[Floats]:
    """The same, of the rows that the table has and the readings have not."""

    def removed(block: Block) -> Block:
        kept = block
        for edit in summary.rows.edits:
            kept = edit(kept) if len(kept.value) else kept
        whole = len(kept.value) == len(block.value)
        return block.cut(0, 0) if whole else block.where(~np.isin(block.row, kept.row))

    faulty = np.where(summary.set_aside[series] > 0, series, -1)
    return _sample(summary.rows.unedited(), faulty, size, removed, summary.sketch.width)


def _sample(rows: Rows, series: Ints, size: int, pick: Edit, width: int) -> list[Floats]:
    """Every row has had the same chance so far, which falls whenever a sample outgrows `size`.
    A series of -1 needs none."""
    random = np.random.default_rng(0)
    samples, chances = [np.empty((0, width + 1)) for _ in series], np.ones(len(series))
    for block in rows if series.max() >= 0 else ():
        for at in np.flatnonzero(np.isin(series, block.segments.labels)):
            own = block.segments.rows_of(range(series[at], series[at] + 1))
            picked = pick(block.cut(own.start, own.stop))
            count = len(picked.value)
            drawn = np.sort(random.choice(count, random.binomial(count, chances[at]), False))
            new = np.column_stack([column[drawn] for column in (*picked.inputs, picked.value)])
            samples[at] = np.vstack([samples[at], new])
            if (count := len(samples[at])) > size:
                samples[at] = samples[at][np.sort(random.choice(count, size, False))]
                chances[at] *= size / count
    return samples
