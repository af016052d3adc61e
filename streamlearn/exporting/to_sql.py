"""Writes a graph as one query. sqlglot does all the quoting."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Sequence
from typing import Any

from sqlglot import Dialects, ErrorLevel, exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import UnsupportedError

from streamlearn.errors import UsageError
from streamlearn.exporting.graph import Graph, Kind, Node, Value
from streamlearn.exporting.sql_steps import Join, Steps

Sql = Any

_ARITHMETIC = {"add": exp.Add, "subtract": exp.Sub, "multiply": exp.Mul, "divide": exp.Div}
_FUNCTIONS = {"exp": exp.Exp, "sin": exp.Sin, "floor": exp.Floor, "lower_case": exp.Lower}
_MOST_COLUMNS = {"sqlite": 2000, "postgres": 1664}
# Unless a step has an OFFSET, these paste its formulas into the next, and compute them many times.
_PASTES_STEPS = ("sqlite", "postgres")
# These keep a table's rows in order, but not through a join.
_JOINS_OUT_OF_ORDER = ("duckdb", "postgres")
# sqlglot does not know how these give a time's seconds.
_SECONDS = {"bigquery": "UNIX_SECONDS", "mysql": "UNIX_TIMESTAMP", "clickhouse": "toUnixTimestamp"}
# No SQL holds a NUL or half of a character, and sqlglot takes this word for a line break.
_UNWRITABLE = re.compile("[\0\ud800-\udfff]|__SENTINEL__LB__")
_JULIAN_DAY_OF_1970, _MILLISECONDS_A_DAY = 2440587.5, 86_400_000.0
# The aliases of the step before, and of the rows' numbers.
_ROWS, _ORDER = "s", "row_order"


def sql_of(graph: Graph, dialect: str, table: str, keep: Sequence[str]) -> str:
    """Write a query that selects the `keep` columns and the answers, for each row of `table`."""
    if dialect not in (known := [own.value for own in Dialects if own.value]):
        raise UsageError.unknown("dialect", dialect, known)
    _require_distinct([*graph.inputs], dialect)
    for name in set(keep) & set(graph.outputs):
        raise UsageError(f"--keep {name} would give two columns of that name.")
    query = _Query(graph, dialect).select(_table(table), keep)
    try:
        text = query.sql(dialect, pretty=True, copy=False, unsupported_level=ErrorLevel.RAISE)
    except UnsupportedError as error:
        raise UsageError(f"The dialect {dialect} cannot express the model: {error}") from None
    return f"{text}\n"


class _Query:
    def __init__(self, graph: Graph, dialect: str):
        self._graph, self._dialect, self._steps = graph, dialect, Steps(graph)
        self._names = {node: f"v{at}" for at, node in enumerate(self._steps.made, 1)}
        self._tables: list[Sql] = []

    def select(self, source: Sql, keep: Sequence[str]) -> Sql:
        steps, kept = self._steps, {f"keep{at}": name for at, name in enumerate(keep, 1)}
        carried = {alias: _cell(name) for alias, name in kept.items()}
        is_sorted = self._dialect in _JOINS_OUT_OF_ORDER and any(steps.joins.values())
        if is_sorted:
            carried[_ORDER] = exp.Window(this=exp.RowNumber())
        for step in range(steps.last):
            query = self._step(step, source, carried)
            source = self._define(f"streamlearn_step_{step + 1}", query)
            carried = {alias: exp.column(alias, _ROWS) for alias in carried}
        outputs = [(name, carried[alias]) for alias, name in kept.items()]
        outputs += [(name, self._operand(value)) for name, value in self._graph.outputs.items()]
        query = _select([exp.Alias(this=sql, alias=_name(name)) for name, sql in outputs], source)
        query.set("with_", exp.With(expressions=self._tables))
        return query.order_by(carried[_ORDER], copy=False) if is_sorted else query

    def _step(self, step: int, source: Sql, carried: dict[str, Sql]) -> Sql:
        joins, made = [], dict[Node, Sql]()
        for join, nodes in self._steps.joins[step].items():
            table = self._define_table(join, nodes)
            matches = exp.column("code", table.name).eq(self._operand(join[0]))
            joins.append(exp.Join(this=table, side="LEFT", on=matches))
            made |= {node: exp.column(self._names[node], table.name) for node in nodes}
        columns = dict(carried)
        for node in self._steps.columns(step):
            is_new = self._steps.made[node] == step
            sql = (made.get(node) or self._formula(node)) if is_new else self._operand(node)
            columns[self._names[node]] = sql
        if len(columns) > (most := _MOST_COLUMNS.get(self._dialect, math.inf)):
            raise UsageError(
                f"The query needs {len(columns):,} columns at once, and {self._dialect} allows "
                f"{most:,}. Use --dialect duckdb or --to onnx."
            )
        named = [s if s.name == name else s.as_(name, copy=False) for name, s in columns.items()]
        query = _select(named or [exp.Literal.number(1).as_("one")], source)
        query.set("joins", joins)
        return query.offset(0, copy=False) if self._dialect in _PASTES_STEPS else query

    def _define(self, name: str, query: Sql, columns: Sequence[str] = ()) -> Sql:
        """Add a query to the WITH clause, and give the table that it makes."""
        alias = exp.TableAlias(this=exp.to_identifier(name))
        alias.set("columns", list(map(exp.to_identifier, columns)))
        self._tables.append(exp.CTE(this=query, alias=alias))
        return exp.table_(name)

    def _define_table(self, join: Join, nodes: Sequence[Node]) -> Sql:
        rows = zip(join[1], *(node.detail[1] for node in nodes), strict=True)
        columns = ["code", *(self._names[node] for node in nodes)]
        values = exp.Values(expressions=[exp.Tuple(expressions=[*map(_literal, r)]) for r in rows])
        # SQLite can name the columns only in the WITH clause, and BigQuery only outside it.
        outer, inner = (columns, []) if self._dialect == "sqlite" else ([], columns)
        alias = exp.TableAlias(this=exp.to_identifier("t"))
        alias.set("columns", list(map(exp.to_identifier, inner)))
        values.set("alias", alias)
        query = exp.select("*").from_(values, copy=False)
        return self._define(f"streamlearn_table_{self._names[nodes[0]]}", query, outer)

    def _operand(self, value: Value) -> Sql:
        if not isinstance(value, Node):
            return _literal(value)
        if value in self._names:
            return exp.column(self._names[value], _ROWS)
        return self._formula(value)

    def _formula(self, node: Node) -> Sql:
        operands = list(map(self._operand, node.operands))
        match node.operation:
            case "column":
                return self._read(*node.detail)
            case "if_less":
                left, right, then, otherwise = operands
                return _case([(exp.LT(this=left, expression=right), then)], otherwise)
            case "fill":
                return exp.Coalesce(this=operands[0], expressions=operands[1:])
            case "pieces":
                return _pieces(operands[0], node.detail)
            case "look_up":
                pairs = zip(*node.detail, strict=True)
                ifs = [exp.If(this=_literal(key), true=_literal(value)) for key, value in pairs]
                return exp.Case(this=operands[0], ifs=ifs)
            case "single_spaced":
                return _single_spaced(operands[0])
            case "whole_number":
                rest = exp.Trim(this=operands[0].copy(), expression=_literal("0123456789"))
                rest.set("position", "LEADING")
                is_whole = rest.isin("", ".0").and_(operands[0].isin("", ".0").not_())
                return _case([(is_whole, exp.cast(operands[0], "double"))])
            case operation if operation in _FUNCTIONS:
                return _FUNCTIONS[operation](this=operands[0])
        return _arithmetic(node.operation, *operands)

    def _read(self, name: str, kind: Kind) -> Sql:
        """Read a column of the user's table. Text that is no number, such as NA, is a gap."""
        cell, is_sqlite = _cell(name), self._dialect == "sqlite"
        text, number = exp.cast(cell, "text"), exp.cast(cell, "double")
        if kind == "text":
            return text
        if kind == "time" and not is_sqlite:
            return exp.cast(self._seconds(name), "double")
        if is_sqlite:
            # SQLite casts any text to a number, but the two are equal only if the text spells it.
            is_number = number.eq(cell).or_(exp.func("TYPEOF", cell).eq("integer"))
            number = _case([(is_number, number)], self._seconds(name) if kind == "time" else None)
        elif Dialect.get_or_raise(self._dialect).generator_class.TRY_SUPPORTED:
            number = exp.TryCast(this=cell, to=exp.DataType.build("double"))
        if kind == "truth":
            word = exp.Lower(this=text)
            return _case([(word.eq("true"), _literal(1)), (word.eq("false"), _literal(0))], number)
        return number

    def _seconds(self, name: str) -> Sql:
        cell = _cell(name)
        if self._dialect == "sqlite":
            days = _arithmetic(
                "subtract", exp.func("JULIANDAY", cell), _literal(_JULIAN_DAY_OF_1970)
            )
            rounded = exp.Round(this=_arithmetic("multiply", days, _literal(_MILLISECONDS_A_DAY)))
            return _arithmetic("divide", rounded, _literal(1000))
        if self._dialect in _SECONDS:
            return exp.Anonymous(this=_SECONDS[self._dialect], expressions=[cell])
        if (seconds := exp.TimeToUnix(this=cell)).sql(self._dialect).startswith("TIME_TO_UNIX"):
            raise UsageError(f"The dialect {self._dialect} cannot read the times in {name!r}.")
        return seconds


