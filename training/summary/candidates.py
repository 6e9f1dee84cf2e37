"""Decides from the sketch how each series is to be fitted, or why it cannot be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from growthcast.model.arrays import Bools, Floats, Texts, texts
from growthcast.model.description import OK
from growthcast.model.durations import read_duration
from growthcast.model.errors import DataError, UsageError
from growthcast.training.options import Options
from growthcast.training.summary.rows import Block, Rows
from growthcast.training.summary.sketch import Scale, Sketch
from growthcast.training.summary.standardised import StandardisedSketch
from growthcast.training.table import Table

# The least of a column, relative to its spread, that the columns before it must leave
# unexplained. NIST's Filip, as ill-conditioned as real problems get, leaves 6e-8.
_MIN_INDEPENDENT = 1e-10
_ROUNDING = 100 * np.finfo(np.float64).eps
# Beyond these a variance overflows or underflows.
_SMALLEST, _LARGEST = 1e-150, 1e150


@dataclass(frozen=True)
class Candidates:
    status: Texts
    on_scale: dict[Scale, Bools]
    """The series that get a line on each scale. The log line is the one reported, where any."""
    poisson: Bools
    """The series whose log line takes the Poisson loss."""


def scales_for(options: Options, table: Table) -> tuple[Scale, ...]:
    """The scales to sketch, the preferred one first."""
    if table.time is None and options.trend == "power":
        raise UsageError("A power trend needs --time: the column that doubles, such as output.")
    if options.trend == "logistic" and table.time is None:
        raise UsageError("A logistic trend needs --time: the column along which it levels off.")
    if options.trend == "logistic" and table.features:
        raise UsageError(
            "A logistic trend follows time alone, so it cannot take the feature "
            f"{table.features[0]!r}. Leave out the features, or choose another --trend."
        )
    if options.per is not None and (not table.dated or options.trend == "power"):
        raise UsageError(
            "--per converts dates, but the time here is not one. Leave out --per, or say how the "
            "dates are written, as with --date-format unix."
        )
    if table.dated and not options.intercept:
        raise UsageError(
            f"--no-intercept needs a time with a true zero, not the dates in {table.time!r}."
        )
    if table.dated and options.trend == "power":
        raise UsageError(
            f"A power trend needs a quantity as --time, but {table.time!r} holds dates."
        )
    if options.total:
        _check_total(options, table)
    named = set(options.seasons) - {"auto", "none"}
    if named and (table.time is None or options.trend == "power"):
        raise UsageError("--season needs a --time that passes evenly, and so no power trend.")
    for period in named:
        read_duration("--season", period, dated=table.dated)
    if options.trend == "auto" and table.time is None:
        # Poisson needs the mean of the values themselves, whatever else is sketched.
        return ("log", "linear") if options.loss == "poisson" else ("linear",)
    return ("linear",) if options.trend == "linear" else ("log", "linear")


def _check_total(options: Options, table: Table) -> None:
    obstacles = {
        "the table has only one. Split it with --by": not table.by,
        "there is no time to add them at. Name it with --time": table.time is None,
        "their sum has no features of its own. Leave out the features": bool(table.features),
        "under a power trend they share no time. Choose another --trend": options.trend == "power",
        "--ceiling bounds each one, not their sum. Leave out one": options.ceiling is not None,
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise UsageError(f"--total adds up the series at each time, but {obstacle}.")


def find_candidates(
    sketch: Sketch, rows: Rows, scales: Sequence[Scale], options: Options
) -> Candidates:
    """Raises if no series can be fitted."""
    table = rows.table
    check = _Checks(len(sketch.series))
    terms = (*([] if table.time is None else [table.time]), *table.features)
    needed = len(terms) + options.intercept + 1
    for count in np.unique(sketch.count[sketch.count < needed]):
        check.fail(sketch.count == count, f"too few rows: {count:.0f}, and a fit needs {needed}")
    if options.trend == "power":
        check.fail(
            ~np.isfinite(sketch.first),
            f"{table.time!r} must be positive for a power trend",
            _first_row(rows, lambda block: ~np.isfinite(block.inputs[0]), "is not"),
        )
    linear = StandardisedSketch.of(sketch, scales.index("linear"), intercept=options.intercept)
    _check_inputs(check, linear, terms)

    lowest = sketch.lowest_value
    all_zero = (lowest == 0) & (sketch.mean[:, -1] == 0)
    zeros_allowed = options.loss in ("auto", "poisson")
    poisson = (lowest >= 0) & ~all_zero & ((lowest == 0) | (options.loss == "poisson"))
    poisson &= zeros_allowed and "log" in scales
    on_log = ((lowest > 0) | poisson) & ("log" in scales)
    magnitude = np.abs(sketch.mean[:, -1])
    on_linear = (linear.scale[:, -1] < _LARGEST) & ((magnitude > _SMALLEST) | (magnitude == 0))

    if options.trend in ("exponential", "power") or (options.loss == "poisson"):
        rule = "zero or more" if zeros_allowed else "positive"
        check.fail(all_zero, f"{table.value!r} is zero throughout, so it has no growth rate")
        check.fail(
            ~on_log,
            f"{table.value!r} must be {rule} to fit its logarithm",
            _first_row(rows, lambda block: block.value < 0 if zeros_allowed else block.value <= 0),
        )
    check.fail(~on_log & ~on_linear, f"{table.value!r} is beyond 1e±150; change its unit")
    check.raise_if_all_failed(table)

    weighs_shapes = options.trend in ("auto", "logistic") and table.time is not None
    on_linear &= check.ok & (weighs_shapes | ~on_log)
    return Candidates(
        check.status, {"log": on_log & check.ok, "linear": on_linear}, poisson & check.ok
    )


class _Checks:
    """Keeps the first problem of each series."""

    def __init__(self, series_count: int) -> None:
        self.status: Texts = texts(OK, series_count)
        self.ok = np.ones(series_count, dtype=bool)
        self._evidence: Callable[[], str] | None = None

    def fail(self, where: Bools, problem: str, evidence: Callable[[], str] | None = None) -> None:
        failed = where & self.ok
        if failed[0]:
            self._evidence = evidence
        self.status[failed] = problem
        self.ok &= ~failed

    def raise_if_all_failed(self, table: Table) -> None:
        if self.ok.any():
            return
        if len(self.ok) > 1:
            raise DataError(
                f"None of the {len(self.ok):,} series can be fitted. The first has this problem: "
                f"{self.status[0]}. Is --by {', '.join(table.by)} what splits the table?"
            )
        evidence = "" if self._evidence is None else self._evidence()
        raise DataError(f"Cannot fit this table: {self.status[0]}{evidence}.")


def _first_row(
    rows: Rows, is_wrong: Callable[[Block], Bools], verdict: str = ""
) -> Callable[[], str]:
    """Words that point at the first offending row, found only if they are needed."""

    def evidence() -> str:
        if (found := rows.first_where(is_wrong)) is None:
            return ""  # It is in another worker's share.
        holds = verdict or f"holds {found[1]:g}"
        return f", but {found[0]} {holds}. Correct that row, or use --trend linear"

    return evidence


def _check_inputs(check: _Checks, sketch: StandardisedSketch, terms: Sequence[str]) -> None:
    for index, name in enumerate(terms):
        column, scale = sketch.factor[:, : index + 1, index], sketch.scale[:, index]
        check.fail(
            np.count_nonzero(column, axis=1) == 0, f"{name!r} is constant, so it can have no effect"
        )
        in_range = (scale > _SMALLEST) & (scale < _LARGEST)
        check.fail(~in_range, f"{name!r} is beyond 1e±150; change its unit")
        if index == 0:
            continue
        # Rounding in a column that is far from zero can pass for variation of its own.
        offsets = np.abs(sketch.mean / sketch.scale)[:, : index + 1].max(axis=1)
        dependent = column[:, index] < np.maximum(_MIN_INDEPENDENT, _ROUNDING * offsets)
        _fail_collinear(check, sketch.factor, dependent & check.ok, terms[: index + 1])


def _fail_collinear(check: _Checks, factor: Floats, where: Bools, terms: Sequence[str]) -> None:
    *earlier, name = terms
    block = factor[where, : len(earlier), : len(terms)]
    involved = np.abs(np.linalg.solve(block[..., :-1], block[..., -1:])[..., 0]) > 1e-6
    for pattern in np.unique(involved, axis=0):
        others = " and ".join(
            repr(term) for term, used in zip(earlier, pattern, strict=True) if used
        )
        matching = where.copy()
        matching[where] = np.all(involved == pattern, axis=1)
        check.fail(
            matching,
            f"{name!r} is collinear with {others}, so their effects cannot be told apart; "
            "leave one out",
        )
