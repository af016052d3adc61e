"""The checks of a feature plugin: it looks at no later row, and batching changes nothing."""

from __future__ import annotations

import contextlib
import copy
import json
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn.checks import learning
from streamlearn.checks.results import Check, CheckOptions, Inapplicable, Refuted
from streamlearn.contracts import Block, Categories, Deriver, Request
from streamlearn.errors import StreamlearnError
from streamlearn.inputs import open_inputs
from streamlearn.model import Learner, Settings
from streamlearn.model.deriving import BlockTable, Derivation
from streamlearn.registry import installed_registry
from streamlearn.schema import Dates, Schema

_ROWS = 120
_PLAIN: dict[str, Any] = {
    "loss": learning.PLAIN_LOSSES["regression"],
    "mirror": learning.PLAIN_MIRROR,
}
_WORDS = "the quick brown fox jumps over a lazy dog near some old barn".split()  # noqa: SIM905


class _Asking(BlockTable):
    """A table that records which columns a plugin asks for."""

    asked: list[Hashable]

    def __getitem__(self, name: Hashable) -> Any:
        self.asked.append(name)
        return super().__getitem__(name)

    def categories(self, name: Hashable) -> Categories:
        self.asked.append(name)
        return super().categories(name)

    def __contains__(self, name: Hashable) -> bool:
        self.asked.append(name)
        return True


class DeriverProbe:
    """A feature plugin with rows to check it on: the sample's, or made up to suit it."""

    def __init__(self, deriver: Deriver, given: object, options: CheckOptions):
        self.deriver, self.given, self.schema = deriver, given, Schema(target="y")
        self._reader = Learner(
            Settings.resolve(installed_registry(), **_PLAIN), self.schema
        ).space.reader
        if options.sample:
            stream = next(
                open_inputs(
                    installed_registry(), [options.sample], None, Request(schema=self.schema)
                )
            )
            self.schema.target, self.rows = stream.target, next(iter(stream.blocks))[:_ROWS]
            return
        self.schema.kinds["day"], self.rows = Dates(), _made_up([], [])
        table = _Asking(self.rows, self._reader)
        table.asked = []
        with contextlib.suppress(Exception):
            deriver.derive(table, {})
        wanted = [
            n for n in dict.fromkeys(table.asked) if n not in BlockTable(self.rows, self._reader)
        ]
        self.rows = _made_up(wanted, [])
        try:
            if self.derived([self.rows]) != self.plain(self.rows) and not self._drops_numbers(
                wanted
            ):
                return
        except (StreamlearnError, Refuted):
            pass
        self.rows = _made_up([], wanted)

    def derived(self, blocks: Iterable[Block], hidden: int = 0) -> list[dict[Any, Any]]:
        derivation, rows = Derivation([self.deriver], ["being checked"]), []
        for block in blocks:
            before = copy.deepcopy(derivation.export()["states"])
            found, table = derivation.apply(
                block, self._reader, np.full(len(block), hidden), is_learnt=True
            )
            if repr(derivation.export()["states"]) != repr(before):
                raise Refuted("derive changed the state, so predicting would change the model.")
            derivation.update(table)
            self.state = derivation.export()["states"][0]
            rows += self.plain(found)
        return rows

    def one_by_one(self) -> Iterator[dict[Any, Any]]:
        """Derive each row from a mapping, as `learn_one` does."""
        derivation = Derivation([self.deriver], ["being checked"])
        for x, y in zip(
            self.rows.to_records(),
            BlockTable(self.rows, self._reader)[self.schema.target],
            strict=True,
        ):
            found, table = derivation.apply_to_row(x, self._reader, is_learnt=True)
            table.y, table.has_label = y, isinstance(self.rows.target, Categories)
            derivation.update(table)
            yield self.plain(Block(records=[found], target=np.zeros(1)))[0]

    @staticmethod
    def plain(block: Block) -> list[dict[Any, Any]]:
        return [
            {k: v for k, v in x.items() if v is not None and v == v} for x in block.to_records()
        ]

    def _drops_numbers(self, names: list[Hashable]) -> bool:
        return any(name not in self.derived([self.rows])[0] for name in names)


