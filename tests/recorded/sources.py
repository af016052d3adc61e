"""A plugin file whose sources give the same 600 rows at each run, in each documented form."""

import datetime as dt

import numpy as np

from streamlearn import Block, Source, SparseRows, Stream, hookimpl

BLOCKS, ROWS, WIDTH = 5, 120, 30


def source_of(make_block):
    def open_stream(request):
        random = np.random.RandomState(0)
        return Stream(blocks=(make_block(random) for _ in range(BLOCKS)), target="y")

    return Source(open=open_stream)


def records() -> Source:
    """Dictionaries with numbers, gaps, text, flags, dates and keys that come and go."""

    def record(random):
        return {
            "size": None if random.rand() < 0.1 else random.normal(),
            "town": ["Oslo", "Tromsø", None][random.randint(3)],
            "is_new": bool(random.randint(2)),
            "born": dt.datetime(2000, 1, 1) + dt.timedelta(random.randint(999)),
            f"word{random.randint(WIDTH)}": random.randint(3),
            7: random.rand(),
        }

    def block(random):
        rows = [record(random) for _ in range(ROWS)]
        return Block(records=rows, target=np.array([3 * x[7] + x["is_new"] for x in rows]))

    return source_of(block)


def sparse(named: bool = False) -> Source:
    """Three entries in each row, whose columns have names or only numbers."""

    def block(random):
        columns = np.sort([random.choice(WIDTH, 3, replace=False) for _ in range(ROWS)])
        values = random.rand(ROWS, 3)
        entries = SparseRows(3 * np.arange(ROWS + 1), columns.ravel(), values.ravel(), WIDTH)
        names = {"names": [f"w{at:02}" for at in range(WIDTH)]} if named else {}
        return Block(sparse=entries, target=(np.sin(columns) * values).sum(axis=1), **names)

    return source_of(block)


@hookimpl
def streamlearn_sources():
    return {"records": records, "sparse": sparse}
