"""The figures are those in the README of the shared data, or in the NIST files themselves."""

import math

import pytest

from growthcast.training import train


@pytest.mark.parametrize(
    ("file", "options", "rows", "series"),
    [
        ("moore.csv", {}, 162, 1),
        ("moore-wikipedia.tsv", {}, 102, 1),
        ("transistor_data.csv", {}, 179, 1),
        ("transistors.dat", {}, 99, 1),
        ("technology-costs.csv", {}, 1256, 66),
        ("solar-pv-cost-capacity.csv", {"value": "unit cost"}, 44, 1),
        ("owid-solar-capacity.csv", {}, 4284, 240),
        ("fred-GDPC1.csv", {}, 281, 1),
        ("genome-sequencing-costs.csv", {"value": 3}, 78, 1),
        ("covid-us-states.csv", {"value": "deaths"}, 3259, 55),
        ("bactgrowth.txt", {}, 2232, 72),
        ("epoch-notable-models.csv", {"value": 6}, 895 - 444, 1),
    ],
)
def test_every_row_and_series_is_found(read, shared_data, file, options, rows, series):
    result = read(shared_data / file, **options)
    assert (len(result.rows), len(result.table.series)) == (rows, series)


def test_the_world_bank_file_gives_a_series_for_each_country(read, shared_data):
    result = read(shared_data / "worldbank-population.csv")
    assert len(result.table.series) == 264
    assert result.rows[0] == ("Aruba", 1960, 54211)
    assert len(result.rows) + result.table.skipped.sum() == 264 * 58
    assert result.table.skipped[result.table.series.index("Not classified")] == 58


def test_footnotes_and_approximations_keep_their_numbers(read, shared_data):
    rows = read(shared_data / "moore-wikipedia.tsv").rows
    assert {("", 1974, 8000), ("", 1975, 3510), ("", 2015, 1.75e9), ("", 2016, 7.2e9)} <= set(rows)


@pytest.mark.parametrize(
    ("name", "rows", "first"),
    [
        ("Norris", 36, (0.2, 0.1)),
        ("NoInt1", 11, (60, 130)),
        ("NoInt2", 3, (4, 3)),
        ("Pontius", 40, (150000, 0.11019)),
        ("Wampler1", 21, (0, 1)),
        ("Wampler2", 21, (0, 1)),
        ("Wampler3", 21, (0, 760)),
        ("Wampler4", 21, (0, 75901)),
        ("Wampler5", 21, (0, 7590001)),
        ("Filip", 82, (-6.860120914, 0.8116)),
        ("Longley", 16, (1947, 60323)),
    ],
)
def test_nist_files_are_read_as_they_are(read, shared_data, name, rows, first):
    result = read(shared_data / "nist" / f"{name}.dat")
    assert (len(result.rows), result.rows[0][1:]) == (rows, first)


@pytest.mark.parametrize(
    ("file", "options", "figure", "expected"),
    [
        ("moore.csv", {}, lambda rate: round(rate, 6), 0.341682),
        ("transistor_data.csv", {}, lambda rate: round(math.exp(2 * rate), 5), 1.98033),
        ("fred-GDPC1.csv", {}, lambda rate: round(rate, 7), 0.0318356),
        (
            "epoch-notable-models.csv",
            {"value": 6, "since": 2010},
            lambda r: round(math.exp(r), 2),
            4.58,
        ),
    ],
)
def test_training_reproduces_the_known_growth(shared_data, file, options, figure, expected):
    assert figure(train(shared_data / file, **options).table()["rate"].item()) == expected


def test_solar_modules_get_cheaper_by_the_known_share_for_each_doubling(shared_data):
    fit = train(shared_data / "solar-pv-cost-capacity.csv", time=3, value=4, trend="power")
    assert round(1 - fit.table()["factor"].item(), 3) == 0.226
