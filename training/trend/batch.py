"""The rows that a loss sees, worked through a slab at a time.

What is worked out for each row then lives only as long as its slab, and stays in the cache.
"""

from collections.abc import Callable
from dataclasses import dataclass

from growthcast.model.framework import tf
from growthcast.training.summary.cluster import Cluster


@dataclass(frozen=True)
class Slab:
    """Tiles of rows. Without `series`, tile i is all of series i and has no padding."""

    inputs: tf.Tensor  # [tiles, length, inputs]
    target: tf.Tensor  # [tiles, length]
    line: Callable[[], tf.Tensor]
    """Calls the Dense layer on the inputs."""
    count: tf.Tensor  # [series]
    series: tf.Tensor | None = None  # [tiles]
    present: tf.Tensor | None = None  # [tiles, length]
    weight: tf.Tensor | None = None
    """[tiles, length], with a mean of 1 in each series."""

    def weighted(self, values: tf.Tensor) -> tf.Tensor:
        return values if self.weight is None else self.weight * values

    def whitened(self, errors: tf.Tensor) -> tf.Tensor:
        """Errors scaled to have the same variance, whatever their rows' weights."""
        return errors if self.weight is None else tf.sqrt(self.weight) * errors

    def spread(self, by_series: tf.Tensor) -> tf.Tensor:
        return tf.expand_dims(tf.gather(by_series, self.series), 1)

    def share_of_mean(self, values: tf.Tensor) -> tf.Tensor:
        """This slab's part of each series' mean."""
        if self.series is None:
            return tf.reduce_mean(values, axis=1)
        sums = tf.reduce_sum(tf.where(self.present, values, tf.zeros_like(values)), axis=1)
        return tf.math.unsorted_segment_sum(sums, self.series, self.count.shape[0]) / self.count


@dataclass(frozen=True)
class Batch:
    slab: Callable[[tf.Tensor | int], Slab]
    series: tf.Tensor | None  # [slabs, tiles]
    count: tf.Tensor  # [series]
    cluster: Cluster

    def total[T](self, work: Callable[[Slab], T], like: T) -> T:
        """This process's sum over its slabs. `like` has the shapes of what `work` gives."""
        if self.series is None:
            return work(self.slab(0))
        zeros: T = tf.nest.map_structure(tf.zeros_like, like)
        return fold(self.series, lambda index: work(self.slab(index)), tf.add, zeros)

    def means(self, work: Callable[[Slab], list[tf.Tensor]], how_many: int) -> list[tf.Tensor]:
        """Each series' means, over the whole cluster, of some numbers for each row."""
        shares = self.total(
            lambda slab: tf.stack([*map(slab.share_of_mean, work(slab))]),
            tf.stack([self.count] * how_many),
        )
        return list(tf.unstack(self.cluster.graph_sum(shares)))

    def map(self, work: Callable[[Slab], tf.Tensor]) -> tf.Tensor:
        """[slabs, tiles, length]: a number for each row."""
        assert self.series is not None
        if self.series.shape[0] == 1:
            return tf.expand_dims(work(self.slab(0)), 0)
        indices = tf.range(tf.shape(self.series)[0])
        return tf.map_fn(
            lambda i: work(self.slab(i)),
            indices,
            fn_output_signature=tf.float64,
            parallel_iterations=1,
        )


def fold[T](
    slabs: tf.Tensor,
    work: Callable[[tf.Tensor | int], T],
    join: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    start: T,
) -> T:
    """Joins what `work` gives for each index along the first axis of `slabs`."""
    if slabs.shape[0] == 1:
        return work(0)  # A small table is spared the tracing of a loop.
    count = tf.shape(slabs)[0]
    joined: T = tf.while_loop(
        lambda index, _: index < count,
        lambda index, so_far: (index + 1, tf.nest.map_structure(join, so_far, work(index))),
        (tf.constant(0), start),
        parallel_iterations=1,
    )[1]
    return joined
