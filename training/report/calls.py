"""How to ask the served model for a forecast, ready to paste. Names stay text in each language."""

import json
import shlex
from datetime import datetime
from typing import Any
from urllib.parse import quote

from growthcast.model.arrays import Floats
from growthcast.model.description import Description
from growthcast.model.times import decode_times


def calls(name: str, description: Description, series: str, inputs: Floats) -> dict[str, str]:
    """The same question in each language, by title. `inputs` has a number for each term."""
    asked: dict[str, Any] = {"series": series} if description.by else {}
    timed = description.time is not None
    features = [float(f"{x:.6g}") for x in inputs[int(timed) :]]
    if features:
        asked["features"] = features
    when = [_as_typed(inputs[:1], description.dated)] if timed else []
    wire = asked | ({"time": float(inputs[0])} if timed else {})

    options = ["--server=localhost:8500", f"--name={name}"]
    options += [f"--series={series}"] if description.by else []
    options += [f"--feature={n}={x}" for n, x in zip(description.features, features, strict=True)]
    times = ["--"] * any(str(time).startswith("-") for time in when) + list(map(str, when))
    arguments = [repr(when)] * timed + [f"{key}={value!r}" for key, value in asked.items()]
    url = f"http://localhost:8501/v1/models/{quote(name, safe='', errors='replace')}:predict"
    texts = {
        "Start the server, from the folder that holds the model": _shell(
            "growthcast", "serve", f"./{name}"
        ),
        "Command line": _shell("growthcast", "predict", *options, *times),
        "Python": (
            "from growthcast.serving import Client\n\n"
            f"with Client('localhost:8500', {name!r}) as client:\n"
            f"    print(client.forecast({', '.join(arguments)}))"
        ),
        "REST, with time in Unix seconds" if description.dated else "REST": _shell(
            "curl", url, "-d", json.dumps({"instances": [wire]})
        ),
    }
    return {title: text for title, text in texts.items() if text}


def _as_typed(time: Floats, dated: bool) -> str | float:
    if not dated:
        rounded = float(f"{time[0]:.15g}")
        return int(rounded) if repr(rounded).endswith(".0") else rounded
    date: datetime = decode_times(time, dated=True).item()
    return date.isoformat().removesuffix("T00:00:00")


def _shell(*words: str) -> str:
    """Nothing if a word holds a control character, which would act on a terminal when pasted."""
    return shlex.join(words) if all(word.isprintable() for word in words) else ""
