"""Writes a graph as an ONNX model. Every input and output is a vector of doubles or of text."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from streamlearn.errors import UsageError
from streamlearn.exporting.graph import GAP, Graph, Node, Value, nodes_of

# The first sets with `StringSplit`, and with doubles as the keys of a `LabelEncoder`.
_OPERATOR_SETS, _IR_VERSION = {"": 20, "ai.onnx.ml": 4}, 9
_ARITHMETIC = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div"}
_FUNCTIONS = {"exp": "Exp", "sin": "Sin", "floor": "Floor"}


def onnx_of(graph: Graph) -> bytes:
    """Write a model with an input for each column, and an output for each of the answers."""
    for name in graph.inputs.keys() & {"", *graph.outputs}:
        raise UsageError(f"ONNX cannot have an input named {name!r}. Rename that column.")
    writer = _Writer([*graph.inputs, *graph.outputs])
    for node in nodes_of(graph.outputs.values()):
        writer.add(node)
    outputs = []
    for name, value in graph.outputs.items():
        is_text = isinstance(value, Node) and value.operation == "look_up"
        writer.nodes.append(helper.make_node("Identity", [writer.vector(value)], [name]))
        outputs.append(_vector(name, is_text))
    inputs = [_vector(name, kind == "text") for name, kind in graph.inputs.items()]
    model = helper.make_model(
        helper.make_graph(writer.nodes, "streamlearn", inputs, outputs, writer.constants),
        opset_imports=list(itertools.starmap(helper.make_opsetid, _OPERATOR_SETS.items())),
        ir_version=_IR_VERSION,
        producer_name="streamlearn",
    )
    return bytes(model.SerializeToString())


class _Writer:
    """Collects ONNX's nodes and constants. `names` are those of the inputs and the outputs."""

    def __init__(self, names: Sequence[str]):
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._unused = (name for at in itertools.count() if (name := f"v{at}") not in names)
        self._names: dict[Node, str] = {}
        self._positions: dict[tuple[str, tuple[Any, ...]], str] = {}
        self._first_input = names[0]

    def add(self, node: Node) -> None:
        """Write a node whose operands have been written."""
        self._names[node] = self._formula(node)

    def vector(self, value: Value) -> str:
        """Give a value for each row, even if it is a constant."""
        return self._call("Expand", self._operand(value), self._call("Shape", self._first_input))

    def _formula(self, node: Node) -> str:
        call, operands = self._call, list(map(self._operand, node.operands))
        match node.operation:
            case "column":
                return str(node.detail[0])
            case "if_less":
                return call("Where", call("Less", *operands[:2]), *operands[2:])
            case "fill":
                return call("Where", call("IsNaN", operands[0]), *reversed(operands))
            case "pieces":
                return self._pieces(self.vector(node.operands[0]), np.array(node.detail, float))
            case "look_up":
                return self._looked_up(operands[0], *node.detail)
            case "single_spaced":
                return self._single_spaced(operands[0], node.detail)
            case "lower_case":
                # The default locale is not installed everywhere.
                return call("StringNormalizer", *operands, case_change_action="LOWER", locale="C")
            case "whole_number":
                is_whole = call("RegexFullMatch", *operands, pattern=r"[0-9]{1,99}(\.0)?")
                digits = call("Where", is_whole, *operands, self._constant("NaN"))
                return call("Cast", digits, to=TensorProto.DOUBLE)
            case operation if operation in _FUNCTIONS:
                return call(_FUNCTIONS[operation], *operands)
        return functools.reduce(functools.partial(call, _ARITHMETIC[node.operation]), operands)

    def _pieces(self, number: str, pieces: Any) -> str:
        call, constant, axis = self._call, self._constant, self._constant([1])
        later_starts = constant(pieces[1:, 0])
        is_past = call("GreaterOrEqual", call("Unsqueeze", number, axis), later_starts)
        piece = call("ReduceSum", call("Cast", is_past, to=TensorProto.INT64), axis, keepdims=0)
        start, value, slope = (call("Gather", constant(field), piece) for field in pieces.T)
        return call("Add", value, call("Mul", slope, call("Sub", number, start)))

    def _looked_up(self, key: str, keys: tuple[Any, ...], values: list[Any]) -> str:
        if (key, keys) not in self._positions:
            self._positions[key, keys] = self._call(
                "LabelEncoder",
                key,
                domain="ai.onnx.ml",
                keys_tensor=_tensor(keys),
                values_tensor=_tensor(np.arange(len(keys))),
                default_tensor=_tensor([len(keys)]),
            )
        gap = "" if isinstance(values[0], str) else GAP
        return self._call("Gather", self._constant([*values, gap]), self._positions[key, keys])

    def _single_spaced(self, text: str, most_words: int) -> str:
        """Split at spaces, and join again. One more row, of many words, fixes the table's width."""
        call, constant = self._call, self._constant
        padded = call("Concat", text, constant([" ".join("w" * (most_words + 1))]), axis=0)
        words, counts = next(self._unused), next(self._unused)
        split = helper.make_node("StringSplit", [padded], [words, counts], maxsplit=most_words)
        self.nodes.append(split)
        joined = call("Gather", words, constant(0), axis=1)
        for at in range(1, most_words + 1):
            has_word = call("Greater", counts, constant(at))
            word = call("StringConcat", constant(" "), call("Gather", words, constant(at), axis=1))
            joined = call("Where", has_word, call("StringConcat", joined, word), joined)
        return call("Slice", joined, constant([0]), constant([-1]))

    def _operand(self, value: Value) -> str:
        return self._names[value] if isinstance(value, Node) else self._constant(float(value))

    def _constant(self, value: Any) -> str:
        self.constants.append(_tensor(value, name := next(self._unused)))
        return name

    def _call(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = next(self._unused)
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name


def _tensor(value: Any, name: str | None = None) -> Any:
    is_text = isinstance(value[0] if isinstance(value, list | tuple) else value, str)
    try:
        return numpy_helper.from_array(np.array(value, object if is_text else None), name)
    except UnicodeEncodeError as error:
        raise UsageError(f"ONNX cannot hold the text {error.object!r}.") from None


def _vector(name: str, is_text: bool) -> Any:
    kind = TensorProto.STRING if is_text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, kind, ["rows"])
