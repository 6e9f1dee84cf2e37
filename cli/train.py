"""`train`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from growthcast.cli import options as o
from growthcast.cli.output import note, progress_bar, say
from growthcast.cli.startup import put_off_collecting_garbage
from growthcast.model.errors import UsageError
from growthcast.training.options import ByHand, Unit

if TYPE_CHECKING:
    from growthcast.training import Fit


def _by_hand(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Classic gradient descent", **settings)


@o.with_fitting_options
def train(
    context: typer.Context,
    fitting: dict[str, Any],
    files: o.Files = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The model's folder. By default models/<file stem>."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Publish even if the model's inputs or unit change.")
    ] = False,
    report: Annotated[bool, typer.Option(help="Write report.html with the version.")] = True,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a picture: .png, .svg or .pdf.")
    ] = None,
    distributed: Annotated[
        bool, typer.Option("--distributed", help="Share the files among the workers in TF_CONFIG.")
    ] = False,
    json: o.Json = False,
    csv: o.Csv = False,
    optimizer: Annotated[
        str | None, _by_hand(metavar="NAME", help="sgd, momentum, adam or any other in Keras.")
    ] = None,
    learning_rate: Annotated[float | None, _by_hand(help="By default 0.05.")] = None,
    momentum: Annotated[float | None, _by_hand(help="By default 0.9, for momentum.")] = None,
    steps: Annotated[int | None, _by_hand(help="By default 1000.")] = None,
    batch_size: Annotated[int | None, _by_hand(help="By default, every row.")] = None,
    seed: Annotated[int | None, _by_hand(help="For the order of the batches.")] = None,
    start: Annotated[
        list[float] | None, _by_hand(help="The starting weights, then the bias. Repeats.")
    ] = None,
    half_mse: Annotated[bool | None, _by_hand("--half-mse", help="Halve the loss.")] = None,
    normalize: Annotated[bool | None, _by_hand(help="By default, standardise the data.")] = None,
    print_every: Annotated[int | None, _by_hand(metavar="N", help="Show every Nth step.")] = None,
    checkpoint: Annotated[
        Path | None, _by_hand(metavar="FILE", help="Continue from this file, and save to it.")
    ] = None,
) -> None:
    """Fit a table, publish the model as a new version, and print the answer."""
    from growthcast import training
    from growthcast.cli.results import Reply, check_format, print_results, results_to_print
    from growthcast.model.store.history import newest_manifest
    from growthcast.model.store.manifest import REPORT, Manifest
    from growthcast.model.store.versions import find_version

    put_off_collecting_garbage()
    check_format(json, csv)
    if plot and (plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir()):
        raise UsageError(f"--plot takes a .png, .svg or .pdf in a folder that exists, not {plot}.")
    folder = out or Path("models", _model_name(files))
    if published := newest_manifest(folder):
        fitting["dated"] = published.description.dated
        if fitting.get("query") and not fitting.get("by"):
            # Which labels differ changes with the fleet, and the series' names must not.
            fitting["by"] = published.description.by
    by_hand = {name: context.params[name] for name in vars(ByHand())}
    with progress_bar() as progress:
        fit = training.train(
            files or None,
            distributed=distributed,
            progress=progress,
            **fitting,
            **{name: given for name, given in by_hand.items() if given not in (None, (), [])},
        )
        for remark in fit.notes:
            note(remark)
        if not fit.is_chief:
            note("This worker's share is done. The chief publishes the model.")
            return
        if progress:
            progress("Publishing", None)
        if plot:
            _save_picture(fit, plot)
        before = newest_manifest(folder)
        version = fit.export(folder, report=report, force=force)

    if before and (was := before.description.series_count) > fit.description.series_count:
        note(f"This version has {fit.description.series_count:,} series, and the last had {was:,}.")
    path = find_version(folder, version)
    unit = Manifest.read(path).description.unit
    if unit != fit.description.unit:  # It follows that of the version before.
        fit = fit.per(cast("Unit", unit))
    table = fit.with_version(lambda fitted: results_to_print(fitted, None, as_data=json or csv))
    reply = Reply(folder.resolve().name, version, fit.description, table)
    print_results(reply, json, csv, device=fit.device)
    tell = note if json or csv else say
    tell(f"Published {path}, trained on {fit.device}.")
    if report:
        tell(f"Report: {path / REPORT}")


def _save_picture(fit: Fit, path: Path) -> None:
    try:
        fit.plot(diagnostics=False).savefig(path, dpi=150)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error


def _model_name(files: list[str] | None) -> str:
    """The first file's stem, in characters that any URL or server config can carry."""
    if not files:
        return "moore"
    if "://" in files[0]:
        return "prometheus"  # The address may hold a password.
    stem = Path(Path(files[0]).name.removesuffix(".gz")).stem
    return re.sub(r"[^\w.-]+", "-", stem).strip(".-") or "stdin"
