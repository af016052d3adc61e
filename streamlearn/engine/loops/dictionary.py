"""Reads a Python dictionary into a packed row and runs it, with no Python code between.

It knows keys only as objects to look up. Every value is read afresh at every call. What it learns
of a key holds for as long as the very same object comes in the same place.
"""

from __future__ import annotations

from streamlearn.compiler import cpython
from streamlearn.compiler.calls import call_at, pointer_to
from streamlearn.compiler.intrinsics import as_integers, tail
from streamlearn.compiler.layout import Column
from streamlearn.engine.dictionary_state import (
    COUNT,
    IGNORED,
    TEXT,
    WINDOW_ROWS,
    Reader,
    Watched,
)
from streamlearn.engine.loops import keys
from streamlearn.engine.loops.watching import add_count, needs_judging
from streamlearn.engine.stages.basics import INFINITY, NAN, out_of_line
from streamlearn.engine.state import HEADER

_reader_at, _watched_at = pointer_to(Reader), pointer_to(Watched)
_WORD = 8


def run_dictionary(_: int, arguments: Column[int], count: int) -> int:
    """`(reader's address, x, target, weight)` gives the prediction, or None if x needs care."""
    reader, x = _reader_at(cpython.integer_value(arguments[0])), arguments[1]
    objects, answer = reader.objects, 0
    target, weight = _number(reader, arguments[2]), _number(reader, arguments[3])
    # A subclass of dict might invent values for the keys that it lacks.
    is_plain = cpython.type_of(x) == objects.dict_type and cpython.dict_size(x) <= reader.room
    if is_plain and abs(target) < INFINITY and 0.0 <= weight < INFINITY and not reader.is_busy:
        reader.is_busy = 1
        if _read(reader, x) and _arrange(reader) and _name(reader, x, arguments[3], weight > 0.0):
            answer = _run(reader, target, weight)
        else:
            reader.is_arranged = 0
        reader.is_busy = 0
    if not (answer or cpython.has_error()):
        answer = objects.none
        cpython.keep(answer)
    return answer


def _read(reader: Reader, x: int) -> bool:
    """Take in each value, and change nothing of the model."""
    words, room, at, waiting = reader.words, reader.room, 0, 0
    words[0] = 0
    while cpython.dict_next(x, words, tail(words, 1), tail(words, 2)):
        key, value, is_read = words[1], words[2], True
        if at == room:
            return False
        is_met = key == reader.key[at]
        if cpython.type_of(value) != reader.objects.float_type:
            # A key's own hash or comparison might take the value out of the dictionary.
            cpython.keep(value)
            if not is_met:
                _hold(reader, at, key)
            is_read = (is_met or _meet(reader, at)) and _take(reader, at, value)
            cpython.release(value)
        elif is_met:
            is_read = _take_number(reader, at, cpython.float_value(value))
        else:
            # These are met later, when their entries in the memo have come from memory.
            reader.value[at], reader.spare[waiting] = cpython.float_value(value), at
            waiting += 1
            _hold(reader, at, key)
        if not is_read:
            return False
        at += 1
    if at != reader.size:
        reader.size, reader.is_arranged = at, 0
    for position in range(waiting):
        at = reader.spare[position]
        if not (_meet(reader, at) and _take_number(reader, at, reader.value[at])):
            return False
    return True


@out_of_line
def _hold(reader: Reader, at: int, key: int) -> None:
    """A key that was not in this place before."""
    reader.is_arranged, reader.key[at], reader.unmet[at] = 0, 0, key
    cpython.keep(key)
    cpython.list_set(reader.objects.held, at, key)
    keys.spell(reader, at, key)


def _meet(reader: Reader, at: int) -> bool:
    reader.role[at], reader.feature[at] = COUNT, keys.recall(reader, at)
    if not (reader.feature[at] or _look_up(reader, at, reader.unmet[at])):
        return False
    reader.key[at] = reader.unmet[at]
    return True


