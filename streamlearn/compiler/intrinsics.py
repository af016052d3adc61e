"""The operations on whole vectors and on memory that stages have besides Python's own."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from llvmlite import ir

from streamlearn.compiler.arithmetic import alike, binary, compare, llvm_function
from streamlearn.compiler.flow import Junction
from streamlearn.compiler.layout import VECTOR_WIDTH, is_record, layout, size_of
from streamlearn.compiler.values import (
    BIT,
    DOUBLE,
    I32,
    I64,
    POINTER,
    WIDE,
    ColumnAt,
    Intrinsic,
    RecordAt,
    call_symbol,
    convert,
    floats,
    get_field,
    get_item,
    item_address,
    offset,
    shuffle,
    width_of,
)

# In each lane.


def _choice(symbol: str) -> Callable[..., Any]:
    def choose(builder: Any, *values: Any) -> Any:
        a, b = alike(builder, *values, least=DOUBLE)
        return builder.select(compare(builder, symbol, a, b), a, b)

    return choose


sqrt = Intrinsic(llvm_function("sqrt"))
# These give floats. Where either argument is NaN, they give the second.
minimum, maximum = Intrinsic(_choice("<")), Intrinsic(_choice(">"))
float_bits = Intrinsic(lambda builder, x: builder.bitcast(x, I64))
bits_float = Intrinsic(lambda builder, x: builder.bitcast(x, DOUBLE))


@Intrinsic
def folded_product(builder: Any, left: Any, right: Any) -> Any:
    """Multiply two words, and combine the halves of the product by exclusive or."""
    double_word = ir.IntType(128)
    product = builder.mul(builder.zext(left, double_word), builder.zext(right, double_word))
    return builder.trunc(builder.xor(product, builder.lshr(product, double_word(64))), I64)


@Intrinsic
def where(builder: Any, condition: Any, yes: Any, no: Any) -> Any:
    least = floats(width_of(condition.type))
    return builder.select(condition, *alike(builder, yes, no, least=least))


@Intrinsic
def rough_inverse_sqrt(builder: Any, value: Any) -> Any:
    """Estimate 1/√x within 3.5%, by halving the float's bits and so its logarithm."""
    integers = I64 if value.type == DOUBLE else ir.VectorType(I64, value.type.count)
    halved = builder.lshr(builder.bitcast(value, integers), integers(1))
    return builder.bitcast(builder.sub(integers(0x5FE6EB50C7B537A9), halved), value.type)


# Across lanes.


@Intrinsic
def failures(builder: Any, mask: Any) -> Any:
    """Give a bit for each lane in which a comparison is false, and so 0 if it holds in all."""
    return builder.zext(builder.not_(builder.bitcast(mask, ir.IntType(width_of(mask.type)))), I64)


def _add(builder: Any, left: Any, right: Any) -> Any:
    return binary(builder, ast.Add, left, right)


def _fold(builder: Any, vector: Any, width: int, combine: Callable[..., Any]) -> Any:
    while width_of(vector.type) > width:
        half = vector.type.count // 2
        halves = [shuffle(builder, vector, [*range(start, start + half)]) for start in (0, half)]
        vector = combine(builder, *halves)
    return vector


count_failures = Intrinsic(lambda builder, mask: builder.ctpop(failures.emit(builder, mask)))
total = Intrinsic(lambda builder, vector: _fold(builder, vector, 1, _add))
largest = Intrinsic(lambda builder, vector: _fold(builder, vector, 1, maximum.emit))
# filled(x): a vector of the full width, from a float or from lanes.
filled = Intrinsic(lambda builder, x: convert(builder, x, WIDE))


# Records and columns.

# wide(column)[j] is the full vector that starts at item j.
wide = Intrinsic(lambda _, column: replace(column, item=WIDE))
as_integers = Intrinsic(lambda _, column: ColumnAt(I64, address=column.address))
# record_at(like, address): a record of the same kind, elsewhere.
record_at = Intrinsic(lambda b, like, at: replace(like, address=b.inttoptr(at, POINTER)))
# tail(column, j) is the column from item j on.
tail = Intrinsic(lambda b, column, j: replace(column, address=item_address(b, column, j)))


