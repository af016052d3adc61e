"""Arithmetic and memory for the stages, as LLVM intrinsics on floats and on vectors."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
)

from streamlearn.compiler.layout import VECTOR_WIDTH, declared, is_record, layout, size_of
from streamlearn.compiler.types import (
    ColumnPointer,
    Mask,
    RecordPointer,
    Vector,
    of_width,
    type_of,
)

Intrinsic = Callable[..., Any]

BIT, I32, I64, DOUBLE = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()
_WIDE = Vector(VECTOR_WIDTH)
_IN_COLUMN = "an item of a column"


def define(result: Callable[..., Any], emit: Callable[..., Any]) -> Intrinsic:
    """An intrinsic of type `result(*types)`, whose code is `emit(builder, types, *values)`."""

    def definition(_: Any, *arguments: Any) -> Any:
        arguments = tuple(map(types.unliteral, arguments))

        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            value = emit(builder, arguments, *cgutils.unpack_tuple(builder, packed[0]))
            if isinstance(value, list):
                return context.make_tuple(builder, signature.return_type, value)
            return context.get_dummy_value() if value is None else value

        return result(*arguments)(types.StarArgTuple.from_types(arguments)), generate

    defined: Intrinsic = intrinsic(definition)
    return defined


def width_of(*operands: Any) -> int:
    return max(getattr(operand, "width", 1) for operand in operands)


def widest(*operands: Any) -> Any:
    return of_width(width_of(*operands))


def _shuffle(builder: Any, vector: Any, positions: list[int]) -> Any:
    if len(positions) == 1:
        return builder.extract_element(vector, I32(positions[0]))
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(positions))(positions))


def broadcast(builder: Any, value: Any, width: int) -> Any:
    """Repeat a number, or a narrower vector, up to `width`."""
    if isinstance(value.type, ir.IntType):
        value = builder.sitofp(value, DOUBLE)
    if not isinstance(value.type, ir.VectorType):
        if width == 1:
            return value
        value = builder.insert_element(ir.VectorType(DOUBLE, 1)(ir.Undefined), value, I32(0))
    count = value.type.count
    return value if count == width else _shuffle(builder, value, [*range(count)] * (width // count))


def call_symbol(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


# Arithmetic. Fusing a multiplication with an addition is the only liberty taken, so sums keep
# their order and a model does not depend on how its rows were batched.


def _elementwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def on_equal_widths(builder: Any, operands: Any, *values: Any) -> Any:
        return emit(builder, *(broadcast(builder, value, width_of(*operands)) for value in values))

    return on_equal_widths


def _overload(function: Any, arity: int, result: Any, emit: Callable[..., Any]) -> None:
    """Give a Python operator its meaning on vectors."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, operands: Any, _: Any) -> Any:
            if any(isinstance(operand, Vector) for operand in operands):
                return result(width_of(*operands))(*map(types.unliteral, operands))
            return None

    def generate(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _elementwise(emit)(builder, signature.args, *values)

    mixed = [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    for operands in mixed if arity == 2 else [(Vector,)]:
        lower_builtin(function, *operands)(generate)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*values, flags=("contract",))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


def _function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        suffix = f"v{value.type.count}f64" if isinstance(value.type, ir.VectorType) else "f64"
        return call_symbol(builder, f"llvm.{name}.{suffix}", value.type, value)

    return emit


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _overload(getattr(operator, _name), 2, Vector, _instruction(_opcode))
    _overload(getattr(operator, f"i{_name}"), 2, Vector, _instruction(_opcode))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _overload(getattr(operator, _name), 2, Mask, _comparison(_symbol))
_overload(operator.neg, 1, Vector, _instruction("fneg"))
_overload(abs, 1, Vector, _function("fabs"))

sqrt = define(widest, _elementwise(_function("sqrt")))
# Where either is NaN, these give their second argument.
minimum = define(widest, _elementwise(_choice("<")))
maximum = define(widest, _elementwise(_choice(">")))
# where(condition, if_true, if_false)
where = define(
    widest,
    lambda builder, operands, condition, *values: builder.select(
        condition, *(broadcast(builder, value, width_of(*operands)) for value in values)
    ),
)
float_bits = define(lambda _: types.int64, lambda builder, _, x: builder.bitcast(x, I64))
bits_float = define(lambda _: types.float64, lambda builder, _, x: builder.bitcast(x, DOUBLE))


def _rough_inverse_sqrt(builder: Any, value: Any) -> Any:
    """Halving a float's bits halves its logarithm. The result is within 3.5%."""
    is_vector = isinstance(value.type, ir.VectorType)
    integers = ir.VectorType(I64, value.type.count) if is_vector else I64
    halved = builder.lshr(builder.bitcast(value, integers), integers(1))
    return builder.bitcast(builder.sub(integers(0x5FE6EB50C7B537A9), halved), value.type)


rough_inverse_sqrt = define(widest, _elementwise(_rough_inverse_sqrt))


# Across lanes.


def _failures(builder: Any, operands: Any, mask: Any) -> Any:
    return builder.zext(builder.not_(builder.bitcast(mask, ir.IntType(width_of(*operands)))), I64)


def _fold(builder: Any, vector: Any, width: int, combine: Callable[..., Any]) -> Any:
    while getattr(vector.type, "count", 1) > width:
        half = vector.type.count // 2
        halves = [_shuffle(builder, vector, [*range(start, start + half)]) for start in (0, half)]
        vector = combine(builder, *halves)
    return vector


def _reduction(combine: Callable[..., Any]) -> Intrinsic:
    return define(lambda _: types.float64, lambda builder, _, v: _fold(builder, v, 1, combine))


# One bit for each lane in which a comparison is false; 0 if it holds in all.
failures = define(lambda _: types.int64, _failures)
count_failures = define(lambda _: types.int64, lambda b, *mask: b.ctpop(_failures(b, *mask)))
total = _reduction(_instruction("fadd"))
largest = _reduction(_choice(">"))
# filled(x): a vector of the full width, from a float or from lanes.
filled = define(lambda _: _WIDE, lambda builder, _, x: broadcast(builder, x, VECTOR_WIDTH))


# Records and columns.


def _load(builder: Any, address: Any, item: Any, place: str = _IN_COLUMN) -> Any:
    if isinstance(item, RecordPointer):
        return address
    held = getattr(item, "llvm", DOUBLE if item == types.float64 else I64)
    value = builder.load(builder.bitcast(address, held.as_pointer()), align=8)
    _mark(builder, value, place)
    return value


def _store(builder: Any, address: Any, item: Any, value: Any, place: str = _IN_COLUMN) -> None:
    if item != types.int64:
        value = broadcast(builder, value, width_of(item))
    store = builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=8)
    _mark(builder, store, place)


