"""When series fill: in words, in a table and on their charts. A row is one of `time_to_reach`."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from growthcast.model.arrays import Ints
from growthcast.model.asking import outcomes
from growthcast.model.asking.wording import Row, interval, number
from growthcast.model.description import AHEAD, NEVER, NO_CAPACITY, OK, REACHED, Description
from growthcast.model.fields import REACH
from growthcast.training.fitted import FittedModel
from growthcast.training.report.axes import Axis
from growthcast.training.report.drawing import EDGES, Chart, shorten
from growthcast.training.report.plot_data import as_numbers, names_of

_MAX_ASKED, _MAX_LISTED, _MAX_NAMED, _MAX_FLAT = 2500, 100, 20, 3
_SOON = {"hour": "1d", "day": "30d", "week": "12w", "month": "1y", "year": "1y"}
_IN_WORDS = {
    REACHED: "full",
    AHEAD: "filling",
    NEVER: "not filling",
    NO_CAPACITY: "with no capacity",
}


@np.errstate(all="ignore")
def standings(fit: FittedModel, chosen: Ints | None) -> list[Row]:
    """Of those chosen, or else soonest first. Each also has the series' `number`, and its
    `crossing` as numbers."""
    series, results = chosen, fit.results
    if series is None:
        # In a large fleet, a rough time to fill picks those that are worth asking about.
        room = results["capacity"] - fit.estimate.predictive.latest_readings[:, 1]
        rough = np.where(room > 0, room / np.maximum(results["current_slope"], 0), room)
        nearest = np.argsort(rough, kind="stable")
        series = nearest[results["status"][nearest] == OK][: _MAX_ASKED + np.sum(room <= 0)]
    number_of = dict(zip(names_of(fit, series), series, strict=True))
    frame = fit.time_to_reach(
        above=dict.fromkeys(number_of, "100%"),
        series=None if chosen is None else [*number_of],
        within=_SOON.get(fit.description.unit or ""),
    )
    crossings = [*as_numbers(frame[list(REACH)])]
    rows: list[Any] = frame.assign(crossing=crossings).to_dict("records")
    return [r | {"series": shorten(r["series"]), "number": number_of[r["series"]]} for r in rows]


def sentences(rows: list[Row], description: Description) -> list[str]:
    counts = Counter(row["status"] for row in rows)
    full = f"{counts[REACHED]:,} already full, and " * bool(counts[REACHED])
    answer = f"{'no other' if full else 'none'} is on course to fill"
    if first := next((row for row in rows if row["status"] == AHEAD), None):
        time, earliest, latest = outcomes.crossing_moments(first, description)
        bounds = f"{interval(description)} {earliest} to {NEVER if latest == '-' else latest}"
        answer = f"{first['series']} fills {'next' if full else 'first'}, at {time} ({bounds})"
    tally = ", ".join(f"{count:,} {_IN_WORDS.get(kind, kind)}" for kind, count in counts.items())
    which = "that are nearest to their capacity" if len(rows) >= _MAX_ASKED else "with a fit"
    said = [f"{shorten(description.value)}: {full}{answer}."]
    said += [f"Of the {len(rows):,} series {which}: {tally}."]
    if names := [row["series"] for row in rows if row["status"] == REACHED]:
        said += [f"Full: {', '.join(names[:_MAX_NAMED])}{' and more' * (len(names) > _MAX_NAMED)}."]
    if within := _SOON.get(description.unit or ""):
        likely = sum(row["status"] != REACHED and row["probability"] >= 0.5 for row in rows)
        said += [f"Within {within}, {likely:,} will probably fill."]
    flat = filter(None, (outcomes.flatness(row, description) for row in rows))
    return said + [*flat][:_MAX_FLAT]


def table(rows: list[Row], description: Description) -> list[dict[str, str]]:
    within, cells = _SOON.get(description.unit or ""), []
    for row in rows[:_MAX_LISTED]:
        bounds = outcomes.crossing_moments(row, description)[1:]
        earliest, latest = ("-", "-") if row["status"] == REACHED else bounds
        chance = {f"within {within}": outcomes.chance(row["probability"])} if within else {}
        cells.append(
            {"series": row["series"], "when": _standing(row, description)}
            | {"earliest": earliest, "latest": latest, **chance}
            | {"now": number(row["last_value"]), "capacity": number(row["target"])}
        )
    return cells


def marked(chart: Chart, row: Row, description: Description) -> Chart:
    """The chart of a series' course, with its capacity and its crossing."""
    if row["status"] == NO_CAPACITY:
        return chart
    capacity, (time, earliest, latest) = row["target"], row["crossing"]
    marks = chart.marks | {"capacity": [EDGES, [capacity] * 2]}
    if row["status"] in (AHEAD, NEVER) and chart.x.share(earliest) < 1:
        marks["full"] = [[time if chart.x.share(time) < 1 else np.nan], [capacity]]
        marks["earliest to latest"] = [[earliest, np.fmin(latest, np.inf)], [capacity] * 2]
    # The band gets no room above the capacity, where the series cannot go.
    held, lower = np.append(marks["rows"][1], capacity), marks["interval"][1]
    up = Axis.around(chart.y.label, chart.y.kind, held, np.minimum(lower, capacity))
    return replace(chart, y=up, marks=marks, remark=_standing(row, description))


def _standing(row: Row, description: Description) -> str:
    time, status = outcomes.crossing_moments(row, description)[0], str(row["status"])
    return f"full at {time}" if status == AHEAD and time != "-" else _IN_WORDS.get(status, status)
