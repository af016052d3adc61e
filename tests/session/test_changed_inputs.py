"""`--resume` on inputs that overlap, are half written, or have had their targets filled in."""

import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from streamlearn import DataWarning, SMDRegressor
from streamlearn.adapters import learn_from
from streamlearn.inputs import bookmarks, byte_stream, resumption
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("in_tmp_path")
AGAIN = ["--resume", "m.sl", "--save", "m.sl"]


def table(rows, seed=0, kind="numbers"):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows)).round(3)
    if kind == "flags":
        a, b = (a > 0) + 1.0, (b > 0) + 1.0
    noise = random.integers(2, size=rows) if kind == "flags" else random.normal(size=rows)
    return pl.DataFrame({"a": a, "b": b, "y": (2 * a - b + noise).round(3)})


def saved(frame, name):
    if name.endswith(".parquet"):
        frame.write_parquet(name)
        return name
    text = frame.write_ndjson() if ".jsonl" in name else frame.write_csv()
    if name.endswith(".vw"):
        text = "".join(f"{'' if y is None else y} | a:{a} b:{b}\n" for a, b, y in frame.rows())
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return name


def blanked(frame, rows):
    return frame.with_columns(frame["y"].clone().scatter(rows, None))


def run(*arguments):
    return cli_json("run", *arguments, *AGAIN)


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [("csv.gz", "numbers"), ("jsonl", "flags"), ("parquet", "numbers"), ("vw", "flags")],
)
def test_a_window_under_a_new_name_gives_only_its_new_rows(suffix, kind):
    frame = table(1600, kind=kind)
    run(saved(frame[:1000], f"a.{suffix}"))
    run(saved(frame[700:1300], f"b.{suffix}"))
    found = run(saved(frame[950:], f"c.{suffix}"))
    assert found["weights"] == cli_json("run", saved(frame, f"all.{suffix}"))["weights"]
    assert run(f"all.{suffix}")["rows"] == run(f"?.{suffix}")["rows"] == 1600
    assert run(saved(frame, f"a.{suffix}"))["rows"] == 1600


@pytest.mark.parametrize("overlap", [2, 5, 17, 1000])
def test_a_pipe_may_repeat_any_of_the_last_rows(overlap):
    frame = table(1400)
    run(saved(frame[:1000], "a.csv"))
    assert cli("run", "-", *AGAIN, input=frame[1000 - overlap :].write_csv()).exit_code == 0
    assert cli_json("inspect", "m.sl")["rows"] == 1400


def test_one_repeated_row_is_known_by_its_date():
    frame = table(200).with_columns(t=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(200)))
    run(saved(frame[:100], "a.csv"), "--target=y")
    assert run(saved(frame[99:], "b.csv"))["rows"] == 200


def test_files_too_large_to_hold_are_read_again(monkeypatch):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 70_000)
    monkeypatch.setattr(resumption, "_BYTES_HELD", 1000)
    frame = table(24_000)
    run(saved(blanked(frame[:16_000], [3, 15_000]), "a.csv"))
    assert run(saved(frame[:20_000], "a.csv"))["rows"] == 20_000
    assert run(saved(frame[9000:], "b.csv"))["rows"] == 24_000


def test_joined_files_and_rows_added_on_top_are_learnt_once():
    frame = table(1000)
    run(saved(frame[100:400], "a.csv"), saved(frame[400:700], "b.csv"))
    assert run(saved(frame[100:800], "joined.csv"))["rows"] == 700
    assert run(saved(frame, "joined.csv"))["rows"] == 1000


def test_rows_from_the_middle_or_in_another_order_are_refused():
    frame = table(1000)
    run(saved(frame, "a.csv"))
    new = table(99, 1)
    for parts in ([frame[300:600], new], [frame[:500], new, frame[500:]], [frame.sort("a"), new]):
        refused = cli("run", saved(pl.concat(parts), "b.csv"), *AGAIN)
        assert (refused.exit_code, "cannot be told" in refused.stderr) == (1, True)


