"""The fast path for a dictionary, which gives just what `FeatureSpace.run_row` would."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from streamlearn.compiler import units
from streamlearn.compiler.layout import VECTOR_WIDTH
from streamlearn.engine.dictionary_state import DECLINED, IGNORED, Reader
from streamlearn.engine.memory import Memory
from streamlearn.features.names import UNKNOWN

if TYPE_CHECKING:
    from streamlearn.features.space import FeatureSpace

# run(address, x, target, weight): the prediction, or None if the row needs more care.
Run = Callable[[int, Any, Any, Any], float | None]

# NumPy's times are left out, as their numbers are in whatever unit they have.
_NUMBER_TYPES = frozenset([bool, *(np.dtype(code).type for code in "?bhilqBHILQefd")])
_OUT_OF_DATE = -1
_FEATURES_AHEAD = 64
_MOST_MEMO_PLACES = 2**16
# Keys are ranked four vectors at a time. That also covers a row's header and a call's arguments.
_SPARE_WORDS = 4 * VECTOR_WIDTH


class Packer:
    """Runs a row through compiled code, if its values cannot change what any key means.

    `entry` is a `Run` and its address. Only a prediction may be run without the `lock`.
    """

    def __init__(self, space: FeatureSpace, lock: threading.RLock):
        self._space, self._lock = space, lock
        self.entry: tuple[Run, int] = _decline, 0
        self._reader: Memory | None = None
        self._room = memoryview(bytearray(8)).cast("q")
        self._longest = 0
        self.expire()

    def expire(self) -> None:
        """The meaning of some key has changed."""
        self._room[0] = _OUT_OF_DATE

    def try_again(self, x: Any, target: float, weight: float) -> float | None:
        """After the `entry` has declined a row: it may be out of date, or a number be spelt out."""
        # Each of the first rows may change the columns, and is not worth preparing for.
        if type(x) is not dict or not self._space.has_settled:
            return None
        if len(x) > self._room[0] and not (self._reader and self._reader["is_busy"]):
            self._prepare(max(len(x) * 3 // 2, self._longest))
            if (prediction := self._run(x, target, weight)) is not None:
                return prediction
        read = self._space.reader.spelt_numbers(x)
        return self._run(x | read, target, weight) if read else None

    def _run(self, x: Any, target: float, weight: float) -> float | None:
        run, address = self.entry
        return run(address, x, target, weight)

    def _prepare(self, room: int) -> None:
        space, names, reader = self._space, self._space.names, self._reader or Memory(Reader, 1)
        self._room, self._features = reader.cell("room"), reader.cell("features")
        self.expire()
        space.engine.packer(room)
        reader.reserve(len(space.columns) + 2 * room + _SPARE_WORDS)
        # Numbers under these keys may be levels.
        doubtful = [key for key in names.levels if names.positions and space.is_numeric(key)]
        doubtful += [key for key in space.reader.schema.categorical if key not in names.levels]
        roles = dict.fromkeys(doubtful, DECLINED)
        self._objects = {
            "none": None,
            "dict_type": dict,
            "float_type": float,
            "numpy_float_type": np.float64,
            "int_type": int,
            "str_type": str,
            "number_types": _NUMBER_TYPES,
            "roles": roles | space.columns | dict.fromkeys(space.reader.unused(), IGNORED),
            "counts": names.numeric,
            "levels": {key: levels.quick for key, levels in names.levels.items()},
            "held": [None] * room,
            "level_feature": self._level_feature,
            "count_features": self._count_features,
            "make_room": space.window.make_room,
            "judge_window": space.judge_window,
            "run_packed": space.engine.run_packed,
        }
        for name, item in self._objects.items():
            reader.parts["objects"][name] = id(item)
        # Long rows are documents, which have a large vocabulary.
        memo, places = reader.parts["memo"], min(4 ** room.bit_length(), _MOST_MEMO_PLACES)
        memo.reserve(places)
        memo["mask"], memo["latest"] = places - 1, memo["latest"] + 1
        reader["run_row"], reader["loop"] = space.engine.row_entry
        reader["columns"], reader["key"], reader["is_arranged"] = len(space.columns), 0, 0
        reader["absent"][: len(space.columns)] = list(map(space.value_if_absent, space.columns))
        reader["watches_counts"] = space.engine.scales_features
        reader["knows_all"] = not (names.positions or names.is_hashing)
        reader["watched"], self._features[0] = space.window.watched.address, names.size
        codes = space.reader.schema.gaps.codes
        run = functools.partial(_unless_coded, codes) if codes else _compiled()
        self._reader, self.entry = reader, (run, reader.address)
        self._longest = self._room[0] = room

    def _count_features(self, keys: list[Hashable], weight: float) -> list[int]:
        with self._lock:
            features = self._space.names.of_numbers(keys, weight > 0)
            self._reserve()
            return features

    def _level_feature(self, x: Mapping[Any, Any], key: Hashable, weight: float) -> int:
        with self._lock:
            space, names, learning, cell = self._space, self._space.names, weight > 0, x[key]
            if not space.is_text(key):
                return DECLINED
            level = space.reader.level_in(key, cell) if isinstance(cell, str) else None
            if level is None:
                if learning:
                    space.count_gap(key)
                return UNKNOWN
            feature = names.of_level(
                key, level if learning else names.respelt(key, level), learning
            )
            self._reserve()
            return feature

    def _reserve(self) -> None:
        names = self._space.names
        if self._features[0] < (size := names.size):
            if names.is_hashing:
                self.expire()
            self._space.engine.reserve(size + _FEATURES_AHEAD)
            self._features[0] = size + _FEATURES_AHEAD


@functools.cache
def _compiled() -> Run:
    unit = units.Unit(
        title="the reader of dictionaries",
        module="streamlearn.engine.loops.dictionary",
        entries=("run_dictionary",),
        lanes=1,
        functions={},
    )
    return units.load(unit).builtin("run_dictionary")


def _decline(address: int, x: Any, target: float, weight: float) -> None:
    return None


def _unless_coded(
    codes: frozenset[float], address: int, x: Any, target: float, weight: float
) -> float | None:
    try:
        is_plain = codes.isdisjoint(x.values()) and not (weight and target in codes)
    except (AttributeError, TypeError, ValueError):
        return None
    return _compiled()(address, x, target, weight) if is_plain else None
