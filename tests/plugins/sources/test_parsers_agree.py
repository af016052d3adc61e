"""What polars parses is just what Python would read, however the input is cut into chunks."""

import json
import random
import threading

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamlearn import DataError, Request
from streamlearn.inputs import byte_stream
from streamlearn.inputs.formats import open_file
from streamlearn.schema import Dates
from streamlearn_plugins.sources.csv import splitting
from streamlearn_plugins.sources.jsonl import jsonl, reader
from streamlearn_plugins.sources.parquet import reader as parquet_reader
from streamlearn_plugins.sources.tabular import reading_ahead
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from support.csv_files import gather, open_path, read
from support.formats import json_lines, read_as, read_path

ODD_CELLS = ["", "NA", "NAB", "nan", "-", ".", "1e", "+.5", "5.", "-0", " 7", "1_0", "0x1", "é"]
ODD_CELLS += ['"3"', '"open', "1e999", "1e-320", "0." + "3" * 30, "1,2"]
ODD_CELLS += ['""', '"NA"', '"1"2', '"a""', 'a"b"', '"a" ', ' "a"']
TEXTS = [
    "u",
    "é",
    "",
    '""',
    '"u"',
    " u",
    "NA",
    '"a,b"',
    '"say ""hi"""',
    "exactly8",
    "a long text\t" * 3,
]
ODD_LINES = ["", ",,,,,", "1,2", "a,b,t,c,w,y", "Total,1,u,2,3,4", '1,2,"two\nlines",3,4,5']
REQUESTS = [{}, {"weight": "w"}, {"carry": ["c", "t"]}, {"labelled": False, "drop": ["y"]}]
REQUESTS += [{"task": "binary", "target": "t"}, {"drop": ["t"], "categorical": ["w"]}]


def number(rng):
    value = rng.gauss(0, 1) * 10.0 ** rng.choice([0, 0, 0, 5, -5, 200, -200])
    return rng.choice([repr(value), f"{value:.6g}", f"{value:.17e}", str(rng.randrange(10**19))])


def odd_csv(rng):
    lines = ["a,b,t,c,w,y"]
    for row in range(900):
        cells = [
            number(rng),
            number(rng),
            rng.choice([*TEXTS, f"a level of its own: {row}"]),
            number(rng),
            rng.choice(["2", '"2"']),
            number(rng),
        ]
        if row > 100 and rng.random() < 0.03:
            cells[rng.randrange(6)] = rng.choice(ODD_CELLS if row > 600 else ODD_CELLS[:2])
        lines.append(
            rng.choice(ODD_LINES) if row > 100 and rng.random() < 0.01 else ",".join(cells)
        )
    return "\n".join([*lines, "Total,1,u,2,3,4\n\n"])


@pytest.mark.parametrize("seed", range(6))
def test_csv(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    text = odd_csv(rng)
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", rng.randrange(3000, 5000))
    parsed = read(tmp_path, text, **REQUESTS[seed])

    def doubt_all(text, layout):
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        return np.append(0, ends[:-1] + 1), ends, np.ones(len(ends), bool)

    monkeypatch.setattr(splitting, "find_doubts", doubt_all)
    monkeypatch.setattr(BlockMaker, "is_plain", lambda *_: False)
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 7000)
    assert parsed == read(tmp_path, text, **REQUESTS[seed])


ODD_VALUES = ["null", "true", "false", "NaN", "-Infinity", "-0", "-0.0", "1E3", '"2.5"', '"stray"']
ODD_VALUES += ["+1", ".5", "5.", "1.e3", "01", "-", "1e", "1e999", "9" * 400, "nul", "truer", ""]
ODD_VALUES += [
    "[1]",
    "[]",
    '{"in": 1}',
    "{}",
    '"open',
    r'"\x"',
    r'"\ud800"',
    r'"a\\"',
    '"a"b',
    "1 2",
]
ODD_OBJECTS = ["", "{}", "[1]", "// a remark", '{"a": 1,}', '{"a" : 1}', '{"a": 1} x', '{"a": 1']
ODD_OBJECTS += ['{"a": 1, "a": 2, "y": 3}', '{"a": 1, "new": 2}', '{" a": 1}', '{"a": 1},', "{,}"]


