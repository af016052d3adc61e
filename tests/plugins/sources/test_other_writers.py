"""Files as pandas, Weka, XGBoost and data publishers write them."""

import datetime as dt
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamlearn import DataError, DataWarning, SMDRegressor
from streamlearn.schema import Numbers, Schema
from support import cli, cli_json
from support.csv_files import read
from support.formats import read_as, read_path

ROWS = [[(7 * row + 3) * (column + 2) ** 3 % 101 + 0.5 for column in range(9)] for row in range(12)]


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "names",
    [
        range(1960, 1969),
        [2020, 2010, 1995],
        [2019, 2020],
        range(400, 410, 2),
        [400.1, 402.3, 404.2, 406.8, 408, 411, 412.5, 415, 417],
        ["1/22/20", "1/23/20", "1/24/20"],
        ["2020-01", "2020-02"],
    ],
    ids=str,
)
@pytest.mark.parametrize("corner", [None, "", "Country"])
@pytest.mark.parametrize("above", ["", '"Source","WDI",\n\n"Updated","2018-01-25",\n\n'])
def test_numbers_and_dates_as_names(tmp_path, names, corner, above):
    names = list(map(str, names))
    rows = [names, *(row[: len(names)] for row in ROWS)]
    if corner is not None:
        rows = [[f"place {at}x" if at else corner, *row] for at, row in enumerate(rows)]
    table = read(tmp_path, above + lines(rows), target=names[-1])
    assert table.targets == [row[len(names) - 1] for row in ROWS]


def test_a_first_row_of_data_is_no_header(tmp_path):
    rising = [[row + column**2 for column in range(12)] for row in range(9)]
    years = [[1990 + row, 1995 + row] for row in range(9)]
    for rows in rising, years:
        assert len(read(tmp_path, lines(rows)).rows) == 9
    text = lines([range(1960, 1969), *ROWS])
    assert len(read(tmp_path, "a,b,c,d,e,f,g,h,y\n" + text).rows) == 13
    schema = Schema(kinds={"column1": Numbers(), "column2": Numbers()})
    assert len(read(tmp_path, text, schema=schema).rows) == 13


@pytest.mark.parametrize("mark", ["# ", "#", "% ", "; ", "! ", "* ", "// ", "-- ", ""])
@pytest.mark.parametrize("header", ["", "a b y\n", "{}a b y\n", "a b y\n-- -- --\n"])
def test_a_sentence_that_fits_is_no_header(tmp_path, mark, header):
    prose = [
        "Three words here",
        "Two words",
        "and then a longer line of prose",
        "Version 2 of it ok",
    ]
    text = "".join(f"{mark}{line}\n" for line in prose) + header.format(mark)
    table = read(tmp_path, text + lines((row[:3] for row in ROWS), "  "))
    assert table.targets[-12:] == [row[2] for row in ROWS]
    assert [name.lstrip("#") for name in table.rows[-1]] == (
        ["a", "b"] if header else ["column1", "column2"]
    )


@pytest.mark.parametrize(
    ("above", "separator", "name"),
    [
        ("Oxford\nLocation: Lat 51.761, 63 metres up\nyear a y\n  mm mm\n", " ", "year"),
        ("year a y\n# the first years are estimates\n", " ", "year"),
        ("# These are measurements.\n", " ", "column1"),
        ("# Source: Smith, Jones, Brown\n# 2024\n", ",", "column1"),
        ("# year, a, y\n", ",", "year"),
        ("/* Made by\nSmith, Jones, Brown\n*/\nyear,a,y\n", ",", "year"),
    ],
)
def test_the_header_among_other_lines(tmp_path, above, separator, name):
    table = read(tmp_path, above + lines((row[:3] for row in ROWS), separator))
    assert table.column(name) == [row[0] for row in ROWS]


