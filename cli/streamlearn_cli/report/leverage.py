"""The chart that tells bad leverage points from good ones."""

from __future__ import annotations

import numpy as np

from streamlearn.session.fitting import Leverage
from streamlearn_cli.report.axes import Axis
from streamlearn_cli.report.chart import GREY, Chart, Series

# The frame lies this many cutoffs from the fit at most, and this many limits from the centre.
_CUTOFFS_SHOWN, _LIMITS_SHOWN = 4.0, 1000.0
_LINEAR_UP_TO = 15.0


def leverage_chart(found: Leverage) -> Chart:
    reach, farthest = _CUTOFFS_SHOWN * found.cutoff or np.inf, _LIMITS_SHOWN * found.limit
    across, up = np.minimum(found.distances, farthest), np.clip(found.residuals, -reach, reach)
    is_clipped = not np.array_equal([across, up], [found.distances, found.residuals])
    is_log = bool(across.max() > _LINEAR_UP_TO * found.limit)
    if is_log:
        across = np.maximum(across, found.limit / _LINEAR_UP_TO)
    is_remote, is_off = found.distances > found.limit, found.is_outlier
    kinds = {
        "ordinary": ~is_remote & ~is_off,
        "bad leverage": is_remote & is_off,
        "good leverage": is_remote & ~is_off,
        "outlier in the target": ~is_remote & is_off,
    }
    points = [
        Series(name, across[rows], up[rows], style="points", colour=colour)
        for colour, (name, rows) in enumerate(kinds.items())
        if rows.any()
    ]
    # A cutoff that no row comes near would only squeeze the points.
    levels = [-found.cutoff, found.cutoff] if 2 * abs(up).max() >= found.cutoff else []
    ends = [min(across.min(), found.limit), max(across.max(), found.limit)]
    heights = [min([up.min(), *levels]), max([up.max(), *levels])]
    lines = [(ends, [level, level]) for level in levels] + [([found.limit] * 2, heights)]
    caption = (
        "Rows right of the upright line have unusual features. They are good leverage points if "
        "they follow the fit, and bad ones if they are outliers too."
    )
    return Chart(
        [*(Series("", x, y, style="dashed", colour=GREY) for x, y in lines), *points],
        x=Axis("robust distance of the features", log=is_log),
        y=Axis("residual"),
        title="Residual against robust distance",
        caption=f"{caption} The outermost points lie farther out than drawn."
        if is_clipped
        else caption,
    )