def _first_lanes(builder: Any, count: Any) -> Any:
    counts = ir.VectorType(I64, VECTOR_WIDTH)
    limit = builder.insert_element(counts(ir.Undefined), count, I32(0))
    limit = shuffle(builder, limit, [0] * VECTOR_WIDTH)
    return builder.icmp_signed("<", counts([*range(VECTOR_WIDTH)]), limit)


@Intrinsic
def load_until(builder: Any, column: ColumnAt, index: Any, end: Any) -> Any:
    """Load `wide(column)[index]`, with zeros for the items from `end` on, which are not read."""
    left, name = builder.sub(end, index), f"llvm.masked.load.v{VECTOR_WIDTH}f64.p0"
    whole, last = builder.append_basic_block(), builder.append_basic_block()
    after = Junction(builder)
    builder.cbranch(compare(builder, ">=", left, I64(VECTOR_WIDTH)), whole, last)
    builder.position_at_end(whole)
    after.jump({"loaded": get_item(builder, replace(column, item=WIDE), index)})
    builder.position_at_end(last)
    address, mask = item_address(builder, column, index), _first_lanes(builder, left)
    after.jump({"loaded": call_symbol(builder, name, WIDE, address, I32(8), mask, WIDE(None))})
    return after.enter()["loaded"]


@Intrinsic
def prefetch(builder: Any, column: ColumnAt, index: Any) -> None:
    address = item_address(builder, column, index)
    for_reading, second_level, data = I32(0), I32(2), I32(1)
    call_symbol(
        builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, second_level, data
    )


def _copied(record: RecordAt, in_place: bool) -> Iterator[tuple[str, Any]]:
    for name, field in layout(record.record, record.lanes).fields.items():
        if field.in_place == in_place and not field.marks & {"scratch", "uncopied"}:
            yield name, field


def _copy(builder: Any, source: Any, target: Any, size: int) -> None:
    call_symbol(builder, "llvm.memcpy.p0.p0.i64", ir.VoidType(), target, source, I64(size), BIT(0))


@Intrinsic
def copy_fields(builder: Any, source: RecordAt, target: RecordAt) -> None:
    """Copy a record and those within it, except columns and scratch or uncopied fields."""
    for name, field in _copied(source, in_place=True):
        if is_record(field.item):
            copy_fields.emit(builder, *(get_field(builder, r, name) for r in (source, target)))
        else:
            old, new = (offset(builder, r.address, I64(field.offset)) for r in (source, target))
            _copy(builder, old, new, layout(source.record, source.lanes).dtype[name].itemsize)


@Intrinsic
def copy_item(builder: Any, source: RecordAt, at: Any, target: RecordAt, to: Any) -> None:
    """Copy one item between tables, in each column that is neither scratch nor uncopied."""
    for name, field in _copied(source, in_place=False):
        old, new = (
            item_address(builder, get_field(builder, table, name), index)
            for table, index in ((source, at), (target, to))
        )
        _copy(builder, old, new, size_of(field.item, source.lanes))


# A full vector holds all the lanes of as many features of a table as fit.


@Intrinsic
def spread(builder: Any, table: RecordAt, column: ColumnAt, index: Any) -> Any:
    """Load the floats from `index` on, each repeated for the lanes of its feature."""
    values = get_item(builder, replace(column, item=floats(VECTOR_WIDTH // table.lanes)), index)
    return shuffle(builder, values, [position // table.lanes for position in range(VECTOR_WIDTH)])


features_per_vector = Intrinsic(lambda _, table: I64(VECTOR_WIDTH // table.lanes))
# first_features(table, n): true in the lanes of the first n features.
first_features = Intrinsic(lambda b, table, n: _first_lanes(b, b.mul(n, I64(table.lanes))))
# lane_totals(table, vector): each lane's sum over the features.
lane_totals = Intrinsic(lambda builder, table, vector: _fold(builder, vector, table.lanes, _add))
# in_each_lane(table, x)
in_each_lane = Intrinsic(lambda builder, table, x: convert(builder, x, floats(table.lanes)))
