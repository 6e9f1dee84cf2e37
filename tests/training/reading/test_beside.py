"""The columns beside the values: weights, errors and capacities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from growthcast.model.errors import DataError, UsageError
from growthcast.model.quantities import read_quantity
from growthcast.training.reading import open_table

DISKS = "day,host,disk,used\n" + "".join(
    f"{day},{host},{disk},{100 * size + day} GB\n"
    for day in (1, 2, 3)
    for size, (host, disk) in enumerate([("a", "/"), ("a", "/var"), ("b", "/")], 1)
)
NAN = np.nan


def weights(table):
    return np.concatenate([chunk.weight for chunk in table.chunks()]).tolist()


def test_an_empty_or_zero_weight_skips_the_row(saved):
    table = open_table(saved("t,n,size\n1,2,5\n2,,6\n3,0,7\n4,0.5,8\n"), weight="n")
    assert (table.time, table.value, table.by, table.weight) == ("t", "size", (), "n")
    assert weights(table) == [2, 0.5]
    assert table.skipped.tolist() == [2]


def test_an_error_weighs_as_its_inverse_square_in_the_unit_of_the_values(saved):
    table = open_table(saved("t,size,sd\n1,5 GB,500 MB\n2,6 GB,\n3,7 GB,2000 MB\n"), error="sd")
    assert weights(table) == [4, 0.25]


def test_each_value_column_takes_the_weight_of_its_row(saved):
    table = open_table(saved("t,a,b,n\n1,5,6,2\n2,,7,3\n"), weight="n")
    assert weights(table) == [2, 2, 3]


@pytest.mark.parametrize(("role", "cell"), [("weight", -1), ("error", -1), ("error", 0)])
def test_an_impossible_weight_or_error_names_its_row(read, role, cell):
    with pytest.raises(DataError, match=rf"'w' must be .* row 2 of .* holds {cell}\."):
        read(f"t,size,w\n1,5,1\n2,6,{cell}\n", **{role: "w"})


def test_a_weight_and_an_error_exclude_each_other(read):
    with pytest.raises(UsageError, match="Give one"):
        read("t,size,n,sd\n1,5,1,1\n", weight="n", error="sd")


def test_a_column_gives_the_latest_capacity_of_each_series(read):
    result = read(
        "day,disk,used,size\n3,a,7 GB,\n2,a,,2 TB\n1,a,5 GB,1 TB\n"
        "1,b,1 GB,500 GB\n2,b,2 GB,500 GB\n3,b,3 GB,400 GB\n1,c,1 GB,\n2,c,2 GB,\n3,c,3 GB,\n",
        capacity="Size",
    )
    assert (result.table.value, result.table.by) == ("used", ("disk",))
    assert_array_equal(result.table.capacities, [[2, 2000], [3, 400], [NAN, NAN]])
    assert len(result.values) == 8
    assert "No capacity is given for 'c'." in result.notes


def test_the_latest_capacity_may_come_in_any_block(read, small_blocks):
    days = np.random.default_rng(0).permutation(2000)
    rows = "".join(f"{day},{disk},1,{day + 5000 * disk}\n" for day in days for disk in (0, 1))
    table = read("day,disk,used,size\n" + rows, by="disk", capacity="size", until=1500).table
    assert table.capacities.tolist() == [[1500, 1500], [1500, 6500]]


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        ("disk,host,size\n/,b,3 TB\n/,a,900 GB\n/,z,1 GB\n", [900, NAN, 3000]),
        ("name,size\na//var,2\nb//,3\n", [NAN, 2, 3]),
        ("server,mount,size\na,/var,2\nb,/,3\n", [NAN, 2, 3]),
        ("Host,rack,capacity\na,7,1TB\nb,8,2TB\n", [1000, 1000, 2000]),
        ("host,size\na,512G\nb,1T\n", [512, 512, 1024]),
        ("disk,size\n/var,5\n/,6\n", [6, 5, 6]),
    ],
)
def test_a_file_gives_capacities_by_name(read, saved, listing, expected):
    table = read(DISKS, capacity=str(saved(listing, "sizes.csv"))).table
    assert_array_equal(table.capacities[:, 1], expected)


def test_a_filter_applies_to_the_capacities_too(read, saved):
    sizes = saved("host,disk,size\na,/,1\na,/var,2\nb,/,3\n", "sizes.csv")
    table = read(DISKS, where={"host": "a", "disk": "/var"}, capacity=sizes).table
    assert table.capacities.tolist() == [[0, 2]]


@pytest.mark.parametrize(
    "capacity",
    [
        pd.Series([10, 20], index=[1, 0]),
        pd.Series([10, 20], index=[1.0, 0.0]),
        pd.Series([10, 20], index=pd.Index([1, 0], name="disk"), name="disk"),
        pd.Series([20, 10]),
        pd.DataFrame({"size": [10, 20]}, index=[1, 0]),
        pd.DataFrame({"id": [1, 0], "size": [10, 20]}),
        {0: 20, "1": "10"},
    ],
)
def test_capacities_in_python_go_by_name_and_not_by_place(read, capacity):
    frame = pd.DataFrame({"t": [1, 1, 2, 2], "disk": [1, 0, 1, 0], "used": [1, 2, 3, 4]})
    table = read(frame, by="disk", capacity=capacity).table
    assert dict(zip(table.series, table.capacities[:, 1], strict=True)) == {"0": 20, "1": 10}


def test_a_mapping_may_have_tuples_and_units(read):
    table = read(DISKS, capacity={("a", "/var"): "1TiB", "b//": "5GB"}).table
    assert_allclose(table.capacities[:, 1], [NAN, 1099.511627776, 5])


@pytest.mark.parametrize("heading", ["used_gb", "Used (GB)", "used GB"])
def test_a_heading_may_give_the_byte_unit(read, heading):
    text = f"day,{heading},size_tb\n1,5,2\n2,6,2\n"
    assert read(text, capacity="size_tb").table.capacities.tolist() == [[2, 2000]]
    assert read(text, value=2, capacity="4TB").table.capacities.tolist() == [[0, 4000]]


def test_a_heading_alone_does_not_make_bytes_of_plain_values(read):
    table = read("day,used,size_gb\n1,5,9\n2,6,9\n", capacity="size_gb").table
    assert table.capacities.tolist() == [[2, 9]]


def test_a_bare_g_beside_plain_values_is_refused(read):
    with pytest.raises(DataError, match="plain numbers, but 'size' is in G"):
        read("day,used,size\n1,5,9G\n2,6,9G\n", capacity="size")


def test_columns_that_are_series_share_a_unit(read):
    result = read("day,a,b\n1,1 TiB,5 GiB\n2,2 TiB,6 GiB\n", capacity="4TiB")
    assert (result.table.unit, result.values) == ("GiB", [1024, 5, 2048, 6])
    assert result.table.capacities[:, 1].tolist() == [4096, 4096]
    assert read("day,a,b\n1,1k,950\n2,2k,960\n").values == [1000, 950, 2000, 960]


def test_a_number_is_every_capacity_and_no_column(read):
    assert read(DISKS, capacity="4TB").table.capacities.tolist() == [[0, 4000]] * 3
    assert read(DISKS, capacity=2).table.capacities.tolist() == [[0, 2]] * 3
    assert read(DISKS).table.capacities is None


@pytest.mark.parametrize(
    ("capacity", "message"),
    [
        ("usd", "a column, a file or a number.*Did you mean 'used'"),
        ({"x": 1}, "No series has a capacity.*'x'.*'a//'"),
        ({"a//": "big", "b//": "5"}, "gives 'big' for 'a//'"),
        ({"a//": "5 kg"}, "values are in GB, but 'capacity' is in kg"),
        (pd.Series([1, 2], ["a//", "a//"]), "several capacities for 'a//'"),
        (pd.DataFrame({"host": ["a"], "x": [1], "y": [2]}), "one column of numbers"),
        (np.array([1, 2, 3]), "go by name"),
    ],
)
def test_capacities_that_cannot_be_used_are_refused(read, capacity, message):
    with pytest.raises((DataError, UsageError), match=message):
        read(DISKS, capacity=capacity)


@pytest.mark.parametrize(
    ("given", "unit", "expected"),
    [
        ("4TB", "", 4e12),
        ("4 tb", "GB", 4000),
        ("500GiB", "", 500 * 2**30),
        ("500GiB", "B", 500 * 2**30),
        ("2T", "GiB", 2048),
        ("2T", "GB", 2000),
        ("2T", "G", 2048),
        ("1TiB", "G", 1024),
        ("1.5M", "", 1.5e6),
        ("1.5M", "k", 1500),
        ("3B", "", 3e9),
        ("$2bn", "$M", 2000),
        ("2k", "kg", 2000),
        ("90%", "%", 90),
        (-1e3, "GB", -1000),
        (np.float32(2), "", 2),
    ],
)
def test_a_quantity_is_converted_to_the_unit_of_the_values(given, unit, expected):
    assert read_quantity("--above", given, unit) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("given", "unit"),
    [("4TB", "$"), ("4TB", "kg"), ("5G", ""), ("€5", "$"), ("full", ""), (NAN, ""), ("1e999", "")],
)
def test_a_quantity_that_does_not_convert_is_refused(given, unit):
    with pytest.raises(UsageError, match="--above"):
        read_quantity("--above", given, unit)


@pytest.mark.parametrize(
    ("options", "parts"),
    [
        ({"by": ["a", "b"], "value": "x"}, [("/é/", "u"), ("", "v/w")]),
        ({"by": "b", "value": "x"}, [("u",), ("v/w",)]),
        ({"by": "none", "value": ["x", "y/z"]}, [("x",), ("y/z",)]),
        (
            {"by": ["a", "b"], "value": ["x", "y/z"]},
            [("/é/", "u", "x"), ("/é/", "u", "y/z"), ("", "v/w", "x"), ("", "v/w", "y/z")],
        ),
    ],
)
def test_joints_cut_a_name_into_its_parts_whatever_slashes_they_hold(read, options, parts):
    table = read("t,a,b,x,y/z\n1,/é/,u,1,2\n1,,v/w,3,4\n", time="t", **options).table
    ends = [[-1, *row, None] for row in table.joints.tolist()]
    assert parts == [
        tuple(name[end[at] + 1 : end[at + 1]] for at in range(len(table.by)))
        for name, end in zip(table.series, ends, strict=True)
    ]


def test_a_table_with_no_rows_left_has_no_joints(read):
    table = read(DISKS, by=["host", "disk"], since=9).table
    assert table.joints.shape == (0, 1)


def test_one_series_has_no_joints(read):
    assert read("t,y\n1,2\n2,3\n").table.joints.shape == (1, 0)
