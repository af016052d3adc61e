"""JSON Lines: nesting, keys that come and go, bad lines, other layouts and limits."""

import json
import random
import tracemalloc

import pytest

from streamlearn import DataError, Request, StreamlearnError, UsageError
from streamlearn.inputs import byte_stream
from streamlearn_plugins.sources.jsonl.messages import Messages
from streamlearn_plugins.sources.jsonl.reader import JsonReader
from support.formats import json_lines, read_as

ROWS = [
    {"size": 1234.5, "at": {"town": "Köln {x}"}, "y": 1},
    {"size": -2, "at": {"town": 'São "P"'}, "y": 2.5},
    {"size": 0.25, "at": {"town": "Köln {x}"}, "y": 3},
]
CLEAN = json_lines(ROWS)
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "no last line end": CLEAN.rstrip(),
    "commas after rows": CLEAN.replace("\n", ",\n"),
    "record separators": "\x1e" + CLEAN.replace("\n{", "\n\x1e{"),
    "code fence": f"```json\n{CLEAN}```\n",
    "padded names": CLEAN.replace('"size"', '" size "', 2),
    "numbers in strings": CLEAN.replace("1234.5", '"1,234.5"').replace("2.5", '"2.5"'),
    "no line ends": CLEAN.replace("\n", ""),
    "array": json.dumps(ROWS),
    "pretty array": json.dumps(ROWS, indent=2),
    "array under remarks": f"```json\n// made by {{a}} tool\n{json.dumps(ROWS, indent=2)}\n```",
    "unseen characters": CLEAN.replace("n {x}", "n\xa0{x}\\u0000", 1),
    "pretty objects": "\n".join(json.dumps(row, indent=4) for row in ROWS),
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"]},
}


@pytest.fixture
def read(tmp_path):
    return lambda content, **request: read_as(
        tmp_path / "data.jsonl",
        json_lines(content) if isinstance(content, list) else content,
        **request,
    )


@pytest.mark.parametrize("form", SAVED)
def test_every_form_reads_alike_whatever_its_name(tmp_path, form):
    table = read_as(tmp_path / "data", SAVED[form])
    assert table.rows == [{"size": r["size"], "at.town": r["at"]["town"]} for r in ROWS]
    assert (table.targets, table.faults, table.notes[0]) == ([1, 2.5, 3], [], "format jsonl")


def test_values_of_every_type(read):
    row = {"v": [1, [2, None]], "o": [{"k": "u"}], "tags": ["a", "b"], "e": {}, "on": True, "y": 1}
    assert read([row, row]).rows[:1] == [
        {"v.0": 1, "v.1.0": 2, "v.1.1": None, "o.0.k": "u", "tags=a": 1, "tags=b": 1, "on": 1}
    ]
    odd = read('{"a": NaN, "b": 1%s, "\\ud800": "\\udfff!", "y": 1}' % ("0" * 400))
    assert odd.rows == [{"a": None, "b": None, "?": "?!"}]


def test_a_key_is_tidied_even_if_a_tag_is_spelt_like_it(read):
    rows = read([{"tags": ["p  q"], "y": 1}, {"tags=p  q": 0.5, "y": 2}]).rows
    assert (rows[0]["tags=p  q"], rows[1]["tags=p q"]) == (1, 0.5)


def test_keys_come_and_go(read):
    rows = [{"a": 1}, {"y": 2, "a": 2}] + [{"a": 3, "y": 3}] * 1200
    table = read([*rows, {"late": 1.5, "word": "u", "never": None, "y": 4}])
    assert table.targets[:3] == [None, 2, 3]
    assert table.rows[-1] == {"a": None, "late": 1.5, "word": "u"}


def test_keys_beyond_the_columns_reach_the_learner_all_the_same(read):
    table = read([{f"k{n}{letter}": "u" for letter in "abcdefghij"} | {"y": n} for n in range(120)])
    present = [name for name, value in table.rows[-1].items() if value == 1]
    assert present == [f"k119{letter}=u" for letter in "abcdefghij"]
    assert len(table.rows[-1]) < 1100


def test_a_few_of_many_numeric_keys_are_counts(read):
    rows = [{"words": {f"w{n}": 2}, "length": n, "y": n} for n in range(150)]
    assert read(rows).rows[-1] == {"length": 149, "words.w149": 2}


def test_mixed_types_follow_the_majority(read):
    rows = [{"n": n, "t": "uv"[n % 2], "y": n} for n in range(30)]
    table = read([*rows, {"n": "7", "t": 7, "y": 1}, {"n": "oops", "t": True, "y": "x"}])
    assert table.rows[-1] == {"n": 7, "t": "7"}
    assert table.faults == [(32, True, "'x' in column 'y' is not a number")]


