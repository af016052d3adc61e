"""Tables in the shapes that their publishers give them."""

import datetime as dt

import pytest

from streamlearn import DataWarning, UsageError
from streamlearn.inputs import byte_stream
from support.csv_files import read

ROWS = [{"a": 1.5, "b": 7}, {"a": 2.5, "b": 8}, {"a": 4, "b": 9}]
TABLE = "a,b,y\n1.5,7,1\n2.5,8,2\n4,9,3\n"
BODY = TABLE.partition("\n")[2]


@pytest.mark.parametrize(
    "text",
    [
        '"a","b","y"\n"4",1.5,7,1\n"9",2.5,8,2\n"11",4,9,3\n',
        '"a" "b" "y"\n"Fiat 128" 1.5 7 1\n"Mini" 2.5 8 2\n"Saab 900" 4 9 3\n',
        "a\tb\ty\ng1\t1.5\t7\t1\ng2\t2.5\t8\t2\ng3\t4\t9\t3\n",
        "     a b y\n1  1.5 7 1\n2  2.5 8 2\n3  4.0 9 3\n",
        "a,b,y\n1,1.5,7,1\n2,2.5,8,2\n3,4,9,3\n",
        "# a b y\n" + BODY.replace(",", " "),
        "%a note\n" * 400 + TABLE,
    ],
    ids=range(7),
)
def test_row_names_and_comments_are_left_out(tmp_path, text):
    table = read(tmp_path, text)
    assert (table.rows, table.targets, table.faults) == (ROWS, [1, 2, 3], [])


@pytest.mark.parametrize("above", ["#made today\n", "% one\n% two, three\n", "// c\n", "# a\n#\n"])
@pytest.mark.parametrize("separator", ", \t")
def test_no_header_below_comments(tmp_path, above, separator):
    above = above.replace(" two, three", " two, three, four, five")
    table = read(tmp_path, above + BODY.replace(",", separator))
    assert (table.column("column1"), table.faults) == ([1.5, 2.5, 4], [])


def test_no_header_over_text_whose_values_recur(tmp_path):
    rows = "".join(f"{'pe'[n % 2]},{'xyz'[n % 3]},note {n}x\n" for n in range(30))
    assert len(read(tmp_path, rows, task="binary", target="column1").rows) == 30
    assert len(read(tmp_path, "kind,cap,note\n" + rows, task="binary", target="kind").rows) == 30
    with pytest.raises(UsageError, match="header=false"):
        read(tmp_path, "u,v\nw,x\n", task="binary", target="column1")


def test_aligned_columns_with_a_tab_and_quoted_names(tmp_path):
    text = '18.0   8   307.\t"old red van"\n9.5   12   ?\t"cart, blue"\n7.0    4   98.\t"bus"\n'
    table = read(tmp_path, text, target="column1")
    assert table.column("column3") == [307, None, 98]
    assert table.column("column4") == ["old red van", "cart, blue", "bus"]


@pytest.mark.parametrize("chunk", [40, 1 << 20])
def test_bare_quotes_between_tabs(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", chunk)
    texts = ["plain", "also", '"never closed', "next", 'ends"', '"So" he said', '"last']
    table = read(tmp_path, "y\tt\n" + "".join(f"1\t{text}\n" for text in texts), target="y")
    assert (table.column("t"), table.faults) == (texts, [])


def test_the_quote_can_be_named(tmp_path):
    assert read(tmp_path, 't,y\n"a,1\nb",2\n', quote="none").column("t") == ['"a', 'b"']
    table = read(tmp_path, "t,y\n'a, \"b',1\n'it''s',2\n", quote="single")
    assert table.column("t") == ['a, "b', "it's"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n5 kg\n7 kg\n", [5, 7]),
        ("net x\n5 kg\n7 kg\n", [5, 7]),
        ("5 kg\n7 kg\n", [5, 7]),
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("x\n1 500\n2 250\n", [1500, 2250]),
        ("x\n1970-01-02 00:00:01\n1970-01-03 00:00:02\n", [86401, 172802]),
        ("x\n12 High St\n3 Low Rd\n", ["12 High St", "3 Low Rd"]),
    ],
)
def test_one_column(tmp_path, text, values):
    assert [list(row.values()) for row in read(tmp_path, text, labelled=False).rows] == [
        [value] for value in values
    ]


@pytest.mark.parametrize("text", ["x\nkg\n5\n7\n", "x,t\n(metres),kind\n5,u\n7,v\n"])
def test_a_row_of_units_over_one_numeric_column(tmp_path, text):
    assert read(tmp_path, text, labelled=False).column("x") == [5, 7]


@pytest.mark.parametrize("form", ["%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%YM%m", "%Y-%b"])
def test_years_and_months_are_dates(tmp_path, form):
    months = [dt.datetime(1950, month, 1, tzinfo=dt.UTC) for month in range(1, 13)]
    table = read(tmp_path, "m,y\n" + "".join(f"{month:{form}},1\n" for month in months))
    assert table.column("m") == [month.timestamp() for month in months]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01234", "90210", "10001"], None),
        (["2009-10", "2010-11", "2011-12"], None),
        (["0", "10", "0.5", "05"], [0, 10, 0.5, 5]),
        ([*map(str, range(20)), "05"], [*range(20), 5]),
    ],
)
def test_codes_stay_text(tmp_path, cells, expected):
    table = read(tmp_path, "c,y\n" + "".join(f"{cell},01\n" for cell in cells))
    assert (table.column("c"), table.targets[0]) == (expected or cells, 1)


