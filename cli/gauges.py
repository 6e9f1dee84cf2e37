"""Answers as gauges in Prometheus' text format, for node_exporter's textfile collector."""

import itertools
import re
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from growthcast.cli.results import Reply
from growthcast.cli.streams import reconfigure
from growthcast.model.arrays import Floats
from growthcast.model.description import AHEAD, NEVER, REACHED

_OWN_LABELS = ("model", "status", "within", "at")
_BOUNDS = {"": "", "_lower": "The lower bound of: ", "_upper": "The upper bound of: "}


def print_rates(reply: Reply) -> None:
    gauges = _Gauges(reply)
    gauges.rates("rate", "over all the history")
    gauges.standing()


def print_forecasts(reply: Reply, times: list[str] | None) -> None:
    """Each time is labelled as it was typed, so that +30d is one gauge night after night."""
    gauges, table = _Gauges(reply), reply.table
    if times:
        gauges.label("at", itertools.cycle(times))
    for bound, about in _BOUNDS.items():
        gauges.write(
            f"forecast{bound}", f"{about}The median forecast.", table[bound[1:] or "value"]
        )


def print_crossings(reply: Reply, within: str | None) -> None:
    gauges, table = _Gauges(reply), reply.table
    answered = np.isin(table["status"], (AHEAD, NEVER, REACHED))
    gauges.write("reach_target", "The value to reach.", table["target"])
    for name, about in {
        "time": "When the forecast reaches the target, or +Inf.",
        "earliest": "The earliest that it may, or +Inf.",
        "latest": "The latest that it may, or +Inf.",
    }.items():
        times = np.where(
            answered, np.nan_to_num(gauges.times(name), nan=np.inf, posinf=np.inf), np.nan
        )
        gauges.write(f"reach_{name}".removesuffix("_time") + gauges.of_time, about, times)
    gauges.standing()
    if within:
        gauges = _Gauges(reply)
        gauges.label("within", itertools.repeat(within))
        gauges.write("reach_probability", "Of reaching it within that time.", table["probability"])


class _Gauges:
    def __init__(self, reply: Reply) -> None:
        reconfigure(sys.stdout, encoding="utf-8", errors="backslashreplace", newline="\n")
        self.reply, self.dated = reply, reply.description.dated
        self.of_time = "_timestamp_seconds" if self.dated else "_time"
        self.labels = [f"model={_quoted(reply.model)}"] * len(reply.table["series"])
        parts = [reply.labels[name] for name in reply.table["series"].tolist()]
        for place, name in enumerate(_label_names(reply.description.by)):
            self.label(name, (each[place] for each in parts))

    def label(self, name: str, values: Iterable[str]) -> None:
        pairs = zip(self.labels, values, strict=False)
        self.labels = [f"{labels},{name}={_quoted(value)}" for labels, value in pairs]

    def times(self, name: str) -> Floats:
        column: Any = self.reply.table[name]
        return (column - np.datetime64(0, "s")) / np.timedelta64(1, "s") if self.dated else column  # type: ignore[no-any-return]

    def rates(self, name: str, when: str) -> None:
        """Dated rates are per second, as Prometheus' own are."""
        per, length = ("_per_second", self.reply.description.unit_length) if self.dated else ("", 1)
        for bound, about in _BOUNDS.items():
            values = self.reply.table[name + bound] / length
            self.write(name + bound + per, f"{about}Continuous growth {when}.", values)
        if name == "current_rate":
            slope = self.reply.table["current_slope"] / length
            self.write(f"current_slope{per}", "The change in the value itself, now.", slope)

    def standing(self) -> None:
        self.rates("current_rate", "now")
        self.write(f"last_row{self.of_time}", "The time of the last row.", self.times("last_time"))
        self.label("status", self.reply.table["status"].tolist())
        self.write("status", "1, under each series' status.", np.ones(len(self.labels)))

    def write(self, name: str, about: str, values: Floats) -> None:
        """An unknown value gets no sample, and a series that was asked twice gets one."""
        name, samples = f"growthcast_{name}", dict(zip(self.labels, values.tolist(), strict=True))
        lines = [
            f"{name}{{{labels}}} {_NOT_FINITE.get(value, value)}"
            for labels, value in samples.items()
            if value == value
        ]
        if lines:
            print(f"# HELP {name} {about}", f"# TYPE {name} gauge", "\n".join(lines), sep="\n")


_NOT_FINITE = {np.inf: "+Inf", -np.inf: "-Inf"}


def _label_names(columns: tuple[str, ...]) -> list[str]:
    """Legal, and different from each other and from ours."""
    names: list[str] = []
    for column in columns:
        name = re.sub("[^a-zA-Z0-9]+", "_", column).strip("_")
        name = name if name[:1].isalpha() else f"by_{name}"
        while name in (*_OWN_LABELS, *names):
            name = f"exported_{name}"
        names.append(name)
    return names


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
