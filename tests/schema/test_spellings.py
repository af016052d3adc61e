"""Numbers, codes and dates as logs and people spell them."""

import datetime as dt

import polars as pl
import pytest

from streamlearn import DataError
from streamlearn.schema import Dates, Numbers, Schema
from support.csv_files import read


def column(folder, cells, **request):
    table = read(folder, "c\ty\n" + "".join(f"{cell}\t1.5\n" for cell in cells), **request)
    return table.column("c")


@pytest.mark.parametrize(
    "cells",
    [
        [f"192.168.101.{n}" for n in range(100, 140)],
        [f"192.168.101.{n}" for n in range(97, 140)],
        [f"10.{n}.0.1" for n in range(40)],
        [f"{a}.{b}" for a in range(6) for b in range(9)] + ["1.2.1", "3.4.2"],
        [f"3.{b}.{c}" for b in range(8, 13) for c in range(8, 20)],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABCDK"],
    ],
    ids=range(6),
)
def test_addresses_versions_and_seats_are_categories(tmp_path, cells):
    assert column(tmp_path, cells) == cells


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.5K", "1.1M", "950", "2B"], [12_500, 1_100_000, 950, 2e9]),
        (["500k", "1.2m", "3bn"], [5e5, 1.2e6, 3e9]),
        (["$5M", "-$1.5B", "$900"], [5e6, -1.5e9, 900]),
        (["1,5 k€", "2,25 M€"], [1500, 2.25e6]),
        (["950", "1.2K"], [950, 1200]),
        (["7"] * 1500 + ["1.2K"], [7] * 1500 + [1200]),
        (["1.5M"] * 1500 + ["900K"], [1.5] * 1500 + [0.9]),
        (["300 K", "295", "280 K"], [300, 295, 280]),
        (["5m", "7m", "8"], [5, 7, 8]),
        (["1.234.567.890", "2.100.200.100", "12.500.000"], [1234567890, 2100200100, 12500000]),
    ],
    ids=range(10),
)
def test_magnitudes_multiply_and_units_do_not(tmp_path, cells, values):
    assert column(tmp_path, cells) == values


def test_a_later_file_keeps_the_scale_that_was_learnt(tmp_path):
    mixed, thousands, plain = Schema(), Schema(), Schema()
    column(tmp_path, ["1K", "2M"], schema=mixed)
    assert column(tmp_path, ["3K", "4K"], schema=mixed) == [3000, 4000]
    column(tmp_path, ["1K", "2K"], schema=thousands)
    assert column(tmp_path, ["3K", "4M"], schema=thousands) == [3, 4000]
    column(tmp_path, ["1", "2"], schema=plain)
    with pytest.raises(DataError, match="numbers in 'm'"):
        column(tmp_path, ["3 m", "4 m"], schema=plain)


def test_a_kind_from_an_earlier_release_has_no_magnitudes(tmp_path):
    schema = Schema(kinds={"c": Numbers("point", "K", magnitudes="")})
    cells = [f"{n}K" for n in range(20)] + ["1.2M"]
    assert column(tmp_path, cells, schema=schema, numeric=["c"]) == [*range(20), None]


DAYS = [
    "Friday, 26 October 2012",
    "Friday, October 26th, 2012",
    "Fri. 26th of Oct., 2012",
    "Oct. 26, 2012",
    "26. October 2012",
    "26OCT2012",
    "2012-Oct-26",
    "Oct-26-2012",
    "2012年10月26日",
    "Fri 26/10/2012",
]
INSTANTS = [
    "[26/Oct/2012:17:05:03 +0200]",
    "[26/Oct/2012:15:05:03",
    "[Fri Oct 26 15:05:03.000 2012]",
    "Fri, 26 Oct 2012 15:05:03 GMT",
    "Fri, 26 Oct 2012 11:05:03 EDT",
    "Fri Oct 26 15:05:03 +0000 2012",
    "Fri Oct 26 17:05:03 CEST 2012",
    "Fri Oct 26 2012 17:05:03 GMT+0200 (Central European Summer Time)",
    "October 26, 2012 at 3:05:03\u202fp.m.",
    "15:05:03 26/10/2012",
    "20121026T150503Z",
    "26OCT2012:15:05:03",
    "2012:10:26 15:05:03",
    "2012-10-26_15-05-03",
    "2012-10-26T17:05:03+02:00[Europe/Paris]",
    "2012-10-26 20:35:03 UTC+5:30",
]


@pytest.mark.parametrize("text", DAYS + INSTANTS)
def test_a_date_has_one_value_by_cell_and_by_column(tmp_path, text):
    clock = (15, 5, 3) if text in INSTANTS else (0, 0, 0)
    expected, kind = dt.datetime(2012, 10, 26, *clock, tzinfo=dt.UTC).timestamp(), Dates("dmy")
    seconds, zones = kind.read_column(pl.Series([text]))
    assert (kind.read(text), seconds[0], zones[0]) == (expected, expected, kind.zone(text))
    assert column(tmp_path, [text] * 3) == [expected] * 3


@pytest.mark.parametrize(
    "text", ["Monaco 2012-05-01", "Room 12 2012", "20121026", "Oct 26 15:05:03"]
)
def test_what_is_no_date(text):
    assert Dates("dmy").read(text) is None
