"""Prints the answers of `train`, `rate`, `rate --history` and `predict`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from growthcast.cli.output import note, print_csv, print_json, print_table, records, say
from growthcast.model import fields
from growthcast.model.arrays import Columns, Ints
from growthcast.model.asking import ranking, wording
from growthcast.model.asking.endpoint import RETRAIN, Endpoint
from growthcast.model.asking.questions import by_term, result_columns
from growthcast.model.asking.wording import moment, number
from growthcast.model.description import OK, Description
from growthcast.model.errors import UsageError

SHOWN = 20


@dataclass(frozen=True)
class Reply:
    model: str
    version: int | None
    description: Description
    table: Columns
    labels: Mapping[str, list[str]] = field(default_factory=dict)

    def some(self, rows: Ints | slice) -> list[dict[str, Any]]:
        table = {name: column[rows] for name, column in self.table.items()}
        return records(by_term(self.description, table) if "coefficients" in table else table)

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        return self.some(slice(None))


def check_format(as_json: bool, as_csv: bool, as_gauges: bool = False) -> None:
    given = {"--json": as_json, "--csv": as_csv, "--prometheus": as_gauges}
    if sum(given.values()) > 1:
        raise UsageError(f"Choose one of {' and '.join(filter(given.get, given))}.")


def results_to_print(version: Endpoint, series: list[str] | None, *, as_data: bool) -> Columns:
    many = (len(series) if series else version.description.series_count) > 1
    names = fields.RANKED if many and not as_data else fields.RESULT
    return result_columns(version, series or None, names)


def print_results(reply: Reply, as_json: bool, as_csv: bool, **extra: Any) -> None:
    description = reply.description
    if description.format_version < 2:
        note(RETRAIN.format("current rates and seasons"))
    if as_json:
        about = {"unit": description.unit, "level": description.level}
        print_json(_source(reply) | about | extra | {"series": reply.rows})
    elif as_csv:
        print_csv(reply.rows)
    elif len(reply.table["series"]) == 1:
        say(wording.headline(reply.rows[0], description))
        for sentence in wording.details(reply.rows[0], description):
            say(sentence)
    else:
        _print_ranking(reply)


def print_forecasts(reply: Reply, as_json: bool, as_csv: bool) -> None:
    if printed_as_data(reply, as_json, as_csv):
        return
    description, table = reply.description, []
    for row in reply.some(slice(5 * SHOWN)):
        cells = {"/".join(description.by): row["series"]} if description.by else {}
        if description.time is not None:
            cells[description.time] = moment(row["time"], description)
        bounds = f"{number(row['lower'], 4)} to {number(row['upper'], 4)}"
        figures = [number(row["value"], 4), bounds if row["status"] == OK else row["status"]]
        table.append([*cells.values(), *figures])
    print_table([*cells, description.value, wording.interval(description)], table)
    say_how_many_more(len(reply.table["series"]) - len(table))


def print_history(reply: Reply, as_json: bool, as_csv: bool) -> None:
    if printed_as_data(reply, as_json, as_csv):
        return
    description, names, table = reply.description, reply.table["series"], []
    for name in list(dict.fromkeys(names.tolist()))[:5]:
        own = np.flatnonzero(names == name)
        for row in reply.some(own[:: -math.ceil(len(own) / SHOWN)][::-1]):
            rate = ranking.Pace(row["rate"], row["rate_lower"], row["rate_upper"], True)
            bounds = wording.rate_bounds(rate) if row["status"] == OK else row["status"]
            figures = [number(row["value"], 4), wording.percent(rate.rate), bounds]
            table.append(
                [name] * bool(description.by) + [moment(row["time"], description), *figures]
            )
    headings = ["/".join(description.by)] * bool(description.by) + [description.time or ""]
    per = f"per {wording.unit_of_time(description)}"
    print_table([*headings, description.value, per, wording.interval(description)], table)
    say_how_many_more(len(names) - len(table))


def _source(reply: Reply) -> dict[str, Any]:
    return {"model": reply.model, "version": reply.version}


def printed_as_data(reply: Reply, as_json: bool, as_csv: bool) -> bool:
    if as_json:
        print_json(_source(reply) | {"rows": reply.rows})
    elif as_csv:
        print_csv(reply.rows)
    return as_json or as_csv


def _print_ranking(reply: Reply) -> None:
    """The most surely growing and falling, and why any series has no fit."""
    description, names = reply.description, reply.table["series"]
    ranked = ranking.fastest_first(reply.table)
    shown = ranked if len(ranked) <= SHOWN else np.append(ranked[: SHOWN - 5], ranked[-5:])
    if len(shown):
        by_peak = ranking.have_levelled_off(reply.table)
        table = wording.ranking_cells(reply.some(shown), description, by_peak=by_peak)
        rows = [[name, *cells.values()] for name, cells in zip(names[shown], table, strict=True)]
        if len(shown) < len(ranked):
            rows.insert(-5, ["..."])
        print_table(["/".join(description.by), *table[0]], rows)
    say_how_many_more(len(ranked) - len(shown))
    for status, count, first in ranking.problems(reply.table, 5):
        say(
            f"No fit for {names[first]}{f' and {count - 1:,} more' if count > 1 else ''}: {status}."
        )


def say_how_many_more(count: int) -> None:
    if count:
        say(f"{count:,} more are not shown; --csv prints them all.")
