"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from growthcast.model.errors import UsageError
from growthcast.training import options as choices


def _in(panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=panel, **settings)


_COLUMNS, _ROWS, _FIT = "Columns (a name or a 1-based number)", "Rows", "Fit"
_DEFAULT = choices.Options()

Files = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, Excel, Parquet or JSON; - for standard input; or the URL of a "
        "Prometheus server. "
        "Without one, the bundled transistor counts.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print every row, as CSV.")]


def _fitting(
    time: Annotated[
        list[str] | None,
        _in(_COLUMNS, metavar="COL", help="The times or dates. Repeats, as for year and month."),
    ] = None,
    value: Annotated[
        list[str] | None,
        _in(_COLUMNS, metavar="COL", help="What is growing. Repeats, for a series each."),
    ] = None,
    features: Annotated[
        list[str] | None, _in(_COLUMNS, "--feature", metavar="COL", help="Another input. Repeats.")
    ] = None,
    by: Annotated[
        list[str] | None,
        _in(_COLUMNS, metavar="COL", help="What splits the series, or none to pool them. Repeats."),
    ] = None,
    weight: Annotated[
        str | None, _in(_COLUMNS, metavar="COL", help="How much each row counts.")
    ] = None,
    error: Annotated[
        str | None, _in(_COLUMNS, metavar="COL", help="The standard error of each value.")
    ] = None,
    capacity: Annotated[
        str | None,
        _in(_COLUMNS, metavar="COL|FILE|NUMBER", help="Each series' own target. It may be PromQL."),
    ] = None,
    query: Annotated[
        str | None, _in(_ROWS, metavar="PROMQL", help="What to read from a Prometheus server.")
    ] = None,
    step: Annotated[
        str | None, _in(_ROWS, metavar="DURATION", help="The time between that query's points.")
    ] = None,
    since: Annotated[
        str | None, _in(_ROWS, metavar="T", help="The first time to use, or a length like 60d.")
    ] = None,
    until: Annotated[str | None, _in(_ROWS, metavar="T", help="The last time to use.")] = None,
    where: Annotated[
        list[str] | None, _in(_ROWS, metavar="COL=VALUE", help="Use only matching rows. Repeats.")
    ] = None,
    sheet: Annotated[
        str | None, _in(_ROWS, metavar="NAME", help="The sheet of a workbook.")
    ] = None,
    table: Annotated[
        int | None, _in(_ROWS, metavar="N", help="Which of a file's stacked tables, from 1.")
    ] = None,
    date_format: Annotated[
        str | None,
        _in(_ROWS, metavar="FORMAT", help="Like %d/%m/%Y, or excel, unix, year-week, number."),
    ] = None,
    decimal: Annotated[
        str | None, _in(_ROWS, metavar="MARK", help="The decimal mark: . or ,")
    ] = None,
    trend: Annotated[
        choices.Trend, _in(_FIT, help="The curve. power is for learning curves.")
    ] = _DEFAULT.trend,
    loss: Annotated[
        choices.Loss, _in(_FIT, help="auto is poisson for a series with zeros.")
    ] = _DEFAULT.loss,
    noise: Annotated[
        choices.Noise, _in(_FIT, help="independent gives the classical intervals.")
    ] = _DEFAULT.noise,
    season: Annotated[
        list[str] | None,
        _in(
            _FIT, metavar="PERIOD", help="auto, none, day, week, year or a length like 3d. Repeats."
        ),
    ] = None,
    keep_all: Annotated[
        bool, _in(_FIT, "--keep-all", help="Set no row aside as a dropout or a sentinel.")
    ] = False,
    total: Annotated[
        bool, _in(_FIT, "--total", help="Also fit the sum of the series, as the series total.")
    ] = False,
    ceiling: Annotated[
        float | None, _in(_FIT, metavar="X", help="What no value or bound can pass.")
    ] = None,
    per: Annotated[choices.Unit | None, _in(_FIT, help="The unit of rates, for dates.")] = None,
    level: Annotated[
        float, _in(_FIT, metavar="P", help="The coverage of intervals.")
    ] = _DEFAULT.level,
    intercept: Annotated[
        bool, _in(_FIT, help="Without one, the line goes through the origin.")
    ] = _DEFAULT.intercept,
    device: Annotated[
        choices.Device, _in(_FIT, help="auto is the GPU if there is one.")
    ] = _DEFAULT.device,
) -> None:
    """The options on columns, rows and the fit."""


def with_fitting_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows those options on a command, and hands it the ones given as one argument, `fitting`."""
    shared = inspect.signature(_fitting).parameters
    own = dict(inspect.signature(command).parameters)
    del own["fitting"]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        fitting = {name: given.pop(name) for name in shared}
        fitting["where"] = pairs("--where", fitting["where"]) or None
        command(fitting={k: v for k, v in fitting.items() if v is not None}, **given)

    parameters = [*own.values(), *shared.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def pairs(option: str, given: list[str] | None) -> dict[Any, str]:
    """The NAME=VALUE arguments of a repeated option."""
    named: dict[Any, str] = {}
    for pair in given or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise UsageError(f"{option} takes NAME=VALUE, but was given {pair!r}.")
        if name in named:
            raise UsageError(f"{option} names {name!r} twice, and it can have only one value.")
        named[name] = value
    return named
