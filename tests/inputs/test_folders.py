"""A folder as an input, partitioned as Spark and pyarrow write it."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamlearn import DataError
from streamlearn.adapters import as_pairs

pytestmark = pytest.mark.usefixtures("in_tmp_path")

COLUMNS = {"shop": ["north/1", "south", None], "year": [2023, 2024, 2024], "x": [1, 2, 3]}


@pytest.mark.parametrize("name", ["lake", "lake/", "lake/**/*.parquet", "lake/*", "lake/**"])
def test_partitions_are_columns_and_unfinished_parts_are_passed_over(tmp_path, name):
    table = pa.table({**COLUMNS, "y": [4.0, 5.0, 6.0]})
    for folder in ("lake", "lake/_temporary/0", "lake/.staging"):
        pq.write_to_dataset(table, folder, partition_cols=["shop", "year"])
    (tmp_path / "lake/_SUCCESS").touch()
    (tmp_path / "lake/.part.crc").write_bytes(b"crc\0")
    found = sorted(({**x, "y": y} for x, y in as_pairs(name)), key=lambda row: row["y"])
    assert found == table.to_pylist()


@pytest.mark.parametrize(("name", "text"), [("a.csv", "x\n1\n"), ("a.jsonl", '{"x": 1}\n')])
def test_a_partition_of_any_table_may_be_the_target(tmp_path, name, text):
    (tmp_path / "lake/y=7").mkdir(parents=True)
    (tmp_path / "lake/y=7" / name).write_text(text)
    assert list(as_pairs("lake", target="y")) == [({"x": 1}, 7)]


def test_an_empty_folder(tmp_path):
    (tmp_path / "lake").mkdir()
    with pytest.raises(DataError, match="lake: the folder holds no file"):
        list(as_pairs("lake"))
