"""Choosing a format, patterns, several files, live pipes, and one model from every format."""

import bz2
import datetime as dt
import gzip
import lzma
import os
import random
import subprocess
import sys

import pandas as pd
import pytest

from streamlearn import DataError, DataWarning, UsageError
from streamlearn.inputs import expand_paths
from streamlearn.inputs.byte_stream import zstd
from support import COMMAND, cli, cli_json
from support.csv_files import gather
from support.formats import json_lines, read_as, streams

CSV = "a,y\n1,2\n3,4\n"
JSONL = '{"a": 1, "y": 2}\n{"a": 3, "y": 4}\n'


@pytest.mark.parametrize("loss", ["abs", "logistic"])
def test_the_same_rows_give_the_same_model_in_every_format(tmp_path, loss):
    rng = random.Random(0)
    start = dt.datetime(2024, 1, 1)
    rows = [
        {
            "x": rng.gauss(0, 1) if rng.random() < 0.9 else None,
            "count": rng.randrange(10**12),
            "town": rng.choice(["Köln", "Rio", None]),
            "open": rng.random() < 0.5,
            "day": (start + dt.timedelta(days=rng.randrange(900))).date(),
            "at": start + dt.timedelta(microseconds=rng.randrange(10**13)),
            "clock": dt.time(rng.randrange(24), rng.randrange(60), 7, rng.randrange(10**6)),
            "late": rng.random() if n > 1100 else None,
            "late_text": rng.choice("uv") if n > 1200 else None,
            "y": rng.random() if loss == "abs" else rng.random() < 0.5,
        }
        for n in range(1500)
    ]
    frame = pd.DataFrame(rows)
    frame.to_csv(tmp_path / "d.csv", index=False)
    frame.to_parquet(tmp_path / "d.parquet", row_group_size=400)
    in_text = [
        {k: str(v) if k in ("day", "at", "clock") else v for k, v in r.items()} for r in rows
    ]
    (tmp_path / "d.jsonl").write_text(json_lines(in_text), encoding="utf-8")
    models = [cli_json("run", path, "--loss", loss) for path in tmp_path.iterdir()]
    found = [(m["weights"], m["intercept"], m["metrics"]) for m in models]
    assert found[0] == found[1] == found[2]
    assert {"at", "clock", "day", "late", "late_text=u", "open"} <= found[0][0].keys()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("d.CSV", CSV, "csv"),
        ("d.ndjson", JSONL, "jsonl"),
        ("d.txt", JSONL, "jsonl"),
        ("d.log", '": 5}\n' + JSONL, "jsonl"),
        ("d.data", CSV, "csv"),
        ("d.json", CSV, "csv"),
        ("d", "[a],{y}\n1,2\n3,4\n", "csv"),
    ],
)
def test_the_format_comes_from_the_name_or_the_content(tmp_path, name, content, expected):
    table = read_as(tmp_path / name, content)
    assert (table.notes[0], table.targets) == (f"format {expected}", [2, 4])


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_joined_archives_are_read_to_the_end(tmp_path, pack):
    content = pack(JSONL[:9].encode()) + pack(JSONL[9:].encode())
    assert read_as(tmp_path / "d.z", content).targets == [2, 4]
    assert '"rows": 2' in cli("run", "-", "--json", input=content).stdout
    with pytest.raises(DataError, match="truncated"):
        read_as(tmp_path / "d.z", content[:-3])


def test_patterns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "deep").mkdir()
    for name in ["p10.csv", "p2.csv", "deep/p1.csv", "p[2].txt"]:
        (tmp_path / name).touch()
    assert expand_paths(["p*.csv", "-", "p[2].txt"]) == ["p2.csv", "p10.csv", "-", "p[2].txt"]
    assert expand_paths(["**/*.csv"]) == [os.path.join("deep", "p1.csv"), "p2.csv", "p10.csv"]
    with pytest.raises(DataError, match=r"d\*: no such file"):
        expand_paths(["d*"])


def test_several_files(tmp_path):
    contents = [
        "",
        "a,id,y\n1,7,2\n",
        "y,a\n",
        "y;a\n4;3\n",
        '{"y": 6, "a": 5}',
        "[]",
        "a,z\n1,2\n",
    ]
    paths = [tmp_path / f"part{n}" for n in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content)
    with pytest.warns(DataWarning, match="passed over") as warned:
        tables = [gather(stream) for stream in streams(paths[:-1], drop=["id"])]
    assert [table.targets for table in tables] == [[], [2], [], [4], [6], []]
    assert [row for table in tables for row in table.rows] == [{"a": 1}, {"a": 3}, {"a": 5}]
    assert "part2 has a header but no rows" in str(warned[1].message)
    with pytest.raises(UsageError, match="part6: Unknown column 'y'"):
        list(streams([paths[1], paths[-1]]))
    with pytest.raises(DataError, match=r"part0 is empty\. No other input"):
        list(streams([paths[0], paths[2]]))


def test_live_json_is_handed_over_line_by_line(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        pipe.write(b'{"t": "u", "y": 1}\r\n{"t": "\xc3')
        blocks = iter(next(streams(["-"])).blocks)
        assert next(blocks).target.tolist() == [1]
        pipe.write(b'\xa9", "y": 2}\r')
        assert next(blocks).categories["t"].levels == ["é"]
        pipe.write(b'\n{"y": 3}\r\n')
        assert next(blocks).lines.tolist() == [3]
        pipe.close()
        assert next(blocks, None) is None


def test_a_live_run_answers_each_line_and_ends_quietly_when_nobody_listens():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [*COMMAND, "run", "-", "--predictions", "-"], bufsize=0, **pipes
    ) as child:
        child.stdin.write(b"a,y\n1,2\n3,")
        assert [child.stdout.readline() for _ in range(2)] == [b"prediction\n", b"0.0\n"]
        child.stdin.write(b"4\n")
        assert float(child.stdout.readline()) > 0
        child.stdout.close()
        child.stdin.write(b"5,6\n")
        assert child.wait(timeout=60) == 0
        assert b"Error" not in child.stderr.read()