@out_of_line
def _look_up(reader: Reader, at: int, key: int) -> bool:
    role = cpython.dict_get(reader.objects.roles, key)
    if role:
        reader.role[at] = cpython.integer_value(role)
        return True
    feature = 0 if cpython.has_error() else cpython.dict_get(reader.objects.counts, key)
    if feature:
        reader.feature[at] = cpython.integer_value(feature)
        keys.note(reader, at)
        return True
    reader.table[at] = 0 if cpython.has_error() else cpython.dict_get(reader.objects.levels, key)
    if reader.table[at]:
        reader.role[at] = TEXT
    return not cpython.has_error()


def _take(reader: Reader, at: int, value: int) -> bool:
    objects, role, kind = reader.objects, reader.role[at], cpython.type_of(value)
    if role <= IGNORED:
        return role == IGNORED
    if role == TEXT and (kind == objects.str_type or cpython.type_flags(kind) & cpython.TEXT_FLAG):
        found = cpython.dict_get(reader.table[at], value)
        reader.feature[at], reader.value[at] = cpython.integer_value(found) if found else 0, 1.0
        return found != 0 or not cpython.has_error()
    number = _number(reader, value)
    is_number = number == number or objects.numpy_float_type == kind or value == objects.none
    return is_number and _take_number(reader, at, number)


def _take_number(reader: Reader, at: int, number: float) -> bool:
    role = reader.role[at]
    if role >= 0:
        reader.packed[HEADER + role] = number
        return True
    if role == COUNT:
        reader.value[at] = number
        return reader.feature[at] != 0 or abs(number) < INFINITY
    if role == TEXT:
        reader.feature[at] = 0
        return number != number
    return role == IGNORED


def _number(reader: Reader, value: int) -> float:
    """NaN for anything but a plain number."""
    objects, kind = reader.objects, cpython.type_of(value)
    if kind == objects.float_type:
        return float(cpython.float_value(value))
    number = NAN
    if kind == objects.int_type:
        number = cpython.integer_as_float(value)
    elif cpython.set_contains(objects.number_types, kind) != 0:
        number = -1.0 if cpython.has_error() else cpython.float_value(value)
    if number == -1.0 and cpython.has_error():
        cpython.clear_error()
        return NAN
    return number


def _arrange(reader: Reader) -> bool:
    if not reader.is_arranged:
        _fill_absent(reader)
        reader.counts = _list_places(reader, COUNT, reader.order)
        texts = tail(reader.order, reader.counts)
        reader.texts = _list_places(reader, TEXT, texts)
        reader.ignored = _list_places(reader, IGNORED, reader.spare)
        is_sorted = keys.sort_by_key(reader, reader.order, reader.counts)
        reader.is_arranged = is_sorted and keys.sort_by_key(reader, texts, reader.texts)
    return reader.is_arranged != 0


def _fill_absent(reader: Reader) -> None:
    is_present = reader.spare
    for column in range(reader.columns):
        is_present[column] = 0
    for at in range(reader.size if reader.columns else 0):
        if reader.role[at] >= 0:
            is_present[reader.role[at]] = 1
    for column in range(reader.columns):
        if not is_present[column]:
            reader.packed[HEADER + column] = reader.absent[column]


def _list_places(reader: Reader, role: int, places: Column[int]) -> int:
    roles, count = reader.role, 0
    for at in range(reader.size):
        places[count] = at
        count += roles[at] == role
    return count


def _name(reader: Reader, x: int, weight: int, learning: bool) -> bool:
    """List the sparse features after the numbers. Python names those that are not known."""
    features, words = as_integers(tail(reader.packed, HEADER + reader.columns)), reader.words
    kept, count = reader.spare, 0
    # Naming may make room for more features.
    ready, taken = reader.features, 0
    if reader.counts and not _name_counts(reader, weight, learning):
        return False
    for position in range(reader.counts + reader.texts):
        at = reader.order[position]
        feature = reader.feature[at]
        if position < reader.counts and not 0 < feature < ready:
            feature, taken = reader.named[taken], taken + 1
        elif not 0 < feature < reader.features:
            words[0], words[1], words[2] = x, reader.key[at], weight
            found = cpython.call(reader.objects.level_feature, words, 3, 0)
            feature = cpython.integer_value(found) if found else -1
            cpython.release(found)
            if feature < 0:
                return False
        features[count], kept[count] = feature, at
        count += feature != 0
    values = tail(reader.packed, HEADER + reader.columns + count)
    for entry in range(count):
        values[entry] = reader.value[kept[entry]]
    as_integers(reader.packed)[1] = count
    return True


