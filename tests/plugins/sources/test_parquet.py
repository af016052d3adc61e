"""Parquet, as pyarrow, pandas and polars write it."""

import datetime as dt
import gzip
import random
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamlearn import DataError, DataWarning, StreamlearnError, UsageError
from streamlearn_plugins.sources.parquet import footer, stream
from support import cli
from support.formats import read_as, read_path

MOMENT = dt.datetime(2024, 1, 31, 14, 30, 5, 250_000, dt.UTC)
TYPES = [
    (pa.int8(), -3, {"c": -3}),
    (pa.uint64(), 2**63, {"c": 2.0**63}),
    (pa.float16(), 0.5, {"c": 0.5}),
    (pa.float32(), 0.25, {"c": 0.25}),
    (pa.float64(), float("nan"), {"c": None}),
    (pa.bool_(), True, {"c": 1}),
    (pa.decimal128(20, 4), Decimal("1234.5678"), {"c": 1234.5678}),
    (pa.date32(), dt.date(1969, 12, 31), {"c": -86_400}),
    (pa.timestamp("ms"), MOMENT.replace(tzinfo=None), {"c": MOMENT.timestamp()}),
    (pa.timestamp("ns", "Asia/Tokyo"), MOMENT, {"c": MOMENT.timestamp()}),
    (pa.time64("us"), dt.time(1, 2, 3), {"c": 3723}),
    (pa.duration("ms"), dt.timedelta(seconds=-1.5), {"c": -1.5}),
    (pa.large_string(), " red ", {"c": "red"}),
    (pa.string(), "2024-01-31T14:30:05.25Z", {"c": MOMENT.timestamp()}),
    (pa.binary(), b"\xff\x01", {"c": "ff01"}),
    (pa.dictionary(pa.int8(), pa.string()), "007", {"c": "007"}),
    (pa.null(), None, {"c": None}),
    (pa.struct({"a": pa.struct({"b": pa.int8()})}), {"a": {"b": 4}}, {"c.a.b": 4}),
    (pa.list_(pa.float64()), [1.5, None], {"c.0": 1.5, "c.1": None}),
    (pa.list_(pa.string()), ["u", "v"], {"c=u": 1, "c=v": 1}),
    (pa.list_(pa.struct({"d": pa.date32()})), [{"d": dt.date(1970, 1, 2)}], {"c.0.d": 86_400}),
    (pa.map_(pa.string(), pa.int8()), [("k", 2)], {"c.k": 2}),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.parquet"


@pytest.mark.parametrize(("kind", "value", "expected"), TYPES, ids=[str(t[0]) for t in TYPES])
def test_types(path, kind, value, expected):
    pq.write_table(pa.table({"c": pa.array([value, None], kind), "y": [1, float("inf")]}), path)
    table = read_path(path, target="y")
    assert (table.rows, table.faults) == (
        [expected],
        [(2, True, "'inf' in column 'y' is not finite")],
    )
    assert table.rejects == [",inf"]
    assert not any(read_path(path, labelled=False, drop=["y"]).rows[1].values())
    assert read_path(path, drop=["c"]).rows == [{}]


def test_fixed_size_arrays(path):
    pl.DataFrame({"v": pl.Series([[1, 2]], dtype=pl.Array(pl.Int8, 2)), "y": [3]}).write_parquet(
        path
    )
    assert read_path(path).rows == [{"v.0": 1, "v.1": 2}]


def test_an_index_of_pandas_is_never_the_default_target(path):
    frame = pd.DataFrame({"a": [1, 2, 3], "y": [4, 5, 6]}, index=[7, 2, 9])
    frame.to_parquet(path)
    table = read_path(path)
    assert (table.rows[0], table.targets) == ({"a": 1}, [4, 5, 6])
    frame.rename_axis("hour").to_parquet(path)
    table = read_path(path)
    assert (table.rows[0], table.targets) == ({"a": 1, "hour": 7}, [4, 5, 6])


def test_roles(path):
    columns = {"id": [10**18 + 1, 5], "zip": [123, 4], "w": [2, -1], "y": [True, False]}
    pq.write_table(pa.table(columns), path)
    table = read_path(
        path, task="binary", weight="w", categorical=["zip"], drop=["id"], carry=["id"]
    )
    assert (table.rows, table.targets, table.weights) == ([{"zip": "123"}], ["true"], [2])
    assert (table.carried, table.rejects) == (
        {"id": ["1000000000000000001", "5"]},
        ["5,4,-1,false"],
    )


@pytest.mark.parametrize("cells", [7, 50, 10_000])
def test_row_groups(path, monkeypatch, cells):
    monkeypatch.setattr(stream, "_CELLS_IN_A_READ", cells)
    monkeypatch.setattr(stream, "_BYTES_IN_A_TURN", cells)
    pq.write_table(pa.table({"a": range(170), "y": range(170)}), path, row_group_size=10)
    written = pq.read_metadata(path)
    groups = [written.row_group(n) for n in range(written.num_row_groups)]
    assert footer.row_groups(path, "") == [(g.num_rows, g.total_byte_size) for g in groups]
    assert read_path(path).targets == list(range(170))
    part = read_path(path, "parquet:start=2,stop=5")
    assert (part.targets, part.lines) == (list(range(20, 50)), list(range(21, 51)))
    with pytest.raises(UsageError, match="has 17 row groups"):
        read_path(path, "parquet:start=17")


def test_compressed_piped_or_oddly_named(path):
    pq.write_table(pa.table({"a": [1, 2], "y": [3, 4]}), path)
    content = path.read_bytes()
    assert read_as(path.with_name("x.parquet.gz"), gzip.compress(content)).targets == [3, 4]
    assert read_as(path.with_name("a[1]*"), content).targets == [3, 4]
    assert '"rows": 2' in cli("run", "-", "--json", input=content).stdout


def test_damaged_files_are_refused(path):
    pq.write_table(pa.table({"a": ["u", "v"] * 20, "y": range(40)}), path)
    content = path.read_bytes()
    for length in (4, 9, len(content) // 2, len(content) - 1):
        with pytest.raises(DataError, match=r"data\.parquet is truncated"):
            read_as(path, content[:length])
    with pytest.raises(DataError, match="is not a Parquet file"):
        read_as(path, "a,y\n1,2\n")
    rng, refused = random.Random(0), 0
    for _ in range(100):
        at = rng.randrange(len(content))
        try:
            read_as(path, content[:at] + rng.randbytes(1) + content[at + 1 :])
        except StreamlearnError:
            refused += 1
    assert refused > 10


def test_a_dropped_column_is_never_decoded(tmp_path):
    table = pa.table({"odd": pa.array([b"abcde"] * 2, pa.binary(5)), "x": [1, 2], "y": [3, 4]})
    encoding = {"use_dictionary": False, "column_encoding": {"odd": "BYTE_STREAM_SPLIT"}}
    pq.write_table(table, path := tmp_path / "a.parquet", **encoding)
    with pytest.raises(DataError, match=r"polars library cannot read.*--drop 'odd'"):
        read_path(path)
    assert read_path(path, drop=["odd"]).rows == [{"x": 1}, {"x": 2}]


def test_a_time_that_nanoseconds_cannot_hold_is_missing(tmp_path):
    times = pa.array([10**6, 253402225200 * 10**6], pa.timestamp("us"))
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"t": times, "y": [1, 2]}), path := tmp_path / "a.parquet", **options)
    with pytest.warns(DataWarning, match="'t' has times outside"):
        assert read_path(path).column("t") == [1, None]
