"""Everything but delimited text: DataFrames, Parquet, Excel, JSON, pipes and several files."""

import io
import json
import subprocess
import sys
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading import BUNDLED, open_table

FRAME = pd.DataFrame(
    {
        "day": ["1970-01-02", "1970-01-03", "1970-01-04"] * 2,
        "disk": ["a"] * 3 + ["b"] * 3,
        "used": [1.125, 2, 4, 10, 20, 40],
    }
)
ROWS = list(zip("aaabbb", [86_400, 172_800, 259_200] * 2, FRAME["used"], strict=True))
DATED = FRAME.assign(day=pd.to_datetime(FRAME["day"]))
RECORDS = FRAME.to_dict("records")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def old_workbook(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Disks")
    for number, row in enumerate(rows):
        for at, cell in enumerate(row):
            if cell == "#DIV/0!":
                sheet.row(number).set_cell_error(at, cell)
            else:
                form = "YYYY-MM-DD" if isinstance(cell, datetime) else "General"
                sheet.write(number, at, cell, xlwt.easyxf(num_format_str=form))
    book.save(content := io.BytesIO())
    return content.getvalue()


GRID = [list(DATED), *DATED.to_numpy().tolist()]
SOURCES = {
    "text frame": FRAME,
    "dated frame": DATED,
    "zoned frame": DATED.assign(day=DATED["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "dates": DATED.assign(day=DATED["day"].dt.date),
    "periods": DATED.assign(day=DATED["day"].dt.to_period("D")),
    "index": DATED.set_index(["disk", "day"]),
    "unnamed index": DATED.set_index("day").rename_axis(None),
    "categories": FRAME.astype({"day": "category", "disk": pd.CategoricalDtype(["z", "b", "a"])}),
    "nullable": FRAME.convert_dtypes(),
    "objects": FRAME.assign(used=pd.Series([1.125, "2", 4, "10", 20, 40], dtype=object)),
    "decimals": FRAME.assign(used=FRAME["used"].map(Decimal)),
    "float32": FRAME.astype({"used": "float32"}),
    "parquet": DATED.to_parquet(row_group_size=2),
    "excel": workbook(Disks=GRID),
    "xls": old_workbook(GRID),
    "excel with two tables": workbook(Disks=[*GRID, [], ["t", "y"], [1, 2], [2, 3], [3, 4]]),
    "excel with prose": workbook(About=[["Read me"]], Disks=[["Disks"], [], *GRID, ["Source: df"]]),
    "json records": FRAME.to_json(orient="records", indent=1).encode(),
    "json columns": FRAME.to_json().encode(),
    "json split": FRAME.to_json(orient="split").encode(),
    "json table": FRAME.to_json(orient="table", index=False).encode(),
    "json lists": json.dumps(FRAME.to_dict("list")).encode(),
    "json rows": json.dumps([list(FRAME), *FRAME.to_numpy().tolist()]).encode(),
    "json wrapped": json.dumps({"ok": True, "result": {"rows": RECORDS}}).encode("utf-16"),
    "json pages": json.dumps([{"pages": 2}, RECORDS[:2], RECORDS[2:]]).encode(),
    "json nested": json.dumps([{"sample": record} for record in RECORDS]).encode(),
    "json lines": FRAME.to_json(orient="records", lines=True).encode(),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_format_gives_the_same_rows(read, kind):
    assert read(SOURCES[kind]).rows == ROWS


@pytest.mark.parametrize(
    "content", [FRAME.to_csv().encode(), SOURCES["parquet"]], ids=["csv", "parquet"]
)
def test_standard_input(read, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    result = read("-")
    assert (result.rows, result.table.locate(0)) == (ROWS, "row 1 of standard input")


def test_a_frame_of_floats_is_not_copied():
    frame = pd.DataFrame({"t": np.arange(50.0), "y": np.ones(50), "x": np.ones(50)})
    (chunk,) = open_table(frame, time="t", value="y", features="x").chunks()
    for name, column in zip(frame, (chunk.time, chunk.value, *chunk.features), strict=True):
        assert np.shares_memory(column, frame[name].to_numpy())


def test_missing_cells_of_a_frame_are_counted_for_their_series(read):
    frame = DATED.copy()
    frame.loc[0, "used"], frame.loc[3, "day"], frame.loc[4, "disk"] = np.nan, pd.NaT, None
    result = read(frame, by="disk")
    assert result.rows == [ROWS[1], ROWS[2], ("(blank)", *ROWS[4][1:]), ROWS[5]]
    assert (result.table.series, result.table.skipped.tolist()) == (
        ["a", "b", "(blank)"],
        [1, 1, 0],
    )


def test_json_integers_beyond_64_bits(read):
    assert read(json.dumps([{"t": 1, "y": 5}, {"t": 2, "y": 10**30}]).encode()).values == [5, 1e30]


def test_json_lines_stream_and_name_a_broken_line(read, small_blocks):
    lines = [json.dumps({"t": n, "y": n / 2}) + "\n" for n in range(500)]
    assert read("".join(lines)).values == [n / 2 for n in range(500)]
    with pytest.raises(DataError, match="not valid JSON at line 401"):
        read("".join([*lines[:400], "{oops\n", *lines[400:]]))


def test_a_sheet_must_be_chosen_among_several_tables(read):
    content = workbook(Old=[["t", "y"], [1, 2], [2, 3]], New=GRID)
    with pytest.raises(UsageError, match=r"'Old' and 'New'\. Choose one with --sheet"):
        read(content)
    with pytest.raises(UsageError, match="Did you mean 'New'"):
        read(content, sheet="Neww")
    assert read(content, sheet="new").rows == ROWS


@pytest.mark.parametrize(
    "save", [lambda rows: workbook(Only=rows), old_workbook], ids=["xlsx", "xls"]
)
def test_a_formula_error_is_counted_and_noted(read, save):
    result = read(save([["t", "y"], [1, 2], [2, "#DIV/0!"], [3, 4]]))
    assert (result.values, result.table.skipped.tolist()) == ([2, 4], [1])
    assert "#DIV/0!" in result.notes


@pytest.mark.parametrize("kind", ["parquet", "excel", "json records"])
def test_a_truncated_file_is_refused(read, kind):
    with pytest.raises(DataError, match=r"table\.csv"):
        read(SOURCES[kind][:-30])


def test_a_wide_table_has_a_series_in_each_row(read):
    days = [datetime(1970, 1, day) for day in (2, 3, 4)]
    grid = [["disk", *days], ["a", 1.125, 2, 4], ["b", 10, 20, 40]]
    assert read(workbook(Wide=grid)).rows == ROWS
    assert read(DATED.pivot(index="disk", columns="day", values="used")).rows == ROWS


def test_a_wide_table_is_named_by_as_many_columns_as_it_takes(read):
    text = "Title\nland,code,kind,2018,2019,2020\nA,1,x,1,2,\nA,1,y,3,4,5\nB,2,x,6,7,8\n"
    result = read(text, since=2019)
    assert result.rows[:3] == [("A/x", 2019, 2), ("A/y", 2019, 4), ("A/y", 2020, 5)]
    assert result.table.skipped.tolist() == [1, 0, 0]
    assert read(text, where={"kind": "x"}).table.series == ["A", "B"]
    with pytest.raises(DataError, match=r"row 2 of .* \(under '2019'\) holds 'four'"):
        read(text.replace("4", "four"))
    with pytest.raises(UsageError, match="no column that names them"):
        read("2018,2019,2020\n1,2,3\n4,5,6\n")


def test_a_large_wide_table_streams(read, small_blocks):
    text = "id,2018,2019,2020\n" + "".join(f"s{n},{n},{n + 1},{n + 2}\n" for n in range(500))
    assert read(text).rows == [(f"s{n}", 2018 + k, n + k) for n in range(500) for k in range(3)]


def test_several_files_are_matched_by_column_name(read, saved):
    first = saved(FRAME[:4].to_csv(index=False), "first.csv")
    second = saved(DATED[4:].iloc[:, ::-1].rename(columns=str.upper).to_parquet(), "second")
    result = read([first, second])
    assert (result.rows, result.table.locate(5)) == (ROWS, f"row 2 of {second}")
    with pytest.raises(DataError, match="Every file needs the column"):
        read([first, saved("day,size\n1970-01-09,2\n", "third.csv")])
    with pytest.raises(UsageError, match="named twice"):
        read([first, first])


def test_a_column_that_only_a_later_file_has_is_noted(read, saved):
    files = [saved("t,a,b\n1,5,6\n2,6,7\n", "1.csv"), saved("t,a,b,c\n3,7,8,9\n", "2.csv")]
    assert "that the first file lacks, such as 'c'" in read(files).notes


@pytest.mark.parametrize("kind", ["parquet", "json records"])
def test_these_formats_have_no_second_table(read, kind):
    with pytest.raises(UsageError, match="no table 2"):
        read(SOURCES[kind], table=2)


def test_workers_agree_on_the_series_whatever_their_share(read, saved):
    files = [saved(part.to_csv(index=False), f"{k}.csv") for k, part in FRAME.groupby("disk")]
    shares = [read(files, share=slice(rank, None, 3)) for rank in range(3)]
    assert [share.rows for share in shares] == [ROWS[:3], ROWS[3:], []]
    assert {(share.table.by, share.table.dated) for share in shares} == {(("disk",), True)}
    assert (shares[2].table.series, shares[2].table.skipped.tolist()) == ([], [])


@pytest.mark.parametrize(("name", "reason"), [("absent.csv", "No such file"), ("", "directory")])
def test_a_path_that_is_no_file_is_refused(tmp_path, name, reason):
    with pytest.raises(DataError, match=reason):
        open_table(tmp_path / name)


def test_reading_leaves_tensorflow_alone():
    script = (
        "import sys; from growthcast.training.reading import open_table; "
        "list(open_table(sys.argv[1]).chunks()); print('tensorflow' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, BUNDLED], text=True) == "False\n"


def test_merged_cells_name_every_row_that_they_span(read):
    DATED.set_index(["disk", "day"]).to_excel(content := io.BytesIO(), startrow=2, startcol=1)
    assert read(content.getvalue()).rows == ROWS


def test_a_wide_table_keeps_the_column_that_names_every_row(read):
    text = "state,land,1/22/20,1/23/20,1/24/20\n,Chad,1,2,3\nNSW,Oz,1,2,3\nQld,Oz,1,2,3\n"
    assert read(text).table.series == ["/Chad", "NSW/Oz", "Qld/Oz"]


def test_files_take_the_unit_of_the_first(read, saved):
    first = saved("t,y\n1,800 GB\n2,900 GB\n", "a.csv")
    assert read([first, saved("t,y\n3,1 TB\n", "b.csv")]).values == [800, 900, 1000]
    with pytest.raises(DataError, match=r"in kg in .*b\.csv, but in GB"):
        read([first, saved("t,y\n3,1 kg\n", "b.csv")])


TIMES = [1_800_000_000 + 60 * n for n in range(4)]
SIZES = {"a": [2_000_000_000, 2_000_000_001, 2_000_000_004, 2_000_000_009], "b": [1, 2, 4, 8]}
POINTS = {name: [*map(list, zip(TIMES, sizes, strict=True))] for name, sizes in SIZES.items()}
NESTED = {
    "pairs under labels": [{"metric": {"job": "j", "disk": k}, "values": POINTS[k]} for k in "ab"],
    "value first": [{"target": k, "datapoints": [p[::-1] for p in POINTS[k]]} for k in "ab"],
    "pairs by name": {"ok": True, "data": POINTS},
    "parallel lists": {"all": [{"id": k, "values": SIZES[k], "timestamps": TIMES} for k in "ab"]},
    "records": [{"host": k, "points": [{"ts": t, "n": y} for t, y in POINTS[k]]} for k in "ab"],
    "a header for each": {
        "results": [
            {
                "series": [
                    {"tags": {"k": k}, "columns": ["time", "n"], "values": POINTS[k]} for k in "ab"
                ]
            }
        ]
    },
    "a list for each time": [
        {"time": t, "disks": [{"name": k, "used": SIZES[k][n]} for k in "ab"]}
        for n, t in enumerate(TIMES)
    ],
    "times as keys": {k: dict(POINTS[k]) for k in "ab"},
    "rows by time": {"data": {t: {k: SIZES[k][n] for k in "ab"} for n, t in enumerate(TIMES)}},
    "columns at two depths": {"chart": {"timestamp": TIMES, "quote": [SIZES]}},
    "rows with details": [
        {"time": t, "k": k, "y": y, "tags": ["x", "y"], "box": [[1, 2], [3, 4]]}
        for k in "ab"
        for t, y in POINTS[k]
    ],
}


@pytest.mark.parametrize("layout", NESTED)
def test_nested_json_gives_its_points(read, layout):
    result = read(json.dumps(NESTED[layout]).encode())
    assert (result.table.dated, result.table.series) == (True, ["a", "b"])
    assert {name: result.of(name).T.tolist() for name in "ab"} == POINTS


def test_points_that_lack_the_label_are_a_series_too(read):
    named, other = NESTED["pairs under labels"]
    result = read(json.dumps([named, other | {"metric": {"job": "j"}}]).encode())
    assert result.of("(blank)").T.tolist() == POINTS["b"]


def test_json_lines_may_hold_a_series_each(read):
    result = read("".join(json.dumps(series) + "\n" for series in NESTED["pairs under labels"]))
    assert {name: result.of(name).T.tolist() for name in "ab"} == POINTS


def test_json_columns_of_unequal_length_are_refused(read):
    with pytest.raises(DataError, match="'t' and 'y' differ in length"):
        read(b'{"t": [1, 2, 3], "y": [1, 2]}')


def test_many_series_come_in_few_chunks_whatever_each_batchs_categories(
    read, tmp_path, monkeypatch
):
    monkeypatch.setattr("growthcast.training.reading.formats.frames._CELLS_PER_BATCH", 1)
    names = np.array([f"disk-{number}" for number in range(4000)]).repeat(10)
    table = pd.DataFrame(
        {"key": names, "t": np.tile(np.arange(10.0), 4000), "y": np.arange(40_000.0)}
    )
    groups = [
        pa.Table.from_pandas(table[start : start + 1000].astype({"key": "category"}))
        for start in range(0, len(table), 1000)
    ]
    with pq.ParquetWriter(tmp_path / "disks.parquet", groups[0].schema) as writer:
        for group in groups:
            writer.write_table(group)

    found = read(tmp_path / "disks.parquet", time="t", value="y", by="key")

    assert found.rows == list(table.itertuples(index=False, name=None))
    assert read(tmp_path / "disks.parquet").rows == found.rows
    assert (
        len(list(open_table(tmp_path / "disks.parquet", time="t", value="y", by="key").chunks()))
        < 15
    )