@pytest.mark.parametrize(
    "cells", [["3,17", "4", "8,20,3", "1,2,5"], ["100 200", "12 34 567", "1 2"]]
)
def test_several_numbers_in_a_cell_are_not_one_number(tmp_path, cells):
    with pytest.warns(DataWarning, match="'c' holds several numbers"):
        table = read(tmp_path, "c\ty\n" + "".join(f"{cell}\t1\n" for cell in cells))
    assert table.column("c") == cells


@pytest.mark.parametrize("chunk", [45, 1 << 20])
@pytest.mark.parametrize(
    "below",
    [
        "\nk,m,n\n" + "5,6,70\n" * 30,
        ",,\nTable 2,,\n,,\nk,m,n\n5,6,70\n",
        "\nBy year\nk,m,n,o\n" + "5,6,7,80\n" * 30,
        "y,a,b\n5,6,70\n",
        "Table 2,,\nk,m,n\n" + "5,6,70\n" * 30,
        "Table 2\nk,m,n\n5,6,70\n",
    ],
    ids=range(6),
)
def test_a_second_table_is_not_more_rows(tmp_path, monkeypatch, chunk, below):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", chunk)
    with pytest.warns(DataWarning, match="second table from line 8"):
        table = read(tmp_path, TABLE + BODY + below)
    assert (table.rows, table.faults) == (ROWS * 2, [])


def test_a_row_with_only_a_name_does_not_end_joined_files(tmp_path):
    table = "shop,x,y\nu,1,2\nv,3,4\nw,5,6\n"
    assert read(tmp_path, table + "z,,\n" + table).targets.count(6) == 2


def test_a_lone_year_is_a_name_if_it_is_unlike_the_numbers_below(tmp_path):
    def table(*values):
        return "Country,2020\n" + "".join(f"c{n},{value}\n" for n, value in enumerate(values))

    for values in [3.5, 2000.5, 7, 12, 90], [51000, 8200, 990000, 12, 640]:
        assert read(tmp_path, table(*values), target="2020").targets == values
    alike = table(1500, 3100, 2600, 900, 5200)
    assert read(tmp_path, alike).targets[0] == 2020
    with pytest.raises(UsageError, match="header=true"):
        read(tmp_path, alike, target="2020")


@pytest.mark.parametrize("between", ["\n", "\na,b,y\n", "\nSpring\n", "\n1,oops,\n"])
def test_a_blank_line_does_not_end_the_table(tmp_path, between):
    assert read(tmp_path, TABLE + between + BODY).rows[-3:] == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize(
    "word", ["£ x", "°C", "é", "Köln", "São Paulo", "Ærøskøbing", "café crème"]
)
@pytest.mark.parametrize("before", [0, 300])
def test_the_first_accent_may_come_late(tmp_path, monkeypatch, encoding, word, before):
    monkeypatch.setattr(byte_stream, "CHUNK_BYTES", 604)
    text = "t,y\n" + "plain,1\n" * before + f"{word},2\n" * 3
    assert read(tmp_path, text.encode(encoding)).column("t")[-3:] == [word] * 3


@pytest.mark.parametrize(("word", "encoding"), [("Москва", "cp1251"), ("東京都港区", "cp932")])
def test_another_script_is_reported_however_late(tmp_path, word, encoding):
    with pytest.warns(DataWarning, match="encoding="):
        read(tmp_path, ("t,y\n" + "plain,1\n" * 20_000 + f"{word},2\n").encode(encoding))


@pytest.mark.parametrize("form", ["1970 Q{}", "1970Q{}", "1970-Q{}", "Q{} 1970"])
def test_quarters_are_dates(tmp_path, form):
    table = read(tmp_path, "".join(f"{form.format(n)},1\n" for n in (1, 2, 3)))
    assert table.column("column1") == [0, 90 * 86400, 181 * 86400]


@pytest.mark.parametrize(
    "text",
    [
        "s;t;y\n" + "u;v;1,5\n" * 9,
        "s t y\n" + "u v w\n" * 9,
        '"s" "t" "y"\n' + "".join(f'"{n}" "u" "v" "w"\n' for n in range(9)),
    ],
    ids=["decimal commas", "spaces", "row names"],
)
def test_tables_that_are_mostly_words(tmp_path, text):
    assert read(tmp_path, text, task="binary").rows == [{"s": "u", "t": "v"}] * 9


def test_no_header_over_a_level_among_numbers(tmp_path):
    text = "".join(f"{['5more', 2, 3, 4][n % 4]},{n}\n" for n in range(20))
    assert read(tmp_path, text).targets == list(range(20))


def test_a_word_that_varies_is_no_unit(tmp_path):
    text = "x kind\n" + "".join(f"{n} {'ab'[n // 20]}\n" for n in range(40))
    assert read(tmp_path, text, task="binary").column("x") == list(range(40))
