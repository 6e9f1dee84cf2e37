"""Multiples and byte units, as cells and options write them: 1.5M, 4TB, 500GiB."""

import math
import re

from growthcast.model.errors import UsageError

CURRENCY = r"(?:[A-Z]{2}|[ACERS])?[$€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR"
_POWERS = ("", "k K thousand", "M mn million Mio Mil", "B bn billion Mrd Bil", "T tn trillion")
MULTIPLES = {word: 1e3**power for power, words in enumerate(_POWERS) for word in words.split(" ")}
BYTES = {"B": 1.0, "bytes": 1.0, "kB": 1e3} | {
    letter + ending: base**power
    for power, letter in enumerate("KMGTPE", 1)
    for ending, base in (("B", 1e3), ("iB", 1024.0), ("i", 1024.0))
}
DU_SIZES = {letter: 1024.0**power for power, letter in enumerate("BKMGTP")}

_QUANTITY = re.compile(
    rf"(?P<currency>{CURRENCY})? ?(?P<number>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf" ?(?P<unit>[A-Za-zµμ°%]{{0,10}}(?:{CURRENCY})?)"
).fullmatch
_TYPED_BYTES = {unit.lower(): unit for unit in BYTES if len(unit) > 1}


def is_quantity(given: object) -> bool:
    """Whether this is a number, with or without a unit."""
    return bool(_QUANTITY(str(given).strip()))


def read_quantity(option: str, given: object, unit: str) -> float:
    """A number in `unit`, the one that the values are in. A plain number is in it already."""
    match = _QUANTITY(str(given).strip())
    if not match:
        raise UsageError(f"{option} takes a number, such as 900, 1.5M or 4TB, not {given!r}.")
    written = (match["currency"] or "") + _TYPED_BYTES.get(match["unit"].lower(), match["unit"])
    factor = worth(written, unit)
    if factor is None:
        values = f"in {unit}" if unit else "plain numbers"
        raise UsageError(
            f"{option} is {given!r}, but the values are {values}. Write a plain number, a "
            "multiple such as 1.5M, or for bytes a size such as 4TB or 500GiB."
        )
    if not math.isfinite(number := float(match["number"]) * factor):
        raise UsageError(f"{option} must be finite, but is {given!r}.")
    return number


def worth(written: str, unit: str) -> float | None:
    """One `written` in `unit`, or None if they do not convert. Plain values count as bytes."""
    currencies = {*re.findall(CURRENCY, f"{written} {unit}")}
    if written in ("", unit):
        return 1.0
    if len(currencies) > 1:
        return None
    written, unit = without_currency(written), without_currency(unit)
    if not currencies and unit in BYTES and unit != "B":
        # Beside GiB, 2T is 2 TiB, and beside GB it is 2 TB.
        ending = "iB" if "i" in unit else "B"
        size = BYTES.get(written) or BYTES.get(written.upper() + ending)
        return size and size / BYTES[unit]
    if written in MULTIPLES and unit in MULTIPLES:
        return MULTIPLES[written] / MULTIPLES[unit]
    sizes = {} if currencies else BYTES | (DU_SIZES if unit else {"": 1.0})
    if written in sizes and unit in sizes:
        return sizes[written] / sizes[unit]
    return MULTIPLES.get(written)


def without_currency(unit: str) -> str:
    return re.sub(f"^(?:{CURRENCY})|(?:{CURRENCY})$", "", unit)
