"""Columns: their kinds, their values, and their roles."""

from datetime import UTC, datetime

import numpy as np
import pytest

from streamlearn import DataError, UsageError
from streamlearn.inputs import byte_stream
from support.csv_files import open_path, read


def column(folder, cells, **arguments):
    return read(folder, "a\ty\n" + "".join(f"{cell}\t1\n" for cell in cells), **arguments)


def test_a_block_is_ready_for_the_learner(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("a,t,b,y\n1,u,2.5,3\n4,v,,6\n7,u,8,9\n")
    stream = open_path(path)
    (block,) = stream.blocks
    assert (stream.target, stream.header, stream.notes) == ("y", "a,t,b,y", ("separator ','",))
    assert (list(block.names), block.origin) == (["a", "b"], str(path))
    assert block.numbers.dtype == np.float64
    assert block.numbers.flags.c_contiguous
    np.testing.assert_array_equal(block.numbers, [[1, 2.5], [4, np.nan], [7, 8]])
    assert block.categories["t"].distinct().codes.tolist() == [0, 1, 0]
    assert stream.progress() == 1


def test_missing_numbers_are_no_fault(tmp_path):
    gaps = ["", " ", "NA", "n/a", "null", "None", "none", "?", "-", ".", "nan", "-Inf", "1e999"]
    table = column(tmp_path, [*gaps, "2"])
    assert (table.column("a"), table.faults) == ([None] * len(gaps) + [2], [])


def test_none_and_a_dash_are_levels_of_a_text_column(tmp_path):
    table = column(tmp_path, ["none", " big ", "NA", "-", "big"])
    assert table.column("a") == ["none", "big", None, "-", "big"]


@pytest.mark.parametrize("row", [0, 1, 1500])
def test_stray_text_is_missing_and_reported(tmp_path, monkeypatch, row):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 4000)
    cells = ["oops" if i == row else i for i in range(2500)]
    table = column(tmp_path, cells)
    assert table.column("a") == [None if cell == "oops" else cell for cell in cells]
    assert table.faults == [(row + 2, False, "'oops' in column 'a' is not a number")]


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [("7", "1.5", 1.5), ("7", "1,5", 1.5), ("", "1.5", 1.5), ("NA", "word", "word")],
)
@pytest.mark.parametrize("chunk_bytes", [2000, 1 << 20])
def test_late_values(tmp_path, monkeypatch, early, late, expected, chunk_bytes):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", chunk_bytes)
    table = column(tmp_path, [early] * 1200 + [late])
    assert (table.column("a")[-1], table.faults) == (expected, [])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["TRUE", "false", "True", ""], [1, 0, 1, None]),
        (["1,234.5", "12,34,567", "1'000"], [1234.5, 1234567, 1000]),
        (["1.234,5", "1.000", "2\u00a0000,25", "-,5"], [1234.5, 1000, 2000.25, -0.5]),
        (["(1.5)", "2.5-", "−3", "１２", "+4e2"], [-1.5, -2.5, -3, 12, 400]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4]),
        (["12.5 kg", "3kg"], [12.5, 3]),
        (["50%", "2.5 %"], [0.5, 0.025]),
        (["3A", "3B", "4C"], ["3A", "3B", "4C"]),
        (["2", "4", "5more"] * 10, ["2", "4", "5more"] * 10),
        (["10:30", "11:00"], ["10:30", "11:00"]),
        (["10:30:00", "1:02:03.5 PM"], [37800, 46923.5]),
    ],
)
def test_spellings(tmp_path, cells, expected):
    table = column(tmp_path, cells)
    assert (table.column("a"), table.faults) == (expected, [])


def test_a_number_in_another_notation_is_stray(tmp_path):
    table = column(tmp_path, ["1,5", "2,25", "3,5", "4.5", "10²"])
    assert table.column("a") == [1.5, 2.25, 3.5, None, None]
    assert table.faults[0][2] == "'4.5' in column 'a' is not a number with a decimal comma"


def test_an_ambiguous_mark_is_settled_by_another_column_or_the_option(tmp_path):
    assert read(tmp_path, "a;y\n1.234;0,5\n").rows == [{"a": 1234}]
    assert read(tmp_path, "a;y\n1.234;0.5\n").rows == [{"a": 1.234}]
    assert read(tmp_path, "a;y\n1.234;5\n", decimal="comma").rows == [{"a": 1234}]
    with pytest.raises(DataError, match=r"'1\.234' in column 'a'.*decimal=comma"):
        read(tmp_path, "a;y\n1.234;5\n")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 14:30",
        "2024-01-31T14:30:00.000Z",
        "2024-01-31T09:00:00-05:30",
        "2024/1/31 14:30:00 UTC",
        "31.01.2024 14:30",
        "1/31/24 2:30 PM",
        "31 Jan 2024 14:30",
        "January 31, 2024 14:30",
    ],
)
def test_dates_are_seconds(tmp_path, cell):
    expected = datetime(2024, 1, 31, 14, 30, tzinfo=UTC).timestamp()
    assert column(tmp_path, [cell, "NA"]).column("a") == [expected, None]