@pytest.mark.parametrize("has_minutes", [False, True])
@pytest.mark.parametrize("idle", [1, 20, 300])
def test_a_new_day_that_starts_and_ends_idle_is_learnt(idle, has_minutes):
    zeros = table(idle).select(pl.all().abs() * 0)
    for day in range(1, 4):
        frame = pl.concat([zeros, table(100, day), zeros])
        frame = frame.with_row_index("minute") if has_minutes else frame
        assert run(saved(frame, "today.csv"))["rows"] == day * len(frame)


@pytest.mark.parametrize(("name", "first"), [("a.csv", 0), ("a.csv", 200), ("b.parquet", 200)])
@pytest.mark.parametrize("kind", ["numbers", "flags"])
def test_targets_that_are_filled_in_are_learnt_once(kind, first, name):
    frame, empty = table(1200, kind=kind), [*range(300, 400), 555, *range(960, 1000)]
    assert run(saved(blanked(frame[:1000], empty), "a.csv"))["rows"] == 859
    assert run(saved(blanked(frame[:1100], [555])[first:], name))["rows"] == 1099
    assert run(saved(frame[first:], name))["rows"] == run(name)["rows"] == 1200


def test_a_run_may_stop_among_the_filled_rows():
    frame = table(600)
    run(saved(blanked(frame[:500], range(100, 200)), "a.csv"))
    shutil.copy("m.sl", "copy.sl")
    assert run(saved(frame, "a.csv"), "--rows=450")["rows"] == 450
    assert run("a.csv")["weights"] == cli_json("run", "a.csv", "--resume=copy.sl")["weights"]


def test_filled_targets_that_cannot_be_learnt_are_an_error(monkeypatch):
    frame = table(600)
    run(saved(blanked(frame, range(100, 200)), "a.csv"), "--derive=lag:y")
    assert "lags have moved on" in cli("run", saved(frame, "a.csv"), *AGAIN).stderr
    os.unlink("m.sl")
    monkeypatch.setattr(bookmarks, "_MOST_GAPS", 10)
    run(saved(blanked(frame, range(100, 200)), "a.csv"))
    refused = cli("run", saved(frame, "a.csv"), *AGAIN)
    assert (refused.exit_code, "in a file of their own" in refused.stderr) == (1, True)


ARFF = "@relation r\n@attribute a numeric\n@attribute y numeric\n@data\n"


@pytest.mark.parametrize(
    ("name", "head", "line", "encode"),
    [
        ("a.csv", "a,y\n", "{},{}25\n", str.encode),
        ("a.csv", "a,y\r\n", "{},{}25\r\n", lambda text: text.encode("utf-16")),
        ("a.csv.gz", "a,y\n", "{},{}25\n", lambda text: gzip.compress(text.encode())),
        ("a.jsonl", "", '{{"a": {}, "y": {}25}}\n', str.encode),
        ("a.arff", ARFF, "{},{}25\n", str.encode),
        ("a.vw", "", "{} | a:{}25\n", str.encode),
    ],
)
def test_a_half_written_line_waits(name, head, line, encode):
    text = head + "".join(line.format(n % 7, n * 37 % 11 + 1) for n in range(60))
    Path(name).write_bytes(encode(text.rstrip()[:-2]))
    assert "waits for the next run" in cli("run", name, *AGAIN, "--strict").stderr
    Path(name).write_bytes(encode(text.rstrip()))
    assert cli_json("run", name)["rows"] == 60
    os.utime(name, (0, 0))
    assert run(name)["weights"] == cli_json("run", name)["weights"]


def test_workers_leave_a_half_written_line_too():
    text = table(20_000).write_csv()
    Path("a.csv").write_text(text[:-2])
    assert "waits for the next run" in cli("run", "a.csv", "--workers=2", "--save=m.sl").stderr
    Path("a.csv").write_text(text)
    assert run("a.csv")["rows"] == 20_000


def test_python_follows_the_same_rules():
    frame, model = table(400), SMDRegressor()
    Path("a.csv").write_text(blanked(frame[:300], [7]).write_csv()[:-2])
    with pytest.warns(DataWarning) as caught:
        learn_from(model, "a.csv")
    assert "waits for the next run" in str(caught[0].message)
    learn_from(model, saved(frame[5:], "b.csv"))
    model.save("m.sl")
    assert cli_json("inspect", "m.sl")["rows"] == 400