ODD_OBJECTS += ['{"a": 1 "y": 2}', "null", '{"a": 1}, {"a": 2}', '{"new" : 2}']
ODD_VALUES += ["1.0", "1.50", "0.00001", '": NaN"', r'"\": NaN"', r'"\ud83d\ude00"', '"a\tb"']
ODD_VALUES += ['["u", 1]', "[null]", "[[1]]", "[true, null]", '{"flag": null}', '"NA"', '["NA"]']


def nested_members(rng, row):
    tags = rng.choices(["u", " u", "é", "", None, "NA", f"tag {row}"], k=rng.randrange(4))
    items = [{"n": 1.5, "on": rng.choice([True, None])}, {"sku": "u", "tags": ["v"]}, None]
    inner = {"x": 1, "flag": rng.choice([True, False, None]), "deep": {"t": "u"}, "none": {}}
    return {
        "t": json.dumps(rng.choice([*TEXTS, None]), ensure_ascii=row % 2),
        "flag": "true",
        "maybe": rng.choice(["true", "false", "null"] if row else ["true"]),
        "day": f'"{2000 + row % 9}-01-31"',
        "tags": json.dumps(tags if any(tags) else []),
        "v": json.dumps([rng.random() for _ in range(rng.randrange(4))]),
        "u": json.dumps(rng.choice([inner, inner, inner, {}, None]) if row % 5 == 0 else {"x": 2}),
        "items": json.dumps(items[: rng.randrange(4)] if row % 7 == 0 else []),
    }


def odd_json(rng, is_nested, odd_share):
    lines = []
    for row in range(1500):
        cells = {"a": number(rng), "größe": number(rng), "c": number(rng), "w": "2"}
        cells |= nested_members(rng, row) if is_nested else {"t": str(row % 3)}
        cells |= {"late": "null" if row < 700 else "1.5", "y": number(rng)}
        if row > 100:
            cells = {key: cells[key] for key in rng.sample(list(cells), len(cells) - row % 3)}
        if row > 800 and rng.random() < 10 * odd_share:
            cells[rng.choice(list(cells))] = rng.choice(ODD_VALUES)
        comma, colon = rng.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
        pairs = (json.dumps(key, ensure_ascii=row % 2) + colon + cells[key] for key in cells)
        is_odd = row > 100 and rng.random() < odd_share
        lines.append(rng.choice(ODD_OBJECTS) if is_odd else "{" + comma.join(pairs) + "}")
    return "\n".join(lines)


def counted_readings(monkeypatch):
    """Collect the messages that Python reads."""
    messages, read_message = [], reader.read_message

    def noted(message, *others):
        messages.append(message)
        return read_message(message, *others)

    monkeypatch.setattr(reader, "read_message", noted)
    return messages


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_json(tmp_path, monkeypatch, seed, is_nested):
    rng = random.Random(seed)
    (path := tmp_path / "rows.jsonl").write_text(
        odd_json(rng, is_nested, rng.choice([0.03, 0.002]))
    )
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", rng.randrange(10_000, 20_000))

    def read_all(fewest_for_polars):
        monkeypatch.setattr(reader, "FEWEST_FOR_POLARS", fewest_for_polars)
        request = Request(**{"target": "y", **REQUESTS[seed % 6]})
        return gather(open_file(jsonl(), str(path), request))

    expected, in_python = read_all(10**9), counted_readings(monkeypatch)
    assert read_all(1) == expected
    assert len(in_python) < 1000


def test_an_odd_message_costs_only_itself(tmp_path, monkeypatch):
    rng = random.Random(0)
    rows = [
        {"u": {"a": rng.choice([1.5, None, np.nan]), "on": rng.choice([True, None])}}
        | {
            "tags": [f"{at}@example.org"],
            "at": "2024-01-31T14:30:00",
            "raw": '{"a": 1}',
            f"k{at % 5}": [1, 2],
            "y": 1,
        }
        for at in range(5000)
    ]
    rows[2000], rows[3000]["new"] = [], 2
    in_python = counted_readings(monkeypatch)
    table = read_as(tmp_path / "rows.jsonl", json_lines(rows))
    assert [json.loads(message) == [] for message in in_python[1001:]] == [True, False]
    assert (table.rows[2999]["new"], table.rows[-1]["tags=4999@example.org"]) == (2, 1)


