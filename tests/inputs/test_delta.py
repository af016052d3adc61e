"""A Delta table's folder stands for the rows of its latest version."""

import json
import struct
import sys
import zlib

import polars as pl
import pytest

from support import cli, cli_json


def write(folder, first, mode):
    frame = pl.DataFrame({"x": range(first, first + 10), "shop": ["a b", "c%d"] * 5})
    frame = frame.with_columns(y=pl.col("x") * 1.5)
    frame.write_delta(folder, mode=mode, delta_write_options={"partition_by": ["shop"]})


def test_only_current_rows_are_learnt_and_each_once(tmp_path, monkeypatch):
    table, model = tmp_path / "lake" / "table", tmp_path / "m.sl"
    write(table, 100, "overwrite")
    write(table, 0, "overwrite")
    assert cli_json("run", table, "--save", model)["rows"] == 10
    assert "rows that were replaced" in cli("run", table / "**" / "*.parquet").stderr
    write(table, 10, "append")
    cli_json("run", table.parent, "--resume", model, "--save", model)
    assert cli_json("inspect", model)["rows"] == 20
    kept = pl.read_csv(cli("predict", model, table, "--keep", "x,shop").stdout.encode())
    expected = pl.scan_delta(table).select("x", "shop").collect()
    assert sorted(kept.select("x", "shop").rows()) == sorted(expected.rows())

    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "streamlearn[delta]" in cli("run", table).stderr


def with_deletion_vector(folder, actions):
    """Delete the first row as the protocol says, since `deltalake` writes no such tables."""
    # A magic number, then a 64-bit Roaring bitmap that holds only 0.
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, 0)
    path = folder / "vector.bin"
    path.write_bytes(struct.pack(">BI34sI", 1, len(bitmap), bitmap, zlib.crc32(bitmap)))
    vector = {"storageType": "p", "pathOrInlineDv": path.as_uri(), "offset": 1}
    actions["add"]["deletionVector"] = vector | {"sizeInBytes": len(bitmap), "cardinality": 1}
    features = dict.fromkeys(["readerFeatures", "writerFeatures"], ("deletionVectors",))
    actions["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7, **features}


def with_column_mapping(folder, actions):
    actions["protocol"] = {"minReaderVersion": 2, "minWriterVersion": 5}
    schema = json.loads(actions["metaData"]["schemaString"])
    for number, field in enumerate(schema["fields"], 1):
        field["metadata"]["delta.columnMapping.id"] = number
        field["metadata"]["delta.columnMapping.physicalName"] = field["name"]
        field["name"] += "_renamed"
    actions["metaData"]["schemaString"] = json.dumps(schema)
    actions["metaData"]["configuration"] = {"delta.columnMapping.mode": "name"}


@pytest.mark.parametrize("change", [with_deletion_vector, with_column_mapping])
def test_a_table_whose_files_are_not_its_rows_is_refused(tmp_path, change):
    pl.DataFrame({"x": range(10), "y": range(10)}).write_delta(tmp_path)
    (path,) = tmp_path.glob("_delta_log/*.json")
    lines = path.read_text().splitlines()
    actions = {kind: action for line in lines for kind, action in json.loads(line).items()}
    change(tmp_path, actions)
    log = "\n".join(json.dumps({kind: actions[kind]}) for kind in ("protocol", "metaData", "add"))
    path.write_text(log)
    result = cli("run", tmp_path)
    assert result.exit_code == 1
    assert "deletion vectors or column mapping" in result.stderr


def test_a_damaged_log_is_refused(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log" / f"{0:020}.json").write_text("{")
    assert "Delta table that cannot be read" in cli("run", tmp_path).stderr
