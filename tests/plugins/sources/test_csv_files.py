"""Files as people save them, files that cannot be read, and pipes."""

import bz2
import gzip
import lzma
import os
import subprocess
import sys
import threading

import pytest

from streamlearn import DataError, DataWarning, UsageError
from streamlearn.inputs import byte_stream
from streamlearn_plugins.sources.csv import csv
from support.csv_files import gather, open_path, read

CLEAN = "size,town,y\n1234.5,Köln,1\n-2,São Paulo,2.5\n0.25,Köln,3\n"
SEMICOLONS = CLEAN.replace(",", ";")
SAVED = {
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": " " + CLEAN.replace("São Paulo", '"São Paulo"').replace(",", "   "),
    "declared separator": "sep=:\n" + CLEAN.replace(",", ":"),
    "padding": CLEAN.replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n \n,,\n"),
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales;;\nRows;3;\n;;\n" + SEMICOLONS,
    "groups above the names": "Shop,Shop,Result\n" + CLEAN,
    "comments": "# made by, a, tool\n# size in m\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "trailing separator in header": CLEAN.replace("y\n", "y,\n"),
    "row numbers": "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.splitlines())),
    "decomposed accents": CLEAN.replace("ö", "o\u0308", 1),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"]},
}

needs_fifos = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")


@pytest.mark.parametrize("form", SAVED)
def test_every_form_reads_alike(tmp_path, form):
    table = read(tmp_path, SAVED[form])
    assert table.rows == [
        {"size": 1234.5, "town": "Köln"},
        {"size": -2, "town": "São Paulo"},
        {"size": 0.25, "town": "Köln"},
    ]
    assert (table.targets, table.faults) == ([1, 2.5, 3], [])


def test_notes_and_lines_tell_how_the_file_was_understood(tmp_path):
    table = read(tmp_path, ("Sales\n\n" + SAVED["decimal commas"]).encode("utf-16"))
    assert table.lines == [4, 5, 6]
    assert table.notes == (
        "encoding utf-16",
        "separator ';'",
        "table starts on line 3",
        "decimal comma",
    )


def test_no_header(tmp_path):
    table = read(tmp_path, "1,5;u;2\n3;v;4,5\n")
    assert table.rows == [{"column1": 1.5, "column2": "u"}, {"column1": 3, "column2": "v"}]
    assert "no header, so the last column is column3" in table.notes


def test_no_header_and_a_gap_in_the_first_row(tmp_path):
    assert read(tmp_path, ",,,u,1\n1,2,3,v,2\n4,5,6,u,3\n").targets == [1, 2, 3]


@pytest.mark.parametrize("first", ["1,2", '"a,b,y'])
def test_no_header_and_a_bad_first_line(tmp_path, first):
    table = read(tmp_path, f"{first}\n1,2,3\n4,5,6\n")
    assert (table.targets, table.rejects) == ([3, 6], [first])


def test_numbers_as_names(tmp_path):
    assert read(tmp_path, "2023,2024,y\n1,2,3\n").rows == [{"2023": 1, "2024": 2}]
    assert read(tmp_path, "0,1,2\n5,6,7\n").rows == [{"0": 5, "1": 6}]
    assert read(tmp_path, "7,8\n1,2\n", header=True).rows == [{"7": 1}]
    assert read(tmp_path, "0,1,2\n5,6,7\n", header=False).targets == [2, 7]
    table = read(tmp_path, "400,class\n" + "1,a\n2,b\n" * 20, task="binary")
    assert table.rows[0] == {"400": 1}


def test_skip_counts_lines(tmp_path):
    table = read(tmp_path, "k,v\n1,2\na,y\n3,4\n", skip=2)
    assert (table.rows, table.lines) == ([{"a": 3}], [4])


def test_a_row_of_units_is_skipped(tmp_path):
    table = read(tmp_path, "a,b,y\nkg,m,class\n1,2,no\n3,4,yes\n", task="binary")
    assert table.faults == [(2, True, "the row holds units or names, not values")]


def test_repeated_and_empty_names(tmp_path):
    table = read(tmp_path, "a,a,,a_2,*,a,y\n1,2,3,4,5,6,7\n")
    assert table.rows == [{"a": 1, "a_3": 2, "column3": 3, "a_2": 4, "*": 5, "a_4": 6}]
    assert table.notes[1:3] == (
        "column 2 repeats 'a', so it is 'a_3'",
        "column 3 has no name, so it is 'column3'",
    )