def _select(columns: Sequence[Sql], source: Sql) -> Sql:
    return exp.Select(expressions=columns).from_(source.as_(_ROWS), copy=False)


def _arithmetic(operation: str, *operands: Sql) -> Sql:
    bracketed = [exp.Paren(this=sql) if isinstance(sql, exp.Binary) else sql for sql in operands]
    # Every number is a float, so sqlglot need add no cast to a division.
    options = {"typed": True} if operation == "divide" else {}
    return functools.reduce(
        lambda left, right: _ARITHMETIC[operation](this=left, expression=right, **options),
        bracketed,
    )


def _case(branches: Sequence[tuple[Sql, Sql]], otherwise: Sql = None) -> Sql:
    ifs = [exp.If(this=condition, true=then) for condition, then in branches]
    if isinstance(otherwise, exp.Case) and otherwise.this is None:
        return exp.Case(ifs=ifs + otherwise.args["ifs"], default=otherwise.args.get("default"))
    return exp.Case(ifs=ifs, default=None if isinstance(otherwise, exp.Null) else otherwise)


def _pieces(number: Sql, pieces: Sequence[tuple[float, float, float]]) -> Sql:
    branches = []
    for start, value, slope in reversed(pieces):
        run = _arithmetic("subtract", number.copy(), _literal(start))
        line = _arithmetic("add", _literal(value), _arithmetic("multiply", _literal(slope), run))
        branches.append((exp.GTE(this=number.copy(), expression=_literal(start)), line))
    return _case(branches[:-1], branches[-1][1])


