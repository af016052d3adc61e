"""Texts kept as bytes, and the blocks that hold them, against plain Python."""

import datetime as dt
import pickle
import random
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamlearn import Block, Categories, PluginError, SparseRows, Texts
from streamlearn.schema import Category, Gaps

PIECES = ["a", "B", "na", "N/A", "None", " ", "\t", "\0", "\xa0", "é", "e\u0301", "漢", "12345678"]


def awkward(count, seed=0):
    draw = random.Random(seed)
    return ["".join(draw.choices(PIECES, k=draw.choice([0, 1, 1, 2, 5, 12]))) for _ in range(count)]


def cells_of(column):
    return [None if code < 0 else column.levels[code] for code in column.codes]


def test_texts_are_the_strings_that_they_were_made_of():
    strings = [*awkward(500), "\ud800"]
    texts, some = Texts.of(strings), [7, 500, 7, 0]
    assert texts.tolist() == [texts[at] for at in range(501)] == strings
    assert texts.take(some).tolist() == [strings[at] for at in some]
    assert texts[10:50:3] == strings[10:50:3]
    assert Texts.concat([texts[:9], Texts.of([]), texts]) == strings[:9] + strings
    assert pickle.loads(pickle.dumps(texts)) == strings
    codes, distinct = texts.distinct()
    assert distinct == list(dict.fromkeys(strings))
    assert distinct.take(codes) == strings


def test_checksums_are_those_of_zlib():
    strings = awkward(500)
    assert Texts.of(strings)._checksums().tolist() == [zlib.crc32(s.encode()) for s in strings]


@pytest.mark.parametrize(
    "column_of",
    [
        lambda cells: pl.concat([pl.Series(cells[:77]), pl.Series(cells[77:])], rechunk=False),
        lambda cells: pa.chunked_array([cells[:77], [], cells[77:]], pa.string()),
        lambda cells: pa.chunked_array([cells], pa.large_string()),
        lambda cells: pd.Series(cells, dtype="string[pyarrow]"),
    ],
)
def test_a_column_is_copied_out_of_any_arrow_library(column_of):
    cells = [None if at % 7 == 3 else text for at, text in enumerate(awkward(300))]
    assert Texts.from_arrow(column_of(cells)[13:290]) == [cell or "" for cell in cells[13:290]]
    assert Texts.from_arrow(column_of(cells)[:0]) == []


@pytest.mark.parametrize("gaps", [Gaps(), Gaps(["B", "12345678"])])
def test_cells_become_the_levels_that_they_name(gaps):
    cells = [*awkward(3000), "NULL", "<NA>", "#N/A", "nan", "none", "\x1fa", "a\x85"]
    assert cells_of(Categories.from_cells(Texts.of(cells), gaps)) == list(map(gaps.level, cells))


@pytest.mark.parametrize(("starts", "ends"), [([0], [4]), ([-1], [1]), ([2], [1]), ([0, 1], [1])])
def test_spans_outside_their_data_are_refused(starts, ends):
    with pytest.raises(PluginError):
        Texts(b"abc", starts, ends)


def varied_records(count, seed):
    draw = random.Random(seed)
    options = {"word": 2.0, 7: 1.0, ("a", 1): 3.0, "town": "Oslo", "other town": "Bergen"}
    return [
        {"x": draw.random(), **dict(draw.sample(list(options.items()), draw.randrange(4)))}
        for _ in range(count)
    ]


def test_taking_and_joining_keep_each_rows_features():
    parts = [varied_records(count, count) for count in (50, 3, 0, 40)]
    blocks = [Block(target=np.zeros(len(part)), records=part) for part in parts]
    matrix = SparseRows(np.array([0, 3]), np.array([4, 1, 4]), np.ones(3), 9)
    whole = Block.concat([*blocks, Block(target=np.zeros(1), sparse=matrix)])
    records = [*(record for part in parts for record in part), {4: 2.0, 1: 1.0}]
    assert list(whole.to_records()) == records
    rows = np.array([93, 0, 51, 51])
    assert list(whole.take(rows).to_records()) == [records[row] for row in rows]
    assert list(whole[45:60].to_records()) == records[45:60]
    lacking = [{k: v for k, v in x.items() if k not in ("x", 7, "town")} for x in records]
    assert list(whole.without({"x", 7, "town"}).to_records()) == lacking
    np.testing.assert_equal(whole.numbers_of("word"), [x.get("word", np.nan) for x in records])


def test_records_keep_their_dates_and_categories():
    oslo = dt.timezone(dt.timedelta(hours=1))
    record = {"at": dt.datetime(1970, 1, 2, 1, tzinfo=oslo), "zip": Category("0150")}
    block = Block(target=np.zeros(1), records=[record])
    [found] = block.to_records()
    assert found == {"at": 86_400, "zip": "0150"}
    assert type(found["zip"]) is Category
    assert block.zones["at"] == block.times["at"].offset == 3600
