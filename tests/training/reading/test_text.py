"""Delimited text, as people save it."""

import gzip

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from growthcast.model.errors import DataError, GrowthcastError

BODY = "2018,950\n2019,1200.5\n2020,2400\n2021,4800\n"
CLEAN = "year,cost\n" + BODY
ROWS = [("", 2018, 950), ("", 2019, 1200.5), ("", 2020, 2400), ("", 2021, 4800)]

SAVED = {
    "clean": CLEAN,
    "no header": BODY,
    "no last line end": CLEAN.strip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "bom and no header": BODY.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.replace(",", ",£").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "aligned names": "The year  Unit cost\n" + BODY.replace(",", "      "),
    "padding": CLEAN.replace(",", " , "),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and no header": BODY.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "thousands": 'year,cost\n2018,950\n2019,"1,200.5"\n2020,"2,400"\n2021,"4,800"\n',
    "thousands points": "year;cost\n2018;950\n2019;1.200,5\n2020;2.400\n2021;4.800\n",
    "thousands among tabs": "2018\t950\n2019\t1,200.5\n2020\t2,400\n2021\t4,800\n",
    "currency": CLEAN.replace(",", ",$"),
    "unit": "year,cost\n" + BODY.replace("\n", " GB\n"),
    "marks": "year,cost\n2018[1],~950\n2019,1200.5 p\n2020,2400*\n2021e,4800 (e)\n",
    "titles": "Costs by year\nExported,2024-01-31\n\n" + CLEAN,
    "title and no header": "Costs by year\n" + BODY,
    "group names": "When,\n" + CLEAN,
    "units row": "year,cost\n,(USD)\n" + BODY,
    "plain units row": "year,cost\nAD,USD\n" + BODY,
    "number in a heading": "year,2020 USD\n" + BODY,
    "quoted among spaces": 'year "unit cost"\n' + BODY.replace(",", " "),
    "notes": CLEAN + "\nSource: Acme, 2022\nCompiled by the back office, Leeds\n* provisional\n",
    "total": CLEAN + "Total,9350.5\n",
    "comments": "# costs\n" + CLEAN.replace("2020", "#2019,7\n# later, dearer\n2020"),
    "commented header": "# year cost\n" + BODY.replace(",", " "),
    "blank rows": CLEAN.replace("2020", "\n,\n  \n2020") + ",\n,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "header repeated": CLEAN.replace("2020", "year,cost\n2020"),
    "row numbers": ",year,cost\n" + "".join(f"{n},{r}\n" for n, r in enumerate(BODY.split())),
    "value first": "cost,year\n950,2018\n1200.5,2019\n2400,2020\n4800,2021\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_same_rows(read, way):
    result = read(SAVED[way])
    assert result.rows == ROWS
    assert result.table.skipped.tolist() == [0]


@pytest.mark.parametrize(
    ("way", "note"),
    [
        ("titles", "Ignored 2 lines above the table"),
        ("total", "Ignored 1 line below the table, from 'Total 9350.5'"),
        ("comments", "'#2019 7'"),
        ("marks", "such as '~950'"),
        ("unit", "'cost' is in GB"),
        ("semicolons", "is a comma"),
        ("windows-1252", "Read as cp1252"),
        ("value first", "Fitting 'cost' over 'year'"),
    ],
)
def test_what_was_assumed_is_noted(read, way, note):
    assert note in read(SAVED[way]).notes


def test_a_clean_file_needs_no_notes(read):
    assert read(CLEAN).table.notes == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "name",
    ["Côte", "\x1b[32mCôte", "Größe €", "São Paulo", "Köln", "°C", "m²", "NA", "#general", "007"],
)
def test_names_come_through_unchanged(read, encoding, name):
    text = "".join(f"{key},{year},5\n" for key in (name, "b") for year in (2018, 2019, 2020))
    assert read(f"key,year,n\n{text}".encode(encoding), by="key").table.series == [name, "b"]


