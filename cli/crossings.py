"""Prints the answer of `reach` for a reader."""

import numpy as np

from growthcast.cli.output import print_table, say
from growthcast.cli.results import SHOWN, Reply, say_how_many_more
from growthcast.model.arrays import Columns, Ints
from growthcast.model.asking import outcomes, questions
from growthcast.model.asking.endpoint import Endpoint
from growthcast.model.asking.wording import moment, number
from growthcast.model.description import AHEAD, NEVER, REACHED

_NAMED = 5


def rows_behind(version: Endpoint, table: Columns) -> Columns:
    """A reader must be able to see that a date rests on three rows, or on last summer's."""
    shown, rows, last = (
        _pending(table)[:SHOWN],
        np.zeros(len(table["series"]), int),
        table["last_time"],
    )
    if len(shown):
        known = questions.result_columns(version, table["series"][shown], ("rows", "last_time"))
        rows[shown], last[shown] = known["rows"], known["last_time"]
    return {"rows": rows, "last_time": last}


def print_crossings(reply: Reply, within: str | None, *, above: bool) -> None:
    description, table = reply.description, reply.table
    if len(table["series"]) == 1:
        say(outcomes.crossing(row := reply.rows[0], description, above=above))
        if within and row["status"] in (AHEAD, NEVER):
            say(f"The chance within {within} is {outcomes.chance(row['probability'])}.")
    else:
        _print_fleet(reply, within, "above" if above else "below")
    flat = np.flatnonzero(table["flat_since"] == table["flat_since"])
    remarks = [*filter(None, (outcomes.flatness(row, description) for row in reply.some(flat)))]
    for remark in remarks[:_NAMED]:
        say(remark)
    if len(remarks) > _NAMED:
        say(f"So have {len(remarks) - _NAMED:,} more: see flat_since in --csv.")


def _print_fleet(reply: Reply, within: str | None, direction: str) -> None:
    """Series with no date to come would fill the table and hide the next, so they get a line."""
    description, statuses, targets = reply.description, reply.table["status"], reply.table["target"]
    alike = bool(np.all(targets == targets[0]))
    goal = f"{direction} {number(targets[0], 6) if alike else 'target'}"
    _list(reply, REACHED, f"Already {goal}")
    pending, table = _pending(reply.table), []
    for row in reply.some(pending[:SHOWN]):
        time, earliest, latest = outcomes.crossing_moments(row, description)
        cells = {"/".join(description.by): row["series"]}
        if not alike:
            cells |= {"now": number(row["last_value"]), "target": number(row["target"])}
        cells |= {goal: time if row["status"] == AHEAD else NEVER}
        cells |= {"earliest": earliest, "latest": latest}
        if within:
            cells[f"in {within}"] = outcomes.chance(row["probability"])
        cells |= {"rows": f"{row['rows']:,}", "last row": moment(row["last_time"], description)}
        table.append(cells)
    if table:
        print_table([*table[0]], [[*cells.values()] for cells in table])
    say_how_many_more(len(pending) - len(table))
    for status in sorted(set(statuses.tolist()) - {REACHED, AHEAD, NEVER})[:SHOWN]:
        _list(reply, status, status[0].upper() + status[1:])


def _pending(table: Columns) -> Ints:
    return np.flatnonzero((table["status"] == AHEAD) | (table["status"] == NEVER))


def _list(reply: Reply, status: str, heading: str) -> None:
    if len(names := reply.table["series"][reply.table["status"] == status]):
        more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        say(f"{heading}: {', '.join(names[:_NAMED])}{more}.")
