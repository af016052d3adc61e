"""ARFF's words: bare, or in either kind of quotes with backslash escapes."""

from __future__ import annotations

import re

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""

_CELL = re.compile(rf"""\s*+({QUOTED}|(?:[^,'"][^,]*+)?)\s*+(,|\Z)""")
_ENTRY = re.compile(rf"""\s*+([0-9]{{1,9}})\s++({QUOTED}|[^,'"][^,]*+)\s*+(?:,|\Z)""")
_WORD = re.compile(rf"{QUOTED}|[^\s,]+")
_BEFORE_COMMENT = re.compile(rf"(?:{QUOTED}|[^%])*+")
_WEIGHT = re.compile(r",?\s*\{\s*([0-9.]+(?:[eE][-+]?[0-9]+)?)\s*\}\Z")
_CODES = re.compile(r"\\\\|((?:\\u[0-9a-fA-F]{4})+)|\\([0-3][0-7]{2})")
_ESCAPES = {"n": " ", "r": " ", "t": "\t"}


class BadRowError(ValueError):
    """A row cannot be read. The text completes "the row ..."."""


def row_in(line: str) -> tuple[str, float]:
    """Give a line's text, without its comment and its weight, and that weight."""
    if "%" in line and (before := _BEFORE_COMMENT.match(line)):
        line = before[0]
    line = line.strip()
    if line.endswith("}") and (weight := _WEIGHT.search(line, max(line.rfind("{") - 8, 1))):
        try:
            return line[: weight.start()].rstrip(), float(weight[1])
        except ValueError:
            raise BadRowError(f"has the weight {weight[1]!r}, which is not a number") from None
    return line, 1.0


def without_codes(text: str) -> str:
    """Replace escapes such as `\\u00e9` and `\\351` by their characters."""
    return _CODES.sub(_decoded, text)


def _decoded(escape: re.Match[str]) -> str:
    if escape[1]:
        text = bytes.fromhex(escape[1].replace("\\u", "")).decode("utf-16-be", "replace")
    elif escape[2]:
        text = chr(int(escape[2], 8))
    else:
        return escape[0]
    return re.sub(r"""(['"\\])""", r"\\\1", re.sub(r"[\0\n\r]", " ", text))


def unquoted(word: str) -> str:
    """Remove a word's quotes and escapes. A bare `?`, which means no value, becomes empty."""
    word = word.strip()
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return "" if word == "?" else word
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1])


def cells_in(text: str, width: int | None = None) -> list[str]:
    """Split values at commas, tabs and spaces, as Weka does, if that gives `width` of them.

    Otherwise only commas part them, since people write `New York` bare, and leave cells empty.
    """
    words = _WORD.findall(text)
    if len(words) == width and not any(_is_unclosed(word) for word in words):
        return list(map(unquoted, words))
    cells, at = [], 0
    while cell := _CELL.match(text, at):
        cells.append(cell[1])
        if not cell[2]:
            break
        at = cell.end()
    if not cell and cells:
        raise BadRowError("has a quote that is not closed")
    return list(map(unquoted, cells if len(cells) > 1 else words))


def _is_unclosed(word: str) -> bool:
    return word[0] in "'\"" and (len(word) < 2 or word[-1] != word[0])


def entries_in(text: str, width: int) -> dict[int, str]:
    """Give the values of a sparse row, `{index value, ...}`, by index."""
    if not text.endswith("}"):
        raise BadRowError("has a brace that is not closed")
    text, entries, at = text[1:-1].strip(), {}, 0
    while at < len(text):
        if not (entry := _ENTRY.match(text, at)):
            raise BadRowError(f"has {text[at : at + 40]!r} where an index and a value belong")
        if (index := int(entry[1])) >= width:
            raise BadRowError(f"has the index {index}, but the last attribute is {width - 1}")
        entries[index], at = unquoted(entry[2]), entry.end()
    return entries
