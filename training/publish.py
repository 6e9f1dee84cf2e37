"""Turns a fit into the next version of a model, without surprising the model's callers."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any, cast

import numpy as np

from growthcast.model.arrays import Columns
from growthcast.model.asking.wording import interval
from growthcast.model.description import Description
from growthcast.model.durations import is_duration, read_duration
from growthcast.model.errors import DataError, ModelError, UsageError
from growthcast.model.framework import keras, tf
from growthcast.model.store.export import write_saved_model
from growthcast.model.store.history import newest_manifest
from growthcast.model.store.manifest import REPORT, Manifest
from growthcast.model.store.versions import publish
from growthcast.model.times import encode_times
from growthcast.training.fitted import FittedModel
from growthcast.training.options import Selection, Unit
from growthcast.training.report.page import write_report

_LEAST_HISTORY = 0.25


def publish_fit(fit: FittedModel, folder: Path, *, report: bool, force: bool) -> int:
    if fit.estimate.by_hand and fit.estimate.by_hand.shortfall:
        raise DataError("The descent has not converged, so nothing was published.")
    if not fit.is_chief:
        raise UsageError("Only the chief worker publishes. Check `fit.is_chief` first.")

    def write(version: Path) -> None:
        successor = _as_successor(fit, folder, force)
        write_saved_model(successor.signatures, _examples(successor), version)
        _manifest(successor).write(version)
        if report:
            write_report(successor, folder.name, version / REPORT)

    return publish(folder, write)


def _as_successor(fit: FittedModel, folder: Path, force: bool) -> FittedModel:
    published = newest_manifest(folder)
    if published is None:
        return fit
    old, new = published.description, fit.description
    if (
        old.dated
        and new.dated
        and old.unit != new.unit
        and fit.estimate.summary.options.per is None
    ):
        fit = fit.per(cast("Unit", old.unit))
    if not force and (change := next(_changes(old, fit.description), None)):
        numbers = change == ("a numeric time", "dates")
        keep = " To keep numbers that pass for dates, fit with dated=False." * numbers
        raise ModelError(
            f"This fit would break callers of the model in {folder}: it has {change[0]}, and this "
            f"fit has {change[1]}. Publish it elsewhere with --out, or pass --force if those "
            f"callers are ready.{keep}"
        )
    if not force:
        _refuse_lost_history(published, fit, folder)
    return fit


def _refuse_lost_history(published: Manifest, fit: FittedModel, folder: Path) -> None:
    """A nightly job that reads only today's rows must not replace months of history."""
    had, has = published.history, _history(fit)
    if not had or has is None or has >= _LEAST_HISTORY * min(had, _asked_history(fit)):
        return
    raise ModelError(
        f"This fit has {has / had:.1%} of the history of the model in {folder}, so nothing was "
        "published. Train on all the rows, or ask for that little with --since or --force."
    )


def _asked_history(fit: FittedModel) -> float:
    """--since 60d does not ask for one day, as it gets from a source that has lost its past."""
    since, description = fit.selection.since, fit.description
    if since is None:
        return np.inf
    if description.dated and is_duration(since):
        return read_duration("--since", since, dated=True)
    try:
        return float(description.last_time - encode_times(since, dated=description.dated)[0])
    except UsageError:  # It is written in the table's own way.
        return 0


def _history(fit: FittedModel) -> float | None:
    """The time from the first row to the last, for a typical one of the longer series."""
    if fit.description.time is None:
        return None
    sketch, curve = fit.estimate.summary.sketch, fit.keras_model.curves[0]
    first, last = (np.asarray(curve.time(axis)) for axis in (sketch.first, sketch.last))
    return float(np.quantile((last - first)[fit.estimate.lines.ok], 0.75))


def _changes(old: Description, new: Description) -> Iterator[tuple[str, str]]:
    """What callers rely on and would lose, in words."""
    # A numeric time's name is all that tells its unit, unless both are plainly years. A file
    # with no header gives no evidence that the value is another one.
    same_time = old.in_years and new.in_years
    unnamed = any(re.fullmatch(r"column \d+", each.value) for each in (old, new))

    def interface(description: Description) -> tuple[str, ...]:
        features, time = list(description.features), description.time
        return (
            "many series" if description.by else "a single series",
            "dates" if description.dated else "no time" if time is None else "a numeric time",
            "" if description.dated or same_time else f"the time {time!r}",
            "" if unnamed else f"the value {description.value!r}",
            f"the features {features}" if features else "no features",
            f"rates per {description.unit or 'unit of time'}",
            f"{interval(description)}s",
        )

    if old.has_capacity and not new.has_capacity:
        yield "capacities", "none"
    pairs = zip(interface(old), interface(new), strict=True)
    yield from ((was, now) for was, now in pairs if was.lower() != now.lower())


def _examples(fit: FittedModel) -> Columns:
    """Inputs for every signature, about the first and the last series that have a fit."""
    description, summary = fit.description, fit.estimate.summary
    index = np.flatnonzero(fit.estimate.lines.ok)[[0, -1]]
    sketch = summary.sketch.take(index)
    time = sketch.last + (sketch.last - sketch.first) / 10
    return {
        "index": index.astype(np.int64),
        "series": np.array([summary.names[i] for i in index], dtype=object),
        "other": np.array([summary.names[i] for i in index[::-1]], dtype=object),
        "time": np.exp(time) if description.power else time,
        "features": sketch.mean[:, sketch.width - len(description.features) : sketch.width],
        "target": np.nan_to_num(2 * sketch.mean[:, -1]),
        "above": np.array([True, False]),
    }


def _as_given(selection: Selection) -> dict[str, Any]:
    """A table of capacities is in the model already."""
    brief = selection.capacity is None or isinstance(selection.capacity, str | int | float | Path)
    return vars(selection) | ({} if brief else {"capacity": "a table"})


def _manifest(fit: FittedModel) -> Manifest:
    summary = fit.estimate.summary
    # The sketch depends on every number that was fitted, and is far quicker to hash.
    digest = hashlib.sha256("\n".join(summary.names).encode())
    for array in (summary.sketch.count, summary.sketch.mean, summary.sketch.factor):
        digest.update(array.tobytes())
    rates = fit.results["rate"][np.isfinite(fit.results["rate"])]
    return Manifest(
        fit.description,
        trained_at=datetime.now(UTC).isoformat(timespec="seconds"),
        fingerprint=digest.hexdigest(),
        rows=int(summary.sketch.count.sum()),
        median_rate=float(np.median(rates)) if len(rates) else None,
        options=_as_given(fit.selection) | asdict(fit.estimate.summary.options),
        history=_history(fit),
        libraries={
            "growthcast": installed_version("growthcast"),
            "tensorflow": tf.__version__,
            "keras": keras.__version__,
            "numpy": np.__version__,
        },
    )
