"""What the tests of the CSV source share: a whole stream, gathered into plain lists."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path

from streamlearn import Categories, Request, Stream
from streamlearn.inputs.formats import open_file
from streamlearn_plugins.sources.csv import csv

OPTIONS = ("separator", "decimal", "header", "skip", "encoding", "dates", "quote")


@dataclass
class Table:
    """Skipped rows appear in `lines` and `faults` only. A missing value is None."""

    rows: list[dict] = field(default_factory=list)
    targets: list = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    faults: list[tuple[int, bool, str]] = field(default_factory=list)
    rejects: list[str] = field(default_factory=list)
    carried: dict[str, list[str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def column(self, name):
        return [row[name] for row in self.rows]


def values(column):
    if isinstance(column, Categories):
        return [None if code < 0 else column.levels[code] for code in column.codes]
    return [value if math.isfinite(value) else None for value in column.tolist()]


def gather(stream: Stream) -> Table:
    table = Table(notes=tuple(stream.notes))
    for block in stream.blocks:
        columns = {name: values(block.numbers[:, i]) for i, name in enumerate(block.names)}
        for name, cells in block.carried.items():
            table.carried.setdefault(name, []).extend(cells)
        columns |= {name: values(column) for name, column in block.categories.items()}
        skipped = {fault.row for fault in block.faults if fault.skipped}
        records = list(block.to_records()) if len(block.sparse.values) else []
        for row, target in enumerate(values(block.target)):
            if row not in skipped:
                record = {name: column[row] for name, column in columns.items()}
                if records:
                    cells = records[row].items()
                    record = {k: v if v == v and v != "" else None for k, v in cells}
                table.rows.append(record)
                table.targets.append(target)
                if block.weight is not None:
                    table.weights.append(block.weight[row])
        table.lines += block.lines.tolist()
        table.faults += [(block.lines[f.row], f.skipped, f.reason) for f in block.faults]
        table.rejects += [fault.text for fault in block.faults if fault.skipped]
    return table


def open_path(path, **arguments) -> Stream:
    options = {name: arguments.pop(name) for name in OPTIONS if name in arguments}
    return open_file(csv(**options), str(path), Request(**arguments))


def read(folder: Path, content: str | bytes, **arguments) -> Table:
    path = folder / "data.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return gather(open_path(path, **arguments))
