import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from growthcast.model.errors import DataError, UsageError
from growthcast.training.reading import limits, open_table


def test_an_endless_line_is_refused_in_little_memory(saved):
    path = saved(gzip.compress(b"t,y\n1,2\n") + gzip.compress(b"7" * 2**24) * 64)
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match="A line may be 4 MiB long"):
            list(open_table(path).chunks())
        assert tracemalloc.get_traced_memory()[1] < 64 * 2**20
    finally:
        tracemalloc.stop()


def test_too_many_series():
    keys = np.arange(limits.MAX_SERIES + 1)
    table = open_table(pd.DataFrame({"k": keys, "t": 1.0, "y": 1.0}), time="t", value="y", by="k")
    with pytest.raises(DataError, match="2,000,000 series"):
        list(table.chunks())


def test_too_many_features(read):
    with pytest.raises(UsageError, match="1,000 features"):
        read("t,y\n1,2\n", features=range(1, 1002))


def test_too_many_columns(read):
    with pytest.raises(DataError, match="50,000 columns"):
        read(("1," * 50_000 + "1\n") * 2)


@pytest.mark.parametrize("depth", [33, 100_000])
def test_json_that_nests_too_deep(read, depth):
    with pytest.raises(DataError, match="JSON may nest 32 deep"):
        read(b"[" + b'{"a":' * depth + b"1" + b"}" * depth + b"]")


def test_a_json_document_that_is_too_large(read, monkeypatch):
    monkeypatch.setattr("growthcast.training.reading.records.MAX_JSON_BYTES", 2**20)
    with pytest.raises(DataError, match="may be 1 MiB"):
        read(b"[" + b'{"t":1,"y":2},' * 100_000)


def test_a_workbook_that_unpacks_to_too_much(read, monkeypatch):
    monkeypatch.setattr("growthcast.training.reading.excel.MAX_WORKBOOK_BYTES", 2**20)
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * 2**21)
    with pytest.raises(DataError, match="unpacks to 2 MiB"):
        read(content.getvalue())


def test_a_far_cell_counts_against_a_worksheet_only_if_it_is_filled(read):
    book = openpyxl.Workbook()
    for row in (["t", "y"], [1, 2], [2, 4]):
        book.active.append(row)
    book.active["XFD20000"].number_format = "0.0"
    book.save(styled := io.BytesIO())
    assert read(styled.getvalue()).values == [2, 4]

    book.active["XFD20000"] = 1
    book.save(filled := io.BytesIO())
    with pytest.raises(DataError, match="20,000 rows by 16,384 columns"):
        read(filled.getvalue())
