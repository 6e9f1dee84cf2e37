"""`train`: the whole way from a table to a fit.

Each step is imported when its turn comes, so that a bad option or file is refused at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from growthcast.training.options import Progress, split_options

if TYPE_CHECKING:
    import pandas as pd

    from growthcast.training.fit import Fit

type Source = str | Path | Sequence[str | Path] | pd.DataFrame


def train(
    source: Source | None = None,
    *,
    distributed: bool = False,
    progress: Progress | None = None,
    **given: Any,
) -> Fit:
    """Fits a path, several paths or a DataFrame; by default the bundled transistor counts.

    The options are those of `growthcast train`, and `growthcast.training.options` lists them:
    `time`, `value`, `by` and the rest of `Selection` choose the rows, and `Options` the fit. Any
    of `ByHand`, such as `optimizer` or `steps`, asks for classic gradient descent.

    Raises `DataError` if no series can be fitted; otherwise a series that cannot be has a
    `status` in `Fit.table`.
    """
    selection, options, by_hand = split_options(given)
    tell = progress or (lambda stage, share: None)

    from growthcast.training.reading import BUNDLED, open_table
    from growthcast.training.summary.cluster import SINGLE_PROCESS

    source = BUNDLED if source is None else _unshared(source)
    cluster = SINGLE_PROCESS
    if distributed:
        from growthcast.training.summary.workers import join_workers

        cluster = join_workers(options.device)
    share = cluster.share_of(source)
    with cluster.together():
        table = open_table(source, **vars(selection), share=share)

    from growthcast.training.summary.summarise import summarise_while_importing

    summary = summarise_while_importing(table, options, cluster, tell)
    tell("Training", None)

    from growthcast.training.estimate import estimate
    from growthcast.training.fit import Fit
    from growthcast.training.fitted import describe

    found = estimate(summary, by_hand)
    return Fit(found, describe(found), selection, source)


def _unshared(source: Source) -> Source:
    """While a shallow copy of a DataFrame lives, pandas copies a column before any edit to it."""
    return cast("pd.DataFrame", source).copy(deep=False) if hasattr(source, "iloc") else source