def derives(probe: DeriverProbe) -> str:
    before, after = probe.plain(probe.rows), probe.derived([probe.rows])
    new = {key for x, y in zip(before, after, strict=True) for key in y if x.get(key) != y[key]}
    if not new:
        raise Inapplicable("It adds nothing to these rows. Give a file of your own as --sample.")
    try:
        json.dumps(probe.state, default=bytes.hex)
    except TypeError as error:
        raise Refuted(f"Its state cannot be saved: {error}.") from None
    return f"It adds features such as {min(map(str, new))!r}."


def looks_only_back(probe: DeriverProbe) -> str:
    rows = probe.rows
    for hidden in (0, 5):
        expected = probe.derived([rows], hidden)
        for row in (hidden, 17, len(rows) // 2):
            later = rows.take(np.arange(len(rows) - 1, row + 9, -1))
            changed = Block.concat([rows[: row + 1], later])
            assert isinstance(changed.target, np.ndarray)
            unknown = np.arange(len(changed)) >= row - hidden
            changed = replace(changed, target=changed.target + 1000.0 * unknown)
            if (
                key := _difference(expected[row], probe.derived([changed], hidden)[row])
            ) is not None:
                raise Refuted(
                    f"{key!r} of row {row + 1} changes with later rows, or with a target that is "
                    "not yet known. Its scores would be too good to be true."
                )
    return "No row's features depend on a later row, or on a target that is not yet known."


def ignores_batching(probe: DeriverProbe) -> str:
    rows, expected = probe.rows, probe.derived([probe.rows])
    for size in (1, 7):
        found = probe.derived(rows[first : first + size] for first in range(0, len(rows), size))
        for row, pair in enumerate(zip(expected, found, strict=True)):
            if (key := _difference(*pair)) is not None:
                raise Refuted(
                    f"{key!r} of row {row + 1} is {pair[0].get(key)!r} in one batch, and "
                    f"{pair[1].get(key)!r} in batches of {size}. Keep earlier rows in the state."
                )
    for row, x in enumerate(probe.one_by_one() if probe.deriver.derive_row else ()):
        if (key := _difference(expected[row], x)) is not None:
            raise Refuted(
                f"{key!r} of row {row + 1} is {expected[row].get(key)!r} from derive, and "
                f"{x.get(key)!r} from derive_row."
            )
    return "Batches of any size give the same features."


def saves_and_resumes(probe: DeriverProbe) -> str:
    rows, half = probe.rows, len(probe.rows) // 2
    parts = [rows], [rows[:half]], [rows[half:]]
    return learning.require_same_after_saving(*parts, derive=["none", probe.given], **_PLAIN)


def _difference(first: dict[Any, Any], second: dict[Any, Any]) -> Hashable | None:
    return next((key for key in {**first, **second} if first.get(key) != second.get(key)), None)


def _made_up(numeric: list[Hashable], text: list[Hashable]) -> Block:
    random = np.random.default_rng(0)
    days = 1.7e9 + 20_000.0 * np.arange(_ROWS)
    notes = [" ".join(random.choice(_WORDS, 12)) for _ in range(20)]
    categories = {"town": Categories(random.integers(3, size=_ROWS), ["u", "v", "w"])}
    return Block(
        target=random.normal(size=_ROWS),
        numbers=np.column_stack([days, random.integers(1, 9, (_ROWS, 1 + len(numeric)))]),
        names=["day", "x", *numeric],
        times={"day": Dates()},
        categories=categories
        | {n: Categories(random.integers(20, size=_ROWS), notes) for n in ["note", *text]},
    )


CHECKS: dict[str, Check] = {
    "derives": derives,
    "looks only back": looks_only_back,
    "batching": ignores_batching,
    "saves and resumes": saves_and_resumes,
    "compiles": learning.nothing_to_compile,
}