def _mark(builder: Any, access: Any, place: str) -> None:
    """Tell LLVM that fields of different names never overlap, nor any field with a column."""
    node = builder.module.add_metadata
    kind = node([place, node(["streamlearn"]), I64(0)])
    access.set_metadata("tbaa", node([kind, kind, I64(0)]))


def _element(builder: Any, column: ColumnPointer, start: Any, index: Any) -> Any:
    return builder.gep(start, [builder.mul(index, I64(column.stride))])


def _field(record: RecordPointer, name: str) -> tuple[Any, Any]:
    field = layout(record.record, record.lanes).fields[name]
    item = type_of(field.item, record.lanes)
    return field, item if field.stride is None else ColumnPointer(item, field.stride)


def _storable(item: Any, value: Any) -> Any:
    """The type to which numba must convert `value`, so that it can be stored as an `item`."""
    return types.float64 if isinstance(item, Vector) and value != item else item


@infer_getattr
class _FieldTyping(AttributeTemplate):
    key = RecordPointer

    def generic_resolve(self, record: RecordPointer, name: str) -> Any:
        return _field(record, name)[1]


@lower_getattr_generic(RecordPointer)
def _get_field(_: Any, builder: Any, record: RecordPointer, start: Any, name: str) -> Any:
    field, item = _field(record, name)
    address = builder.gep(start, [I64(field.offset)], inbounds=True)
    return address if field.stride and field.in_place else _load(builder, address, item, name)


