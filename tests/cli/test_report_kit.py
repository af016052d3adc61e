"""The kit from which pages are made."""

import itertools
import math
import re

import numpy as np
import pytest

from streamlearn_cli.report.axes import Axis, Scale
from streamlearn_cli.report.chart import Band, Chart, Series
from streamlearn_cli.report.page import render_page, write_page
from streamlearn_cli.report.parts import Bars, Facts, Grid, Notice, Section
from support.pages import Page

HOSTILE = '"><script>alert(1)</script>{{ 7*7 }}\x1b[2J\x00\ud800\u202e'
SHOWN = r'"><script>alert(1)</script>{{ 7*7 }}\x1b[2J\x00\ud800\u202e'
EXTREMES = [0, 1, -1, 1 + 1e-15, 1 + 1e-8, 5e-324, 1e-300, 1e300, 1.79e308, -1.79e308]


def page_of(*parts):
    return render_page("Title", [Section("Section", parts)])


def test_users_text_stays_text_in_every_place(tmp_path):
    name = HOSTILE
    chart = Chart(
        [Series(name, [1, 2], [3, 4])],
        bands=[Band(name, [1, 2], [2, 3], [4, 5])],
        x=Axis(name),
        y=Axis(name),
        title=name,
        caption=name,
    )
    table, bars = Grid([name], [[name]], caption=name), Bars([(name, 1.0)])
    parts = [name, Facts({name: name}), table, Notice(name), bars, chart]
    write_page(tmp_path / "page.html", render_page(name, [Section(name, parts)], name))
    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    page = Page(html)
    assert page.texts.count(SHOWN) == 17
    assert not {"script", "link", "img", "a"} & set(page.tags)
    assert not re.search(r"https?:|url\(|@import|src=|href=", html)


def test_a_long_name_keeps_both_ends():
    (shown,) = [t for t in Page(page_of(Bars([("a" + "x" * 10**5 + "z", 1)]))).texts if "xx" in t]
    assert re.fullmatch("ax+…x+z", shown)
    assert len(shown) < 200


@pytest.mark.parametrize(
    ("axis", "values", "labels"),
    [
        (Axis(), [0, 1], "0 0.2 0.4 0.6 0.8 1"),
        (Axis(low=0, high=0.3), [], "0 0.1 0.2 0.3"),
        (Axis(), [-30, 42], "−20 0 20 40"),
        (Axis(), [1000.1, 1000.4], "1,000.1 1,000.2 1,000.3 1,000.4"),
        (Axis(log=True), [100, 1e6], "100 1k 10k 100k 1M"),
        (Axis(log=True), [1, 20], "1 2 5 10 20"),
        (Axis(log=True), [0.3, 0.6], "0.3 0.4 0.5 0.6"),
        (Axis(log=True), [0, 1e-8, 1], "10⁻⁸ 10⁻⁶ 10⁻⁴ 10⁻² 1"),
    ],
)
def test_ticks_are_round(axis, values, labels):
    assert [label for _, label in Scale(axis, values).ticks()] == labels.split()


@pytest.mark.parametrize("log", [False, True])
def test_any_range_has_distinct_ticks_and_holds_its_values(log):
    for pair in itertools.combinations_with_replacement(EXTREMES, 2):
        scale = Scale(Axis(log=log), pair)
        places = scale.place([value for value in pair if value > 0 or not log])
        assert ((places >= 0) & (places <= 100)).all(), pair
        ticks = dict(scale.ticks())
        assert len(set(ticks.values())) == len(ticks) <= 6, pair
        assert all(-1e-3 <= place <= 100.001 for place in ticks), pair


def test_points_land_where_their_values_say_and_gaps_break_the_line():
    series = Series("", [1, 10, 20, 100, 200, 1e3, 1e4], [0, 1, math.nan, 2, math.inf, 3, 4])
    axes = {"x": Axis(log=True, low=1, high=1e4), "y": Axis(low=0, high=4)}
    (shape,) = Chart([series], **axes).draw().shapes
    assert shape.path == "M0.00,100.00 25.00,75.00M50.00,50.00M75.00,25.00 100.00,0.00"
    assert shape.dots == [(50, 50)]


def test_a_band_that_reaches_zero_or_infinity_fills_a_log_axis():
    band = Band("", [0, 1], [0, 10], [10, math.inf])
    axes = {"x": Axis(low=0, high=1), "y": Axis(log=True, low=1, high=100)}
    (shape,) = Chart([], bands=[band], **axes).draw().shapes
    assert shape.path == "M0.00,100.00 100.00,50.00 100.00,0.00 0.00,50.00Z"


@pytest.mark.parametrize("values", [[], [math.nan], [0.0, -1.0], [math.inf]])
def test_a_chart_without_points_says_so(values):
    chart = Chart([Series("a", values, values)], y=Axis(log=True))
    assert "Nothing to draw" in Page(page_of(chart)).texts


def test_no_coordinate_is_infinite_or_nan():
    values = [*EXTREMES, math.nan, math.inf, -math.inf]
    series = [Series("a", values, values, markers=True), Series("b", [1], [1], style="points")]
    axes = [Axis(), Axis(log=True), Axis(low=0, high=1e-9)]
    charts = [Chart(series, x=x, y=y) for x in axes for y in axes]
    page = Page(page_of(*charts, Bars([("a", value) for value in values]), Bars([])))
    assert page.tags.count("path") > len(charts)
    assert not [value for _, value in page.attributes if re.search(r"\b(nan|inf)\b", value)]


def test_bars_share_a_zero():
    assert Bars([("a", 3), ("b", -1), ("c", math.nan)]).spans() == pytest.approx(
        np.array([(25, 75), (0, 25), (25, 0)])
    )


def test_numbers_in_a_table_are_rounded_and_aligned():
    table = Grid(["name", "value"], [["a", np.int64(12345)], ["b", -0.123456], ["c", None]])
    assert table.numeric == [False, True]
    assert Page(page_of(table)).texts[-5:] == ["a", "12,345", "b", "−0.1235", "c"]
