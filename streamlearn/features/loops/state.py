"""The memory of a vocabulary, as compiled code sees it."""

from __future__ import annotations

from typing import Annotated, ClassVar

from streamlearn.compiler.layout import Column, Names, Record

UNKNOWN = 0
# The group of the numeric names. Each text column has one of its own.
COUNTS = 0
# This many names get a feature at first sight. Later ones wait for their second row.
FREE_START = 2**18
# A feature's rows are counted up to this many, which make its name common enough to be saved.
COMMON_ROWS = 5
ROW_BITS = 3
# Keys are judged to be columns or counts by this many rows at a time.
WINDOW_ROWS = 32
# The bytes of a name that are kept.
LONGEST_NAME = 200
# This is added to a slot's feature while the name is not known, as after loading a rare one.
NAMELESS = 1 << 48
# A name that starts with this byte is a whole number, in hexadecimal.
INDEX_MARK = 1
# The code points whose case is ignored in a fold: those of the alphabets that have two cases.
CASED_POINTS, POINT_BITS = 0x2000, 21
# Why a mapping was not run.
NO_ROOM, DOUBTFUL, NO_ENTRY = 1, 2, 3
# The words that describe one part of a block: the addresses of its codes, and of the bytes, starts
# and ends of its names; then a column's group, or the addresses of the sparse starts and values.
PART_WORDS = 6
# This many cells are hashed, and their slots prefetched, before the first is looked up.
CELLS_AHEAD = 2048
# Other tables are prefetched this many entries ahead.
FETCHED_AHEAD = 64


class Slots(Record):
    """A hash table from keys to features. Each process lays it out anew."""

    interleaved: ClassVar[tuple[Names, ...]] = (("key", "feature"),)

    mask: int
    multiplier: int
    key: Column[int]
    feature: Column[int]  # 0 in a free slot; for a dense column, the complement of its number


class Features(Record):
    key: Column[int]  # 0 for a flag, a matrix's column, or an id that is not in use
    fold: Column[int]  # the key that a level shares with its other spellings
    group: Column[int]
    use: Column[int]  # its latest row, above `ROW_BITS` bits that count its rows
    name_start: Column[int]  # in the arena
    name_size: Column[int]  # 0 if it is not known
    free: Column[int]  # a stack of the ids that may be given again


class Groups(Record):
    seed: Column[int]  # of its keys
    met: Column[int]  # how often a name in it had no feature when it was learnt
    rows: Column[int]  # how many learnt rows have had a level in it


class Words(Record):
    size: int  # in use; for the arena, in bytes
    word: Column[int]


class Cells(Record):
    """The keys and values of the rows in hand. A key of 0 stands for nothing."""

    interleaved: ClassVar[tuple[Names, ...]] = (("key", "value"), ("address", "size", "group"))

    earlier: int  # how many cells came before these
    key: Column[int]
    value: Column[float]
    # Each name of a mapping. For a whole number, the address is the number and the size -1.
    address: Column[int]
    size: Column[int]
    group: Column[int]


class Ids(Record):
    """The dense columns whose whole numbers are also levels."""

    count: int
    digits: Annotated[Column[int], 8]  # where the current one is spelt
    column: Column[int]
    group: Column[int]


class Packed(Record):
    """The buffers and addresses with which compiled code hands one row to the engine."""

    run_row: int  # the address of the engine's entry, or 0 if Python must call it
    loop: int
    absent: Column[float]  # each dense column's value in a mapping that lacks it
    row: Column[float]  # as `Engine.packer` lays it out
    values: Column[float]
    cells: int


class KeyMemory(Record):
    slots: Slots
    folds: Slots  # from a fold to its one level, or to -1; filled only when one is asked for
    features: Features
    groups: Groups
    arena: Words  # the names' bytes
    waiting: Words  # the keys that have come in one row. A newer one takes an older one's place
    repeats: Words  # finds the cell that has a key, among those of one row
    cells: Cells
    packed: Packed
    ids: Ids
    size: int  # the ids given so far
    room: int  # the ids that have memory, here and in the engine
    longest_mapping: int  # in cells, for which there is memory
    gap_words: int  # the address of `GAP_WORDS`
    lower: int  # the address of `lower_cases`
    arena_address: int
    arena_used: int
    free_count: int
    folded: int  # the features below this one are in `folds`
    live: int  # the features that have a key
    born: int  # the features that have ever been given a key
    limit: int
    rows: int  # that were learnt
    rows_in_hand: int  # that have been encoded to be learnt
    is_repeating: int  # the rows were learnt before, and so are no new sightings
    next_eviction: int
    is_full: int  # a key has earned a feature, and there is none to give
    quiet_until: int  # the last row before the next window
    is_due: int  # Python must watch the mapping that was just learnt
    columns: int
    first_position: int
    positions: int
    refusal: int
