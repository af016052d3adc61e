"""The store of rows that wait, against a dictionary of the same rows."""

import pickle

import numpy as np

from streamlearn import Block, Categories, SparseRows, Texts
from streamlearn.model.late.waiting import WaitingRows, stacked


def block_of(serials, spare_bytes=0):
    """Each row spells its number in every part, and its text lies in a larger chunk."""
    rows = np.arange(len(serials))
    own = Texts.of(f"n{serial}" for serial in serials)
    texts = Texts(own.data.tobytes() + bytes(spare_bytes), own.starts, own.ends)
    return Block(
        target=serials.astype(float),
        numbers=serials[:, None].astype(float),
        names=["x"],
        categories={"c": Categories(rows, texts)},
        sparse=SparseRows(np.arange(len(rows) + 1), rows, np.ones(len(rows)), len(rows), texts),
    )


def ask_and_teach(store, new, taught):
    rows = np.arange(len(new))
    events = store.events(new, rows, np.append(store.count + rows, taught), rows)
    notes = stacked([events.earlier, [new.target]])
    store.keep(notes)
    return events.block[len(new) :], notes[0][events.origins]


def test_each_row_comes_back_whole_with_its_note():
    random, store, waiting = np.random.default_rng(0), WaitingRows(), np.zeros(0, int)
    for size in random.choice([1, 1, 1, 2, 40, 700], 200):
        serials = store.count + np.arange(size)
        waiting = random.permutation(np.append(waiting, serials))
        taught, waiting = np.split(waiting, [random.integers(size + 1)])
        block, notes = ask_and_teach(store, block_of(serials), taught)
        assert notes.tolist() == block.target.tolist() == taught.tolist()
        assert list(block.to_records()) == [{"x": n, f"n{n}": 1, "c": f"n{n}"} for n in taught]


def test_a_few_rows_do_not_keep_the_bytes_of_their_chunks():
    store = WaitingRows()
    for _ in range(20):
        serials = store.count + np.arange(2000)
        ask_and_teach(store, block_of(serials, spare_bytes=10**6), serials[5:])
    ask_and_teach(store, block_of(store.count + np.arange(5), 10**6), np.zeros(0, int))
    assert len(pickle.dumps(store)) < 30_000


def test_a_row_that_came_alone_takes_little_room():
    store = WaitingRows()
    for serial in range(500):
        ask_and_teach(store, block_of(np.array([serial])), np.zeros(0, int))
    assert len(pickle.dumps(store)) < 200 * 500
