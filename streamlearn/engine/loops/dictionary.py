"""Reads a Python dictionary into a packed row and runs it, with no Python code between.

It knows keys only as objects to look up. Every value is read afresh at every call. What it learns
of a key holds for as long as the very same object comes in the same place.
"""

from __future__ import annotations

from streamlearn.compiler import cpython
from streamlearn.compiler.calls import byte_at, call_at, pointer_to
from streamlearn.compiler.intrinsics import as_integers, tail
from streamlearn.compiler.layout import Column
from streamlearn.engine.dictionary_state import COUNT, DECLINED, IGNORED, TEXT, Reader
from streamlearn.engine.stages.basics import INFINITY, NAN, out_of_line

_reader_at = pointer_to(Reader)
_HEADER, _WORD = 4, 8
_HINTED_BYTES = 7


def run_dictionary(_: int, arguments: Column[int], count: int) -> int:
    """`(reader's address, x, target, weight)` gives the prediction, or None if x needs care."""
    reader, x = _reader_at(cpython.integer_value(arguments[0])), arguments[1]
    objects, answer = reader.objects, 0
    target, weight = _number(reader, arguments[2]), _number(reader, arguments[3])
    # A subclass of dict might invent values for the keys that it lacks.
    is_plain = cpython.type_of(x) == objects.dict_type and cpython.dict_size(x) <= reader.room
    if is_plain and abs(target) < INFINITY and 0.0 <= weight < INFINITY and not reader.is_busy:
        reader.is_busy = 1
        if _read(reader, x) and _arrange(reader) and _name(reader, x, arguments[3]):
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
    words, room, at = reader.words, reader.room, 0
    words[0] = 0
    while cpython.dict_next(x, words, tail(words, 1), tail(words, 2)):
        key, value = words[1], words[2]
        if at == room:
            return False
        role = reader.role[at] if key == reader.key[at] else DECLINED
        if role >= 0 and cpython.type_of(value) == reader.objects.float_type:
            reader.packed[_HEADER + role] = cpython.float_value(value)
            at += 1
            continue
        # A key's own hash or comparison might take the value out of the dictionary.
        cpython.keep(value)
        is_read = (key == reader.key[at] or _meet(reader, at, key)) and _take(reader, at, value)
        cpython.release(value)
        if not is_read:
            return False
        at += 1
    if at != reader.size:
        reader.size, reader.is_arranged = at, 0
    return True


def _meet(reader: Reader, at: int, key: int) -> bool:
    """Find the role of a key that was not in this place before."""
    reader.is_arranged = reader.key[at] = 0
    cpython.keep(key)
    cpython.list_set(reader.objects.held, at, key)
    reader.role[at], reader.feature[at] = COUNT, 0
    role = cpython.dict_get(reader.objects.roles, key)
    if role:
        reader.role[at] = cpython.integer_value(role)
    elif cpython.has_error() or not _meet_sparse(reader, at, key):
        return False
    reader.key[at] = key
    return True


def _meet_sparse(reader: Reader, at: int, key: int) -> bool:
    feature = cpython.dict_get(reader.objects.counts, key)
    if feature:
        reader.feature[at] = cpython.integer_value(feature)
        return True
    reader.table[at] = 0 if cpython.has_error() else cpython.dict_get(reader.objects.levels, key)
    if reader.table[at]:
        reader.role[at] = TEXT
    return not cpython.has_error()


def _take(reader: Reader, at: int, value: int) -> bool:
    objects, role, kind = reader.objects, reader.role[at], cpython.type_of(value)
    if role <= IGNORED:
        return role == IGNORED
    if role == TEXT:
        reader.feature[at], reader.value[at] = 0, 1.0
        if kind == objects.str_type or cpython.type_flags(kind) & cpython.TEXT_FLAG:
            found = cpython.dict_get(reader.table[at], value)
            if found:
                reader.feature[at] = cpython.integer_value(found)
            return found != 0 or not cpython.has_error()
    number = _number(reader, value)
    may_be_gap = kind == objects.float_type or objects.numpy_float_type == kind
    if number != number and not (may_be_gap or value == objects.none):
        return False
    if role == TEXT:
        return number != number
    if role == COUNT:
        reader.value[at] = number
        return reader.feature[at] != 0 or abs(number) < INFINITY
    reader.packed[_HEADER + role] = number
    return True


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
        is_sorted = _sort(reader, reader.order, reader.counts)
        reader.is_arranged = is_sorted and _sort(reader, texts, reader.texts)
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
            reader.packed[_HEADER + column] = reader.absent[column]


def _list_places(reader: Reader, role: int, places: Column[int]) -> int:
    roles, count = reader.role, 0
    for at in range(reader.size):
        places[count] = at
        count += roles[at] == role
    return count


