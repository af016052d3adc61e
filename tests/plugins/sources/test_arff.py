"""ARFF, dense and sparse."""

import datetime as dt

import pytest
from scipy.io import arff

from streamlearn import DataError
from streamlearn.adapters import as_pairs
from streamlearn.schema import Dates, Schema
from support.formats import read_as

HEADER = """% A comment, with commas, and it's odd
@RELATION 'the shops'

@attribute 'floor area' REAL
@attribute town {Ayr, 'St Ives', 7}
@attribute y numeric
@DATA
"""
BODY = "1.5,Ayr,3\n?,'St Ives',4\n2,7,5\n"
ROWS = [
    {"floor area": 1.5, "town": "Ayr"},
    {"floor area": None, "town": "St Ives"},
    {"floor area": 2, "town": "7"},
]
SAVED = {
    "plain": HEADER + BODY,
    "padded": HEADER + BODY.replace(",", " , "),
    "double quotes": HEADER + BODY.replace("'", '"'),
    "tabs": HEADER + BODY.replace(",", "\t"),
    "comments": HEADER + BODY.replace("\n", " % it's so\n\n%\n"),
    "a comma ends each row": HEADER + BODY.replace("\n", ",\n"),
    "levels on several lines": HEADER.replace("Ayr,", "Ayr,\n") + BODY,
    "keel": HEADER.replace("REAL", "real [0, 9]").replace("@DATA", "@outputs y\n@data") + BODY,
    "a sparse row": HEADER + BODY.replace("2,7,5", "{0 2, 1 7, 2 5}"),
    "windows": (HEADER + BODY).replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_reads_alike_under_any_name(tmp_path, form):
    table = read_as(tmp_path / "shops.dat", SAVED[form])
    assert (table.rows, table.targets, table.faults) == (ROWS, [3, 4, 5], [])


def test_agrees_with_scipy(tmp_path):
    table = read_as(path := tmp_path / "a.arff", HEADER + "1e-3,Ayr,3\n-2,7,4.5\n")
    expected, _ = arff.loadarff(path)
    assert table.column("floor area") == expected["floor area"].tolist()
    assert table.column("town") == [town.decode() for town in expected["town"]]
    assert table.targets == expected["y"].tolist()


def test_a_sparse_row_leaves_out_zeros_and_first_levels(tmp_path):
    header = HEADER.replace("@attribute y numeric", "@attribute w {0,1}\n@attribute y {no,yes}")
    (path := tmp_path / "a.arff").write_text(
        header + "{0 2,1 'St Ives',3 yes}\n{}\n{0 ?,2 1}, {3}\n"
    )
    assert list(as_pairs(path, task="binary")) == [
        ({"floor area": 2, "town=St Ives": 1}, "yes", {"w": 1}),
        ({}, "no", {"w": 1}),
        ({"floor area": None, "w": 1}, "no", {"w": 3}),
    ]


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [("", "2024-02-01T10:30:00+02:00"), ("\"dd/MM/yy 'at' HH.mm Z\"", "'01/02/24 at 10.30 +0200'")],
)
def test_dates_follow_their_pattern(tmp_path, pattern, cell):
    text = f"@relation r\n@attribute d date {pattern}\n@attribute y real\n@data\n{cell},1\n"
    table = read_as(tmp_path / "a.arff", text, schema=(schema := Schema()))
    assert table.column("d") == [dt.datetime(2024, 2, 1, 8, 30, tzinfo=dt.UTC).timestamp()]
    assert schema.kinds["d"] == Dates(offset=7200)


def test_bad_rows_are_skipped_by_line(tmp_path):
    table = read_as(tmp_path / "a.arff", HEADER + "1,Ayr\n1,'Ayr,2\n{9 1}\n" + BODY)
    assert table.rows == ROWS
    assert table.faults == [
        (8, True, "the row has 2 values where 3 are expected"),
        (9, True, "the row has a quote that is not closed"),
        (10, True, "the row has the index 9, but the last attribute is 2"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER, "a header but no rows"),
        (HEADER.replace("@DATA", ""), "no @data"),
        (HEADER.replace("REAL", "relational"), "line 4.*no other kind"),
        ("a,y\n1,2\n", "give --format"),
    ],
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(DataError, match=rf"a\.arff.*{cause}"):
        read_as(tmp_path / "a.arff", text)