@pytest.mark.parametrize("rows", [3, 3000])
@pytest.mark.parametrize("unit", ["µg", "µm", "£"])
def test_a_sign_on_every_row_is_western(read, unit, rows):
    text = "t,y\n" + "".join(f"{t},{t + 1} {unit}\n" for t in range(rows))
    assert read(text.encode("cp1252")).table.unit == unit


@pytest.mark.parametrize(
    ("name", "encoding"), [("Москва", "cp1251"), ("東京のデータ", "cp932"), ("서울특별시", "cp949")]
)
def test_other_windows_code_pages(read, name, encoding):
    text = "".join(f"{name},{year},5\n" for year in range(2015, 2021))
    assert read(text.encode(encoding), by=1).table.series == [name]


@pytest.mark.parametrize("mark", ["", "NA", "n/a", "#N/A", "NaN", "null", "-", "..", "?", ":"])
def test_a_row_with_no_value_is_counted(read, mark):
    result = read(CLEAN.replace("950", mark))
    assert (result.rows, result.table.skipped.tolist()) == (ROWS[1:], [1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2400", "24OO"), r"'cost' must hold numbers, but row 3 of .* holds '24OO'"),
        (CLEAN.replace("950", "lots"), "row 1 of .* holds 'lots'"),
        (CLEAN.replace("2021", "2O21"), "'year' .* row 4 of .* holds '2O21'"),
        (CLEAN.replace("2400", "2.4 kg"), "holds '2.4 kg'. Write the whole column in one unit"),
        (CLEAN.replace(",", ",$").replace("$24", "€24"), r"numbers in \$, but row 3"),
        (CLEAN.replace("2400", "inf"), "finite numbers, but row 3"),
        (CLEAN.replace("2400", "2,400"), "have 2 cells, but '2020,2,400' has 3"),
        (CLEAN.replace("2400", '"2400'), "quotation mark that is never closed"),
        ("a b c\n1 2 3\n2 3 4\n3 5\n4 5 6\n", "'3 5' has 2. Write NA"),
        ("year;cost\n2019;1.200\n2020;2.400\n", "'1.200' in row 1 .* --decimal"),
        ("year\tcost\n2018\t950\n2019\t1.200\n2020\t2.400\n", "'1.200' in row 2 .* --decimal"),
        ("year\tcost\n2019\t1,200\n2020\t2,400\n", "'1,200' in row 1 .* --decimal"),
        (b"", "it is empty"),
        ("year,cost\n", "no rows below the header"),
        ("name,colour\nfig,green\nplum,blue\n", "needs a column of times and a column of numbers"),
        (b"%PDF-1.7\n", "is a PDF document"),
        (b"SQLite format 3\0\x10\0\x01\x01", "is an SQLite database"),
        ("<!DOCTYPE html>\n<p>2020, 5</p>\n", "is an HTML or XML document"),
        (bytes(500), "is not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "Cannot read"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(("decimal", "first"), [(".", 1.2), (",", 1200)])
def test_the_decimal_option_settles_a_doubt(read, decimal, first):
    assert read("year;cost\n2019;1.200\n2020;2.400\n", decimal=decimal).values[0] == first


def test_a_timestamp_among_spaces_stays_whole(read):
    assert read("when n\n1970-01-01 01:00 5\n1970-01-01 02:00 6\n").times == [3600, 7200]


LINES = [f"{n},s{n % 3},{n + 0.5}\n" for n in range(1000)]
STREAMED = {
    "clean": "".join(LINES),
    "crlf": "".join(LINES).replace("\n", "\r\n"),
    "cr": "".join(LINES).replace("\n", "\r"),
    "spaces": "".join(LINES).replace(",", " "),
    "decimal commas": "".join(LINES).replace(",", ";").replace(".", ","),
    "utf-16": "".join(LINES).encode("utf-16"),
    "gzip": gzip.compress("".join(LINES).encode()),
    "line breaks in cells": "".join(line[:-1] + ',"a\nb"\n' for line in LINES),
    "inch marks": "".join(line[:-1] + ',5" disk\n' for line in LINES),
    "comment": "".join([*LINES[:500], "#1,s1,2\n", *LINES[500:]]),
    "blank row": "".join([*LINES[:500], ",,\n\n", *LINES[500:]]),
    "header twice": "".join(["t,k,y\n", *LINES[:500], "t,k,y\n", *LINES[500:]]),
    "late footnote": "".join(LINES).replace("700.5", "700.5[2]"),
    "footer": "".join(LINES) + "Total,,500000\nSource: us\n",
}


@pytest.mark.parametrize("way", STREAMED)
def test_a_large_file_is_read_as_a_small_one_is(read, small_blocks, way):
    result = read(STREAMED[way], time=1, by=2, value=3)
    assert not result.table.in_memory
    assert result.rows == [(f"s{n % 3}", n, n + 0.5) for n in range(1000)]
    assert (result.table.skipped.tolist(), result.table.progress) == ([0, 0, 0], 1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [("7OO", "row 701 of"), ("700,5", "has 4"), ('"700', "never closed"), ("\udce9", "encoding")],
)
def test_damage_deep_in_a_large_file_is_found(read, small_blocks, monkeypatch, damage, message):
    monkeypatch.setattr("growthcast.training.reading.formats.source._START", 2048)
    content = "".join(LINES).replace("700.5", damage).encode(errors="surrogateescape")
    with pytest.raises(DataError, match=message):
        read(content, time=1, by=2, value=3)


PIECES = [
    *',;\t "#\n\n\r-.1234[]{}:',
    "2020",
    "2021",
    "2022",
    "year",
    "NA",
    "01/02/2020",
    "é",
    "\0",
]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    noise=st.lists(st.sampled_from(PIECES), max_size=30).map("".join).map(str.encode) | st.binary(),
    at=st.integers(0, len(CLEAN)),
    alone=st.booleans(),
)
def test_no_content_gives_anything_but_rows_or_a_message(read, noise, at, alone):
    try:
        result = read(noise if alone else CLEAN.encode()[:at] + noise + CLEAN.encode()[at:])
    except GrowthcastError:
        return
    assert all(abs(number) < float("inf") for number in result.times + result.values)


FIRST, SECOND = "day,users\n1,5\n2,6\n3,7\n", "day,visits,pages\n1,50,1\n2,60,2\n3,70,3\n"
STACKED = {
    "a blank line": f"{FIRST}\n{SECOND}",
    "nothing": FIRST + SECOND,
    "titles": f"Users\n{FIRST},\nVisits by day\n{SECOND}\nSource: us\n",
    "comments and a list": f"# a\n{FIRST}\n# b\nland,users\nChad,3\nPeru,2\nOz,1\n\n# c\n{SECOND}",
    "the same header": f"North\n{FIRST}\nSouth\nday,users\n1,50\n2,60\n3,70\n",
}


@pytest.mark.parametrize("between", STACKED)
def test_stacked_tables_are_read_one_at_a_time(read, between):
    first = read(STACKED[between])
    assert first.values == [5, 6, 7]
    assert "--table N chooses another" in first.notes
    assert read(STACKED[between], table=2, value=2).values == [50, 60, 70]
    with pytest.raises(GrowthcastError, match=r"no table 3 .* which has 2"):
        read(STACKED[between], table=3)


def test_a_table_far_down_is_found(read, small_blocks):
    content = "day,users\n" + "".join(f"{n},5\n" for n in range(2000)) + "\n" + SECOND
    assert read(content, table=1).values == [5] * 2000
    assert read(content, table=2, value=2).values == [50, 60, 70]
    with pytest.raises(DataError, match="--table"):
        read(content)


def test_a_plate_readers_results_are_not_its_readings(read):
    readings = "".join(f"\t{n}:00:05\t37.{n % 2}\t0.{n + 1}\t0.09\n" for n in range(9))
    results = "\nResults\n\t\t1\t2\n\tA\t0.5\t0.6\tMax V\n\tB\t0.1\t0.2\tMax V\n"
    result = read(f"Date\t1/5/2024\n\n600\n\n\tTime\tT° 600\tA1\tA2\n{readings}{results}")
    assert result.of("A1")[1].tolist() == [n / 10 for n in range(1, 10)]
    assert result.table.series == ["A1", "A2"]
