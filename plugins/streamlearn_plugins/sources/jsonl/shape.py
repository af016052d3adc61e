"""The keys and types that a file's objects have had, so that polars can parse others like them."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from streamlearn_plugins.sources.tabular.batch import tidy_name
from streamlearn_plugins.sources.tabular.blocks import BlockMaker
from streamlearn_plugins.sources.tabular.key_columns import MOST_LATER_COLUMNS, KeyColumns
from streamlearn_plugins.sources.tabular.nesting import writable

from .messages import object_in

# Each level doubles the length of the pattern.
_MOST_LEVELS = 8
# polars spends time on each key that a row lacks, and Python only on those that it has.
_MOST_KEYS_PER_VALUE = 30
_SPACE = r"[ \t\r\n]*"
# These patterns leave out what polars refuses, or reads otherwise than Python: half of a surrogate
# pair, a control character, a number beyond a float, and a numeral whose spelling it would change.
_CODE = r"(?i-u:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2}|d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u{_CODE})*"'
_NUMBER = r"-?(?:0|[1-9][0-9]{0,18})(?:\.[0-9]+)?(?:[eE][-+]?[012]?[0-9]{1,2})?"
_FRACTION = r"-?(?:0|[1-9][0-9]{0,9})\.[0-9]{0,3}(?:9|[1-8][0-9]*)"
_SPELT_ALIKE = rf"0|-?[1-9][0-9]{{0,18}}|{_FRACTION}"
_WHOLE_LABEL = r"(?:0|-?[1-9][0-9]{0,8})\.0"
# The parser can tell NaN after such a key from the same letters inside a string.
_WORD_END = re.compile(r"\w\Z", re.ASCII)
_POSITION = re.compile(r"\.[0-9]+(?=\.|\Z)")

# An object's members by key; an array, as a list of its one kind of item; or a value's types.
Node = dict[str, "Node"] | list["Node"] | set[type]


class Grammar(NamedTuple):
    """A regular expression for some JSON values, and the polars type that parses them.

    Where there are `only_numbers`, polars itself refuses any value of another type.
    """

    dtype: pl.DataType
    pattern: str
    only_numbers: bool


class Shape:
    """The keys and types of the messages so far. `grammar` is None if polars would not help."""

    def __init__(self) -> None:
        self.grammar: Grammar | None = None
        self._members: dict[str, Node] = {}
        self._uses: Counter[str] = Counter()
        self._room = self._widest = 0
        # The key under which each name lies. Every position in an array is written as 0.
        self._keys: dict[str, str] = {}

    def widen(self, examples: Sequence[bytes], maker: BlockMaker, keys: KeyColumns) -> None:
        """Take in some good messages, and make a `grammar` for the columns as they now are."""
        if not examples:
            return
        self._room = len(keys.names) + MOST_LATER_COLUMNS - self._uses.total()
        for example in examples:
            self._widened(self._members, object_in(example), 0)
            self._widest = max(self._widest, example.count(b":"))
        if self._uses.total() > _MOST_KEYS_PER_VALUE * self._widest:
            self.grammar = None
            return
        self._keys = {}
        grammar = self._grammar(self._members, None, maker, keys)
        self.grammar = grammar._replace(pattern=rf"\A{_SPACE}{grammar.pattern}{_SPACE}\z")

    def null_pattern(self, name: str) -> tuple[str, bool]:
        """Give a pattern for the objects in which a name is null, and say if it fits no others."""
        if (key := self._keys.get(name, self._keys.get(_POSITION.sub(".0", name)))) is None:
            return rf"[:,\[]{_SPACE}null", False
        is_exact = self._uses[key] == 1 and not _POSITION.search(name)
        return f"[{{,]{_SPACE}(?:{_spellings(key)}){_SPACE}:{_SPACE}null", is_exact

    def _widened(self, node: Node, value: Any, depth: int) -> Node:
        """Add a value to a node, unless one is an object or an array and the other is not."""
        if depth > _MOST_LEVELS:
            return node
        if not node and type(value) in (dict, list):
            node = node if type(node) is type(value) else type(value)()
        if isinstance(node, dict) and type(value) is dict:
            for key, member in value.items():
                if key not in node and self._room > 0 and key == writable(key):
                    node[key] = set()
                    self._uses[key] += 1
                    self._room -= 1
                if key in node:
                    node[key] = self._widened(node[key], member, depth + 1)
        elif isinstance(node, list) and type(value) is list:
            for item in value:
                node[:] = [self._widened(node[0] if node else set(), item, depth + 1)]
        elif isinstance(node, set) and type(value) in (str, int, float, bool):
            node.add(type(value))
        return node

    def _grammar(
        self, node: Node, name: str | None, maker: BlockMaker, keys: KeyColumns
    ) -> Grammar:
        """Describe the values of a node. Only the whole object has no `name`."""
        if isinstance(node, set):
            return _value_grammar(node, name or "", maker, keys)
        if isinstance(node, list):
            if node and not isinstance(node[0], set):
                dtype, pattern, _ = self._grammar(node[0], f"{name}.0", maker, keys)
            elif node and str in node[0]:
                dtype, pattern = pl.String(), _STRING
            else:
                dtype, pattern = pl.Float64(), f"{_NUMBER}|true|false"
            return Grammar(pl.List(dtype), rf"\[{_listed(f'(?:{pattern}|null)')}\]", False)
        members, by_pattern = {}, defaultdict(list)
        for key, member in node.items():
            inner = tidy_name(key) if name is None else f"{name}.{tidy_name(key)}"
            if inner in self._keys:
                # Python settles which of two keys gives the name its value.
                continue
            members[key] = self._grammar(member, inner, maker, keys)
            pattern = f"{_SPACE}:{_SPACE}(?:{members[key].pattern}|null)"
            self._keys[inner] = key
            is_column = not _POSITION.search(inner) and inner not in keys.flags
            if is_column and maker.ignores_nan(inner) and _WORD_END.search(key):
                pattern += "| ?: ?NaN"
            by_pattern[pattern].append(_spellings(key))
        pairs = "|".join(f"(?:{'|'.join(spelt)})(?:{rest})" for rest, spelt in by_pattern.items())
        return Grammar(
            pl.Struct({key: member.dtype for key, member in members.items()}),
            rf"\{{{_listed(f'(?:{pairs})') if pairs else _SPACE}\}}",
            all(member.only_numbers for member in members.values()),
        )


def _value_grammar(types: set[type], name: str, maker: BlockMaker, keys: KeyColumns) -> Grammar:
    if str not in types and maker.takes_numbers(name):
        return Grammar(pl.Float64(), f"{_NUMBER}|true|false", bool not in types)
    numbers = _NUMBER if maker.is_plain(name) or not keys.is_used(name) else _SPELT_ALIKE
    if maker.is_label(name):
        numbers += f"|{_WHOLE_LABEL}"
    return Grammar(pl.String(), f"{_STRING}|{numbers}|true|false", False)


def _listed(item: str) -> str:
    return f"{_SPACE}(?:{item}(?:{_SPACE},{_SPACE}{item})*{_SPACE})?"


def _spellings(key: str) -> str:
    spelt = dict.fromkeys(json.dumps(key, ensure_ascii=escapes) for escapes in (False, True))
    return "|".join(map(pl.escape_regex, spelt))
