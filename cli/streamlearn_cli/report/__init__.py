"""Self-contained HTML pages: no script, no network, and users' text stays text.

A page is a list of sections, and a section a list of parts::

    curve = Chart(
        [Series("model", rows, loss), Series("baseline", rows, guess, style="dashed")],
        x=Axis("rows", log=True),
        y=Axis("mean loss"),
    )
    html = render_page("A run", [Section("Learning curve", [curve, "A paragraph."])])
    write_page("run.html", html)
"""

from streamlearn_cli.report.axes import Axis
from streamlearn_cli.report.chart import GREY, Band, Chart, Series
from streamlearn_cli.report.page import render_page, write_page
from streamlearn_cli.report.parts import Bars, Facts, Grid, Notice, Part, Section

__all__ = [
    "GREY",
    "Axis",
    "Band",
    "Bars",
    "Chart",
    "Facts",
    "Grid",
    "Notice",
    "Part",
    "Section",
    "Series",
    "render_page",
    "write_page",
]
