"""The page of `streamlearn compare`."""

from __future__ import annotations

from streamlearn.session import Ranking
from streamlearn.summaries import compare
from streamlearn_cli.display.curve import first_row_shown
from streamlearn_cli.report.axes import Axis
from streamlearn_cli.report.chart import GREY, Chart, Series
from streamlearn_cli.report.page import render_page
from streamlearn_cli.report.parts import Facts, Grid, Notice, Part, Section

_MOST_CURVES = 8


def compare_page(ranking: Ranking) -> str:
    baseline = float(ranking.baseline.baseline[-1])
    rows: list[list[object]] = []
    for rank, candidate in enumerate(ranking.finished, 1):
        score = candidate.score(ranking.metric)
        share = score / baseline if baseline else None
        name = compare.name(ranking, candidate)
        rows.append([rank, name, score, share, 1e6 * candidate.seconds_per_row])
    table = Grid(
        ["rank", "candidate", compare.metric_name(ranking), "of baseline", "µs a row"],
        [*rows, [None, "baseline, with no features", baseline, None, None]],
        caption="Each row was scored before it was learnt. Times leave out reading the input.",
    )
    top: list[Part] = [Facts(compare.facts(ranking)), *map(Notice, compare.cautions(ranking))]
    sections = [
        Section("", top),
        Section("Ranking", [table]),
        Section("Learning curves", [_curves(ranking)]),
    ]
    return render_page(f"Candidates for {ranking.stream.target}", sections, ranking.input_name)


def _curves(ranking: Ranking) -> Chart:
    rows, _, baseline = ranking.baseline
    shown = rows >= min(first_row_shown(int(rows[-1])), rows[-1] / 2)
    series = [
        Series(
            compare.name(ranking, candidate),
            rows[shown],
            candidate.curve(ranking.metric).model[shown],
        )
        for candidate in ranking.finished[:_MOST_CURVES]
    ]
    series.append(Series("baseline", rows[shown], baseline[shown], style="dashed", colour=GREY))
    return Chart(
        series, x=Axis("rows", log=True), y=Axis(f"{compare.metric_name(ranking)} so far", log=True)
    )
