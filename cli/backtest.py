"""`backtest`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from growthcast.cli import options as o
from growthcast.cli.output import (
    note,
    print_csv,
    print_json,
    print_table,
    progress_bar,
    records,
    say,
)
from growthcast.cli.startup import put_off_collecting_garbage

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_HORIZONS = 8
_SCALES = {
    "log": "natural logarithms (0.1 is about 10%)",
    "steps": "multiples of the series' mean step",
}


@o.with_fitting_options
def backtest(
    fitting: dict[str, Any],
    files: o.Files = None,
    horizon: Annotated[
        str | None,
        typer.Option(
            metavar="N|DURATION",
            help="How far to forecast: a count of times, or a length like 30d. "
            "By default 5 times, or up to 30d for readings within the day.",
        ),
    ] = None,
    origins: Annotated[
        int, typer.Option(metavar="N", help="The most times to forecast from, in each series.")
    ] = 100,
    above: Annotated[
        str | None,
        typer.Option(metavar="X", help="Also score alerts on rising to this, like 4TB or 90%."),
    ] = None,
    below: Annotated[
        str | None, typer.Option(metavar="X", help="Also score alerts on falling to this.")
    ] = None,
    json: o.Json = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print every forecast, as CSV.")] = False,
) -> None:
    """Forecast from earlier times, and see how well intervals and alerts would have held."""
    from growthcast import training
    from growthcast.cli.results import check_format

    put_off_collecting_garbage()
    check_format(json, csv)
    with progress_bar() as progress:
        result = training.backtest(
            files or None,
            horizon=horizon,
            origins=origins,
            above=above,
            below=below,
            progress=progress,
            **fitting,
        )
    for remark in result.notes:
        note(remark)
    rows, overall = _rows(result.table()), _rows(result.table(by_horizon=False))
    alerts = None if result.alerts is None else _rows(result.alert_table())
    if json:
        about = {"level": result.level, "scale": result.scale, "horizon_unit": result.horizon_unit}
        print_json(about | {"overall": overall, "rows": rows, "alerts": alerts})
    elif csv:
        print_csv(_rows(result.forecasts))
    else:
        _print_scores(rows, overall, result.horizon_unit)
        say(f"Coverage should be near {100 * result.level:g}%. Lower scores and errors are better;")
        say(f"they are in {_SCALES[result.scale]}.")
        if alerts is not None:
            _print_alerts(alerts)


def _rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return records({name: frame[name].to_numpy() for name in frame.columns})


def _print_scores(
    rows: list[dict[str, Any]], overall: list[dict[str, Any]], unit: str | None
) -> None:
    from growthcast.model.asking.wording import number

    horizons = sorted({row["horizon"] for row in rows})
    stride = -(-len(horizons) // _SHOWN_HORIZONS)
    shown = [row for row in rows if row["horizon"] in (horizons[0], *horizons[::-stride])]
    table = [
        [
            row["method"],
            f"{row['horizon']:g}" if "horizon" in row else "all",
            f"{row['forecasts']:,}",
            f"{row['coverage']:.1%}",
            *(number(row[name]) for name in ("score", "error")),
        ]
        for row in sorted(shown + overall, key=lambda row: row["method"])
    ]
    ahead = f"{unit}s ahead" if unit else "horizon"
    print_table(["method", ahead, "forecasts", "coverage", "interval score", "error"], table)


def _print_alerts(rows: list[dict[str, Any]]) -> None:
    _, *outcomes = rows[0]
    say("")
    print_table(
        ["alerts by", *(name.replace("_", " ") for name in outcomes)],
        [[row["method"], *(f"{row[name]:,}" for name in outcomes)] for row in rows],
    )
    say("An alert says that a series will reach its target within the horizon.")
