"""`predict`, `rate`, `reach` and `compare`: questions for a model on disk or on a server."""

from functools import partial
from typing import Annotated

import typer

from growthcast.cli.options import Csv, Json, pairs
from growthcast.cli.source import Authority, Model, Name, Number, Server, Source
from growthcast.model.errors import UsageError

Series = Annotated[list[str] | None, typer.Option(metavar="S", help="By default, all. Repeats.")]
Features = Annotated[
    list[str] | None,
    typer.Option("--feature", metavar="NAME=VALUE", help="For a model with features. Repeats."),
]
Gauges = Annotated[bool, typer.Option("--prometheus", help="Print gauges in Prometheus' format.")]


def predict(
    times: Annotated[
        list[str] | None,
        typer.Argument(metavar="TIME", help="Numbers, ISO dates, or +30d from the last row."),
    ] = None,
    model: Model = None,
    server: Server = None,
    name: Name = None,
    version: Number = None,
    tls_ca: Authority = None,
    series: Series = None,
    features: Features = None,
    json: Json = False,
    csv: Csv = False,
    prometheus: Gauges = False,
) -> None:
    """Forecast the value at each TIME, with an interval."""
    from growthcast.cli import gauges, results
    from growthcast.model.asking import questions

    results.check_format(json, csv, prometheus)
    given = pairs("--feature", features) or None
    names = [each for each in series for _ in times or [""]] if series else None
    asked = times * len(series) if times and series else times or None
    reply = Source(model, server, name, version, tls_ca).ask(
        lambda version: questions.forecast(version, asked, names, given), labelled=prometheus
    )
    if prometheus:
        gauges.print_forecasts(reply, times)
    else:
        results.print_forecasts(reply, json, csv)


def rate(
    model: Model = None,
    server: Server = None,
    name: Name = None,
    version: Number = None,
    tls_ca: Authority = None,
    series: Series = None,
    history: Annotated[
        bool, typer.Option("--history", help="Show the smoothed value and rate over time.")
    ] = False,
    json: Json = False,
    csv: Csv = False,
    prometheus: Gauges = False,
) -> None:
    """Show the growth rate and the doubling time."""
    from growthcast.cli import gauges, results
    from growthcast.model.asking import questions

    results.check_format(json, csv, prometheus)
    if history and prometheus:
        raise UsageError("A gauge holds one moment, so --history cannot go with --prometheus.")
    if history:
        question = partial(questions.history, series=series or None)
    else:
        question = partial(
            results.results_to_print, series=series, as_data=json or csv or prometheus
        )
    reply = Source(model, server, name, version, tls_ca).ask(question, labelled=prometheus)
    if prometheus:
        gauges.print_rates(reply)
    else:
        (results.print_history if history else results.print_results)(reply, json, csv)


def reach(
    above: Annotated[
        str | None, typer.Option(metavar="X", help="A value to rise to, like 900, 4TB or 90%.")
    ] = None,
    below: Annotated[str | None, typer.Option(metavar="X", help="A value to fall to.")] = None,
    within: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Add the probability, as for 30d.")
    ] = None,
    fail_at: Annotated[
        float | None, typer.Option(metavar="P", help="Exit with 1 if any probability is this high.")
    ] = None,
    model: Model = None,
    server: Server = None,
    name: Name = None,
    version: Number = None,
    tls_ca: Authority = None,
    series: Series = None,
    features: Features = None,
    json: Json = False,
    csv: Csv = False,
    prometheus: Gauges = False,
) -> None:
    """Say when the value will reach X, or else its capacity, soonest series first."""
    from growthcast.cli import crossings, gauges, results
    from growthcast.cli.output import note
    from growthcast.model.arrays import Columns
    from growthcast.model.asking import questions, reaching
    from growthcast.model.asking.endpoint import Endpoint

    results.check_format(json, csv, prometheus)
    if above is not None and below is not None:
        raise UsageError("Give one target: --above X or --below X.")
    if fail_at is not None and (within is None or not 0 < fail_at <= 1):
        raise UsageError("--fail-at takes a probability, like 0.5, and needs --within.")
    given = pairs("--feature", features) or None

    def question(version: Endpoint) -> Columns:
        if above is None and below is None and not version.description.has_capacity:
            raise UsageError("Give one target: --above X or --below X. Or train with --capacity.")
        table = reaching.time_to_reach(version, above, below, series or None, within, given)
        if prometheus:
            return questions.current_rate(version, table["series"]) | table
        return table if json or csv else table | crossings.rows_behind(version, table)

    reply = Source(model, server, name, version, tls_ca).ask(question, labelled=prometheus)
    if reply.description.features and not given:
        note("The features are held at their latest values.")
    if prometheus:
        gauges.print_crossings(reply, within)
    elif not results.printed_as_data(reply, json, csv):
        crossings.print_crossings(reply, within, above=below is None)
    if fail_at is not None and (reply.table["probability"] >= fail_at).any():
        raise typer.Exit(1)


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A series.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    model: Model = None,
    server: Server = None,
    name: Name = None,
    version: Number = None,
    tls_ca: Authority = None,
    json: Json = False,
    csv: Csv = False,
) -> None:
    """Say which of two series grows faster, and when one overtakes the other."""
    from growthcast.cli import results
    from growthcast.cli.output import say
    from growthcast.model.asking import outcomes, questions

    results.check_format(json, csv)
    if a == b:
        raise UsageError(f"Give two different series, not {a!r} twice.")
    reply = Source(model, server, name, version, tls_ca).ask(
        lambda version: questions.compare(version, a, b)
    )
    if not results.printed_as_data(reply, json, csv):
        say("\n".join(outcomes.comparison(reply.rows[0], reply.description)))
