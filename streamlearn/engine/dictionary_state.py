"""What the compiled reader of dictionaries is told, and what it remembers of the latest one."""

from __future__ import annotations

from typing import ClassVar

from streamlearn.compiler.layout import Column, Names, Record

# A key's role is its dense column, or one of these.
COUNT, TEXT, IGNORED, DECLINED = -1, -2, -3, -4
# Keys are judged to be columns or counts by this many rows at a time.
WINDOW_ROWS = 32
# Words and one-hot flags repeat a few small values; measurements do not.
MEASURED_VALUES = 5
# More keys than this are a vocabulary, whose weights vary as measurements do.
MOST_OPTIONAL_KEYS = 100
# About the chance that one word's weights lie as close together. There are very many words.
COINCIDENCE = 1e-7


class Objects(Record):
    """The addresses of Python objects, which the reader's owner keeps alive."""

    none: int
    dict_type: int
    float_type: int
    numpy_float_type: int
    int_type: int
    str_type: int
    number_types: int  # a set of the other types whose values are plain numbers
    roles: int  # from key to role, for those that neither of the next two decides
    counts: int  # from key to feature
    levels: int  # from key to a dictionary from text to feature
    held: int  # a list, which owns the references to `key`
    # level_feature(x, key, weight): the feature, 0 for none, or less to decline the row.
    level_feature: int
    # count_features(keys, weight): a list of features.
    count_features: int
    make_room: int  # takes the row's number of counts, when `Watched` has no room for them
    judge_window: int  # takes the row's size, when it ends a window
    run_packed: int  # called only if there is no `run_row`


class Memo(Record):
    """The features of counts whose keys are short texts. A new one displaces the older of two."""

    interleaved: ClassVar[tuple[Names, ...]] = (("start", "end", "feature", "era"),)

    mask: int
    latest: int  # an entry of any earlier era is void
    start: Column[int]  # the text's first eight bytes
    end: Column[int]  # its next seven, and its length
    feature: Column[int]
    era: Column[int]


class Watched(Record):
    """The counts in the latest of a window's `rows`."""

    interleaved: ClassVar[tuple[Names, ...]] = (("feature", "count", "low", "high"),)

    rows: int
    earlier: int  # the address of a dictionary, which has the keys of the other rows
    room: int  # a power of two, which `entries` stays under
    entries: int
    place: Column[int]  # of each entry's key in `keys`
    value: Column[float]
    keys: int  # the address of a list
    # For each of those. Its extremes leave out the gaps.
    distinct: int
    feature: Column[int]
    count: Column[int]
    low: Column[float]
    high: Column[float]
    slot: Column[int]
    table: Column[int]  # from a feature's hash to 1 more than its place
    # Once the window is full, the places of the keys that may be columns among a vocabulary.
    suspects: int
    suspect: Column[int]


class Reader(Record):
    objects: Objects
    memo: Memo
    run_row: int
    loop: int
    room: int  # the most keys that a row may have; negative if all this is out of date
    features: int  # those from this one on may have no memory yet
    knows_all: int  # whether no key has a feature but by `counts`, as a hashed one does
    watches_counts: int
    watched: int  # the address of a `Watched`
    is_busy: int  # Python code that it calls may let another thread in
    columns: int
    absent: Column[float]  # each column's value in a row that lacks it
    # For each of the latest row's keys, in the row's order.
    size: int
    key: Column[int]  # 0 until its role is known
    unmet: Column[int]
    role: Column[int]
    table: Column[int]
    feature: Column[int]
    value: Column[float]
    text: Column[int]  # the address of its UTF-8, or 0
    length: Column[int]
    place: Column[int]  # in the memo, where it would have this start and end
    start: Column[int]
    end: Column[int]
    hint: Column[float]  # of its place in the order of keys
    # The places of its counts and then of its texts, each in the order of their keys.
    is_arranged: int
    counts: int
    texts: int
    ignored: int
    order: Column[int]
    spare: Column[int]
    named: Column[int]  # what Python gave for the counts that had no feature ready
    listed_hints: Column[float]
    ranks: Column[float]
    ties: Column[int]
    packed: Column[float]  # as `Engine.packer` lays a row out
    words: Column[int]  # what calls to Python take and give by address