@out_of_line
def _name_counts(reader: Reader, weight: int, learning: bool) -> bool:
    """Fill `named` in one call, since a document may have many new words."""
    unknown, count, ready, unready = reader.named, 0, reader.features, 0
    for position in range(reader.counts):
        at = reader.order[position]
        if not reader.feature[at]:
            # It may have been named since its key came to this place.
            found = cpython.dict_get(reader.objects.counts, reader.key[at])
            if not found and cpython.has_error():
                return False
            reader.feature[at] = cpython.integer_value(found) if found else 0
        unknown[count] = at
        count += not 0 < reader.feature[at] < ready
        unready += reader.feature[at] >= ready
    if not count or (reader.knows_all and not (learning or unready)):
        for at in range(count):
            reader.named[at] = 0
        return True
    listed = cpython.new_list(count)
    for at in range(count if listed else 0):
        cpython.keep(reader.key[unknown[at]])
        cpython.list_set(listed, at, reader.key[unknown[at]])
    reader.words[0], reader.words[1] = listed, weight
    cpython.keep(weight)
    found = _call_with_new(reader.objects.count_features, reader.words, 2)
    for at in range(count if found else 0):
        reader.named[at] = cpython.integer_value(cpython.list_get(found, at))
    cpython.release(found)
    return found != 0


def _run(reader: Reader, target: float, weight: float) -> int:
    packed, answer = reader.packed, 0
    as_integers(packed)[0] = reader.columns
    packed[2], packed[3] = target, weight
    if reader.run_row:
        answer = cpython.new_float(call_at(reader.run_row, reader.loop, packed))
    else:
        size = HEADER + reader.columns + 2 * as_integers(packed)[1]
        reader.words[0] = cpython.new_bytes(packed, _WORD * size)
        answer = _call_with_new(reader.objects.run_packed, reader.words, 1)
    is_watched = _watched_at(reader.watched).rows or reader.watches_counts * reader.counts
    if answer and weight > 0.0 and is_watched:
        prediction = cpython.float_value(answer)
        if prediction == prediction and not _watch(reader):
            cpython.release(answer)
            return 0
    return answer


@out_of_line
def _watch(reader: Reader) -> bool:
    """In a learnt row every count has a feature."""
    watched, counts = _watched_at(reader.watched), reader.counts
    features, entries = tail(reader.packed, HEADER + reader.columns), as_integers(reader.packed)[1]
    if watched.entries + counts >= watched.room and not _tell(
        reader, reader.objects.make_room, counts
    ):
        return False
    for entry in range(counts):
        at = reader.order[entry]
        feature, is_own = as_integers(features)[entry], reader.feature[at] != 0
        if not add_count(watched, reader.key[at], feature, is_own, reader.value[at]):
            return False
    watched.rows += 1
    size = reader.size - reader.ignored - (entries - counts)
    if watched.rows == WINDOW_ROWS and needs_judging(watched):
        return _tell(reader, reader.objects.judge_window, size)
    return not cpython.has_error()


@out_of_line
def _tell(reader: Reader, function: int, number: int) -> bool:
    reader.words[0] = cpython.new_integer(number)
    answer = _call_with_new(function, reader.words, 1)
    cpython.release(answer)
    return answer != 0


@out_of_line
def _call_with_new(function: int, arguments: Column[int], count: int) -> int:
    """Call a function on objects that were made for it, unless making one of them failed."""
    answer = 0 if cpython.has_error() else cpython.call(function, arguments, count, 0)
    for at in range(count):
        cpython.release(arguments[at])
    return answer
