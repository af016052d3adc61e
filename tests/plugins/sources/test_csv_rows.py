"""Rows: quotes, ragged lines, line numbers, and chunk boundaries that fall anywhere."""

import csv
import io
import random

import pytest

from streamlearn import StreamlearnError
from streamlearn.inputs import byte_stream
from support.csv_files import read


def test_a_ragged_row_costs_only_itself(tmp_path):
    table = read(tmp_path, "a,b,y\n1,2,3\n4,5\n\n6,7,8,9\n , ,\n10,11,12\n1,2,3,\n")
    assert table.targets == [3, 12]
    assert table.lines == [2, 3, 5, 7, 8]
    assert table.rejects == ["4,5", "6,7,8,9", "1,2,3,"]
    assert table.faults[0] == (3, True, "the row has 2 cells where 3 are expected")


@pytest.mark.parametrize("bad", ["1", "1,2", "1,2,3,4", "1,2,3,4,5,6,7,8,9"])
@pytest.mark.parametrize("first", [True, False])
def test_one_ragged_row_of_two_does_not_redefine_the_table(tmp_path, bad, first):
    rows = [bad, "4,5,6"] if first else ["4,5,6", bad]
    table = read(tmp_path, "\n".join(["a,b,y", *rows]))
    assert (table.rows, table.rejects) == ([{"a": 4, "b": 5}], [bad])


@pytest.mark.parametrize("later", ["plain", '"quoted"', '12"'])
def test_an_unclosed_quote_swallows_no_rows(tmp_path, later):
    table = read(tmp_path, f'a,t,y\n1,u,1\n2,"open,2\n3,v,3\n4,{later},4\n5,w,5\n')
    assert table.targets == [1, 3, 4, 5]
    assert table.faults == [(3, True, "the row has a quote that is not closed")]
    assert table.rejects == ['2,"open,2']


def test_quotes_within_a_cell_are_text(tmp_path):
    table = read(tmp_path, 't,y\n5" nail,1\n"a ""b""",2\n "c, d" ,3\nx^2,4\n')
    assert table.column("t") == ['5" nail', 'a "b"', "c, d", "x^2"]


def test_a_first_cell_that_resembles_compressed_data(tmp_path):
    assert read(tmp_path, "t,y\nx^2,1\n").column("t") == ["x^2"]


@pytest.mark.parametrize("chunk_bytes", range(16, 40))
def test_a_quoted_line_end_is_data_at_any_boundary(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", chunk_bytes)
    table = read(tmp_path, 'a,t,y\r\n1,é,1\r\n2,"one\r\n\r\ntwo, é",2\r\n3,v,3\r\n')
    assert table.column("t") == ["é", "one\n\ntwo, é", "v"]
    assert (table.lines, table.faults) == ([2, 3, 6], [])


def test_a_repeated_header_and_final_totals_are_not_data(tmp_path):
    table = read(tmp_path, "t,a,y\nu,1,no\nt,a,y\nv,2,yes\nTotal,3,\n\n", task="binary")
    assert table.targets == ["no", "yes"]
    assert table.faults == [
        (3, True, "the row repeats the header"),
        (5, True, "the row holds the totals of the table"),
    ]


def test_total_may_be_an_ordinary_level(tmp_path):
    assert read(tmp_path, "sex,y\nTotal,1\nMen,2\nTotal,3\n").targets == [1, 2, 3]


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_the_csv_module(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", rng.choice([700, 1500, 1 << 20]))
    dialect = {"delimiter": rng.choice(",;\t|"), "lineterminator": rng.choice(["\n", "\r\n"])}
    text = io.StringIO()
    writer = csv.writer(text, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), **dialect)
    writer.writerow(["a", "t", "b", "y"])
    for _ in range(150):
        word = "w" + "".join(rng.choices('ab ,;|\t"\né', k=rng.randrange(6))) + "w"
        row = [rng.gauss(0, 1e3), word, rng.choice(["", "NA", rng.randrange(99)]), rng.random()]
        writer.writerow(rng.choices([row, row[:3], [*row, 1], []], [30, 1, 1, 1])[0])

    reader = csv.reader(io.StringIO(text.getvalue()), **dialect)
    next(reader)
    expected, line = {}, 2
    for cells in reader:
        if len(cells) == 4:
            a, t, b, y = cells
            expected[line] = {"a": float(a), "t": t, "b": int(b) if b.isdigit() else None}, float(y)
        line = reader.line_num + 1

    table = read(tmp_path, text.getvalue())
    skipped = {line for line, _, _ in table.faults}
    kept = [line for line in table.lines if line not in skipped]
    assert dict(zip(kept, zip(table.rows, table.targets, strict=True), strict=True)) == expected


def test_noise_is_read_or_refused_but_never_crashes(tmp_path):
    rng = random.Random(0)
    pieces = [*',,,;;\t"" \n\n\n\r.-#%', "1", "23", "x", "NA", "é", "true", "2024-01-02", "1:02:03"]
    for _ in range(150):
        noise = "".join(rng.choices(pieces, k=rng.randrange(40)))
        try:
            table = read(tmp_path, rng.choice(["", "a,b,y\n1,u,2\n"]) + noise)
        except StreamlearnError:
            continue
        assert table.lines == sorted(set(table.lines))
        assert len(table.rows) + len(table.rejects) == len(table.lines)