def test_an_impossible_date_is_stray(tmp_path):
    table = column(tmp_path, ["1970-01-02", "1970-02-30", "1970-01-03"])
    assert table.column("a") == [86400, None, 172800]
    assert table.faults == [(3, False, "'1970-02-30' in column 'a' is not a date or time")]


def test_an_ambiguous_date_needs_the_option(tmp_path):
    with pytest.raises(DataError, match=r"'01/02/1970' in column 'a'.*dates=dmy"):
        column(tmp_path, ["01/02/1970"])
    assert column(tmp_path, ["01/02/1970"], dates="mdy").column("a") == [86400]
    assert column(tmp_path, ["01/02/1970"], dates="dmy").column("a") == [31 * 86400]
    assert column(tmp_path, ["01/02/1970"], drop=["a"]).rows == [{}]


def test_a_categorical_column_keeps_its_text(tmp_path):
    table = column(tmp_path, ["00123", "1.0", "1"], categorical=["a"])
    assert table.column("a") == ["00123", "1.0", "1"]


def test_regression_targets(tmp_path):
    table = read(tmp_path, "a,y\n1,1.5\n2,\n3,NA\n4,nan\n5,-inf\n6,abc\n7,2\n8,1e999\n")
    assert table.targets == [1.5, None, None, 2]
    assert table.rejects == ["4,nan", "5,-inf", "6,abc", "8,1e999"]
    assert table.faults[1:3] == [
        (6, True, "'-inf' in column 'y' is not finite"),
        (7, True, "'abc' in column 'y' is not a number"),
    ]


def test_a_target_that_is_only_ever_nan_is_skipped(tmp_path):
    assert read(tmp_path, "a,y\n1,nan\n2,\n").rejects == ["1,nan"]


def test_a_text_target_is_refused_for_regression(tmp_path):
    with pytest.raises(DataError, match=r"'y' holds text, such as 'no'.*--loss logistic.*--target"):
        read(tmp_path, "a,y\n1,no\n2,yes\n")


def test_labels(tmp_path):
    table = read(tmp_path, "a,y\n1,1.0\n2, 1\n3,+1\n4,-1.00\n5,\n6,NA\n7, yes \n", task="binary")
    assert table.targets == ["1", "1", "1", "-1", None, None, "yes"]


def test_weights(tmp_path):
    table = read(tmp_path, "a,y,w\n1,1,0.5\n2,2,-1\n3,3,\n4,4,x\n5,5,0\n6,6,inf\n", weight="w")
    assert (table.rows, table.targets, table.weights) == ([{"a": 1}, {"a": 5}], [1, 5], [0.5, 0])
    assert [line for line, _, _ in table.faults] == [3, 4, 5, 7]


def test_the_default_target_is_the_last_column_in_use(tmp_path):
    table = read(tmp_path, "a,y,id\n1,2,3\n", drop=["id"])
    assert (table.rows, table.targets) == ([{"a": 1}], [2])


@pytest.mark.parametrize(
    "call", [{"target": "agee"}, {"weight": "agee"}, {"drop": ["agee"]}, {"categorical": ["agee"]}]
)
def test_unknown_columns(tmp_path, call):
    with pytest.raises(UsageError, match=r"Unknown column 'agee'\. Did you mean 'age'"):
        read(tmp_path, "age,y\n1,2\n", **call)


@pytest.mark.parametrize(
    "call", [{"target": "y", "drop": ["y"]}, {"target": "y", "weight": "y"}, {"drop": ["a", "y"]}]
)
def test_conflicting_roles(tmp_path, call):
    with pytest.raises(UsageError, match="target"):
        read(tmp_path, "a,y\n1,2\n", **call)


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize("content", ["1,u,5\n2,v,oops\n3,u,\n4,v,6\n", "1,u\n2,v\n3,u\n4,v\n"])
def test_rows_to_predict_read_alike_with_and_without_their_target(tmp_path, content, task):
    unused = ["column3", "w"]
    table = read(tmp_path, content, task=task, labelled=False, drop=unused, optional=unused)
    assert table.rows == [{"column1": a, "column2": t} for a, t in enumerate("uvuv", 1)]
    assert (table.targets, table.faults) == ([None] * 4, [])


def test_an_optional_weight_may_be_absent(tmp_path):
    table = read(tmp_path, "a,y\n1,2\n", weight="w", categorical=["t"], optional=["w", "t"])
    assert (table.rows, table.weights) == ([{"a": 1}], [])


def test_carried_cells_stay_as_written(tmp_path):
    table = read(
        tmp_path, "id,a,y\n" + '007,1.50,1\n"x,y",,2\n' * 600, carry=["id", "a"], drop=["id"]
    )
    assert table.carried == {"id": ["007", "x,y"] * 600, "a": ["1.50", ""] * 600}
    assert table.rows[-2:] == [{"a": 1.5}, {"a": None}]
    with pytest.raises(UsageError, match="Unknown column 'key'"):
        read(tmp_path, "a,y\n1,2\n", carry=["key"])
