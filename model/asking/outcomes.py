"""Crossings and comparisons in plain words."""

import math

import numpy as np

from growthcast.model import fields
from growthcast.model.asking.ranking import Pace
from growthcast.model.asking.wording import (
    Row,
    interval,
    moment,
    number,
    percent,
    rate_bounds,
    unit_of_time,
)
from growthcast.model.description import AHEAD, NEVER, NO_CAPACITY, REACHED, STALE, Description


def crossing(row: Row, description: Description, *, above: bool) -> str:
    """A row of `time_to_reach`, in a sentence."""
    subject = row["series"] or description.value
    goal = f"{'above' if above else 'below'} {number(row['target'], 6)}"
    time, earliest, latest = crossing_moments(row, description)
    if row["status"] == REACHED:
        return f"{subject}: already {goal}."
    if row["status"] == STALE:
        return f"{subject}: stale, with no row since {moment(row['last_time'], description)}."
    if row["status"] == NO_CAPACITY:
        return f"{subject}: it has no capacity."
    if row["status"] == NEVER or (row["status"] == AHEAD and time == "-"):
        chance = "" if earliest == "-" else f", but it could be from {earliest}"
        return f"{subject}: not on course to go {goal}{chance}."
    if row["status"] != AHEAD:
        return f"{subject}: no fit ({row['status']})."
    bounds = f"{earliest} to {'never' if latest == '-' else latest}"
    time = f"{description.time} {time}" if description.power else time
    return f"{subject}: {goal} at {time} ({interval(description)} {bounds})."


def crossing_moments(row: Row, description: Description) -> list[str]:
    """The time and its bounds. Series that are read several times a day cross at some hour."""
    return [
        moment(row[name], description, to_the_hour=description.sub_daily) for name in fields.REACH
    ]


def flatness(row: Row, description: Description) -> str | None:
    """For a row of `time_to_reach` whose series climbed and then stopped."""
    if moment(row["flat_since"], description) == "-" or row["status"] in (REACHED, STALE):
        return None
    length = row["last_time"] - row["flat_since"]
    if description.dated:
        length = np.timedelta64(length) / np.timedelta64(1, "s") / description.unit_length
    return (
        f"{row['series'] or description.value} climbed, and has sat at "
        f"{number(row['last_value'], 4)} for {number(length, 2)} "
        f"{unit_of_time(description, plural=True)}. It may be full, or its gauge stuck."
    )


def chance(probability: float) -> str:
    """No finer than it can be known."""
    if math.isnan(probability):
        return "-"
    return "<1%" if probability < 0.005 else ">99%" if probability > 0.995 else f"{probability:.0%}"


def comparison(row: Row, description: Description) -> list[str]:
    """A row of `compare`, in sentences."""
    names, unit = (row["series"], row["other"]), unit_of_time(description)
    if row["status"] not in (AHEAD, NEVER):
        return [f"{names[0]} and {names[1]} cannot be compared ({row['status']})."]
    sentences = []
    for when, rate in (("Now", "current_rate"), ("Over all the history", "rate")):
        gap, lower, upper = (row[f"{rate}_difference{end}"] for end in ("", "_lower", "_upper"))
        if math.isnan(gap):
            continue
        lead = Pace(gap, lower, upper, False) if gap >= 0 else Pace(-gap, -upper, -lower, False)
        faster, slower = names if gap >= 0 else names[::-1]
        verdict = f"{faster} grows faster" if lead.lower > 0 else "neither clearly grows faster"
        sentences.append(
            f"{when}, {verdict}: {faster} gains {percent(lead.rate)} per {unit} on {slower} "
            f"({interval(description)} {rate_bounds(lead)})."
        )
    behind, ahead = names if row["behind"] == names[0] else names[::-1]
    time, earliest, latest = (moment(row[name], description) for name in fields.REACH)
    if time == "-":
        could = "" if earliest == "-" else f", but it could from {earliest}"
        return [*sentences, f"{behind} is behind {ahead}, and not on course to overtake{could}."]
    bounds = f"{interval(description)} {earliest} to {'never' if latest == '-' else latest}"
    return [*sentences, f"{behind} overtakes {ahead} at {time} ({bounds})."]
