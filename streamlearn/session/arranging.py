"""Puts rows that are in memory in the order in which a file of them would be learnt."""

from __future__ import annotations

from collections.abc import Collection, Hashable

import numpy as np

from streamlearn.contracts import Block
from streamlearn.features.times import with_dates
from streamlearn.model import Model
from streamlearn.model.series.key_search import require_key
from streamlearn.session.order import Order
from streamlearn.session.shuffling import in_time_order, random_keys
from streamlearn.session.time_finding import find_time


def arranged(block: Block, model: Model, quantities: Collection[Hashable]) -> Block:
    """Give all of a new model's rows by time, shuffled or as they are, and settle its key.

    The `quantities` are the columns that cannot be row numbers.
    """
    schema, search = model.schema, model.search
    require_key(block, schema)
    block = with_dates(block, schema)
    found = None if block.is_sparse else find_time(block, schema, search.is_wanted, schema.time)
    if found:
        search.conclude([model], found.column, found.key, found.times)
        if found.disorder:
            return in_time_order(block, found.column)
    order = Order()
    order.see(block)
    if schema.time or schema.series or not (sorting := order.sorting("y", quantities)):
        return block
    search.close()
    schema.identifiers += sorting.counters
    return block.without(sorting.counters).take(random_keys(np.arange(len(block)), 0).argsort())
