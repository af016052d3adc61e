"""Joins the branches and loops of a stage, and merges its variables where they meet."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from streamlearn.compiler.values import bare, common_kind, convert, described, held_as, kind_of

Variables = dict[str, Any]


class Junction:
    """A block where paths meet. It is entered once all the jumps to it are known."""

    def __init__(self, builder: Any):
        self._builder = builder
        self._arrivals: list[tuple[Any, Variables]] = []

    def jump(self, variables: Variables) -> None:
        """Jump here from the current block, unless that has ended."""
        if not self._builder.block.is_terminated:
            self._arrivals.append((self._builder.block, dict(variables)))
            # The jump itself waits, as a value may have to be widened before it.
            self._builder.unreachable()

    def enter(self) -> Variables:
        """Continue from here, and give the variables that every path has set."""
        builder, blocks = self._builder, [block for block, _ in self._arrivals]
        for block in blocks:
            builder.position_at_end(block)
            builder.remove(block.terminator)
        if len(blocks) < 2:
            return self._arrivals[0][1] if blocks else {}
        here, given = builder.append_basic_block(), [variables for _, variables in self._arrivals]
        merged = {
            name: self._merge(here, blocks, [variables[name] for variables in given])
            for name in given[0]
            if all(name in variables for variables in given)
        }
        for block in blocks:
            builder.position_at_end(block)
            builder.branch(here)
        builder.position_at_end(here)
        return merged

    def _merge(self, here: Any, blocks: list[Any], values: list[Any]) -> Any:
        if all(value is values[0] for value in values):
            return values[0]
        if isinstance(values[0], tuple):
            return tuple(self._merge(here, blocks, [*part]) for part in zip(*values, strict=True))
        builder, kind = self._builder, common_kind(*values)
        builder.position_at_end(here)
        merged = builder.phi(held_as(kind))
        for block, value in zip(blocks, values, strict=True):
            builder.position_at_end(block)
            merged.add_incoming(bare(convert(builder, value, kind)), block)
        return described(kind, merged)


class LoopTop:
    """The start of each turn of a loop, which may change some variables but not their kinds."""

    def __init__(self, builder: Any, variables: Variables, changed: Collection[str]):
        self._builder, self._block, before = builder, builder.append_basic_block(), builder.block
        builder.position_at_end(self._block)
        kinds = {name: kind_of(value) for name, value in variables.items() if name in changed}
        self.carried = {name: described(k, builder.phi(held_as(k))) for name, k in kinds.items()}
        builder.position_at_end(before)
        self.jump(variables)
        builder.position_at_end(self._block)

    def jump(self, variables: Variables) -> None:
        builder = self._builder
        if not builder.block.is_terminated:
            for name, carried in self.carried.items():
                value = convert(builder, variables[name], kind_of(carried))
                bare(carried).add_incoming(bare(value), builder.block)
            builder.branch(self._block)
