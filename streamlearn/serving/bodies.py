"""From the body of a request to blocks. One bad row refuses them all."""

from __future__ import annotations

import codecs
import contextlib
import itertools
import json
import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from streamlearn.contracts import Block
from streamlearn.errors import DataError
from streamlearn.inputs.formats import open_bytes
from streamlearn.model import Model
from streamlearn.registry import installed_registry
from streamlearn.schema import Kind
from streamlearn.schema.schema import DEFAULT_TARGET
from streamlearn.session.reading import Reading

Row = dict[str, Any]

MOST_ROWS = 100_000
_MOST_KINDS = 1000
_ORIGIN = "The request"
_TOO_DEEP = "The body is nested too deeply."
_decode = json.JSONDecoder().decode

_MOST_REASONS = 1000


class MalformedError(DataError):
    """A body that is neither a JSON object nor a list of them."""


def unmarked(body: bytes) -> bytes:
    """Convert a body that starts with a byte-order mark, as on Windows, to plain UTF-8."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeError):
            return body.decode("utf-16").encode()
    return body.removeprefix(codecs.BOM_UTF8)


def parse_rows(body: bytes) -> tuple[list[Row], bool]:
    """Parse a JSON body. Return its rows, and whether they came in a list."""
    try:
        found = _decode(body.decode())
    except RecursionError:
        raise MalformedError(_TOO_DEEP) from None
    except ValueError as error:
        raise MalformedError(f"The body is not JSON in UTF-8: {error}.") from None
    if type(found) is dict:
        return [found], False
    if type(found) is not list:
        raise MalformedError("The body must be a JSON object, or a list of them.")
    if len(found) > MOST_ROWS:
        raise DataError(f"A list may hold {MOST_ROWS:,} rows, and this has {len(found):,}.")
    for number, row in enumerate(found, 1):
        if type(row) is not dict:
            raise MalformedError(f"Row {number} is not a JSON object.")
    return found, True


def parse_explain(query: bytes) -> int:
    """Read how many reasons a URL's query asks for."""
    asked = dict(parse_qsl(query.decode("latin-1"), keep_blank_values=True)).get("explain", "0")
    if not (re.fullmatch("[0-9]{1,4}", asked) and int(asked) <= _MOST_REASONS):
        raise MalformedError(f"explain is a number of reasons up to {_MOST_REASONS}: ?explain=3.")
    return int(asked)


def parse_restore(body: bytes) -> tuple[int, bool]:
    """Read the body of `/restore`: its `version`, and whether to `reread`."""
    rows, is_list = parse_rows(body)
    asked = {"reread": False} | ({} if is_list else rows[0])
    if {key: type(value) for key, value in asked.items()} != {"version": int, "reread": bool}:
        raise MalformedError('The body must be like {"version": 12}. GET /versions lists them.')
    return asked["version"], asked["reread"]


def read_rows(
    model: Model, rows: list[Row], is_labelled: bool
) -> tuple[list[Block], dict[Hashable, Kind]]:
    """Read rows as a JSON Lines file. Return the blocks, and the column kinds after them."""
    model.note_kinds()
    schema = replace(model.schema, kinds=dict(model.schema.kinds))
    reading = Reading(data=[_ORIGIN], keep=[schema.id] if schema.id else [])
    reading = replace(reading, reads_target=model.derivation.needs_order)
    request = reading.request(model.settings.loss.task, schema, model.history, is_labelled)
    # Unlike a file, a request may well lack these in every row.
    blank = dict.fromkeys(filter(None, (request.target, schema.id)))
    # With one more row, which is cut off again, a single one is not taken for a whole table.
    try:
        lines = [
            json.dumps(blank | row) for row in (*rows, {schema.target or DEFAULT_TARGET: None})
        ]
    except RecursionError:
        raise MalformedError(_TOO_DEEP) from None
    request = replace(request, origin=_ORIGIN)
    stream = open_bytes(installed_registry(), ".jsonl", "\n".join([*lines, ""]).encode(), request)
    blocks, done = [], 0
    for whole in stream.blocks:
        if block := whole[: len(rows) - done]:
            for fault in block.faults:
                raise refusal(done + fault.row, fault.reason)
            blocks.append(block)
            done += len(block)
    # Keys may be endless, as words are. A plain number loses nothing if its kind is not kept.
    room = max(len(model.schema.kinds), _MOST_KINDS)
    return blocks, dict(itertools.islice(schema.kinds.items(), room))


def mentions(rows: list[Row], name: str) -> bool:
    """Say whether some row has the key `name`, or the outer key of one such as `order.id`."""
    return any(name in row or name.partition(".")[0] in row for row in rows)


def refusal(row: int, reason: str) -> DataError:
    return DataError(f"Row {row + 1}: {reason}.")