def test_other_scripts_need_their_encoding(tmp_path):
    content = "город,y\nМосква,1\n".encode("cp1251")
    with pytest.warns(DataWarning, match="encoding=cp1251"):
        read(tmp_path, content)
    with pytest.raises(DataError, match="is not utf-8 text"):
        read(tmp_path, content, encoding="utf-8")
    assert read(tmp_path, content, encoding="cp1251").rows == [{"город": "Москва"}]


REFUSED = {
    "is empty": b" \n\n",
    "has a header but no rows": b"a,b,y\n",
    "binary data": bytes(range(256)) * 4,
    "Excel workbook": b"PK\x03\x04\x14\x00",
    "is JSON": b'{"a": 1, "y": 2}\n',
    "is truncated": gzip.compress(CLEAN.encode())[:-12],
    "is damaged": gzip.compress(CLEAN.encode())[:-8] + bytes(8),
    "header of width 2 on line 1 but rows of width 3": b"a,y\n1,5,2\n3,5,4\n5,5,6\n",
    "the limit for CSV is 100,000": b"1," * 100_001 + b"1\n",
    "a line of more than 16 MB": b"a,y\n1,2\n" + b"x" * (17 << 20),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, cause):
    with pytest.raises(DataError, match=rf"data\.csv.*{cause}"):
        read(tmp_path, REFUSED[cause])


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(DataError, match="is a directory"):
        open_path(tmp_path)
    with pytest.raises(DataError, match=r"Cannot read .*absent\.csv"):
        open_path(tmp_path / "absent.csv")


@pytest.mark.parametrize("option", [{"separator": "semicolom"}, {"encoding": "zip"}, {"skip": -1}])
def test_bad_options(option):
    with pytest.raises(UsageError, match=next(iter(option))):
        csv(**option)


def test_short_lines_in_a_wide_table_make_small_blocks(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text(("1," * 499 + "1\n") * 300 + "1\n" * 2500)
    blocks = list(open_path(path).blocks)
    assert sum(map(len, blocks)) == 2800
    assert max(block.numbers.nbytes for block in blocks) <= 8 << 20


def test_progress_follows_the_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 40_000)
    path = tmp_path / "data.csv"
    path.write_text("a,y\n" + "1,2\n" * 39_999)
    stream = open_path(path)
    assert [stream.progress() for _ in stream.blocks] == pytest.approx(
        [0.25, 0.25, 0.5, 0.75, 1], abs=0.05
    )


@needs_fifos
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_piped_file_reads_like_the_file(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 50_000)
    rows = (f'{i},"t\n{i % 7}",{i / 8}\n' if i % 999 else "short\n" for i in range(1, 9000))
    content = pack(("a,t,y\n" + "".join(rows)).encode())
    os.mkfifo(fifo := tmp_path / "pipe")
    threading.Thread(target=fifo.write_bytes, args=[content], daemon=True).start()
    stream = open_path(fifo)
    assert stream.progress is None
    assert gather(stream) == read(tmp_path, content)


def test_a_live_pipe_is_answered_line_by_line(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        pipe.write(b"a,t,y\n1,u,10\n2,")
        blocks = iter(open_path("-").blocks)
        assert next(blocks).target.tolist() == [10]
        pipe.write(b'v,20\n3,"two\n')
        assert next(blocks).target.tolist() == [20]
        pipe.write(b'lines",30\n')
        assert list(next(blocks).categories["t"].levels) == ["two\nlines"]
        pipe.write(b'4,"open,40\n5,w,50\n')
        block = next(blocks)
        assert (block.lines.tolist(), block.target[1]) == ([6, 7], 50)
        pipe.close()
        assert next(blocks, None) is None


def test_polars_loads_late_and_an_open_pipe_does_not_hold_up_the_exit():
    script = """if True:
        import sys
        from streamlearn import Request
        from streamlearn.inputs.formats import open_file
        from streamlearn_plugins.sources.csv import csv
        source = csv()
        assert "polars" not in sys.modules
        print(next(iter(open_file(source, "-", Request()).blocks)).target[0])
    """
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(b"a,y\n1,2\n")
        child.stdin.flush()
        assert (child.wait(timeout=60), child.stdout.read().strip()) == (0, b"2.0")
