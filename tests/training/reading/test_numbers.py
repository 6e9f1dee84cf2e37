import math

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from growthcast.model.errors import DataError
from growthcast.training.reading import open_table
from growthcast.training.reading.numbers import NumberReader, decimal_marks


def number(cell, decimal="."):
    return NumberReader.like([cell], decimal)(pa.array([cell]))[0]


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(".,"), st.booleans())
def test_every_float_survives_being_written(value, decimal, footnote):
    assert number(repr(value).replace(".", decimal) + "[1]" * footnote, decimal) == value


@given(
    cents=st.integers(-(10**15), 10**15),
    marks=st.sampled_from([".,", ",.", ", ", ",\xa0", ",\u202f", ".'"]),
    form=st.sampled_from(["{}", "${}", "{} €", "EUR {}", " {} ", "~{}", "{}*", "{} p", "{}%"]),
)
def test_grouped_digits_give_the_number_that_was_written(cents, marks, form):
    plain = f"{cents / 100:,.2f}"
    cell = form.format(plain.translate(str.maketrans(".,", marks)))
    assert decimal_marks([cell.replace("\xa0", " ").strip()]) == (marks[0], None)
    reader = NumberReader.like([cell.replace("\xa0", " ").strip()], marks[0])
    assert reader(pa.array([cell]))[0] == float(plain.replace(",", ""))


@given(st.integers(2**64, 10**40))
def test_integers_beyond_64_bits_round_as_python_does(value):
    assert number(str(value)) == number(f"{value:,}") == float(value)


@given(st.text("0123456789.,-+eE $k[]*p", max_size=8), st.sampled_from(".,"))
def test_the_quick_cast_and_the_pattern_agree(cell, decimal):
    quick, careful = (NumberReader(decimal, plain=p)(pa.array([cell]))[0] for p in (True, False))
    assert quick == careful or (math.isnan(quick) and math.isnan(careful))


@pytest.mark.parametrize(
    ("cell", "value"),
    [("12,34,567", 1234567), ("\u22125", -5), ("-$5", -5), ("$-5", -5), (".5", 0.5), ("7²", 7)],
)
def test_rarer_forms(cell, value):
    assert number(cell) == value


@pytest.mark.parametrize(
    "cell", ["1,23", "0,123", "1.2.3", "1 2", "5-7", ">5", "<-5", "--5", "(-5)", "10⁶", "2x10^6"]
)
def test_near_misses_are_not_numbers(cell):
    assert number(cell) == math.inf


def column(*cells):
    return "t\tv\n" + "".join(f"{t}\t{cell}\n" for t, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["950", "1.5k", "2M", "3B"], [950, 1500, 2e6, 3e9], ""),
        (["$900K", "$1.5m", "$2bn"], [9e5, 1.5e6, 2e9], "$"),
        (["900 k€", "1,5 M€"], [9e5, 1.5e6], "€"),
        (["0", "512 B", "2 kB", "1.5 MiB"], [0, 512, 2000, 1.5 * 2**20], "B"),
        (["900 (GB)", "1.5 (TB)"], [900, 1500], "GB"),
        (["900 [k]", "1.5 [M]"], [9e5, 1.5e6], ""),
        (["512Mi", "2Gi"], [512, 2048], "Mi"),
        (["512M", "900G", "1.5T"], [512, 900 * 1024, 1.5 * 2**20], "M"),
        (["900B", "1.5T"], [9e11, 1.5e12], ""),
        (["400k", "500k"], [400, 500], "k"),
        (["($1,200.50)", "$ (300)", "(1.5k)", "$5"], [-1200.5, -300, -1500, 5], "$"),
        (["(5%)", "3%"], [-5, 3], "%"),
        (["<0.01", "< 5", "7"], [0.005, 2.5, 7], ""),
    ],
)
def test_multiples_brackets_and_bounds(read, cells, values, unit):
    result = read(column(*cells))
    assert (result.values, result.table.unit) == (pytest.approx(values), unit)


@pytest.mark.parametrize(
    "cells",
    [
        ["900 [MW]", "950 [MW]", "1 [GW]"],
        *(["5", "6", odd] for odd in ("7 GB", "700m", "12 B", "12B", "12 T")),
    ],
)
def test_units_that_cannot_be_converted_are_refused(read, cells):
    with pytest.raises(DataError, match=r"row 3 .* Write the whole column in one unit"):
        read(column(*cells))


def test_a_lone_b_far_down_is_no_billion(read, small_blocks):
    with pytest.raises(DataError, match=r"row 2001 .* holds '12 B'"):
        read(column(*["11"] * 2000, "12 B"))


def test_a_larger_unit_far_down_is_converted(read, small_blocks):
    assert read(column(*["900 GB"] * 2000, "1.5 TB")).values[-2:] == [900, 1500]


@pytest.mark.parametrize("form", ["frame", "csv", "json"])
def test_a_boolean_feature_is_zero_and_one(saved, form):
    frame = pd.get_dummies(pd.DataFrame({"t": [1, 2, 3], "y": [5, 6, 8], "on": [*"aba"]}))
    written = {"csv": frame.to_csv(index=False), "json": frame.to_json(orient="records")}
    source = saved(written[form]) if form in written else frame
    (chunk,) = open_table(source, time="t", value="y", features="on_b").chunks()
    assert chunk.features[0].tolist() == [0, 1, 0]