def _single_spaced(text: Sql) -> Sql:
    tab, line_feed, carriage_return = (f"CHR({code})" for code in (9, 10, 13))
    swaps = [(blank, "' '") for blank in (tab, line_feed, carriage_return, "'\xa0'")]
    # With every tab gone, a tab can mark each space. Then all but the first of a run follow one.
    swaps += [("' '", f"' ' || {tab}"), (f"{tab} || ' '", "''"), (tab, "''")]
    for old, new in swaps:
        text = exp.Replace(
            this=text, expression=exp.maybe_parse(old), replacement=exp.maybe_parse(new)
        )
    return exp.Trim(this=text)


def _literal(value: float | str) -> Sql:
    if isinstance(value, str):
        return exp.Literal(this=_writable(value), is_string=True)
    if math.isnan(value):
        return exp.Null()
    # Without an exponent, a database may take a number for a decimal of few digits.
    digits = repr(abs(float(value)))
    number = exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return exp.Neg(this=number) if value < 0 else number


def _name(name: str) -> Sql:
    return exp.Identifier(this=_writable(name), quoted=True)


def _cell(name: str) -> Sql:
    # Without its table, SQLite would take a column that is absent for a text.
    return exp.Column(this=_name(name), table=exp.to_identifier(_ROWS))


def _table(name: str) -> Sql:
    parts = [_name(part) for part in reversed(name.split(".", 2))]
    return exp.Table(**dict(zip(("this", "db", "catalog"), parts, strict=False)))


def _writable(text: str) -> str:
    if found := _UNWRITABLE.search(text):
        raise UsageError(f"SQL cannot hold the text {text!r}, because of its {found[0]!r}.")
    return text


def _require_distinct(names: Sequence[str], dialect: str) -> None:
    met: dict[str, str] = {}
    for name in names:
        folded = Dialect.get_or_raise(dialect).normalize_identifier(_name(name)).name
        if met.setdefault(folded, name) != name:
            raise UsageError(
                f"To {dialect}, the columns {met[folded]!r} and {name!r} are one, as it ignores "
                "case. Rename one, and learn the model again."
            )
