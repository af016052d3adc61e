"""The compiled way through CSV and JSON Lines gives just what the usual way gives."""

import json
import random
import subprocess
import sys

import pytest

from streamlearn import Request, load_kernel
from streamlearn.inputs import byte_stream
from streamlearn.inputs.formats import open_file
from streamlearn_plugins.sources.jsonl import framing, jsonl
from streamlearn_plugins.sources.tabular import scanning
from support.csv_files import gather, read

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


@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_the_usual_way(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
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
    text = "\n".join([*lines, "Total,1,u,2,3,4\n\n"])
    assert_same_both_ways(monkeypatch, rng, lambda: read(tmp_path, text, **REQUESTS[seed]))


def test_short_numerals_are_read_as_python_reads_them(monkeypatch):
    rng = random.Random(0)
    cells = ["".join(rng.choices("0123456789" * 2 + "..-/", k=at % 11)) for at in range(5000)]
    scanner = scanning.TableScanner("scan_csv", None, b',"')
    monkeypatch.setattr(scanning, "WORTH_COMPILING", 0)
    assert scanner.is_worthwhile(bytes(scanning.SMALLEST_CHUNK))
    columns = scanning.Columns(["x", "y"], [], [])
    for cell in filter(None, cells):
        found = scanner.scan(f"{cell},1\n".encode(), columns, columns.slots("xy"))
        try:
            expected = float(cell)
        except ValueError:
            assert found is None, cell
        else:
            assert found.features[0, 0].hex() == expected.hex()


def assert_same_both_ways(monkeypatch, rng, read_all):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", rng.randrange(3000, 5000))
    usual, scans, scan = read_all(), [], scanning.TableScanner.scan

    def noted(*given):
        scans.append(scan(*given))
        return scans[-1]

    monkeypatch.setattr(scanning.TableScanner, "scan", noted)
    monkeypatch.setattr(scanning, "WORTH_COMPILING", 0)
    monkeypatch.setattr(scanning, "SMALLEST_CHUNK", 1)
    assert read_all() == usual
    assert sum(len(found.features) for found in scans if found) > 100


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


@pytest.mark.parametrize("seed", range(6))
def test_json_agrees_with_the_usual_way(tmp_path, monkeypatch, seed):
    rng, lines = random.Random(seed), []
    for row in range(1500):
        cells = {"a": number(rng), "größe": number(rng), "c": number(rng), "w": "2"}
        cells |= {"t": json.dumps(rng.choice([*TEXTS, None]), ensure_ascii=row % 2)}
        cells |= {
            "flag": "true",
            "late": "null" if row < 700 else "1.5",
            "day": f'"{2000 + row % 9}-01-31"',
        }
        cells |= {"y": number(rng)}
        if row > 100:
            cells = {key: cells[key] for key in rng.sample(list(cells), rng.randint(7, 9))}
        if row > 800 and rng.random() < 0.3:
            cells[rng.choice(list(cells))] = rng.choice(ODD_VALUES)
        comma, colon = rng.choice([(",", ":"), (", ", ": "), (" ,\t", ":")])
        pairs = (json.dumps(key, ensure_ascii=row % 2) + colon + cells[key] for key in cells)
        is_odd = row > 100 and rng.random() < 0.03
        lines.append(rng.choice(ODD_OBJECTS) if is_odd else "{" + comma.join(pairs) + "}")
    (path := tmp_path / "rows.jsonl").write_text("\n".join(lines))
    monkeypatch.setattr(framing, "OPENING_ROWS", 1)

    def read_all():
        return gather(open_file(jsonl(), str(path), Request(**{"target": "y", **REQUESTS[seed]})))

    assert_same_both_ways(monkeypatch, rng, read_all)


def test_a_cached_reader_serves_a_small_file_without_numba(tmp_path):
    assert load_kernel("streamlearn_plugins.sources.scanning.tables", "scan_csv")
    # More distinct texts than one scan has room for.
    rows = (f"{at % 7},text {at},{at % 5}\n" for at in range(70_000))
    (tmp_path / "data.csv").write_text("x,t,y\n" + "".join(rows))
    code = """
import sys
from streamlearn import Request
from streamlearn.inputs.formats import open_file
from streamlearn_plugins.sources.csv import csv
blocks = list(open_file(csv(), "data.csv", Request()).blocks)
texts = [b.categories["t"].levels[code] for b in blocks for code in b.categories["t"].codes]
assert texts == [f"text {at}" for at in range(70_000)]
assert 2**14 in map(len, blocks) and "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
