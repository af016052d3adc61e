"""Opens a JSON file as a stream."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator

from streamlearn import Block, DataError, Request, Stream
from streamlearn.schema import Notation
from streamlearn_plugins.sources.common import empty_stream, is_regular_file
from streamlearn_plugins.sources.lines import clean_text
from streamlearn_plugins.sources.tabular.batch import OPENING_ROWS

from .framing import split_messages
from .reader import JsonReader

_ROWS_INSIDE = re.compile(rb'"(\w{1,40})"\s*:\s*\[\s*([\[{])')
_UNINDENTED_OBJECT = re.compile(rb"\n,? ?\{")
_COLUMNS_INSIDE = re.compile(rb'\s*\{\s*"[^"]*"\s*:\s*(?:\{\s*"\d+"\s*:|\[)')


def open_stream(request: Request, notation: Notation, encoding: str | None) -> Stream:
    origin, reader = request.origin, JsonReader(request, notation)
    texts = clean_text(request, encoding, reader.notes, "jsonl")
    head = next(texts, b"")
    _refuse_rows_inside(head, origin)
    groups = filter(None, split_messages(itertools.chain([head], texts), origin))
    if (messages := next(groups, None)) is None:
        return empty_stream()
    # A live pipe cannot be asked whether more will come.
    may_end = is_regular_file(request.path) and len(messages) < OPENING_ROWS
    ahead = [messages, *itertools.islice(groups, 1)] if may_end else [messages]
    is_whole = may_end and len(ahead) == 1
    if is_whole and len(messages) == 1 and request.labelled:
        _refuse_a_document(messages[0], origin)

    def blocks() -> Iterator[Block]:
        count = 0
        for block in reader.blocks(itertools.chain(ahead, groups)):
            count += len(block)
            yield block
        if count == 1 and request.labelled:
            _refuse_a_document(messages[0], origin)
        if count == len(messages) <= OPENING_ROWS:
            reader.check_names()

    rest, opening = blocks(), []
    for block in rest:
        opening.append(block)
        if reader.is_settled or sum(map(len, opening)) >= OPENING_ROWS:
            break
    if not reader.is_settled:
        causes = (
            f"line {b.lines[f.row]}: {f.reason}"
            for b in opening
            for f in b.faults
            if b.lines is not None
        )
        raise DataError(
            f"{origin} does not hold a JSON object for each row "
            f"({next(causes, 'its objects are empty')}). If it is not JSON, give --format."
        )
    if is_whole:
        reader.check_names()
    return Stream(
        blocks=itertools.chain(opening, rest), target=reader.target, notes=tuple(reader.notes)
    )


def _refuse_rows_inside(head: bytes, origin: str) -> None:
    """Refuse one object whose inner objects each start a line, as GeoJSON's do, like rows."""
    head = head.lstrip()
    if head.startswith(b"{") and (second := _UNINDENTED_OBJECT.search(head)):
        start = head[: second.end()].decode()
        try:
            json.loads(start)
        except json.JSONDecodeError as error:
            # The parser ran out of text, so the second object lies inside the first.
            if error.pos == len(start):
                _refuse_a_document(start.encode(), origin)
        except (RecursionError, ValueError):
            pass


def _refuse_a_document(message: bytes, origin: str) -> None:
    """Refuse one object that holds a whole table, so that it cannot pass for a row."""
    if arrays := _ROWS_INSIDE.findall(message):
        key = next((key for key, item in arrays if item == b"{"), arrays[0][0]).decode()
        raise DataError(
            f"{origin} is one JSON object, whose rows seem to lie under {key!r}. Put an object for "
            f"each row on a line of its own, as jq -c '.{key}[]' does."
        )
    if _COLUMNS_INSIDE.match(message):
        raise DataError(
            f"{origin} is one JSON object, which seems to hold whole columns. Write an object for "
            "each row, as pandas does with to_json(orient='records', lines=True)."
        )
