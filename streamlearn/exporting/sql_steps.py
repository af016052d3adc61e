"""Cuts a graph into the steps of a query, so that what is used twice is computed once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from streamlearn.exporting.graph import Graph, Node, nodes_of

# With more keys than this, a join is faster than a CASE.
_KEYS_IN_A_CASE = 32
# SQLite joins 64 tables at most, and its parser takes few brackets within brackets.
_JOINS_IN_A_STEP, _DEEPEST = 60, 8
# Their SQL writes the operand several times.
_REPEATING = ("pieces", "whole_number")
# Their SQL is nested deeply.
_DEEP = ("column", "single_spaced")

Join = tuple[Any, tuple[Any, ...]]


def join_of(node: Node) -> Join | None:
    """Give the key and the table's keys, if a node is a look-up that needs a join."""
    if node.operation == "look_up" and len(node.detail[0]) > _KEYS_IN_A_CASE:
        return node.operands[0], node.detail[0]
    return None


class Steps:
    """The plan of a query: the step in which each node is `made`, and how far it is carried."""

    def __init__(self, graph: Graph):
        outputs = [value for value in graph.outputs.values() if isinstance(value, Node)]
        nodes = nodes_of(outputs)
        uses = Counter([*outputs, *(operand for node in nodes for operand in _operands(node))])
        for node in nodes:
            if node.operation in _REPEATING or join_of(node):
                uses.update(_operands(node))

        self.made: dict[Node, int] = {}
        # For each step, the look-ups that each of its joins serves.
        self.joins = defaultdict[int, dict[Join, list[Node]]](dict)
        ready, depths = dict[Node, int](), dict[Node, int]()
        for node in nodes:
            step = max((ready[operand] for operand in _operands(node)), default=0)
            depth = 1 + max((depths[operand] for operand in _operands(node)), default=0)
            if join := join_of(node):
                # Only the first step reads the user's table, so no name can clash with theirs.
                step = max(step, 1)
                while join not in self.joins[step] and len(self.joins[step]) >= _JOINS_IN_A_STEP:
                    step += 1
                self.joins[step].setdefault(join, []).append(node)
            if join or uses[node] > 1 or depth >= _DEEPEST or node.operation in _DEEP:
                self.made[node], step, depth = step, step + 1, 0
            ready[node], depths[node] = step, depth
        self.last = max([1, *(ready[output] for output in outputs)])

        self._needed_in = dict.fromkeys(outputs, self.last)
        for node in reversed(nodes):
            step = self.made.get(node, self._needed_in[node])
            for operand in _operands(node):
                self._needed_in[operand] = max(self._needed_in.get(operand, 0), step)

    def columns(self, step: int) -> list[Node]:
        """List what a step hands to the next."""
        return [node for node, made in self.made.items() if made <= step < self._needed_in[node]]


def _operands(node: Node) -> Iterator[Node]:
    return (operand for operand in node.operands if isinstance(operand, Node))
