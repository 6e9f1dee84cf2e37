import math

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
    "cell", ["1,23", "0,123", "1.2.3", "1 2", "5-7", "<5", "--5", "(5)", "10⁶", "2x10^6", "5 (TB)"]
)
def test_near_misses_are_not_numbers(cell):
    assert number(cell) == math.inf
