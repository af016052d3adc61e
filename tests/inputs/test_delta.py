"""A Delta table's folder stands for the rows of its latest version."""

import sys

import polars as pl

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
    write(table, 10, "append")
    cli_json("run", table.parent, "--resume", model, "--save", model)
    assert cli_json("inspect", model)["rows"] == 20
    kept = pl.read_csv(cli("predict", model, table, "--keep", "x,shop").stdout.encode())
    expected = pl.scan_delta(table).select("x", "shop").collect()
    assert sorted(kept.select("x", "shop").rows()) == sorted(expected.rows())

    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "streamlearn[delta]" in cli("run", table).stderr


def test_a_damaged_log_is_refused(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log" / f"{0:020}.json").write_text("{")
    assert "Delta table that cannot be read" in cli("run", tmp_path).stderr