def test_options_name_nested_keys(read):
    rows = [{"id": 10**18 + n, "u": {"a": 1, "b": [2]}, "z": "00123", "y": n > 0} for n in (0, 1)]
    table = read(rows, task="binary", drop=["u", "id"], categorical=["z"], carry=["id"])
    assert (table.rows, table.targets) == ([{"z": "00123"}] * 2, ["false", "true"])
    assert table.carried == {"id": ["1000000000000000000", "1000000000000000001"]}
    assert read(rows, target="u.b.0", weight="u.a").targets == [2, 2]


def test_a_name_that_is_absent_at_first(read):
    with pytest.raises(UsageError, match="Unknown column 'colour'"):
        read(ROWS, drop=["colour"])
    with pytest.raises(UsageError, match="Did you mean 'size'"):
        read(ROWS * 400, drop=["sizes"])
    table = read([*ROWS * 400, {"colour": 1, "y": 1}], drop=["colour"])
    assert "colour" not in table.rows[-1]
    assert "no 'colour' in the first rows" in table.notes


BAD = {
    '{"a": 1, "y"': "not JSON",
    '{"a": "open, "y": 1}': "not JSON",
    '{"a": 1, "y": 1} tail': "more follows",
    "[1, 2]": "an array, not a JSON object",
    '{"y": Infinity}': "is not finite",
    '{"y": %s}' % ("9" * 5000): "thousands of digits",
    '{"a":' * 33 + "1" + "}" * 33: "more than 32 levels",
    '{"a":' + "[" * 50_000: "more than 32 levels",
    '{"%s": 1}' % ("k" * 1001): "more than 1,000 characters",
}


@pytest.mark.parametrize("bad", BAD, ids=range(len(BAD)))
@pytest.mark.parametrize("line", [1, 3])
def test_a_bad_line_costs_only_itself(read, bad, line):
    lines = ['{"a": 1, "y": 1}', "", '{"a": 2, "y": 2}']
    lines.insert(line - 1, bad)
    table = read("\n".join(lines))
    assert (table.targets, table.rejects) == ([1, 2], [bad])
    assert table.faults[0][0] == line
    assert BAD[bad] in table.faults[0][2]


@pytest.mark.parametrize("filler", [b"{},", b"[", b'"",'])
def test_a_huge_row_is_refused_before_it_is_parsed(filler):
    message = b'{"a": [' + filler * 2_000_000
    messages = Messages.of([message], [7])
    tracemalloc.start()
    (fault,) = next(JsonReader(Request()).blocks([messages])).faults
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "which is the limit" in fault.reason
    assert peak < 9 * len(message)


@pytest.mark.parametrize("chunk_bytes", [1, 7, 50, 1000])
def test_a_broken_pretty_object_costs_only_itself(read, monkeypatch, chunk_bytes):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", chunk_bytes)
    text = json.dumps(ROWS * 2, indent=1).replace("2.5\n }", "2.5\n", 1)
    table = read(text.replace('"size": 0.25', '"size: 0.25', 1))
    assert (table.targets, table.lines) == ([1, 1, 2.5, 3], [2, 9, 16, 23, 30, 37])


REFUSED = {
    "rows seem to lie under 'data'": json.dumps({"count": 3, "data": ROWS}, indent=2),
    "whole columns": '{"a":{"0":1,"1":2},"y":{"0":3,"1":4}}',
    "line 1: the row is an array": "[1, 2]\n[3, 4]\n",
    "line 1: the row is not JSON": "a,y\n1,2\n",
    "has no rows": "[]",
    "object of more than 16 MB": '[{"a": "' + "x" * (17 << 20),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_file_and_the_cause(read, cause):
    with pytest.raises(DataError, match=rf"data\.jsonl.*{cause}"):
        read(REFUSED[cause])


def test_messages_from_elsewhere():
    reader = JsonReader(Request(origin="topic"))
    groups = Messages.of([b"\xff"], [40]), Messages.of([b'{"a": 1,\n "y": 2}', b""], [41, 45])
    first, block = reader.blocks(groups)
    assert [fault.skipped for fault in first.faults] == [True]
    assert (reader.target, block.target[0], block.lines.tolist()) == ("y", 2, [41, 45])
    assert [fault.row for fault in block.faults] == [1]


@pytest.mark.parametrize("seed", range(4))
def test_damage_never_crashes_and_cuts_never_matter(read, monkeypatch, seed):
    rng = random.Random(seed)
    pieces = [*'{}[]",:\\\n 1', "null", "true", '"y"', "1e999", "é", '{"a":']

    def outcome(text, chunk_bytes):
        monkeypatch.setattr(byte_stream, "CHUNK_BYTES", chunk_bytes)
        try:
            table = read(text, labelled=False)
        except StreamlearnError:
            return None
        assert len(table.rows) + len(table.rejects) == len(table.lines)
        return table.lines, table.rejects

    for _ in range(20):
        text = SAVED[rng.choice(["clean", "array", "pretty array", "pretty objects"])]
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(20, len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.randrange(3) :]
        assert outcome(text, rng.randrange(1, 90)) == outcome(text, 1000), text
