import re

import pandas as pd
import pytest

from growthcast.training.reading import BUNDLED


def test_the_bundled_table_is_one_series_of_distinct_processors(read):
    chips = pd.read_csv(BUNDLED)
    assert len(chips) >= 100
    assert chips["name"].is_unique
    assert (chips["year"].min(), chips["year"].max()) == (1971, 2024)
    assert read(BUNDLED).rows == [("", *row) for row in chips[["year", "transistors"]].to_numpy()]
    assert "--by" not in read(BUNDLED).notes


def words(name):
    return set(re.findall(r"[\w+]+", name.lower()))


def number(cell):
    return int(re.sub(r"\[.*|\D", "", cell))


def test_the_bundled_figures_agree_with_the_public_tables(shared_data):
    tables = (
        pd.read_csv(shared_data / "transistor_data.csv", dtype=str),
        pd.read_csv(shared_data / "moore-wikipedia.tsv", sep="\t", header=None, dtype=str),
    )
    public = [(words(n), number(c), number(y)) for t in tables for n, c, y, *_ in t.to_numpy()]

    matched, differing = 0, []
    for chip in pd.read_csv(BUNDLED).itertuples():
        namesakes = [(count, year) for name, count, year in public if words(chip.name) <= name]
        matched += bool(namesakes)
        if namesakes and not any(
            count == pytest.approx(chip.transistors, rel=0.01) and abs(year - chip.year) <= 1
            for count, year in namesakes
        ):
            differing.append(chip.name)

    assert matched >= 70
    # They give Prescott 112 million to our 125, and match Sandy Bridge only as the larger -E.
    assert differing == ["Pentium 4 Prescott", "Core i7 Sandy Bridge"]