@lower_setattr_generic(RecordPointer)
def _set_field(_: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    field, item = _field(signature.args[0], name)
    address = builder.gep(values[0], [I64(field.offset)], inbounds=True)
    _store(builder, address, item, values[1], name)


@infer_global(operator.getitem)
class _GetItemTyping(AbstractTemplate):
    def generic(self, operands: Any, _: Any) -> Any:
        column = operands[0]
        return column.item(column, types.int64) if isinstance(column, ColumnPointer) else None


@infer_global(operator.setitem)
class _SetItemTyping(AbstractTemplate):
    def generic(self, operands: Any, _: Any) -> Any:
        column, _, value = operands
        if isinstance(column, ColumnPointer):
            return types.none(column, types.int64, _storable(column.item, value))
        return None


@lower_builtin(operator.getitem, ColumnPointer, types.int64)
def _get_item(_: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _load(builder, _element(builder, signature.args[0], *values), signature.return_type)


@lower_builtin(operator.setitem, ColumnPointer, types.int64, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    column = signature.args[0]
    _store(builder, _element(builder, column, *values[:2]), column.item, values[2])
    return context.get_dummy_value()


def _first_lanes(builder: Any, count: Any) -> Any:
    counts = ir.VectorType(I64, VECTOR_WIDTH)
    limit = builder.insert_element(counts(ir.Undefined), count, I32(0))
    limit = _shuffle(builder, limit, [0] * VECTOR_WIDTH)
    return builder.icmp_signed("<", counts([*range(VECTOR_WIDTH)]), limit)


def _load_until(builder: Any, operands: Any, start: Any, index: Any, end: Any) -> Any:
    address = _element(builder, operands[0], start, index)
    left, name = builder.sub(end, index), f"llvm.masked.load.v{VECTOR_WIDTH}f64.p0"
    loaded = cgutils.alloca_once(builder, _WIDE.llvm)
    with builder.if_else(builder.icmp_signed(">=", left, I64(VECTOR_WIDTH))) as (whole, last):
        with whole:
            builder.store(_load(builder, address, _WIDE), loaded)
        with last:
            mask = I32(8), _first_lanes(builder, left), _WIDE.llvm(None)
            builder.store(call_symbol(builder, name, _WIDE.llvm, address, *mask), loaded)
    return builder.load(loaded)


def _prefetch(builder: Any, operands: Any, start: Any, index: Any) -> None:
    address = _element(builder, operands[0], start, index)
    for_reading, second_level, data = I32(0), I32(2), I32(1)
    call_symbol(
        builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, second_level, data
    )


# wide(column)[j] is the full vector that starts at item j.
wide = define(lambda column: ColumnPointer(_WIDE, column.stride), lambda _, __, start: start)
as_integers = define(lambda _: ColumnPointer(types.int64), lambda _, __, start: start)
# record_at(like, address): a record of the same kind, elsewhere.
record_at = define(lambda like, _: like, lambda b, _, like, at: b.inttoptr(at, like.type))
# tail(column, j) is the column from item j on.
tail = define(lambda column, _: column, lambda b, of, *at: _element(b, of[0], *at))
# load_until(column, j, end) is wide(column)[j], with zeros for the items from `end` on, unread.
load_until = define(lambda *_: _WIDE, _load_until)
prefetch = define(lambda *_: types.none, _prefetch)


def _copied(record: Any, lanes: int) -> Iterator[tuple[str, Any]]:
    left_out = declared(record, "scratch") | declared(record, "uncopied")
    return ((name, f) for name, f in layout(record, lanes).fields.items() if name not in left_out)


def _copy_in_place(builder: Any, record: Any, lanes: int, source: Any, target: Any) -> None:
    for name, field in _copied(record, lanes):
        if not field.in_place:
            continue
        old, new = (builder.gep(start, [I64(field.offset)]) for start in (source, target))
        if is_record(field.item):
            _copy_in_place(builder, field.item, lanes, old, new)
        else:
            size = layout(record, lanes).dtype[name].itemsize
            cgutils.raw_memcpy(builder, new, old, I64(size), 1)


def _copy_item(builder: Any, operands: Any, source: Any, at: Any, target: Any, to: Any) -> None:
    table = operands[0]
    for name, field in _copied(table.record, table.lanes):
        if field.in_place:
            continue
        column = _field(table, name)[1]
        old, new = (
            _element(builder, column, _get_field(None, builder, table, start, name), index)
            for start, index in ((source, at), (target, to))
        )
        cgutils.raw_memcpy(builder, new, old, I64(size_of(field.item, table.lanes)), 1)


# These two leave out what is `scratch` or `uncopied`.
# copy_fields(source, target): all but the columns, of a record and of the records within it.
copy_fields = define(
    lambda *_: types.none,
    lambda builder, of, *records: _copy_in_place(builder, of[0].record, of[0].lanes, *records),
)
# copy_item(source, i, target, j): item i of each column of one table, to item j of another's.
copy_item = define(lambda *_: types.none, _copy_item)


# A full vector holds all the lanes of as many features of a table as fit.


def _spread(builder: Any, operands: Any, _: Any, start: Any, index: Any) -> Any:
    lanes = operands[0].lanes
    values = _element(builder, operands[1], start, index)
    values = _load(builder, values, Vector(VECTOR_WIDTH // lanes))
    return _shuffle(builder, values, [position // lanes for position in range(VECTOR_WIDTH)])


features_per_vector = define(
    lambda _: types.int64, lambda _, operands, __: I64(VECTOR_WIDTH // operands[0].lanes)
)
# spread(table, column, j): the floats from j on, each repeated for the lanes of its feature.
spread = define(lambda *_: _WIDE, _spread)
# first_features(table, n): true in the lanes of the first n features.
first_features = define(
    lambda *_: Mask(VECTOR_WIDTH),
    lambda builder, of, _, count: _first_lanes(builder, builder.mul(count, I64(of[0].lanes))),
)
# lane_totals(table, vector): each lane's sum over the features.
lane_totals = define(
    lambda table, _: of_width(table.lanes),
    lambda builder, of, _, vector: _fold(builder, vector, of[0].lanes, _instruction("fadd")),
)
# in_each_lane(table, x)
in_each_lane = define(
    lambda table, _: of_width(table.lanes),
    lambda builder, of, _, value: broadcast(builder, value, of[0].lanes),
)
