"""What the compiled reader of dictionaries is told, and what it remembers of the latest one."""

from __future__ import annotations

from streamlearn.compiler.layout import Column, Record

# A key's role is its dense column, or one of these.
COUNT, TEXT, IGNORED, DECLINED = -1, -2, -3, -4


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
    # feature_of(x, key, weight): the feature, 0 for none, or less to decline the row.
    feature_of: int
    # watch(keys, features, values, size): hears of a learnt row's counts.
    watch: int
    run_packed: int  # called only if there is no `run_row`


class Reader(Record):
    objects: Objects
    run_row: int
    loop: int
    room: int  # the most keys that a row may have; negative if all this is out of date
    features: int  # those from this one on may have no memory yet
    watches_counts: int
    watches_all: int
    is_busy: int  # Python code that it calls may let another thread in
    columns: int
    absent: Column[float]  # each column's value in a row that lacks it
    # For each of the latest row's keys, in the row's order.
    size: int
    key: Column[int]
    role: Column[int]
    table: Column[int]
    feature: Column[int]
    value: Column[float]
    hint: Column[int]  # of its place in the order of keys
    # The places of its counts and then of its texts, each in the order of their keys.
    is_arranged: int
    counts: int
    texts: int
    ignored: int
    order: Column[int]
    spare: Column[int]
    packed: Column[float]  # as `Engine.packer` lays a row out
    words: Column[int]  # what calls to Python take and give by address
