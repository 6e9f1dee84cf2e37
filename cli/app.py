"""The list of commands."""

from typing import Annotated

import typer

from growthcast.cli import ask, backtest, serve, train, versions

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(train.train)
app.command()(ask.predict)
app.command()(ask.rate)
app.command()(ask.reach)
app.command()(ask.compare)
app.command()(backtest.backtest)
app.command()(serve.serve)
app.command()(versions.versions)
app.command()(versions.rollback)
app.command()(serve.deploy)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"growthcast {version('growthcast')}")
        raise typer.Exit


@app.callback()
def growthcast(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """How fast is it growing, where will it be, and when will it reach X?"""