@pytest.mark.parametrize(
    "odd",
    ['"on": true', '"x": ' + "[" * 10**5 + "]" * 10**5, '"x": ' * 2, '"x": 1, "x": 2'],
    ids=len,
)
def test_one_odd_member_among_numbers(tmp_path, monkeypatch, odd):
    monkeypatch.setattr(reading_ahead, "SMALLEST_FILE", 0)
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 30_000)
    lines = ['{"x": 1, "y": 2}'] * 9000
    lines[4000] = "{" + odd + ', "y": 3}'
    parsed = read_as(tmp_path / "rows.jsonl", "\n".join(lines))
    monkeypatch.setattr(reader, "FEWEST_FOR_POLARS", 10**9)
    assert parsed == read_path(tmp_path / "rows.jsonl")


@pytest.mark.parametrize("first", ["2024-01-31T14:30:00", "1969-01-31 01:02:03.5Z", "2024-01-31"])
@pytest.mark.parametrize("zone", ["", "-03:30"])
def test_a_column_of_dates_is_read_as_each_cell_would_be(first, zone):
    rng, kind = random.Random(0), Dates()
    days = ["2024-02-29", "2023-02-29", "1969-12-31", "0001-01-01", "2024-13-01", "Jan 31, 2024"]
    clocks = ["", "T14:30:05", " 23:59:59.123456789", "T00:00:00.1", "T24:00:00", "T12:00:60"]
    cells = [None, first + zone, "", "NA", "soon"]
    cells += [day + clock + rng.choice(["", "Z", zone]) for day in days for clock in clocks * 9]
    seconds, zones = kind.read_column(pl.Series(cells))
    for cell, value, offset in zip(cells, seconds, zones, strict=True):
        expected = kind.read(cell) if cell else None
        assert value == (expected if expected == expected else None), cell
        assert value is None or offset == kind.zone(cell), cell


def test_names_that_polars_would_take_for_patterns(tmp_path):
    rows = [{"*": ["u"], "^a$": {"*": None if at % 2 else "v"}, "y": at} for at in range(1300)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "rows.parquet")
    (tmp_path / "rows.jsonl").write_text(json_lines(rows))
    for name in "rows.parquet", "rows.jsonl":
        assert read_path(tmp_path / name).rows[-2] == {"*=u": 1, "^a$.*": "v"}


def test_lists_in_parquet(tmp_path, monkeypatch):
    rng, path = random.Random(0), tmp_path / "rows.parquet"
    rows = [
        {
            "tags": rng.choice([None, rng.choices(["u", " u", None, "NA", f"{at}"], k=at % 4)]),
            "v": [rng.choice([at, None]) for _ in range(at % 3 + (at == 2000))],
            "items": rng.choices([None, {"n": at, "sku": "u", "of": ["v"]}, {"n": 1}], k=at % 3),
            "y": at,
        }
        for at in range(3000)
    ]
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=700)

    def present(table):
        return [{k: v for k, v in row.items() if v is not None} for row in table.rows]

    parsed = present(read_path(path))
    assert parsed == present(read_as(tmp_path / "rows.jsonl", json_lines(rows)))
    monkeypatch.setattr(parquet_reader, "plain_type", lambda dtype: None)
    assert parsed == present(read_path(path))


def test_reading_ahead_keeps_rows_and_errors_in_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr(reading_ahead, "SMALLEST_FILE", 0)
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 2)
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 5000)
    text = "".join(f"{at},{at}\n" for at in range(9000)).encode()
    (path := tmp_path / "rows.csv").write_bytes(b"x,y\n" + text + b"1,\xff\n" * 2000)
    targets, threads = [], set()
    with pytest.raises(DataError, match="is not utf-8 text"):  # noqa: PT012
        for block in open_path(path, encoding="utf-8").blocks:
            targets += block.target.tolist()
            threads |= {thread.name for thread in threading.enumerate()}
    whole_chunks = text[: (len(text) + 4) // 5000 * 5000 - 4]
    assert targets == list(range(whole_chunks.count(b"\n")))
    assert any(name.startswith("streamlearn-parser") for name in threads)
