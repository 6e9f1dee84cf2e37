"""The options that several commands share."""

from typing import Annotated, Any

import typer

from growthcast.model.errors import UsageError
from growthcast.training import options as choices


def _in(panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=panel, **settings)


_COLUMNS, _ROWS, _FIT = "Columns (a name or a 1-based number)", "Rows", "Fit"

Files = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, Excel, Parquet or JSON; - for standard input. "
        "Without one, the bundled transistor counts.",
    ),
]
Time = Annotated[str | None, _in(_COLUMNS, metavar="COL", help="The times or dates.")]
Value = Annotated[str | None, _in(_COLUMNS, metavar="COL", help="What is growing.")]
Features = Annotated[
    list[str] | None, _in(_COLUMNS, "--feature", metavar="COL", help="Another input. Repeats.")
]
By = Annotated[
    list[str] | None,
    _in(_COLUMNS, metavar="COL", help="What splits the series, or none to pool them. Repeats."),
]
Since = Annotated[str | None, _in(_ROWS, metavar="T", help="The first time to use.")]
Until = Annotated[str | None, _in(_ROWS, metavar="T", help="The last time to use.")]
Where = Annotated[
    list[str] | None, _in(_ROWS, metavar="COL=VALUE", help="Use only matching rows. Repeats.")
]
Sheet = Annotated[str | None, _in(_ROWS, metavar="NAME", help="The sheet of a workbook.")]
DateFormat = Annotated[
    str | None,
    _in(_ROWS, metavar="FORMAT", help="Like %d/%m/%Y, or excel, unix, unix-ms or number."),
]
Decimal = Annotated[str | None, _in(_ROWS, metavar="MARK", help="The decimal mark: . or ,")]
Trend = Annotated[choices.Trend, _in(_FIT, help="The curve. power is for learning curves.")]
Loss = Annotated[choices.Loss, _in(_FIT, help="auto is poisson for a series with zeros.")]
Noise = Annotated[choices.Noise, _in(_FIT, help="independent gives the classical intervals.")]
Per = Annotated[choices.Unit | None, _in(_FIT, help="The unit of rates, for dates.")]
Level = Annotated[float, _in(_FIT, metavar="P", help="The coverage of intervals.")]
Intercept = Annotated[bool, _in(_FIT, help="Without one, the line goes through the origin.")]
Device = Annotated[choices.Device, _in(_FIT, help="auto is the GPU if there is one.")]

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print every row, as CSV.")]


def for_fitting(context: typer.Context) -> dict[str, Any]:
    """The command's options on columns, rows and the fit, as keywords for `train` or `backtest`."""
    names = ("time", "value", "features", "by", "since", "until", "sheet", "date_format", "decimal")
    given = {name: context.params[name] for name in (*names, *vars(choices.Options()))}
    return given | {"where": pairs("--where", context.params["where"]) or None}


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
