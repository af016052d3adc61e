"""Workbooks as people save them."""

import datetime as dt
import sys

import openpyxl
import pytest

from streamlearn import DataError, DataWarning, UsageError
from support import cli, cli_json
from support.formats import read_as, read_path

HEADER = ["day", "town", "size", "y"]
ROWS = [[dt.date(2024, 1, n + 1), "uv"[n % 2], n / 7, n] for n in range(20)]
TABLE = [HEADER, *ROWS]


def saved(folder, name="a.xlsx", **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / name)
    return folder / name


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": TABLE},
        {"data": [["Sales"], ["Made", dt.date(2024, 5, 1)], [], *TABLE]},
        {"data": [[], *([None, *row] for row in TABLE)]},
        {"data": [*TABLE[:5], [], *TABLE[5:], [], ["Total", None, 27, 190]]},
        {"data": [HEADER, *([str(cell) for cell in row] for row in ROWS[:9]), *ROWS[9:]]},
        {"empty": [], "notes": [["About"], ["Source", "shop"]], "data": TABLE},
    ],
    ids=["plain", "titles", "offset", "empty row and totals", "mixed cells", "notes first"],
)
def test_a_sheet_reads_as_its_csv(tmp_path, sheets):
    text = "".join(",".join(map(str, row)) + "\n" for row in TABLE)
    clean, table = read_as(tmp_path / "a.csv", text), read_path(saved(tmp_path, **sheets))
    assert (table.targets, "sheet 'data'" in table.notes) == (clean.targets, True)
    assert table.rows == [
        row | {"size": pytest.approx(row["size"], rel=1e-15)} for row in clean.rows
    ]


def test_cells_keep_their_values_and_their_row_numbers(tmp_path):
    rows = [
        [1.5e-12, dt.time(1, 30), dt.timedelta(hours=30), "01234", True, "two\nlines", 1],
        ["#DIV/0!", dt.time(0, 0, 5), dt.timedelta(hours=1), "90210", False, "one", "oops"],
        [2e22, dt.time(0, 0), dt.timedelta(0), "00001", False, "one", 3],
    ]
    table = read_path(saved(tmp_path, data=[[], [*"abcdefy"], *rows]))
    assert table.rows == [
        {"a": 1.5e-12, "b": 5400, "c": 108_000, "d": "01234", "e": 1, "f": "two\nlines"},
        {"a": 2e22, "b": 0, "c": 0, "d": "00001", "e": 0, "f": "one"},
    ]
    assert (table.lines, table.faults[0][0]) == ([3, 4, 5], 4)


def test_choosing_a_sheet(tmp_path):
    other = [["k", "z"], *([n, -n] for n in range(20))]
    path = saved(tmp_path, "book", first=TABLE, second=other)
    with pytest.warns(DataWarning, match="only the sheet 'first' was read, and not 'second'"):
        assert read_path(path).targets[1] == 1
    for spec, request in ("excel:sheet=second", {}), ("excel:sheet=2", {}), (None, {"target": "z"}):
        assert read_path(path, spec, **request).targets[1] == -1
    with pytest.raises(UsageError, match="Did you mean 'second'"):
        read_path(path, "excel:sheet=secund")


def test_a_model_learns_and_predicts_a_workbook(tmp_path):
    path, model = saved(tmp_path, data=TABLE), tmp_path / "m.sl"
    assert cli_json("run", path, "--save", model)["rows"] == 20
    assert len(cli("predict", model, path).stdout.split()) == 21


def test_refusals(tmp_path, monkeypatch):
    path = saved(tmp_path, data=TABLE)
    for content in b"a,y\n1,2\n", path.read_bytes()[:-200]:
        with pytest.raises(DataError, match=r"b\.xlsx cannot be read as a workbook"):
            read_as(tmp_path / "b.xlsx", content)
    with pytest.raises(DataError, match="no rows"):
        read_path(saved(tmp_path, "c.xlsx", data=[]))
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(UsageError, match=r"streamlearn\[excel\]"):
        read_path(path)