@pytest.mark.parametrize("between", ["\n Annual: Jan-Dec\n", "\nTable 2,,\n,,\n", "Annual\n"])
@pytest.mark.parametrize("rows", [12, 1200])
def test_a_titled_table_with_the_same_header_is_another(tmp_path, between, rows):
    table = "a,b,y\n" + lines(row[:3] for row in ROWS) * (rows // 12)
    text = "Monthly\n" + table + between + "a,b,y\n1,2,3\n4,5,6\n"
    with pytest.warns(DataWarning, match=f"skip={rows + 2}"):
        assert len(read(tmp_path, text).rows) == rows
    assert read(tmp_path, text, skip=rows + 2).targets == [3, 6]
    assert len(read(tmp_path, ("Monthly\n" + table + "\n") * 2).rows) == 2 * rows


@pytest.mark.parametrize("text", ["“good”", "‘it’s’ – …", "€5 or"])
def test_windows_1252_is_read_whatever_its_letters(tmp_path, text):
    with pytest.warns(DataWarning, match="cp1252"):
        table = read(tmp_path, ("t,y\n" + f"{text} x,1\n" * 200).encode("cp1252"))
    assert table.column("t")[0] == f"{text} x"


@pytest.mark.parametrize(
    ("start", "between", "end"),
    [
        ('{"bbox":[[1]],"features":[', ",\n", '],"n":3}'),
        ('{\n"type": "x",\n"features": [\n', ",\n", "\n]\n}\n"),
        ('{"features":[', "\n,", "]}"),
        ('{"features":[', ",", "]}"),
    ],
)
def test_rows_inside_one_object_are_refused_in_any_layout(tmp_path, start, between, end):
    rows = [json.dumps({"v": [{"a": n}], "y": n}) for n in range(3)]
    with pytest.raises(DataError, match="under 'features'"):
        read_as(tmp_path / "a.json", start + between.join(rows) + end)
    assert read_as(tmp_path / "a.json", "\n".join(rows)).targets == [0, 1, 2]


def test_pandas_types_in_parquet(tmp_path):
    zone = dt.timezone(-dt.timedelta(hours=3, minutes=30))
    frame = pd.DataFrame(
        {
            **{f: pd.period_range("2024-01-01", periods=3, freq=f) for f in ("Y", "Q", "M", "D")},
            "bin": pd.interval_range(0, 3),
            "at": pd.date_range("2024-01-01", periods=3, tz=zone),
            "y": [1.5, 2, 3],
        }
    )
    table = pa.Table.from_pandas(frame).add_column(0, "j", pa.array(["{}"] * 3, pa.json_()))
    pq.write_table(table, tmp_path / "a.parquet")
    found = read_path(tmp_path / "a.parquet", carry=["at"])
    for name in "YQMD":
        assert found.column(name) == [period.start_time.timestamp() for period in frame[name]]
    assert found.column("bin") == list(map(str, frame["bin"]))
    assert list(map(pd.Timestamp, found.carried["at"])) == list(frame["at"])
    found = read_path(tmp_path / "a.parquet", drop=["M"])
    assert (found.column("at"), found.column("j")[0]) == (
        [t.timestamp() for t in frame["at"]],
        "{}",
    )
    assert "at.hour=00" not in cli_json("run", tmp_path / "a.parquet")["weights"]


def test_a_large_arrow_integer_is_rounded():
    X = pa.table({"id": [2**53 + 1, 2**60], "u": pa.array([2**63 + 1, 1], pa.uint64())})
    X = X.append_column("flag", pa.array([True, None]))
    assert len(SMDRegressor().fit(X, [1, 2]).predict_many(X)) == 2


ARFF = "@relation r\n@attribute a {}\n@attribute y numeric\n@data\n"


@pytest.mark.parametrize(
    ("kind", "row", "value"),
    [
        ("{'a,b'\t'c'}", "'a,b'\t1", "a,b"),
        ("string", "New York, 1", "New York"),
        ("string", r"'caf\u00e9 \ud83d\ude00 \351 \u0027 \\u0041',1", "café 😀 é ' \\u0041"),
        ("{None,Some}", "None,1", "None"),
        ("{None,Some}", "?,1", None),
        ("{Any,Some}", "NA,1", None),
        ('date "yyyyDDD"', "1970032,1", 31 * 86400),
        ('date "yyyy-MM-dd HH:mm zzz"', "'1970-01-01 00:00 PST',1", 8 * 3600),
        ('date "EEE MMM dd HH:mm:ss z yyyy"', "'Thu Jan 01 02:00:00 GMT+01:00 1970',1", 3600),
    ],
)
def test_arff_as_weka_reads_it(tmp_path, kind, row, value):
    table = read_as(tmp_path / "a.arff", ARFF.format(kind) + row + "\n")
    assert (table.rows, table.faults) == ([{"a": value}], [])


def test_a_declared_none_is_learnt_as_a_level_and_as_a_label(tmp_path):
    (path := tmp_path / "a.arff").write_text(ARFF.format("{None,Some}") + "None,1\nSome,2\n" * 50)
    assert "a=None" in cli_json("run", path)["weights"]
    assert cli_json("run", path, "--target=a")["rows"] == 100


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (0.5, 2.5), (2, 7)])
def test_libsvm_weights_follow_the_labels(tmp_path, labels):
    text = "".join(f"{labels[n % 2]}:{n % 3 + 0.5} 3:{n % 2} 5:2\n" for n in range(40))
    table = read_as(tmp_path / "a.txt", text)
    assert (table.targets[:2], table.weights[:2]) == (list(labels), [0.5, 1.5])
    assert set(table.rows[1]) == {3, 5}
    cli_json("run", tmp_path / "a.txt", "--save", tmp_path / "m.sl")
    (tmp_path / "b.svm").write_text("3:0 5:2\n3:1 5:2\n")
    with_heads, without = (
        cli("predict", tmp_path / "m.sl", tmp_path / name).stdout.split()[:3]
        for name in ("a.txt", "b.svm")
    )
    assert with_heads == without


def test_libsvm_weights_can_be_named(tmp_path):
    text = "1:2 3:1\n0:x 3:1\n1 3:1\n"
    table = read_as(tmp_path / "a.svm", text, "libsvm:weights=true", task="binary")
    assert (table.targets, table.weights, table.rejects) == (["1", "1"], [2, 1], ["0:x 3:1"])
    assert read_as(tmp_path / "a.svm", "1:2 3:1\n", "libsvm:weights=false").rows == [{1: 2, 3: 1}]