@out_of_line
def _sort(reader: Reader, places: Column[int], count: int) -> bool:
    """A merge sort by key, which asks Python only where the hints tie."""
    if count < 2:
        return True
    _find_hints(reader, places, count)
    source, target, hints, width = places, reader.spare, reader.hint, 1
    while width < count:
        for start in range(0, count, 2 * width):
            middle = start + width if start + width < count else count
            end = middle + width if middle + width < count else count
            left, right = start, middle
            while left < middle and right < end:
                first, second = source[left], source[right]
                turns = int(hints[second] < hints[first])
                if hints[second] == hints[first]:
                    turns = cpython.compare(reader.key[second], reader.key[first], cpython.LESS)
                    if turns < 0:
                        cpython.clear_error()
                        return False
                target[left + right - middle] = first + turns * (second - first)
                left, right = left + 1 - turns, right + turns
            rest = left if left < middle else right
            for at in range(left + right - middle, end):
                target[at] = source[rest]
                rest += 1
        source, target, width = target, source, 2 * width
    for at in range(count):
        places[at] = source[at]
    return True


def _find_hints(reader: Reader, places: Column[int], count: int) -> None:
    """An integer's value, or the first bytes of a text. Keys of other or mixed types all tie."""
    objects, kind = reader.objects, cpython.type_of(reader.key[places[0]])
    are_alike = kind == objects.str_type or kind == objects.int_type
    for at in range(count):
        key, hint = reader.key[places[at]], 0
        are_alike = are_alike and cpython.type_of(key) == kind
        if are_alike and kind == objects.int_type:
            hint = cpython.integer_value(key)
        elif are_alike:
            text = cpython.utf8(key, reader.words)
            hint = _first_bytes(text, reader.words[0]) if text else -1
        if hint == -1 and cpython.has_error():
            cpython.clear_error()
            are_alike = False
        reader.hint[places[at]] = hint
    for at in range(0 if are_alike else count):
        reader.hint[places[at]] = 0


def _first_bytes(text: int, size: int) -> int:
    """A short text is padded with the zero that ends it."""
    hint = 0
    for at in range(_HINTED_BYTES):
        hint = hint << 8 | byte_at(text + (at if at < size else size))
    return hint


def _name(reader: Reader, x: int, weight: int) -> bool:
    """List the sparse features after the numbers. Python names those that are not known."""
    features, words = as_integers(tail(reader.packed, _HEADER + reader.columns)), reader.words
    kept, count = reader.spare, 0
    for position in range(reader.counts + reader.texts):
        at = reader.order[position]
        feature = reader.feature[at]
        if not 0 < feature < reader.features:
            words[0], words[1], words[2] = x, reader.key[at], weight
            found = cpython.call(reader.objects.feature_of, words, 3, 0)
            feature = cpython.integer_value(found) if found else -1
            cpython.release(found)
            if feature < 0:
                return False
        features[count], kept[count] = feature, at
        count += feature != 0
    values = tail(reader.packed, _HEADER + reader.columns + count)
    for entry in range(count):
        values[entry] = reader.value[kept[entry]]
    as_integers(reader.packed)[1] = count
    return True


def _run(reader: Reader, target: float, weight: float) -> int:
    packed, answer = reader.packed, 0
    as_integers(packed)[0] = reader.columns
    packed[2], packed[3] = target, weight
    if reader.run_row:
        answer = cpython.new_float(call_at(reader.run_row, reader.loop, packed))
    else:
        size = _HEADER + reader.columns + 2 * as_integers(packed)[1]
        reader.words[0] = cpython.new_bytes(packed, _WORD * size)
        answer = _call_with_new(reader.objects.run_packed, reader.words, 1)
    if answer and weight > 0.0 and (reader.watches_all or reader.watches_counts * reader.counts):
        prediction = cpython.float_value(answer)
        if prediction == prediction and not _report_counts(reader):
            cpython.release(answer)
            return 0
    return answer


@out_of_line
def _report_counts(reader: Reader) -> bool:
    """In a learnt row every count has a feature."""
    words, counts, entries = reader.words, reader.counts, as_integers(reader.packed)[1]
    keys, features = cpython.new_list(counts), tail(reader.packed, _HEADER + reader.columns)
    for position in range(counts if keys else 0):
        key = reader.key[reader.order[position]]
        cpython.keep(key)
        cpython.list_set(keys, position, key)
    words[0], words[1] = keys, cpython.new_bytes(features, _WORD * counts)
    words[2] = cpython.new_bytes(tail(features, entries), _WORD * counts)
    words[3] = cpython.new_integer(reader.size - reader.ignored - (entries - counts))
    answer = _call_with_new(reader.objects.watch, words, 4)
    cpython.release(answer)
    return answer != 0


@out_of_line
def _call_with_new(function: int, arguments: Column[int], count: int) -> int:
    """Call a function on objects that were made for it, unless making one of them failed."""
    answer = 0 if cpython.has_error() else cpython.call(function, arguments, count, 0)
    for at in range(count):
        cpython.release(arguments[at])
    return answer
